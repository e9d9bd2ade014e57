import { InputError } from "../domain/errors.ts"
import { digest } from "../domain/json.ts"
import { yamlLibrary } from "../files/lazy.ts"

// The limits of the Agent Skills specification.
const LONGEST_NAME = 64
const LONGEST_DESCRIPTION = 1024
const LONGEST_COMPATIBILITY = 500

const LONGEST_FRONT_MATTER = 32_000
const FENCE = /^---[ \t]*$/
const TEMPLATE = 'Start the file with the lines "---", "name: <folder name>", "description: <when to use it>" and "---"'

export interface SkillText {
  /** The `name` in the front matter, which real skills often leave out or spell unlike their folder. */
  readonly declaredName: string | null
  readonly description: string
  readonly body: string
  /** The whole front matter. Every scalar is a string, so `name: 007` keeps its zeros. */
  readonly fields: Readonly<Record<string, unknown>>
}

/** Reads a SKILL.md. Throws an `InputError` with a line number if an agent could not use it. */
export function parseSkill(text: string, path: string): SkillText {
  const lines = text.split("\n")
  const open = lines.findIndex((line) => line.trim() !== "")
  if (!FENCE.test(lines[open] ?? "")) throw InputError.at(`${path}:1`, `there is no front matter. ${TEMPLATE}`)
  const close = lines.findIndex((line, i) => i > open && FENCE.test(line))
  if (close < 0) throw InputError.at(`${path}:${open + 1}`, 'the front matter never ends. Put a line "---" after it')

  const at = (offset: number): string => `${path}:${open + 2 + offset}`
  const head = lines.slice(open + 1, close)
  const fields = parseFrontMatter(head, at)
  const { name, description } = fields
  if (typeof description !== "string" || description.trim() === "") {
    const cause = description
      ? "is not text. Put it in double quotes"
      : 'is missing. Add "description: <when to use it>"'
    throw InputError.at(at(head.findIndex((line) => line.startsWith("description"))), `the description ${cause}`)
  }
  const body = trimLines(lines.slice(close + 1).join("\n"))
  if (body === "") {
    throw InputError.at(`${path}:${close + 1}`, "the skill has no body. Put its instructions after the front matter")
  }
  const declaredName = typeof name === "string" && name.trim() !== "" ? name.trim() : null
  return { declaredName, description: description.trim(), body, fields }
}

/** Drops blank lines at both ends, and keeps the first line's indent. */
function trimLines(text: string): string {
  return text.slice(text.lastIndexOf("\n", text.search(/\S/)) + 1).trimEnd()
}

function parseFrontMatter(lines: ReadonlyArray<string>, at: (offset: number) => string): Record<string, unknown> {
  // Text copied from a web page may have a no-break space after the colon.
  const source = lines.join("\n").replace(/^([\w-]+):\u00A0/gm, "$1: ")
  if (source.length > LONGEST_FRONT_MATTER) {
    throw InputError.at(at(-1), `the front matter is over ${LONGEST_FRONT_MATTER} characters. Move text to the body`)
  }
  const strict = parseYaml(source, "failsafe")
  const parsed = "value" in strict ? strict : parseYaml(quoteLooseValues(source), "failsafe")
  if ("problem" in parsed) {
    throw InputError.at(at(parsed.line), `the front matter is not YAML (${parsed.problem}). ${TEMPLATE}`)
  }
  const fields = parsed.value || {}
  if (!isMapping(fields)) throw InputError.at(at(0), `the front matter is not "key: value" lines. ${TEMPLATE}`)
  return fields
}

function parseYaml(
  source: string,
  schema: "failsafe" | "yaml-1.1",
): { value: unknown } | { problem: string; line: number } {
  try {
    const document = yamlLibrary().parseDocument(source, { schema, prettyErrors: false, logLevel: "error" })
    const [error] = document.errors
    if (error === undefined) return { value: document.toJS({ maxAliasCount: 0 }) }
    return { problem: error.message, line: source.slice(0, error.pos[0]).split("\n").length - 1 }
  } catch {
    return { problem: "it uses an alias, or is nested too deeply", line: 0 }
  }
}

/** Quotes each top-level plain value that YAML rejects, such as `description: Use when: ...`. Keeps every line's number. */
function quoteLooseValues(source: string): string {
  return source.replace(/^([\w-]+):[ \t]+([^\s"'[{|>].*(?:\n[ \t]+\S.*)*)/gm, (entry, key: string, value: string) => {
    if ("value" in parseYaml(entry, "failsafe")) return entry
    const parts = value.split("\n").map((part) => part.trim())
    return `${key}: ${JSON.stringify(parts.join(" "))}${"\n".repeat(parts.length - 1)}`
  })
}

function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value)
}

export function isSkillName(name: string): boolean {
  return name.length <= LONGEST_NAME && /^[a-z0-9]+(?:-[a-z0-9]+)*$/.test(name)
}

/**
 * A legal Agent Skills name for any text. Where letters are lost, to another script or to the length limit, a hash
 * keeps different texts apart.
 */
export function skillName(text: string): string {
  const plain = text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase()
  const slug = plain.replace(/[^a-z0-9]+/g, "-").replace(/^-|-$/g, "")
  // Windows cannot hold a folder with one of these names.
  if (/^(?:con|prn|aux|nul|com\d|lpt\d)$/.test(slug)) return `${slug}-skill`
  if (isSkillName(slug) && !/(?![a-z0-9])[\p{L}\p{N}]/u.test(plain)) return slug
  return `${slug.slice(0, LONGEST_NAME - 9).replace(/-$/, "") || "skill"}-${digest(text).slice(0, 8)}`
}

/** The text of a SKILL.md. The description is put on one line, and cut to the specification's limit. */
export function formatSkill(skill: {
  readonly name: string
  readonly description: string
  readonly body: string
  readonly metadata?: Readonly<Record<string, string>>
}): string {
  const description = clip(skill.description.replace(/\s+/g, " ").trim(), LONGEST_DESCRIPTION)
  return render({ name: skill.name, description, metadata: skill.metadata }, skill.body)
}

function render(fields: Readonly<Record<string, unknown>>, body: string): string {
  // `compat` quotes what a YAML 1.1 reader would take for another type, such as `no`.
  const head = yamlLibrary().stringify(fields, {
    lineWidth: 0,
    compat: "yaml-1.1",
    blockQuote: false,
    doubleQuotedAsJSON: true,
  })
  return `---\n${head}---\n\n${trimLines(body)}\n`
}

function clip(text: string, most: number): string {
  return text.length <= most ? text : `${text.slice(0, most - 1).replace(/[\uD800-\uDBFF]$/, "")}…`
}

/**
 * A SKILL.md that is valid under the specification for the folder `name`. One that already is stays byte for byte.
 * Nothing is lost: unknown keys, and the whole of any text that had to be cut, move to `metadata`.
 */
export function standardSkill(text: string, path: string, name: string): string {
  const { fields, description, body } = parseSkill(text, path)
  const standard: Record<string, unknown> = { name }
  const metadata = new Map<string, string>()
  const keep = (key: string, value: string, most: number): void => {
    if (value !== "") standard[key] = clip(value, most)
    if (value.length > most) metadata.set(`full-${key}`, value)
  }
  keep("description", description, LONGEST_DESCRIPTION)
  for (const [key, value] of Object.entries(fields)) {
    if (key === "name" || key === "description") continue
    if (key === "license") keep(key, flatten(value), Infinity)
    else if (key === "compatibility") keep(key, flatten(value), LONGEST_COMPATIBILITY)
    else if (key === "allowed-tools")
      keep(key, Array.isArray(value) ? value.map(flatten).join(" ") : flatten(value), Infinity)
    else if (key === "metadata" && isMapping(value)) {
      for (const [inner, entry] of Object.entries(value)) metadata.set(inner, flatten(entry))
    } else metadata.set(key, flatten(value))
  }
  if (metadata.size > 0) standard["metadata"] = Object.fromEntries(metadata)

  const written = parseYaml(/^---\n([^]*?)\n---\n/.exec(text)?.[1] ?? "", "yaml-1.1")
  const asRead = "value" in written && isMapping(written.value) ? written.value : {}
  const trimmed =
    typeof asRead["description"] === "string" ? { ...asRead, description: asRead["description"].trim() } : asRead
  return digest(trimmed) === digest(standard) ? text : render(standard, body)
}

function flatten(value: unknown): string {
  return typeof value === "string" ? value : value === null ? "" : JSON.stringify(value)
}
