/**
 * Keeps cells abreast under a cap. Left alone, a baseline or a fast agent would use the budget up while other cells
 * wait for their evolvers, and leave few pairs. So no cell may lead the last one by more than what is left of the cap
 * can make up for, and that lead shrinks to one task as the cap nears.
 */
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Latch from "effect/Latch"
import type { Scope } from "effect/Scope"
import type { StoreError } from "../domain/errors.ts"
import { Progress } from "../domain/progress.ts"
import type { Cell, Study } from "../experiment/study.ts"
import { Models } from "../models/service.ts"
import { Spending } from "../models/spending.ts"
import { isOpen } from "./outcome.ts"
import type { Solver, Wanted } from "./solver.ts"
import type { Engine } from "./trial.ts"

/** Of what is left, the share that may be promised at once. Later trials may cost more than those seen so far. */
const PROMISED = 1 / 3
/** A lead is handed out in pieces, so that the next is ready before the last has ended. */
const PIECES = 4

export interface Abreast {
  readonly solver: Solver
  /** Runs a cell with those that are derived from it. Others wait for it until it ends. */
  readonly inLane: <A, E, R>(work: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
}

/** One request for trials. Positions count a cell's learning trials, and then its held-out tasks. */
interface Errand {
  readonly cell: Cell
  /** Where its positions start from, which for held-out tasks moves on while any cell is learning. */
  offset(): number
  /** Those of its open trials that have not ended, in order. */
  readonly unfinished: Set<number>
  readonly end: number
}

interface Lane {
  readonly errands: Set<Errand>
  reached: number
}

const CurrentLane = Context.Reference<Lane | null>("crossharness/Lane", { defaultValue: () => null })

export const keepAbreast = Effect.fnUntraced(function* (
  study: Study,
  solver: Solver,
): Effect.fn.Return<Abreast, StoreError, Engine | Scope> {
  const { cap } = yield* Models
  if (cap === null || study.cells.length === 1) return { solver, inLane: (work) => work }
  const spending = yield* Spending
  const tell = yield* Progress
  const usedAtStart = yield* cap.used
  const lanes = new Set<Lane>()
  const learned = new Map<Cell, number>()
  const longestLearning = new Map<Cell["suite"], number>()
  const paid = new Set<string>()
  const changed = Latch.makeUnsafe()
  let moved = Deferred.makeUnsafe<void, StoreError>()
  let view = { horizon: 0, lead: 1 }
  let running = 0
  let measured = false

  function leadFor(used: ReadonlyArray<number>): number {
    const errands = [...lanes].flatMap((lane) => [...lane.errands])
    const cells = Math.max(lanes.size, new Set(errands.map(({ cell }) => cell)).size)
    measured ||= paid.size >= cells || (paid.size > 0 && running === 0)
    if (!measured) return 1
    const affordable = used.map((share, i) =>
      share >= 1 ? 0 : ((1 - share) * paid.size) / Math.max(0, share - usedAtStart[i]!),
    )
    const lead = Math.floor((PROMISED * Math.min(...affordable)) / cells)
    return Math.max(1, Math.min(lead, spending.concurrency + paid.size))
  }

  const look = Effect.gen(function* () {
    yield* changed.await
    changed.closeUnsafe()
    const lead = leadFor(yield* cap.used)
    view = { horizon: [...lanes].reduce((last, lane) => Math.min(last, positionOf(lane)), Infinity) + lead, lead }
    const before = moved
    moved = Deferred.makeUnsafe()
    yield* Deferred.succeed(before, undefined)
  })
  yield* Effect.forkScoped(Effect.catch(Effect.forever(look), (error) => Deferred.fail(moved, error)))
  yield* Effect.forkScoped(Effect.andThen(spending.ended, changed.open))

  function errandFor(cell: Cell, wanted: ReadonlyArray<Wanted>, open: ReadonlyArray<number>): Errand {
    const { suite, tasks } = cell
    const [unfinished, end] = [new Set(open), wanted.length]
    if (wanted[0]!.rank >= tasks.stream.length)
      return { cell, unfinished, end, offset: () => Math.max(tasks.stream.length, longestLearning.get(suite) ?? 0) }
    const from = learned.get(cell) ?? 0
    learned.set(cell, from + end)
    longestLearning.set(suite, Math.max(from + end, longestLearning.get(suite) ?? 0))
    return { cell, unfinished, end, offset: () => from }
  }

  const solve: Solver["solve"] = Effect.fnUntraced(function* (cell, setup, verifier, wanted) {
    const lane = yield* CurrentLane
    if (lane === null || wanted.length === 0) return yield* solver.solve(cell, setup, verifier, wanted)
    const outcomes = [...(yield* solver.read(cell, setup, verifier, wanted))]
    const open = [...outcomes.keys()].filter((index) => isOpen(outcomes[index]!))
    tell({ type: "trials", count: wanted.length - open.length })
    const errand = errandFor(cell, wanted, open)
    lane.errands.add(errand)
    changed.openUnsafe()

    const fill = Effect.fnUntraced(function* (by: Solver["solve"], indices: ReadonlyArray<number>) {
      const some = indices.map((index) => wanted[index]!)
      for (const [i, outcome] of (yield* by(cell, setup, verifier, some)).entries()) outcomes[indices[i]!] = outcome
    })
    const failed = Deferred.makeUnsafe<never, StoreError>()
    const run = Effect.fnUntraced(function* (piece: ReadonlyArray<number>) {
      yield* Effect.onError(fill(solver.solve, piece), (cause) => Deferred.failCause(failed, cause))
      for (const index of piece) {
        errand.unfinished.delete(index)
        if (outcomes[index]!.episode !== undefined) paid.add(outcomes[index]!.trial)
      }
      running--
      changed.openUnsafe()
    })

    const pieces: Array<Fiber.Fiber<void, StoreError>> = []
    let next = 0
    while (next < open.length && spending.open) {
      const piece = open
        .slice(next, next + Math.ceil(view.lead / PIECES))
        .filter((index) => errand.offset() + index < view.horizon)
      if (piece.length === 0) yield* Effect.raceFirst(Deferred.await(moved), Deferred.await(failed))
      else {
        next += piece.length
        running++
        pieces.push(yield* Effect.forkChild(run(piece)))
      }
    }
    yield* Fiber.joinAll(pieces)
    // Another cell may have run some of the rest.
    yield* fill(solver.read, open.slice(next))
    lane.errands.delete(errand)
    lane.reached = Math.max(lane.reached, errand.offset() + errand.end)
    changed.openUnsafe()
    return outcomes
  })

  return {
    solver: { ...solver, solve },
    inLane: (work) =>
      Effect.suspend(() => {
        const lane: Lane = { errands: new Set(), reached: 0 }
        lanes.add(lane)
        const leave = Effect.andThen(
          Effect.sync(() => lanes.delete(lane)),
          changed.open,
        )
        return Effect.ensuring(Effect.provideService(work, CurrentLane, lane), leave)
      }),
  }
})

function positionOf({ errands, reached }: Lane): number {
  if (errands.size === 0) return reached
  return Math.min(
    ...[...errands].map((errand) => errand.offset() + (errand.unfinished.values().next().value ?? errand.end)),
  )
}
