import { readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import type { Json } from "../../src/domain/json.ts"
import type { ModelRequest, Reply } from "../../src/domain/message.ts"
import type { Model } from "../../src/domain/model.ts"
import type { Verifier } from "../../src/domain/task.ts"
import { clBench } from "../../src/suites/benchmarks/cl-bench.ts"
import { rubric } from "../../src/suites/verifiers/model-graded.ts"
import { mcpAtlas, type McpAtlasOptions } from "../../src/suites/benchmarks/mcp-atlas.ts"
import { refusal, scratch } from "../files/scratch.ts"
import { lab } from "../support/lab.ts"
import { calling, experimentOf, questionOf, scripted, turnOf } from "../support/world.ts"
import { listen, send } from "./mcp/http.ts"
import { enter } from "./mcp/worlds.ts"

const grader = { _tag: "Model", name: "grader" } as Model
const jsonl = (...rows: object[]) => rows.map((row) => `${JSON.stringify(row)}\n`).join("")

/** `rule` gives the ruling on a criterion's text, or `undefined` to leave it out of the reply. */
async function grade(verifier: Verifier, expected: Json, rule: (text: string) => unknown, answer = "An answer") {
  const asked: Array<{ task?: unknown; criteria: Array<{ id: number; text: string }> }> = []
  const ask = async (_: Model, request: string | ModelRequest): Promise<Reply> => {
    asked.push(JSON.parse((request as ModelRequest).messages[1]!.content))
    const rulings = asked.at(-1)!.criteria.map(({ id, text }) => ({ id, reason: "r", met: rule(text) }))
    const content = JSON.stringify({ criteria: rulings.filter(({ met }) => met !== undefined) })
    return { content, toolCalls: [], finish: "stop", usage: null, servedBy: null }
  }
  const task = { id: "t", input: "The context", expected }
  return { ...(await verifier.verify({ task, answer, transcript: [], ask })), asked }
}

describe("MCP-Atlas", () => {
  async function atlas(file: string, content: string | Buffer, options: Partial<McpAtlasOptions> = {}) {
    const calls: unknown[] = []
    const { url } = await listen((incoming, body, outgoing) => {
      if (incoming.url === "/list-tools") {
        const tools = ["stock_count", "stock_find"].map((name) => ({ name, description: null, inputSchema: {} }))
        return send(outgoing, 200, tools)
      }
      calls.push(body)
      const { status, detail } = (body as { tool_args: { status?: number; detail?: string } }).tool_args
      if (status !== undefined) return send(outgoing, status, { detail: detail ?? "Failed to call tool" })
      return send(outgoing, 200, [{ type: "text", text: "12", annotations: null }])
    })
    const suite = mcpAtlas(file, { grader, version: 1, service: { url }, ...options })
    const baseDir = scratch({ [file]: content })
    return { suite, baseDir, calls, tasks: await suite.load(baseDir) }
  }
  const row = (TASK: string, ENABLED_TOOLS: unknown, GTFA_CLAIMS: unknown = ["A claim"]) => ({
    TASK,
    PROMPT: "Go",
    ENABLED_TOOLS,
    GTFA_CLAIMS,
  })

  const claims = ["There are 12 bolts.", 'They\'re in bin "B".']
  const tasks = [
    {
      id: "t1",
      input: "How many bolts are left?",
      context: { tools: ["stock_count", "stock_find"] },
      expected: claims,
    },
    {
      id: "t2",
      input: "Who supplies them?",
      context: { tools: ["stock_find"] },
      expected: ["Ørsted Parts supplies them."],
    },
  ]
  it.each([
    ["a.parquet", readFileSync(join(import.meta.dirname, "mcp/fixtures/atlas.parquet"))],
    [
      "a.csv",
      ",TASK,ENABLED_TOOLS,PROMPT,TRAJECTORY,GTFA_CLAIMS\r\n" +
        String.raw`0,t1,"stock_find, stock_count",How many bolts are left?,[],"['There are 12 bolts.', 'They\'re in bin ""B"".']"` +
        '\r\n1,t2,"[""stock_find""]",Who supplies them?,[],Ørsted Parts supplies them.\r\n',
    ],
    [
      "a.jsonl",
      jsonl(
        {
          ...row("t1", ["stock_count", { name: "stock_find" }, "stock_count"], JSON.stringify(claims)),
          PROMPT: tasks[0]!.input,
        },
        { task: "t2", prompt: tasks[1]!.input, enabled_tools: "['stock_find']", gtfa_claims: tasks[1]!.expected },
      ),
    ],
  ])("reads the same tasks from %s", async (file, content) => {
    expect((await atlas(file, content)).tasks).toEqual(tasks)
  })

  it.each([
    [row("t", "['stock_find'"), "a.jsonl:1: ENABLED_TOOLS is not a list"],
    [row("t", "[]"), "a.jsonl:1: ENABLED_TOOLS is empty"],
    [row("t", "stock_find", "['a' 'b']"), "a.jsonl:1: GTFA_CLAIMS is not a list"],
    [row("t", "stock_find", null), "a.jsonl:1: GTFA_CLAIMS is empty"],
    [{ ...row("t", "stock_find"), PROMPT: " " }, "a.jsonl:1: PROMPT is empty"],
    [row("", "stock_find"), "a.jsonl:1: TASK is empty"],
    [{ TASK: "t", PROMPT: "Go", ENABLED_TOOLS: "x" }, 'there is no column "GTFA_CLAIMS"'],
  ])("refuses the row %j", async (bad, cause) => {
    expect(await refusal(atlas("a.jsonl", jsonl(bad)))).toContain(cause)
  })

  it("refuses tasks whose tools are not served, unless told what to leave out", async () => {
    const file = jsonl(row("whole", "stock_find"), row("part", "stock_count,maps_route"))
    const loaded = async (options: Partial<McpAtlasOptions>) =>
      (await atlas("a.jsonl", file, options)).tasks.map(({ id, context }) => [id, context])
    const whole = ["whole", { tools: ["stock_find"] }]
    expect(await refusal(loaded({}))).toContain('1 of 2 tasks enable tools that are not served: "maps_route"')
    expect(await loaded({ unserved: "skip-task" })).toEqual([whole])
    expect(await loaded({ unserved: "skip-tool" })).toEqual([whole, ["part", { tools: ["stock_count"] }]])
    expect(await loaded({ exclude: ["part"] })).toEqual([whole])
    expect(await refusal(loaded({ exclude: ["prat"] }))).toContain('no task has the id "prat"')
    expect(await refusal(loaded({ exclude: ["whole"], unserved: "skip-task" }))).toContain("1 of 1 tasks")
  })

  it("calls the tool service, and tells a tool's failure from the service's", async () => {
    const { suite, baseDir, calls, tasks: loaded } = await atlas("a.jsonl", jsonl(row("t", "stock_count")))
    const environment = suite.environment!
    await environment.identify(baseDir)
    expect(environment.tools(loaded[0]!).map(({ name }) => name)).toEqual(["stock_count"])
    const { world, call } = await enter(environment, loaded[0], 4)
    expect([world.restored, environment.recovery(loaded[0]!)]).toEqual([true, "none"])
    expect(await call("stock_count", { path: "/data/a" })).toEqual({ content: "12", isError: false })
    expect(calls).toEqual([{ tool_name: "stock_count", tool_args: { path: "/data/a" }, use_cache: false }])
    expect(await call("stock_count", { status: 500 })).toEqual({ content: "Failed to call tool", isError: true })
    await expect(call("stock_count", { status: 502 })).rejects.toThrow("status 502")
    const detail = "Failed to call tool 'stock_count': Connection closed"
    await expect(call("stock_count", { status: 500, detail })).rejects.toThrow("Connection closed")
  })

  it("grades the last text of an agent that was stopped, unless its time ran out", async () => {
    const ruling = scripted("grader", () => JSON.stringify({ criteria: [{ id: 1, reason: "r", met: "fully" }] }))
    const { baseDir, suite } = await atlas("a.jsonl", jsonl(row("t", ["stock_count"])), { grader: ruling })
    const words = ["Perhaps 11.", "It is 12.", '{"load_skill": "counting"}', ""]
    const agent = scripted("a", (request) => ({ ...calling("stock_count", {}), content: words[turnOf(request) - 1]! }))
    const { scored } = await lab().run({
      ...experimentOf({ agents: [agent], suites: [suite], limits: { steps: 4 } }),
      baseDir,
    })
    expect(scored).toMatchObject([{ ending: "steps", status: "passed" }])
    expect(JSON.parse(questionOf(ruling.requests[0]!))).toMatchObject({ answer: "It is 12." })

    const late = { answer: "", ending: "time", transcript: [{ role: "assistant", content: "It is 12." }] } as const
    const ask = () => Promise.reject(new Error("no call is due"))
    expect(await suite.verifier.verify({ ...late, task: tasks[0]!, ask })).toMatchObject({ score: 0 })
  })

  it("scores the mean credit, which meets a threshold exactly, and keeps the claims out of the feedback", async () => {
    const { verifier, threshold } = (await atlas("a.jsonl", jsonl(row("t", "stock_count")))).suite
    const graded = await grade(verifier, ["fully", "fully", "fully", "partly", "partly", "partly"], (text) => text)
    expect(graded).toMatchObject({ score: threshold, feedback: "The answer fell short of the criteria." })
    expect(graded.details).toContain("Partly met: partly")
    expect(graded.asked.map(({ criteria, task }) => [criteria.length, task])).toEqual(
      Array.from({ length: 6 }, () => [1, undefined]),
    )
    expect((await grade(verifier, ["fully", "fully", "fully", "partly", "not"], (text) => text)).score).toBe(0.7)
    expect((await grade(verifier, ["not", "mostly"], (text) => text)).score).toBeNull()
  })
})

describe("CL-Bench", () => {
  const messages = [
    { role: "system", content: "Follow the rules." },
    { role: "user", content: "A glim is worth 3.\u2028What are two worth?" },
    { role: "assistant", content: "6" },
    { role: "user", content: "And three?" },
  ]
  const metadata = { task_id: "a", context_id: "c", context_category: "Rules", sub_category: "Games" }
  const load = (row: object) => clBench("a.jsonl", { grader }).load(scratch({ "a.jsonl": jsonl(row) }))
  const { verifier } = clBench("a.jsonl", { grader })
  const many = Array.from({ length: 114 }, (_, i) => `Rubric ${i + 1}`)

  it("reads a task with its context as the group and its category as the topic", async () => {
    expect(await load({ messages, rubrics: ["Says 9.", " ", { rubric_criteria: "Is brief." }], metadata })).toEqual([
      { id: "a", input: messages, expected: ["Says 9.", "Is brief."], group: "c", topic: "Rules" },
    ])
  })

  it.each([
    [{ rubrics: [] }, '"rubrics" is empty'],
    [{ rubrics: [3] }, "rubrics[0] is not text"],
    [{ messages: "Hello" }, "not a list of chat messages"],
    [{ messages: messages.slice(0, 3) }, "must be the user's"],
    [{ metadata: { task_id: "a" } }, 'no "context_id"'],
  ])("refuses %j", async (change, cause) => {
    const message = await refusal(load({ messages, rubrics: ["Says 9."], metadata, ...change }))
    expect([message.slice(0, 10), message]).toEqual(["a.jsonl:1:", expect.stringContaining(cause)])
  })

  it("gives 1 only if every rubric is met, in calls of bounded size without the context", async () => {
    const passed = await grade(verifier, many, () => true)
    expect(passed.score).toBe(1)
    expect(passed.asked.map(({ criteria }) => criteria.length)).toEqual([50, 50, 14])
    expect(JSON.stringify(passed.asked)).not.toContain("The context")
    const failed = await grade(verifier, many, (text) => text !== "Rubric 114")
    expect(failed).toMatchObject({ score: 0, details: expect.stringContaining("Not met: Rubric 114") })
    expect(failed.feedback).not.toContain("Rubric")
    const shown = await grade(clBench("a.jsonl", { grader, graderSeesTask: true }).verifier, ["a"], () => true)
    expect(shown.asked[0]!.task).toBe("The context")
  })

  it("leaves a partial verdict unjudged, even after a failed rubric, and asks no further", async () => {
    const { score, asked } = await grade(verifier, many, (text) => (text === "Rubric 60" ? undefined : false))
    expect([score, asked.length]).toEqual([null, 2])
    expect((await grade(verifier, ["a"], () => "false")).score).toBeNull()
  })

  it("fails an empty answer with no call", async () => {
    expect(await grade(verifier, ["Does not swear."], () => true, " \n")).toMatchObject({ score: 0, asked: [] })
  })
})

it("adds a rubric's decimal weights exactly", async () => {
  const criteria = [0.1, 0.7, 0.2].map((weight) => ({ text: String(weight), weight }))
  expect((await grade(rubric({ model: grader, criteria }), null, (text) => text !== "0.2")).score).toBe(0.8)
})
