import * as Effect from "effect/Effect"
import type { StoreError } from "../domain/errors.ts"
import { gradeKey } from "../domain/keys.ts"
import type { Tables } from "../store/store.ts"
import type { Outcome } from "./outcome.ts"

/** The key of the next thing that a trial needs: its episode, and then its grade. A setback is stored under it. */
export function openKey({ task, trial, episode }: Pick<Outcome, "task" | "trial" | "episode">): string {
  return episode === undefined ? trial : gradeKey(trial, task.grading)
}

/** How far some trials have come, in order. */
export const storedOutcomes = Effect.fnUntraced(function* (
  store: Tables,
  wanted: ReadonlyArray<Pick<Outcome, "task" | "trial">>,
): Effect.fn.Return<Array<Outcome>, StoreError> {
  const episodes = yield* store.episodes.getAll(wanted.map(({ trial }) => trial))
  const keys = wanted.map(({ task, trial }) => openKey({ task, trial, episode: episodes.get(trial) }))
  const grades = yield* store.grades.getAll(keys.filter((key, i) => key !== wanted[i]!.trial))
  const setbacks = yield* store.setbacks.getAll(keys.filter((key) => !grades.has(key)))
  return wanted.map(({ task, trial }, i) => ({
    task,
    trial,
    episode: episodes.get(trial),
    grade: grades.get(keys[i]!),
    setback: setbacks.get(keys[i]!),
  }))
})
