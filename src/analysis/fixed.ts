/** Whether each given harness helps, and on which agent. */
import type { Design } from "../domain/results.ts"
import { against, compare, finderOf, gainAgainst, gainOf, isNegative, type Standard, type Term } from "./changes.ts"
import { MOST_COMPARED } from "./compare.ts"
import type { Change, FixedHarnesses } from "./disentangled.ts"
import { count, groupBy, inOrder, pairsOf } from "./numbers.ts"
import { type Arm, isFixed, type Study } from "./study.ts"

/** How many deliveries of the study's suite have fixed harnesses. One is free to pick among them, so they share the 5%. */
export function fixedSiblings({ suite }: Study, all: ReadonlyArray<Study>): number {
  return count(all, (study) => study.suite === suite && study.others.some(({ name }) => isFixed(name)))
}

/** Null for a study with no fixed harness. */
export function fixedOf(study: Study, design: Design, standard: Standard): FixedHarnesses | null {
  const own = study.others.filter(({ name }) => isFixed(name))
  if (own.length === 0) return null
  const find = finderOf(study)
  const byHarness = groupBy(own, ({ name }) => name.evolver)
  const byAgent = groupBy(own, ({ name }) => name.agent)
  const harnesses = inOrder(byHarness.keys(), design.harnesses)
  const cells = harnesses.flatMap((harness) => byHarness.get(harness)!)
  const gains = compare(
    study,
    cells.map((cell) => [gainOf(find, cell)]),
    standard,
  )

  const within = (
    groups: ReadonlyArray<ReadonlyArray<Arm>>,
    termOf: (first: Arm, second: Arm) => Term | undefined,
  ): Array<{ readonly a: Arm["name"]; readonly b: Arm["name"]; readonly difference: Change }> => {
    const pairs = groups
      .flatMap((group) => (group.length > MOST_COMPARED ? [] : pairsOf(group)))
      .map(([a, b]) => (isNegative(study, [termOf(a, b)]) ? ([b, a] as const) : ([a, b] as const)))
    const members = pairs.map(([a, b]) => [termOf(a, b)])
    return compare(study, members, standard).flatMap((difference, i) =>
      difference === null ? [] : [{ a: pairs[i]![0].name, b: pairs[i]![1].name, difference }],
    )
  }
  const ofAgents = within(
    harnesses.map((harness) => byHarness.get(harness)!),
    (a, b) => gainAgainst(find, a, b),
  )
  return {
    suite: study.suite,
    delivery: study.delivery,
    agents: [...byAgent.keys()],
    harnesses,
    gains: cells.map(({ name }, i) => ({ harness: name.evolver, agent: name.agent, gain: gains[i]! })),
    agentPairs: ofAgents.map(({ a, b, difference }) => ({
      harness: a.evolver,
      first: a.agent,
      second: b.agent,
      difference,
    })),
    harnessPairs: within([...byAgent.values()], against).map(({ a, b, difference }) => ({
      agent: a.agent,
      first: a.evolver,
      second: b.evolver,
      difference,
    })),
  }
}
