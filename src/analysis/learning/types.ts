/** The parts of a report that only some experiments have: several strategies, a gate, a runtime or an audit. */
import type { HarnessSize, UpdateResolution, UpdateRow, Validity } from "../../domain/results.ts"
import type { Comparison, Rate, TestedEstimate } from "../types.ts"

/** A mean of what some calls used. Each part is null where it is unknown for any of them. */
export interface MeanSpend {
  readonly usd: number | null
  /** Input and output tokens together. */
  readonly tokens: number | null
  readonly seconds: number | null
}

/** One strategy over the compared cells. Its costs are means over finished runs, a run being one replicate of a cell. */
export interface StrategyRow {
  readonly strategy: string
  /** The mean gain, tested in the family of the strategies. */
  readonly gain: TestedEstimate | null
  /** `gain` with invalid passes as failures. Only with an audit. */
  readonly cleanGain?: TestedEstimate | null
  /** Why `gain` is null. */
  readonly reason: string | null
  /** Why the verdict on `gain` is withheld. */
  readonly withheld?: string
  /** The fewest replicates behind any of the strategy's gains, not counting copies. 0 without a gain. */
  readonly replicates: number
  /** Finished runs, and those of them that the evolution budget ended. */
  readonly runs: number
  readonly budgetSpent: number
  /**
   * The learning trials in one run. 0 in situ, where a strategy learns from the scored trials. Null with no finished
   * run.
   */
  readonly learningTrials: number | null
  /** The learning trials of one run, with their grading. */
  readonly learning: MeanSpend
  /** The strategy's own calls in one run. */
  readonly roles: ReadonlyArray<{ readonly role: string; readonly outlay: MeanSpend }>
  /** `learning` and every role together. */
  readonly evolution: MeanSpend
  /** One scored trial, with the calls of the strategy's runtime. */
  readonly perTask: MeanSpend
}

/** The strategies of one suite and delivery, on the same tasks. */
export interface StrategyComparison {
  readonly suite: string
  readonly delivery: string
  /** The cells that were planned under every strategy. */
  readonly cells: ReadonlyArray<{ readonly agent: string; readonly evolver: string }>
  /** One row for each strategy, sorted by name. */
  readonly rows: ReadonlyArray<StrategyRow>
  /** Every pair, on the (replicate, task) pairs that both scored. */
  readonly comparisons: ReadonlyArray<Comparison>
  readonly cleanComparisons?: ReadonlyArray<Comparison>
  /** The strategy that is `better` than every other, if there is one. */
  readonly best: string | null
}

/** A cell's outcomes once some passes count as failures. The denominator is that of the raw rate. */
export interface ValidPassRate {
  readonly passRate: Rate
  readonly gain: TestedEstimate | null
}

export interface CellValidity {
  /** Scored trials that have a score, by verdict. One with no verdict is `unjudged`. */
  readonly trials: Readonly<Record<Validity, number>>
  readonly invalidPasses: number
  /** Passes that are `review` or `unjudged`. */
  readonly unsettledPasses: number
  /** The outcomes with invalid passes as failures. */
  readonly clean: ValidPassRate
  /** The outcomes with unsettled passes as failures too. */
  readonly strict: ValidPassRate
}

/** One update. Nodes are named by their `index`, and the seed is 0. */
export interface LineageNode extends Pick<UpdateRow, "index" | "harness" | "parent" | "note" | "afterTasks"> {
  /** The update's outcome, or the decision on it where there was one. */
  readonly fate: UpdateRow["outcome"] | "accepted" | "rejected"
  readonly size: HarnessSize
  readonly refused: number
  readonly from: number
  /** The other parents of a merge. */
  readonly merged: ReadonlyArray<number>
  /** The node to draw this one under: `from` or, if that is omitted, its nearest ancestor that is shown. */
  readonly under: number
  readonly decision: UpdateResolution | null
}

/** How one replicate's harness came to be. */
export interface LineageTree {
  readonly agent: string
  readonly evolver: string
  readonly replicate: number
  /** Sorted by index. A long lineage keeps the final harness, its nearest ancestors and the latest updates. */
  readonly nodes: ReadonlyArray<LineageNode>
  readonly omitted: number
  /** The node that the strategy returned. Null until it has. */
  readonly final: number | null
  readonly budgetSpent: boolean
}

/** Means with no interval. In `points`, `values` follows the order of `names`. */
export interface Series {
  /** The series' names, the largest first. */
  readonly names: ReadonlyArray<string>
  readonly points: ReadonlyArray<{ readonly at: number; readonly values: ReadonlyArray<number | null> }>
}

/** A `Series` of verbs, with the calls of every verb together. */
export interface CallSeries extends Series {
  readonly points: ReadonlyArray<Series["points"][number] & { readonly total: number }>
}

/** What a cell's agent asked of its harness, and how the strategy's store changed. All are means over replicates. */
export interface HarnessActivity {
  readonly agent: string
  readonly evolver: string
  /** Harness calls in one scored trial. Null where no trial counts them. */
  readonly callsPerTrial: number | null
  readonly verbs: ReadonlyArray<{ readonly verb: string; readonly perTrial: number }>
  /** Calls in one trial by verb, `at` so many trials into the stream. */
  readonly calls: CallSeries
  /** The `size:` and `edits:` counts without their prefix, `at` each update. */
  readonly sizes: Series
  readonly edits: Series
}
