import { expect, it } from "vitest"
import type { Message, ModelRequest } from "../../../src/domain/message.ts"
import { loadPricing } from "../../../src/models/budget/pricing.ts"
import { anthropic, type AnthropicOptions } from "../../../src/models/providers/anthropic.ts"
import { ask, faultServer, messages, stream } from "../../support/fault-server.ts"

const system: Message = { role: "system", content: "Rules" }
const user: Message = { role: "user", content: "Task" }
const tools = ["f", "g"].map((name) => ({ name, description: "", parameters: { type: "object" } }))
const step = (id: string): Array<Message> => [
  { role: "assistant", content: "", toolCalls: [{ id, name: "f", arguments: "{}" }] },
  { role: "tool", callId: id, name: "f", content: "Result" },
]

async function sent(request: ModelRequest, options: AnthropicOptions = {}) {
  const { url, requests } = await faultServer(stream(messages.frames({ text: "ok" })))
  await ask(anthropic("m", { baseUrl: url, ...options }), request)
  return requests[0]!
}

function marks(value: unknown, path = ""): Array<string> {
  if (typeof value !== "object" || value === null) return []
  return Object.entries(value).flatMap(([key, member]) =>
    key === "cache_control" ? [path] : marks(member, `${path}/${key}`),
  )
}

it.each<[string, ModelRequest, Array<string>]>([
  ["a lone question", { messages: [user] }, []],
  ["a judge's call", { messages: [system, user] }, ["/system/0"]],
  ["tools and no system prompt", { messages: [user], tools }, ["/messages/0/content/0", "/tools/1"]],
  [
    "a long tool loop",
    { messages: [system, user, ...step("a"), ...step("b"), ...step("c"), user], tools },
    ["/messages/4/content/0", "/messages/6/content/1", "/system/0"],
  ],
  [
    "a dialogue with no tools",
    { messages: [user, { role: "assistant", content: "Go" }, user] },
    ["/messages/0/content/0", "/messages/2/content/0"],
  ],
])("marks what later calls share of %s", async (_name, request, expected) => {
  expect(marks((await sent(request)).body).sort()).toEqual(expected)
})

it("sends each turn's prefix unchanged in the next, apart from the marks", async () => {
  const unmarked = async (...history: Array<Message>) =>
    JSON.parse((await sent({ messages: history, tools })).raw.replaceAll(',"cache_control":{"type":"ephemeral"}', ""))
  const first = await unmarked(system, user, ...step("a"))
  const second = await unmarked(system, user, ...step("a"), ...step("b"))
  expect(JSON.stringify({ ...second, messages: second.messages.slice(0, 3) })).toBe(JSON.stringify(first))
})

it("sets no mark of its own if told not to, or beside the user's", async () => {
  const request = { messages: [system, user], tools }
  const extraBody = { cache_control: { type: "ephemeral" } }
  expect(marks((await sent(request, { cache: false })).body)).toEqual([])
  expect(marks((await sent(request, { extraBody })).body)).toEqual([""])
  expect(() => anthropic("m", { cache: true, extraBody })).toThrow("set cache or extraBody.cache_control, not both")
})

it("keeps the setting out of the model's identity", async () => {
  expect(await anthropic("m", { cache: false }).identify(".")).toEqual(await anthropic("m").identify("."))
})

const HOUR = { extraBody: { cache_control: { type: "ephemeral", ttl: "1h" } } }
const price = { input: 4, output: 20 }

it.each([
  ["the list price", {}, 6.25],
  ["a declared price", { price }, 5],
  ["a declared rate", { price: { ...price, cacheWrite: 4.5 } }, 4.5],
  ["a declared price and the one-hour cache", { price, ...HOUR }, 8],
  ["no price and the one-hour cache", HOUR, null],
])("prices cache writes with %s", async (_name, options, perMillion) => {
  const pricing = await loadPricing(anthropic("claude-opus-4-6").with(options))
  const usage = { input: 100_000, cacheWrite: 100_000, output: 0 }
  expect(pricing.cost({ usage, servedBy: null, date: "2026-06-01", seconds: 1 })).toBe(perMillion && perMillion / 10)
})
