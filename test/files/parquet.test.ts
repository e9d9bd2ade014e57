import { readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { readParquet } from "../../src/files/parquet.ts"
import { refusal, scratch } from "./scratch.ts"

/** Written by pyarrow, with one column in each of Snappy, Zstandard, gzip and Brotli. */
const PATH = join(import.meta.dirname, "../suites/mcp/fixtures/atlas.parquet")
const BYTES = readFileSync(PATH)
const options = { place: "a.parquet", mostBytes: 2 ** 20, mostRows: 10 }

it("reads rows as JSON, without rounding a long integer", async () => {
  expect(await readParquet(PATH, options)).toMatchObject([
    { TASK: "t1", PROMPT: "How many bolts are left?", serial: 7, share: 0.5, day: "2026-01-02T00:00:00.000Z" },
    { GTFA_CLAIMS: ["Ørsted Parts supplies them."], serial: "1152921504606846976", share: null, day: null },
  ])
  const wanted = (column: string) => column === "TASK"
  expect(await readParquet(PATH, { ...options, wanted })).toEqual([{ TASK: "t1" }, { TASK: "t2" }])
})

it.each([
  ["not a Parquet file", "a,b\n", {}],
  ["Git LFS pointer", "version https://git-lfs.github.com/spec/v1\n", {}],
  ["cut short", BYTES.subarray(0, 500), {}],
  ["cannot be read", Buffer.concat([BYTES.subarray(0, 4), BYTES.subarray(-40)]), {}],
  ["limit of 1 rows", BYTES, { mostRows: 1 }],
  ["over the limit of", BYTES, { mostBytes: 100 }],
])("refuses with: %s", async (cause, content, limits) => {
  const path = join(scratch({ "a.parquet": content }), "a.parquet")
  expect(await refusal(readParquet(path, { ...options, ...limits }))).toMatch(new RegExp(`^a.parquet: .*${cause}`))
})
