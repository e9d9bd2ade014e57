/** A lock for models that share a server slot. The loaded model keeps it for as long as it has work. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type { StoreError } from "../../domain/errors.ts"
import type { SharedSlots } from "../../store/rate-state.ts"

const POLL_MS = 20
/**
 * The idle polls before a model is swapped out, since it pauses between two turns of a trial. Polls are counted, not
 * time, so that a blocked event loop does not look like an idle model.
 */
const IDLE_POLLS = 10
/** The idle polls while a tool is running, since the model that called it is about to be needed again. */
const IDLE_POLLS_WITH_TOOLS = 250

interface Queue {
  size: number
  readonly turn: Deferred.Deferred<void, StoreError>
}

export class ModelSwapLock {
  readonly #sharedSlots: SharedSlots | null
  readonly #toolsRunning: () => boolean
  readonly #queues = new Map<string, Queue>()
  #loaded: string | undefined
  #last: string | undefined
  #inside = 0
  #idleLooks = 0

  /** `sharedSlots` is null unless other processes use the slot too. */
  constructor(sharedSlots: SharedSlots | null, toolsRunning: () => boolean) {
    this.#sharedSlots = sharedSlots
    this.#toolsRunning = toolsRunning
  }

  pass<A, E, R>(model: string, work: Effect.Effect<A, E, R>): Effect.Effect<A, E | StoreError, R> {
    return Effect.suspend((): Effect.Effect<A, E | StoreError, R> => {
      if (this.#loaded === model) {
        this.#inside++
        this.#idleLooks = 0
        return Effect.ensuring(
          work,
          Effect.sync(() => this.#inside--),
        )
      }
      const queue = this.#queues.get(model) ?? { size: 0, turn: Deferred.makeUnsafe<void, StoreError>() }
      this.#queues.set(model, queue)
      queue.size++
      return Effect.andThen(Deferred.await(queue.turn), this.pass(model, work))
    })
  }

  /** Hands the slot from model to model, and gives it up when it ends. */
  readonly serve: Effect.Effect<never> = Effect.suspend(() => this.#poll()).pipe(
    Effect.catchTag("StoreError", (error) =>
      Effect.sync(() => this.#admit([...this.#queues.keys()], Effect.fail(error))),
    ),
    Effect.andThen(Effect.sleep(POLL_MS)),
    Effect.forever,
  )

  #poll(): Effect.Effect<void, StoreError> {
    return Effect.gen({ self: this }, function* () {
      if (this.#loaded !== undefined) {
        const patience = this.#toolsRunning() ? IDLE_POLLS_WITH_TOOLS : IDLE_POLLS
        if (this.#inside > 0 || ++this.#idleLooks < patience) return
        this.#loaded = undefined
        yield* this.#sharedSlots?.declare({ model: "", taken: 0 }) ?? Effect.void
      }
      if (this.#queues.size === 0) return
      const next = yield* this.#choose()
      if (next === undefined) return
      this.#loaded = this.#last = next
      this.#idleLooks = 0
      this.#admit([next], Effect.void)
    })
  }

  /** The model that the server has loaded, if any call wants it, or else the one that most calls want. */
  #choose(): Effect.Effect<string | undefined, StoreError> {
    return Effect.gen({ self: this }, function* () {
      const sharedSlots = this.#sharedSlots
      const [elsewhere] = sharedSlots === null ? [] : yield* sharedSlots.others
      const [[busiest]] = [...this.#queues].sort(([, a], [, b]) => b.size - a.size) as [[string, Queue]]
      const model =
        elsewhere?.model ?? (this.#last !== undefined && this.#queues.has(this.#last) ? this.#last : busiest)
      if (!this.#queues.has(model)) return undefined
      if (sharedSlots === null) return model
      yield* sharedSlots.declare({ model, taken: 1 })
      if ((yield* sharedSlots.others).every((other) => other.model === model)) return model
      yield* sharedSlots.declare({ model: "", taken: 0 })
      return yield* Effect.as(Effect.sleep(POLL_MS * 2 * Math.random()), undefined)
    })
  }

  #admit(models: ReadonlyArray<string>, answer: Effect.Effect<void, StoreError>): void {
    for (const model of models) {
      const { turn } = this.#queues.get(model)!
      this.#queues.delete(model)
      Deferred.doneUnsafe(turn, answer)
    }
  }
}
