import OpenAI, { AzureOpenAI } from "openai"
import { describe, expect, it } from "vitest"
import { type ModelRequest, type Reply, toMessage } from "../../../src/domain/message.ts"
import { openai } from "../../../src/models/providers/openai.ts"
import {
  ask,
  chat,
  data,
  delta,
  DONE,
  failure,
  faultServer,
  hello,
  json,
  named,
  responses,
  served,
  stream,
} from "../../support/fault-server.ts"

const schema = { type: "object", properties: {}, additionalProperties: false }
const tool = { name: "f", description: "Does it", parameters: schema }
const full: ModelRequest = { ...hello, tools: [tool], format: { kind: "json", name: "verdict", schema } }
const after = (reply: Reply): ModelRequest => ({
  messages: [
    ...hello.messages,
    toMessage(reply),
    ...reply.toolCalls.map(({ id, name }) => ({ role: "tool" as const, callId: id, name, content: "done" })),
  ],
})

describe("Chat Completions", () => {
  const replyTo = async (...frames: Array<string>) => ask((await served(chat, stream(frames))).model)
  const ok = stream(chat.frames({ text: "ok" }))

  it("sends tools, the format and the settings", async () => {
    const { url, requests } = await faultServer(ok)
    const settings = { temperature: 0, maxTokens: 50, reasoning: "low", extraBody: { top_k: 4 } } as const
    await ask(openai("m", { baseUrl: `${url}/v1/`, ...settings }), full)
    expect(requests[0]!.url).toBe("/v1/chat/completions")
    expect(requests[0]!.body).toEqual({
      model: "m",
      stream: true,
      stream_options: { include_usage: true },
      messages: hello.messages,
      tools: [{ type: "function", function: tool }],
      response_format: { type: "json_schema", json_schema: { name: "verdict", schema, strict: true } },
      temperature: 0,
      max_tokens: 50,
      reasoning_effort: "low",
      top_k: 4,
    })
  })

  it.each([
    ["gpt-5.4", "max_completion_tokens"],
    ["openai/o3", "max_completion_tokens"],
    ["openai/gpt-oss-20b", "max_tokens"],
    ["olmo2", "max_tokens"],
  ])("limits the output of %s behind a baseUrl with %s", async (id, field) => {
    const { url, requests } = await faultServer(ok)
    await ask(openai(id, { baseUrl: url, maxTokens: 9 }))
    expect(Object.keys(requests[0]!.body).filter((key) => key.startsWith("max_"))).toEqual([field])
  })

  it("lets extraBody remove stream_options for a server that refuses it", async () => {
    const { model, requests } = await served(chat, ok, { extraBody: { stream_options: null } })
    await ask(model)
    expect(requests[0]!.body).not.toHaveProperty("stream_options")
  })

  const piece = (index?: number, id?: string, name?: string, args?: unknown) => ({
    index,
    id,
    function: { name, arguments: args },
  })
  const none = undefined
  it.each([
    ["whole in one chunk", [[piece(0, "a", "f", '{"n":1}'), piece(1, "b", "f", '{"n":2}')]]],
    ["without index or id", [[piece(none, none, "f", '{"n":1}')], [piece(none, none, "f", '{"n":2}')]]],
    ["all under index 0", [[piece(0, "a", "f", '{"n":1}')], [piece(0, "b", "f", '{"n":2}')]]],
    ["with one id for both", [[piece(0, "a", "f", '{"n":1}')], [piece(1, "a", "f", '{"n":2}')]]],
    ["with objects for arguments", [[piece(0, "a", "f", { n: 1 }), piece(1, "b", "f", { n: 2 })]]],
    [
      "in pieces without index",
      [[piece(none, "a", "f", '{"n"')], [piece(none, none, none, ":1}")], [piece(none, "b", "f", '{"n":2}')]],
    ],
    [
      "interleaved, repeating id and name",
      [
        [piece(0, "a", "f", '{"n"'), piece(1, "b", "f", '{"n"')],
        [piece(0, "a", "f", ":1}")],
        [piece(1, "", "", ":2}")],
      ],
    ],
  ])("reads two tool calls sent %s", async (_, chunks) => {
    const { toolCalls } = await replyTo(...chunks.map((tool_calls) => delta({ tool_calls })), delta({}, "stop"), DONE)
    expect(toolCalls).toMatchObject([1, 2].map((n) => ({ name: "f", arguments: `{"n":${n}}` })))
    expect(new Set(toolCalls.map((call) => call.id)).size).toBe(2)
  })

  it("keeps empty arguments empty", async () => {
    const reply = await replyTo(...chat.frames({ call: { id: "a", name: "f", arguments: "" } }))
    expect(reply.toolCalls).toEqual([{ id: "a", name: "f", arguments: "" }])
  })

  it.each(["reasoning", "reasoning_content"])("reads %s, and returns it under that name with a call", async (field) => {
    const extra_content = { google: { thought_signature: "sig" } }
    const frames = [
      delta({ [field]: "hm" }),
      delta({ tool_calls: [{ ...piece(0, "a", "f", "{}"), extra_content }] }),
      DONE,
    ]
    const { model, requests } = await served(chat, stream(frames))
    await ask(model, after(await ask(model)))
    expect(requests[1]!.body.messages.slice(1)).toEqual([
      {
        role: "assistant",
        content: null,
        [field]: "hm",
        tool_calls: [{ id: "a", type: "function", function: { name: "f", arguments: "{}" }, extra_content }],
      },
      { role: "tool", tool_call_id: "a", content: "done" },
    ])
  })

  it("reads reasoning once when it comes under both names", async () => {
    expect((await replyTo(delta({ reasoning: "hm", reasoning_content: "hm" }, "stop"))).reasoning).toBe("hm")
  })

  it("reads content given as typed parts", async () => {
    const text = (words: string) => ({ type: "text", text: words })
    const content = [{ type: "thinking", thinking: [text("hm")] }, text("42")]
    expect(await replyTo(delta({ content }, "stop"))).toMatchObject({ content: "42", reasoning: "hm" })
  })

  it("does not double a reply that the stream repeats whole", async () => {
    const repeat = data({ choices: [{ message: { content: "42" }, finish_reason: "stop" }] })
    expect((await replyTo(delta({ content: "42" }), repeat, DONE)).content).toBe("42")
  })

  it("passes over comments and chunks without a choice", async () => {
    const preamble = [": keep-alive\n\n", data({ choices: [], prompt_filter_results: [] })]
    expect((await replyTo(...preamble, delta({ content: "42" }), DONE)).content).toBe("42")
  })

  it("keeps a finished reply whose usage chunk is lost", async () => {
    const { model } = await served(chat, stream(chat.frames({ text: "42" }).slice(0, -1), "reset"))
    expect(await ask(model)).toMatchObject({ content: "42", usage: null })
  })

  it("marks refusals and filtered replies", async () => {
    expect(await replyTo(delta({ refusal: "No." }, "stop"))).toMatchObject({ content: "No.", finish: "filtered" })
    expect((await replyTo(delta({}, "content_filter"))).finish).toBe("filtered")
  })

  it("does not take a generation that the server aborted for an answer", async () => {
    const { model } = await served(chat, stream([delta({ content: "4" }, "abort"), DONE]))
    expect((await failure(model)).reason).toBe("cut")
  })

  it.each([
    [{ prompt_tokens: 0, completion_tokens: 0 }, null],
    [
      { prompt_tokens: 9, completion_tokens: -1 },
      { input: 9, output: 0 },
    ],
    [
      { prompt_tokens: 9, completion_tokens: 1, total_tokens: 15, completion_tokens_details: { reasoning_tokens: 5 } },
      { input: 9, output: 6, reasoning: 5 },
    ],
    [
      { prompt_tokens: 9, completion_tokens: 1, prompt_tokens_details: { cached_tokens: 2, cache_write_tokens: 3 } },
      { input: 9, output: 1, cachedInput: 2, cacheWrite: 3 },
    ],
  ])("reads the usage %j", async (usage, expected) => {
    expect((await replyTo(delta({}, "stop"), data({ choices: [], usage }), DONE)).usage).toEqual(expected)
  })
})

describe("Responses", () => {
  const completed = (...output: Array<unknown>) => named("response.completed", { response: { output } })
  const message = (text: string, phase?: string) => ({
    type: "message",
    id: `msg_${text}`,
    role: "assistant",
    content: [{ type: "output_text", text }],
    phase,
  })

  it("stores nothing on the server, and sends tools that are not strict", async () => {
    const { url, requests } = await faultServer(stream([completed()]))
    await ask(openai("m", { baseUrl: url, api: "responses", maxTokens: 50, reasoning: "high" }), full)
    expect(requests[0]!.body).toEqual({
      model: "m",
      stream: true,
      store: false,
      include: ["reasoning.encrypted_content"],
      input: hello.messages,
      tools: [{ type: "function", ...tool, strict: false }],
      text: { format: { type: "json_schema", name: "verdict", schema, strict: true } },
      max_output_tokens: 50,
      reasoning: { effort: "high" },
    })
  })

  it("echoes encrypted reasoning from the done event, phase and calls, in order", async () => {
    const thought = { type: "reasoning", id: "rs_1", summary: [], encrypted_content: "whole" }
    const call = { type: "function_call", id: "fc_1", call_id: "a", name: "f", arguments: '{"cut' }
    const aside = message("Looking", "commentary")
    const frames = [
      named("response.output_item.done", { item: thought }),
      completed({ ...thought, encrypted_content: "part" }, aside, call),
    ]
    const { model, requests } = await served(responses, stream(frames))
    await ask(model, after(await ask(model)))
    expect(requests[1]!.body.input.slice(1)).toEqual([
      thought,
      aside,
      { ...call, arguments: "{}" },
      { type: "function_call_output", call_id: "a", output: "done" },
    ])
  })

  it.each([
    ["has only an id", [{ type: "reasoning", id: "rs_1", summary: [] }, message("42")]],
    ["led to nothing", [{ type: "reasoning", id: "rs_1", summary: [], encrypted_content: "x" }]],
  ])("does not echo reasoning that %s", async (_, output) => {
    expect((await ask((await served(responses, stream([completed(...output)]))).model)).native).toBeUndefined()
  })

  it("keeps commentary out of the final answer", async () => {
    const frames = [completed(message("Maybe 7", "commentary"), message("42", "final_answer"))]
    const { model } = await served(responses, stream(frames))
    expect(await ask(model)).toMatchObject({ content: "42", reasoning: "Maybe 7" })
  })

  it.each([
    ["done items", named("response.output_item.done", { item: message("42") })],
    ["deltas", named("response.output_text.delta", { delta: "42" })],
  ])("reads the %s when the final event lists no output", async (_, frame) => {
    expect((await ask((await served(responses, stream([frame, completed()]))).model)).content).toBe("42")
  })

  it.each([
    [20, "length"],
    [21, "stop"],
  ])("takes a completed reply of 20 tokens under a limit of %i for %s", async (maxTokens, finish) => {
    const { model } = await served(responses, stream(responses.frames({ text: "Once" })), { maxTokens })
    expect((await ask(model)).finish).toBe(finish)
  })

  it("marks a refusal", async () => {
    const refusal = { type: "message", content: [{ type: "refusal", refusal: "No." }] }
    const { model } = await served(responses, stream([completed(refusal)]))
    expect(await ask(model)).toMatchObject({ content: "No.", finish: "filtered" })
  })

  it.each([
    ["context_length_exceeded", "overflow"],
    ["insufficient_quota", "quota"],
    ["rate_limit_exceeded", "throttled"],
  ])("classifies %s inside a stream", async (code, reason) => {
    const error = { code, message: "no" }
    for (const frame of [
      named("error", error),
      named("error", { error }),
      named("response.failed", { response: { error } }),
    ]) {
      expect((await failure((await served(responses, stream([frame]))).model)).reason).toBe(reason)
    }
  })
})

describe("a ready client", () => {
  it("has its retries turned off and its key hidden", async () => {
    const { url, requests } = await faultServer(json({ error: { message: "slow down, dummy-key-1" } }, 429))
    const model = openai("m", { client: new OpenAI({ baseURL: url, apiKey: "dummy-key-1", maxRetries: 3 }) })
    expect(await failure(model)).toMatchObject({
      reason: "throttled",
      message: `${url}: HTTP 429: slow down, [secret]`,
    })
    expect([requests.length, model.secrets()]).toEqual([1, ["dummy-key-1"]])
  })

  it("follows no redirect", async () => {
    const elsewhere = await faultServer(json({}))
    const { url } = await faultServer(json({}, 307, { location: elsewhere.url }))
    const error = await failure(openai("m", { client: new OpenAI({ baseURL: url, apiKey: "dummy" }) }))
    expect([error.reason, elsewhere.requests]).toEqual(["denied", []])
  })

  it("may be Azure's", async () => {
    const { url, requests } = await faultServer(stream(chat.frames({ text: "ok" })))
    const client = new AzureOpenAI({ baseURL: `${url}/openai`, apiKey: "dummy", apiVersion: "2025-01-01" })
    expect((await ask(openai("mine", { client }))).content).toBe("ok")
    expect(requests).toMatchObject([
      { url: "/openai/deployments/mine/chat/completions?api-version=2025-01-01", headers: { "api-key": "dummy" } },
    ])
  })
})
