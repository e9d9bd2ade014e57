/** Prints the figures behind docs/status.md, and fails if the correction misses its target: `nice node bench/calibration.ts [runs]`. */
import { calibrate, correct, type World } from "../test/judge/erring.ts"

const runs = Number(process.argv[2] ?? 1000)
if (!Number.isInteger(runs) || runs < 1) throw new Error("runs: expected a positive whole number")

const shown = (share: number): string => (100 * share).toFixed(1)
const worlds: ReadonlyArray<readonly [string, World]> = [
  ["Rate 50%", { rate: 0.5 }],
  ["Rate 70%", { rate: 0.7 }],
  ["Rate 90%", { rate: 0.9 }],
  ["Rate 70%; wrong on 5%", { rate: 0.7, errors: [0.05, 0.05] }],
  ["Rate 70%; passes 8% of violations, and has no other error", { rate: 0.7, errors: [0, 0.08] }],
  ["Rate 70%; the judge tosses a coin", { rate: 0.7, errors: [0.5, 0.5] }],
  ["Rate 70%; 20 labels", { rate: 0.7, labels: 20 }],
  ["Rate 70%; nothing applies in 30%, and half of violations get no verdict", { rate: 0.7, idle: 0.3, silent: 0.5 }],
  ["Rate 50%; 50 tasks that differ, 4 replicates", { rate: 0.5, trials: 200, replicates: 4, taskSpread: 0.5 }],
  ["Rate 50%; 3 replicates, each lucky by up to 15 points", { rate: 0.5, trials: 600, replicates: 3, luck: 0.15 }],
]

console.log(`Coverage in % of ${runs} runs, and mean width in points\n`)
console.log("| World | Corrected | Labels alone | Judge alone |\n|---|--:|--:|--:|")
const seen = worlds.map(([name, world], i) => {
  const found = correct(world, runs, i + 1)
  const figures = [
    `${shown(found.covered)} (${shown(found.width)})`,
    `${shown(found.aloneCovered)} (${shown(found.aloneWidth)})`,
    shown(found.judgeCovered),
  ]
  console.log(`| ${name} | ${figures.join(" | ")} |`)
  return found
})

console.log("\n| True kappa | Skills | Kappa covered | Beats chance |\n|---|--:|--:|--:|")
for (const [kappa, spread] of [
  [0, 0],
  [0.3, 0],
  [0.5, 0.5],
  [0.9, 0.1],
] as const) {
  for (const skills of [12, 6]) {
    const { covered, passed } = calibrate(kappa, skills, spread, runs)
    console.log(
      `| ${kappa}${spread ? `, ±${spread} by skill` : ""} | ${skills} | ${shown(covered)} | ${shown(passed)} |`,
    )
  }
}

const met = seen.slice(0, 3).every(({ covered, width, aloneWidth }) => covered >= 0.93 && width < aloneWidth)
console.log(`\nThe correction ${met ? "meets" : "MISSES"} its target.`)
if (!met) process.exitCode = 1
