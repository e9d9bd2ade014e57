/** The cells that are made from another cell's final harness: its transfers and its controls. */
import { FIXED, INJECTED, PLACEBO, WITHOUT } from "../domain/results.ts"
import { type Harness, makeHarness } from "../harness/harness.ts"
import { aidOf, type Cell } from "./cells.ts"
import { placeboOf } from "./placebo.ts"
import type { ResolvedExperiment } from "./resolve.ts"

/** `harness` is null until the source has finished evolving. Its knock-outs cannot be named before that. */
export function derivedCells(resolved: ResolvedExperiment, source: Cell, harness: Harness | null): ReadonlyArray<Cell> {
  const { transfer, controls } = resolved.experiment
  const { strategy, evolver, name } = source
  if (strategy === null && name.strategy !== FIXED) return []
  const frozen: Cell = { ...source, evolver: null, strategy: null, harness }
  const control = (label: string, change: Partial<Cell>): Cell => ({
    ...frozen,
    name: { ...name, control: label },
    ...change,
  })

  const cells: Array<Cell> = []
  if (transfer && strategy !== null) {
    for (const agent of resolved.agents.filter((other) => other !== source.agent)) {
      cells.push({
        ...frozen,
        name: { ...name, agent: agent.model.name, sourceAgent: name.agent },
        agent,
        aid: aidOf(strategy, agent, evolver!, resolved.models),
      })
    }
  }
  if (controls.includes("placebo"))
    cells.push(control(PLACEBO, { harness: harness && placeboOf(harness, resolved.seed) }))
  if (controls.includes("injected") && source.delivery !== "inject") cells.push(control(INJECTED, { injected: true }))
  if (controls.includes("knockout") && harness !== null) {
    for (const skill of harness.skills)
      cells.push(control(WITHOUT + skill.name, { harness: without(harness, skill.name) }))
  }
  return cells.map((cell, index) => ({ ...cell, order: source.order + (index + 1) / (cells.length + 1) }))
}

function without({ files }: Harness, skill: string): Harness {
  return makeHarness(new Map([...files].filter(([path]) => !path.startsWith(`skills/${skill}/`))))
}
