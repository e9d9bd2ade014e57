import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { stringify } from "csv-stringify/sync"
import * as fc from "fast-check"
import { describe, expect, it } from "vitest"
import { readTable } from "../../src/files/csv.ts"
import { NumberReader } from "../../src/files/numbers.ts"
import { readText, tidyText } from "../../src/files/text.ts"
import { refusal, scratch, utf16 } from "./scratch.ts"

async function rowsAt(path: string) {
  const table = await readTable(path, { place: "t.csv", mostBytes: 1024 * 1024, known: new Set(["a", "b"]) })
  const rows: Array<[number, ...string[]]> = []
  table.forEach((cells, line) => rows.push([line, ...cells]))
  return rows
}
const rowsOf = (content: string | Uint8Array) => rowsAt(join(scratch({ t: content }), "t"))

describe("tables", () => {
  it.each<[string, string | Uint8Array]>([
    ["plain", "a,b\ncafé,2\n"],
    ["a byte order mark and CRLF", "\uFEFFa,b\r\ncafé,2\r\n"],
    ["Python's doubled CR", "a,b\r\r\ncafé,2\r\r\n"],
    ["CR alone", "a,b\rcafé,2"],
    ["UTF-16 with tabs", utf16("a\tb\r\ncafé\t2\r\n")],
    ["big-endian UTF-16", utf16("a,b\ncafé,2").swap16()],
    ["a sep= line", "sep=~\na~b\ncafé~2\n"],
    ["titles with a stray quote", '"Results, week 3\n,,\n\n A , B\ncafé , 2\n,\n'],
    ["quotes and padding", '"a", "b"\n"café", "2"\n'],
    ["a repeated header", "a,b\ncafé,2\na,b\n"],
  ])("reads %s", async (_, content) => {
    expect((await rowsOf(content)).map(([, ...cells]) => cells)).toEqual([["café", "2"]])
  })

  it("gives the line that each row starts on", async () => {
    expect(await rowsOf('title\r\na,b\r\n"x\r\ny",1\r\n\r\n5" disk,2\r\n')).toEqual([
      [3, "x\ny", "1"],
      [6, '5" disk', "2"],
    ])
  })

  it.each<[string | Uint8Array, RegExp]>([
    ["a,b\n1,2\nx,y,z\n", /t\.csv:3: "z" is past the last heading/],
    ['a,b\n1,2\n"x,1\ny,2\n', /t\.csv:3: a double quote/],
    ['a,b\n"x,1\nsay "hi",2\n', /t\.csv:2: a double quote/],
    [Buffer.from("a,b\n\xcf\xf0\xe8\xe2\xe5\xf2,1\n", "latin1"), /t\.csv:2: this line is not UTF-8/],
    [Buffer.from("PK\x03\x04\0\0", "latin1"), /workbook/],
    ["", /empty/],
    ["x".repeat(1024 * 1024 + 1), /over the limit of 1 MB/],
  ])("refuses case %#", async (content, message) => {
    expect(await refusal(rowsOf(content))).toMatch(message)
  })

  it("reads back whatever a CSV writer wrote", async () => {
    const path = join(scratch(), "t")
    const cell = fc
      .string({ unit: fc.constantFrom("x", "é", ",", ";", '"', "\n", "\t", " ", "|") })
      .map((text) => `${text}z`.trim())
    const property = fc.asyncProperty(
      fc.array(fc.tuple(cell, cell)),
      fc.constantFrom(",", ";", "\t", "|"),
      async (rows, delimiter) => {
        writeFileSync(path, stringify([["a", "b"], ...rows], { delimiter }))
        // Such a cell can look like rows with a stray quote.
        fc.pre(",;".includes(delimiter) || !rows.flat().some((each) => each.includes(delimiter) && each.includes("\n")))
        expect((await rowsAt(path)).map(([, ...cells]) => cells)).toEqual(rows)
      },
    )
    await fc.assert(property, { seed: 1, numRuns: 200 })
  })

  it("reads a quoted cell with tabs and lines that could not be rows", async () => {
    expect(await rowsOf('a\tb\nq\t"if x:\n\treturn 1"\n"Sum:\n1\t2"\t3\n')).toEqual([
      [2, "q", "if x:\n\treturn 1"],
      [4, "Sum:\n1\t2", "3"],
    ])
  })

  it("reads a TSV file with no quoting as it stands, or names a stray quote", async () => {
    const path = join(scratch(), "t")
    // A cell that is in quotes from end to end is taken as quoted.
    const cell = fc
      .string({ unit: fc.constantFrom("x", '"', "y z"), minLength: 1, maxLength: 4 })
      .filter((text) => !/^".*"$/.test(text))
    const property = fc.asyncProperty(fc.array(fc.tuple(cell, cell), { maxLength: 4 }), async (rows) => {
      writeFileSync(path, [["a", "b"], ...rows].map((cells) => `${cells.join("\t")}\n`).join(""))
      const outcome = await rowsAt(path).then((read) => read.map(([, ...cells]) => cells), String)
      if (typeof outcome === "string") expect(outcome).toMatch(/t\.csv:\d: .*double quote/)
      else expect(outcome).toEqual(rows)
    })
    await fc.assert(property, { seed: 4, numRuns: 500 })
  })

  it("tidies bytes as it tidies text", async () => {
    const path = join(scratch(), "t")
    const property = fc.asyncProperty(fc.string({ unit: fc.constantFrom("\r", "\n", "é", "\uFEFF") }), async (text) => {
      writeFileSync(path, text)
      expect((await readText(path, { place: "t", mostBytes: 1000 })).toString()).toBe(tidyText(text))
    })
    await fc.assert(property, { seed: 2 })
  })
})

describe("numbers", () => {
  const amount = { most: Infinity, whole: false }

  it.each<[string, number | null]>([
    ["1,234.5", 1234.5],
    ["1.234,5", 1234.5],
    ["1 234,5", 1234.5],
    ["1'234.5", 1234.5],
    ["0,125", 0.125],
    [".5", 0.5],
    ["1,5E-03", 0.0015],
    ["1.2.3", null],
    ["-1", null],
    ["0x10", null],
    ["e5", null],
  ])("reads %s with no doubt", (text, value) => {
    const reader = new NumberReader(".")
    expect([reader.read(text, 1, amount), reader.doubt]).toEqual([value, null])
  })

  it("lets the range settle a doubt, and records one that it cannot", () => {
    const reader = new NumberReader(".")
    expect(reader.read("1.234", 1, { most: Infinity, whole: true })).toBe(1234)
    expect(reader.read("1,000", 2, { most: 1, whole: false })).toBe(1)
    expect(reader.doubt).toBeNull()
    reader.read("1,234", 3, amount)
    expect(reader.doubt).toEqual({ text: "1,234", line: 3 })
  })

  it("reads back any number that JavaScript prints", async () => {
    const property = fc.property(fc.double({ min: 0, max: 1e15, noNaN: true }), (value) => {
      expect(new NumberReader(".").read(String(value), 1, amount)).toBe(value)
    })
    await fc.assert(property, { seed: 3, numRuns: 500 })
  })
})
