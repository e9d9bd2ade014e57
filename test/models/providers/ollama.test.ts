import { expect, it } from "vitest"
import { toMessage } from "../../../src/domain/message.ts"
import { ollama } from "../../../src/models/providers/ollama.ts"
import { ask, faultServer, hello, ollamaChat, served, stream } from "../../support/fault-server.ts"

const call = { id: "a", name: "f", arguments: '{"n":1}' }
const ok = stream(ollamaChat.frames({ reasoning: "hm", call }))

it("always sets the context size, and forbids truncating and shifting", async () => {
  const { model, requests } = await served(ollamaChat, ok)
  await ask(model)
  expect(requests[0]!.body).toEqual({
    model: "m",
    stream: true,
    messages: hello.messages,
    truncate: false,
    shift: false,
    options: { num_ctx: 16_384 },
  })
})

it("merges settings and extraBody into options", async () => {
  const { url, requests } = await faultServer(ok)
  const settings = { contextSize: 512, maxTokens: 9, temperature: 0, reasoning: "none" } as const
  const model = ollama("m", { baseUrl: url, ...settings, extraBody: { options: { seed: 1 } } })
  await ask(model, { ...hello, format: { kind: "json", name: "verdict", schema: { type: "object" } } })
  expect(requests[0]!.body).toMatchObject({
    think: false,
    format: { type: "object" },
    options: { num_ctx: 512, num_predict: 9, temperature: 0, seed: 1 },
  })
})

it("returns thinking, calls and results in the server's form", async () => {
  const { model, requests } = await served(ollamaChat, ok)
  const result = { role: "tool", callId: "a", name: "f", content: "done" } as const
  await ask(model, { messages: [...hello.messages, toMessage(await ask(model)), result] })
  expect(requests[1]!.body.messages.slice(1)).toEqual([
    {
      role: "assistant",
      content: "",
      thinking: "hm",
      tool_calls: [{ id: "a", function: { name: "f", arguments: { n: 1 } } }],
    },
    { role: "tool", content: "done", tool_name: "f", tool_call_id: "a" },
  ])
})
