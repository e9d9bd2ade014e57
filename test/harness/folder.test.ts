import { existsSync, readdirSync, statSync, symlinkSync, truncateSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { writeHarness } from "../../src/harness/export.ts"
import { readHarness } from "../../src/harness/folder.ts"
import { refusal, scratch, utf16 } from "../files/scratch.ts"

const SKILL = "---\nname: refunds\ndescription: Café refunds\n---\nRound down.\n"
const CLEAN = {
  "prompt.md": "Be brief.\n",
  "skills/refunds/SKILL.md": SKILL,
  "skills/refunds/scripts/run.sh": "#!/bin/sh\n",
  "skills/refunds/assets/logo.png": new Uint8Array([0x89, 0x50, 0x0d, 0x0a, 0]),
  "memory/café.md": "A fact.\n",
}

describe("readHarness", () => {
  it("gives one id whatever the encoding, line ends and clutter", async () => {
    const { "memory/café.md": memory, ...rest } = CLEAN
    const messy = scratch({
      ...rest,
      "prompt.md": "\uFEFFBe brief.\r\n",
      "skills/refunds/SKILL.md": utf16(SKILL.replaceAll("\n", "\r\n")),
      "memory/cafe\u0301.md": memory,
      "skills/.DS_Store": "x",
      "memory/Thumbs.db": "x",
      ".git/HEAD": "x",
      ".env": "KEY=dummy",
    })
    expect(await readHarness(messy)).toEqual(await readHarness(scratch(CLEAN)))
  })

  it("takes an empty folder as the empty harness", async () => {
    expect((await readHarness(scratch({ "skills/.gitkeep": "" }))).files.size).toBe(0)
  })

  it.each(["skills/refunds/skill.md", "skills/refunds/SKILL.md.txt", "skills/refunds/refunds.md", "skills/refunds.md"])(
    "says where %s belongs",
    async (path) => {
      const folder = scratch({ "prompt.md": "x", [path]: SKILL })
      expect(await refusal(readHarness(folder))).toContain(`Move it to ${join(folder, "skills/refunds/SKILL.md")}`)
    },
  )

  it.each<[Record<string, string | Uint8Array>, RegExp]>([
    [{ "skill.md": SKILL }, /Move it to .*skills.<name>.SKILL\.md/],
    [{ "Prompt.txt": "x" }, /Move it to .*prompt\.md/],
    [{ "prompt.md": "x", "Memories/a.md": "x" }, /Move it to .*memory$/],
    [{ "notes.md": "x" }, /no agent would see anything/],
    [{ "skills/a/SKILL.md": "---\nname: a\n---\nx" }, /skills.a.SKILL\.md:1: the description is missing/],
    [{ "prompt.md": Buffer.from("café", "latin1") }, /prompt\.md: this is not text/],
    [{ "memory/a.md": Buffer.from("café", "latin1") }, /a\.md: this is not text/],
  ])("refuses case %#", async (files, message) => {
    expect(await refusal(readHarness(scratch(files)))).toMatch(message)
  })

  it("refuses a missing folder, a file, and too many bytes", async () => {
    const folder = scratch(CLEAN)
    expect(await refusal(readHarness(join(folder, "nope")))).toMatch(/nope: no such file or folder/)
    expect(await refusal(readHarness(join(folder, "prompt.md")))).toMatch(/not a folder/)
    truncateSync(join(folder, "skills/refunds/assets/logo.png"), 33 * 1024 * 1024)
    expect(await refusal(readHarness(folder))).toMatch(/at most 32 MB/)
  })

  it("refuses too many files", async () => {
    const files = Object.fromEntries(Array.from({ length: 2001 }, (_, i) => [`memory/${i}`, ""]))
    expect(await refusal(readHarness(scratch(files)))).toMatch(/at most 2000 files/)
  })

  it.each([
    ["gone", /leads nowhere/],
    ["../../outside.md", /leads outside/],
    ["..", /a folder that holds it/],
    ["link", /form a loop/],
    ["../.env", /leaves out/],
  ])("refuses a symbolic link to %s", async (target, message) => {
    const folder = scratch({ "outside.md": "x", "seed/memory/a.md": "x", "seed/.env": "KEY=dummy" })
    symlinkSync(target, join(folder, "seed/memory/link"))
    expect(await refusal(readHarness(join(folder, "seed")))).toMatch(message)
  })

  it("follows a symbolic link that stays inside", async () => {
    const folder = scratch({ "AGENTS.md": "Be brief." })
    symlinkSync("AGENTS.md", join(folder, "prompt.md"))
    expect((await readHarness(folder)).prompt).toBe("Be brief.")
  })
})

describe("writeHarness", () => {
  it("writes a standard harness byte for byte, with its scripts executable", async () => {
    const harness = await readHarness(scratch(CLEAN))
    const out = join(scratch(), "new/out")
    await writeHarness(harness.files, out)
    expect((await readHarness(out)).id).toBe(harness.id)
    const isExecutable = (path: string) => (statSync(join(out, path)).mode & 0o100) !== 0
    expect(["skills/refunds/scripts/run.sh", "prompt.md"].map(isExecutable)).toEqual([true, false])
  })

  it("gives each skill a legal folder of its own, and that name", async () => {
    const out = scratch()
    const paths = ["skills/My Skill/SKILL.md", "skills/My Skill/notes.md", "skills/my-skill/SKILL.md"]
    await writeHarness(new Map(paths.map((path) => [path, SKILL])), out)
    const { files } = await readHarness(out)
    expect([...files.keys()]).toEqual([
      "skills/my-skill-2/SKILL.md",
      "skills/my-skill-2/notes.md",
      "skills/my-skill/SKILL.md",
    ])
    expect(files.get("skills/my-skill-2/SKILL.md")).toContain("name: my-skill-2\n")
  })

  it("writes nothing into a used folder, outside its folder, or over itself", async () => {
    const folder = scratch({ "keep.txt": "x" })
    const out = join(folder, "out")
    const files = (...paths: string[]) => new Map(paths.map((path) => [path, "x"]))
    expect(await refusal(writeHarness(files("prompt.md"), folder))).toMatch(/not empty/)
    expect(await refusal(writeHarness(files("prompt.md", "../escaped"), out))).toMatch(/"\.\."/)
    expect(await refusal(writeHarness(files("a", "a-b", "a/b"), out))).toMatch(/is a file/)
    expect(await refusal(writeHarness(files("a/x", "a-b", "A/y"), out))).toMatch(/only in case/)
    expect([readdirSync(folder), existsSync(out)]).toEqual([["keep.txt"], false])
  })
})
