import { readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { gunzipSync, gzipSync } from "node:zlib"
import { describe, expect, it } from "vitest"
import type { Records, TrialDetail } from "../../src/domain/results.ts"
import { isBundle, readBundle, writeBundle } from "../../src/interop/bundle/bundle.ts"
import { toFrame } from "../../src/interop/bundle/frames.ts"
import { readResults } from "../../src/interop/results-csv/results-csv.ts"
import { refusal, scratch } from "../files/scratch.ts"

const META = { versions: { crossharness: "0.1.0" }, date: "2026-01-02" }
const filesOf = (id: string) =>
  new Map<string, string | Uint8Array>([
    ["prompt.md", id],
    ["memory/a.png", new Uint8Array([0, 255])],
  ])
const detailOf = (id: string): TrialDetail => ({
  transcript: { messages: [{ role: "user", content: `${id}\n\u2028é\uD800` }], opening: 1, answer: null },
  events: [{ kind: "offered", skill: "a", turn: 0 }],
  grade: { score: 1, feedback: "", details: "", bills: [] },
  judgements: [],
})

async function exported() {
  const folder = scratch({
    "r.csv":
      "agent,evolver,task,score,trial_id,harness\na,none,t,1,t1,h1\na,e,t,1,t1,h1\na,e,u,0,t2,h2\na,e,v,,gone,\n",
  })
  const read = await readResults(join(folder, "r.csv"))
  const size = { files: 2, skills: 0, characters: 2 }
  const cell = { suite: "r", agent: "a", evolver: "e", strategy: "", delivery: "", replicate: 1 }
  const asked: string[] = []
  const records: Records = {
    results: {
      ...read,
      design: { ...read.design, seedHarness: { id: "seed", size } },
      updates: [
        {
          ...cell,
          index: 1,
          afterTasks: 1,
          parent: "parent",
          harness: "child",
          outcome: "changed",
          note: "",
          refused: [],
          size,
        },
      ],
      models: [
        {
          name: "a",
          provider: "openai",
          id: "a",
          identity: {},
          price: { input: 1, output: 2 },
          priceSource: "list, 2026-01-01",
        },
      ],
    },
    settings: { seed: 3 },
    trial: async (id) => (asked.push(id), id === "gone" ? null : detailOf(id)),
    harness: async (id) => filesOf(id),
  }
  const path = join(folder, "out/study.dat")
  await writeBundle(records, path, META)
  return { folder, path, records, asked, bytes: readFileSync(path) }
}

describe("a bundle", () => {
  it("gives back the results, every trial and every harness", async () => {
    const { path, records, asked } = await exported()
    const bundle = await readBundle(path)
    expect([bundle.results, bundle.settings, bundle.meta]).toEqual([records.results, { seed: 3 }, META])
    expect(asked).toEqual(["t1", "t2", "gone"])
    expect(await Promise.all(["t2", "t1", "gone"].map((id) => bundle.trial(id)))).toEqual([
      detailOf("t2"),
      detailOf("t1"),
      null,
    ])
    for (const id of ["seed", "parent", "child", "h1", "h2"]) expect(await bundle.harness(id)).toEqual(filesOf(id))
    expect(await bundle.harness("t1")).toBeNull()
  })

  it("is gzipped JSON lines to any other tool", async () => {
    const lines = gunzipSync((await exported()).bytes)
      .toString()
      .trimEnd()
      .split("\n")
    expect([...new Set(lines.map((line) => JSON.parse(line).kind))]).toEqual([
      "crossharness-bundle",
      "results",
      "rows",
      "harness",
      "ids",
      "details",
      "end",
    ])
  })

  it("is known by its content", async () => {
    const { folder, path } = await exported()
    writeFileSync(join(folder, "other.gz"), gzipSync("{}"))
    const paths = [path, ...["r.csv", "other.gz", "nope", "out"].map((name) => join(folder, name))]
    expect(await Promise.all(paths.map(isBundle))).toEqual([true, false, false, false, false])
  })

  it("is refused when cut short or changed anywhere", async () => {
    const { path, bytes } = await exported()
    for (let at = 20; at < bytes.length; at += 61) {
      writeFileSync(path, bytes.subarray(0, at))
      expect(await refusal(readBundle(path))).toMatch(/ends early/)
      writeFileSync(path, bytes.with(at, bytes[at]! ^ 0xff))
      expect(await refusal(readBundle(path))).toMatch(/damaged|ends early/)
    }
  })

  it("names what is wrong with a well-formed file", async () => {
    const { path, bytes } = await exported()
    const lines = gunzipSync(bytes).toString().trimEnd().split("\n")
    const reframed = (change: (line: string) => string) => Buffer.concat(lines.map((line) => toFrame(change(line))))
    const cases: Array<[Buffer, RegExp]> = [
      [reframed((line) => line.replace('"version":1', '"version":2')), /format version 2.*Upgrade/],
      [reframed((line) => line.replace('"opening":1', '"opening":2')), /checksum/],
      [reframed((line) => line.replace('"suite":{"values":[', '"suite":{"values":[7,')), /damaged.*column suite/],
      [reframed((line) => line.replace('"at":[0', '"at":[9')), /damaged.*does not fit its rows/],
      [Buffer.concat([bytes, bytes]), /goes on after its end/],
      [gunzipSync(bytes), /unpacked/],
      [Buffer.from("a,b\n"), /not a crossharness bundle/],
    ]
    for (const [content, message] of cases) {
      writeFileSync(path, content)
      expect(await refusal(readBundle(path))).toMatch(message)
    }
  })

  it("notices a change after it was opened", async () => {
    const { path, records } = await exported()
    const bundle = await readBundle(path)
    await writeBundle({ ...records, trial: async () => detailOf("t3") }, path, META)
    expect(await refusal(bundle.trial("t1"))).toMatch(/changed since it was opened/)
  })

  it("leaves the old file, and no other, when writing fails", async () => {
    const { folder, path, records, bytes } = await exported()
    await expect(
      writeBundle({ ...records, trial: () => Promise.reject(new Error("no store")) }, path, META),
    ).rejects.toThrow("no store")
    expect([readdirSync(join(folder, "out")), readFileSync(path)]).toEqual([["study.dat"], bytes])
    expect(await refusal(writeBundle(records, join(folder, "r.csv"), META))).toMatch(
      /crossharness did not write this file/,
    )
  })
})
