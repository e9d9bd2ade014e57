/** Prints the figures behind docs/status.md: `nice node bench/advice.ts [matrices for each world]`. */
import { mean } from "../src/analysis/stats/numbers.ts"
import { trial, type World } from "../test/analysis/calibration.ts"

const runs = Number(process.argv[2] ?? 200)
if (!Number.isInteger(runs) || runs < 1) throw new Error("matrices: expected a positive whole number")
const percent = (values: ReadonlyArray<number | boolean>): string => (100 * mean(values.map(Number))).toFixed(1)

const worlds: ReadonlyArray<readonly [string, World]> = [
  ["Close rivals, 40 tasks", { tasks: 40, replicates: 1, agentRange: 0.1, gainRange: 0.08, question: "open" }],
  ["Far apart, 100 tasks", { tasks: 100, replicates: 1, agentRange: 0.6, gainRange: 0.3, question: "open" }],
  ["A budget, 60 tasks × 3", { tasks: 60, replicates: 3, agentRange: 0.3, gainRange: 0.2, question: "budget" }],
  ["A target, 60 tasks × 3", { tasks: 60, replicates: 3, agentRange: 0.3, gainRange: 0.2, question: "target" }],
]

console.log("The winner, in % and points\n")
console.log("| World | Stated chance | Was best | Bias as measured | Bias of expected | Interval covers |")
console.log("|---|--:|--:|--:|--:|--:|")
const chances = worlds.flatMap(([name, world], w) => {
  const trials = Array.from({ length: runs }, (_, run) => trial(world, w * 100_000 + run))
  const winners = trials.flatMap(({ winner }) => winner ?? [])
  const columns = [
    winners.map((own) => own.chanceBest!),
    winners.map((own) => own.was),
    winners.map((own) => own.passRate.value - own.truth),
    winners.map((own) => own.expected.value - own.truth),
    winners.map(({ expected, truth }) => expected.low! <= truth && truth <= expected.high!),
  ]
  console.log(`| ${name} | ${columns.map(percent).join(" | ")} |`)
  return trials.flatMap((each) => each.chances)
})

console.log("\nEvery candidate, in %\n\n| Stated chance | Candidates | Mean stated | Was best |\n|---|--:|--:|--:|")
const edges = [0, 0.05, 0.2, 0.4, 0.6, 0.8, 1]
edges.slice(1).forEach((high, i) => {
  const bin = chances.filter(({ stated }) => stated <= high && (i === 0 || stated > edges[i]!))
  const shares = [bin.map(({ stated }) => stated), bin.map(({ was }) => was)].map(percent)
  console.log(`| ${100 * edges[i]!} to ${100 * high} | ${bin.length} | ${shares.join(" | ")} |`)
})
