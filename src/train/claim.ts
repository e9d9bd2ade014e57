/** A training replaces files in its folder, so the folder must be its own, and only one run may be in it. */
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs"
import { hostname } from "node:os"
import { join } from "node:path"
import { InputError, messageOf } from "../domain/errors.ts"
import { codeOf } from "../files/text.ts"

const MARK = ".crossharness-training"
const OURS = ["data", "sft", "rl", "harness", "report", "times.json"]

export function claimFolder(out: string): Effect.Effect<unknown, InputError, Scope> {
  const lock = join(out, ".lock")
  const refuse = (cause: string): InputError => InputError.at("--out", cause)
  const claim = (): void => {
    if (existsSync(out) && !statSync(out).isDirectory()) throw refuse(`${out} is a file, and a training needs a folder`)
    mkdirSync(out, { recursive: true })
    const foreign = existsSync(join(out, MARK)) ? undefined : readdirSync(out).find((name) => OURS.includes(name))
    if (foreign !== undefined)
      throw refuse(`${join(out, foreign)} is not a training's, and would be replaced. Name another folder`)
    writeFileSync(join(out, MARK), "")
    if (existsSync(lock)) {
      const [pid, host] = readFileSync(lock, "utf8").split(" ")
      if (host === hostname() && isRunning(Number(pid)))
        throw refuse(`process ${pid} is training in ${out}. Wait for it, or remove ${lock} if that is another program`)
      rmSync(lock, { force: true })
    }
    writeFileSync(lock, `${process.pid} ${hostname()}`, { flag: "wx" })
  }
  return Effect.acquireRelease(
    Effect.try({
      try: claim,
      catch: (error) => (error instanceof InputError ? error : refuse(`cannot write to ${out}: ${messageOf(error)}`)),
    }),
    () => Effect.sync(() => rmSync(lock, { force: true })),
  )
}

function isRunning(pid: number): boolean {
  try {
    return pid > 0 && process.kill(pid, 0)
  } catch (error) {
    return codeOf(error) === "EPERM"
  }
}
