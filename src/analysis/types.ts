/**
 * Every number that a report shows. This is plain JSON, and becomes report.json.
 * Rates and gains are unrounded fractions, what is missing is null, and nothing is NaN or infinite.
 * An optional field is there only if the experiment has what it describes.
 * Lists follow the design's order of suites, agents and evolvers, unless their comment says otherwise.
 */
import type { Phase } from "../domain/judgement.ts"
import type { CellName, Design, HarnessSize, JudgeInfo, ModelInfo, Spend, TrialStatus } from "../domain/results.ts"
import type { Fault } from "../domain/trial.ts"
import type { ServingFaults } from "./skill-use/serving-faults.ts"
import type { Controls, Deliveries, FixedHarnesses, Transfer } from "./ablations/types.ts"
import type { HarnessActivity, CellValidity, LineageTree, StrategyComparison } from "./learning/types.ts"
import type { JudgeChecks } from "./judges/checks.ts"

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

/** What else than the harness could explain a difference. */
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

/** How skills were used in some scored trials. */
export interface SkillUseRates {
  /** The scored trials whose use of skills is known. */
  readonly trials: number
  /** Of those, the trials that were offered a skill, that had one injected, and that loaded one. */
  readonly offered: number
  readonly injected: number
  readonly loaded: number
  /** Requests for a skill, and those of them that were malformed or named no skill. A trial may make several. */
  readonly attempted: number
  readonly malformed: number
  readonly notFound: number
  /** Null where the source does not say how turns went. */
  readonly serving: ServingFaults | null
  /** Over the trials that were offered a skill. Its value is null under `inject`. */
  readonly skillLoadRate: Rate
  /** The paper's rate, over all trials. Its value is null under `inject`, and for a baseline that has no skill. */
  readonly skillLoadRateAll: Rate
  /** Over the trials with a skill in context, whether loaded or injected. */
  readonly passWhenLoaded: Rate
  /** The baseline's pass rate on the same replicates and tasks, since agents may load on the easy or the hard ones. */
  readonly baseWhenLoaded: Rate
  /** The trials with a skill in context, by what the judge made of them. All are 0 with no judge. */
  readonly judged: number
  readonly unjudged: number
  readonly noRubric: number
  readonly notSampled: number
  /** The mean over judged trials of followed / (followed + violated + unobserved). */
  readonly followingRate: Rate
  /** The same, corrected by the user's labels on a random sample of these trials, if there are any. `n` counts those. */
  readonly followingCorrected?: Rate
  /** The same without the unobserved instructions. */
  readonly followingRateObserved: Rate
  /** The share of judged trials whose share of instructions reaches the judge's threshold. */
  readonly followingTrials: Rate
  /** All over the trials of `drift`, if it has any. Where one has no score for a middle phase, that of the phase before stands. */
  readonly phases: Readonly<Record<Phase, Rate>>
  /** Final minus loaded adherence, from -1 to 1, over the trials that have both. Negative means decay. */
  readonly drift: Rate
  readonly funnel: Funnel
}

/**
 * Each stage as a share of the trials that had a skill within reach, so no stage exceeds the one before it.
 * Where only some loaded trials were judged, the last two stages scale up from those.
 */
export interface Funnel {
  /** Trials that were offered a skill or had one injected. */
  readonly trials: number
  readonly loaded: Rate
  /** Loaded and followed. Its value is null if trials loaded and none was judged. */
  readonly followed: Rate
  /** Loaded, followed and passed. */
  readonly passed: Rate
}

/** Sums over all replicates. Each part is null if it is unknown for any call, and 0 if there was no call. */
export interface Costs {
  /** The agent's and its runtime's calls in scored trials, as if no other cell shared them. `scored.usd` is `cost_usd`. */
  readonly scored: Spend
  /** The agent's calls in learning trials. */
  readonly learning: Spend
  /** The evolver's calls. */
  readonly evolver: Spend
  /** The verifier's model calls, in scored and learning trials. */
  readonly gradingUsd: number | null
  /** The judge's verdicts. Rubrics are shared, and count only in `Report.judge.spend`. */
  readonly judging: Spend
  /** `scored.usd` for one scored trial. */
  readonly usdPerTrial: number | null
}

export interface CellSummary extends CellName {
  /** The agent whose trials made the harness. Null for a baseline, and where it is unknown or not just one. */
  readonly sourceAgent: string | null
  /** Trials of purpose `scored`, and those of them that have a score. Null for totals with no `n`. */
  readonly planned: number | null
  readonly scored: number | null
  /** The planned trials by status. All are 0 for totals. */
  readonly statuses: Readonly<Record<TrialStatus, number>>
  /** The scored trials that ended at a limit, whatever their status: a verifier may still pass one. Null for totals. */
  readonly atLimit: number | null
  /** The distinct tasks and replicates that have a score. Null for totals. */
  readonly tasks: number | null
  readonly replicates: number | null
  /** The clusters that those tasks fall in, if they have groups. */
  readonly groups?: number
  /** No planned trial lacks a score, and no replicate is parked or unfinished. */
  readonly complete: boolean
  readonly passRate: Rate
  readonly meanScore: Rate
  /** Over (replicate, task) pairs scored in both arms. Null for a baseline, and with no pair. Family: the matrix. */
  readonly gain: TestedEstimate | null
  /** The same in mean score. It is `gain` itself unless some scores are fractional. */
  readonly scoreGain: TestedEstimate | null
  /** Why `gain` is null although the cell and its baseline have scores. */
  readonly reason?: string
  /** Why the cell can bear no verdict, as when it is unfinished, or another model served its baseline. */
  readonly withheld?: string
  /** Null for a baseline and for totals. */
  readonly pairs: number | null
  /** Gain / (1 - the baseline's rate on the same pairs). Null without a gain or without headroom. */
  readonly headroomShare: Estimate | null
  /** Null where nothing is known of skills, as for totals. */
  readonly process: SkillUseRates | null
  /** Turns that showed each fault, in scored trials. */
  readonly faults: Readonly<Record<Fault, number>>
  readonly costs: Costs
  /** The evolver's turns by outcome, and the edits that were refused, over all replicates. */
  readonly updates: Readonly<Record<"changed" | "unchanged" | "failed" | "refused", number>>
  /** What became of the `changed` updates, where not all were simply kept. */
  readonly candidates?: Readonly<Record<"accepted" | "rejected" | "merges", number>>
  /** With an audit. Every other figure of the cell is raw. */
  readonly validity?: CellValidity
  /** The harness that each finished replicate returned. */
  readonly harnesses: ReadonlyArray<{ readonly replicate: number; readonly id: string }>
  /** The distinct models that answered as the agent, sorted. */
  readonly servedBy: ReadonlyArray<string>
}

/** The models that aggregates are taken over. */
export interface Anchors {
  /**
   * `declared`: the design names them. `all`: it names none, and the matrix is full. `shared`: it names none and cells
   * were never planned, so they are the agents that every evolver has, and the evolvers that every agent has.
   */
  readonly source: "declared" | "all" | "shared"
  readonly agents: ReadonlyArray<string>
  readonly evolvers: ReadonlyArray<string>
}

/** Harness updating. */
export interface Updating {
  readonly evolver: string
  /** The mean gain over the anchor agents: `delta_update`. Family: the evolvers. */
  readonly delta: TestedEstimate | null
  /** Why `delta` is null. */
  readonly reason: string | null
}

/** Harness benefit. `reason` says why its gains are null: all, or all but `mean` where its cells ran different tasks. */
export interface Benefit {
  readonly agent: string
  readonly base: Rate
  /** The greatest gain over the anchor evolvers: `delta_benefit`. Its interval holds for all of them at once. */
  readonly max: Estimate | null
  readonly bestEvolver: string | null
  /** What `bestEvolver` can be expected to give, allowing for its having been picked. Null with no intervals. */
  readonly corrected: Estimate | null
  /** The mean gain over the anchor evolvers: `mean_gain`. Family: the agents. */
  readonly mean: TestedEstimate | null
  /** `mean` / (1 - base). */
  readonly headroomShare: Estimate | null
  readonly reason: string | null
}

/** `first` minus `second`, where `first` has the higher estimate. */
export interface Comparison extends Doubts {
  readonly first: string
  readonly second: string
  readonly difference: TestedEstimate
  /**
   * `better`: the corrected test says so. `equivalent`: the difference is shown to be within the margin.
   * `withheld`: the design cannot support a verdict, as for evolvers with one replicate.
   */
  readonly verdict: "better" | "equivalent" | "unclear" | "withheld"
  /** Such as "on the 30 tasks that both scored", where that is not all that each scored. */
  readonly scope?: string
}

/** The test of whether all evolvers' updating lies within `margin` of one another. */
export interface Flatness {
  readonly margin: number
  /** `flat`: shown to be so. `differs`: some pair is shown to differ, and flatness is not shown. */
  readonly verdict: "flat" | "differs" | "unclear" | "withheld"
  /** The equivalence test's p-value, and the smallest margin that would pass. Null with no intervals. */
  readonly p: number | null
  readonly smallestMargin: number | null
}

/** `highest` minus `lowest`. Noise widens a range, so the interval holds for all pairs at once. */
export interface Spread extends Estimate {
  readonly highest: string
  readonly lowest: string
}

/** The strongest anchor agent with its worst evolver, against the weakest with its best. */
export interface ExtremePairing {
  readonly weak: { readonly agent: string; readonly evolver: string; readonly passRate: number }
  readonly strong: { readonly agent: string; readonly evolver: string; readonly passRate: number }
  /** Strong minus weak. */
  readonly gap: Estimate
}

/** How the variance of evolved cells' pass rates divides. The shares sum to 1. */
export interface VarianceShares {
  /** The full block of cells that was used. */
  readonly agents: ReadonlyArray<string>
  readonly evolvers: ReadonlyArray<string>
  /** False where the noise is unknown and so is left in. */
  readonly netOfNoise: boolean
  readonly agent: Estimate
  readonly evolver: Estimate
  readonly interaction: Estimate
}

/** One batch of a stream, or one update, over all replicates. */
export interface CurvePoint {
  /** From 1. */
  readonly batch: number
  /** How many tasks the harness had learned from when the batch began. */
  readonly afterTasks: number
  /** Its value is null where no trial ran under this harness. */
  readonly passRate: Rate
  /** The baseline on the same tasks, and the paired gain. Null where the baseline did not run them. */
  readonly baseRate: number | null
  readonly gain: Estimate | null
  /** The mean size of the harness that the batch ran under, so not always whole numbers. */
  readonly size: HarnessSize | null
}

export interface Curve {
  readonly agent: string
  readonly evolver: string
  /** The trials that the points are made of: `scored` in situ, `learning` under `split`. */
  readonly purpose: "scored" | "learning"
  /** Empty where the strategy went back to tasks, since its batches are then no stream of new ones. */
  readonly points: ReadonlyArray<CurvePoint>
  /** The mean size of the harness that the strategy returned, or has kept so far. */
  readonly finalSize: HarnessSize | null
  /** The gain in the second half of the stream minus that in the first. Null unless the stream was scored. */
  readonly lateMinusEarly: Estimate | null
  /**
   * The harness was half as large again in the second half, and either the cell shows no clear gain or the gain is
   * shown to have risen by less than the margin. A prompt to look, not a test.
   */
  readonly growthWithoutGain: boolean
}

/** One (suite, strategy, delivery). */
export interface MatrixReport {
  readonly suite: string
  /** `NONE` where the suite and delivery have only baselines. */
  readonly strategy: string
  readonly delivery: string
  /** The score that counts as a pass. */
  readonly threshold: number
  /** `paired` from trials, `unpaired` from totals with `n`, and `none` from totals without. */
  readonly intervals: "paired" | "unpaired" | "none"
  /** Distinct scored tasks. Null for totals. */
  readonly tasks: number | null
  /** The most replicates that any cell has, not counting copies. With 1, intervals leave out the luck of evolution. */
  readonly replicates: number
  readonly agents: ReadonlyArray<string>
  /** Without `NONE`. */
  readonly evolvers: ReadonlyArray<string>
  readonly anchors: Anchors
  /** By agent, each with its baseline first. A baseline is in every matrix that shares it. Unplanned cells are absent. */
  readonly cells: ReadonlyArray<CellSummary>
  readonly updating: ReadonlyArray<Updating>
  readonly benefit: ReadonlyArray<Benefit>
  /** Each agent's cells under the anchor evolvers, pooled. An agent with nothing known of skills is absent. */
  readonly process: ReadonlyArray<{ readonly agent: string; readonly process: SkillUseRates }>
  /** Every pair of evolvers, by updating. */
  readonly evolverComparisons: ReadonlyArray<Comparison>
  /** Every pair of agents, by base pass rate. */
  readonly agentComparisons: ReadonlyArray<Comparison>
  /** Every pair of agents, by mean gain. */
  readonly benefitComparisons: ReadonlyArray<Comparison>
  /** The evolver that is `better` than every other, if there is one. */
  readonly bestEvolver: string | null
  /** Null with fewer than two updating values, like `evolverSpread`. */
  readonly flatness: Flatness | null
  readonly evolverSpread: Spread | null
  /** The range of each agent's pass rates over all evolvers, for the agents that have a score with each. */
  readonly withinAgentSpreads: ReadonlyArray<{ readonly agent: string; readonly spread: Spread }>
  /** The range of the anchor agents' base pass rates. */
  readonly betweenAgentGap: Spread | null
  readonly extremePairing: ExtremePairing | null
  /** Null without a full block of two agents and two evolvers, or where nothing rises above the noise. */
  readonly variance: VarianceShares | null
  readonly curves: ReadonlyArray<Curve>
  /** `evolverComparisons` with invalid passes as failures. */
  readonly cleanEvolverComparisons?: ReadonlyArray<Comparison>
  /** The first few lineages that are not plain chains, and how many more there are. */
  readonly lineages?: { readonly trees: ReadonlyArray<LineageTree>; readonly omitted: number }
  readonly activity?: ReadonlyArray<HarnessActivity>
}

export interface Finding {
  readonly kind:
    | "gain"
    | "loss"
    | "no-clear-gain"
    | "updating"
    | "best-evolver"
    | "evolvers-differ"
    | "evolvers-flat"
    | "evolvers-unclear"
    | "benefit-differs"
    | "agents-differ"
    | "agents-unclear"
    | "rarely-loads"
    | "rarely-follows"
    | "drift"
    | "variance"
    | "growth-without-gain"
    | "best-strategy"
    | "strategies-differ"
    | "strategies-flat"
    | "strategies-unclear"
    | "strategy-gains"
    | "strategy-cost"
    | "audit"
    | "fixed-helps"
    | "fixed-harms"
    | "fixed-no-effect"
    | "fixed-unclear"
    | "fixed-differs"
    | "plain-misleads"
    | "weak-use"
    | "transfer-alike"
    | "transfer-unclear"
    | "same-harness"
    | "source-part"
    | "user-part"
    | "quality"
    | "content"
    | "presence"
    | "injection"
    | "never-loaded"
    | "ignored"
    | "no-use"
    | "in-context"
    | "missed-unclear"
    | "skill-helps"
    | "skill-harms"
    | "skill-no-effect"
    | "skill-unclear"
    | "delivery-loads"
    | "delivery-gains"
    | "deliveries-alike"
    | "deliveries-unclear"
  /**
   * `established`: it passes a corrected test. So do the next three, but `these-harnesses` rests on one evolution or one
   * training set, `these-groups` on under five groups of tasks, and `these-limits` on trials that ended at a limit.
   * `inconclusive`: the data cannot tell, or something else could explain them. `descriptive`: no test stands behind it.
   */
  readonly strength: "established" | NonNullable<Doubts["only"]> | "inconclusive" | "descriptive"
  /** Only in a finding about the mean score, and not the pass rate. */
  readonly measure?: "score"
  readonly suite: string
  readonly strategy: string
  readonly delivery: string
  readonly agents: ReadonlyArray<string>
  readonly evolvers: ReadonlyArray<string>
  /** Only in a finding that compares strategies, whose `strategy` is `NONE`. */
  readonly strategies?: ReadonlyArray<string>
  /** Only in a finding that is not about one matrix. Its `strategy` or `delivery` is empty if it spans several. */
  readonly topic?: "fixed" | "transfer" | "controls" | "deliveries"
  /** The agents whose trials made the harnesses, in a finding about transfer. */
  readonly sources?: ReadonlyArray<string>
  /** The control that it rests on, or the first of them. */
  readonly control?: string
  /** Plain text in percent and points. It names its matrix if the report has several. Names are not escaped. */
  readonly text: string
}

export interface Warning {
  readonly kind:
    | "one-replicate"
    | "two-replicates"
    | "invalid-passes"
    | "no-passes"
    | "evolved-elsewhere"
    | "copied-replicates"
    | "unpaired"
    | "no-intervals"
    | "anchors"
    | "too-many"
    | "incomplete"
    | "failed-updates"
    | "budget-spent"
    | "withheld"
    | "different-tasks"
    | "no-pairs"
    | "context-overflow"
    | "no-answer"
    | "few-groups"
    | "unjudged"
    | "lost-trials"
    | "serving-faults"
    | "spoiled-loads"
    | "mixed-models"
    | "distrusted-judge"
    | "judge-checks"
    | "choice-delivery"
    | "stream-averages"
    | "lost-calls"
    | "source"
  /** Plain text. Names are not escaped. */
  readonly text: string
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
