/**
 * Carries the requests of every SDK client that crossharness makes. Node's own fetch gives up on a silent server after
 * 300 s, whatever the caller's timeout, and its web streams cost more time and memory than all the rest of a call.
 */
import type * as http from "node:http"
import type { Readable, Transform } from "node:stream"
import { createBrotliDecompress, createUnzip } from "node:zlib"
import { parseJson } from "../../../domain/json.ts"
import { reported } from "./failures.ts"
import { openRequest } from "./sockets.ts"

const MOST_ERROR_BYTES = 64 * 1024
const CONNECT_MS = 10_000

const DECODERS = new Map<string, () => Transform>([
  ["gzip", createUnzip],
  ["deflate", createUnzip],
  ["br", createBrotliDecompress],
])

/** One request's way back, which goes around its SDK. */
export interface Exchange {
  readonly signal: AbortSignal
  /** Takes the body of a successful reply, piece by piece. If it throws, the exchange ends. */
  readonly onChunk: (chunk: Uint8Array) => void
  /** Kept here, since an SDK rewords what its fetch throws. */
  failure?: unknown
}

/** An SDK's `fetch`, which needs `exchange` among the call's fetch options. It returns when the whole reply is read. */
export async function exchangeFetch(url: string | URL | Request, init?: RequestInit): Promise<Response> {
  const { exchange, headers, body } = init as { exchange: Exchange; headers: Headers; body: string }
  try {
    await post(url as string, Object.fromEntries(headers), body, exchange)
  } catch (thrown) {
    exchange.failure = thrown
    throw thrown
  }
  return new Response()
}

/** Follows no redirect, which could take a key elsewhere. A status other than 2xx rejects with a `ModelError`. */
export function post(
  url: string,
  headers: Readonly<Record<string, string>>,
  body: string,
  { signal, onChunk }: Exchange,
): Promise<void> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted()
    const request = openRequest(new URL(url), headers)
    let fail = (thrown: unknown): void => {
      reject(thrown)
      request.destroy()
    }
    signal.addEventListener("abort", () => fail(signal.reason))
    request.on("error", (error) => fail(error))
    if (!request.reusedSocket) limitConnecting(request, request.protocol === "https:" ? "secureConnect" : "connect")

    request.on("response", (response) => {
      const status = response.statusCode ?? 0
      const content = decoded(response).on("error", (error) => fail(error))
      if (status >= 200 && status < 300) {
        content.on("end", resolve).on("data", (chunk: Buffer) => {
          try {
            onChunk(chunk)
          } catch (thrown) {
            content.pause()
            fail(thrown)
          }
        })
        return
      }
      // The status says why the call failed, even if its body breaks off.
      const chunks: Array<Buffer> = []
      let size = 0
      const refuse = (): void => {
        const said = Buffer.concat(chunks).toString()
        const lookup = { get: (name: string) => response.headers[name]?.toString() ?? null }
        reject(reported(parseJson(said) ?? (said || "no body"), status, lookup))
      }
      fail = (): void => {
        refuse()
        request.destroy()
      }
      content.on("end", refuse).on("data", (chunk: Buffer) => {
        chunks.push(chunk)
        size += chunk.length
        if (size > MOST_ERROR_BYTES) fail(undefined)
      })
    })
    request.end(body)
  })
}

/** No encoding is asked for, but a user's header or a gateway may bring one. */
function decoded(response: http.IncomingMessage): Readable {
  const decoder = DECODERS.get(response.headers["content-encoding"]?.toLowerCase() ?? "")?.()
  if (decoder === undefined) return response
  return response.on("error", (error) => decoder.destroy(error)).pipe(decoder)
}

function limitConnecting(request: http.ClientRequest, connected: string): void {
  const giveUp = (): void => {
    request.destroy(Object.assign(new Error(`no answer in ${CONNECT_MS / 1000} s`), { syscall: "connect" }))
  }
  const timer = setTimeout(giveUp, CONNECT_MS)
  request.once("socket", (socket) => socket.once(connected, () => clearTimeout(timer)))
  request.once("close", () => clearTimeout(timer))
}
