/** The files of a training's folder. A crash leaves each as it was or as it should be. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { existsSync, readdirSync } from "node:fs"
import { mkdir, readFile, rename, writeFile } from "node:fs/promises"
import { dirname, join } from "node:path"
import { messageOf, StoreError } from "../domain/errors.ts"
import { parseJson } from "../domain/json.ts"

export function onDisk<A>(path: string, action: () => Promise<A>): Effect.Effect<A, StoreError> {
  return Effect.uninterruptible(
    Effect.tryPromise({ try: action, catch: (error) => new StoreError({ message: `${path}: ${messageOf(error)}` }) }),
  )
}

export function writeWhole(path: string, text: string | Iterable<string>): Effect.Effect<void, StoreError> {
  return onDisk(path, async () => {
    await mkdir(dirname(path), { recursive: true })
    await writeFile(`${path}.partial`, text)
    await rename(`${path}.partial`, path)
  })
}

export function writeRecord(path: string, record: unknown): Effect.Effect<void, StoreError> {
  return writeWhole(path, `${JSON.stringify(record, null, 2)}\n`)
}

/** Null if there is no such file. */
export const readRecord = Effect.fnUntraced(function* <S extends Schema.Decoder<unknown>>(
  path: string,
  schema: S,
): Effect.fn.Return<S["Type"] | null, StoreError> {
  if (!existsSync(path)) return null
  const decoded = Schema.decodeUnknownOption(schema)(parseJson(yield* onDisk(path, () => readFile(path, "utf8"))))
  return decoded._tag === "Some" ? decoded.value : yield* damaged(path)
})

export function damaged(path: string): StoreError {
  const fix = "Restore it, or name another folder with --out; what is in the store is not paid for again"
  return new StoreError({ message: `${path}: this record of the training is damaged or lost. ${fix}.` })
}

/** The step of a stage's newest whole checkpoint, or 0. */
export function lastCheckpoint(stage: string): number {
  const root = join(stage, "checkpoints")
  const whole = (existsSync(root) ? readdirSync(root) : []).filter((name) => existsSync(join(root, name, "complete")))
  return Math.max(0, ...whole.map((name) => Number(/^checkpoint-(\d+)$/.exec(name)?.[1] ?? 0)))
}
