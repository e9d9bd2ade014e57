/**
 * The luck of evolution: how far replicates differ beyond sampling. Three replicates give two degrees of freedom,
 * which is too few to conclude much from, so a family of like statistics shares one estimate.
 */
import { clamp, groupBy, mean, sum } from "./numbers.ts"
import { average, type Scatter, scatterOf, type Statistic } from "./statistic.ts"

/** The variance that replicates show in a statistic, and the part of it that sampling alone would give. */
export interface ReplicateVariance {
  readonly between: number
  readonly noise: number
  readonly df: number
}

export interface PooledReplicateVariance<Arm> {
  /** The luck in one arm, or in the difference of two. Null where no member of the family has two replicates. */
  luckIn(this: void, ...arms: ReadonlyArray<Arm>): ReplicateVariance | null
}

export const NO_POOL: PooledReplicateVariance<unknown> = { luckIn: () => null }

/** With this many degrees of freedom left, a difference can spare those that measure what all arms share. */
const ENOUGH_DEGREES = 6

/** `use` says whether the luck is wanted for single arms or for differences, from which shared luck cancels. */
export function poolLuck(
  family: ReadonlyArray<Statistic>,
  use: "levels" | "differences",
): PooledReplicateVariance<Statistic> {
  const scatters = new Map(family.map((arm) => [arm, scatterOf(arm)]))
  const replicated = family.filter((arm) => scatters.get(arm)!.deviations.size > 1)
  if (replicated.length === 0) return NO_POOL
  const own = replicated.map((arm) => scatters.get(arm)!)
  const count = own.length
  const each = mean(own.map((scatter) => scatter.deviations.size - 1))
  const centre = use === "differences" && count > 1 && (count - 1) * each >= ENOUGH_DEGREES

  const variances = centre ? centredVariances(own) : own.map((scatter) => scatter.between)
  const alike = effectiveCount(variances, each)
  const independent = centre ? (alike * (count - 1)) / count : alike / (1 + (alike - 1) * correlation(own) ** 2)
  const df = each * Math.max(1, independent)
  // An arm takes the family's mean, or more if it is among the few that the variance comes from.
  const [least, most] = [mean(variances), sum(variances) / alike]
  const between = new Map(replicated.map((arm, i) => [arm, clamp(variances[i]!, least, most)]))
  const whole = mean(own.map((scatter) => scatter.noise))
  const noise = centre ? Math.max(0, ((whole - scatterOf(average(replicated)).noise) * count) / (count - 1)) : whole

  const luckIn = (...arms: ReadonlyArray<Statistic>): ReplicateVariance => {
    const total = (variance: (arm: Statistic) => number): number =>
      sum(arms.map((arm) => variance(arm) * scatters.get(arm)!.share))
    return { between: total((arm) => between.get(arm) ?? most), noise: total(() => noise), df }
  }
  return { luckIn }
}

/** The luck in a statistic that has no family. */
export function luckAlone(statistic: Statistic): ReplicateVariance | null {
  return poolLuck([statistic], "levels").luckIn(statistic)
}

/**
 * How many members the variance really comes from: all of them if they are alike, and 1 if one is erratic and the
 * rest are steady. This keeps steady members from vouching for an erratic one.
 */
export function effectiveCount(variances: ReadonlyArray<number>, df: number): number {
  const squares = sum(variances.map((variance) => variance ** 2))
  if (squares < 1e-40) return variances.length
  return clamp((((df + 2) * sum(variances) ** 2) / squares - 2) / df, 1, variances.length)
}

function byReplicate(members: ReadonlyArray<Scatter>): Map<number, number[]> {
  const groups = groupBy(
    members.flatMap((member) => [...member.deviations]),
    ([replicate]) => replicate,
  )
  return new Map([...groups].map(([replicate, entries]) => [replicate, entries.map(([, deviation]) => deviation)]))
}

/** How far the members are lucky in the same replicates, as a shared order of tasks can make them. */
function correlation(members: ReadonlyArray<Scatter>): number {
  const columns = [...byReplicate(members).values()]
  const squares = sum(columns.flat().map((deviation) => deviation ** 2))
  if (members.length < 2 || squares < 1e-20) return 0
  return clamp((sum(columns.map((column) => sum(column) ** 2)) / squares - 1) / (members.length - 1), 0, 1)
}

/** Each member's variance once what all share in a replicate is taken out. */
function centredVariances(members: ReadonlyArray<Scatter>): number[] {
  const shared = new Map([...byReplicate(members)].map(([replicate, column]) => [replicate, mean(column)]))
  return members.map(({ deviations }) => {
    const squares = sum([...deviations].map(([replicate, own]) => (own - shared.get(replicate)!) ** 2))
    return ((squares / (deviations.size - 1)) * members.length) / (members.length - 1)
  })
}
