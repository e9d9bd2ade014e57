/** Prints the figures behind docs/status.md on false findings and power: `nice node bench/findings.ts [runs]`. */
import { groupsOf, operateFixed, operateHeadroom, operateLooks } from "../test/analysis/pitfalls.ts"
import { operateTraining, operateWorld, type World } from "../test/analysis/pitfalls.ts"

const runs = Number(process.argv[2] ?? 1000)
if (!Number.isInteger(runs) || runs < 1) throw new Error("runs: expected a positive whole number")
let seed = 0

function table(title: string, head: ReadonlyArray<string>, rows: Iterable<readonly [string, ...number[]]>): void {
  console.log(`\n${title}\n\n| ${head.join(" | ")} |\n|---|${"--:|".repeat(head.length - 1)}`)
  for (const [name, ...shares] of rows)
    console.log(`| ${name} | ${shares.map((share) => (100 * share).toFixed(1)).join(" | ")} |`)
}

function* worlds(
  all: ReadonlyArray<readonly [string, World]>,
  withCoverage: boolean,
): Generator<[string, ...number[]]> {
  for (const [name, world] of all) {
    const { plain, established, covers } = operateWorld(world, runs, ++seed)
    yield withCoverage ? [name, plain, established, covers] : [name, plain, established]
  }
}

const UNEVEN = [90, 30, 18, 14, 12, 9, 9, 8, 4, 3, 2, 1]
const MIXED = Array.from({ length: 30 }, (_, i) => 2 + ((i * 7) % 17))

table(
  "Groups that differ by 20 points, and no gain on average",
  ["Groups × tasks", "Plain test", "Established", "Gain covered"],
  worlds(
    [
      ["4 × 30", { tasks: groupsOf(4, 30), groupSpread: 0.2 }],
      ["5 × 40", { tasks: groupsOf(5, 40), groupSpread: 0.2 }],
      ["6 × 20, 3 replicates", { tasks: groupsOf(6, 20), groupSpread: 0.2, replicates: 3 }],
      ["12 of 1 to 90 tasks", { tasks: UNEVEN, groupSpread: 0.2 }],
      ["30 × 10", { tasks: groupsOf(30, 10), groupSpread: 0.2 }],
      ["10 × 20, fractional scores", { tasks: groupsOf(10, 20), groupSpread: 0.2, partial: true }],
    ],
    true,
  ),
)

table(
  "No gain, and missing trials or fractional scores",
  ["Study", "Plain test", "Established"],
  worlds(
    [
      ["400 tasks, 40% of the harness's failures unscored", { tasks: 400, lostFailures: 0.4 }],
      ["The same, with those rows left out", { tasks: 400, lostFailures: 0.4, dropsRows: true }],
      ["100 tasks × 3, 20% unscored", { tasks: 100, replicates: 3, lostFailures: 0.2 }],
      ["100 tasks, 8% unscored", { tasks: 100, lostFailures: 0.08 }],
      ["400 tasks, 8% unscored, and 10% outages in both arms", { tasks: 400, lostFailures: 0.08, outages: 0.1 }],
      ["100 tasks, fractional scores", { tasks: 100, partial: true }],
    ],
    false,
  ),
)

table(
  "Interim looks at 300 tasks with no gain",
  ["Looks", "Plain test", "Established", "`compare` says worse"],
  [6, 20].values().map((looks) => {
    const { plain, established, worse } = operateLooks(300, looks, runs, ++seed)
    return [String(looks), plain, established, worse] as const
  }),
)

table(
  "A best evolver, where a training set is worth ± 6 points to each",
  ["Training tasks", "Test names one", "Established"],
  (
    [
      ["One set, equal evolvers", false, 0],
      ["A draw for each replicate, equal evolvers", true, 0],
      ["A draw for each replicate, 25 points apart", true, 0.25],
    ] as const
  )
    .values()
    .map(([name, ownDraws, lead]) => {
      const { plain, established } = operateTraining(ownDraws, 0.06, lead, runs, ++seed)
      return [name, plain, established] as const
    }),
)

table(
  "Power, where caution is not needed",
  ["Study, true gain", "Plain test", "Established"],
  worlds(
    [
      ["30 groups × 10 that do not differ, 8 points", { tasks: groupsOf(30, 10), gain: 0.08 }],
      ["The same, 12 points", { tasks: groupsOf(30, 10), gain: 0.12 }],
      ["30 groups × 4, 3 replicates, 12 points", { tasks: groupsOf(30, 4), gain: 0.12, replicates: 3 }],
      ["30 groups of 2 to 18 tasks, 10 points", { tasks: MIXED, gain: 0.1 }],
      ["300 tasks, 2% outages, 8 points", { tasks: 300, gain: 0.08, outages: 0.02 }],
      ["The same, 12 points", { tasks: 300, gain: 0.12, outages: 0.02 }],
      ["120 tasks × 3, 2% outages, 12 points", { tasks: 120, gain: 0.12, outages: 0.02, replicates: 3 }],
    ],
    false,
  ),
)

table(
  "Coverage of the share of headroom",
  ["Base to harness", "30 tasks", "100 tasks", "300 tasks"],
  (
    [
      [0.75, 0.45],
      [0.9, 0.6],
      [0.5, 0.5],
      [0.3, 0.7],
    ] as const
  )
    .values()
    .map(
      ([base, rate]) =>
        [
          `${base} to ${rate}`,
          ...[30, 100, 300].map((tasks) => operateHeadroom(base, rate, tasks, runs, ++seed)),
        ] as const,
    ),
)

table(
  "A fixed harness that gains 12 points on 100 tasks",
  ["Replicates", "Gain covered", "Half-width in points"],
  [1, 2, 3].values().map((replicates) => {
    const { covers, width } = operateFixed(replicates, runs, ++seed)
    return [String(replicates), covers, width] as const
  }),
)
