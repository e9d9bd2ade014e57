/** Starts the real servers that scripts/install-servers.sh installs, on loopback and with a home of their own. */
import { execFile, spawn } from "node:child_process"
import { once } from "node:events"
import { existsSync } from "node:fs"
import { mkdtemp, rm, writeFile } from "node:fs/promises"
import { type AddressInfo, createServer } from "node:net"
import { homedir, tmpdir } from "node:os"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { promisify } from "node:util"

const tools = process.env.CROSSHARNESS_TOOLS || join(homedir(), ".cache", "crossharness-tools")
export const OLLAMA = join(tools, "ollama", "bin", "ollama")
export const LLAMA_SERVER = join(tools, "llama.cpp", "bin", "llama-server")
export const CONTEXT_SIZE = 1024

/** SmolLM2's own template has no place for tools: llama-server then drops them in silence, and ollama refuses them. */
const JINJA_TEMPLATE = `
{%- if tools -%}
{{ '<|im_start|>system\\nYou can call these functions:\\n' + (tools | tojson) }}
{{- '\\nCall one like this:\\n<tool_call>{"name": "function", "arguments": {"key": "value"}}</tool_call><|im_end|>\\n' }}
{%- endif -%}
{%- for message in messages -%}
{{ '<|im_start|>' + message.role + '\\n' + (message.content or '') }}
{%- for call in message.tool_calls or [] -%}
{{ '<tool_call>{"name": "' + call.function.name + '", "arguments": ' + (call.function.arguments | tojson) + '}</tool_call>' }}
{%- endfor -%}
{{ '<|im_end|>\\n' }}
{%- endfor -%}
{%- if add_generation_prompt -%}{{ '<|im_start|>assistant\\n' }}{%- endif -%}`

const GO_TEMPLATE = `{{ if .Tools }}<|im_start|>system
You can call these functions: {{ .Tools }}<|im_end|>
{{ end }}{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}{{ range .ToolCalls }}<tool_call>{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}</tool_call>{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
`

export interface RunningServer {
  readonly url: string
  stop(): Promise<void>
}

export async function startLlamaServer(gguf: string): Promise<RunningServer> {
  const [home, port] = await Promise.all([makeHome(), freePort()])
  const template = join(home, "template.jinja")
  await writeFile(template, JINJA_TEMPLATE)
  const flags = { model: gguf, host: "127.0.0.1", port, "ctx-size": CONTEXT_SIZE, parallel: 1, threads: 1, temp: 0 }
  const args = Object.entries(flags).flatMap(([flag, value]) => [`--${flag}`, String(value)])
  args.push("--offline", "--jinja", "--chat-template-file", template)
  return start(LLAMA_SERVER, args, { HOME: home }, port, "/health")
}

/** Serves the GGUF under `name`. */
export async function startOllama(gguf: string, name: string): Promise<RunningServer> {
  const [home, port] = await Promise.all([makeHome(), freePort()])
  const env = { HOME: home, OLLAMA_HOST: `127.0.0.1:${port}`, OLLAMA_NO_CLOUD: "1" }
  const server = await start(OLLAMA, ["serve"], env, port, "/api/version")
  try {
    const modelfile = join(home, "Modelfile")
    await writeFile(modelfile, `FROM ${gguf}\nPARAMETER num_thread 1\nTEMPLATE """${GO_TEMPLATE}"""\n`)
    await promisify(execFile)(OLLAMA, ["create", name, "--file", modelfile], { env })
    return server
  } catch (error) {
    await server.stop()
    throw error
  }
}

async function start(program: string, args: Array<string>, env: { HOME: string }, port: number, probe: string) {
  const removeHome = () => rm(env.HOME, { recursive: true, force: true })
  if (!existsSync(program)) {
    await removeHome()
    throw new Error(`${program} is missing: run scripts/install-servers.sh`)
  }
  const child = spawn(program, args, { env, stdio: ["ignore", "ignore", "pipe"] })
  let log = ""
  child.stderr.on("data", (chunk: Buffer) => (log = (log + chunk.toString()).slice(-4000)))
  const exited = once(child, "exit")
  const stop = async () => {
    child.kill()
    const force = setTimeout(() => child.kill("SIGKILL"), 10_000)
    await exited
    clearTimeout(force)
    await removeHome()
  }

  const url = `http://127.0.0.1:${port}`
  for (let tries = 0; tries < 600 && child.exitCode === null && child.signalCode === null; tries++) {
    const response = await fetch(url + probe).catch(() => undefined)
    await response?.arrayBuffer()
    if (response?.ok) return { url, stop }
    await sleep(200)
  }
  await stop()
  throw new Error(`${program} did not start:\n${log}`)
}

const makeHome = () => mkdtemp(join(tmpdir(), "crossharness-server-"))

async function freePort(): Promise<number> {
  const server = createServer()
  await once(server.listen(0, "127.0.0.1"), "listening")
  const { port } = server.address() as AddressInfo
  await once(server.close(), "close")
  return port
}
