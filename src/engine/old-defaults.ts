/** A study whose stored results have the keys of release 0.1.0's defaults, which have changed since. */
import * as Effect from "effect/Effect"
import type { InputError, StoreError } from "../domain/errors.ts"
import { refreshedKey } from "../domain/keys.ts"
import type { Study } from "../experiment/study.ts"
import { hasFormat1Records, readOnly, Store } from "../store/store.ts"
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

/** The study under the old defaults, if the store has more of that one and the user has not moved on. Else `study`. */
export const asStored = Effect.fnUntraced(function* (
  study: Study,
): Effect.fn.Return<Study, StoreError | InputError, Store> {
  const store = yield* Store
  if (study.released === null || !(yield* hasFormat1Records(store))) return study
  if ((yield* store.sources.get(markOf(study))) !== undefined) return study
  const released = { ...study.released, experiment: study.experiment }
  const leftOf = (some: Study): Effect.Effect<number, StoreError | InputError> =>
    pass(some, "read").pipe(
      Effect.flatMap((stored) => workloadOf(some, stored)),
      Effect.map(workLeft),
      Effect.provideService(Store, readOnly(store)),
    )
  return (yield* leftOf(released)) < (yield* leftOf(study)) ? released : study
})

/** From now on the study is run and reported under today's defaults. */
export function leaveOldDefaults(study: Study): Effect.Effect<void, StoreError, Store> {
  return Store.use(({ sources }) => sources.put(markOf(study), ""))
}
