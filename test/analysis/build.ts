/** Small results written out by hand. */
import type { CellTotals, TrialRow } from "../../src/domain/results.ts"
import { trialRow } from "../support/simulate.ts"

/** One string for each replicate, and one character for each task: 1 passed, 0 failed, and . is missing. */
export function cell(agent: string, evolver: string, replicates: string | string[], more: Partial<TrialRow> = {}) {
  return [replicates].flat().flatMap((outcomes, r) =>
    outcomes.split("").map((mark, t) => {
      const passed = mark === "." ? null : mark === "1"
      return trialRow({ agent, evolver, replicate: r + 1, task: `t${t}`, passed, ...more })
    }),
  )
}

export const passing = (passes: number, of: number) => "1".repeat(passes).padEnd(of, "0")

export function total(
  agent: string,
  evolver: string,
  passRate: number | null,
  n: number | null,
  more: Partial<CellTotals> = {},
): CellTotals {
  const strategy = evolver === "none" ? "none" : "batch"
  return {
    suite: "s",
    agent,
    evolver,
    strategy,
    delivery: "tool",
    passRate,
    n,
    costUsd: null,
    evolutionCostUsd: null,
    ...more,
  }
}

/** Every object and number inside a value. */
export function* walk(value: unknown): Generator<unknown> {
  yield value
  if (typeof value === "object" && value !== null) for (const part of Object.values(value)) yield* walk(part)
}

type Interval = { value: number; low: number; high: number }

export function intervalsIn(value: unknown): Interval[] {
  const isInterval = (part: unknown): part is Interval =>
    typeof part === "object" && part !== null && "low" in part && typeof part.low === "number"
  return [...walk(value)].filter(isInterval)
}
