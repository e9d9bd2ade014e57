import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join, relative } from "node:path"
import { expect, onTestFinished } from "vitest"
import { InputError } from "../../src/domain/errors.ts"

/** A folder with these files, removed when the test ends. */
export function scratch(files: Record<string, string | Uint8Array> = {}): string {
  const folder = mkdtempSync(join(tmpdir(), "crossharness-"))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true })
    writeFileSync(join(folder, path), content)
  }
  return folder
}

/** The text of every file under a folder, by its path from there, in order. */
export function contentsOf(folder: string): Record<string, string> {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile())
  const paths = files.map(({ parentPath, name }) => join(parentPath, name)).sort()
  return Object.fromEntries(paths.map((path) => [relative(folder, path), readFileSync(path, "utf8")]))
}

/** The message of the `InputError` that an action ends in. */
export async function refusal(action: Promise<unknown> | (() => unknown)): Promise<string> {
  const thrown: unknown = await Promise.resolve()
    .then(() => (typeof action === "function" ? action() : action))
    .then(
      () => "nothing was thrown",
      (error: unknown) => error,
    )
  expect(thrown).toBeInstanceOf(InputError)
  return (thrown as InputError).message
}

export function utf16(text: string): Buffer {
  return Buffer.from(`\uFEFF${text}`, "utf16le")
}
