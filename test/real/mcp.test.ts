/** Whole runs against the filesystem and memory servers from npm, and against a Streamable HTTP server on loopback. */
import { readFileSync } from "node:fs"
import { createRequire } from "node:module"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import type { JsonObject } from "../../src/domain/json.ts"
import {
  type CustomReply,
  defineExperiment,
  defineMatrix,
  defineModel,
  defineSuite,
  environments,
  type Model,
  ModelError,
  type ModelRequest,
  report,
  run,
  type Suite,
  suites,
} from "../../src/index.ts"
import { scratch } from "../files/scratch.ts"
import { httpServer } from "../suites/mcp/http.ts"

const entry = (name: string) => createRequire(import.meta.url).resolve(`@modelcontextprotocol/${name}/dist/index.js`)
const servers = (replayable: boolean) => ({
  filesystem: { command: process.execPath, args: [entry("server-filesystem"), "{workdir}"], replayable },
  memory: {
    command: process.execPath,
    args: [entry("server-memory")],
    env: { MEMORY_FILE_PATH: "{workdir}/memory.jsonl" },
    replayable,
  },
})

const call = (name: string, args: JsonObject = {}): CustomReply => ({ toolCalls: [{ name, arguments: args }] })

/** A model that takes its next step from the results of its tool calls so far. */
function scripted(id: string, next: (results: string[], request: ModelRequest) => CustomReply | string) {
  const seen: string[][] = []
  const complete = (request: ModelRequest) => {
    seen.push(request.messages.flatMap((message) => (message.role === "tool" ? [message.content] : [])))
    return next(seen.at(-1)!, request)
  }
  return { model: defineModel({ id, version: 1, complete }), seen }
}

function laboratory(files: Record<string, string> = {}) {
  const folder = scratch(files)
  const options = { store: join(folder, "store.db"), out: join(folder, "report") }
  const study = (suite: Suite, agent: Model, evolvers: Model[] = []) => ({
    ...defineExperiment({
      name: "mcp",
      suites: [suite],
      matrix: defineMatrix({ agents: [agent], evolvers }),
      replicates: 2,
      concurrency: 2,
    }),
    baseDir: folder,
  })
  return { folder, options, study }
}

const outcomes = ({ results }: Awaited<ReturnType<typeof run>>) => results.trials.map(({ status }) => status).sort()

describe("the filesystem and memory servers", () => {
  const files = { "office/stock.txt": "12" }
  const restock = (replayable: boolean, ids: string[]) =>
    defineSuite({
      name: "restock",
      environment: environments.mcp({ version: 1, servers: servers(replayable), template: "office" }),
      tasks: ids.map((id) => ({ id, input: `Add 5 to the stock, and remember ${id}`, expected: "17" })),
      verifier: {
        version: 1,
        async run({ task, result, world }) {
          const action = { kind: "tool", name: "memory_read_graph", args: {} } as const
          const graph = JSON.parse((await (await world!()).act(action, AbortSignal.timeout(60_000))).content)
          const names = graph.entities.map(({ name }: { name: string }) => name).join()
          return { score: Number(JSON.parse(result!).written["stock.txt"] === task.expected && names === task.id) }
        },
      },
    })

  function clerk(results: string[], { messages }: ModelRequest): CustomReply | string {
    const name = /remember (\w+)/.exec(messages.find(({ role }) => role === "user")!.content)![1]!
    const steps = [
      call("filesystem_list_allowed_directories"),
      call("filesystem_read_text_file", { path: "/workspace/stock.txt" }),
      call("filesystem_write_file", { path: "/workspace/stock.txt", content: String(Number(results[1]) + 5) }),
      call("memory_create_entities", { entities: [{ name, entityType: "part", observations: [] }] }),
      call("filesystem_read_text_file", { path: "/workspace/absent.txt" }),
    ]
    return steps[results.length] ?? "Done"
  }

  it("give every trial its own files and graph, and a second run pays for nothing", async () => {
    const { folder, options, study } = laboratory(files)
    const { model, seen } = scripted("clerk", clerk)
    const experiment = study(restock(false, ["bolts", "nuts"]), model)
    expect(outcomes(await run(experiment, options))).toEqual(["passed", "passed", "passed", "passed"])
    for (const results of seen.filter(({ length }) => length === 5)) {
      expect(results.slice(0, 3)).toEqual([
        "Allowed directories:\n/workspace",
        "12",
        "Successfully wrote to /workspace/stock.txt",
      ])
      expect(results[4]).toContain("ENOENT: no such file or directory, open '/workspace/absent.txt'")
    }
    expect(readFileSync(join(folder, "office/stock.txt"), "utf8")).toBe("12")
    expect((await run(experiment, options)).complete).toBe(true)
    expect(seen).toHaveLength(24)
  })

  it.each([
    [true, "passed", 14],
    [false, "lost", 12],
  ])("after an outage, with replayable: %s, leave the trial %s", async (replayable, status, most) => {
    const { options, study } = laboratory(files)
    let isDown = true
    const { model, seen } = scripted("clerk", (results, request) => {
      if (isDown && results.length === 4) throw new ModelError({ reason: "rejected", message: "down" })
      return clerk(results, request)
    })
    const experiment = study(restock(replayable, ["bolts"]), model)
    expect((await run(experiment, options)).complete).toBe(false)
    isDown = false
    expect(outcomes(await run(experiment, options))).toEqual([status, status])
    // No turn before the outage is asked for again.
    expect(seen.filter(({ length }) => length < 4)).toHaveLength(8)
    expect(seen.length).toBeLessThanOrEqual(most)
  })

  it("serve an MCP-Atlas file, whose claims no evolver sees", async () => {
    const claims = "['The stock is 12.', 'It is kept in the CELLAR.']"
    const { options, study } = laboratory({
      ...files,
      "atlas.csv": `TASK,PROMPT,ENABLED_TOOLS,GTFA_CLAIMS\nt1,What is in stock?,"[""filesystem_read_text_file""]","${claims}"\n`,
    })
    const agent = scripted("reader", (results, { tools = [] }) => {
      // The second call is of a tool that is served, but not enabled for this task.
      const steps = [call(tools[0]!.name, { path: "/data/stock.txt" }), call("filesystem_list_allowed_directories")]
      return steps[results.length] ?? `The stock is ${results[0]}.`
    })
    const grader = scripted("grader", (_, { messages }) => {
      const { criteria, answer } = JSON.parse(messages[1]!.content)
      return JSON.stringify({ criteria: [{ id: 1, reason: "r", met: answer === criteria[0].text ? "fully" : "not" }] })
    })
    const evidence: string[] = []
    const evolver = scripted("evolver", (_, request) => (evidence.push(JSON.stringify(request)), "No change"))
    const suite = suites.mcpAtlas("atlas.csv", {
      grader: grader.model,
      version: 1,
      servers: servers(true),
      template: "office",
    })
    const { results } = await run(study(suite, agent.model, [evolver.model]), { ...options, replicates: 1 })
    expect(results.trials.map(({ status, score }) => [status, score])).toEqual([
      ["failed", 0.5],
      ["failed", 0.5],
    ])
    expect(agent.seen.at(-1)![1]).not.toContain("Allowed")
    expect(evidence.join()).toContain("What is in stock?")
    expect(evidence.join()).not.toContain("CELLAR")
  })
})

describe("a Streamable HTTP server", () => {
  const TOKEN = "dummy-token-0123456789"
  const counting = (url: string, token: string | undefined) =>
    defineSuite({
      name: "counting",
      environment: environments.mcp({
        version: 1,
        servers: { tally: { url, headers: { Authorization: token && `Bearer ${token}` } } },
      }),
      tasks: [{ input: "Count twice", expected: "1 2" }],
    })
  const counter = (results: string[]) => (results.length < 2 ? call("tally_count") : results.join(" "))

  it("gives each trial a session, and is not needed for the report", async () => {
    const { options, study } = laboratory()
    const { url, state, stop } = await httpServer(TOKEN)
    const { model } = scripted("counter", counter)
    expect(outcomes(await run(study(counting(url, TOKEN), model), options))).toEqual(["passed", "passed"])
    expect(state.sessions.size).toBe(0)
    await stop()
    expect(outcomes(await report(study(counting(url, undefined), model), options))).toEqual(["passed", "passed"])
    await expect(run(study(counting(url, TOKEN), model), options)).rejects.toThrow("server tally")
  })

  it("is an outage when it dies, and never a wrong answer", async () => {
    const { options, study } = laboratory()
    const { url, stop } = await httpServer(TOKEN)
    const { model } = scripted("counter", (results) => (results.length === 1 && void stop(), counter(results)))
    const ran = await run(study(counting(url, TOKEN), model), options)
    expect([ran.complete, ...ran.results.trials.map(({ score }) => score)]).toEqual([false, null, null])
  })
})
