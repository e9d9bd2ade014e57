/** Which tasks each branch works on. */
import type { StrategyContext } from "../../strategy.ts"
import type { ArchiveNode } from "./archive.ts"

type Tasks = StrategyContext["tasks"]

export class Claims {
  readonly #tasks: Tasks
  readonly #times = new Map<string, number>()
  #held: Tasks = []

  constructor(tasks: Tasks) {
    this.#tasks = tasks
  }

  /** Ends a generation. Until then, no two branches share a task. */
  release(): void {
    this.#held = []
  }

  /**
   * Up to `size` tasks of one topic that `parent` has failed. A topic that no other branch holds comes first, so that
   * specialists arise, then the tasks claimed least often, then those that it sometimes passes.
   */
  claim(parent: ArchiveNode, size: number): ReadonlyArray<string> {
    const times = (id: string): number => this.#times.get(id) ?? 0
    const topics = new Set(this.#held.map(({ topic }) => topic))
    const open = this.#tasks
      .filter((task) => parent.rate(task.id) < 1 && !this.#held.includes(task))
      .sort(
        (a, b) =>
          Number(topics.has(a.topic)) - Number(topics.has(b.topic)) ||
          times(a.id) - times(b.id) ||
          Math.sign(parent.rate(b.id)) - Math.sign(parent.rate(a.id)),
      )
    const claimed = open.filter(({ topic }) => topic === open[0]!.topic).slice(0, size)
    this.#held = [...this.#held, ...claimed]
    for (const { id } of claimed) this.#times.set(id, times(id) + 1)
    return claimed.map(({ id }) => id)
  }
}
