/** Prints the figures behind docs/status.md: `nice node bench/transfer.ts`. */
import { operateControls, operateTransfer } from "../test/analysis/ablation-worlds.ts"

const RUNS = Number(process.argv[2] ?? 400)

function table<World>(
  columns: Readonly<Record<string, string>>,
  worlds: ReadonlyArray<readonly [string, World]>,
  operate: (world: World, runs: number, seed: number) => Readonly<Record<string, number>>,
): void {
  const row = (cells: ReadonlyArray<string>): void => console.log(`| ${cells.join(" | ")} |`)
  row(["World", ...Object.values(columns)])
  console.log(`|---|${"--:|".repeat(Object.keys(columns).length)}`)
  for (const [seed, [name, world]] of worlds.entries()) {
    const seen = operate(world, RUNS, seed)
    row([name, ...Object.keys(columns).map((key) => (key in seen ? (100 * seen[key]!).toFixed(1) : "–"))])
  }
  console.log()
}

const alike = { agents: 2, evolvers: 1, tasks: 60, replicates: 3, luck: 0.08, gain: (): number => 0.2 }
const evidence = (source: number): number => (source === 0 ? 0.05 : 0.4)
const use = (_: number, user: number): number => evidence(user)
table(
  {
    quality: "Quality",
    source: "Source's part",
    user: "User's part",
    evidence: "Evidence",
    use: "Use",
    blamesEvidence: "Blames evidence",
    blamesUse: "Blames use",
  },
  [
    ["Alike, 20 tasks, 1 replicate", { ...alike, tasks: 20, replicates: 1, luck: 0 }],
    ["Alike, 100 tasks, 1 replicate", { ...alike, tasks: 100, replicates: 1, luck: 0 }],
    ["Alike", alike],
    ["Alike, 300 tasks", { ...alike, tasks: 300 }],
    ["Alike, 2 replicates", { ...alike, replicates: 2 }],
    ["Alike, all lucky together", { ...alike, evolvers: 2, together: true }],
    ["Alike, a fifth of trials missing", { ...alike, missing: 0.2 }],
    ["Alike, 3 agents, 2 evolvers, 30 tasks", { ...alike, agents: 3, evolvers: 2, tasks: 30 }],
    ["Weak evidence, luck 3", { ...alike, luck: 0.03, gain: evidence }],
    ["Weak use, luck 3", { ...alike, luck: 0.03, gain: use }],
  ],
  operateTransfer,
)

const agents = [
  { loads: 0.05, follows: 0.95 },
  { loads: 0.95, follows: 0.05 },
  { loads: 0.95, follows: 0.95 },
]
const planted = { agents, effect: 0.5, tasks: 100, replicates: 1, judged: 1, lenient: 0.9 }
// Each of its three parts is 20% of the trials.
const tied = [{ loads: 1 / 3, follows: 5 / 7 }]
table(
  {
    gain: "Fixed gain",
    content: "Content",
    neverLoaded: "Never loaded",
    ignored: "Ignored",
    noUse: "No use",
    skill: "Skill",
    deliveryLoad: "Delivery: load",
    deliveryGain: "Delivery: gain",
    namesCause: "Names a cause",
    wrongCause: "A wrong cause",
    wrongSkill: "A wrong skill verdict",
  },
  [
    ["Fixed", planted],
    ["Fixed, 20 tasks", { ...planted, tasks: 20 }],
    ["Fixed, a fifth judged", { ...planted, judged: 0.2 }],
    ["Fixed, 30 tasks, 3 replicates, a fifth missing", { ...planted, tasks: 30, replicates: 3, missing: 0.2 }],
    ["Evolved, 40 tasks, 3 replicates, luck 8", { ...planted, evolvers: 1, tasks: 40, replicates: 3, luck: 0.08 }],
    ["Fixed, one agent whose three parts are equal", { ...planted, agents: tied, effect: 0.42, tasks: 200 }],
  ],
  operateControls,
)
