/** Watches users' functions for a change of code that came with no new version. */
import * as Effect from "effect/Effect"
import type { StoreError } from "../domain/errors.ts"
import { digest } from "../domain/json.ts"
import { sourceKey } from "../domain/keys.ts"
import type { Versioned } from "../domain/task.ts"
import type { Study } from "../experiment/study.ts"
import { Store } from "../store/store.ts"

interface Watched extends Pick<Versioned, "name" | "version"> {
  readonly kind: string
  readonly key: string
  readonly code: string
}

const TOKEN = /\/\/.*|\/\*[^]*?\*\/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\[^]|[^`\\])*`|[\w$]+|\S/g
/** How loaders reach an imported name: `(0, _fs.readFile)` or `_fs.readFile`. */
const IMPORTED = /\(0, ?_[\w$]+\.([\w$]+)\)|(?<![\w$.])_[\w$]+\.(?=[\w$])/g

/** A function's text without what a loader, a formatter or a comment can change. */
export function essenceOf(source: string): string {
  const tokens = source.replace(IMPORTED, "$1").match(TOKEN) ?? []
  return tokens
    .filter((token) => !/^(?:\/[/*]|[(),;]$)/.test(token))
    .join(" ")
    .replaceAll("'", '"')
}

function watched({ experiment, cells }: Study): ReadonlyArray<Watched> {
  const watch = (owner: string, kind: string, { name, version, source }: Versioned): ReadonlyArray<Watched> =>
    source === null
      ? []
      : [{ kind, name, version, key: sourceKey(owner, kind, name, version), code: digest(essenceOf(source)) }]
  return [
    ...experiment.suites.flatMap(({ name, tools, verifier, environment }) => [
      ...tools.flatMap((tool) => watch(name, "tool", tool)),
      ...watch(name, "verifier", verifier),
      ...(environment === undefined ? [] : watch(name, "environment", environment)),
    ]),
    ...[...new Set(cells.flatMap(({ strategy }) => strategy ?? []))].flatMap((strategy) =>
      watch("", "strategy", strategy),
    ),
  ]
}

/** Gives a warning for each function whose code is not what it was when its version first ran. */
export const checkSources = Effect.fnUntraced(function* (
  study: Study,
): Effect.fn.Return<ReadonlyArray<string>, StoreError, Store> {
  const { sources } = yield* Store
  const warnings = new Set<string>()
  for (const { kind, name, version, key, code } of watched(study)) {
    const first = yield* sources.get(key)
    if (first === undefined) yield* sources.put(key, code)
    else if (first !== code) {
      warnings.add(
        `The code of the ${kind} "${name}" has changed, but its version is still "${version}", so results of the old code are still used. If it behaves differently, give it a new version; if not, run with --accept-code.`,
      )
    }
  }
  return [...warnings]
})

export function acceptSources(study: Study): Effect.Effect<void, StoreError, Store> {
  return Store.use(({ sources }) =>
    Effect.forEach(watched(study), ({ key, code }) => sources.put(key, code), { discard: true }),
  )
}
