import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import type { CallUsage } from "../../domain/message.ts"
import type { EvolutionBudget } from "../../experiment/define.ts"

export class BudgetSpent extends Data.TaggedError("BudgetSpent") {}

/** One evolution's use of its budget. Stored work counts like new work, so a resumed run stops at the same place. */
export class EvolutionBudgetTracker {
  readonly #budget: EvolutionBudget
  readonly #admitted = { trials: new Set<string>(), calls: new Set<string>() }
  readonly #counted = new Set<string>()
  #tokens = 0
  #spent = false

  constructor(budget: EvolutionBudget) {
    this.#budget = budget
  }

  /** Counts work at once, when it is asked for. It takes all of `keys` or none, and nothing after its first refusal. */
  admit(unit: "trials" | "calls", keys: ReadonlyArray<string>): Effect.Effect<void, BudgetSpent> {
    const admitted = this.#admitted[unit]
    const fresh = keys.filter((key) => !admitted.has(key))
    const { [unit]: most = Infinity, tokens = Infinity } = this.#budget
    this.#spent ||= fresh.length > 0 && (admitted.size + fresh.length > most || this.#tokens >= tokens)
    if (this.#spent) return Effect.fail(new BudgetSpent())
    for (const key of fresh) admitted.add(key)
    return Effect.void
  }

  /**
   * Adds the tokens of finished work, once for each key. Call it only after an `await`: stored work finishes at once,
   * and would otherwise count against the rest of its own `Promise.all`, as new work does not. `estimate` gives the
   * tokens of a call whose usage is unknown, by its place in `bills`.
   */
  count(key: string, bills: ReadonlyArray<CallUsage>, estimate: (index: number) => number): void {
    if (this.#counted.has(key)) return
    this.#counted.add(key)
    for (const [index, { usage }] of bills.entries())
      this.#tokens += usage === null ? estimate(index) : usage.input + usage.output
  }
}
