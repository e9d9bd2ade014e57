/** Finds out whether a store knows a study by the keys of release 0.1.0, whose defaults have changed since. */
import * as Effect from "effect/Effect"
import type { InputError, StoreError } from "../domain/errors.ts"
import { refreshedKey } from "../domain/keys.ts"
import type { Study } from "../experiment/study.ts"
import { hasFormat1Records, readOnly, Store } from "../store/store.ts"
import type { Mode } from "./engine.ts"
import { gradeOf } from "./outcome.ts"
import { pass } from "./pass.ts"
import { workLeft, workloadOf } from "./plan.ts"

function markOf({ experiment, models, limit, replicates }: Study): string {
  return refreshedKey(
    experiment.name,
    models.map(({ key }) => key),
    limit,
    replicates,
  )
}

export interface Known {
  /** Its `oldDefaults` are set if it can only be read. */
  readonly study: Study
  /** How to read it. A built-in verifier with a new version grades the answers of format 1 again, for free. */
  readonly mode: Mode
}

export const asStored = Effect.fnUntraced(function* (
  study: Study,
): Effect.fn.Return<Known, StoreError | InputError, Store> {
  const store = yield* Store
  const isOpen = (yield* hasFormat1Records(store)) && (yield* store.sources.get(markOf(study))) === undefined
  const released = isOpen ? yield* Effect.promise(study.released) : null
  if (released === null) return { study, mode: "read" }

  const look = Effect.fnUntraced(
    function* (some: Study, mode: Mode) {
      const stored = yield* pass(some, mode)
      const outcomes = stored.runs.flatMap(({ stretches }) => stretches.flatMap((stretch) => stretch.outcomes))
      const left = workLeft(yield* workloadOf(some, stored))
      return { study: some, mode, left, scores: outcomes.map((outcome) => gradeOf(outcome)?.score) }
    },
    (work) => Effect.provideService(work, Store, readOnly(store)),
  )
  const { budget } = study.experiment
  const capped = (some: Study): Study => ({ ...some, experiment: { ...some.experiment, budget } })

  const now = yield* look(study, "regrade")
  const alike = released.alike && (yield* look(capped(released.alike), "regrade"))
  const best = alike !== null && alike.left < now.left ? alike : now
  const old = yield* look(capped(released.old), "read")
  // An edit of the user's to a verifier regrades both alike, so a score that differs is a default's doing.
  const isRegraded =
    old.left === best.left && old.scores.some((score, i) => (score ?? best.scores[i]) !== best.scores[i])
  const known = old.left < best.left || isRegraded ? old : best
  return { study: known.study, mode: known.mode }
})

/** From now on the study is run and reported under today's keys. */
export function leaveOldDefaults(study: Study): Effect.Effect<void, StoreError, Store> {
  return Store.use(({ sources }) => sources.put(markOf(study), ""))
}
