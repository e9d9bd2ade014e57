/** Prints the figures behind docs/status.md, and fails if the default gate misses its targets: `nice node bench/gate.ts [decisions]`. */
import { calibrated, improves, strict } from "../src/evolve/gates/gates.ts"
import {
  acceptance,
  breaks,
  deterministic,
  fixes,
  nothing,
  shiftsFlaky,
  trades,
  type Trial,
} from "../test/evolve/panel.ts"

const runs = Number(process.argv[2] ?? 2000)
if (!Number.isInteger(runs) || runs < 1) throw new Error("decisions: expected a positive whole number")

const gates = {
  "calibrated()": calibrated(),
  "strict()": strict(),
  "improves()": improves(),
  "improves({ k: 5 })": improves({ k: 5 }),
}
const edits: ReadonlyArray<readonly [string, Trial]> = [
  ["Does nothing", { change: nothing }],
  ["Fixes 3 tasks", { change: fixes(3) }],
  ["Fixes 1 task", { change: fixes(1) }],
  ["Raises each flaky task by 0.15", { change: shiftsFlaky(0.15) }],
  ["Breaks 1 task", { change: breaks(1) }],
  ["Breaks 3 tasks", { change: breaks(3) }],
  ["Lowers each flaky task by 0.15", { change: shiftsFlaky(-0.15) }],
  ["Fixes 4 tasks and breaks 1", { change: trades(4, 1) }],
  ["Does nothing; 20% of its trials missing", { change: nothing, missing: 0.2 }],
  ["Fixes 3 tasks; 20% of its trials missing", { change: fixes(3), missing: 0.2 }],
  ["Does nothing; 5 tasks, all at 0.5", { change: nothing, panel: () => Array<number>(5).fill(0.5) }],
  ["Fixes 1 task; deterministic agent", { change: fixes(1), panel: deterministic }],
  ["Fixes 4 and breaks 1; deterministic agent", { change: trades(4, 1), panel: deterministic }],
]

console.log(`Accepted in % of ${runs} decisions, and mean trials\n`)
console.log(
  `| The edit | ${Object.keys(gates)
    .map((name) => `\`${name}\``)
    .join(" | ")} |`,
)
console.log(`|---|${"--:|".repeat(Object.keys(gates).length)}`)
const defaults = []
for (const [seed, [name, trial]] of edits.entries()) {
  const row = []
  for (const gate of Object.values(gates)) row.push(await acceptance(gate, trial, runs, seed))
  defaults.push(row[0]!)
  console.log(
    `| ${name} | ${row.map(({ share, mean }) => `${(100 * share).toFixed(1)} (${Math.round(mean)})`).join(" | ")} |`,
  )
}

const most = Math.max(...defaults.map((result) => result.most))
const met = defaults[0]!.share <= 0.07 && defaults[1]!.share >= 0.65 && most <= 750
console.log(`\nThe default gate took at most ${most} trials, and ${met ? "meets" : "MISSES"} its targets.`)
if (!met) process.exitCode = 1
