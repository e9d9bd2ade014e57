/**
 * One replicate of one cell. A strategy takes tasks from the stream, each scored before it is seen, and returns a
 * harness. That harness is then scored on whatever is left. A baseline, a fixed harness, a transfer and a control are the
 * same with no strategy.
 */
import * as Effect from "effect/Effect"
import { type InputError, type Outage, StoreError } from "../domain/errors.ts"
import { digest } from "../domain/json.ts"
import { cellKey, courseKey, successorKey } from "../domain/keys.ts"
import { isUnanswered } from "../domain/message.ts"
import type { Strategy } from "../evolve/strategy.ts"
import type { Cell, Study } from "../experiment/study.ts"
import { type Harness, makeHarness, releasedView } from "../harness/harness.ts"
import { Spending } from "../models/spending.ts"
import { loadFiles, saveFiles } from "../store/files.ts"
import type { Charge, Course, Update } from "../store/records.ts"
import { Store } from "../store/store.ts"
import { evolve } from "./evolution.ts"
import { Journey, type Stretch } from "./journey.ts"
import { Lineage } from "./lineage.ts"
import { findUnaccepted } from "./missing.ts"
import { outageAmong, type Outcome, revisionOf } from "./outcome.ts"
import type { Solver } from "./solver.ts"
import type { Engine } from "./trial.ts"

export interface CellRun {
  readonly cell: Cell
  readonly stretches: ReadonlyArray<Stretch>
  readonly updates: ReadonlyArray<Update>
  /** The strategy's own calls. */
  readonly charges: ReadonlyArray<Charge>
  /** The same for cells that share one evolution. Null for a baseline. */
  readonly course: string | null
  /** Whether `--refresh` has had it evolved afresh. */
  readonly isRedone: boolean
  /** The strategy's result, or the harness that was given. Null if the strategy was stopped. */
  readonly harness: string | null
  /** The names of that harness's skills. */
  readonly skills: ReadonlyArray<string>
  readonly budgetSpent: boolean
  /** Its open and lost trials, less those that the user has accepted to go on without. */
  readonly unaccepted: ReadonlyArray<Outcome>
  /** What stopped it, unless that was only a step that has not been run. */
  readonly outage: Outage | undefined
}

/** A cell whose harness is settled. */
export interface Frozen {
  /** Null if the strategy was stopped. */
  readonly harness: Harness | null
  /** Scores it on whatever is left. */
  readonly scored: Effect.Effect<CellRun, StoreError, Engine>
}

export const freezeCell = Effect.fnUntraced(function* (
  study: Study,
  solver: Solver,
  cell: Cell,
  skipOutages: boolean,
): Effect.fn.Return<Frozen, StoreError | InputError, Engine> {
  const { courses, links } = yield* Store
  const spending = yield* Spending
  let journey = new Journey(study, solver, cell)
  let isRedone = false
  let sofar = (): Pick<CellRun, "updates" | "charges" | "course" | "budgetSpent"> => ({
    updates: [],
    charges: [],
    course: null,
    budgetSpent: false,
  })

  /** Takes a finished evolution's trials from the store. False if any is no longer what the strategy saw. */
  const retrace = Effect.fnUntraced(function* ({ legs, revisions = [] }: Course) {
    for (const [index, leg] of legs.entries()) {
      const outcomes = yield* journey.travel(yield* storedHarness(study, leg.harness), leg)
      if (revisionOf(outcomes) !== (revisions[index] ?? "")) return false
    }
    return true
  })

  const learn = Effect.fnUntraced(function* (strategy: Strategy) {
    let owner = cellKey(cell.agent.key, cell.evolver!.key, strategy.kind, cell.replicate)
    const keyNow = (): string => courseKeyOf(study, cell, owner, journey.setup(study.seed, "stream").key)
    let key = keyNow()
    while ((yield* links.get(key)) !== undefined) {
      owner = successorKey(owner)
      key = keyNow()
      isRedone = true
    }
    const stamps = [strategy, cell.school.verifier].flatMap((part) => solver.code.stamps.get(part)?.stamp ?? [])
    const code = stamps.length === 0 ? undefined : digest(stamps.map(({ ownId }) => ownId))
    let course = yield* courses.get(key)
    const isOwn = course?.code === undefined ? stamps.every(({ asReleased }) => asReleased) : course.code === code
    // A request that was refused as too long may fit now.
    const mayDiffer = !isOwn || (spending.open && course?.charges.some(({ bill }) => isUnanswered(bill)))
    if (course === undefined || mayDiffer || !(yield* retrace(course))) {
      // Replaying a strategy pays only for the calls that differ.
      journey = new Journey(study, solver, cell)
      const lineage = new Lineage(study.seed, strategy.scope)
      const byKey = new Map<string, Charge>()
      const charges = (): ReadonlyArray<Charge> =>
        [...byKey].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, charge]) => charge)
      sofar = () => ({ updates: lineage.updates, charges: charges(), course: key, budgetSpent: false })
      const { harness, budgetSpent } = yield* evolve({
        study,
        cell,
        owner,
        journey,
        lineage,
        charges: byKey,
        skipOutages,
      })
      const revisions = journey.stretches.map(({ outcomes }) => revisionOf(outcomes))
      course = {
        legs: journey.legs,
        updates: lineage.updates,
        charges: charges(),
        harness: harness.id,
        budgetSpent,
        ...(code !== undefined && { code }),
        ...(revisions.some((revision) => revision !== "") && { revisions }),
      }
      yield* courses.put(key, course)
    } else if (code !== undefined && course.code === undefined) yield* courses.put(key, { ...course, code })
    const { updates, charges, budgetSpent }: Course = course
    sofar = () => ({ updates, charges, course: key, budgetSpent })
    return yield* storedHarness(study, course.harness)
  })

  const result = (harness: Harness | null, outage?: Outage, unaccepted: ReadonlyArray<Outcome> = []): CellRun => ({
    cell,
    stretches: journey.stretches,
    ...sofar(),
    isRedone,
    harness: harness?.id ?? null,
    skills: harness?.skills.map(({ name }) => name) ?? [],
    unaccepted,
    outage,
  })
  const stopped = (outage?: Outage): Effect.Effect<Frozen> =>
    Effect.succeed({ harness: null, scored: Effect.succeed(result(null, outage)) })

  return yield* Effect.gen(function* () {
    const harness = cell.strategy === null ? cell.harness : yield* learn(cell.strategy)
    if (harness === null) return yield* stopped()
    if (cell.strategy === null && harness !== study.seed) yield* saveFiles(harness.id, harness.files)
    const scored = Effect.gen(function* () {
      yield* journey.finish(harness)
      const outcomes = journey.stretches.flatMap((stretch) => stretch.outcomes)
      return result(harness, outageAmong(outcomes), yield* findUnaccepted(outcomes, skipOutages))
    })
    return { harness, scored }
  }).pipe(Effect.catchTags({ Outage: stopped, NotRun: () => stopped() }))
})

function courseKeyOf(
  { experiment, models }: Study,
  { strategy, school, tasks, aid }: Cell,
  owner: string,
  setting: string,
): string {
  return courseKey({
    cell: owner,
    strategy: strategy!,
    models: strategy!.models.map((model) => models.find((ready) => ready.model === model)!.key),
    runtime: aid && { ...aid.runtime, model: aid.model?.key },
    setting,
    seed: experiment.seed,
    budget: experiment.evolutionBudget,
    protocol: experiment.protocol.kind,
    threshold: school.threshold,
    tasks: tasks.stream,
  })
}

export const storedHarness = Effect.fnUntraced(function* (
  { oldDefaults }: Study,
  id: string,
): Effect.fn.Return<Harness, StoreError, Store> {
  const files = yield* loadFiles(id)
  if (files === null) return yield* new StoreError({ message: `The store is damaged: it has lost harness ${id}.` })
  return oldDefaults.length > 0 ? releasedView(makeHarness(files)) : makeHarness(files)
})
