/** The gain of one harness over another, for callers that have outcomes and no `Results`. */
import { findCopies } from "./copies.ts"
import { ALPHA, estimate } from "./fit.ts"
import { fitOf } from "./interval.ts"
import { sum } from "./numbers.ts"
import { gridOf, paired, type Sample, sampleOf, slotted } from "./sample.ts"
import { meanOf } from "./statistic.ts"

export interface TaskOutcome {
  readonly task: string
  readonly replicate: number
  /** Null for missing data. */
  readonly passed: boolean | null
}

export interface PairedGain {
  readonly value: number
  /** The interval that misses with chance `alpha`. */
  readonly low: number
  readonly high: number
  /** Two-sided, against no gain. */
  readonly p: number
  readonly pairs: number
}

/**
 * The pass rate of `treated` minus that of `baseline`, over the (replicate, task) pairs that both scored. Null if there
 * is none. Both harnesses are taken as fixed, so no luck of evolution is presumed.
 */
export function pairedGain(
  treated: ReadonlyArray<TaskOutcome>,
  baseline: ReadonlyArray<TaskOutcome>,
  alpha: number = ALPHA,
): PairedGain | null {
  const [first, second] = [treated, baseline].map((outcomes) =>
    outcomes.flatMap(({ task, replicate, passed }) =>
      passed === null ? [] : [{ task, replicate, score: Number(passed), harness: null, id: null }],
    ),
  )
  const grid = gridOf([...first!, ...second!], findCopies([first!, second!], false))
  const sample = (rows: typeof first): Sample => sampleOf(slotted(grid, rows!), (row) => row.score)
  const pairs = paired(sample(first), sample(second))
  const gain = meanOf(pairs, 1)
  if (gain === null) return null
  const fit = fitOf(gain)
  const { value, low, high } = estimate(fit, alpha)
  return { value, low: low!, high: high!, p: fit.uncertainty!.p(0), pairs: sum(pairs.rows) }
}
