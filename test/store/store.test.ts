import * as Effect from "effect/Effect"
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { DatabaseSync } from "node:sqlite"
import { describe, expect, it } from "vitest"
import { tempDir } from "../support/world.ts"
import { storeContract, using } from "./contract.ts"

function newPlace() {
  const dir = tempDir()
  const store = join(dir, "deep/store.db")
  const sql = (statement: string) => {
    using database = new DatabaseSync(store)
    return String(Object.values(database.prepare(statement).get() ?? {})[0])
  }
  return { store, sql, contents: () => (existsSync(store) ? readFileSync(store, "latin1") : readdirSync(dir)) }
}

describe("a store on SQLite", () => {
  storeContract(newPlace)

  it.each<[string, (path: string) => unknown, RegExp]>([
    ["a file that is no database", (path) => writeFileSync(path, "id,input\n".repeat(200)), /not a SQLite database/],
    ["a cut file", (path) => writeFileSync(path, readFileSync(path).subarray(0, 5000)), /damaged/],
  ])("refuses %s with the cause, and leaves it as it is", async (_what, spoil, message) => {
    const { store, contents } = newPlace()
    await using(store, "write", ({ seals }) => seals.put("key", []))
    spoil(store)
    const before = contents()
    for (const access of ["read", "write"] as const) {
      await expect(using(store, access, ({ seals }) => seals.get("key"))).rejects.toMatchObject({
        _tag: "StoreError",
        message: expect.stringMatching(message),
      })
    }
    expect(contents()).toBe(before)
  })

  it("says that it is full, and keeps what was committed", async () => {
    const { store } = newPlace()
    const committed: string[] = []
    const filling = using(store, "write", ({ database, sources }) => {
      const put = Effect.suspend(() => {
        const key = `k${committed.length}`
        return Effect.map(sources.put(key, "x".repeat(10_000)), () => committed.push(key))
      })
      return Effect.andThen(database.query("PRAGMA max_page_count = 200"), Effect.forever(put))
    })
    await expect(filling).rejects.toMatchObject({ _tag: "StoreError", message: expect.stringMatching(/disk is full/) })
    expect(committed.length).toBeGreaterThan(10)
    expect((await using(store, "write", ({ sources }) => sources.getAll(committed))).size).toBe(committed.length)
  })
})
