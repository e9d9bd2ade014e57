/** A copy of what release 0.1.0 stored, with its models at a server of the test's own. */
import { cpSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { brotliDecompressSync } from "node:zlib"
import { onTestFinished, vi } from "vitest"
import { ROOT } from "./cli.ts"
import { startServer } from "./server.ts"
import { readCsv, tempDir } from "./world.ts"

/** Intervals and verdicts may be corrected, and these may not. */
const FACTS =
  /^(suite|strategy|agent|evolver|source_agent|control|planned|scored|pass_rate|mean_score|gain|pairs|offered|loaded_trials|judged|skill_load_rate|following_rate|(\w+_)?cost_usd|n_(passed|failed|limit|no_answer|pending))$/

export const factsIn = (path: string) =>
  readCsv(path).map((row) => Object.fromEntries(Object.entries(row).filter(([column]) => FACTS.test(column))))

export async function released(
  name: "options" | "defaults",
  script: Parameters<typeof startServer>[0] = () => "no idea",
) {
  const dir = tempDir()
  cpSync(join(ROOT, "test/fixtures/released", name), dir, { recursive: true })
  const store = join(dir, "store.db")
  writeFileSync(store, brotliDecompressSync(readFileSync(`${store}.br`)))
  const server = await startServer(script)
  const env = {
    MODEL_URL: server.url,
    MODEL_ORIGIN: new URL(server.url).origin,
    OPENAI_API_KEY: "dummy",
    ANTHROPIC_API_KEY: "dummy",
  }
  for (const [key, value] of Object.entries(env)) vi.stubEnv(key, value)
  onTestFinished(() => void vi.unstubAllEnvs())
  const out = join(dir, "out")
  return {
    server,
    at: (file: string) => join(dir, file),
    options: { store, out },
    reported: () => factsIn(join(out, "cells.csv")),
  }
}
