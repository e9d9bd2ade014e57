/** What the first argument of `models.local` names. */
import { statSync } from "node:fs"
import { resolve } from "node:path"
import { InputError } from "../../domain/errors.ts"

export interface HubSource {
  readonly kind: "hub"
  readonly repository: string
  readonly revision: string
  /** A GGUF in the repository. Without one, the repository holds a safetensors model. */
  readonly file: string | undefined
}
export type WeightsSource = HubSource | { readonly kind: "file" | "folder"; readonly path: string }

/** No part starts with a dot, so none can climb out of the cache. */
const PART = String.raw`\w[\w.+-]{0,199}`
const HUB_NAME = new RegExp(
  String.raw`^(?<repository>${PART}/${PART})(?<!\.gguf)(?:@(?<revision>${PART}))?(?:/(?<file>(?:${PART}/){0,8}${PART}\.gguf))?$`,
)

/** A path that exists wins over a Hugging Face name. Throws an `InputError`. */
export function locate(source: string, baseDir: string): WeightsSource {
  if (/-\d{5}-of-\d{5}\.gguf$/.test(source)) {
    throw InputError.at(source, "a GGUF in several parts is not supported; join them with llama-gguf-split --merge")
  }
  const path = resolve(baseDir, source)
  const found = statSync(path, { throwIfNoEntry: false })
  if (found !== undefined) return { kind: found.isDirectory() ? "folder" : "file", path }
  const { repository, revision = "main", file } = HUB_NAME.exec(source)?.groups ?? {}
  if (repository !== undefined) return { kind: "hub", repository, revision, file }
  throw InputError.at(
    source,
    `there is no file or folder ${path}, and this is not a Hugging Face name (owner/name or owner/name/file.gguf)`,
  )
}

export function isGguf(source: WeightsSource): boolean {
  return source.kind === "hub" ? source.file !== undefined : source.kind === "file"
}
