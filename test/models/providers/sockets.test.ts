/** When a socket is used again. */
import { setTimeout as sleep } from "node:timers/promises"
import { expect, it } from "vitest"
import { WATCH_MS } from "../../../src/models/providers/wire/sockets.ts"
import {
  type Answer,
  ask,
  chat,
  dialects,
  failure,
  faultServer,
  json,
  served,
  stream,
} from "../../support/fault-server.ts"

const said = { text: "Hello" }

/** As llama-server does: keep-alive in the headers, and then a close that nothing announced. */
const closing =
  (answer: Answer): Answer =>
  (response, request) => {
    const socket = response.socket!
    answer(response, request)
    socket.on("data", () => socket.destroy())
    setTimeout(() => socket.destroy(), 5)
  }

it("uses sockets again once the server has kept one", async () => {
  const { model, sockets } = await served(chat, stream(chat.frames(said)))
  await ask(model)
  await sleep(2 * WATCH_MS)
  for (let i = 0; i < 10; i++) await ask(model)
  expect(sockets()).toBeLessThanOrEqual(2)
})

it.each(dialects)("loses no $name call to a server that closes after each reply", async (dialect) => {
  const server = await faultServer(json({ error: "Loading model" }, 503), closing(stream(dialect.frames(said))))
  const model = dialect.model({ baseUrl: server.url })
  // The socket that carried this refusal stays open.
  expect((await failure(model)).reason).toBe("server")
  for (let round = 0; round < 2; round++) {
    await sleep(WATCH_MS + 50)
    for (let i = 0; i < 5; i++) expect((await ask(model)).content).toBe("Hello")
  }
  expect(server.requests).toHaveLength(11)
})

it("stops using sockets again after one hang-up, and does not send that call again unseen", async () => {
  const whole = stream(chat.frames(said))
  const server = await faultServer(whole, (response) => response.destroy(), closing(whole))
  const model = chat.model({ baseUrl: server.url })
  await ask(model)
  await sleep(2 * WATCH_MS)
  expect((await failure(model)).reason).toBe("cut")
  for (let i = 0; i < 5; i++) await ask(model)
  expect(server.requests).toHaveLength(7)
})
