/** The trials of one replicate of one cell, and the evidence that they may become. */
import * as Effect from "effect/Effect"
import { makeSetup, type Setup } from "../agent/setup.ts"
import { NotRun, type StoreError } from "../domain/errors.ts"
import { sealKey } from "../domain/keys.ts"
import { mapTexts } from "../domain/secrets.ts"
import { type Evidence, evidenceOf } from "../evolve/evidence.ts"
import type { Cell, Study } from "../experiment/study.ts"
import type { Harness } from "../harness/harness.ts"
import type { ReadyModel } from "../models/ready.ts"
import type { CallError } from "../models/service.ts"
import { Spending } from "../models/spending.ts"
import type { Leg } from "../store/records.ts"
import { Store } from "../store/store.ts"
import { gradeOf, isOpen, isUnreached, type Outcome, outageAmong, statusOf } from "./outcome.ts"
import type { Solver } from "./solver.ts"
import { type Engine, transcriptOf } from "./trial.ts"

/** Tasks of a cell, run together under one harness. */
export interface Stretch {
  readonly part: "stream" | "heldOut"
  /** Each outcome's place in its part, from 0. */
  readonly places: ReadonlyArray<number>
  /** Null for tasks that no strategy was given. */
  readonly batch: number | null
  readonly harness: string
  readonly outcomes: ReadonlyArray<Outcome>
}

export class Journey {
  /** What the strategy asked for, in the order of asking. */
  readonly legs: Array<Leg> = []
  /** How much of the stream has gone out in batches. */
  taken = 0
  readonly #stretches: Array<Stretch | undefined> = []
  readonly #study: Study
  readonly #solver: Solver
  readonly #cell: Cell

  constructor(study: Study, solver: Solver, cell: Cell) {
    this.#study = study
    this.#solver = solver
    this.#cell = cell
  }

  get stretches(): ReadonlyArray<Stretch> {
    return this.#stretches.filter((stretch) => stretch !== undefined)
  }

  setup(harness: Harness, part: Stretch["part"], agent: ReadyModel = this.#cell.agent): Setup {
    const { suite, school, delivery, aid, injected } = this.#cell
    return makeSetup({
      agent,
      suite: part === "stream" ? school : suite,
      harness,
      delivery,
      aid,
      injected,
      asReleased: this.#study.oldDefaults.length > 0,
      limits: this.#study.experiment.limits,
    })
  }

  /** Takes its place in the order at once, and runs when the effect does. */
  travel(harness: Harness, leg: Leg): Effect.Effect<ReadonlyArray<Outcome>, StoreError, Engine> {
    const batch = this.legs.push(leg)
    if ("size" in leg) return this.#run(harness, "stream", this.#take(leg.size), [""], batch)
    return this.#run(harness, "stream", leg.places, leg.draws, batch)
  }

  /** Scores the strategy's result on the held-out tasks, or in situ on the rest of the stream. */
  finish(harness: Harness): Effect.Effect<unknown, StoreError, Engine> {
    const { heldOut } = this.#cell.tasks
    const [part, places] =
      heldOut.length > 0 ? (["heldOut", [...heldOut.keys()]] as const) : (["stream", this.#take(Infinity)] as const)
    return this.#run(harness, part, places, [""], null)
  }

  /** Another model's tries at the stream's tasks. They are no trials of this cell. */
  demonstrate(
    teacher: ReadyModel,
    harness: Harness,
    places: ReadonlyArray<number>,
    draws: ReadonlyArray<string>,
  ): Effect.Effect<ReadonlyArray<Outcome>, StoreError, Engine> {
    return this.#solve(this.setup(harness, "stream", teacher), "stream", places, draws)
  }

  /** Trials left out of some evidence stay out for good, so that scoring them later changes no lineage. */
  evidence(
    owner: string,
    outcomes: ReadonlyArray<Outcome>,
    skipOutages: boolean,
  ): Effect.Effect<ReadonlyArray<Evidence>, CallError, Engine> {
    const { school, strategy } = this.#cell
    return Effect.gen(function* () {
      const { seals } = yield* Store
      const key = sealKey(
        owner,
        outcomes.map(({ trial }) => trial),
      )
      const sealed = new Set((yield* seals.get(key)) ?? [])
      const unsealed = outcomes.filter(({ trial }) => !sealed.has(trial))
      if (unsealed.some(skipOutages ? isUnreached : isOpen)) return yield* outageAmong(unsealed) ?? new NotRun()
      const missing = unsealed.filter((outcome) => gradeOf(outcome) === undefined).map(({ trial }) => trial)
      if (missing.length > 0) yield* seals.put(key, [...sealed, ...missing])

      const evidence: Array<Evidence> = []
      for (const outcome of unsealed) {
        const { task, episode } = outcome
        const grade = gradeOf(outcome)
        if (episode === undefined || grade === undefined) continue
        const transcript = yield* transcriptOf(outcome.trial)
        const passed = statusOf(outcome, school.threshold) === "passed"
        const seen = evidenceOf({ task: task.task, episode, transcript, grade, passed }, strategy!.feedback)
        evidence.push(mapTexts(seen, (yield* Spending).redact))
      }
      return evidence
    })
  }

  #take(size: number): ReadonlyArray<number> {
    const from = this.taken
    this.taken = Math.min(this.#cell.tasks.stream.length, from + size)
    return Array.from({ length: this.taken - from }, (_, i) => from + i)
  }

  #run(
    harness: Harness,
    part: Stretch["part"],
    places: ReadonlyArray<number>,
    draws: ReadonlyArray<string>,
    batch: number | null,
  ): Effect.Effect<ReadonlyArray<Outcome>, StoreError, Engine> {
    const slot = this.#stretches.push(undefined) - 1
    return Effect.map(this.#solve(this.setup(harness, part), part, places, draws), (outcomes) => {
      this.#stretches[slot] = {
        part,
        places: places.flatMap((place) => draws.map(() => place)),
        batch,
        harness: harness.id,
        outcomes,
      }
      return outcomes
    })
  }

  #solve(
    setup: Setup,
    part: Stretch["part"],
    places: ReadonlyArray<number>,
    draws: ReadonlyArray<string>,
  ): Effect.Effect<ReadonlyArray<Outcome>, StoreError, Engine> {
    const cell = this.#cell
    const { verifier } = part === "stream" ? cell.school : cell.suite
    const offset = part === "stream" ? 0 : cell.tasks.stream.length
    const wanted = places.flatMap((place) =>
      draws.map((draw) => ({ task: cell.tasks[part][place]!, draw, rank: offset + place })),
    )
    return this.#solver.solve(cell, setup, verifier, wanted)
  }
}
