import * as Effect from "effect/Effect"
import type { Secrets } from "../domain/secrets.ts"
import { TABLES } from "./records.ts"
import type { StoreTable, Tables } from "./store.ts"

/**
 * The store as an engine uses it. Secrets become placeholders on the way in and are restored on the way out, so that a
 * resumed run grades and sends what an unbroken one would.
 */
export function concealing(store: Tables, { any, conceal, reveal }: Secrets): Tables {
  if (!any) return store
  const wrap = (table: StoreTable<unknown>): StoreTable<unknown> => ({
    ...table,
    get: (key) => Effect.map(table.get(key), reveal),
    getAll: (keys) =>
      Effect.map(table.getAll(keys), (found) => new Map([...found].map(([key, value]) => [key, reveal(value)]))),
    put: (key, value) => table.put(key, conceal(value)),
  })
  const names = Object.keys(TABLES) as Array<keyof typeof TABLES>
  return { ...store, ...Object.fromEntries(names.map((name) => [name, wrap(store[name])])) }
}
