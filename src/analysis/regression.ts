/** Whether a changed harness is worse than the one before it, for each agent. */
import { cellId, NONE, type TrialRow } from "../domain/results.ts"
import { ALPHA } from "./fit.ts"
import { count, groupBy, inOrder, mean } from "./numbers.ts"
import { pairedGain, type TaskOutcome } from "./paired-gain.ts"
import type { Estimate } from "./report.ts"

/** From the gravest. */
export const REGRESSION_VERDICTS = ["worse", "inconclusive", "not worse"] as const
export type RegressionVerdict = (typeof REGRESSION_VERDICTS)[number]

/** A task that the two harnesses passed a different number of times. */
export interface Flip {
  readonly task: string
  /** The replicates that both scored, and the passes of each among them. */
  readonly tries: number
  readonly base: number
  readonly head: number
}

/** One agent on one suite, under one delivery. */
export interface Trend {
  readonly suite: string
  readonly delivery: string
  readonly agent: string
  readonly verdict: RegressionVerdict
  /** The (replicate, task) pairs that both harnesses scored, and those that were planned. */
  readonly pairs: number
  readonly planned: number
  /** Pass rates over those pairs. Null if there is none. */
  readonly base: number | null
  readonly head: number | null
  /** Head minus base. The intervals of all trends hold together with 95% confidence. */
  readonly change: Estimate | null
  /** The greatest losses first. */
  readonly flips: ReadonlyArray<Flip>
  /** The models that answered, if the two arms did not have the same. */
  readonly mixedModels: ReadonlyArray<string> | null
}

type Row = TaskOutcome & Pick<TrialRow, "suite" | "agent" | "evolver" | "strategy" | "delivery" | "servedBy">

/** `rows` are the scored trials of the base, which is the baseline, and of the head. */
export function trendsOf(rows: ReadonlyArray<Row>, margin: number): ReadonlyArray<Trend> {
  const groups = [...groupBy(rows, (row) => cellId({ ...row, evolver: NONE, strategy: NONE })).values()]
  return groups.map((own) => trendOf(own, margin, ALPHA / groups.length))
}

function trendOf(rows: ReadonlyArray<Row>, margin: number, alpha: number): Trend {
  const { suite, delivery, agent } = rows[0]!
  const base = rows.filter(({ evolver }) => evolver === NONE)
  const head = rows.filter(({ evolver }) => evolver !== NONE)
  const slotOf = ({ replicate, task }: Row): string => `${replicate} ${task}`
  const before = new Map(base.map((row) => [slotOf(row), row.passed]))
  const pairs = head.flatMap((row) => {
    const was = before.get(slotOf(row)) ?? null
    return was === null || row.passed === null ? [] : [{ task: row.task, base: was, head: row.passed }]
  })
  const gain = pairedGain(head, base, alpha)

  // Trials may be missing because of how they went, so a verdict has to hold whichever way they would have.
  const ifMissing = (headPasses: boolean): Estimate => {
    const filled = (arm: ReadonlyArray<Row>, passed: boolean): ReadonlyArray<TaskOutcome> =>
      arm.map((row) => ({ ...row, passed: row.passed ?? passed }))
    return pairedGain(filled(head, headPasses), filled(base, !headPasses), alpha)!
  }
  const [worst, best] = pairs.length === base.length ? [gain!, gain!] : [ifMissing(false), ifMissing(true)]
  const servers = [base, head].map((arm) => inOrder(arm.flatMap(({ servedBy }) => servedBy)))
  const mixed = servers.every(({ length }) => length > 0) && servers[0]!.join() !== servers[1]!.join()
  return {
    suite,
    delivery,
    agent,
    verdict: best.high! < -margin ? "worse" : worst.low! > -margin ? "not worse" : "inconclusive",
    pairs: pairs.length,
    planned: base.length,
    base: gain && mean(pairs.map((pair) => Number(pair.base))),
    head: gain && mean(pairs.map((pair) => Number(pair.head))),
    change: gain && { value: gain.value, low: gain.low, high: gain.high },
    flips: [...groupBy(pairs, ({ task }) => task)]
      .map(([task, tries]) => ({
        task,
        tries: tries.length,
        base: count(tries, (pair) => pair.base),
        head: count(tries, (pair) => pair.head),
      }))
      .filter((flip) => flip.base !== flip.head)
      .sort((a, b) => a.head - a.base - (b.head - b.base) || a.task.localeCompare(b.task, "en", { numeric: true })),
    mixedModels: mixed ? inOrder(servers.flat()) : null,
  }
}

export function gravest(verdicts: ReadonlyArray<RegressionVerdict>): RegressionVerdict {
  return REGRESSION_VERDICTS.find((verdict) => verdicts.includes(verdict)) ?? "not worse"
}

export interface Regression {
  readonly name: string
  /** As they were given, with their harnesses' ids. */
  readonly base: { readonly source: string; readonly harness: string }
  readonly head: { readonly source: string; readonly harness: string }
  readonly changedFiles: ReadonlyArray<string>
  readonly margin: number
  /** The gravest of the agents'. */
  readonly verdict: RegressionVerdict
  /** Each has the gravest verdict of its trends. */
  readonly agents: ReadonlyArray<{ readonly agent: string; readonly verdict: RegressionVerdict }>
  /** Empty if the harnesses are the same, since nothing is then run. */
  readonly trends: ReadonlyArray<Trend>
  readonly warnings: ReadonlyArray<string>
  /** False if running it again would add to it. */
  readonly complete: boolean
  /** Why the budget left trials undone, if it did. */
  readonly budgetStop: string | null
}
