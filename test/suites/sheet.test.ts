import { readFileSync } from "node:fs"
import { join } from "node:path"
import { gzipSync } from "node:zlib"
import * as fc from "fast-check"
import { describe, expect, it } from "vitest"
import type { Model } from "../../src/domain/model.ts"
import { file, type FileOptions } from "../../src/suites/define/file.ts"
import { contains, exact, numeric, reference } from "../../src/suites/verifiers/index.ts"
import { refusal, scratch } from "../files/scratch.ts"

const load = (name: string, text: string | Uint8Array, options?: FileOptions) =>
  file(name, options).load(scratch({ [name]: text }))
const own = () => ({ score: 1 })
const table = (delimiter: string, cells: string[]) =>
  `input${delimiter}expected\n${cells.map((cell, i) => `q${i}${delimiter}"${cell}"\n`).join("")}`
const expectedIn = async (delimiter: string, cells: string[], options?: FileOptions) =>
  (await load("t.csv", table(delimiter, cells), options)).map(({ expected }) => expected)

describe("decimal commas", () => {
  it.each<[string, string[], FileOptions, string[]]>([
    [
      ";",
      ["3,5", "1,125", "-1.234,50 €", "2.000", "7", "Paris"],
      {},
      ["3.5", "1.125", "-1234.50 €", "2000", "7", "Paris"],
    ],
    [";", ["1\u00a0234,5", "12,5%", "1,5E-03"], { verifier: own }, ["1234.5", "12.5%", "1.5E-03"]],
    [";", ["3.5", "1,125", "2.000"], { verifier: numeric }, ["3.5", "1,125", "2.000"]],
    [";", ["1,125"], { decimal: "," }, ["1.125"]],
    [";", ["1,125", "3,5"], { decimal: "." }, ["1,125", "3,5"]],
    [";", ["1,2", "1,2,4"], {}, ["1,2", "1,2,4"]],
    [";", ["192.168.100.200", "31.01.2024"], {}, ["192.168.100.200", "31.01.2024"]],
    [";", ["3,5"], { verifier: reference({ model: { _tag: "Model", name: "m" } as Model }) }, ["3,5"]],
    ["\t", ["3,5", "1,125"], { verifier: numeric }, ["3.5", "1.125"]],
    ["\t", ["3.142"], { verifier: numeric }, ["3.142"]],
    [",", ["3,5", "1,125"], { verifier: numeric }, ["3.5", "1.125"]],
    [",", ["1,125"], { verifier: numeric }, ["1,125"]],
    [",", ["1,3", "2"], {}, ["1,3", "2"]],
  ])("with %j, reads %j under %j", async (delimiter, cells, options, wanted) => {
    expect(await expectedIn(delimiter, cells, options)).toEqual(wanted)
  })

  it.each<[string, string[], FileOptions, RegExp]>([
    [";", ["7", "1,125"], {}, /^t\.csv:3: expected "1,125" could be 1\.125 or 1125\. Set the suite's "decimal"/],
    [";", ["1.125"], { verifier: numeric }, /could be 1125 or 1\.125/],
    ["\t", ["1,125"], { verifier: numeric }, /could be/],
    [";", ["0.5", "0,5", "1,125"], { verifier: numeric }, /^t\.csv:4:/],
    ["\t", ["1,3"], { verifier: own }, /could be 1\.3 or a list/],
  ])("with %j, refuses %j under %j", async (delimiter, cells, options, message) => {
    expect(await refusal(expectedIn(delimiter, cells, options))).toMatch(message)
  })

  it("give the tasks of the clean file, under any title", async () => {
    const amount = fc.tuple(fc.integer({ min: -1e7, max: 1e7 }), fc.integer({ min: 0, max: 3 }))
    const property = fc.asyncProperty(
      fc.array(amount, { maxLength: 5 }),
      fc.boolean(),
      async (amounts, useGrouping) => {
        const text = (locale: string, delimiter: string) =>
          [
            ["input", "expected", "price"],
            ...[[5, 1], ...amounts].map(([digits, places], i) => {
              const format = { useGrouping: useGrouping && locale === "de", minimumFractionDigits: places }
              const number = (digits! / 10 ** places!).toLocaleString(locale, format)
              return [`q${i}`, number, number]
            }),
          ]
            .map((cells) => `${cells.join(delimiter)}\n`)
            .join("")
        expect(await load("t.csv", `Week 3;;\n\n${text("de", ";")}`)).toEqual(await load("t.csv", text("en", ",")))
      },
    )
    await fc.assert(property, { seed: 1, numRuns: 60 })
  })

  it("are right in an answer too, and leave the input as it is", async () => {
    for (const verifier of [exact, contains, numeric]) {
      const suite = file("t.csv", { verifier })
      const [task] = await suite.load(scratch({ "t.csv": "input;expected;price\n2,25;1,125;0,5\n" }))
      const score = async (answer: string) =>
        (await suite.verifier.verify({ task: task!, answer, transcript: [], ask: null as never })).score
      expect([task!.input, ...(await Promise.all(["1.125", "1,125", "1125"].map(score)))]).toEqual(["2,25", 1, 1, 0])
    }
  })

  it("change a suite's keys only where the file has one", async () => {
    const released = async (text: string, options?: FileOptions) => {
      const [suite, folder] = [file("t.csv", options), scratch({ "t.csv": text })]
      await suite.load(folder)
      const old = suite.released?.suite()
      return old && [old.verifier.version, (await old.load(folder))[0]!.expected]
    }
    expect(await released("input;expected\nq;3.5\n")).toBeUndefined()
    expect(await released("input;expected\nq;3,5\n")).toEqual(["1", "3,5"])
    expect(await released("input;expected\nq;3,5\n", { verifier: contains })).toEqual(["1", "3,5"])
    expect(await released("input;expected\nq;3.5\n", { verifier: numeric })).toEqual(["1", "3.5"])
  })
})

describe("a value that the file cannot settle", () => {
  it.each<[string, RegExp, FileOptions?]>([
    [
      "input,expected\nq,1.23457E+18\n",
      /^t\.csv:2: expected "1\.23457E\+18" is a long number that a spreadsheet has rounded/,
    ],
    ["id;input;expected\n4,00638E+12;q;a\n", /id "4,00638E\+12" is a long number/],
    ["input,expected\n#REF!,a\n", /input "#REF!" is a spreadsheet's error/],
    ["input,expected\nq,#WERT!\n", /spreadsheet's error/],
    ["input,expected\nq,#N/A\n", /spreadsheet's error/],
    ["input,expected\nq,04-Mar\n", /makes of a value such as 3\/4/],
    ["input,price\nq,#DIV/0!\n", /price "#DIV\/0!"/, { verifier: own }],
    ["a,b,expected\nq,#NAME?,x\n", /b "#NAME\?"/, { fields: { input: ["a", "b"] } }],
    ["input,expected\nq,4\nTotal,4\n", /^t\.csv:3: this looks like a row of totals/],
    ["input,expected,group\na,1,Sales\nb,2,sales\n", /^t\.csv:3: group "sales" is "Sales" at t\.csv:2/],
  ])("stops the load of %j, unless the suite is verbatim", async (text, message, options = {}) => {
    expect(await refusal(load("t.csv", text, options))).toMatch(message)
    expect(await load("t.csv", text, { ...options, verbatim: true })).not.toEqual([])
  })

  it.each<[string, FileOptions?]>([
    ["input,expected\nq,6.02e23\nr,1.5E+03\ns,#1\nt,#FFF\n"],
    ["input,expected\nq,6.02E+23\n", { verifier: numeric({ relativeTolerance: 0.01 }) }],
    ["input,expected,note\nq,a,#REF!\n"],
  ])("is not found in %j", async (text, options) => {
    expect(await load("t.csv", text, options)).toEqual(await load("t.csv", text, { ...options, verbatim: true }))
  })

  it("is not made of one group's name in two forms of Unicode", async () => {
    const tasks = await load("t.csv", "input,expected,group\na,1,café\nb,2,cafe\u0301\n")
    expect(tasks.map(({ group }) => group)).toEqual(["café", "café"])
  })

  it.each([
    "input: Ticket # 42 is late",
    "input: Use # for notes",
    "expected: Room # 5",
    "expected: the # of days",
    "expected: Order # AB-12",
    "input: &lt; means what",
  ])("is %s in YAML", async (line) => {
    const other = line.startsWith("input") ? "expected" : "input"
    expect(await refusal(load("t.yaml", `- ${other}: a\n  ${line}\n`))).toMatch(/^t\.yaml:2: YAML would drop "[#&]/)
  })

  it("is not a plain comment in YAML", async () => {
    const text =
      "- input: Say hi  # 1 of 2\n  expected: hi # checked\n- input: Why? # 2 of 2\n  expected: 42 # 6 times 7\n  topic: # none\n"
    expect(await load("t.yaml", text)).toMatchObject([
      { input: "Say hi", expected: "hi" },
      { input: "Why?", expected: "42" },
    ])
  })
})

describe("other layouts", () => {
  const PARQUET = readFileSync(join(import.meta.dirname, "fixtures/tasks.parquet"))

  it("reads Parquet, with its values as a person would write them", async () => {
    const tasks = await load("t.parquet", PARQUET, { fields: { input: "question", expected: "weight" } })
    expect(tasks).toMatchObject([
      { id: "1", expected: "0.1", metadata: { choices: ["pear", "slate"], price: 19.9, day: "2026-01-02", ok: true } },
      { id: "1152921504606846976", expected: "3" },
    ])
    expect(await refusal(load("t.parquet", PARQUET, { fields: { input: "day", expected: "ok" } }))).toMatch(
      /^t\.parquet: row 2: "input" is empty/,
    )
  })

  it.each([
    ["t.jsonl.gz", gzipSync('{"input":"q","expected":"a"}\n')],
    ["t.CSV.GZ", gzipSync("input,expected\nq,a\n")],
    ["t.json", '{"name":"n","tags":["x"],"authors":[{"name":"z"}],"examples":[{"input":"q","expected":"a"}]}'],
    ["t.yaml", "name: n\nevals:\n- input: q\n  expected: a\n"],
    ["t.json", '{"input":"q","expected":"a","shots":[{"input":"x","expected":"y"}]}'],
  ])("reads %s, case %#", async (name, content) => {
    expect([file(name).name, await load(name, content)]).toMatchObject(["t", [{ input: "q", expected: "a" }]])
  })

  it.each([
    ['{"train":[{"input":"a"}],"test":[{"input":"b"}]}', /several lists: "train", "test"/],
    ['{"tags":[[1]],"evals":[\n{"input":"a","expected":"b"},\n{"input":"c"}]}', /^t\.json:3: .*no "expected"/],
    ['{"evals":[{"prompt":"a"}]}', /no task has "input". The file has "prompt"/],
  ])("refuses %s", async (text, message) => {
    expect(await refusal(load("t.json", text))).toMatch(message)
  })

  it("makes an input from several columns", async () => {
    const inputs = async (name: string, text: string | Uint8Array, input: string | string[], expected = "output") =>
      (await load(name, text, { fields: { input, expected } })).map((task) => task.input)
    const text = "Tasks\nInstruction,input,output\nAdd.,1.10 and 2,3\nGreet.,,hi\n"
    expect(await inputs("t.csv", text, ["instruction", "input"])).toEqual(["Add.\n\n1.10 and 2", "Greet."])
    expect(await inputs("t.csv", text, "{instruction} {{{input}}}")).toEqual(["Add. {1.10 and 2}", "Greet. {}"])
    expect(await inputs("t.parquet", PARQUET, "{question} A) {choices[1]}\n{choices}", "ok")).toContain(
      "Which is a tree? A) tin\noak\ntin",
    )
    expect(await refusal(inputs("t.csv", text, "{instrution}"))).toMatch(/no task has "instrution"/)
    expect(await refusal(inputs("t.csv", text, ["input", "output"]))).toMatch(
      /would hold "output", which is the expected answer/,
    )
    expect(await refusal(inputs("t.parquet", PARQUET, "{choices[2]}", "ok"))).toMatch(/row 1: .*no such item/)
  })
})
