import { describe, expect, it } from "vitest"
import { formatExperience, STORE_PATH } from "../../../src/evolve/strategies/experience/store.ts"
import * as ch from "../../../src/index.ts"
import { splitOf } from "../../suites/alfworld/kitchen.ts"
import { lab } from "../../support/lab.ts"
import {
  calling,
  experimentOf,
  makeTasks,
  type Script,
  scripted,
  suiteOf,
  tempDir,
  textOf,
  turnOf,
} from "../../support/world.ts"
import { scribe, visitor } from "./players.ts"
import { vaultSuite } from "./vaults.ts"

type Setting = Omit<Partial<ch.ExperimentOptions>, "seed"> & { agent?: Script; evolver?: Script; seed?: string }

function study(options: ch.ExperienceOptions = {}, { agent: plays, evolver: edits, seed, ...rest }: Setting = {}) {
  const bench = lab(seed === undefined ? {} : { [`seed/${STORE_PATH}`]: seed })
  const [agent, evolver] = [scripted("agent", plays ?? visitor()), scripted("evolver", edits ?? scribe)]
  const experiment = experimentOf({
    agents: [agent],
    evolvers: [evolver],
    suites: [vaultSuite(9)],
    strategy: ch.strategies.experience(options),
    ...(seed === undefined ? {} : { harness: `${bench.dir}/seed` }),
    ...rest,
  })
  return { ...bench, agent, evolver, experiment, go: () => bench.run(experiment) }
}

const passes = (rows: ReadonlyArray<ch.TrialRow>) => rows.filter(({ score }) => score === 1).length
const SPLIT = { protocol: { kind: "split", train: ["v0", "v1", "v2"] } } as const
const SEED = formatExperience({
  nextId: 2,
  entries: [{ id: 1, category: "general", title: "amber code", when: "", advice: "amber opens with 4417", uses: 0 }],
  priors: [],
})

describe("where only an earlier note can win", () => {
  it("wins every vault after its first visit, in situ", async () => {
    const { rows, results } = await study({ batchSize: 1, topK: 1 }).go()
    expect([passes(rows("none")), passes(rows("evolver"))]).toEqual([0, 6])
    expect(new Set(rows("evolver").map(({ score, harnessCalls }) => `${score} ${harnessCalls!.join()}`))).toEqual(
      new Set(["0 commit,recall,track,note", "1 commit,recall"]),
    )
    expect(results.updates[0]!.counts).toMatchObject({ "size:topic": 1, "size:general": 0, "edits:add": 1 })
    expect(results.updates.at(-1)!.counts).toMatchObject({ "size:topic": 3, "edits:add": 0 })
  })

  it.each<[string, number, ch.ExperienceOptions, Setting]>([
    ["as it is", 6, {}, {}],
    ["with tools for actions", 6, { actions: "tools" }, {}],
    ["without Progress", 6, { progress: false }, {}],
    ["without Belief, which this agent takes its notes from", 0, { belief: false }, {}],
    ["without Experience", 0, { experience: false }, {}],
    ["with a frozen, empty store", 0, { frozen: true }, {}],
    ["if the agent never recalls", 0, {}, { agent: visitor({ recalls: false }) }],
    ["if the agent takes no note", 0, {}, { agent: visitor({ notes: false }) }],
    ["if the actions use up the steps", 0, {}, { limits: { steps: 2 } }],
  ])("under a split, %s, wins %i of 6", async (_name, wins, options, setting) => {
    const { go, evolver } = study(options, { ...SPLIT, ...setting })
    const { rows } = await go()
    expect([passes(rows("evolver")), rows("evolver").length]).toEqual([wins, 6])
    expect(new Set(rows("evolver").map(({ harness }) => harness)).size).toBe(1)
    expect(evolver.requests).toHaveLength(options.frozen || options.experience === false ? 0 : 1)
  })

  it("resumes each trial mid-way with the same state, and pays for no call twice", async () => {
    const unbroken = study({}, SPLIT)
    const expected = await unbroken.go()
    let failing = 0
    const agent: Script = (request) => {
      if (turnOf(request) !== failing) return visitor()(request)
      throw new ch.ModelError({ reason: "rejected", message: "down" })
    }
    const broken = study({}, { ...SPLIT, agent })
    const paid: string[] = []
    for (failing of [2, 4, 5, 6, 0]) {
      const { complete, results } = await broken.go()
      paid.push(
        ...broken.agent.requests
          .splice(0)
          .filter((request) => turnOf(request) !== failing)
          .map(textOf),
      )
      expect(complete).toBe(failing === 0)
      if (complete) expect(results.updates).toEqual(expected.results.updates)
    }
    expect(paid.sort()).toEqual(unbroken.agent.requests.map(textOf).sort())
    expect(broken.evolver.requests).toEqual(unbroken.evolver.requests)
  })
})

it("learns by rule where ALFWorld's objects are, with no edit of the evolver's", async () => {
  const route = [
    "recall [where is a pear]",
    "go to bench 1",
    "take pear 1 from bench 1",
    "go to drawer 1",
    "move pear 1 to drawer 1",
  ]
  const agent: Script = (request) => `<action>${route[turnOf(request) - 1]}</action>`
  const games = tempDir({ ...splitOf("a"), ...splitOf("b") })
  const suites = [ch.suites.alfworld(games, { types: ["pick_and_place_simple"] })]
  const played = study({ batchSize: 1 }, { agent, evolver: () => '{"edits": []}', suites })
  expect(passes((await played.go()).rows("evolver"))).toBe(2)
  expect(played.agent.requests.map(textOf).filter((text) => text.endsWith("- pear: bench"))).toHaveLength(1)
})

describe("a seed's store", () => {
  it.each<ch.ExperienceOptions>([{}, { mode: "always-on" }])("is there from the first trial: %o", async (options) => {
    const { rows } = await study({ frozen: true, ...options }, { seed: SEED, suites: [vaultSuite(3)] }).go()
    expect([passes(rows("none")), passes(rows("evolver"))]).toEqual([0, 1])
  })

  it("is refused if damaged, before any call", async () => {
    const { go, agent } = study({}, { seed: SEED.replace('"uses":0', '"uses":-1') })
    await expect(go()).rejects.toThrow("experience/store.json: entries[0].uses: expected")
    expect(agent.requests).toEqual([])
  })
})

describe("consolidation", () => {
  it.each<[string, ch.CustomReply]>([
    ["no JSON object", { content: "Add the codes." }],
    ["does not fit", { content: '{"edits": [{"op": "add"}]}' }],
    ["cut at the output limit", { content: '{"edits": []}', finish: "length" }],
  ])("records a failure and keeps the evidence for the next batch: %s", async (cause, reply) => {
    let calls = 0
    const evolver: Script = (request) => (calls++ === 0 ? reply : scribe(request))
    const { go, experiment, store } = study({ batchSize: 2 }, { evolver, seed: SEED, suites: [vaultSuite(3)] })
    const { updates } = (await go()).results
    expect(updates).toMatchObject([
      { outcome: "failed", note: expect.stringContaining(cause), counts: { "size:general": 1, "edits:add": 0 } },
      { outcome: "changed", counts: { "edits:add": 2 } },
    ])
    expect(JSON.stringify(await ch.harnessDiff(experiment, { store }))).toContain('4417\\",\\"uses\\":3')
  })

  it("records one topic's failure beside the others' edits, and shows each call its own topic only", async () => {
    const tasks = makeTasks(2).map((task, i) => ({ ...task, topic: ["good", "bad"][i]! }))
    const add = { op: "add", category: "topic", title: "T", when: "", advice: "A" }
    const script: Script = (request) => (textOf(request).includes('"bad"') ? "" : JSON.stringify({ edits: [add, add] }))
    const { go, evolver } = study({}, { agent: () => "no", evolver: script, suites: [suiteOf(tasks)] })
    expect((await go()).results.updates).toMatchObject([
      { outcome: "failed", note: expect.stringContaining("Topic bad") },
      {
        note: "Topic good: add, add refused (entry 1 has that title).",
        counts: { "edits:add": 1, "edits:refused": 1 },
      },
    ])
    expect(evolver.requests.map((request) => textOf(request).match(/(question|answer)-t\d/g))).toEqual([
      ["question-t1"],
      ["question-t0"],
    ])
  })

  it.each([
    ["v1", { "edits:add": 3, "edits:evict": 1, "edits:refused": 0 }],
    ["release", { "edits:add": 2, "edits:evict": 0, "edits:refused": 1 }],
  ] as const)("holds the capacity as the preset %s does", async (preset, counts) => {
    const { results } = await study({ preset, capacity: 2 }, { suites: [vaultSuite(3)] }).go()
    expect(results.updates[0]!.counts).toMatchObject({ "size:topic": 2, ...counts })
  })

  it("records a failure if the store would pass the harness's caps", async () => {
    const { results } = await study({ caps: { fileCharacters: 99 } }, { suites: [vaultSuite(3)] }).go()
    expect(results.updates).toMatchObject([{ outcome: "failed", counts: { "size:topic": 0 } }])
  })

  it("has a gate accept good edits, roll back a bad one, and skip a change of use counts alone", async () => {
    let calls = 0
    const spoil = JSON.stringify({ edits: [{ op: "update", id: 1, advice: "Guess." }] })
    const evolver: Script = (request) => [scribe(request), spoil, '{"edits": []}'][calls++]!
    const { rows, results } = await study({ batchSize: 1, gate: ch.gates.improves() }, { ...SPLIT, evolver }).go()
    expect(results.updates.map(({ outcome, decision }) => [outcome, decision?.accepted])).toEqual([
      ["changed", true],
      ["changed", false],
      ["changed", undefined],
    ])
    expect(passes(rows("evolver"))).toBe(2)
  })
})

describe("in the agent loop", () => {
  const suites = [suiteOf(makeTasks(1))]
  const frozen = { frozen: true }

  it.each<[ch.DeliveryName, (text: string) => string]>([
    ["text-strict", (text) => text],
    ["inject", (text) => text],
    ["choice", (text) => JSON.stringify({ action: "answer", text })],
  ])("needs no tool calls under the delivery %s", async (delivery, wrap) => {
    const script: Script = (request) => {
      if (!textOf(request).includes("Harness actions")) return wrap("no")
      return wrap(turnOf(request) === 1 ? "<action>commit [think]</action>" : "answer-t0-x\nnote [1]")
    }
    const { go, agent } = study(frozen, { agent: script, suites, delivery })
    expect((await go()).rows("evolver")).toMatchObject([{ score: 1, harnessCalls: ["commit"] }])
    expect(agent.requests.flatMap(({ tools }) => tools ?? [])).toEqual([])
  })

  it("leaves a suite's tool its name", async () => {
    const note = ch.defineTool({
      name: "note",
      description: "Ours.",
      parameters: { type: "object" },
      version: 1,
      run: () => "answer-t0-x",
    })
    const agent: Script = (request) =>
      [calling("harness_note", { insight: "x" }), calling("note", {})][turnOf(request) - 1] ??
      request.messages.at(-1)!.content
    const { rows } = await study(frozen, { agent, suites: [suiteOf(makeTasks(1), { tools: [note] })] }).go()
    expect(rows("evolver")).toMatchObject([{ score: 1, harnessCalls: ["note"] }])
  })

  it.each([
    [4, 1, 3],
    [3, 0, 3],
    [2, 0, 2],
  ])("charges each of three actions in one reply: %i steps score %i", async (steps, score, taken) => {
    const toolCalls = ["a", "b", "c"].map((query) => ({ name: "recall", arguments: { query } }))
    const agent: Script = (request) => (turnOf(request) === 1 ? { toolCalls } : "answer-t0-x")
    const { rows } = await study(frozen, { agent, suites, limits: { steps } }).go()
    expect(rows("evolver")).toMatchObject([{ score, harnessCalls: { length: taken } }])
  })

  it.each(["intercept", "observe", "record"])("makes an outage of a runtime whose %s throws", async (hook) => {
    const begin = async () => ({ [hook]: () => JSON.parse("{") })
    const runtime = { ...ch.strategies.experience().runtime!, begin }
    const strategy = ch.defineStrategy({ name: "own", version: 1, runtime, run: async ({ seed }) => seed })
    const { complete, rows } = await study({}, { agent: () => "answer-t0-x", suites, strategy }).go()
    expect([complete, rows("none")[0]!.score, rows("evolver")[0]!.status]).toEqual([false, 1, "outage"])
  })
})

describe("options", () => {
  it.each<[object, string]>([
    [{ belief: false, progress: false, experience: false }, "this is the baseline"],
    [{ feedback: "none" }, 'feedback cannot be "none"'],
    [{ frozen: true, gate: ch.gates.improves() }, "gate does nothing when the store is frozen"],
    [{ experience: false, topK: 2 }, "topK does nothing when experience is off"],
    [{ mode: "always-on", actions: "text" }, 'actions does nothing in mode "always-on"'],
    [{ repeatPanels: true }, 'repeatPanels does nothing in mode "inline"'],
    [{ prompts: { recal: "x" } }, 'unknown key "prompts.recal"'],
    [{ prefix: "a b" }, "prefix: expected a letter"],
    [{ edits: [] }, "edits"],
  ])("refuses %o", (options, message) => {
    expect(() => ch.strategies.experience(options)).toThrow(message)
  })

  it("refuses a gate in situ", () => {
    expect(() => study({ gate: ch.gates.improves() })).toThrow("split")
  })

  it("keys trials by the agent's side alone, and the strategy by both", () => {
    const [plain, evolvers, agents] = [
      {},
      { prompts: { consolidate: "x" }, capacity: 5 },
      { prompts: { note: "x" } },
    ].map((options) => ch.strategies.experience(options))
    expect(evolvers!.runtime!.options).toEqual(plain!.runtime!.options)
    expect(evolvers!.options).not.toEqual(plain!.options)
    expect(agents!.runtime!.options).not.toEqual(plain!.runtime!.options)
  })
})
