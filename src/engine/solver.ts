/** Takes tasks to their outcomes. Every trial of every cell goes through here, and identical trials are run once. */
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { Setup } from "../agent/setup.ts"
import type { StoreError } from "../domain/errors.ts"
import { Progress } from "../domain/progress.ts"
import type { Verifier } from "../domain/task.ts"
import type { Cell, KeyedTask, Study } from "../experiment/study.ts"
import { Gate } from "../models/gate.ts"
import { Spending } from "../models/spending.ts"
import { Store } from "../store/store.ts"
import { makeCompactor } from "./compact.ts"
import type { Mode } from "./engine.ts"
import { isOpen, type Outcome } from "./outcome.ts"
import { openKey, storedOutcomes } from "./stored.ts"
import { type Engine, type Surroundings, surroundingsOf } from "./trial.ts"
import { localVenue, trialKeyOf, type Venue } from "./venue.ts"

export interface Wanted {
  readonly task: KeyedTask
  readonly draw: string
  /** The task's place in its cell's order. */
  readonly rank: number
}

export interface Solver {
  /** One outcome for each that is wanted, in order. */
  solve(
    cell: Cell,
    setup: Setup,
    verifier: Verifier,
    wanted: ReadonlyArray<Wanted>,
  ): Effect.Effect<ReadonlyArray<Outcome>, StoreError, Engine>
}

export const makeSolver = Effect.fnUntraced(function* (
  study: Study,
  mode: Mode,
  session: Surroundings["session"],
): Effect.fn.Return<Solver, StoreError, Engine | Scope> {
  const store = yield* Store
  const tell = yield* Progress
  const venue = yield* venueFor(study, mode, yield* surroundingsOf(study, session))
  const compact = makeCompactor()
  const turns = new Map<string, Gate>()
  /** What has failed in this pass is not tried again for each cell that shares it. */
  const tried = new Set<string>()

  /** Cells that share a trial take turns at it, and all but the first find it done. */
  const inTurn = <A, E, R>(trial: string, work: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.suspend(() => {
      const turn = turns.get(trial) ?? turns.set(trial, new Gate(1)).get(trial)!
      return Effect.ensuring(
        turn.pass(work),
        Effect.sync(() => turn.inside === 0 && turns.delete(trial)),
      )
    })

  const solve = Effect.fnUntraced(function* (
    cell: Cell,
    setup: Setup,
    verifier: Verifier,
    wanted: ReadonlyArray<Wanted>,
  ) {
    const { replicate } = cell
    const outcomes = yield* storedOutcomes(
      store,
      wanted.map(({ task, draw }) => ({ task, trial: trialKeyOf(setup, task, replicate, draw) })),
    )
    for (const [index, outcome] of outcomes.entries()) outcomes[index] = compact(outcome)
    const mayRegrade = mode === "regrade" && !verifier.heavy
    const open = outcomes
      .flatMap((outcome, index) =>
        isOpen(outcome) && (mode === "run" || (mayRegrade && outcome.episode)) ? [{ outcome, index }] : [],
      )
      // Trials that failed before go last, so that they cannot park a model before the others have had their turn.
      .sort((a, b) => Number(hasOwnSetback(a.outcome)) - Number(hasOwnSetback(b.outcome)))
    tell({ type: "trials", count: wanted.length - open.length })

    const { model } = setup.agent
    const work = Effect.fnUntraced(function* ({ outcome, index }: (typeof open)[number]) {
      // Cells advance together, so that a stopped run is still paired. An endpoint with one slot finishes one cell at
      // a time instead, which keeps its prompt in the server's cache.
      const rank = hasOwnSetback(outcome) ? Infinity : model.concurrency === 1 ? cell.order : wanted[index]!.rank
      let current = (yield* storedOutcomes(store, [outcome]))[0]!
      if (isOpen(current) && !tried.has(openKey(current))) {
        const { draw } = wanted[index]!
        current = yield* venue.advance({ setup, verifier, replicate, draw, outcome: current }, rank)
      }
      if (isOpen(current)) tried.add(openKey(current))
      outcomes[index] = compact(current)
      tell({ type: "trials", count: 1 })
    })
    yield* Effect.forEach(open, (item) => inTurn(item.outcome.trial, work(item)), {
      concurrency: venue.width(model),
      discard: true,
    })
    return outcomes
  })

  return { solve }
})

const venueFor = Effect.fnUntraced(function* (
  study: Study,
  mode: Mode,
  surroundings: Surroundings,
): Effect.fn.Return<Venue, StoreError, Engine | Scope> {
  const { exchange } = (yield* Store).database
  if (mode !== "run" || exchange === null) return localVenue((yield* Spending).concurrency, surroundings)
  const { spreadVenue } = yield* Effect.promise(() => import("./spread/coordinator.ts"))
  return yield* spreadVenue(study, exchange, surroundings)
})

function hasOwnSetback({ setback }: Outcome): boolean {
  return setback !== undefined && !setback.wholeModel
}
