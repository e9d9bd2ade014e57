import { readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { importFile } from "../../src/experiment/load.ts"
import { refusal } from "../files/scratch.ts"
import { tempDir, writeFiles } from "../support/world.ts"

/** The statement that each file under test starts with. It leaves one mark each time it runs. */
const MARK = 'process.getBuiltinModule("fs").appendFileSync(LOG, "x");'
const THROWS = `${MARK}\nthrow new Error("stop")\n`

function project(files: Record<string, string>) {
  const dir = tempDir({ log: "" })
  const log = join(dir, "log")
  for (const [name, text] of Object.entries(files))
    writeFiles(dir, { [name]: text.replace("LOG", JSON.stringify(log)) })
  return { main: join(dir, Object.keys(files)[0]!), runs: () => readFileSync(log, "utf8").length }
}

describe("a file that throws runs once", () => {
  it.each<Record<string, string>>([
    { "a.mjs": THROWS },
    { "a.cjs": THROWS },
    { "a.js": THROWS },
    { "a.ts": THROWS },
    { "a.js": THROWS, "package.json": '{ "type": "module" }' },
    { "a.mjs": `import "crossharness"; ${THROWS}` },
    { "a.cjs": `${MARK} require("crossharness")\nthrow new Error("stop")` },
    { "a.mjs": `${MARK} await import("crossharness")\nthrow new Error("stop")` },
    { "a.mjs": `${MARK} await null\nthrow new SyntaxError("stop")` },
    { "a.ts": 'import "./b.mjs"', "b.mjs": THROWS },
    { "a.ts": 'require("./b.cjs")', "b.cjs": THROWS },
    { "a.mjs": 'import "./b.mjs"', "b.mjs": 'import "./c.cjs"', "c.cjs": THROWS },
    { "a.mjs": 'import "./b.mjs"; import "crossharness"\nthrow new Error("stop")', "b.mjs": MARK },
  ])("and its error names the line: %j", async (files) => {
    const { main, runs } = project(files)
    expect(await refusal(importFile(main))).toMatch(/\.[cm]?[jt]s:2: stop$/)
    expect(runs()).toBe(1)
  })

  it.each<Record<string, string>>([
    { "a.mjs": `${MARK} await import("./absent" + ".mjs")` },
    { "a.cjs": `${MARK} require("./absent")` },
    { "a.ts": 'import "kit"', "node_modules/kit/index.js": THROWS },
  ])("also if it is a package, or fails to find a module: %j", async (files) => {
    const { main, runs } = project(files)
    expect(await refusal(importFile(main))).toMatch(/absent|stop/)
    expect(runs()).toBe(1)
  })
})

it.each(["a.cjs", "a.mjs", "a.ts"])("names the line of a syntax error in %s, and runs none of it", async (name) => {
  const { main, runs } = project({ [name]: `${MARK}\nconst a = (;` })
  expect([await refusal(importFile(main)), runs()]).toEqual([expect.stringContaining(`${name}:2: `), 0])
})

it("gives JavaScript the library, TypeScript and paths with no extension, with nothing installed", async () => {
  const { main, runs } = project({
    "a.mjs": `import { b } from "./b"; import { c } from "./c.cjs"; ${MARK} export default [b, c]`,
    "b.ts": "export enum b { One }",
    "c.cjs": 'exports.c = typeof require("crossharness").run',
  })
  expect([(await importFile(main)).default, runs()]).toEqual([[{ 0: "One", One: 0 }, "function"], 1])
})
