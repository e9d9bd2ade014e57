import { mkdirSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"
import { onTestFinished } from "vitest"
import type { OpenOptions } from "../../src/domain/environment.ts"
import type { Session } from "../../src/domain/model.ts"
import { removeTree } from "../../src/sandbox/scratch.ts"

export const signal = new AbortController().signal
export const session: Session = { baseDir: "/", signal, notice() {}, progress() {} }

/** A folder with these files, which lasts for one test. */
export function folderWith(files: Record<string, string> = {}): string {
  const folder = mkdtempSync(join(tmpdir(), "crossharness-sandbox-"))
  onTestFinished(() => removeTree(folder))
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true })
    writeFileSync(join(folder, path), text, { mode: text.startsWith("#!") ? 0o755 : 0o644 })
  }
  return folder
}

export function stageWith(parts: Partial<OpenOptions>): OpenOptions {
  const task = { id: "t", input: "Do it." }
  return {
    task,
    key: "key",
    actions: 0,
    skills: new Map(),
    purpose: "trial",
    stateDir: folderWith(),
    session,
    ...parts,
  }
}

/** A `sleep` command that no other process on the machine has, and a count of those that run. */
export function sleeper(): { command: string; count: () => number } {
  const seconds = `300.${String(Math.random()).slice(2, 12)}`
  const isOurs = (pid: string) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8") === `sleep\0${seconds}\0`
    } catch {
      return false
    }
  }
  return { command: `sleep ${seconds}`, count: () => readdirSync("/proc").filter(isOurs).length }
}
