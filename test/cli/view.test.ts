/** The viewer shows the files as they are now. */
import { readFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import { expect, it, onTestFinished } from "vitest"
import * as ch from "../../src/index.ts"
import { makeTasks, tempDir, writeFiles } from "../support/world.ts"

const tasks = (count: number) =>
  makeTasks(count)
    .map((task) => JSON.stringify(task))
    .join("\n")

const EXPERIMENT = `import { appendFileSync, readFileSync } from "node:fs"
import * as ch from "crossharness"
import { a } from "./a.ts"
import { b } from "./b.mjs"
import d from "./d.json"
appendFileSync(new URL("loads.log", import.meta.url), "x")
const agent = ch.defineModel({ id: "m", version: 1, complete: async () => ({ content: "no" }) })
export default ch.defineExperiment({
  name: "study",
  note: ["main-1", a, b, d.d, readFileSync(new URL("../e.txt", import.meta.url), "utf8")].join(" "),
  matrix: ch.defineMatrix({ agents: [agent], evolvers: [] }),
  suites: [ch.suites.file("../tasks.jsonl", { verifier: ch.verifiers.contains() })],
  harness: "seed",
})`

const FILES = {
  "in/experiment.ts": EXPERIMENT,
  "in/a.ts": 'export const a = "ts-1"',
  "in/b.mjs": 'import { c } from "./c.mjs"; import f from "./f.cjs"; export const b = `esm-1 ${c} ${f}`',
  "in/c.mjs": 'export const c = "inner-1"',
  "in/d.json": '{ "d": "json-1" }',
  "in/f.cjs": 'module.exports = "cjs-1 " + require("./g.cjs")',
  "in/g.cjs": 'module.exports = "required-1"',
  "e.txt": "text-1",
  "tasks.jsonl": tasks(3),
  "in/seed/prompt.md": "Be brief.",
}

async function pageOf(source: ch.Experiment | string, options: ch.ViewOptions = {}) {
  const viewer = await ch.view(source, options)
  onTestFinished(() => viewer.close())
  return async () => (await fetch(viewer.url)).text()
}

async function watched() {
  const dir = tempDir(FILES)
  const [path, store] = [join(dir, "in/experiment.ts"), join(dir, "in/seed/store.db")]
  await ch.run(path, { store, out: join(dir, "out") })
  return { dir, page: await pageOf(path, { store }), loads: () => readFileSync(join(dir, "in/loads.log")).length }
}

it("reloads the experiment when it, or any file that it imports or reads, has changed, and only then", async () => {
  const { dir, page, loads } = await watched()
  for (const [name, text] of Object.entries(FILES)) {
    const word = /[a-z]+(?=-1\b)/.exec(text)?.[0]
    if (word === undefined) continue
    expect(await page()).toContain(`${word}-1`)
    const before = loads()
    writeFiles(dir, { [name]: text.replace(`${word}-1`, `${word}-2`) })
    expect(await page(), name).toContain(`${word}-2`)
    await page()
    expect(loads(), name).toBe(before + 1)
  }
})

it("shows changed tasks and a changed harness as not run, and a broken file's error with no totals", async () => {
  const { dir, page } = await watched()
  const isWhole = async () => (await page()).includes("3 scored trials") && !(await page()).includes("incomplete")
  expect(await isWhole()).toBe(true)
  writeFiles(dir, { "tasks.jsonl": tasks(5) })
  expect(await page()).toContain("incomplete")
  writeFiles(dir, { ...FILES, "in/seed/memory/new.md": "More." })
  expect(await page()).toContain("No trial has a score yet")
  rmSync(join(dir, "in/seed/memory"), { recursive: true })

  for (const [name, text, place] of [
    ["tasks.jsonl", `${tasks(3)}\n{`, "tasks.jsonl:4"],
    ["in/experiment.ts", "export default (", "experiment.ts:1"],
    ["in/c.mjs", "export const c = 1\nthrow new Error('<b>')", "c.mjs:2: &#60;b"],
  ] as const) {
    writeFiles(dir, { [name]: text })
    expect(await page()).toContain(place)
    expect(await page()).not.toContain("scored trials")
    writeFiles(dir, FILES)
    expect(await isWhole(), name).toBe(true)
  }
})

it("reloads a CSV file and a bundle", async () => {
  const dir = tempDir()
  const [csv, bundle] = [join(dir, "r.csv"), join(dir, "r.bundle")]
  const save = async (count: number) => {
    writeFiles(dir, {
      "r.csv": ["agent,evolver,task,score", ...makeTasks(count).map(({ id }) => `a,none,${id},1`)].join("\n"),
    })
    await ch.exportBundle(csv, { out: bundle })
  }
  await save(3)
  const pages = [await pageOf(csv), await pageOf(bundle)]
  await save(4)
  for (const page of pages) expect(await page()).toContain("4 scored trials")
  for (const path of [csv, bundle]) rmSync(path)
  for (const page of pages) expect(await page()).toContain("no such file")
})
