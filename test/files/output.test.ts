import { spawnSync } from "node:child_process"
import * as fs from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { checkOutput, type OutputFile, writeOutput } from "../../src/files/output.ts"
import { MANIFEST } from "../../src/files/ownership.ts"
import { ROOT } from "../support/cli.ts"
import { contentsOf, refusal, scratch } from "./scratch.ts"

const version = (text: string): OutputFile[] => ["a.csv", "b.md", "inner/c.tex"].map((name) => [name, `${text}\n`])
const read = (folder: string, name: string) => fs.readFileSync(join(folder, name), "utf8")

async function written() {
  const folder = scratch()
  await writeOutput(folder, version("one"))
  return folder
}

describe("an output", () => {
  it("replaces its own files, and gives the same bytes as in a new folder", async () => {
    const [folder, fresh] = [await written(), scratch()]
    await writeOutput(folder, version("two"))
    await writeOutput(fresh, version("two"))
    expect(contentsOf(folder)).toEqual(contentsOf(fresh))
    expect(read(folder, "inner/c.tex")).toBe("two\n")
  })

  it.each<[string, (path: string) => void]>([
    ["was changed after", (path) => fs.appendFileSync(path, "My remark.\n")],
    ["is a symbolic link", (path) => (fs.renameSync(path, `${path}.real`), fs.symlinkSync(`${path}.real`, path))],
    ["is a symbolic link", (path) => (fs.rmSync(path), fs.symlinkSync(`${path}.absent`, path))],
    ["is a folder", (path) => (fs.rmSync(path), fs.mkdirSync(path))],
    ["did not write", (path) => fs.rmSync(join(path, "..", MANIFEST))],
  ])("changes nothing if one file %s (%#)", async (cause, change) => {
    const folder = await written()
    change(join(folder, "a.csv"))
    const before = contentsOf(folder)
    for (const action of [() => checkOutput(folder, ["a.csv"]), () => writeOutput(folder, version("two"))])
      expect(await refusal(action)).toMatch(new RegExp(`^${join(folder, "a.csv")}: .*${cause}`))
    expect(contentsOf(folder)).toEqual(before)
  })

  it("keeps an input of its own making, by any path", async () => {
    const [folder, link] = [await written(), join(scratch(), "link")]
    fs.symlinkSync(join(folder, "a.csv"), link)
    expect(await refusal(writeOutput(folder, version("two"), { inputs: [link] }))).toMatch(/a\.csv: this command reads/)
    await writeOutput(folder, [["b.md", "two"]], { inputs: [link], earlier: ["a.csv"] })
    expect(read(folder, "a.csv")).toBe("one\n")
  })

  it("removes only those earlier files that are its own and unedited", async () => {
    const folder = await written()
    fs.writeFileSync(join(folder, "b.md"), "edited")
    fs.writeFileSync(join(folder, "mine.md"), "mine")
    await writeOutput(folder, [["new.md", ""]], { earlier: ["a.csv", "b.md", "mine.md"] })
    expect(Object.keys(contentsOf(folder))).toEqual([MANIFEST, "b.md", "inner/c.tex", "mine.md", "new.md"])
  })

  it("writes through a link to a folder, under the same rule", async () => {
    const [folder, elsewhere] = [scratch(), scratch({ "c.tex": "mine" })]
    fs.symlinkSync(elsewhere, join(folder, "inner"))
    expect(await refusal(writeOutput(folder, version("one")))).toMatch(/c\.tex: crossharness did not write/)
    fs.rmSync(join(elsewhere, "c.tex"))
    for (const text of ["one", "two"]) await writeOutput(folder, version(text))
    expect(contentsOf(elsewhere)).toEqual({ "c.tex": "two\n" })
  })

  it("is still ours in a copy with other line ends", async () => {
    const entries = Object.entries(contentsOf(await written()))
    const clone = scratch(Object.fromEntries(entries.map(([name, text]) => [name, text.replaceAll("\n", "\r\n")])))
    await writeOutput(clone, version("two"))
    expect(read(clone, "a.csv")).toBe("two\n")
  })

  it.each([0, 1, 2, 4])("can be written again after a kill at its move number %i", async (moves) => {
    const folder = await written()
    const script = `import fs from "node:fs/promises"
      import { syncBuiltinESMExports } from "node:module"
      import { writeOutput } from ${JSON.stringify(join(ROOT, "src/files/output.ts"))}
      const { rename } = fs
      let left = ${moves}
      fs.rename = (from, to) => (left-- === 0 ? process.kill(process.pid, "SIGKILL") : rename(from, to))
      syncBuiltinESMExports()
      await writeOutput(process.argv[1], ${JSON.stringify(version("two"))})`
    expect(spawnSync(process.execPath, ["--input-type=module", "-e", script, folder]).signal).toBe("SIGKILL")
    await writeOutput(folder, version("one"))
    expect(contentsOf(folder)).toEqual(contentsOf(await written()))
  })

  it("takes turns with other writers of its folder, and loses none of their entries", async () => {
    const folder = scratch()
    const all = (text: string) =>
      Promise.all(["a", "b", "c", "a"].map((name, i) => writeOutput(folder, [[name, `${text} ${i}`]])))
    await all("one")
    await all("two")
    expect(read(folder, "c")).toBe("two 2")
  })
})

describe.each(["report", "atif", "calibration"])("the %s folder of version 0.1.0", (kind) => {
  const released = join(ROOT, "test/fixtures/output-0.1.0", kind)
  const names = Object.keys(contentsOf(released)).filter((name) => !name.endsWith(".bundle"))
  const newer = names.map((name): OutputFile => [name, "newer"])
  const copy = (folder = scratch()) => (fs.cpSync(released, folder, { recursive: true }), folder)

  it("is written again, also after git restores it, and an edit that cannot be seen is kept in a copy", async () => {
    const folder = copy()
    await writeOutput(folder, newer)
    await writeOutput(copy(folder), newer)
    expect(names.map((name) => read(folder, name))).toEqual(names.map(() => "newer"))

    const edited = copy()
    fs.appendFileSync(join(edited, names[0]!), "My remark.")
    await writeOutput(edited, newer)
    expect(Object.values(contentsOf(join(edited, ".crossharness/replaced"))).join()).toContain("My remark.")
  })

  it("does not make a user's file of the same name ours", async () => {
    for (const name of names) {
      const folder = copy()
      fs.writeFileSync(join(folder, name), "# Mine\n\nsuite,agent,task\n")
      expect(await refusal(checkOutput(folder, [name]))).toContain(`${name}: crossharness did not write`)
    }
  })
})
