/** What must be said beside a difference between cells. */
import { type CellName, FIXED, isTransfer, NONE, WITHOUT } from "../domain/results.ts"
import { mean, sum } from "./numbers.ts"
import type { Estimate } from "./report.ts"
import { HOLDS } from "./standing.ts"
import type { Arm } from "./study.ts"
import { counted, listOf } from "./words.ts"

/** The cells behind a mean pass rate, and those that it is a gain over: one for each, or none. */
export interface Side {
  readonly cells: ReadonlyArray<Arm>
  readonly baselines: ReadonlyArray<Arm>
}

/** What a control is called after the name of its cell. */
export function controlName(control: string): string {
  return control.startsWith(WITHOUT) ? `without ${control.slice(WITHOUT.length)}` : control
}

export function inWords(name: CellName, withStrategy = false): string {
  const { agent, evolver, strategy, sourceAgent, control } = name
  if (evolver === NONE) return `${agent}'s baseline`
  const notes = [
    withStrategy && strategy !== FIXED && strategy,
    isTransfer(name) && `from ${sourceAgent}`,
    control !== undefined && controlName(control),
  ].filter((note) => note !== false)
  return `${agent} with ${evolver}${notes.length === 0 ? "" : ` (${notes.join(", ")})`}`
}

export function cellName({ name }: Arm, withStrategy = false): string {
  return inWords(name, withStrategy)
}

/** Why these cells can bear no verdict, as a clause. Null if they can. */
export function heldBy(arms: ReadonlyArray<Arm>): string | null {
  const held = arms.filter((arm) => arm.hold !== null)
  if (held.length === 0) return null
  const several = new Set(arms.filter((arm) => arm.evolved).map((arm) => arm.name.strategy)).size > 1
  return listOf([...new Set(held.map((arm) => `${cellName(arm, several)} ${HOLDS[arm.hold!]}`))], 3)
}

/** Whether the cells scored the same (replicate, task) slots. Totals are taken to have. */
export function areAlike(arms: ReadonlyArray<Arm>): boolean {
  return arms.every((arm) => arm.cover === arms[0]!.cover)
}

export function tasksOf({ scored }: Arm): Set<string> {
  return new Set(scored.rows.map((row) => row.task))
}

/** What a difference rests on, where each group of cells is cut to its shared slots. Null if nothing is cut. */
export function scopeOf(groups: ReadonlyArray<ReadonlyArray<Arm>>): string | null {
  if (groups.every(areAlike)) return null
  const { replicates } = groups[0]![0]!.passes.grid
  const samples = groups.map((arms) => arms.map((arm) => arm.passes.slots))
  const size = samples.flat().reduce((most, slots) => Math.max(most, slots.at(-1)! + 1), 0)
  // For each task: 1 if some cell scored it, and 2 if a whole group did in one replicate.
  const marks = new Uint8Array(Math.ceil(size / replicates))
  const seen = new Uint8Array(size)
  let trials = 0
  for (const group of samples) {
    seen.fill(0)
    for (const slots of group) {
      for (const slot of slots) {
        const [task, isShared] = [Math.floor(slot / replicates), ++seen[slot]! === group.length]
        if (isShared) trials++
        marks[task] = isShared ? 2 : marks[task] || 1
      }
    }
  }
  const tasks = marks.filter((mark) => mark === 2).length
  return `on the ${marks.includes(1) ? counted(tasks, "task") : counted(trials, "trial")} that both scored`
}

const CAUSES = [
  ["overflows", "overflowed the context and scored 0", "The server's context size or maxTokens"],
  ["unanswered", "ended with no answer and scored 0", "A serving fault"],
  ["spoiled", "failed after a faulty turn or a malformed load", "The server or the parser"],
] as const

/**
 * A sentence, if trials that failed ungraded, or after a serving fault, could account for `first` minus `second`: had
 * they passed, its interval would reach 0.
 */
export function ungraded(first: Side, second: Side | null, { value, low, high }: Estimate): string | null {
  const [plus, minus] = [
    [first.cells, second?.baselines ?? []],
    [first.baselines, second?.cells ?? []],
  ]
  const [ahead, behind] = value >= 0 ? [plus, minus] : [minus, plus]
  const clearBy = Math.max(1e-9, (value >= 0 ? (low ?? value) : -(high ?? value)) - 1e-9)
  const share = (parts: typeof plus, of: (arm: Arm) => number): number =>
    sum(parts.map((arms) => (arms.length === 0 ? 0 : mean(arms.map((arm) => of(arm) / (arm.scored.rows.length || 1))))))
  const excess = (of: (arm: Arm) => number): number => share(behind, of) - share(ahead, of)
  const causes = CAUSES.filter(([part]) => excess((arm) => arm[part]) > 1e-9)
  if (sum(causes.map(([part]) => excess((arm) => arm[part]))) < clearBy) return null
  const sentences = causes.map(([part, what, cause]) => {
    const arms = behind.flat().filter((arm) => arm[part] > 0 && !ahead.flat().includes(arm))
    const trials = counted(sum(arms.map((arm) => arm[part])), "trial")
    return `${cause} could explain this: ${trials} of ${listOf(arms.map((arm) => cellName(arm)))} ${what}.`
  })
  return sentences.join(" ")
}
