/**
 * Decides whether a request may go over a socket that has been used before. llama-server promises to keep a socket and
 * then closes it after every stream. A request that races with such a close cannot be told from one that the server read
 * and lost, so it would count as possibly billed. Sockets are therefore shared only once a server is seen to keep one.
 */
import * as http from "node:http"
import * as https from "node:https"

/** Most servers close an idle socket after 5 s or more. */
const IDLE_SOCKET_MS = 4000
/** How long a socket must outlive its reply, for the server to count as one that keeps them. */
export const WATCH_MS = 250

const POOL = { keepAlive: true, timeout: IDLE_SOCKET_MS, maxFreeSockets: Infinity }

/** The pool of each origin that keeps its sockets. */
const pools = new Map<string, http.Agent>()

export function openRequest(url: URL, headers: Readonly<Record<string, string>>): http.ClientRequest {
  const { origin } = url
  const protocol = url.protocol === "https:" ? https : http
  const pool = pools.get(origin)
  const agent = pool ?? new protocol.Agent(POOL)
  const request = protocol.request(url, { method: "POST", headers, agent })
  if (pool === undefined) watch(request, agent, origin)
  else if (request.reusedSocket) doubtOnHangUp(request, origin)
  return request
}

/** `agent` holds this request's socket alone, and becomes the origin's pool if that socket stays open. */
function watch(request: http.ClientRequest, agent: http.Agent, origin: string): void {
  request.once("response", ({ statusCode = 0, socket }) => {
    const decide = (): void => {
      // A refusal is no stream, and so shows nothing.
      if (statusCode < 300 && socket.readyState === "open" && !pools.has(origin)) pools.set(origin, agent)
      else agent.destroy()
    }
    // After a busy spell, timers run before a close is read.
    agent.once("free", () => setTimeout(() => setImmediate(decide), WATCH_MS).unref())
  })
}

/** The server may have closed late, or been replaced. It has to show again that it keeps sockets. */
function doubtOnHangUp(request: http.ClientRequest, origin: string): void {
  const doubt = ({ code }: NodeJS.ErrnoException): void => {
    if (code === "ECONNRESET" || code === "EPIPE") pools.delete(origin)
  }
  request.once("error", doubt).once("response", () => request.off("error", doubt))
}
