/** Patterns as Docker reads them. Unlike a shell's, they match names that start with a dot. */
import { posix } from "node:path"
import { SandboxError } from "../sandbox.ts"

const TOKEN = /\*\*\/|\*\*|\*|\?|\[\^?(?:\\.|[^\]\\])+\]|\\?./gs
const WILD: Readonly<Record<string, string>> = { "**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]" }

/** A path from the top of a context, which `..` cannot leave. The top itself is the empty string. */
export function fromTop(path: string): string {
  return posix.resolve("/", path).slice(1)
}

export function isWithin(path: string, folder: string): boolean {
  return folder === "" || path === folder || path.startsWith(`${folder}/`)
}

export function hasWildcard(pattern: string): boolean {
  return /[*?[]/.test(pattern)
}

/** Matches the paths that `pattern` names, and everything inside them. */
export function matcher(pattern: string): RegExp {
  const source = pattern.replace(TOKEN, (token) => {
    if (token in WILD) return WILD[token]!
    return token.length > 2 ? token : token.at(-1)!.replace(/[$()*+.?[\\\]^{|}]/, "\\$&")
  })
  try {
    return new RegExp(pattern === "" ? "" : `^${source}(?:/|$)`, "s")
  } catch {
    throw new SandboxError(`the pattern ${JSON.stringify(pattern)} is not valid`)
  }
}

/** Whether a `.dockerignore` leaves a path out. The last line that matches decides. */
export function ignorer(text: string): (path: string) => boolean {
  const rules = text
    .split("\n")
    .filter((line) => !line.startsWith("#"))
    .map((line) => line.trim())
    .map((line) => ({ keeps: line.startsWith("!"), pattern: fromTop(line.replace(/^!\s*/, "")) }))
    .filter(({ pattern }) => pattern !== "")
    .map(({ keeps, pattern }) => ({ keeps, test: matcher(pattern) }))
  return (path) => rules.findLast(({ test }) => test.test(path))?.keeps === false
}
