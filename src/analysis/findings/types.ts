/** A report's sentences. */
import type {
  AblationFindingKind,
  Doubts,
  MatrixFindingKind,
  SkillUseFindingKind,
  StrategyFindingKind,
} from "../types.ts"

export interface Finding {
  readonly kind: MatrixFindingKind | SkillUseFindingKind | StrategyFindingKind | AblationFindingKind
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
