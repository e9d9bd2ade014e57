import { expect, it } from "vitest"
import { defineModel } from "../../../src/models/providers/custom.ts"
import {
  ask,
  chat,
  data,
  delta,
  DONE,
  faultServer,
  hello,
  json,
  line,
  ollamaChat,
  responses,
  served,
  stream,
} from "../../support/fault-server.ts"

const weighed = { ...hello, weigh: { field: "v", values: ["yes", "no"] } }
const top = [
  { token: "yes", logprob: Math.log(0.75) },
  { token: "no", logprob: Math.log(0.25) },
  { token: "n", logprob: null },
]
const tokens = ['{"v":"', "yes", '"}'].map((token) => ({
  token,
  logprob: -0.1,
  top_logprobs: token === "yes" ? top : [],
}))
const chatFrames = [
  ...tokens.map((entry) => data({ choices: [{ delta: { content: entry.token }, logprobs: { content: [entry] } }] })),
  delta({}, "stop") + DONE,
]
const ollamaFrames = [
  ...tokens.map((entry) => line({ message: { content: entry.token }, logprobs: [entry], done: false })),
  line({ done: true }),
]

it.each([
  [chat.name, chat, chatFrames],
  [ollamaChat.name, ollamaChat, ollamaFrames],
])("%s asks for token probabilities only to weigh a field", async (_name, dialect, frames) => {
  const { model, requests } = await served(dialect, stream(frames))
  expect((await ask(model, weighed)).chances).toEqual([{ yes: expect.closeTo(0.75), no: expect.closeTo(0.25) }])
  expect(await ask(model)).not.toHaveProperty("chances")
  expect(requests.map(({ body }) => [body.logprobs, body.top_logprobs])).toEqual([
    [true, 20],
    [undefined, undefined],
  ])
})

it("has no chances if the server lists no tokens", async () => {
  const { model } = await served(chat, stream(chat.frames({ text: '{"v":"yes"}' })))
  expect(await ask(model, weighed)).not.toHaveProperty("chances")
})

it("takes a custom model's chances", async () => {
  const chances = [{ yes: 0.6, no: 0.4 }]
  const model = defineModel({ id: "m", version: 1, complete: () => ({ content: "{}", chances }) })
  expect((await ask(model, weighed)).chances).toEqual(chances)
})

it("reads them on Responses", async () => {
  const content = [{ type: "output_text", text: '{"v":"yes"}', logprobs: tokens }]
  const { model, requests } = await served(responses, json({ output: [{ type: "message", content }] }))
  expect((await ask(model, weighed)).chances).toEqual([{ yes: expect.closeTo(0.75), no: expect.closeTo(0.25) }])
  expect(requests[0]!.body).toMatchObject({
    top_logprobs: 20,
    include: expect.arrayContaining(["message.output_text.logprobs"]),
  })
})

it("asks without them where a model refuses them", async () => {
  const refusal = json({ error: { message: "logprobs are not supported with reasoning models." } }, 400)
  const { url, requests } = await faultServer(refusal, stream(chat.frames({ text: '{"v":"yes"}' })))
  expect((await ask(chat.model({ baseUrl: url }), weighed)).content).toBe('{"v":"yes"}')
  expect(requests.map(({ body }) => body.logprobs)).toEqual([true, undefined])
})
