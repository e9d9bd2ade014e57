/** What the store holds, beyond the domain's own records. A change here needs a migration. */
import * as Schema from "effect/Schema"
import { CalibrationNote, Label } from "../domain/calibration.ts"
import { Audit, Contradiction, CrossCheck, Judgement, Rubric } from "../domain/judgement.ts"
import { CallUsage, Reply } from "../domain/message.ts"
import { updateFields } from "../domain/results.ts"
import { TrialSummary, Grade, ModelCallUsage, Transcript } from "../domain/trial.ts"

export const Answer = Schema.Struct({ reply: Reply, bill: CallUsage })
export type Answer = typeof Answer.Type

export const ToolRun = Schema.Union([
  /** Written before a tool that is not replayable starts. If it is still there on resume, the result is unknown. */
  Schema.Struct({ state: Schema.Literal("started") }),
  Schema.Struct({ state: Schema.Literal("not-done") }),
  Schema.Struct({ state: Schema.Literal("threw"), message: Schema.String }),
  Schema.Struct({ state: Schema.Literal("timed-out"), seconds: Schema.Finite }),
  Schema.Struct({
    state: Schema.Literal("done"),
    content: Schema.String,
    isError: Schema.Boolean,
    seconds: Schema.Finite,
  }),
])
export type ToolRun = typeof ToolRun.Type

/** An action in an environment. */
export const ActionRun = Schema.Union([
  Schema.Struct({ state: Schema.Literal("started") }),
  Schema.Struct({ state: Schema.Literal("timed-out"), seconds: Schema.Finite }),
  Schema.Struct({
    state: Schema.Literal("done"),
    action: Schema.Unknown,
    observation: Schema.Struct({
      content: Schema.String,
      isError: Schema.optionalKey(Schema.Boolean),
      done: Schema.optionalKey(Schema.Boolean),
      skillsRead: Schema.optionalKey(Schema.Array(Schema.String)),
    }),
    /** Set on a `finish` that came after an action that was cut off. */
    followsCut: Schema.optionalKey(Schema.Boolean),
    seconds: Schema.Finite,
  }),
])
export type ActionRun = typeof ActionRun.Type

/** Why a trial has no episode or no grade yet. It means nothing once the trial has. */
export const TrialError = Schema.Struct({
  status: Schema.Literals(["outage", "unjudged"]),
  message: Schema.String,
  wholeModel: Schema.Boolean,
  /** How often a verifier has said that it cannot tell. Its model is asked afresh in each round. */
  rounds: Schema.Int,
  /** The id of the verifier's code, if that is the user's. */
  code: Schema.optionalKey(Schema.String),
})
export type TrialError = typeof TrialError.Type

export const HarnessUpdate = Schema.Struct(updateFields)
export type HarnessUpdate = typeof HarnessUpdate.Type

/** A strategy's call. */
export const StrategyCall = Schema.Struct({ role: Schema.String, ...ModelCallUsage.fields })
export type StrategyCall = typeof StrategyCall.Type

/** Trials that a strategy asked for: the next `size` of the stream, or some of its tasks again. */
export const BatchRequest = Schema.Union([
  Schema.Struct({ harness: Schema.String, size: Schema.Int }),
  Schema.Struct({ harness: Schema.String, places: Schema.Array(Schema.Int), draws: Schema.Array(Schema.String) }),
])
export type BatchRequest = typeof BatchRequest.Type

/** What a strategy did from start to end, so that a finished evolution is read and not replayed. */
export const EvolutionRecord = Schema.Struct({
  legs: Schema.Array(BatchRequest),
  updates: Schema.Array(HarnessUpdate),
  charges: Schema.Array(StrategyCall),
  harness: Schema.String,
  budgetSpent: Schema.Boolean,
  /** A digest of the user's code that it ran under, if there was any. */
  code: Schema.optionalKey(Schema.String),
  /** For each leg, a digest of those of its trials that had been replaced or graded anew. Empty if none had. */
  revisions: Schema.optionalKey(Schema.Array(Schema.String)),
})
export type EvolutionRecord = typeof EvolutionRecord.Type

/** A judge's reading, or its unreadable attempts so far. */
export interface JudgeResult<A> {
  readonly value: A | null
  readonly problem: string | null
  /** One for each call. */
  readonly bills: ReadonlyArray<CallUsage>
  /** The runs that have asked for it, where that is not the number of bills. */
  readonly attempts?: number
  /** How often `--refresh` has had it asked afresh. */
  readonly regrades?: number
}

const reading = <S extends Schema.Top>(value: S) =>
  Schema.Struct({
    value: Schema.NullOr(value),
    problem: Schema.NullOr(Schema.String),
    bills: Schema.Array(CallUsage),
    attempts: Schema.optionalKey(Schema.Int),
    regrades: Schema.optionalKey(Schema.Int),
  })

/** How a cell was set up when it last ran, so that a plan can say what has changed since. */
export const ConfigSnapshot = Schema.Struct({ parts: Schema.Record(Schema.String, Schema.String), updates: Schema.Int })
export type ConfigSnapshot = typeof ConfigSnapshot.Type

export const UsedLimits = Schema.Struct({
  steps: Schema.optional(Schema.Int),
  tokens: Schema.optional(Schema.Int),
  seconds: Schema.optional(Schema.Finite),
  /** The time limits that an environment gave its tasks, by their ids. */
  tasks: Schema.optional(Schema.Record(Schema.String, Schema.Finite)),
})
export type UsedLimits = typeof UsedLimits.Type

const Digests = Schema.Record(Schema.String, Schema.String)

/** Each table maps a key to one JSON record. */
export const TABLES = {
  answers: Answer,
  tool_runs: ToolRun,
  actions: ActionRun,
  restarts: Schema.Int,
  transcripts: Transcript,
  episodes: TrialSummary,
  grades: Grade,
  setbacks: TrialError,
  /** The trials of a batch that its evolver never sees. */
  seals: Schema.Array(Schema.String),
  courses: EvolutionRecord,
  /** Paths, each with the key of its content. */
  harnesses: Schema.Array(Schema.Tuple([Schema.String, Schema.String])),
  contents: Schema.Union([Schema.String, Schema.Struct({ base64: Schema.String })]),
  rubrics: reading(Rubric),
  judgements: reading(Judgement),
  audits: reading(Audit),
  relevances: reading(Schema.Array(Schema.String)),
  contradictions: reading(Schema.Array(Contradiction)),
  cross_checks: Schema.NullOr(CrossCheck),
  /** By the judge's key, one for each labelled set. */
  calibrations: Schema.Array(CalibrationNote),
  /** By experiment, what its user said of a sample of its trials. */
  labels: Schema.Array(Label),
  /** Small notes, such as a mark for each experiment that ran here. */
  sources: Schema.String,
  footprints: ConfigSnapshot,
  /** By a trial's key: the trial that stands for it, and the journal that this one's steps are stored under. A course's key is here once it is to be evolved afresh. */
  links: Schema.Struct({
    trial: Schema.String,
    journal: Schema.String,
    /** By grading key, how often its answer has been graded afresh. */
    regrades: Schema.optionalKey(Schema.Record(Schema.String, Schema.Int)),
  }),
  limits: Schema.Array(UsedLimits),
  /** Each fingerprint that a user's function has had, by the digest of its parts. */
  editions: Schema.Struct({ lineage: Schema.String, parts: Digests }),
  /** `sources` is a digest of all the user's source files at that time, and the rest is as in a fingerprint. */
  last_code: Schema.Struct({
    edition: Schema.String,
    lineage: Schema.String,
    sources: Schema.String,
    code: Schema.String,
    origins: Digests,
  }),
  /** By journal: the lineage of each of the user's functions that the trial met. */
  trial_code: Digests,
}
