/**
 * The connection that a run writes through. A commit costs several times what a row does, so the writes of one turn of
 * the event loop share one. Each still returns only once it is committed, and no read sees it before that.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import * as Semaphore from "effect/Semaphore"
import { DatabaseSync, type StatementSync } from "node:sqlite"
import type { StoreError } from "../domain/errors.ts"
import type { Database } from "./store.ts"

const MOST_STATEMENTS = 200
/** A checkpoint blocks the process until the disk has synced, so the log grows to 16 MB before one, and not 4 MB. */
const SETTINGS =
  "PRAGMA busy_timeout = 5000; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -4000; PRAGMA wal_autocheckpoint = 4000"

const InTransaction = Context.Reference<boolean>("crossharness/sqlite/InTransaction", { defaultValue: () => false })

type Values = ReadonlyArray<string | number>
type Result = Effect.Effect<ReadonlyArray<object>, StoreError>

interface Waiting {
  readonly statement: string
  readonly values: Values
  readonly resume: (result: Result) => void
}

/** Opens the writer on a file that is already a store. `explain` turns what SQLite threw into an error. */
export const openWriter = Effect.fnUntraced(function* (
  path: string,
  explain: (thrown: unknown) => StoreError,
): Effect.fn.Return<Pick<Database, "query" | "transaction">, StoreError, Scope> {
  const attempt = <A>(action: () => A): Effect.Effect<A, StoreError> => Effect.try({ try: action, catch: explain })
  const db = yield* Effect.acquireRelease(
    attempt(() => new DatabaseSync(path)),
    (opened) => Effect.sync(() => opened.close()),
  )
  yield* attempt(() => db.exec(SETTINGS))

  const prepared = new Map<string, StatementSync>()
  function rowsOf(statement: string, values: Values): ReadonlyArray<object> {
    let ready = prepared.get(statement)
    if (ready === undefined) {
      if (prepared.size === MOST_STATEMENTS) prepared.clear()
      prepared.set(statement, (ready = db.prepare(statement)))
    }
    return ready.all(...values)
  }

  function resultOf(statement: string, values: Values): Result {
    try {
      return Effect.succeed(rowsOf(statement, values))
    } catch (thrown) {
      return Effect.fail(explain(thrown))
    }
  }

  function rollBack(): void {
    if (db.isTransaction) db.exec("ROLLBACK")
  }

  function commitAll(batch: ReadonlyArray<Waiting>): ReadonlyArray<Result> {
    let begun = false
    try {
      rowsOf("BEGIN IMMEDIATE", [])
      begun = true
      const results = batch.map(({ statement, values }) => Effect.succeed(rowsOf(statement, values)))
      rowsOf("COMMIT", [])
      return results
    } catch (thrown) {
      rollBack()
      // One write's failure must not lose the others, which may hold paid replies.
      return batch.map(({ statement, values }) => (begun ? resultOf(statement, values) : Effect.fail(explain(thrown))))
    }
  }

  const waiting: Array<Waiting> = []
  let transacting = false
  function flush(): void {
    if (transacting || waiting.length === 0 || !db.isOpen) return
    const batch = waiting.splice(0)
    for (const [index, result] of commitAll(batch).entries()) batch[index]!.resume(result)
  }
  // A write whose fiber was interrupted is still committed.
  yield* Effect.addFinalizer(() => Effect.sync(flush))

  const query = (statement: string, values: Values = []): Result =>
    Effect.withFiber((fiber) => {
      const isRead = /^\s*(SELECT|PRAGMA)\b/i.test(statement)
      if (!db.isOpen || (transacting ? fiber.getRef(InTransaction) : isRead)) return resultOf(statement, values)
      return Effect.callback((resume) => {
        if (waiting.push({ statement, values, resume }) === 1) setImmediate(flush)
      })
    })

  const turn = Semaphore.makeUnsafe(1)
  const begin = attempt(() => {
    db.exec("BEGIN IMMEDIATE")
    transacting = true
  })
  const end = Effect.sync(() => {
    transacting = false
    rollBack()
    setImmediate(flush)
  })
  const transaction = <A>(work: Effect.Effect<A, StoreError>): Effect.Effect<A, StoreError> => {
    const committed = Effect.tap(Effect.provideService(work, InTransaction, true), () =>
      attempt(() => db.exec("COMMIT")),
    )
    return turn.withPermit(
      Effect.acquireUseRelease(
        begin,
        () => committed,
        () => end,
      ),
    )
  }

  return { query: query as Database["query"], transaction }
})
