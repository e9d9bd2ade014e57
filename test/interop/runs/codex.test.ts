import * as fc from "fast-check"
import { describe, expect, it } from "vitest"
import { InputError } from "../../../src/domain/errors.ts"
import { BODY, lines, METHOD, read, trial } from "./logs.ts"

const [MAIN, OTHER] = ["00000000-0000-7000-8000-00000000000a", "00000000-0000-7000-8000-00000000000b"]
const PATH = "/home/.agents/skills/method/SKILL.md"
const LIST = [
  "## Skills\nEach has a SKILL.md.\n### Skill roots",
  "- `r0` = `/home/.agents/skills`\n- `r1` = `/home/.codex/skills/.system`",
  "### Available skills\n- imagegen: (file: r1/imagegen/SKILL.md)\n- method: (file: r0/method/SKILL.md)",
].join("\n")

const item = (payload: object) => ({ type: "response_item", payload })
const event = (type: string, rest = {}) => ({ type: "event_msg", payload: { type, ...rest } })
const say = (role: string, text: string) => item({ type: "message", role, content: [{ type: "input_text", text }] })
const used = (input_tokens: number) =>
  event("token_count", { info: { total_token_usage: { input_tokens, cached_input_tokens: 5, output_tokens: 7 } } })
const call = (name: string, given: object, output: string, call_id = name) => [
  item({ type: "function_call", name, call_id, arguments: JSON.stringify(given) }),
  item({ type: "function_call_output", call_id, output }),
]
const runs = (cmd: string, output: string) =>
  call("exec_command", { cmd }, `Chunk ID: 1\nWall time: 0 seconds\nProcess exited with code 0\nOutput:\n${output}`)
const script = (input: string, text: string) => [
  item({ type: "custom_tool_call", name: "exec", call_id: "s", input }),
  item({
    type: "custom_tool_call_output",
    call_id: "s",
    output: ["Script completed\nWall time 0 seconds\nOutput:\n", text].map((each) => ({
      type: "input_text",
      text: each,
    })),
  }),
]
const OPENING = [
  event("task_started"),
  say("developer", LIST),
  say("user", "<environment_context>/work</environment_context>"),
  { type: "turn_context", payload: { model: "big-1" } },
  say("user", "Do it."),
]
const DONE = [say("assistant", "Done."), event("task_complete", { duration_ms: 1500 })]

function rollout(body: object[], meta: Record<string, unknown> = {}, folder = "2026/01/02") {
  const payload = { id: MAIN, source: "exec", ...meta }
  const all = [{ type: "session_meta", payload }, ...body].map((line, ordinal) => ({ ...line, ordinal }))
  return { [`${folder}/rollout-${payload.id}.jsonl`]: lines(all) }
}

const done = (finished: object) => ({ type: "item.completed", item: { id: "i", ...finished } })
const ran = (command: string, aggregated_output: string, status = "completed") =>
  done({ type: "command_execution", command, aggregated_output, status })
const COMPLETED = { type: "turn.completed", usage: { input_tokens: 90, cached_input_tokens: 30, output_tokens: 4 } }
const failed = (message: string) => ({ type: "turn.failed", error: { message } })
const stream = (body: object[], end: object[] = [COMPLETED], thread_id = MAIN) =>
  `Reading the prompt\n${lines([{ type: "thread.started", thread_id }, { type: "turn.started" }, ...body, ...end])}`
const CAT = ran(`/bin/bash -lc "sed -n '1,200p' ${PATH}"`, METHOD)
const SAID = done({ type: "agent_message", text: "Done." })

describe("Codex's stream", () => {
  it("has its calls, loads and tokens", async () => {
    const { row, detail } = await read({
      "fix/codex.txt": stream([
        done({ type: "reasoning", text: "Look first." }),
        { type: "item.started", item: { ...CAT.item, aggregated_output: "" } },
        CAT,
        { type: "error", message: "Reconnecting... 1/5" },
        done({
          type: "mcp_tool_call",
          tool: "find",
          arguments: { q: 1 },
          error: { message: "down" },
          status: "failed",
        }),
        SAID,
      ]),
    })
    expect(row).toMatchObject({ task: "fix", agent: "codex", turns: 3, ending: "answered" })
    expect(row).toMatchObject({
      skills: { loaded: ["method"] },
      spend: { usage: { input: 90, cachedInput: 30, output: 4 } },
    })
    expect((await detail()).transcript.messages).toMatchObject([
      { reasoning: "Look first.", toolCalls: [{ name: "shell" }] },
      { role: "tool", content: METHOD },
      { toolCalls: [{ name: "find", arguments: '{"q":1}' }] },
      { content: "down", isError: true },
      { content: "Done." },
    ])
  })

  it.each([
    [[failed("Rate limit reached")], "outage", null],
    [[failed("Codex ran out of room in the model's context window.")], "missing", "context"],
    [[failed("Your prompt was flagged as against the usage policy.")], "missing", "no-answer"],
    [[], "lost", null],
    [[COMPLETED, { type: "turn.started" }], "lost", null],
  ])("that ends with %j is %s", async (end, status, ending) => {
    expect((await read({ "a.jsonl": stream([SAID], end) })).row).toMatchObject({ status, ending })
  })

  it("may hold several threads, and a resumed one is one run", async () => {
    const { rows } = await read({ "a.jsonl": stream([CAT]) + stream([SAID], undefined, OTHER) + stream([SAID]) })
    expect(rows).toMatchObject([{ turns: 2, spend: { usage: { input: 90 } } }, { turns: 1 }])
  })

  it("has no load rate if a subagent, whose work it leaves out, may have loaded the skill", async () => {
    const { row, warnings } = await read({
      "a.jsonl": stream([done({ type: "collab_tool_call", tool: "spawn_agent" }), SAID]),
    })
    expect(row.skills).toBeNull()
    expect(warnings).toContain("work of a subagent")
  })
})

describe("Codex's rollout", () => {
  it("has its prompt, model, tokens and offer, without Codex's own skills", async () => {
    const own = runs("cat /home/.codex/skills/.system/imagegen/SKILL.md", METHOD.replace("method", "imagegen"))
    const { row, detail, warnings } = await read(rollout([...OPENING, ...own, used(10), used(25), used(25), ...DONE]))
    expect(row).toMatchObject({ agent: "big-1", turns: 2, skills: { offered: 1, loaded: [] } })
    expect(row.spend).toMatchObject({ usage: { input: 25, cachedInput: 5, output: 7 }, seconds: 1.5 })
    const { messages, opening, answer } = (await detail()).transcript
    expect([messages.slice(0, opening).map(({ role }) => role), answer]).toEqual([
      ["system", "system", "user"],
      "Done.",
    ])
    expect(warnings).not.toContain("Unknown")
  })

  it.each([
    ["a command", runs(`cat ${PATH}`, METHOD)],
    ["a command that also reads one of Codex's own", runs(`cat ${PATH} /c/.system/x/SKILL.md`, METHOD)],
    [
      "the older shell tool",
      call("shell", { command: ["bash", "-lc", `cat ${PATH}`] }, JSON.stringify({ output: METHOD })),
    ],
    ["a program", script(`const r = await tools.exec_command({ cmd: "cat '${PATH}'" }); text(r.output)`, METHOD)],
    [
      "a program that builds its command and prints whole results",
      script(
        `for (const p of ["${PATH}"]) text(await tools.exec_command({cmd: "cat " + p}))`,
        JSON.stringify({ exit_code: 0, output: METHOD }),
      ),
    ],
  ])("shows a load by %s", async (_, steps) => {
    const { row, trials } = await read(rollout([...OPENING, ...steps, ...DONE]))
    expect([row.skills!.loaded, trials[0]!.bodies.get("method")]).toEqual([["method"], BODY])
  })

  it.each([
    script(`text(await tools.exec_command({cmd: "ls ${PATH}"}))`, PATH),
    script(`text(await tools.exec_command({cmd: "head -n 6 ${PATH}"}))`, METHOD.slice(0, -40)),
    script(`text(await tools.apply_patch("*** Add File: ${PATH}"))`, METHOD),
  ])("shows no load in case %#", async (...steps) => {
    expect((await read(rollout([...OPENING, ...steps, ...DONE]))).row.skills!.loaded).toEqual([])
  })

  it("takes a skill that the prompt named as injected", async () => {
    const named = say("user", `<skill>\n<name>method</name>\n<path>${PATH}</path>\n${METHOD}\n</skill>`)
    const { row, trials } = await read(rollout([...OPENING, named, ...DONE]))
    expect([row.skills!.injected, trials[0]!.bodies.get("method")]).toEqual([1, BODY])
  })

  it.each([
    [
      [...OPENING, event("task_complete", { error: { message: "?", codex_error_info: "server_overloaded" } })],
      "outage",
    ],
    [[...OPENING, ...runs("ls", "")], "lost"],
    [[...OPENING, ...DONE, event("task_started"), event("turn_aborted")], "lost"],
    [[...OPENING.slice(1), DONE[0]!], "missing"],
    [[...OPENING.slice(1), ...runs("ls", "")], "lost"],
  ])("in case %# has the status %2$s", async (body, status) => {
    expect((await read(rollout(body))).row.status).toBe(status)
  })

  it("holds its subagents, without the history that they inherit", async () => {
    const spawn = call("spawn_agent", { message: "Help." }, JSON.stringify({ agent_id: OTHER }))
    const parent = rollout([...OPENING, ...spawn, used(100), ...DONE])
    const source = { subagent: { thread_spawn: { parent_thread_id: MAIN } } }
    const work = [...OPENING, spawn[0]!, say("user", "Help."), ...runs(`cat ${PATH}`, METHOD), used(20)]
    const { rows, skipped, detail } = await read({ ...parent, ...rollout(work, { id: OTHER, source }, "2026/01/03") })
    expect(rows).toMatchObject([{ skills: { loaded: ["method"] }, spend: { usage: { input: 120 } } }])
    const asked = (await detail()).transcript.messages.filter(({ role }) => role === "user")
    expect([asked.map(({ content }) => content), skipped]).toEqual([["Do it.", "[To a subagent]\nHelp."], []])
    expect((await read(parent)).row.skills).toBeNull()
  })

  it("counts once with its stream, and with a fork that goes on from its end", async () => {
    const first = [...OPENING, ...runs(`cat ${PATH}`, METHOD), ...DONE]
    const history_base = { thread_id: MAIN, end_ordinal_exclusive: first.length + 1 }
    const fork = rollout([say("user", "More."), ...DONE], { id: OTHER, history_base })
    const { rows } = await read({ ...rollout(first), ...fork, "a.jsonl": stream([CAT, SAID]) })
    expect(rows).toMatchObject([{ turns: 3, skills: { offered: 1, loaded: ["method"] } }])
    expect((await read(fork)).warnings).toContain("a fork of Codex began from is missing")
  })
})

describe("Codex's logs", () => {
  it("in a Harbor trial give the prompt from the rollout, and the end from the stream", async () => {
    const files = (name: string, end: object) => ({
      ...trial(name, name, 0, null, { agent_info: { name: "codex" } }),
      ...rollout([...OPENING.slice(1), ...runs(`cat ${PATH}`, METHOD)], {}, `${name}/agent/sessions/2026/01/02`),
      [`${name}/agent/codex.txt`]: stream([CAT], [end]),
    })
    const { rows } = await read({ ...files("a", COMPLETED), ...files("b", failed("Rate limit reached")) })
    expect(rows).toMatchObject([
      { agent: "big-1", status: "failed", skills: { offered: 1, loaded: ["method"] } },
      { status: "outage", score: null },
    ])
  })

  it.each<[string, Record<string, string>]>([
    ['event "odd"', { "a.jsonl": stream([{ type: "odd" }, SAID]) }],
    ['item "odd"', { "a.jsonl": stream([done({ type: "odd", text: 5 }), SAID]) }],
    ['event "odd"', rollout([{ type: "odd", payload: {} }, ...DONE])],
    ['event "odd"', rollout([event("odd"), ...DONE])],
    ['item "odd"', rollout([item({ type: "odd" }), ...DONE])],
    ['content "odd"', rollout([item({ type: "message", role: "user", content: [{ type: "odd" }] }), ...DONE])],
  ])("name an unknown %s", async (name, files) => {
    expect((await read(files)).warnings).toContain(`${name} in 1 run`)
  })

  it("give a run or an InputError, whatever a field holds", async () => {
    const keys =
      "type id role content output arguments input name item text error usage info source history_base".split(" ")
    const junk = fc.dictionary(fc.constantFrom(...keys), fc.jsonValue({ maxDepth: 2 }), { maxKeys: 2 })
    const property = fc.asyncProperty(junk, async (fields) => {
      const steps = [...runs("ls", ""), ...DONE].map((line) => ({ ...line, payload: { ...line.payload, ...fields } }))
      const printed = stream([done({ ...CAT.item, ...fields })], [{ ...COMPLETED, ...fields }])
      for (const files of [rollout(steps, { ...fields, id: MAIN }), { "a.jsonl": printed }]) {
        const outcome: unknown = await read(files).then(
          ({ rows }) => rows.length,
          (thrown: unknown) => thrown,
        )
        expect(outcome === 1 || outcome instanceof InputError).toBe(true)
      }
    })
    await fc.assert(property, { seed: 1, numRuns: 60 })
  })
})
