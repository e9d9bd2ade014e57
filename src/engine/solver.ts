/** Takes tasks to their outcomes. Every trial of every cell goes through here, and identical trials are run once. */
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { Setup } from "../agent/setup.ts"
import type { StoreError } from "../domain/errors.ts"
import { isUnanswered } from "../domain/message.ts"
import { Progress } from "../domain/progress.ts"
import type { Verifier } from "../domain/task.ts"
import type { Episode } from "../domain/trial.ts"
import type { Cell, KeyedTask, Study } from "../experiment/study.ts"
import { Gate } from "../models/gate.ts"
import { Models } from "../models/service.ts"
import { Spending } from "../models/spending.ts"
import { Store } from "../store/store.ts"
import { type CodeCheck, type CodeOptions, makeCodeCheck } from "./code-check.ts"
import { makeCompactor } from "./compact.ts"
import type { Mode } from "./engine.ts"
import { locate, replaceTrial } from "./locate.ts"
import { isOpen, type Outcome, ZERO } from "./outcome.ts"
import { replayTrial } from "./replay.ts"
import { isEditedSince, openKey, saveGrade, storedOutcomes } from "./stored.ts"
import { type Engine, type Surroundings, surroundingsOf } from "./trial.ts"
import { noteLimits } from "./used-limits.ts"
import { localVenue, type Venue } from "./venue.ts"

export interface Wanted {
  readonly task: KeyedTask
  readonly draw: string
  /** The task's place in its cell's order. */
  readonly rank: number
}

type Solve = (
  cell: Cell,
  setup: Setup,
  verifier: Verifier,
  wanted: ReadonlyArray<Wanted>,
) => Effect.Effect<ReadonlyArray<Outcome>, StoreError, Engine>

/** Each method gives one outcome for each trial that is wanted, in order. */
export interface Solver {
  /** Runs no trial. */
  readonly read: Solve
  readonly solve: Solve
  readonly code: Pick<CodeCheck, "stamps" | "changes">
}

export const makeSolver = Effect.fnUntraced(function* (
  study: Study,
  mode: Mode,
  session: Surroundings["session"],
  options: CodeOptions = {},
): Effect.fn.Return<Solver, StoreError, Engine | Scope> {
  const store = yield* Store
  const tell = yield* Progress
  const models = yield* Models
  const spending = yield* Spending
  const surroundings = yield* surroundingsOf(study, session)
  const usedLimits = yield* noteLimits(study)
  const code = yield* makeCodeCheck(study, surroundings, options)
  const venue = yield* venueFor(study, mode, surroundings)
  const compact = makeCompactor()
  const turns = new Map<string, Gate>()
  /** What has failed in this pass is not tried again for each cell that shares it. */
  const tried = new Set<string>()
  /** The trials that some cell has taken up. Only those can have changed since they were read, unless the store is shared. */
  const takenUp = new Set<string>()

  /** Cells that share a trial take turns at it, and all but the first find it done. */
  const inTurn = <A, E, R>(trial: string, work: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.suspend(() => {
      const turn = turns.get(trial) ?? turns.set(trial, new Gate(1)).get(trial)!
      return Effect.ensuring(
        turn.pass(work),
        Effect.sync(() => turn.inside === 0 && turns.delete(trial)),
      )
    })

  /** A request that was refused as too long cost nothing. If the context has grown since, the trial goes on. */
  const retryRefused = Effect.fnUntraced(function* (setup: Setup, outcome: Outcome) {
    const last = (yield* replayTrial(setup, outcome, surroundings)).turns[outcome.episode!.bills.length - 1]
    if (last === undefined) return outcome
    const asking = Effect.map(models.ask(setup.agent, last.key, last.request), ({ bill }) => isUnanswered(bill))
    if (yield* Effect.catchTag(asking, ["Outage", "NotRun"], () => Effect.succeed(true))) return outcome
    return (yield* storedOutcomes(store, [yield* replaceTrial(store, outcome, "go on")]))[0]!
  })

  const read: Solve = Effect.fnUntraced(function* ({ replicate }, setup, verifier, trials) {
    const readsWorld = verifier.readsWorld ?? setup.environment !== undefined
    const grader = { readsWorld, code: code.stamps.get(verifier)?.stamp ?? null }
    const outcomes = yield* locate(store, { setup, grader, replicate, trials }, usedLimits)
    yield* code.checkTrials(setup, outcomes)
    const bringUpToDate = Effect.fnUntraced(function* (index: number) {
      const { episode, grade } = outcomes[index]!
      if (spending.open && wasRefused(episode)) outcomes[index] = yield* retryRefused(setup, outcomes[index]!)
      else if (lacksStamp(outcomes[index]!)) yield* saveGrade(store, outcomes[index]!, grade!)
    })
    const due = [...outcomes.keys()].filter(
      (index) => wasRefused(outcomes[index]!.episode) || lacksStamp(outcomes[index]!),
    )
    yield* Effect.forEach(due, bringUpToDate, { concurrency: spending.concurrency, discard: true })
    return outcomes.map(compact)
  })

  const solve: Solve = Effect.fnUntraced(function* (cell, setup, verifier, wanted) {
    const { replicate } = cell
    const outcomes = [...(yield* read(cell, setup, verifier, wanted))]
    const isDue = ({ episode, earlier }: Outcome): boolean =>
      mode === "run" || earlier !== undefined || (mode === "regrade" && !verifier.heavy && episode !== undefined)
    const open = outcomes
      .flatMap((outcome, index) => (isOpen(outcome) && isDue(outcome) ? [{ outcome, index }] : []))
      // Trials that failed before go last, so that they cannot park a model before the others have had their turn.
      .sort((a, b) => Number(hasOwnSetback(a.outcome)) - Number(hasOwnSetback(b.outcome)))
    tell({ type: "trials", count: wanted.length - open.length })

    const { model } = setup.agent
    const work = Effect.fnUntraced(function* ({ outcome, index }: (typeof open)[number]) {
      // Cells advance together, so that a stopped run is still paired. An endpoint with one slot finishes one cell at
      // a time instead, which keeps its prompt in the server's cache.
      const rank = hasOwnSetback(outcome) ? Infinity : model.concurrency === 1 ? cell.order : wanted[index]!.rank
      const mayHaveChanged = store.database.shared || takenUp.has(outcome.trial)
      takenUp.add(outcome.trial)
      let current = mayHaveChanged ? (yield* storedOutcomes(store, [outcome]))[0]! : outcome
      const stepOf = (): string => openKey(current, current.episode) + (current.episode ? current.grader.code?.id : "")
      if (isOpen(current) && !tried.has(stepOf())) {
        const { draw } = wanted[index]!
        if (spending.open) yield* code.stampTrial(setup, current)
        // What a verifier sees by itself, with no environment to restore, is no longer as the agent left it.
        const seesAnew = mode !== "run" && current.earlier && verifier.readsWorld && setup.environment === undefined
        if (!seesAnew) current = yield* venue.advance({ setup, verifier, replicate, draw, outcome: current }, rank)
        const { earlier, grade, setback } = current
        if (mode !== "run" && earlier && !grade && !(setback && isEditedSince(earlier, current)))
          current = yield* code.keepGrade(verifier, { ...current, setback: undefined })
      }
      if (isOpen(current)) tried.add(stepOf())
      outcomes[index] = compact(current)
      tell({ type: "trials", count: 1 })
    })
    yield* Effect.forEach(open, (item) => inTurn(item.outcome.trial, work(item)), {
      concurrency: venue.width(model),
      discard: true,
    })
    return outcomes
  })

  return { read, solve, code }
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

function wasRefused(episode: Episode | undefined): boolean {
  return episode?.ending === "context" && isUnanswered(episode.bills.at(-1)!)
}

/** A grade from store format 1 gets its verifier's stamp, so that any later change of the code shows. */
function lacksStamp({ grade, grader }: Outcome): boolean {
  return grader.code !== null && grade !== undefined && grade !== ZERO && grade.code === undefined
}
