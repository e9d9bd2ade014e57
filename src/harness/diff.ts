import type { Files } from "../domain/files.ts"
import { diffLibrary } from "../files/lazy.ts"

/** The search for a shortest diff is quadratic. Beyond this many changed lines, the file is shown as replaced whole. */
const MOST_CHANGED_LINES = 2000

export interface FileChange {
  readonly path: string
  readonly change: "added" | "removed" | "changed"
  /** A unified diff with `a/` and `b/` prefixes, or one line for a file that is not text. */
  readonly patch: string
}

/** The files that differ, in path order. */
export function diffFiles(before: Files, after: Files): ReadonlyArray<FileChange> {
  return [...new Set([...before.keys(), ...after.keys()])].sort().flatMap((path): FileChange[] => {
    const old = before.get(path)
    const now = after.get(path)
    if (old === now || (old !== undefined && now !== undefined && Buffer.from(old).equals(Buffer.from(now)))) return []
    const change = old === undefined ? "added" : now === undefined ? "removed" : "changed"
    const from = old === undefined ? "/dev/null" : `a/${path}`
    const to = now === undefined ? "/dev/null" : `b/${path}`
    if (typeof old === "object" || typeof now === "object") {
      return [{ path, change, patch: `Binary files ${from} and ${to} differ\n` }]
    }
    return [{ path, change, patch: `--- ${from}\n+++ ${to}\n${hunks(old ?? "", now ?? "")}` }]
  })
}

function hunks(old: string, now: string): string {
  const options = { context: 3, maxEditLength: MOST_CHANGED_LINES }
  const { formatPatch, structuredPatch, OMIT_HEADERS } = diffLibrary()
  const patch = structuredPatch("", "", old, now, undefined, undefined, options)
  if (patch !== undefined) return patch.hunks.length === 0 ? "" : formatPatch(patch, OMIT_HEADERS)
  const removed = wholeFile(old, "-")
  const added = wholeFile(now, "+")
  return `@@ ${removed.range} ${added.range} @@\n${removed.lines}${added.lines}`
}

function wholeFile(text: string, sign: "-" | "+"): { range: string; lines: string } {
  if (text === "") return { range: `${sign}0,0`, lines: "" }
  const lines = text.replace(/\n$/, "").split("\n")
  const ending = text.endsWith("\n") ? "" : "\\ No newline at end of file\n"
  return { range: `${sign}1,${lines.length}`, lines: lines.map((line) => `${sign}${line}\n`).join("") + ending }
}
