import * as Effect from "effect/Effect"
import type { Lease, StoredRow, StoredRows } from "../store.ts"
import type { PostgresConnection } from "./connection.ts"

/** A table's rows, read and written many to a statement. Only a process that holds its lease can write. */
export function gatheredRows({ queryLists, gather }: PostgresConnection, lease: Lease, table: string): StoredRows {
  const select = `SELECT key, body FROM ${table} WHERE key = ANY($1::text[])`
  const upsert = `INSERT INTO ${table} (key, body) SELECT * FROM unnest($1::text[], $2::text[]) WHERE ${lease.held}
    ON CONFLICT (key) DO UPDATE SET body = excluded.body RETURNING 1`

  const read = gather(
    (lists: ReadonlyArray<ReadonlyArray<string>>) =>
      Effect.map(queryLists<StoredRow>(select, [lists.flat()]), (rows) => new Map(rows.map((row) => [row.key, row]))),
    (keys) => 1000 * keys.length,
  )
  const write = gather(
    (rows: ReadonlyArray<StoredRow>) => {
      const last = new Map(rows.map(({ key, body }) => [key, body]))
      // Only a lost lease leaves rows unwritten, and confirming it then gives the error.
      return Effect.flatMap(queryLists(upsert, [[...last.keys()], [...last.values()]]), (written) =>
        written.length > 0 ? Effect.void : lease.confirm,
      )
    },
    ({ body }) => body.length,
  )
  return { read: (keys) => Effect.map(read(keys), (found) => keys.flatMap((key) => found.get(key) ?? [])), write }
}
