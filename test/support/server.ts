/** A scripted Chat Completions server on loopback. */
import { createServer, type IncomingHttpHeaders } from "node:http"
import type { AddressInfo } from "node:net"
import { onTestFinished } from "vitest"
import type { Message, ModelRequest, ToolSpec } from "../../src/domain/message.ts"
import type { CustomReply } from "../../src/index.ts"

export interface Received {
  model: string
  request: ModelRequest
  raw: string
  body: Record<string, unknown>
  headers: IncomingHttpHeaders
  at: number
}

export type Scripted =
  | string
  | CustomReply
  | { status: number; code?: string; message?: string; headers?: Record<string, string> }

interface WireMessage {
  role: string
  content: string | null
  tool_call_id?: string
  tool_calls?: Array<{ id: string; function: { name: string; arguments: string } }>
}

function fromWire({ role, content, tool_call_id, tool_calls }: WireMessage): Message {
  if (role === "tool") return { role, callId: tool_call_id ?? "", name: "", content: content ?? "" }
  if (role !== "assistant") return { role: role === "user" ? "user" : "system", content: content ?? "" }
  return {
    role,
    content: content ?? "",
    toolCalls: (tool_calls ?? []).map(({ id, function: call }) => ({ id, ...call })),
  }
}

export async function startServer(script: (received: Received) => Scripted | Promise<Scripted>) {
  const received: Received[] = []
  const flight = { now: 0, most: 0 }
  const server = createServer((incoming, outgoing) => {
    let raw = ""
    incoming.setEncoding("utf8").on("data", (chunk: string) => (raw += chunk))
    incoming.on("end", () => void respond())
    async function respond() {
      const body = JSON.parse(raw)
      const tools = (body.tools ?? []).map((tool: { function: ToolSpec }) => tool.function)
      const format = body.response_format?.json_schema
      const request = {
        messages: body.messages.map(fromWire),
        tools,
        ...(format ? { format: { kind: "json", ...format } } : {}),
      }
      const entry = { model: body.model, request, raw, body, headers: incoming.headers, at: performance.now() }
      received.push(entry)
      flight.most = Math.max(flight.most, ++flight.now)
      const scripted = await script(entry)
      flight.now--
      const reply = typeof scripted === "string" ? { content: scripted } : scripted
      if ("status" in reply) {
        outgoing.writeHead(reply.status, { "content-type": "application/json", ...reply.headers })
        outgoing.end(JSON.stringify({ error: { message: reply.message ?? "scripted failure", code: reply.code } }))
        return
      }
      const tool_calls = reply.toolCalls?.map((call, index) => ({
        index,
        id: `call_${request.messages.length}_${index}`,
        type: "function",
        function: {
          name: call.name,
          arguments: typeof call.arguments === "string" ? call.arguments : JSON.stringify(call.arguments),
        },
      }))
      const delta = {
        role: "assistant",
        content: reply.content ?? null,
        reasoning_content: reply.reasoning,
        tool_calls,
      }
      const usage = {
        prompt_tokens: reply.usage?.input ?? Math.ceil(raw.length / 4),
        completion_tokens: reply.usage?.output ?? 10,
      }
      const model = reply.servedBy ?? body.model
      const chunks = [
        { model, choices: [{ index: 0, delta, finish_reason: reply.finish ?? (tool_calls ? "tool_calls" : "stop") }] },
        { model, choices: [], usage },
      ]
      outgoing.writeHead(200, { "content-type": "text/event-stream" })
      outgoing.end(`${chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join("")}data: [DONE]\n\n`)
    }
  })
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve))
  onTestFinished(() => server.close().closeAllConnections())
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`, received, flight }
}
