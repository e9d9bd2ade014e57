/** What a run makes of a server's refusals. */
import { describe, expect, it } from "vitest"
import * as ch from "../../src/index.ts"
import {
  type Answer,
  ask,
  chat,
  dialects,
  failure,
  faultServer,
  hello,
  json,
  messages,
  responses,
  served,
  stream,
} from "../support/fault-server.ts"
import { lab } from "../support/lab.ts"
import { experimentOf, makeTasks, scripted, suiteOf } from "../support/world.ts"

const refuse = (message: string, more = {}, status = 400) => json({ error: { message, ...more } }, status)
const say = (text: string) => stream(chat.frames({ text }))
const by =
  (choose: (raw: string) => Answer): Answer =>
  (response, request) =>
    choose(request.raw)(response, request)
const price = { input: 1, output: 1 }

describe("a policy refusal", () => {
  const asError = async () =>
    ch.models.openai("m", { price, baseUrl: (await faultServer(refuse("No", { code: "content_filter" }))).url })
  const reply = { type: "message", content: [], stop_reason: "refusal", usage: { input_tokens: 900, output_tokens: 0 } }
  const asReply = async () => ch.models.anthropic("m", { price, baseUrl: (await faultServer(json(reply))).url })
  const fine = scripted("fine", () => "no idea")
  const suites = (options = {}) => [suiteOf(makeTasks(5), options)]

  it.each<[string, (model: ch.Model) => Parameters<typeof experimentOf>[0]]>([
    ["an agent", (model) => ({ agents: [model], suites: suites() })],
    ["an evolver", (model) => ({ agents: [fine], evolvers: [model], suites: suites() })],
    ["a grader", (model) => ({ agents: [fine], suites: suites({ verifier: ch.verifiers.reference({ model }) }) })],
  ])("of %s ends alike as an HTTP error and as a reply, over two runs", async (_, study) => {
    const outcome = async (model: ch.Model) => {
      const { run } = lab()
      await run(experimentOf(study(model)))
      const { results, complete } = await run(experimentOf(study(model)))
      const trials = results.trials.map(({ status, score, faults }) => ({ status, score, faults }))
      return { complete, trials, updates: results.updates.map(({ outcome, note }) => [outcome, note]) }
    }
    const expected = await outcome(await asReply())
    expect(JSON.stringify(expected)).toMatch(/filter|unjudged/)
    expect(await outcome(await asError())).toEqual(expected)
  })

  it("is stored, and leaves the cost known", async () => {
    const { url, requests } = await faultServer(refuse("Content Exists Risk"))
    const study = experimentOf({ agents: [ch.models.openai("m", { price, baseUrl: url })], suites: suites() })
    const { run } = lab()
    await run(study)
    expect((await run(study)).scored.map(({ score, spend }) => [score, spend.usd])).toEqual(
      Array.from({ length: 5 }, () => [0, 0]),
    )
    expect(requests).toHaveLength(5)
  })
})

it("blames only the output limit for a reply that hidden thinking used up", async () => {
  const thinker = scripted("thinker", () => ({ content: "", finish: "length" }))
  const { scored } = await lab().run(experimentOf({ agents: [thinker], suites: [suiteOf(makeTasks(1))] }))
  expect(new Set(scored[0]!.faults)).toEqual(new Set(["cut-reply"]))
})

describe("rejections", () => {
  async function world(answer: Answer, more = {}) {
    const { url, requests } = await faultServer(answer)
    const agents = [ch.models.openai("m", { baseUrl: url })]
    const study = experimentOf({ agents, suites: [suiteOf(makeTasks(60))], concurrency: 2, ...more })
    return { ...lab(), study, requests }
  }

  it("park the model when they come in a row in the same words", async () => {
    let id = 0
    const raw = () => `'temperature' is not supported (request req_${id++}f)`
    const { run, study, requests, notices } = await world(
      by(() => refuse("Provider returned error", { metadata: { raw: raw() } })),
    )
    expect((await run(study)).complete).toBe(false)
    expect(requests.length).toBeLessThan(15)
    expect(notices.at(-1)).toMatch(/'temperature' is not supported.*leave out the option temperature.*No more calls/s)
  })

  it("of some tasks park nothing, in the first run or when only they are left", async () => {
    const answer = by((raw) => (/question-t\d*[05]\./.test(raw) ? refuse("Bad text") : say("no idea")))
    const { run, study, requests, notices } = await world(answer)
    await run(study)
    await run(study)
    expect([requests.length, notices.filter((notice) => notice.includes("No more calls"))]).toEqual([72, []])
  })

  it.each([
    [
      "Function tools with reasoning_effort are not supported in /v1/chat/completions. Use /v1/responses.",
      'api: "responses"',
    ],
    ["Unsupported value: 'reasoning_effort' does not support 'none'", "option reasoning"],
    ["max_tokens is too large: this model supports at most 16384 completion tokens", "option maxTokens"],
    ["Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.", "extraBody: { max_completion_tokens"],
    ["Encrypted content is not supported with this model.", 'api: "chat"'],
  ])("name the option that mends %j", async (message, option) => {
    const dialect = option === 'api: "chat"' ? responses : chat
    const error = await failure((await served(dialect, refuse(message), { maxTokens: 20_000 })).model)
    expect([error.reason, error.message]).toEqual(["rejected", expect.stringContaining(option)])
  })

  it.each([chat, responses, messages])("park a $name model whose maxTokens fills the context", async (dialect) => {
    const answer = refuse("This model's maximum context length is 4096 tokens. However, you requested 4127 tokens")
    const error = await failure((await served(dialect, answer, { maxTokens: 4096 })).model)
    expect([error.reason, error.message]).toEqual(["denied", expect.stringContaining("lower maxTokens")])
  })
})

describe("a server that takes no schema", () => {
  const schema = {
    type: "object",
    properties: { right: { type: "boolean" } },
    required: ["right"],
    additionalProperties: false,
  }
  const request = { ...hello, format: { kind: "json", name: "ruling", schema } } as const
  const without = (form: RegExp, answer: Answer) =>
    by((raw) => (form.test(raw) ? refuse("This response_format type is unavailable now") : answer))

  it.each(dialects)("on $name is given it in the prompt, and its reply is read as the bare JSON", async (dialect) => {
    const answer = stream(dialect.frames({ text: 'Here:\n```json\n{ "right": true }\n```' }))
    const { model, requests } = await served(dialect, without(/"format"|"response_format"/, answer))
    expect(await ask(model, request)).toMatchObject({ content: '{"right":true}' })
    expect(requests.at(-1)!.raw).toContain(JSON.stringify(JSON.stringify(schema)).slice(1, -1))
  })

  it("is asked in JSON mode from then on, and a verifier gets no reply that does not fit", async () => {
    let isSloppy = true
    const answer = by((raw) => say(isSloppy && raw.includes("t1") ? '{"right":"false"}' : '{"right":false}'))
    const { model, requests } = await served(chat, without(/json_schema/, answer))
    const verifier = ch.defineVerifier({
      version: 1,
      models: [model],
      run: async ({ task, ask: put }) => {
        const { content } = await put(model, { ...request, messages: [{ role: "user", content: task.id }] })
        return { score: JSON.parse(content).right ? 1 : 0 }
      },
    })
    const suites = [suiteOf(makeTasks(3), { verifier })]
    const study = experimentOf({ agents: [scripted("a", () => "x")], suites, concurrency: 1 })
    const { run } = lab()
    const statuses = async () => (await run(study)).scored.map(({ status }) => status).sort()
    expect(await statuses()).toEqual(["failed", "failed", "unjudged"])
    expect(requests.map(({ body }) => body.response_format.type)).toEqual([
      "json_schema",
      ...Array(3).fill("json_object"),
    ])
    isSloppy = false
    expect(await statuses()).toEqual(["failed", "failed", "failed"])
  })
})

describe("two models that differ only in a header", () => {
  it.each([
    ["agents", { "x-route": "large" }, true],
    ["agents", { "x-api-key": "dummy-other-key" }, true],
    ["evolvers", { "x-route": "large" }, true],
    ["evolvers", { "x-api-key": "dummy-other-key" }, false],
  ])("with the second among the %s and %j, are refused: %s", async (role, headers, isRefused) => {
    const { url, requests } = await faultServer(say("no idea"))
    const first = ch.models.openai("m", { baseUrl: url, name: "first" })
    const running = (second: ch.Model) =>
      lab().run(
        experimentOf(role === "agents" ? { agents: [first, second] } : { agents: [first], evolvers: [second] }),
        { agents: ["first"], limit: 1 },
      )
    const outcome = await running(first.with({ name: "second", headers })).then(() => "ran", String)
    expect([outcome.includes('identity: "second"'), requests.length]).toEqual(
      isRefused ? [true, 0] : [false, expect.any(Number)],
    )
    expect((await running(first.with({ name: "second", headers, identity: "second" }))).complete).toBe(true)
  })
})
