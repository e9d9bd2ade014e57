/**
 * Every number that a report shows. This is plain JSON, and becomes report.json.
 * Rates and gains are unrounded fractions, what is missing is null, and nothing is NaN or infinite.
 * An optional field is there only if the experiment has what it describes.
 * Lists follow the design's order of suites, agents and evolvers, unless their comment says otherwise.
 */
import type { Design, JudgeInfo, ModelInfo, Spend } from "../domain/results.ts"
import type { Controls, Deliveries, FixedHarnesses, Transfer } from "./ablations/types.ts"
import type { JudgeChecks } from "./judges/checks.ts"
import type { CellSummary, Costs } from "./cells/types.ts"
import type { Finding, Warning } from "./findings/types.ts"
import type { MatrixReport } from "./matrix/types.ts"
import type { StrategyComparison } from "./strategies/types.ts"

export type * from "./ablations/types.ts"
export type * from "./cells/types.ts"
export type * from "./findings/types.ts"
export type * from "./learning/types.ts"
export type * from "./matrix/types.ts"
export type * from "./skill-use/types.ts"
export type * from "./strategies/types.ts"

/** A value with its 95% interval. `low` and `high` are null together, where the data give no interval. */
export interface Estimate {
  readonly value: number
  readonly low: number | null
  readonly high: number | null
}

/** A share or a mean of shares over `n` trials. `value` is null when there are none. */
export interface Rate {
  readonly value: number | null
  readonly low: number | null
  readonly high: number | null
  /** The denominator. Null only for totals that do not give it. */
  readonly n: number | null
}

/** What other than the harness could explain a difference. */
export interface Doubts {
  /** Why it gets no verdict, as a clause. */
  readonly reason?: string
  /** Set if its verdict reaches no further than these evolutions, these few groups of tasks, or these limits. */
  readonly only?: "these-harnesses" | "these-groups" | "these-limits"
  /** Sentences that must stand beside it. */
  readonly caveat?: string
}

/** An estimate that is one of a family of tests. `low` and `high` are its own interval, with no correction. */
export interface TestedEstimate extends Estimate, Doubts {
  /** Two-sided, against no difference. Null where there is no interval. */
  readonly p: number | null
  /** `p` corrected for the whole family. Only this may be read as evidence. */
  readonly adjustedP: number | null
  /** On the members that findings may quote, such as the extremes: an interval that holds for all `among` members at once. */
  readonly joint?: Estimate & { readonly among: number }
}

export interface Report {
  readonly name: string
  readonly note: string | null
  readonly design: Design
  /** The equivalence margin, as a fraction. */
  readonly margin: number
  /** Those with a topic, those that compare strategies, and then by matrix. The most important come first. */
  readonly findings: ReadonlyArray<Finding>
  readonly warnings: ReadonlyArray<Warning>
  readonly matrices: ReadonlyArray<MatrixReport>
  /** One for each suite and delivery that has several strategies. */
  readonly strategies?: ReadonlyArray<StrategyComparison>
  /** The cells of no matrix. Families of gains: the fixed harnesses, a strategy's transfers, and the controls. */
  readonly otherCells?: ReadonlyArray<CellSummary>
  /** One for each suite and delivery that has them, and for `transfer` each strategy too. */
  readonly fixed?: ReadonlyArray<FixedHarnesses>
  readonly transfer?: ReadonlyArray<Transfer>
  readonly controls?: ReadonlyArray<Controls>
  /** One for each suite that has several. */
  readonly deliveries?: ReadonlyArray<Deliveries>
  /** The whole experiment, with a shared trial or evolution counted once. */
  readonly costs: Costs
  readonly models: ReadonlyArray<ModelInfo>
  readonly judge: JudgeInfo | null
  readonly judgeChecks?: JudgeChecks
  /** The validity judge. Its model is null if it has only rules. */
  readonly audit?: { readonly model: string | null; readonly spend: Spend }
}
