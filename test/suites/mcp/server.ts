/** A small MCP server, written out by hand. Run as a program, it speaks stdio; `http.ts` puts it on loopback. */
import { spawn } from "node:child_process"
import { readFileSync, writeFileSync } from "node:fs"
import { createInterface } from "node:readline"

export interface Request {
  id?: number | string
  method: string
  params?: { name?: string; cursor?: string; protocolVersion?: string; arguments?: Record<string, string> }
}

const text = (value: unknown) => ({ content: [{ type: "text", text: String(value) }] })

/** Answers one session's requests. `undefined` is no answer. */
export function session(wording = "") {
  let count = 0
  let deaf = false
  const tools: Record<string, (args: Record<string, string>) => object | undefined> = {
    count: () => text(++count),
    "odd.name/x": () => text("odd"),
    fail: () => ({ ...text("no such customer"), isError: true }),
    refuse: () => {
      throw new Error("bad arguments")
    },
    picture: () => ({ content: [{ type: "image", mimeType: "image/png", data: "AAAA" }] }),
    hang: () => undefined,
    freeze: () => void (deaf = true),
    read: ({ path }) => text(`${path}: ${readFileSync(path!, "utf8")}`),
    write: ({ path, content }) => text(writeFileSync(path!, content!) ?? "written"),
    env: () => text(JSON.stringify(process.env)),
    // Hex, so that the path is not recognised and replaced.
    where: () => text(Buffer.from(process.cwd()).toString("hex")),
    fork: () => text([process.pid, spawn("sleep", ["600"], { stdio: "ignore" }).pid].join(" ")),
    die: () => {
      process.stderr.write(`cannot use ${process.env["TOKEN"]}\n`)
      process.exit(7)
    },
  }
  const listed = Object.keys(tools).map((name) => ({
    name,
    description: `Does ${name}${wording}`,
    inputSchema: { $schema: "http://json-schema.org/draft-07/schema#", type: "object" },
    ...(name === "count" ? { outputSchema: { type: "object", required: ["never"] } } : {}),
  }))

  return ({ id, method, params = {} }: Request): object | undefined => {
    if (id === undefined || deaf) return undefined
    const answer = (result: object | undefined) => result && { jsonrpc: "2.0", id, result }
    const error = (code: number, message: string) => ({ jsonrpc: "2.0", id, error: { code, message } })
    if (method === "initialize") {
      const serverInfo = { name: "fixture", version: "1" }
      return answer({ protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo })
    }
    if (method === "tools/list") {
      const next = Number(params.cursor ?? 0) + 5
      return answer({ tools: listed.slice(next - 5, next), ...(next < listed.length && { nextCursor: String(next) }) })
    }
    if (method !== "tools/call") return error(-32601, "Method not found")
    try {
      return answer(tools[params.name!]!(params.arguments ?? {}))
    } catch (thrown) {
      return error(-32602, (thrown as Error).message)
    }
  }
}

if (import.meta.main) {
  const handle = session(` in ${process.cwd()}`)
  process.stdout.write("A log line where none belongs\n")
  if (process.argv.includes("--stubborn")) {
    process.on("SIGTERM", () => {})
    setInterval(() => {}, 1000)
  }
  for await (const line of createInterface({ input: process.stdin })) {
    const reply = handle(JSON.parse(line))
    if (reply !== undefined) process.stdout.write(`${JSON.stringify(reply)}\n`)
  }
}
