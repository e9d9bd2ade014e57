/** The figures of each cell. */
import { INJECTED, isInMatrix, NONE, type Results, Status, type TrialRow } from "../domain/results.ts"
import { FAULTS } from "../domain/trial.ts"
import { costsOf, evolverSpend, totalSpend, UNKNOWN } from "./costs.ts"
import { ALPHA, rate, tested } from "./fit.ts"
import { fitOf } from "./interval.ts"
import { candidatesOf } from "./lineage.ts"
import { luckAlone } from "./luck.ts"
import { clamp, count, inOrder, isPresent, sum, tally } from "./numbers.ts"
import { processOf } from "./process.ts"
import type { Cell, Costs, Estimate, Rate } from "./report.ts"
import { paired, sampleOf } from "./sample.ts"
import { HOLDS } from "./standing.ts"
import { meanOf } from "./statistic.ts"
import type { Arm } from "./study.ts"
import type { Entry, Family } from "./table.ts"

export function cellsOf(table: Family, results: Results): Cell[] {
  const gains = (table.test ?? tested)(
    table.entries.map((entry) => entry.gain?.fit ?? null),
    table.siblings,
  )
  return table.entries.map((entry, i): Cell => {
    const { arm } = entry
    const [totals] = arm.totals
    const planned = arm.rows.filter((row) => row.purpose === "scored")
    const { rows } = arm.scored
    const scored = totals === undefined ? rows.length : entry.rate === null ? 0 : totals.n
    const passRate = rate(entry.rate?.fit ?? null, scored)
    const gain = gains[i] ?? null
    const sources = inOrder(planned.map((row) => row.sourceAgent).filter(isPresent))
    const outcomes = arm.updates.map((update) => update.outcome)
    return {
      ...arm.name,
      sourceAgent: arm.name.sourceAgent ?? (arm.evolved && sources.length === 1 ? sources[0]! : null),
      planned: totals === undefined ? planned.length : totals.n,
      scored,
      statuses: tally(
        Status.literals,
        planned.map((row) => row.status),
      ),
      tasks: totals === undefined ? new Set(rows.map((row) => row.task)).size : null,
      replicates: totals === undefined ? new Set(rows.map((row) => row.replicate)).size : null,
      complete: entry.rate !== null && rows.length === planned.length && arm.runs.every((r) => r.state === "complete"),
      passRate,
      meanScore: totals === undefined ? meanScore(arm, passRate) : rate(null, scored),
      gain,
      ...(entry.reason !== null && { reason: `it ${entry.reason}` }),
      ...(arm.hold !== null && { withheld: `it ${HOLDS[arm.hold]}` }),
      pairs: arm.name.evolver !== NONE && totals === undefined ? (entry.gain?.pairs ?? 0) : null,
      headroomShare: gain && headroomShare(gain, pairedBase(table, entry), table.at(arm.name.agent, NONE)),
      process: cellProcess(arm, results),
      faults: tally(
        FAULTS,
        planned.filter((row) => row.faults.length > 0).flatMap((row) => row.faults),
      ),
      costs: cellCosts(arm),
      updates: {
        ...tally(["changed", "unchanged", "failed"], outcomes),
        refused: sum(arm.updates.map((update) => update.refused.length)),
      },
      ...candidatesOf(arm),
      harnesses: arm.runs
        .flatMap(({ replicate, harness }) => (harness === null ? [] : [{ replicate, id: harness }]))
        .sort((a, b) => a.replicate - b.replicate),
      servedBy: servedBy(rows),
    }
  })
}

/** An injected control keeps the delivery's name of the cell that it is made from, but has nothing to load. */
function cellProcess({ name, observed, evolved }: Arm, { judge }: Results): Cell["process"] {
  const process = processOf(observed, evolved, judge?.threshold ?? null)
  if (process === null || name.control !== INJECTED) return process
  return { ...process, skillLoadRate: rate(null, 0), skillLoadRateAll: rate(null, 0) }
}

function servedBy(rows: ReadonlyArray<TrialRow>): string[] {
  const models = new Set<string>()
  for (const row of rows) for (const model of row.servedBy) models.add(model)
  return inOrder(models)
}

function meanScore({ scored, evolved }: Arm, passRate: Rate): Rate {
  if (count(scored.rows, (row) => row.score !== Number(row.passed)) === 0) return passRate
  const scores = meanOf(
    sampleOf(scored, (row) => row.score),
    0,
  )!
  return rate(fitOf(scores, evolved ? luckAlone(scores) : null), passRate.n)
}

/** The baseline's pass rate on the pairs that a cell's gain is made of. The cell must have a gain. */
export function pairedBase(table: Family, { arm }: Entry): number {
  const baseline = table.at(arm.name.agent, NONE)!
  if (arm.totals.length > 0) return baseline.rate!.fit.value
  return meanOf(paired(baseline.arm.passes, { ...arm.passes, values: arm.passes.values.map(() => 0) }), 0)!.value
}

/**
 * A gain as a share of what the baseline failed. The interval is Fieller's, from the gain's interval and the
 * headroom's. It takes them as independent, which errs wide for a positive gain: a low baseline raises both.
 */
export function headroomShare(gain: Estimate, base: number, baseline: Entry | undefined): Estimate | null {
  const room = 1 - base
  if (room < 1e-12) return null
  const value = Math.min(1, gain.value / room)
  const fit = baseline?.rate?.fit
  if (gain.low === null || gain.high === null || !fit?.uncertainty) return { value, low: null, high: null }
  const [low, high] = fit.uncertainty.bounds(ALPHA)
  const end = (limit: number, side: 1 | -1): number => {
    // A ratio moves away from 0 with less headroom, and towards 0 with more.
    const slack = limit * side > 0 ? Math.min(high - fit.value, 0.99 * room) : fit.value - low
    const [a, b, c] = [room ** 2 - slack ** 2, gain.value * room, gain.value ** 2 - (limit - gain.value) ** 2]
    const root = Math.sqrt(Math.max(0, b * b - a * c))
    return b * side < 0 ? c / (b - side * root) : (b + side * root) / a
  }
  return { value, low: Math.min(value, end(gain.low, -1)), high: clamp(end(gain.high, 1), value, 1) }
}

function cellCosts(arm: Arm): Costs {
  const [totals] = arm.totals
  // A transfer or a control borrows a harness whose evolution another cell paid for.
  const evolves = arm.evolved && isInMatrix(arm.name)
  if (totals === undefined) return costsOf(arm.rows, evolves ? evolverSpend(arm.runs, true) : totalSpend([]))
  const { costUsd, evolutionCostUsd, n } = totals
  return {
    scored: { ...UNKNOWN, usd: costUsd },
    learning: evolves ? UNKNOWN : totalSpend([]),
    evolver: evolves ? { ...UNKNOWN, usd: evolutionCostUsd } : totalSpend([]),
    gradingUsd: null,
    judging: UNKNOWN,
    usdPerTrial: costUsd === null || !n ? null : costUsd / n,
  }
}
