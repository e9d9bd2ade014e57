/** What stops a run of a valid experiment before it spends. Its stored results can still be reported. */
import { modelKey } from "../domain/keys.ts"
import type { Model } from "../domain/model.ts"
import type { ResolvedExperiment } from "./resolve.ts"

export async function findConflicts(resolved: ResolvedExperiment): Promise<ReadonlyArray<string>> {
  return [...refusedTools(resolved), ...(await routedApart(resolved))]
}

function refusedTools({ agents, suites }: ResolvedExperiment): ReadonlyArray<string> {
  return suites.flatMap(({ suite, trainSuite, orders }) => {
    const offered = orders.flatMap(({ stream, heldOut }) => [
      ...stream.flatMap(({ task }) => trainSuite.environment?.tools(task) ?? []),
      ...heldOut.flatMap(({ task }) => suite.environment?.tools(task) ?? []),
    ])
    return [...new Set([...suite.tools, ...trainSuite.tools, ...offered])].flatMap((tool) =>
      agents.flatMap(({ model }) => {
        const problem = model.toolProblem?.(tool) ?? null
        if (problem === null) return []
        return `${model.name} would refuse every request with the tool "${tool.name}": ${problem}. Change the tool, or leave it out`
      }),
    )
  })
}

/**
 * Models with one identity share their replies and their connection, so their requests must not differ in what could
 * choose other weights. Agents, or evolvers, that differ in their login alone were declared apart for the same reason.
 */
async function routedApart({
  experiment: { matrix, baseDir },
  models,
}: ResolvedExperiment): Promise<ReadonlyArray<string>> {
  // The matrix also has the models that --agents and --evolvers leave out.
  const groups = [
    { part: "route", models: [...matrix.agents, ...matrix.evolvers, ...models.map(({ model }) => model)] },
    { part: "login", models: matrix.agents },
    { part: "login", models: matrix.evolvers },
  ] as const
  const conflicts: Array<string> = []
  for (const { part, models: group } of groups) {
    const firsts = new Map<string, Model>()
    for (const model of group.filter((each) => each.routing !== undefined)) {
      const key = modelKey(await model.identify(baseDir))
      const first = firsts.get(key) ?? firsts.set(key, model).get(key)!
      if (model.routing!()[part].every((each, i) => each === first.routing!()[part][i])) continue
      conflicts.push(
        `${first.name} and ${model.name} differ only in their headers, key or client. Those are no part of a model's identity, so one would answer for both. If they are two models, give ${model.name} its own, as in identity: "${model.name}". If they are one, declare them alike`,
      )
    }
  }
  return conflicts
}
