import * as Effect from "effect/Effect"
import { InputError, StoreError } from "../domain/errors.ts"

export type CommandError = InputError | StoreError

/** Runs plain code that throws our errors. Anything else that it throws is a bug, and stays a defect. */
export function attempt<A>(action: (signal: AbortSignal) => A | Promise<A>): Effect.Effect<A, CommandError> {
  return Effect.tryPromise({ try: async (signal) => action(signal), catch: (thrown) => ({ thrown }) }).pipe(
    Effect.catch(({ thrown }) =>
      thrown instanceof InputError || thrown instanceof StoreError ? Effect.fail(thrown) : Effect.die(thrown),
    ),
  )
}
