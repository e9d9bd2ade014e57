import { parse, resolve } from "node:path"
import * as Schema from "effect/Schema"
import { InputError } from "../domain/errors.ts"
import type { Json } from "../domain/json.ts"
import { decodeOptions, Name } from "../domain/options.ts"
import type { Suite } from "../domain/task.ts"
import { headingKey, readTable } from "../files/csv.ts"
import { type Entry, isList, isRawObject, Literal, type Raw, type RawObject, toJson } from "../files/entries.ts"
import { jsonEntries, parseRaw } from "../files/json.ts"
import { MEGABYTE, quote, readText } from "../files/text.ts"
import { yamlEntries } from "../files/yaml.ts"
import { settingsFields, type SuiteSettings, withReleased, withSettings } from "./suite.ts"
import { checkTasks, MOST_TASKS } from "./tasks.ts"

const FIELDS = ["id", "input", "expected", "topic", "group", "context", "metadata"] as const
type Field = (typeof FIELDS)[number]

/** The file's own name for each part of a task, such as `{ input: "question" }`. */
export type Fields = { readonly [Part in Field]?: string | undefined }

export interface FileOptions extends SuiteSettings {
  /** The default is the file's name without its extension. */
  readonly name?: string | undefined
  readonly fields?: Fields | undefined
  /** The encoding of a file that is not UTF-8, such as "windows-1252". */
  readonly encoding?: string | undefined
}

type Format = "json" | "yaml" | "csv"
const FORMATS: ReadonlyMap<string, Format> = new Map([
  [".jsonl", "json"],
  [".ndjson", "json"],
  [".json", "json"],
  [".yaml", "yaml"],
  [".yml", "yaml"],
  [".csv", "csv"],
  [".tsv", "csv"],
])
/** A YAML parser takes about a hundred times its input in memory. */
const MOST_BYTES: Readonly<Record<Format, number>> = { json: 256 * MEGABYTE, csv: 256 * MEGABYTE, yaml: 8 * MEGABYTE }

const Column = Schema.optional(Schema.NonEmptyString)
const FieldNames = Schema.Struct(Object.fromEntries(FIELDS.map((field) => [field, Column])))
const Options = Schema.Struct({
  name: Schema.optional(Name),
  fields: Schema.optional(Schema.Unknown),
  encoding: Schema.optional(Schema.String),
  ...settingsFields,
})

/** A suite whose tasks are in a JSONL, JSON, YAML or CSV file. The path is relative to the experiment's file. */
export function file(path: string, options: FileOptions = {}): Suite {
  if (typeof path !== "string" || path === "") throw InputError.at("suites.file", "expected the path of a task file")
  const place = `suites.file(${JSON.stringify(path)})`
  decodeOptions(place, Options, options)
  const { name: stem, ext } = parse(path)
  const { name = decodeOptions(`${place}: name`, Name, stem.trim()), fields = {} } = options
  decodeOptions(`${place}: fields`, FieldNames, fields)
  const format = FORMATS.get(ext.toLowerCase())
  if (format === undefined) {
    throw InputError.at(place, `a task file ends in one of ${[...FORMATS.keys()].join(", ")}. Save a workbook as CSV`)
  }
  const suite = withSettings(name, options, place)

  async function load(baseDir: string): ReturnType<Suite["load"]> {
    const entries = await readEntries(resolve(baseDir, path), path, format!, options)
    const records = entries.map(({ line, value }) => {
      if (isRawObject(value)) return { place: `${path}:${line}`, record: value }
      throw InputError.at(`${path}:${line}`, 'expected a task, which is an object with "input" and "expected"')
    })
    const columns = [...new Set(records.flatMap(({ record }) => Object.keys(record)))]
    const roles = assignColumns(columns, fields, path)
    const drafts = records.map(({ place, record }) => ({ place, task: toTask(record, roles, format === "csv", place) }))
    const hint = [...roles.values()].includes("expected") ? "" : `. ${mappingHint("expected", columns)}`
    return checkTasks(drafts, suite.verifier, path, hint)
  }

  return withReleased({ ...suite, load })
}

async function readEntries(
  path: string,
  place: string,
  format: Format,
  { fields = {}, encoding }: FileOptions,
): Promise<ReadonlyArray<Entry>> {
  const mostBytes = MOST_BYTES[format]
  if (format !== "csv") {
    const utf8 = await readText(path, { place, mostBytes, encoding })
    return (format === "json" ? jsonEntries : yamlEntries)(utf8.toString(), place, "tasks")
  }
  const known = new Set(FIELDS.map((field) => headingKey(fields[field] ?? field)))
  const table = await readTable(path, { place, mostBytes, known, encoding })
  const named = [...table.headings.entries()].filter(([, heading]) => heading !== "")
  const repeated = named.find(([i, heading]) => table.headings.indexOf(heading) < i)
  if (repeated !== undefined) {
    throw InputError.at(`${place}:${table.headerLine}`, `two columns are headed ${quote(repeated[1])}. Rename one`)
  }
  const entries: Entry[] = []
  table.forEach((cells, line) => {
    if (entries.length > MOST_TASKS) return
    entries.push({
      line,
      value: Object.fromEntries(named.map(([i, heading]) => [heading, cells[i]?.trim() ? cells[i] : null])),
    })
  })
  return entries
}

/** The part of a task that each column holds. Names match whatever their case and spacing. */
function assignColumns(columns: ReadonlyArray<string>, fields: Fields, path: string): ReadonlyMap<string, Field> {
  const roles = new Map<string, Field>()
  // Columns that `fields` names come first: with `{ context: "id" }`, the column "id" is not the task's id.
  for (const field of FIELDS.toSorted((a, b) => Number(fields[a] === undefined) - Number(fields[b] === undefined))) {
    const mapped = fields[field]
    const matches = columns.filter((column) => headingKey(column) === headingKey(mapped ?? field))
    // An exact name settles a tie, and leaves a near one such as "_id" as metadata.
    const chosen =
      mapped !== undefined && matches.includes(mapped) ? [mapped] : matches.filter((column) => !column.startsWith("_"))
    if (mapped !== undefined && chosen.some((column) => roles.has(column))) {
      throw InputError.at(path, `fields names the column ${quote(mapped)} twice`)
    }
    for (const column of chosen) if (!roles.has(column)) roles.set(column, field)
    const isNeeded = mapped !== undefined || field === "input"
    if (isNeeded && columns.length > 0 && ![...roles.values()].includes(field)) {
      throw InputError.at(path, `no task has ${quote(mapped ?? field)}. ${mappingHint(field, columns)}`)
    }
  }
  return roles
}

function mappingHint(field: Field, columns: ReadonlyArray<string>): string {
  const names = columns.slice(0, 20).map(quote).join(", ")
  return `The file has ${names}. Name the one to use, as in suites.file(path, { fields: { ${field}: "..." } })`
}

/** In CSV every cell is text, so one that holds JSON stands for that JSON wherever a task can have structure. */
function toTask(record: RawObject, roles: ReadonlyMap<string, Field>, isCsv: boolean, place: string): unknown {
  const parts = new Map<Field, Raw>()
  const others: Array<readonly [string, Raw]> = []
  for (const [column, value] of Object.entries(record)) {
    if (value === null) continue
    const field = roles.get(column)
    if (field === undefined) others.push([column, isCsv ? structured(value) : value])
    else if (parts.has(field))
      throw InputError.at(place, `two columns give "${field}". Remove or rename ${quote(column)}`)
    else parts.set(field, isCsv && (field === "context" || field === "metadata") ? structured(value) : value)
  }
  const input = parts.get("input")
  const expected = parts.get("expected") ?? null
  const label = (field: Field): Json | undefined => {
    const value = written(parts.get(field) ?? null, place) ?? ""
    return typeof value === "string" ? value.trim() || undefined : value
  }
  return {
    id: label("id"),
    input: input === undefined ? "" : written(isCsv ? messagesIn(input) : input, place),
    expected: isList(expected) ? expected.map((item) => listItem(item, place)) : written(expected, place),
    topic: label("topic"),
    group: label("group"),
    context: toJson(parts.get("context") ?? null, place),
    metadata: toJson(withOthers(parts.get("metadata") ?? null, others, place), place),
  }
}

/** A lone number or boolean is kept as its text, which is what a CSV cell would give. */
function written(value: Raw, place: string): Json {
  return value instanceof Literal ? value.text : toJson(value, place)
}

/** An item may be compared with an answer's text, so 1.10 must not become 1.1. */
function listItem(item: Raw, place: string): Json {
  return item instanceof Literal && String(item.value) !== item.text ? item.text : toJson(item, place)
}

function structured(cell: Raw): Raw {
  return (typeof cell === "string" && /^\s*[[{]/.test(cell) ? parseRaw(cell) : undefined) ?? cell
}

function messagesIn(cell: Raw): Raw {
  const value = structured(cell)
  const isMessage = (item: Raw): boolean => isRawObject(item) && "role" in item && "content" in item
  return isList(value) && value.length > 0 && value.every(isMessage) ? value : cell
}

function withOthers(metadata: Raw, others: ReadonlyArray<readonly [string, Raw]>, place: string): Raw {
  if (others.length === 0) return metadata
  const own = isRawObject(metadata) ? metadata : metadata === null ? {} : { metadata }
  const clash = others.find(([column]) => Object.hasOwn(own, column))
  if (clash !== undefined)
    throw InputError.at(place, `${quote(clash[0])} is both a column and a key of "metadata". Rename one`)
  return { ...own, ...Object.fromEntries(others) }
}
