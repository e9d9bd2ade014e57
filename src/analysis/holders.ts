/** An agent's cells that are read together: one fixed harness, or all that one strategy evolved for it. */
import { FIXED, NONE, type Results } from "../domain/results.ts"
import { distinctTrials } from "./costs.ts"
import type { Holder } from "./disentangled.ts"
import { groupBy, inOrder } from "./numbers.ts"
import { baseOf, processOf } from "./process.ts"
import type { Process } from "./report.ts"
import { commonGrid, slotted } from "./sample.ts"
import type { Arm, Study } from "./study.ts"

export interface Held {
  readonly holder: Holder
  readonly arms: ReadonlyArray<Arm>
}

export function holdersOf(arms: ReadonlyArray<Arm>): Held[] {
  const groups = groupBy(arms, ({ name: { agent, strategy, evolver } }) =>
    JSON.stringify([agent, strategy, strategy === FIXED && evolver]),
  )
  return [...groups.values()].map((own) => {
    const { agent, strategy } = own[0]!.name
    const evolvers = own.map(({ name }) => name.evolver)
    return { holder: { agent, strategy, evolvers: inOrder(evolvers, evolvers) }, arms: own }
  })
}

/** The use of skills in some cells of one delivery, with a shared trial counted once. */
export function pooledProcess({ judge }: Results, study: Study, arms: ReadonlyArray<Arm>): Process | null {
  const trials = distinctTrials(arms.map((arm) => arm.observed.rows.filter((row) => row.skills !== null)))
  const evolved = arms.some((arm) => arm.evolved)
  const grid = arms.map((arm) => arm.passes.grid).reduce(commonGrid, study.grid)
  const own = arms[0]?.name
  const baseline = study.arms.find(
    ({ name }) => name.evolver === NONE && name !== own && name.agent === own?.agent && name.delivery === own.delivery,
  )
  return processOf(slotted(grid, trials), evolved, judge?.threshold ?? null, baseOf(baseline))
}

/** What its harnesses are called. The strategy is given only where `all` has several. */
export function harnessName(
  { strategy, evolvers }: Omit<Holder, "agent">,
  all: ReadonlyArray<Omit<Holder, "agent">>,
  pooled = `its ${evolvers.length} evolved harnesses on average`,
): string {
  if (strategy === FIXED) return evolvers[0]!
  if (strategy === NONE) return "the seed"
  const several = all.some((other) => ![strategy, FIXED, NONE].includes(other.strategy))
  const name = evolvers.length === 1 ? `${evolvers[0]}'s harness` : pooled
  return several ? `${name} (${strategy})` : name
}

export function holderName(holder: Holder, all: ReadonlyArray<Holder>): string {
  return `${holder.agent} with ${harnessName(holder, all)}`
}
