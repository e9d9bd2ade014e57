/** Prints the figures behind docs/status.md on strategies and on two replicates: `nice node bench/strategies.ts`. */
import { agentsAt, evolversWith, operate, operateStrategies } from "../test/analysis/operating.ts"

const percent = (share: number): string => (100 * share).toFixed(1)
const row = (...cells: ReadonlyArray<string | number>): void => console.log(`| ${cells.join(" | ")} |`)
const named = (...gains: number[]): Array<{ name: string; gain: number }> =>
  gains.map((gain, i) => ({ name: `strategy-${i + 1}`, gain }))

const one = { agents: agentsAt(0.4), evolvers: evolversWith(0), tasks: 60 }
const four = { agents: agentsAt(0.3, 0.5), evolvers: evolversWith(0, 0), tasks: 30 }
const [two, five] = [named(0, 0), named(0, 0, 0, 0, 0)]
const erratic = five.map((strategy, i) => ({ ...strategy, luck: i === 0 ? 0.1 : 0 }))
const worlds = [
  ["2 equal, no luck", two, { ...one, luck: 0 }, 1000],
  ["2 equal, luck 10", two, { ...one, luck: 0.1 }, 1000],
  ["2 equal, luck 10, 2 replicates", two, { ...one, luck: 0.1, replicates: 2 }, 1000],
  ["5 equal, no luck", five, { ...one, luck: 0 }, 400],
  ["5 equal, luck 10", five, { ...one, luck: 0.1 }, 400],
  ["5 equal, luck 10, 2 replicates", five, { ...one, luck: 0.1, replicates: 2 }, 400],
  ["5 equal, only one with luck 10", erratic, one, 400],
  ["5 equal, luck 10, 2 × 2 cells of 30 tasks", five, { ...four, luck: 0.1 }, 200],
  ["One of 5 ahead by 30 points, luck 3", named(0.3, 0, 0, 0, 0), one, 200],
] as const

row(
  "Strategies",
  "A best strategy",
  "Any pair differs",
  "Any mean gain or loss",
  "Any cell's gain or loss",
  "Differences covered",
)
console.log("|---|--:|--:|--:|--:|--:|")
for (const [seed, [name, strategies, simulation, runs]] of worlds.entries()) {
  const seen = operateStrategies(strategies, { ...simulation, seed }, runs)
  row(name, ...[seen.best, seen.anyBetter, seen.anyMeanGain, seen.anyCellGain, seen.difference].map(percent))
}

console.log()
row("Luck", "2 replicates", "3 replicates")
console.log("|---|--:|--:|")
for (const luck of [0, 0.08, 0.15]) {
  const cell = { agents: agentsAt(0.5), evolvers: evolversWith(0.2), tasks: 30, luck }
  const seen = [2, 3].map((replicates) => operate({ ...cell, replicates }, 1000))
  row(percent(luck), ...seen.map(({ gain, rate, width }) => `${percent(gain)} / ${percent(rate)}, ± ${percent(width)}`))
}
