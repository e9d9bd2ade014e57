import { spawn } from "node:child_process"
import { once } from "node:events"
import { fileURLToPath } from "node:url"
import { onTestFinished } from "vitest"

export const ROOT = fileURLToPath(new URL("../..", import.meta.url))
export const BIN = `${ROOT}bin/crossharness.js`

/** Starts a program with none of the keys of whoever runs the tests. */
export function start(command: string, args: string[], cwd: string, env: Record<string, string> = {}) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/_API_KEY$|^FORCE_COLOR$|^npm_|^NODE_OPTIONS$/.test(name),
  )
  const child = spawn(command, args, {
    cwd,
    env: { ...Object.fromEntries(inherited), ...env },
    stdio: ["ignore", "pipe", "pipe"],
  })
  onTestFinished(() => void child.kill("SIGKILL"))
  const output = { stdout: "", stderr: "" }
  child.stdout.setEncoding("utf8").on("data", (text: string) => (output.stdout += text))
  child.stderr.setEncoding("utf8").on("data", (text: string) => (output.stderr += text))
  const done = once(child, "close").then(([code, signal]) => ({
    code: code as number | null,
    signal: signal as string | null,
    ...output,
  }))
  return { child, output, done }
}

export const startCli = (cwd: string, ...args: string[]) => start(process.execPath, [BIN, ...args], cwd)
export const cli = (cwd: string, ...args: string[]) => startCli(cwd, ...args).done
