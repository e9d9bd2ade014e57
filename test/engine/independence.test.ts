import { expect, it } from "vitest"
import { strategies } from "../../src/index.ts"
import { lab } from "../support/lab.ts"
import { ABLE, agentScript, evolverScript, experimentOf, makeTasks, scripted, suiteOf } from "../support/world.ts"

it("lets no cell that waits for its evolver hold up another", async () => {
  const othersDone = Promise.withResolvers<void>()
  const [agents, batches, callsPerUpdate] = [3, 4, 2]
  let quickCalls = 0
  const quick = scripted("quick", (request) => {
    if (++quickCalls === agents * batches * callsPerUpdate) othersDone.resolve()
    return evolverScript(1)(request)
  })
  // Each of its cells holds a slot, and leaves just one for all other work. If any waited for it, the run would not end.
  const stuck = scripted("stuck", async (request) => {
    await othersDone.promise
    return evolverScript(1)(request)
  })
  const { complete } = await lab().run(
    experimentOf({
      agents: Array.from({ length: agents }, (_, i) => scripted(`agent${i}`, agentScript(`agent${i}`, ABLE))),
      evolvers: [stuck, quick],
      suites: [suiteOf(makeTasks(2 * batches))],
      strategy: strategies.batch({ batchSize: 2 }),
      concurrency: agents + 1,
    }),
  )
  expect([complete, quickCalls]).toEqual([true, agents * batches * callsPerUpdate])
})
