import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib"
import { expect, it } from "vitest"
import { ask, chat, failure, served } from "../../support/fault-server.ts"

const frames = chat.frames({ text: "naïve" }).join("")

it.each([
  ["gzip", gzipSync],
  ["deflate", deflateSync],
  ["br", brotliCompressSync],
])("reads a reply in %s", async (encoding, compress) => {
  const { model } = await served(chat, (response) =>
    response.writeHead(200, { "content-encoding": encoding }).end(compress(frames)),
  )
  expect((await ask(model)).content).toBe("naïve")
})

it("takes a reply that is not in its stated encoding for a cut one", async () => {
  const { model } = await served(chat, (response) =>
    response.writeHead(200, { "content-encoding": "gzip" }).end(frames),
  )
  expect((await failure(model)).reason).toBe("cut")
})

it("reads a reply that starts with a byte order mark", async () => {
  const { model } = await served(chat, (response) => response.end(`\uFEFF${frames}`))
  expect((await ask(model)).content).toBe("naïve")
})

it("goes by an error's status when its body breaks off", async () => {
  const { model } = await served(chat, (response) =>
    response.writeHead(429, { "retry-after": "2" }).write('{"error":', () => response.destroy()),
  )
  expect(await failure(model)).toMatchObject({ reason: "throttled", retryAfterMs: 2000 })
})
