/** What users stored with a release opens, whole, in every later one. */
import { describe, expect, it } from "vitest"
import * as ch from "../../src/index.ts"
import { factsIn, released } from "../support/released.ts"

const STUDIES = [
  ["options", "experiment.ts", "cells.csv"],
  ["defaults", "experiment.ts", "cells.csv"],
  ["defaults", "steps.ts", "steps-cells.csv"],
  ["defaults", "injecting.ts", "injecting-cells.csv"],
] as const

describe("a store of format 1", () => {
  it.each(STUDIES)("reports as it did: %s/%s", async (folder, file, cells) => {
    const { at, options, reported } = await released(folder)
    expect((await ch.report(at(file), options)).complete).toBe(true)
    expect(reported()).toEqual(factsIn(at(cells)))
  })

  it.each(STUDIES)("runs again with no call: %s/%s", async (folder, file, cells) => {
    const { at, options, reported, server } = await released(folder)
    expect((await ch.run(at(file), options)).complete).toBe(true)
    expect(reported()).toEqual(factsIn(at(cells)))
    expect(server.received).toEqual([])
  })

  it("keeps the verdicts of every judge", async () => {
    const { at, options } = await released("defaults")
    const { trials, updates } = (await ch.report(at("experiment.ts"), options)).results
    expect(new Set(trials.map(({ validity }) => validity))).toEqual(new Set(["valid"]))
    expect(new Set(trials.map(({ relevant }) => relevant?.join()))).toEqual(new Set(["shelves"]))
    expect(updates.map(({ contradictions }) => contradictions)).toEqual(Array.from({ length: 6 }, () => []))
  })
})

it.each(["options", "defaults"] as const)("a bundle of format 1 reports as it did: %s", async (folder) => {
  const { at, options, reported } = await released(folder)
  await ch.report(at("released.bundle"), { out: options.out })
  expect(reported()).toEqual(factsIn(at("cells.csv")))
})
