import { createServer, type IncomingMessage, type ServerResponse } from "node:http"
import type { AddressInfo } from "node:net"
import { json } from "node:stream/consumers"
import { onTestFinished } from "vitest"
import { type Request, session } from "./server.ts"

/** A server on loopback that lasts until `stop`, or the end of the test. */
export async function listen(handle: (incoming: IncomingMessage, body: unknown, outgoing: ServerResponse) => unknown) {
  const server = createServer((incoming, outgoing) => {
    void json(incoming)
      .catch(() => null)
      .then((body) => handle(incoming, body, outgoing))
  })
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve))
  const stop = () =>
    new Promise<void>((resolve) => {
      server.close(() => resolve())
      server.closeAllConnections()
    })
  onTestFinished(stop)
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, stop }
}

export function send(outgoing: ServerResponse, status: number, body: unknown) {
  outgoing.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body))
}

/** The fixture over Streamable HTTP. Calls are answered as event streams, and all else as JSON. */
export async function httpServer(token: string) {
  const sessions = new Map<unknown, ReturnType<typeof session>>()
  const state = { wording: "", opened: 0, sessions }
  const served = await listen(({ method, headers }, body, outgoing) => {
    if (headers.authorization !== `Bearer ${token}`) return send(outgoing, 403, `refused ${headers.authorization}`)
    if (method === "GET") return send(outgoing, 405, null)
    let id = headers["mcp-session-id"]
    if (method === "DELETE") return send(outgoing, 200, sessions.delete(id))
    const request = body as Request
    if (request.method === "initialize") {
      sessions.set((id = `s${++state.opened}`), session(state.wording))
      outgoing.setHeader("mcp-session-id", id)
    }
    if (!sessions.has(id)) return send(outgoing, 400, { error: "no session" })
    if (request.id === undefined) return outgoing.writeHead(202).end()
    const reply = sessions.get(id)!(request)
    if (reply === undefined) return undefined
    if (request.method !== "tools/call") return send(outgoing, 200, reply)
    return outgoing.writeHead(200, { "content-type": "text/event-stream" }).end(`data: ${JSON.stringify(reply)}\n\n`)
  })
  return { ...served, state }
}
