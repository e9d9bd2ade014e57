import { expect, it } from "vitest"
import { runPlanted, startPlanted } from "../support/planted.ts"

const SEEDS = 60

it("gives intervals that cover the planted truth at their stated rate, over seeds", async () => {
  const server = await startPlanted()
  const runs = []
  for (let seed = 1; seed <= SEEDS; seed++) {
    runs.push(await runPlanted(server.url, seed, 100, 1))
    server.received.length = 0
  }
  const all = runs.flatMap(({ estimates }) => estimates)
  const share = (flags: boolean[]) => flags.filter(Boolean).length / flags.length
  const coverage = [...Map.groupBy(all, ({ kind }) => kind)].map(([kind, rows]) => ({
    kind,
    intervals: rows.length,
    covered: share(rows.map(({ covers }) => covers)),
  }))
  const apart = share(runs.map(({ matrix }) => matrix.evolverComparisons[0]!.difference.low! > 0))
  console.log(coverage, { covered: share(all.map(({ covers }) => covers)), apart })

  // Each bound is 95% less three standard errors at that number of intervals.
  for (const { kind, intervals, covered } of coverage)
    expect(covered, kind).toBeGreaterThan(0.95 - 3 * Math.sqrt((0.95 * 0.05) / intervals))
  expect(share(all.map(({ covers }) => covers))).toBeGreaterThan(0.93)
  expect(share(all.map(({ covers }) => covers))).toBeLessThan(0.98)
  expect(apart).toBeGreaterThan(0.9)
})
