import { join } from "node:path"
import { DatabaseSync } from "node:sqlite"
import * as Effect from "effect/Effect"
import { expect, it } from "vitest"
import { openResults } from "../../src/api/source.ts"
import type * as ch from "../../src/index.ts"
import { lab } from "../support/lab.ts"
import { experimentOf, makeTasks, scripted, suiteOf } from "../support/world.ts"

it("reads a large study's results from its summary, and never from one that is out of date", async () => {
  const { dir, store, run, stored } = lab()
  const agent = scripted("a", () => "x", { price: { input: 1, output: 1 } })
  // Fifty names for one model share their trials, so there are many rows for few calls.
  const agents = Array.from({ length: 50 }, (_, i) => agent.with({ name: `a${i}` }))
  const declare = (changes: Partial<ch.ExperimentOptions> = {}, models = agents) =>
    experimentOf({ agents: models, suites: [suiteOf(makeTasks(200))], ...changes })
  const read = (experiment: ch.Experiment) => Effect.runPromise(openResults(experiment, { store }))
  const { results } = await run(declare())
  expect(JSON.stringify(await stored(declare()))).toBe(JSON.stringify(results))

  // With its trials gone, only the summary can still give the results.
  using database = new DatabaseSync(join(dir, "store.db"))
  database.exec("DELETE FROM episodes")
  expect(await read(declare())).toEqual(results)
  const repriced = agents.map((model) => model.with({ price: { input: 2, output: 2 } }))
  for (const changed of [declare({ note: "New." }), declare({}, repriced)])
    await expect(read(changed)).rejects.toThrow("no score is stored")
  await run(experimentOf({ name: "other", agents: [scripted("b", () => "x")] }))
  await expect(read(declare())).rejects.toThrow("no score is stored")
})
