import { join } from "node:path"
import * as fc from "fast-check"
import { describe, expect, it } from "vitest"
import type { Files } from "../../src/domain/files.ts"
import { applyEdit, DEFAULT_CAPS, type Scope } from "../../src/harness/edit.ts"
import { writeHarness } from "../../src/harness/export.ts"
import { makeHarness } from "../../src/harness/harness.ts"
import { scratch } from "../files/scratch.ts"

const SKILL = "---\ndescription: Refunds\n---\nRound down.\n"
const ALL: Scope = { writable: ["skills", "prompt", "memory"], caps: DEFAULT_CAPS }
const SEED: Files = new Map([
  ["skills/Old Name/SKILL.md", SKILL],
  ["memory/notes/a.md", "x".repeat(100)],
])
const capped = (caps: Partial<Scope["caps"]>): Scope => ({ ...ALL, caps: { ...DEFAULT_CAPS, ...caps } })
const edit = (path: string, content: string | null = SKILL, scope = ALL) => applyEdit(SEED, { path, content }, scope)
const refused = (pattern: RegExp) => ({ refusal: expect.stringMatching(pattern) })

describe("applyEdit", () => {
  it("writes and deletes, and leaves its input alone", () => {
    expect(edit("prompt.md", "\uFEFFa\r\nb")).toEqual({ files: new Map([...SEED, ["prompt.md", "a\nb"]]) })
    expect(edit("memory/notes/a.md", null)).toEqual({ files: new Map([["skills/Old Name/SKILL.md", SKILL]]) })
    expect(SEED.size).toBe(2)
  })

  it.each([
    ["/memory/a.md", /absolute/],
    ["C:/memory/a.md", /absolute/],
    ["memory/../prompt.md", /"\.\."/],
    ["memory\\a.md", /backslash/],
    ["memory/a\0.md", /control/],
    ["memory/a\u202E.md", /invisible/],
    ["memory/nul.txt", /Windows reserves/],
    ["memory/a.md:stream", /cannot hold/],
    ["memory/a.", /end with a dot/],
    ["memory//a.md", /empty part/],
    ["memory/.git/config", /leaves out/],
    ["memory/Notes/b.md", /only in case from "memory\/notes"/],
    ["memory/notes", /is a folder/],
    ["memory/notes/a.md/b", /is a file/],
    [`memory/${"a/".repeat(12)}b`, /levels deep/],
    [`memory/${"a".repeat(200)}`, /over 200 characters/],
    ["README.md", /may not be changed/],
    ["skills/refunds.md", /Write skills\/refunds\/SKILL\.md/],
    ["skills/refunds/skill.md", /Write skills\/refunds\/SKILL\.md/],
    ["skills/office/refunds/SKILL.md", /Write skills\/refunds\/SKILL\.md/],
    ["skills/My_Skill/SKILL.md", /Write skills\/my-skill\/SKILL\.md/],
  ])("refuses the path %j", (path, pattern) => {
    expect(edit(path)).toEqual(refused(pattern))
  })

  it("keeps to the writable surfaces, for deletions too", () => {
    const skillsOnly: Scope = { ...ALL, writable: ["skills"] }
    expect(edit("prompt.md", "x", skillsOnly)).toEqual(refused(/You may change: skills/))
    expect(edit("memory/notes/a.md", null, skillsOnly)).toEqual(refused(/may not be changed/))
  })

  it("refuses an unusable skill, and lets a seed's illegal name stand", () => {
    expect(edit("skills/a/SKILL.md", "Round down.")).toEqual(refused(/no front matter.*description: <when/))
    expect(edit("skills/Old Name/SKILL.md", `${SKILL}More.`)).toHaveProperty("files")
  })

  it("holds the caps, but lets a harness that is over them shrink", () => {
    expect(edit("skills/a/SKILL.md", SKILL, capped({ skills: 1 }))).toEqual(refused(/2 skills, and the cap is 1/))
    for (const scope of [capped({ fileCharacters: 50 }), capped({ totalCharacters: 50 })]) {
      expect(edit("memory/notes/a.md", "x".repeat(101), scope)).toEqual(refused(/the cap is 50/))
      expect(edit("memory/notes/a.md", "x".repeat(99), scope)).toHaveProperty("files")
    }
  })

  it("gives a harness that can be used and exported, whatever the edits", async () => {
    const folder = scratch()
    const part = fc.constantFrom("a", "A", "b", "..", "", "SKILL.md", "skill.md", "é", "e\u0301", "con")
    const path = fc
      .tuple(fc.constantFrom("skills", "memory"), fc.array(part, { maxLength: 3 }))
      .map((each) => each.flat().join("/"))
    const edits = fc.array(fc.record({ path, content: fc.constantFrom(SKILL, "text", "", "\0", "\uD800", null) }), {
      minLength: 30,
    })
    let runs = 0
    const property = fc.asyncProperty(edits, async (all) => {
      let files = SEED
      for (const each of all) {
        const result = applyEdit(files, each, ALL)
        if ("files" in result) files = result.files
      }
      expect(makeHarness(files).files.size).toBe(files.size)
      await writeHarness(files, join(folder, String(runs++)))
    })
    await fc.assert(property, { seed: 1, numRuns: 50 })
  })
})
