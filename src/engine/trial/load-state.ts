/** Reads from the store how far trials have come. */
import * as Effect from "effect/Effect"
import type { StoreError } from "../../domain/errors.ts"
import { codeGradeKey, gradeKey } from "../../domain/keys.ts"
import type { TrialSummary, Grade } from "../../domain/trial.ts"
import type { Tables } from "../../store/store.ts"
import { needsVerifier, type TrialState, type TrialRef, ZERO } from "./state.ts"

/** The key of the next record that a trial needs: its summary, then its grade. A `TrialError` is stored under it. */
export function openKey({ task, trial, grader }: TrialRef, summary: TrialSummary | undefined): string {
  return summary === undefined ? trial : gradeKey(trial, task.grading, grader.regrades)
}

function isOwn({ code }: Grade, { grader }: TrialRef): boolean {
  if (grader.code === null) return true
  return code === undefined ? grader.code.asReleased && !grader.code.followsAllSources : code.id === grader.code.id
}

/** Whether the verifier has been edited since it gave a grade. */
export function isEditedSince({ code }: Grade, { grader }: TrialRef): boolean {
  return code === undefined ? grader.code?.asReleased === false : code.lineage !== grader.code?.lineage
}

/** Loads one state for each trial, in order. */
export const loadTrialStates = Effect.fnUntraced(function* (
  store: Tables,
  wanted: ReadonlyArray<TrialRef>,
): Effect.fn.Return<Array<TrialState>, StoreError> {
  const summaries = yield* store.episodes.getAll(wanted.map(({ trial }) => trial))
  const keys = wanted.map((ref) => openKey(ref, summaries.get(ref.trial)))
  const latest = new Map(yield* store.grades.getAll(keys.filter((key, i) => key !== wanted[i]!.trial)))
  // A verifier that ran out of time runs again once it has more.
  for (const [i, key] of keys.entries())
    if ((latest.get(key)?.timedOutAt ?? Infinity) < (wanted[i]!.task.verifierSeconds ?? 0)) latest.delete(key)
  // A grade that other code of the same verifier has replaced is kept under the id of its own code.
  const ownKeys = keys.map((key, i) => {
    const grade = latest.get(key)
    return grade === undefined || isOwn(grade, wanted[i]!) ? null : codeGradeKey(key, wanted[i]!.grader.code!.id)
  })
  const replaced = yield* store.grades.getAll(ownKeys.filter((key) => key !== null))
  const graded = keys.map((key, i) => (ownKeys[i] === null ? latest.get(key) : replaced.get(ownKeys[i]!)))
  const errors = yield* store.setbacks.getAll(keys.filter((_, i) => graded[i] === undefined))
  return wanted.map(({ task, trial, journal, grader, replaces }, i) => {
    const summary = summaries.get(trial)
    const grade = summary === undefined || needsVerifier(summary, grader) ? graded[i] : ZERO
    const earlier = grade === undefined ? latest.get(keys[i]!) : undefined
    const trialError = errors.get(keys[i]!)
    const isOthers =
      summary !== undefined && (trialError?.code ?? earlier?.code?.id ?? grader.code?.id) !== grader.code?.id
    return {
      task,
      trial,
      journal,
      grader,
      summary,
      grade,
      trialError: isOthers ? undefined : trialError,
      ...(replaces && { replaces }),
      ...(earlier && { earlier }),
    }
  })
})

/** Stores a verifier's grade, and keeps any that other code gave. */
export const saveGrade = Effect.fnUntraced(function* (
  { grades }: Tables,
  outcome: TrialState,
  given: Grade,
): Effect.fn.Return<Grade, StoreError> {
  const { task, trial, grader, earlier } = outcome
  const key = gradeKey(trial, task.grading, grader.regrades)
  const grade = grader.code === null ? given : { ...given, code: { id: grader.code.id, lineage: grader.code.lineage } }
  const isReplaced = earlier !== undefined && (earlier !== given || isEditedSince(earlier, outcome))
  if (isReplaced) yield* grades.put(codeGradeKey(key, earlier.code?.id ?? ""), earlier)
  return yield* Effect.as(grades.put(key, grade), grade)
})
