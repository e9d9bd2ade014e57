/** Harnesses in the store. Versions share the files that they have in common. */
import * as Effect from "effect/Effect"
import { StoreError } from "../domain/errors.ts"
import type { Files } from "../domain/files.ts"
import { contentKey } from "../domain/keys.ts"
import { Store } from "./store.ts"

export const saveFiles = Effect.fnUntraced(function* (
  id: string,
  files: Files,
): Effect.fn.Return<void, StoreError, Store> {
  const store = yield* Store
  if ((yield* store.harnesses.get(id)) !== undefined) return
  const listing: Array<readonly [string, string]> = []
  for (const [path, file] of files) {
    const content = typeof file === "string" ? file : { base64: Buffer.from(file).toString("base64") }
    const key = contentKey(content)
    yield* store.contents.put(key, content)
    listing.push([path, key])
  }
  yield* store.harnesses.put(id, listing)
})

export const loadFiles = Effect.fnUntraced(function* (id: string): Effect.fn.Return<Files | null, StoreError, Store> {
  const store = yield* Store
  const listing = yield* store.harnesses.get(id)
  if (listing === undefined) return null
  const contents = yield* store.contents.getAll(listing.map(([, key]) => key))
  const files = new Map<string, string | Uint8Array>()
  for (const [path, key] of listing) {
    const content = contents.get(key)
    if (content === undefined) {
      return yield* new StoreError({ message: `The store is damaged: harness ${id} has lost its file ${path}.` })
    }
    files.set(path, typeof content === "string" ? content : new Uint8Array(Buffer.from(content.base64, "base64")))
  }
  return files
})
