/** Results belong to the model that made them. */
import { expect, it } from "vitest"
import { uniform } from "../../src/domain/json.ts"
import * as ch from "../../src/index.ts"
import { lab } from "../support/lab.ts"
import { evolverScript, makeTasks, questionOf, rightAnswer, scripted, suiteOf, textOf } from "../support/world.ts"

function world(servedBy: (request: ch.ModelRequest) => string) {
  const bench = lab({ "one/prompt.md": "One.", "two/prompt.md": "Two." })
  const agent = scripted("a", async (request) => {
    // Replies are put in order by their dates, which count milliseconds.
    await new Promise((resolve) => setTimeout(resolve, 2))
    return { content: servedBy(request) === "weak" ? "no idea" : rightAnswer(request), servedBy: servedBy(request) }
  })
  const declare = (names: string[], evolvers: ch.Model[] = []) =>
    ch.defineExperiment({
      name: "study",
      matrix: ch.defineMatrix({
        agents: [agent],
        evolvers,
        harnesses: Object.fromEntries(names.map((name) => [name, `${bench.dir}/${name}`])),
      }),
      suites: [suiteOf(makeTasks(12))],
      strategy: ch.strategies.batch({ batchSize: 6 }),
    })
  const servers = async (experiment: ch.Experiment, options: ch.RunOptions = {}) =>
    new Set((await bench.run(experiment, options)).scored.flatMap((row) => row.servedBy))
  const compare = (head: string, options = {}) =>
    ch.compare(declare([]), { store: bench.store, base: `${bench.dir}/one`, head: `${bench.dir}/${head}`, ...options })
  return { ...bench, agent, declare, servers, compare }
}

it("runs a stale arm again only with refresh, and only once", async () => {
  let now = "weak"
  const { agent, declare, servers, notices } = world(() => now)
  await servers(declare([]))
  now = "strong"
  expect(await servers(declare(["one"]))).toEqual(new Set(["weak", "strong"]))
  for (let i = 0; i < 2; i++) expect(await servers(declare(["one"]), { refresh: true })).toEqual(new Set(["strong"]))
  expect(agent.requests).toHaveLength(36)
  expect(notices).toContain("Running again: 12 trials of a were served by weak, and strong serves it now.")
})

it("refreshes in the run that first meets the new model, and evolves again on the new trials", async () => {
  let now = "weak"
  const { declare, servers } = world(() => now)
  const evolver = scripted("e", evolverScript(1))
  await servers(declare([], [evolver]))
  const before = evolver.requests.length
  now = "strong"
  expect(await servers(declare(["one"], [evolver]), { refresh: true })).toEqual(new Set(["strong"]))
  expect(evolver.requests).toHaveLength(2 * before)
})

it("refreshes the arm in between when a model comes back", async () => {
  let now = "strong"
  const { agent, declare, servers } = world(() => now)
  await servers(declare([]))
  now = "weak"
  await servers(declare(["one"]))
  now = "strong"
  expect(await servers(declare(["one", "two"]), { refresh: true })).toEqual(new Set(["strong"]))
  expect(agent.requests).toHaveLength(48)
})

it("leaves a router's mix alone", async () => {
  const { agent, declare, servers } = world((request) => (uniform(textOf(request)) < 0.5 ? "weak" : "strong"))
  await servers(declare([]))
  await servers(declare(["one", "two"]), { refresh: true })
  expect(agent.requests).toHaveLength(36)
})

it("refreshes by default in compare, and stops paying where the arms are always served apart", async () => {
  const { agent, compare, dir, run, declare } = world((request) =>
    textOf(request) === `One.\n${questionOf(request)}` ? "weak" : "strong",
  )
  await run({ ...declare([]), harness: `${dir}/one` })
  await compare("two", { refresh: false })
  expect(agent.requests).toHaveLength(24)
  for (let i = 0; i < 3; i++) await compare("two")
  expect(agent.requests).toHaveLength(36)
})
