import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"

export type SingleFlight<A, E> = <R>(key: string, work: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

/**
 * Lets concurrent callers with one key share one piece of work. A failure is remembered, so that it is not tried again
 * in this run. A success is not, since the store has it by then.
 */
export function makeSingleFlight<A, E>(): SingleFlight<A, E> {
  const started = new Map<string, Deferred.Deferred<A, E>>()
  return (key, work) =>
    Effect.suspend(() => {
      const running = started.get(key)
      if (running !== undefined) return Deferred.await(running)
      const result = Deferred.makeUnsafe<A, E>()
      started.set(key, result)
      return Effect.onExit(work, (exit) => {
        if (Exit.isSuccess(exit)) started.delete(key)
        return Deferred.done(result, exit)
      })
    })
}
