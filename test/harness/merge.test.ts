import * as fc from "fast-check"
import { expect, it } from "vitest"
import { makeHarness } from "../../src/harness/harness.ts"
import { mergeFiles } from "../../src/harness/merge.ts"

type Tree = Record<string, string | Uint8Array>

function merge(...trees: [Tree, Tree, Tree]) {
  const [base, ours, theirs] = trees.map((tree) => new Map(Object.entries(tree)))
  const { files, conflicts } = mergeFiles(base!, ours!, theirs!)
  makeHarness(files)
  return { files: Object.fromEntries(files), conflicts }
}

/** The merged file, or null for a conflict. */
function mergeOne(path: string, base: string | null, ours: string, theirs: string) {
  const { files, conflicts } = merge(base === null ? {} : { [path]: base }, { [path]: ours }, { [path]: theirs })
  return conflicts.length > 0 ? null : (files[path] as string)
}

const SKILL = "skills/s/SKILL.md"
const skill = (description: string, body: string) => `---\nname: s\ndescription: ${description}\n---\n\n${body}\n`

it("takes each side's new, changed and deleted files, and keeps an edited file that the other side deleted", () => {
  expect(
    merge({ a: "1", b: "1", c: "1", d: "1" }, { a: "2", b: "1", e: "new" }, { a: "1", c: "1", d: "2", f: "new" }),
  ).toEqual({ files: { a: "2", d: "2", e: "new", f: "new" }, conflicts: [] })
})

it.each([
  ["changes to neighbouring lines", "a\nb\n", "A\nb\n", "a\nB\n", "A\nB\n"],
  ["the same change", "a\nb\nc\n", "A\nb\nc\n", "A\nb\nC\n", "A\nb\nC\n"],
  ["two additions to a file with no last line end", "a", "a\nb", "a\nc", "a\nb\nc\n"],
  ["a shared heading", null, "# Rules\nb\n", "# Rules\nc\n", "# Rules\nb\nc\n"],
  ["two code blocks", null, "```\nb\n```\n", "```\nc\n```\n", "```\nb\n```\n```\nc\n```\n"],
  ["two rewrites of one line", "a\n", "b\n", "c\n", null],
  ["an addition inside deleted lines", "a\nb\nc\n", "c\n", "a\nx\nb\nc\n", null],
])("merges prose: %s", (_, base, ours, theirs, merged) => {
  expect(mergeOne("prompt.md", base, ours, theirs)).toBe(merged)
})

it("unites no scripts and no bytes, and leaves our file in a conflict", () => {
  const side = (n: number) => ({ "skills/s/run.py": `print(${n})\n`, "skills/s/logo": Uint8Array.of(n) })
  expect(merge({}, side(1), side(2))).toEqual({ files: side(1), conflicts: ["skills/s/logo", "skills/s/run.py"] })
  expect(merge(side(1), side(1), side(2)).files).toEqual(side(2))
})

it("merges a skill's front matter apart from its body", () => {
  expect(mergeOne(SKILL, null, skill("Dates.", "x"), skill("Sums.", "y"))).toBe(skill("Dates. Sums.", "x\ny"))
  expect(mergeOne(SKILL, skill("Old.", "x"), skill("Old.", "x\ny"), skill("New.", "x"))).toBe(skill("New.", "x\ny"))
  expect(mergeOne(SKILL, skill("Old.", "x"), skill("One.", "x"), skill("Two.", "x"))).toBeNull()
  expect(mergeOne(SKILL, skill("Old.", "x\ny"), skill("Old.", "x"), skill("Old.", "y"))).toBeNull()
})

it("treats a file with over 2000 changed lines as replaced whole", () => {
  expect(mergeOne("prompt.md", "a\nb\n", `a\nb\n${"x\n".repeat(2001)}`, "A\nb\n")).toBeNull()
})

it("keeps every added line, brings back no deleted one, and finds the same conflicts from either side", async () => {
  const edits = fc.array(fc.constantFrom("keep", "keep", "drop", "add", "swap"), { minLength: 6, maxLength: 6 })
  const edited = (side: string, steps: string[]) =>
    steps.flatMap((step, i) => [
      ...(step === "keep" || step === "add" ? [`base${i}`] : []),
      ...(step === "add" || step === "swap" ? [`${side}${i}`] : []),
    ])
  const base = [0, 1, 2, 3, 4, 5].map((i) => `base${i}`).join("\n")
  const property = fc.property(edits, edits, (a, b) => {
    const [ours, theirs] = [edited("ours", a), edited("theirs", b)]
    const merged = mergeOne("prompt.md", base, ours.join("\n"), theirs.join("\n"))
    expect(mergeOne("prompt.md", base, theirs.join("\n"), ours.join("\n")) === null).toBe(merged === null)
    if (merged === null) return
    const lines = merged.split("\n").filter((line) => line !== "")
    for (const [side, other] of [
      [ours, theirs],
      [theirs, ours],
    ]) {
      const wanted = side!.filter((line) => !line.startsWith("base") || other!.includes(line))
      expect(lines.filter((line) => side!.includes(line))).toEqual(wanted)
    }
  })
  await fc.assert(property, { seed: 1, numRuns: 200 })
})
