import { statSync } from "node:fs"
import { join } from "node:path"
import { DatabaseSync } from "node:sqlite"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { expect, it, onTestFinished } from "vitest"
import { messageOf, StoreError } from "../../src/domain/errors.ts"
import { openWriter } from "../../src/store/sqlite-writer.ts"
import { tempDir } from "../support/world.ts"

const ADD = "INSERT INTO t VALUES (?)"
const ALL = { concurrency: "unbounded" } as const

/** A writer, and what a second connection sees. */
function environmentSession() {
  const path = join(tempDir(), "store.db")
  const other = new DatabaseSync(path)
  onTestFinished(() => other.close())
  other.exec("PRAGMA journal_mode = WAL; CREATE TABLE t (n INTEGER PRIMARY KEY)")
  const open = openWriter(path, (thrown) => new StoreError({ message: messageOf(thrown) }))
  return {
    using: <A, E>(work: (writer: Effect.Success<typeof open>) => Effect.Effect<A, E>) =>
      Effect.runPromise(Effect.scoped(Effect.flatMap(open, work))),
    committed: () =>
      other
        .prepare("SELECT n FROM t")
        .all()
        .map(({ n }) => n),
    logBytes: () => statSync(`${path}-wal`).size,
  }
}

it("commits many writes at once, and each before it returns", async () => {
  const { using, committed, logBytes } = environmentSession()
  const numbers = Array.from({ length: 100 }, (_, i) => i)
  const seen = await using(({ query }) =>
    Effect.forEach(numbers, (n) => Effect.map(query(ADD, [n]), () => committed().includes(n)), ALL),
  )
  expect(seen).not.toContain(false)
  // A commit each would add a page each.
  expect(logBytes()).toBeLessThan(10 * 4096)
})

it("fails only the write that is at fault", async () => {
  const { using, committed } = environmentSession()
  const results = await using(({ query }) => Effect.forEach([1, 1, 2], (n) => Effect.isSuccess(query(ADD, [n])), ALL))
  expect([results, committed()]).toEqual([
    [true, false, true],
    [1, 2],
  ])
})

it("commits a write that was interrupted as the store closed", async () => {
  const { using, committed } = environmentSession()
  await using(({ query }) =>
    Effect.flatMap(Effect.forkChild(query(ADD, [1]), { startImmediately: true }), Fiber.interrupt),
  )
  expect(committed()).toEqual([1])
})

it("keeps other reads and writes out of a transaction that fails", async () => {
  const { using, committed } = environmentSession()
  const [, , read] = await using(({ query, transaction }) => {
    const doomed = query(ADD, [1]).pipe(Effect.andThen(Effect.sleep(5)), Effect.andThen(query(ADD, [1])))
    return Effect.all([Effect.ignore(transaction(doomed)), query(ADD, [2]), query("SELECT n FROM t WHERE n = 1")], ALL)
  })
  expect([read, committed()]).toEqual([[], [2]])
})
