/**
 * A loopback stand-in for OpenAI, Anthropic and ollama that refuses what they are reported to refuse. Its models write
 * one skill, load it, and fill in whatever schema they are given.
 */
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { ROOT } from "./cli.ts"
import { dialects, faultServer, json, type Received, type Said, stream } from "./fault-server.ts"
import { RUBRIC, skillText } from "./world.ts"

const read = (path: string) => readFileSync(join(ROOT, "node_modules", path), "utf8")

/** The ids that the installed SDKs list, and those among them, or no longer listed, that have a notice of their end. */
export function sdkModels() {
  const openai = read("openai/src/resources/shared.ts")
  const anthropic = read("@anthropic-ai/sdk/src/resources/messages/messages.ts")
  const ending = read("@anthropic-ai/sdk/src/internal/data/deprecated-models.ts")
  const quoted = (text: string) => [...text.matchAll(/["']([\w.-]+)["']/g)].map(([, id]) => id!)
  return {
    listed: quoted(/type ChatModel =[^;]+/.exec(openai)![0] + /type Model =[^;]+/.exec(anthropic)![0]),
    deprecated: quoted(/Deprecated values:[^]+?type ChatModel/.exec(openai)![0] + ending),
  }
}

type Body = Received["body"]

function schemasIn(schema: Body): Body[] {
  const inner = [...Object.values(schema.properties ?? {}), schema.items, ...(schema.anyOf ?? [])].filter(Boolean)
  return [schema, ...inner.flatMap(schemasIn)]
}

const formatOf = (body: Body): Body =>
  (body.text?.format ?? body.response_format?.json_schema ?? body.output_config?.format)?.schema ?? body.format
const toolsOf = (body: Body): Body[] => (body.tools ?? []).map((tool: Body) => tool.function ?? tool)

function objection(api: string, body: Body, live: ReadonlyArray<string>): string | undefined {
  if (api === "ollama") return undefined
  const tools = toolsOf(body).map((tool) => tool.parameters ?? tool.input_schema)
  const format = formatOf(body) ? schemasIn(formatOf(body)) : []
  const isOpen = ({ type, properties, required, additionalProperties }: Body) =>
    type === "object" && (additionalProperties !== false || Object.keys(properties).length !== required.length)
  const rules = {
    "no such model": !live.includes(body.model),
    "tools on Chat Completions": api === "chat" && tools.length > 0,
    "a sampling setting": "temperature" in body || "top_logprobs" in body,
    "the wrong output limit": "max_tokens" in body !== (api === "messages") || body.max_tokens > 64_000,
    "a tool that is no plain object": tools.some(
      (each) => each.type !== "object" || each.anyOf || each.oneOf || each.allOf,
    ),
    "an array with no items": [...tools.flatMap(schemasIn), ...format].some(
      (each) => each.type === "array" && !each.items,
    ),
    "a schema that is not strict": format.some(isOpen),
    "a bound that strict modes lack": format.some((each) => Object.keys(each).some((key) => /^(min|max)/.test(key))),
    "a blank text": api === "messages" && /"text":"\s*"/.test(JSON.stringify(body.messages)),
    "a last turn that is not the user's": api === "messages" && body.messages.at(-1).role !== "user",
    "over four cache marks": JSON.stringify(body).split('"cache_control"').length > 5,
  }
  return Object.entries(rules).find(([, isBroken]) => isBroken)?.[0]
}

function instanceOf(schema: Body): unknown {
  if (schema.enum ?? schema.anyOf) return schema.enum?.[0] ?? instanceOf(schema.anyOf.at(-1))
  if (schema.type === "array") return [instanceOf(schema.items)]
  if (schema.type !== "object") return { string: "its reply", number: 1, integer: 2 }[schema.type as string] ?? null
  return Object.fromEntries(Object.entries(schema.properties).map(([key, each]) => [key, instanceOf(each)]))
}

function answer({ body, raw }: Received): Said {
  const format = formatOf(body)
  if (format) return { text: JSON.stringify(format.properties.instructions ? RUBRIC : instanceOf(format)) }
  const offers = (name: string) => toolsOf(body).some((tool) => tool.name === name) && !raw.includes('"call_first"')
  const call = (name: string, args: object) => ({ call: { id: "call_first", name, arguments: JSON.stringify(args) } })
  const content = skillText("method", "Always end with (checked).")
  if (offers("write_file")) return call("write_file", { path: "skills/method/SKILL.md", content })
  return offers("load_skill") && raw.includes("About method")
    ? call("load_skill", { name: "method" })
    : { text: "amber" }
}

export async function strictServer() {
  const { listed, deprecated } = sdkModels()
  const live = listed.filter((id) => !deprecated.includes(id))
  const refusals: string[] = []
  const server = await faultServer((response, request) => {
    const dialect = dialects.find(({ path }) => request.url.endsWith(path))!
    const message = objection(dialect.name, request.body, live)
    if (message === undefined) return stream(dialect.frames(answer(request)))(response, request)
    refusals.push(message)
    return json({ error: { type: "invalid_request_error", message } }, 400)(response, request)
  })
  return { ...server, refusals }
}
