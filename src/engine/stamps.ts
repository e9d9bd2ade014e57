/**
 * Tells which code of a user's function made a record. Each record is stamped with its code's lineage. An edit begins a
 * new lineage, and a change in the data that the function holds does not.
 */
import * as Effect from "effect/Effect"
import type { StoreError } from "../domain/errors.ts"
import { digest } from "../domain/json.ts"
import { lastCodeKey, sourceKey } from "../domain/keys.ts"
import type { CodeStamp } from "../domain/trial.ts"
import { functionsOf, type Watched } from "../experiment/code/watched.ts"
import type { Study } from "../experiment/study.ts"
import { Store } from "../store/store.ts"

export interface Stamp extends CodeStamp {
  /** Whether records of store format 1, which have no stamp, are this code's. */
  readonly asReleased: boolean
}

export interface Stamped {
  readonly watched: Watched
  readonly stamp: Stamp
}

/** By the tool, verifier, environment, strategy or runtime. Built-ins have none. */
export type Stamps = ReadonlyMap<object, Stamped>

/** The functions that this process has run under, by the digest of their parts at that time. */
const seenHere = new Map<string, ReadonlyArray<unknown>>()

export const stampsOf = Effect.fnUntraced(function* (study: Study): Effect.fn.Return<Stamps, StoreError, Store> {
  const store = yield* Store
  const { watched: all, sources, fingerprint } = study.code
  const stamps = new Map<object, Stamped>()
  for (const watched of all) {
    const { kind, suite, declared, parts } = watched
    const edition = digest(parts)
    const lastKey = lastCodeKey(study.experiment.name, suite, kind, declared.name, declared.version)
    const last = yield* store.last_code.get(lastKey)
    const text = digest(withoutLayout(declared.source ?? ""))
    const isUnedited = (before: NonNullable<typeof last>): boolean => {
      const functions = seenHere.get(before.edition)
      if (functions !== undefined) return digest(fingerprint(functions)?.parts) === edition
      return before.sources === sources && before.text === text
    }
    const known = yield* store.editions.get(edition)
    const lineage = known?.lineage ?? (last !== undefined && isUnedited(last) ? last.lineage : edition)
    if (known === undefined) yield* store.editions.put(edition, { lineage, parts })
    yield* store.last_code.put(lastKey, { edition, lineage, sources, text })
    if (store.database.writable && declared.functions !== undefined) seenHere.set(edition, functionsOf(declared))
    const released = yield* store.sources.get(sourceKey(suite, kind, declared.name, declared.version))
    const asReleased = released === undefined || released === text
    stamps.set(watched.of, { watched, stamp: { id: digest([edition, watched.inputs]), lineage, asReleased } })
  }
  return stamps
})

const TOKEN = /\/\/.*|\/\*[^]*?\*\/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\[^]|[^`\\])*`|[\w$]+|\S/g
const IMPORTED = /\(0, ?_[\w$]+\.([\w$]+)\)|(?<![\w$.])_[\w$]+\.(?=[\w$])/g

/** A function's text without what a loader or a formatter can change. Store format 1 kept only a digest of this. */
export function withoutLayout(source: string): string {
  const tokens = source.replace(IMPORTED, "$1").match(TOKEN) ?? []
  return tokens
    .filter((token) => !/^(?:\/[/*]|[(),;]$)/.test(token))
    .join(" ")
    .replaceAll("'", '"')
}
