/** One pass over a study: every cell, then the judges. A run, a plan and a report differ only in the pass's mode. */
import * as Effect from "effect/Effect"
import type { InputError, StoreError } from "../domain/errors.ts"
import type { Session } from "../domain/model.ts"
import { Progress, type ProgressEvent } from "../domain/progress.ts"
import { derivedCells } from "../experiment/derived.ts"
import type { Cell, Study } from "../experiment/study.ts"
import { saveFiles } from "../store/files.ts"
import type { Store } from "../store/store.ts"
import { keepAbreast } from "./abreast.ts"
import { budgetStopOf, forgetBudgetStop } from "./budget.ts"
import { type CellRun, freezeCell, type Frozen } from "./cell.ts"
import type { CodeOptions } from "./code-check.ts"
import { engineSettings, type Mode, withEngine } from "./engine.ts"
import { leaveFootprint } from "./footprint.ts"
import { type Judges, runJudges } from "./judges.ts"
import { isOpen } from "./outcome.ts"
import { placementsOf } from "./placements.ts"
import { makeSolver } from "./solver.ts"
import type { Engine } from "./trial.ts"

export interface Pass {
  readonly runs: ReadonlyArray<CellRun>
  /** Why the budget left work undone, if it did. */
  readonly budgetStop: string | null
  readonly judges: Judges
  /** One sentence for each of the user's functions whose stored results cannot be used. */
  readonly codeChanges: ReadonlyArray<string>
}

export interface PassOptions {
  readonly skipOutages?: boolean | undefined
  /** How long an interrupted run waits for the calls that are already being paid for. */
  readonly graceSeconds?: number | undefined
}

export const pass = Effect.fn("pass")(function* (
  study: Study,
  mode: Mode,
  options: PassOptions & CodeOptions = {},
): Effect.fn.Return<Pass, StoreError | InputError, Store> {
  const work = Effect.fnUntraced(function* (session: Session, stop: Effect.Effect<void>) {
    const tell = yield* Progress
    const { solver, inLane } = yield* keepAbreast(study, yield* makeSolver(study, mode, session, options))
    yield* saveFiles(study.seed.id, study.seed.files)
    if (mode === "run") yield* forgetBudgetStop(study)
    const concurrency = mode === "run" ? "unbounded" : 1
    const freeze = (cell: Cell): ReturnType<typeof freezeCell> =>
      freezeCell(study, solver, cell, options.skipOutages ?? false)
    // One cell's failure ends the run, but not before the other cells' calls are in.
    const drained = <A, E>(effect: Effect.Effect<A, E, Engine>): Effect.Effect<A, E, Engine> =>
      Effect.tapCause(effect, () => stop)
    const score = Effect.fnUntraced(function* ({ scored }: Frozen) {
      const run = yield* scored
      if (mode !== "run") return run
      yield* leaveFootprint(study, run)
      tell(cellEvent(study, run))
      return run
    }, drained)
    const family = Effect.fnUntraced(function* (cell: Cell) {
      const source = yield* freeze(cell)
      const derived = yield* Effect.forEach(derivedCells(study, cell, source.harness), freeze)
      return yield* Effect.forEach([source, ...derived], score, { concurrency })
    }, drained)
    const runs = (yield* Effect.forEach(study.cells, (cell) => inLane(family(cell)), { concurrency })).flat()
    const judges = yield* runJudges(study, runs)
    return { runs, judges, budgetStop: yield* budgetStopOf(study, runs, judges), codeChanges: [...solver.code.changes] }
  }, Effect.scoped)

  return yield* withEngine({ ...engineSettings(study), graceSeconds: options.graceSeconds }, mode, work)
})

function cellEvent(study: Study, run: CellRun): ProgressEvent {
  const planned = placementsOf(study, run).filter(({ purpose }) => purpose === "scored")
  return {
    type: "cell",
    cell: run.cell.name,
    replicate: run.cell.replicate,
    passed: planned.filter(({ status }) => status === "passed").length,
    scored: planned.filter(({ counts }) => counts).length,
    planned: planned.length,
    reason: run.harness === null || run.unaccepted.some(isOpen) ? (run.outage?.message ?? null) : null,
  }
}
