/** Reads the labelled cases that a judge is calibrated on, from JSONL, JSON, YAML or CSV. */
import { basename, extname } from "node:path"
import { type Class, CLASSES } from "../domain/calibration.ts"
import { InputError } from "../domain/errors.ts"
import { caseKey } from "../domain/keys.ts"
import type { Message, ToolCall } from "../domain/message.ts"
import type { Transcript } from "../domain/trial.ts"
import { headingKey, readTable } from "../files/csv.ts"
import { type Entry, isList, isRawObject, Literal, type Raw, type RawObject, toJson } from "../files/entries.ts"
import { jsonEntries, parseRaw } from "../files/json.ts"
import { MEGABYTE, quote, readText } from "../files/text.ts"
import { yamlEntries } from "../files/yaml.ts"
import { classOfWord } from "./label-words.ts"

const MOST_CASES = 10_000
const MOST_BYTES = 64 * MEGABYTE
/** A YAML parser takes about a hundred times its input in memory. */
const MOST_YAML_BYTES = 8 * MEGABYTE
const FIELDS = ["id", "kind", "label", "skill", "task", "reply", "transcript", "load_turn"] as const
type Field = (typeof FIELDS)[number]
const BY_KEY: ReadonlyMap<string, Field> = new Map(FIELDS.map((field) => [headingKey(field), field]))

export interface LabelledCase {
  readonly id: string
  /** Results are also given for each kind. */
  readonly kind: string
  readonly label: Class
  /** The skill's text. */
  readonly skill: string
  readonly transcript: Transcript
  /** The agent's turn that loaded the skill, or 0 if it had it from the start. */
  readonly loadTurn: number
}

export interface LabelledSet {
  readonly name: string
  readonly cases: ReadonlyArray<LabelledCase>
  /** Whether the file holds more cases than these. */
  readonly partial: boolean
}

/** The first `limit` cases. Throws an `InputError` that names the line. */
export async function readLabelledSet(path: string, limit = Infinity, encoding?: string): Promise<LabelledSet> {
  const entries = await entriesOf(path, encoding)
  if (entries.length === 0) throw InputError.at(path, "the file holds no case")
  if (entries.length > MOST_CASES) throw InputError.at(path, `a set may hold up to ${MOST_CASES} cases`)
  const [ids, contents] = [new Map<string, number>(), new Map<string, number>()]
  const cases = entries.map(({ line, value }, index) => {
    const place = `${path}:${line}`
    const read = toCase(value, String(index + 1), place)
    const [sameId, same] = [ids.get(read.id), contents.get(caseKey(read))]
    if (sameId !== undefined) throw InputError.at(place, `the id ${quote(read.id)} is also on line ${sameId}`)
    if (same !== undefined) throw InputError.at(place, `this case is also on line ${same}, and would count twice`)
    ids.set(read.id, line)
    contents.set(caseKey(read), line)
    return read
  })
  return { name: basename(path), cases: cases.slice(0, limit), partial: cases.length > limit }
}

async function entriesOf(path: string, encoding: string | undefined): Promise<ReadonlyArray<Entry>> {
  const extension = extname(path).toLowerCase()
  if (/^\.(?:jsonl?|ndjson|ya?ml)$/.test(extension)) {
    const isYaml = extension.startsWith(".y")
    const utf8 = await readText(path, {
      place: path,
      mostBytes: isYaml ? MOST_YAML_BYTES : MOST_BYTES,
      encoding,
    })
    return (isYaml ? yamlEntries : jsonEntries)(utf8.toString(), path, "cases")
  }
  if (!/^\.[ct]sv$/.test(extension)) {
    throw InputError.at(path, "a labelled set ends in .jsonl, .json, .yaml, .csv or .tsv. Save a workbook as CSV")
  }
  const table = await readTable(path, { place: path, mostBytes: MOST_BYTES, known: new Set(BY_KEY.keys()), encoding })
  const repeated = table.headings.find((heading, i) => heading !== "" && table.headings.indexOf(heading) < i)
  if (repeated !== undefined) {
    throw InputError.at(`${path}:${table.headerLine}`, `two columns are headed ${quote(repeated)}. Rename one`)
  }
  const entries: Array<Entry> = []
  table.forEach((cells, line) => {
    if (entries.length > MOST_CASES) return
    entries.push({ line, value: Object.fromEntries(table.headings.map((heading, i) => [heading, cells[i] ?? null])) })
  })
  return entries
}

function toCase(value: Raw, number: string, place: string): LabelledCase {
  if (!isRawObject(value)) throw InputError.at(place, 'expected a case, which is an object with "skill" and "label"')
  const given = new Map<Field, Raw>()
  for (const [key, member] of Object.entries(value)) {
    const field = BY_KEY.get(headingKey(key))
    if (field !== undefined && given.has(field)) throw InputError.at(place, `"${field}" is given twice`)
    if (field !== undefined) given.set(field, member)
  }
  const text = (field: Field): string => textOf(given.get(field), `"${field}"`, place).trim()
  const needed = (field: Field, hint = ""): string => {
    if (text(field) === "") throw InputError.at(place, `"${field}" is missing or empty${hint}`)
    return text(field)
  }
  const skill = needed("skill", ". It holds the skill's text")
  const label = classOfWord(needed("label"))
  if (label === undefined) {
    throw InputError.at(place, `the label ${quote(text("label"))} is none of ${CLASSES.join(", ")}`)
  }

  const listed = given.get("transcript") ?? ""
  const hint = '. A case has "task" and "reply", or else "transcript"'
  const isShort = typeof listed === "string" && listed.trim() === ""
  if (!isShort && text("task") + text("reply") !== "") throw InputError.at(place, `this case has both${hint}`)
  const messages: ReadonlyArray<Message> = isShort
    ? [
        { role: "user", content: needed("task", hint) },
        { role: "assistant", content: needed("reply", hint) },
      ]
    : messagesOf(typeof listed === "string" ? parseRaw(listed) : listed, place)
  const turns = messages.filter((message) => message.role === "assistant")
  if (turns.length === 0) throw InputError.at(place, 'the transcript has no message with the role "assistant"')
  const loadTurn = Number(text("load_turn"))
  if (!Number.isInteger(loadTurn) || loadTurn < 0 || loadTurn >= turns.length) {
    throw InputError.at(place, `"load_turn" must be a whole number from 0 to ${turns.length - 1}, before the last turn`)
  }
  const transcript = { messages, opening: messages.indexOf(turns[0]!), answer: turns.at(-1)!.content }
  return { id: text("id") || number, kind: text("kind") || "other", label, skill, transcript, loadTurn }
}

function textOf(value: Raw | undefined, what: string, place: string): string {
  if (value === undefined || value === null) return ""
  if (typeof value === "string") return value
  if (value instanceof Literal) return value.text
  throw InputError.at(place, `${what} must be text`)
}

/** Takes messages as Chat Completions has them, and as our own transcripts do. */
function messagesOf(list: Raw | undefined, place: string): ReadonlyArray<Message> {
  if (!isList(list)) throw InputError.at(place, '"transcript" must be a list of messages, each with a role and content')
  return list.map((message, i): Message => {
    const what = `message ${i + 1} of the transcript`
    if (!isRawObject(message)) throw InputError.at(place, `${what} must be an object with a role and content`)
    const parts = isList(message.content) ? message.content : [message.content]
    const content = parts
      .map((part) => textOf(isRawObject(part) ? (part.text ?? part) : part, `the content of ${what}`, place))
      .join("\n")
    const role = typeof message.role === "string" ? message.role.trim().toLowerCase() : null
    if (role === "system" || role === "user") return { role, content }
    if (role === "tool") return { role, callId: "", name: "", content }
    if (role !== "assistant") throw InputError.at(place, `${what} needs the role system, user, assistant or tool`)
    const calls = message.tool_calls ?? message.toolCalls ?? []
    if (!isList(calls) || !calls.every(isRawObject)) throw InputError.at(place, `the calls of ${what} must be a list`)
    return { role, content, ...(calls.length > 0 && { toolCalls: calls.map((call) => callOf(call, what, place)) }) }
  })
}

function callOf(call: RawObject, what: string, place: string): ToolCall {
  const { name, arguments: given = "" } = isRawObject(call.function) ? call.function : call
  if (typeof name !== "string") throw InputError.at(place, `a call in ${what} has no name`)
  return { id: "", name, arguments: typeof given === "string" ? given : JSON.stringify(toJson(given, place)) }
}
