/** The bundled command, built in a copy of the checkout. */
import { appendFileSync, cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll, expect, it } from "vitest"
import { ROOT, start } from "../support/cli.ts"
import { readCsv, tempDir } from "../support/world.ts"

const copy = mkdtempSync(join(tmpdir(), "crossharness-bundle-"))
afterAll(() => rmSync(copy, { recursive: true }))

async function node(cwd: string, ...args: string[]) {
  const { code, stdout, stderr } = await start(process.execPath, args, cwd).done
  expect(code, stderr).toBe(0)
  return stdout
}

const run = (cwd: string, ...args: string[]) => node(cwd, join(copy, "bin/crossharness.js"), ...args)

/** Node itself loads this file, and would resolve its import to the plain build. */
const EXPERIMENT = `
  import * as Effect from "effect/Effect"
  import { defineExperiment, defineMatrix, defineModel, defineSuite, effects, ModelError, strategies } from "crossharness"
  console.log(import.meta.resolve("crossharness"), process.execArgv.join(" "))
  let failed = false
  const agent = defineModel({ id: "agent", version: 1, complete() {
    if (failed) return "yes"
    failed = true
    throw new ModelError({ reason: "server", message: "try again" })
  } })
  const tasks = [1, 2, 3, 4].map((n) => ({ input: "Question " + n, expected: "yes" }))
  const experiment = defineExperiment({
    name: "e",
    matrix: defineMatrix({ agents: [agent], evolvers: [agent] }),
    suites: [defineSuite({ name: "s", tasks })],
    strategy: strategies.batch({ batchSize: 2 }),
  })
  console.log("cells", (await Effect.runPromise(effects.plan(experiment))).cells.length)
  export default experiment`

function project() {
  const dir = tempDir({ "experiment.mjs": EXPERIMENT })
  mkdirSync(join(dir, "node_modules"))
  symlinkSync(copy, join(dir, "node_modules/crossharness"))
  symlinkSync(join(ROOT, "node_modules/effect"), join(dir, "node_modules/effect"))
  return dir
}

it("serves a user's file its own copy, reports as the source does, and gives way to an edit", async () => {
  for (const part of ["bin", "scripts", "src", "package.json", "tsconfig.json", "tsconfig.build.json"])
    cpSync(join(ROOT, part), join(copy, part), { recursive: true })
  symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"))
  await node(copy, "scripts/compile.js")
  expect(readFileSync(join(copy, "dist/bundle/LICENSES.txt"), "utf8")).toMatch(/^# effect .*\n\nMIT License/m)

  const dir = project()
  expect(await run(dir, "run", "experiment.mjs")).toMatch(/dist\/bundle\/index.js --min-semi-space-size.*\ncells 2\n/)
  // The error was retried, so it was of the class that the engine catches.
  expect(readCsv(join(dir, "reports/e/cells.csv")).map(({ scored }) => scored)).toEqual(["4", "4"])

  appendFileSync(join(copy, "src/index.ts"), "\n")
  expect(await run(dir, "report", "experiment.mjs", "--out", "again")).toContain("src/index.ts")
  const page = (folder: string) => readFileSync(join(dir, folder, "report.html"), "utf8")
  expect(page("reports/e")).toContain("<svg")
  expect(page("again")).toBe(page("reports/e"))
})
