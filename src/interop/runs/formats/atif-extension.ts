/** What ATIF has no field for, and an export keeps under `extra.crossharness`. */
import * as Schema from "effect/Schema"
import { Audit, Judgement } from "../../../domain/judgement.ts"
import { JudgeInfo, TrialRow } from "../../../domain/results.ts"
import { Grade, SkillEvent, Transcript } from "../../../domain/trial.ts"

/** An export's results without the transcripts. It is not JSON, so that every JSON file of an export is ATIF. */
export const STUDY_FILE = "study.bundle"

const { messages: _messages, ...aboutTranscript } = Transcript.fields

export const OwnTrial = Schema.Struct({
  experiment: Schema.String,
  /** One row for each cell that shares the trial. */
  rows: Schema.NonEmptyArray(TrialRow),
  transcript: Schema.Struct(aboutTranscript),
  events: Schema.Array(SkillEvent),
  /** The body of each skill that was in the agent's context. */
  skills: Schema.Array(Schema.Struct({ name: Schema.String, body: Schema.String })),
  grade: Schema.NullOr(Grade),
  judgements: Schema.Array(Judgement),
  /** Who gave the verdicts, so that a flag on the judge goes wherever they do. */
  judge: Schema.optionalKey(JudgeInfo),
  audit: Schema.optionalKey(Audit),
})
export type OwnTrial = typeof OwnTrial.Type
