import * as Effect from "effect/Effect"

interface Waiter {
  readonly rank: number
  admit(): void
}

/** A semaphore whose size can change, and whose waiters enter by rank and then by arrival. */
export class Gate {
  #size: number
  #inside = 0
  readonly #waiters: Array<Waiter> = []

  constructor(size: number) {
    this.#size = size
  }

  get inside(): number {
    return this.#inside
  }

  resize(size: number): void {
    this.#size = size
    this.#admit()
  }

  pass<A, E, R>(work: Effect.Effect<A, E, R>, rank: number = 0): Effect.Effect<A, E, R> {
    return Effect.suspend(() => {
      let admitted = false
      let wake = (): void => {}
      const waiter: Waiter = {
        rank,
        admit: () => {
          admitted = true
          wake()
        },
      }
      const enter = Effect.callback<void>((resume) => {
        wake = () => resume(Effect.void)
        this.#waiters.splice(this.#waiters.findLastIndex((other) => other.rank <= rank) + 1, 0, waiter)
        this.#admit()
      })
      const leave = Effect.sync(() => {
        if (admitted) this.#inside--
        else if (this.#waiters.includes(waiter)) this.#waiters.splice(this.#waiters.indexOf(waiter), 1)
        this.#admit()
      })
      // The yield keeps a chain of waiters that each finish at once from growing the stack.
      return enter.pipe(Effect.andThen(Effect.yieldNow), Effect.andThen(work), Effect.ensuring(leave))
    })
  }

  #admit(): void {
    while (this.#inside < this.#size && this.#waiters.length > 0) {
      this.#inside++
      this.#waiters.shift()!.admit()
    }
  }
}
