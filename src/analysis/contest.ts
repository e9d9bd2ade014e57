/** Which cells advice may rank, and on which trials. */
import type { TrialRow } from "../domain/results.ts"
import { heldBy } from "./caveats.ts"
import { type Arm, passOf, rescored, type Study } from "./study.ts"
import { counted } from "./words.ts"

export interface Contest {
  /** With no score for what is left out. */
  readonly studies: ReadonlyArray<Study>
  /** False if the candidates are unfinished or met different tasks, so that no chance can be given. */
  readonly isFair: boolean
  readonly warnings: ReadonlyArray<string>
}

/** The shared trials must be this share of the smallest cell's, and of the largest's, to stand for the cells. */
const OF_SMALLEST = 0.5
const OF_LARGEST = 0.1

const slotOf = ({ replicate, task }: TrialRow): string => `${replicate}\0${task}`

/** The start of a stream says little of the whole, whereas a frozen harness is the same on every task. */
function isLeftOut({ evolved, hold, scored }: Arm): boolean {
  return evolved && hold !== null && (hold !== "unfinished" || scored.rows.some((row) => row.batch !== null))
}

export function contestOf(studies: ReadonlyArray<Study>): Contest {
  const all = studies.flatMap((study) => study.arms).filter((arm) => arm.scored.rows.length > 0)
  const [out, arms] = [all.filter(isLeftOut), all.filter((arm) => !isLeftOut(arm))]
  const slots = arms.map((arm) => new Set(arm.scored.rows.map(slotOf)))
  const shared = new Set([...(slots[0] ?? [])].filter((slot) => slots.every((own) => own.has(slot))))
  const sizes = slots.map(({ size }) => size).sort((a, b) => a - b)
  const differ = sizes.some((size) => size > shared.size)
  const narrows = differ && shared.size >= Math.max(OF_SMALLEST * sizes[0]!, OF_LARGEST * sizes.at(-1)!)
  const unfinished = heldBy(arms)

  const tasks = new Set(arms[0]?.scored.rows.filter((row) => shared.has(slotOf(row))).map((row) => row.task))
  const warnings = [
    out.length > 0 && `The advice leaves out ${counted(out.length, "cell")}, since ${heldBy(out)}.`,
    unfinished !== null && `No chances are given, since ${unfinished}.`,
    narrows &&
      `Cells scored different trials, so pass rates are over the ${counted(shared.size, "trial")} of ${counted(tasks.size, "task")} that every candidate scored.`,
    differ &&
      !narrows &&
      "Cells share too few trials, so each pass rate is over its own tasks, and no chances are given.",
  ].filter((warning) => warning !== false)

  const dropped = new Set(out.flatMap((arm) => arm.scored.rows))
  const counts = (row: TrialRow): boolean => !dropped.has(row) && (!narrows || shared.has(slotOf(row)))
  return {
    studies:
      narrows || out.length > 0
        ? studies.map((study) => rescored(study, (row) => (counts(row) ? passOf(row) : null)))
        : studies,
    isFair: unfinished === null && (narrows || !differ),
    warnings,
  }
}
