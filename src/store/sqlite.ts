import * as SqliteClient from "@effect/sql-sqlite-node/SqliteClient"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Reactivity from "effect/reactivity/Reactivity"
import type { Scope } from "effect/Scope"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import { existsSync, mkdirSync, realpathSync, statSync } from "node:fs"
import { dirname, resolve } from "node:path"
import { InputError, messageOf, StoreError } from "../domain/errors.ts"
import { Progress } from "../domain/progress.ts"
import { FORMAT, readFormat, migrate } from "./migrations.ts"
import { openWriter } from "./sqlite-writer.ts"
import { type StoreActivity, type Database, makeTables, soleLease, Store, type Tables } from "./store.ts"

/** A store in one SQLite file. `read` access changes nothing on disk, and a missing file reads as an empty store. */
export function sqliteStore(path: string, access: "read" | "write"): Layer.Layer<Store, StoreError | InputError> {
  const open = Effect.gen(function* () {
    if (path === "" || (existsSync(path) && statSync(path).isDirectory())) {
      return yield* InputError.at("--store", `"${path}" is a folder; name a file, such as .crossharness/store.db`)
    }
    const sql = yield* (access === "write" ? openToWrite(path) : openToRead(path)).pipe(
      Effect.catchTag("SqlError", (error) => Effect.fail(explain(path, error))),
    )
    const stateDir = resolve(`${path}.state`)
    if (access === "write") {
      return tablesOn(yield* openWriter(path, (cause) => explainCause(path, cause)), path, stateDir, true, FORMAT)
    }
    yield* Effect.ignore(sql`PRAGMA cache_size = -40000`)
    const format = yield* Effect.catchTag(readFormat(sql, path), "SqlError", (error) =>
      Effect.fail(explain(path, error)),
    )
    return tablesOn(queriesOn(sql, path), path, stateDir, false, format)
  })
  return Layer.effect(Store, open).pipe(Layer.provide(Reactivity.layer))
}

/** What a store that does not exist yet reads as. */
export function emptyStore(name: string, stateDir: string): Effect.Effect<Tables, StoreError, Scope> {
  return openEmpty.pipe(
    Effect.mapBoth({
      onSuccess: (sql) => tablesOn(queriesOn(sql, name), name, stateDir, false, FORMAT),
      onFailure: (error) => explain(name, error),
    }),
    Effect.provide(Reactivity.layer),
  )
}

type Queries = Pick<Database, "query" | "transaction">

function queriesOn(sql: SqlClient, name: string): Queries {
  return {
    query: <Row extends object>(statement: string, values: ReadonlyArray<string | number> = []) =>
      Effect.mapError(sql.unsafe<Row>(statement, values), (error) => explain(name, error)),
    transaction: (work) =>
      Effect.catchTag(sql.withTransaction(work), "SqlError", (error) => Effect.fail(explain(name, error))),
  }
}

function tablesOn(queries: Queries, name: string, stateDir: string, writable: boolean, format: number): Tables {
  const database: Database = {
    ...queries,
    shared: false,
    lease: soleLease(),
    coordination: null,
    secrets: [],
    name,
    stateDir,
    writable,
    format,
  }
  return makeTables(database, (table) => {
    const upsert = `INSERT INTO ${table} (key, body) VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET body = excluded.body`
    return {
      read: (keys) =>
        queries.query(`SELECT key, body FROM ${table} WHERE key IN (${"?,".repeat(keys.length - 1)}?)`, keys),
      write: ({ key, body }) => Effect.asVoid(queries.query(upsert, [key, body])),
    }
  })
}

type Opening = Effect.fn.Return<SqlClient, SqlError | StoreError, Scope | Reactivity.Reactivity>

const openToWrite = Effect.fnUntraced(function* (path: string): Opening {
  yield* Effect.try({
    try: () => mkdirSync(dirname(path), { recursive: true }),
    catch: (error) => new StoreError({ message: `Cannot make the folder for the store ${path}: ${messageOf(error)}` }),
  })
  const sql = yield* SqliteClient.make({ filename: path, disableWAL: true })
  yield* readFormat(sql, path)
  yield* waitForTurn(path)
  // NORMAL survives a killed process. Only a power cut can lose the last commits, and it cannot damage the file.
  yield* sql`PRAGMA journal_mode = WAL`
  yield* sql`PRAGMA synchronous = NORMAL`
  yield* migrate(sql, yield* readFormat(sql, path))
  return sql
})

const openToRead = Effect.fnUntraced(function* (path: string): Opening {
  if (existsSync(path)) {
    const sql = yield* SqliteClient.make({ filename: path, disableWAL: true })
    yield* sql`PRAGMA query_only = ON`
    if ((yield* readFormat(sql, path)) > 0) return sql
  }
  return yield* openEmpty
})

const openEmpty = Effect.tap(SqliteClient.make({ filename: ":memory:", disableWAL: true }), (sql) => migrate(sql, 0))

/**
 * Two runs on one store would each pay for the same calls, so the second waits. The lock is a transaction on a side
 * file, which the system releases however the process ends.
 */
const waitForTurn = Effect.fnUntraced(function* (path: string) {
  const emit = yield* Progress
  const lock = yield* openLock(path)
  for (let tries = 1; !(yield* take(lock)); tries++) {
    if (tries === 5) emit({ type: "notice", message: `Another run is using ${path}. Waiting for it to end.` })
    yield* Effect.sleep("100 millis")
  }
})

/** Whether a run holds the store now. */
export function isInUse(path: string): Effect.Effect<boolean> {
  return Effect.gen(function* () {
    if (!existsSync(path) || !existsSync(lockPath(path))) return false
    return !(yield* take(yield* openLock(path)))
  }).pipe(
    Effect.scoped,
    Effect.provide(Reactivity.layer),
    Effect.orElseSucceed(() => false),
  )
}

export function readActivity(path: string): Effect.Effect<StoreActivity> {
  return Effect.map(isInUse(path), (live) => ({
    live,
    state: [live, ...[path, `${path}-wal`].map((file) => existsSync(file) && statSync(file).mtimeMs)].join(),
  }))
}

function lockPath(path: string): string {
  return `${realpathSync(path)}.lock`
}

function openLock(path: string): Effect.Effect<SqlClient, SqlError, Scope | Reactivity.Reactivity> {
  return SqliteClient.make({ filename: lockPath(path), disableWAL: true, busyTimeout: 0 })
}

function take(lock: SqlClient): Effect.Effect<boolean, SqlError> {
  return lock`PRAGMA journal_mode = MEMORY`.pipe(
    Effect.andThen(lock`BEGIN IMMEDIATE`),
    Effect.as(true),
    Effect.catchIf(
      (error) => error.reason._tag === "LockTimeoutError",
      () => Effect.succeed(false),
    ),
  )
}

/** SQLite's primary result codes, for the failures that a user can act on. */
const ADVICE: Readonly<Record<number, string>> = {
  5: "another program has locked it",
  8: "it cannot be written; check its permissions and its folder's",
  10: "the disk gave an error or is full; what was committed is kept, so free some space and run again",
  11: "the file is damaged; restore it from a copy",
  13: "the disk is full; what was committed is kept, so free some space and run again",
  14: "it cannot be opened; check its permissions and its folder's",
  26: "it is not a SQLite database, or its start is damaged",
}

function explain(path: string, error: SqlError): StoreError {
  return explainCause(path, error.reason.cause)
}

function explainCause(path: string, cause: unknown): StoreError {
  const code = typeof cause === "object" && cause !== null && "errcode" in cause ? Number(cause.errcode) & 0xff : 0
  return new StoreError({ message: `Cannot use the store ${path}: ${ADVICE[code] ?? messageOf(cause)}.` })
}
