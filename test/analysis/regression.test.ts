import { expect, it } from "vitest"
import { seeded } from "../../src/analysis/random.ts"
import { gravest, trendsOf } from "../../src/analysis/regression.ts"

type Pair = readonly [base: boolean | null, head: boolean | null]

const rowsOf = (agent: string, pairs: ReadonlyArray<Pair>, servedBy = ["m", "m"]) =>
  pairs.flatMap((pair, i) =>
    pair.map((passed, arm) => ({
      suite: "s",
      delivery: "tool",
      agent,
      evolver: arm === 0 ? "none" : "head",
      strategy: arm === 0 ? "none" : "fixed",
      task: `t${i}`,
      replicate: 1,
      passed,
      servedBy: [servedBy[arm]!],
    })),
  )
const times = (count: number, pair: Pair) => Array.from({ length: count }, () => pair)

it("rarely errs for any of four agents whose true loss is exactly the margin", () => {
  const random = seeded(11)
  const draw = (): Pair => {
    const u = random.uniform()
    return u < 0.1 ? [true, false] : u < 0.15 ? [false, true] : [true, true]
  }
  const studies = Array.from({ length: 300 }, () =>
    trendsOf(
      ["a", "b", "c", "d"].flatMap((agent) => rowsOf(agent, Array.from({ length: 100 }, draw))),
      0.05,
    ),
  )
  const wrong = studies.filter((trends) => trends.some(({ verdict }) => verdict !== "inconclusive"))
  expect(wrong.length / studies.length).toBeLessThan(0.07)
})

it("gives no verdict that the missing trials could overturn", () => {
  const verdict = (pairs: Pair[]) => trendsOf(rowsOf("a", pairs), 0.03)[0]!.verdict
  expect(verdict(times(300, [true, true]))).toBe("not worse")
  expect(verdict([...times(300, [true, true]), ...times(20, [true, null])])).toBe("inconclusive")
  expect(verdict([...times(60, [true, false]), ...times(20, [null, null])])).toBe("worse")
  expect(trendsOf(rowsOf("a", times(5, [true, null])), 0.03)[0]).toMatchObject({
    verdict: "inconclusive",
    change: null,
    base: null,
  })
})

it("notes a change of model between the arms, and takes the gravest verdict", () => {
  expect(trendsOf(rowsOf("a", times(3, [true, true]), ["m-1", "m-2"]), 0.03)[0]!.mixedModels).toEqual(["m-1", "m-2"])
  expect(gravest(["not worse", "inconclusive"])).toBe("inconclusive")
})

it.each([
  [0.03, 125],
  [0.1, 35],
])("needs, at a margin of %s with no flip, the %s tasks that the docs say", (margin, tasks) => {
  const verdict = (count: number) => trendsOf(rowsOf("a", times(count, [true, true])), margin)[0]!.verdict
  expect([verdict(tasks - 1), verdict(tasks)]).toEqual(["inconclusive", "not worse"])
})
