import { Outage } from "../domain/errors.ts"
import { passes, type Status } from "../domain/results.ts"
import type { Episode, Grade } from "../domain/trial.ts"
import type { KeyedTask } from "../experiment/study.ts"
import type { Setback } from "../store/records.ts"

/** How far one trial has come. */
export interface Outcome {
  readonly task: KeyedTask
  readonly trial: string
  readonly episode: Episode | undefined
  readonly grade: Grade | undefined
  readonly setback: Setback | undefined
}

/** A verifier that cannot judge an answer is asked again in later runs, up to this many times in all. */
const MOST_ROUNDS = 3

const ZERO: Grade = { score: 0, feedback: "", details: "", bills: [] }

/** A trial that ended with no answer scores 0 without a verifier. Undefined is missing data. */
export function gradeOf({ episode, grade }: Outcome): Grade | undefined {
  if (episode === undefined || episode.ending === "lost") return undefined
  return episode.ending === "answered" ? grade : ZERO
}

export function statusOf(outcome: Outcome, threshold: number): Status {
  const grade = gradeOf(outcome)
  const ending = outcome.episode?.ending
  if (grade === undefined) return ending === "lost" ? "lost" : (outcome.setback?.status ?? "pending")
  if (ending === "answered") return passes(grade.score, threshold) ? "passed" : "failed"
  return ending === "no-answer" ? "no-answer" : "limit"
}

/** Whether a later run can still change the outcome. */
export function isOpen(outcome: Outcome): boolean {
  return (
    gradeOf(outcome) === undefined && outcome.episode?.ending !== "lost" && (outcome.setback?.rounds ?? 0) < MOST_ROUNDS
  )
}

/** Open for a reason that has nothing to do with its task: the run stopped, or the whole model was down. */
export function isUnreached(outcome: Outcome): boolean {
  return isOpen(outcome) && (outcome.setback?.wholeModel ?? true)
}

/** The outage that best explains why some trials are open, if any does. */
export function outageAmong(outcomes: ReadonlyArray<Outcome>): Outage | undefined {
  const setbacks = outcomes.flatMap((outcome) =>
    isOpen(outcome) && outcome.setback ? [{ ...outcome.setback, task: outcome.task.task.id }] : [],
  )
  const first = setbacks.find(({ wholeModel }) => wholeModel) ?? setbacks[0]
  if (first === undefined) return undefined
  const others = setbacks.length > 1 ? ` (and ${setbacks.length - 1} more)` : ""
  const message = first.wholeModel ? first.message : `task ${first.task}${others}: ${first.message}`
  return new Outage({ message, wholeModel: first.wholeModel })
}
