/**
 * Trial rows by column, each column as its distinct values and an index into them for every row. Most columns have
 * few values, so the rows are small on disk, quick to check, and share their parts in memory.
 */
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { TrialRow } from "../../domain/results.ts"

/** The index of a field that a row does not have. */
const ABSENT = -1
const FIELDS = Object.keys(TrialRow.fields) as ReadonlyArray<keyof TrialRow>

export const PackedRows = Schema.Record(
  Schema.String,
  Schema.Struct({ values: Schema.Array(Schema.Unknown), at: Schema.Unknown }),
)
export type PackedRows = typeof PackedRows.Type

export function packRows(rows: ReadonlyArray<TrialRow>): PackedRows {
  const columns = FIELDS.map((field) => {
    const indexes = new Map<string, number>()
    const values: Array<unknown> = []
    const at = rows.map(({ [field]: value }) => {
      if (value === undefined) return ABSENT
      const text = JSON.stringify(value)
      if (!indexes.has(text)) indexes.set(text, values.push(value) - 1)
      return indexes.get(text)!
    })
    return [field, { values, at }] as const
  })
  return Object.fromEntries(columns.filter(([, { values }]) => values.length > 0))
}

/** The rows, or what is wrong with them. */
export function unpackRows(packed: PackedRows): ReadonlyArray<TrialRow> | string {
  const first = packed.suite?.at
  if (!Array.isArray(first)) return "its rows have no suite"
  const columns: Array<readonly [field: string, values: ReadonlyArray<unknown>, at: ReadonlyArray<number>]> = []
  for (const field of FIELDS) {
    const schema = TrialRow.fields[field]
    const optional = "schema" in schema && schema.ast.context?.isOptional === true
    const column = packed[field]
    if (column === undefined && optional) continue
    const { values = [], at } = column ?? {}
    const fits = (index: unknown): boolean =>
      Number.isInteger(index) && (index as number) >= (optional ? ABSENT : 0) && (index as number) < values.length
    if (!Array.isArray(at) || at.length !== first.length || !at.every(fits))
      return `the column ${field} does not fit its rows`
    const decoded = Schema.decodeUnknownResult(Schema.Array(schema))(values)
    if (Result.isFailure(decoded)) return `the column ${field}: ${decoded.failure.message}`
    columns.push([field, decoded.success, at as ReadonlyArray<number>])
  }
  // A copy of one whole object keeps V8's compact layout, which adding this many fields one by one would lose.
  const shape = JSON.parse(
    JSON.stringify(
      Object.fromEntries(columns.filter(([, , at]) => !at.includes(ABSENT)).map(([field]) => [field, null])),
    ),
  ) as object
  return first.map((_, row) => {
    const made: Record<string, unknown> = { ...shape }
    for (const [field, values, at] of columns) if (at[row] !== ABSENT) made[field] = values[at[row]!]
    return made as unknown as TrialRow
  })
}
