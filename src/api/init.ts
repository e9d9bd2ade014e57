import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { existsSync } from "node:fs"
import { mkdir, writeFile } from "node:fs/promises"
import { dirname, join } from "node:path"
import { InputError, messageOf } from "../domain/errors.ts"
import { type ProviderName, PROVIDERS, scaffold } from "./scaffold.ts"
import { attempt, type Failure } from "./attempt.ts"
import { checkOptions } from "./source.ts"

export interface InitOptions {
  /** Whose models the experiment declares. The default, `local`, needs no key. */
  readonly provider?: ProviderName | undefined
}

/** Writes a project to start from, and gives the paths of its files. It replaces nothing. */
export const init = Effect.fn("init")(function* (
  folder: string = ".",
  options: InitOptions = {},
): Effect.fn.Return<ReadonlyArray<string>, Failure> {
  yield* checkOptions("init", { provider: Schema.optional(Schema.Literals(PROVIDERS)) }, options)
  const files = [...scaffold(options.provider ?? "local")]
    .map(([path, text]) => [join(folder, path), text] as const)
    .filter(([path]) => !(path.endsWith(".gitignore") && existsSync(path)))
  const taken = files.find(([path]) => existsSync(path))
  if (taken !== undefined)
    return yield* InputError.at(taken[0], "this exists already, so nothing was written; name a new folder")
  for (const [path, text] of files) {
    yield* attempt(() =>
      mkdir(dirname(path), { recursive: true })
        .then(() => writeFile(path, text, { flag: "wx" }))
        .catch((error: unknown) => Promise.reject(InputError.at(path, `cannot write it: ${messageOf(error)}`))),
    )
  }
  return files.map(([path]) => path)
})
