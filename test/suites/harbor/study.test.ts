/** What a study of Harbor tasks is keyed by, and what its plan says. None of it needs a sandbox. */
import { describe, expect, it } from "vitest"
import { stepLimit } from "../../../src/agent/setup.ts"
import { resolveExperiment } from "../../../src/experiment/resolve.ts"
import * as ch from "../../../src/index.ts"
import { harbor, type HarborOptions } from "../../../src/suites/benchmarks/harbor/harbor.ts"
import { lab } from "../../support/lab.ts"
import { experimentOf, scripted } from "../../support/world.ts"
import { tasksFolder } from "./folders.ts"

const TASKS = {
  asks: { "task.toml": "agent.timeout_sec = 900\nenvironment.allow_internet = true" },
  downloads: { "tests/test.sh": "curl https://files.example.org/a" },
  guest: { "task.toml": 'agent.user = "guest"' },
  silent: {},
}
const agents = [scripted("a", () => "", { price: { input: 1, output: 1 } })]
const suiteWith = (options: HarborOptions = {}) => harbor(tasksFolder(TASKS), { name: "tasks", ...options })

async function keysOf(suite: ch.Suite) {
  const { suites } = await resolveExperiment(experimentOf({ agents, suites: [suite] }), {})
  return suites[0]!.orders[0]!.stream.map(({ task, key, grading }) => `${task.id} ${key} ${grading}`).sort()
}

describe("the keys of release 0.1.0", () => {
  it("are given for the same tasks", async () => {
    expect(await keysOf(suiteWith({ skipUnsupported: true, timeScale: 2 }).released!.suite())).toEqual([
      "asks 796d8e65b2787db0942e8497cdabc649 685ffec87a4c3c13bfa3c4d03db08f28",
      "silent a20120a34345402735b13a4f3e5f7bbd 685ffec87a4c3c13bfa3c4d03db08f28",
    ])
  })

  it("still hold for a study that asks for what was the default", async () => {
    const suite = suiteWith({ network: false, commandSeconds: 300, tasks: ["asks", "silent"] })
    expect(await keysOf(suite)).toEqual(await keysOf(suite.released!.suite()))
  })
})

it("lets a command take all its task's time, in words that timeScale does not change", async () => {
  async function shells(options: HarborOptions) {
    const suite = suiteWith({ ...options, tasks: ["asks", "silent"] })
    return (await suite.load("/")).map((task) => suite.environment!.tools(task)[0]!.description)
  }
  const usual = await shells({})
  expect(usual).toEqual([expect.stringContaining("all the time"), expect.stringContaining("after 3600 seconds")])
  expect(await shells({ timeScale: 3 })).toEqual(usual)
  expect((await shells({ commandSeconds: 20 }))[0]).toContain("after 20 seconds")
})

it("gives the official steps only with a budget, and yields to the experiment's", () => {
  const stepsWith = (more: object) => {
    const { limits, suites } = experimentOf({ agents, suites: [suiteWith()], ...more })
    return stepLimit(limits, suites[0]!)
  }
  const budget = { usd: 5 }
  expect([{}, { budget }, { budget, limits: { steps: 7 } }].map(stepsWith)).toEqual([100, 1_000_000, 7])
})

it("announces the network, and a step limit that is not official", async () => {
  const said = async (options: HarborOptions, more = {}) =>
    (await lab().plan(experimentOf({ agents, suites: [suiteWith(options)], ...more }))).warnings
  expect(await said({})).toEqual([
    expect.stringContaining("tasks: In 4 of 4 tasks, agents can reach the internet, but not this machine"),
    expect.stringContaining("100 steps"),
  ])
  expect((await said({ network: true }))[0]).toContain("all that this machine can")
  expect(await said({ network: false }, { budget: { usd: 5 } })).toEqual([])
})
