import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"

/** How a user's async function ended. */
export type UserCodeResult<A> = { readonly value: A } | { readonly thrown: unknown }

/**
 * Runs a user's async function, which calls back into the engine through `call`. If one of those calls fails, the
 * effect fails with it, even if the function catches the rejection: an outage must not turn into a result. Calls that
 * the function leaves running are waited for, since they are already being paid for.
 */
export const runUserCode = Effect.fnUntraced(function* <A, E, R>(
  body: (call: <B>(effect: Effect.Effect<B, E, R>) => Promise<B>, signal: AbortSignal) => Promise<A>,
): Effect.fn.Return<UserCodeResult<A>, E, R> {
  const run = Effect.runPromiseExitWith(yield* Effect.context<R>())
  const running = new Set<Promise<unknown>>()
  let failure: Cause.Cause<E> | undefined

  const ended = yield* Effect.promise(async (signal): Promise<UserCodeResult<A>> => {
    const call = <B>(effect: Effect.Effect<B, E, R>): Promise<B> => {
      const result = run(failure === undefined ? effect : Effect.failCause(failure), { signal }).then((exit) => {
        if (Exit.isSuccess(exit)) return exit.value
        failure ??= exit.cause
        throw Cause.squash(exit.cause)
      })
      const settled: Promise<unknown> = result.catch(() => {}).then(() => running.delete(settled))
      running.add(settled)
      return result
    }
    try {
      return { value: await body(call, signal) }
    } catch (thrown) {
      return { thrown }
    } finally {
      while (running.size > 0) await Promise.all(running)
    }
  })
  return failure === undefined ? ended : yield* Effect.failCause(failure)
})
