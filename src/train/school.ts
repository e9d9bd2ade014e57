/** Plays the training tasks through the engine, and consolidates the store. Held-out tasks are out of its reach. */
import * as Effect from "effect/Effect"
import { accompany } from "../agent/companion.ts"
import { type Setup, specOf } from "../agent/setup.ts"
import { NotRun } from "../domain/errors.ts"
import { callKey, trainingKey } from "../domain/keys.ts"
import { mapTexts } from "../domain/secrets.ts"
import type { ToolSpec } from "../domain/message.ts"
import type { Task } from "../domain/task.ts"
import { Journey } from "../engine/journey.ts"
import { gradeOf, isOpen, type Outcome, outageAmong, statusOf } from "../engine/outcome.ts"
import type { Solver } from "../engine/solver.ts"
import { type Engine, transcriptOf } from "../engine/trial.ts"
import { evidenceOf, type GradedTrial } from "../evolve/evidence.ts"
import { type Case, consolidate, type Consolidated, NO_EDITS } from "../evolve/experience/consolidation.ts"
import { countsOf } from "../evolve/experience/experience.ts"
import type { Learning } from "../evolve/experience/options.ts"
import type { Trace } from "../evolve/experience/runtime.ts"
import { formatExperience, readExperience, STORE_PATH } from "../evolve/experience/store.ts"
import type { Cell, Study } from "../experiment/study.ts"
import { type Harness, makeHarness } from "../harness/harness.ts"
import { bridge } from "../models/bridge.ts"
import type { ReadyModel } from "../models/ready.ts"
import { type CallError, Models } from "../models/service.ts"
import { Spending } from "../models/spending.ts"
import { askWhole } from "../models/whole-prompt.ts"
import { saveFiles } from "../store/files.ts"

export type Lesson<A> = Effect.Effect<A, CallError, Engine>

/** The harness between two batches, with the trials that the evolver has yet to learn from. */
export interface Standing {
  readonly harness: Harness
  readonly waiting: ReadonlyArray<Case>
}

export interface Revised extends Standing {
  /** The sizes and edits that `strategies.experience` records. */
  readonly counts: Readonly<Record<string, number>>
  /** Why some topic's consolidation came to nothing. */
  readonly failures: ReadonlyArray<string>
}

export interface School {
  readonly cell: Cell
  setup(agent: ReadyModel, harness: Harness): Setup
  /** `places` are among the cell's training tasks. */
  play(
    agent: ReadyModel,
    harness: Harness,
    places: ReadonlyArray<number>,
    draws: ReadonlyArray<string>,
  ): Lesson<ReadonlyArray<Outcome>>
  /** Null for a trial that can never have a score. Fails if a later run could still give it one. */
  graded(outcomes: ReadonlyArray<Outcome>): Lesson<ReadonlyArray<GradedTrial | null>>
  revise(label: string, before: Standing, trials: ReadonlyArray<GradedTrial | null>): Lesson<Revised>
}

export function schoolCell(study: Study): Cell {
  return study.cells.find(({ strategy }) => strategy !== null)!
}

export const openSchool = Effect.fnUntraced(function* (
  study: Study,
  learning: Learning | null,
  solver: Solver,
): Effect.fn.Return<School, CallError, Engine> {
  const cell = schoolCell(study)
  const journey = new Journey(study, solver, cell)
  const models = yield* Models
  const evolver = cell.evolver!
  const owner = trainingKey(evolver.key)
  yield* saveFiles(study.seed.id, study.seed.files)

  const graded = Effect.fnUntraced(function* (outcomes: ReadonlyArray<Outcome>) {
    if (outcomes.some(isOpen)) return yield* outageAmong(outcomes) ?? new NotRun()
    const trials: Array<GradedTrial | null> = []
    for (const outcome of outcomes) {
      const [episode, grade] = [outcome.episode, gradeOf(outcome)]
      const passed = statusOf(outcome, cell.school.threshold) === "passed"
      // These become evidence and training examples.
      const transcript = episode && grade && mapTexts(yield* transcriptOf(outcome.trial), (yield* Spending).redact)
      trials.push(transcript ? { task: outcome.task.task, episode, grade, passed, transcript } : null)
    }
    return trials
  })

  const revise = Effect.fnUntraced(function* (
    label: string,
    before: Standing,
    trials: ReadonlyArray<GradedTrial | null>,
  ) {
    const start = readExperience(before.harness.files)
    if (learning === null) return { ...before, counts: countsOf(start, NO_EDITS), failures: [] }
    const fresh = trials.flatMap((trial): Array<Case> => {
      if (trial === null) return []
      const { steps: _steps, runtime, ...evidence } = evidenceOf(trial, cell.strategy!.feedback)
      return [{ ...evidence, trace: runtime as Trace }]
    })
    const ended = yield* bridge<Consolidated, CallError, never>((call) =>
      consolidate(start, [...before.waiting, ...fresh], learning, async (topic, request) => {
        const key = callKey(owner, `${label}, ${topic}`, evolver.key, request)
        return (await call(askWhole(models, evolver, key, request))).reply
      }),
    )
    if ("thrown" in ended) return yield* Effect.die(ended.thrown)
    const { experience, tally, wasted, waiting, failures } = ended.value
    const harness = experience === null ? before.harness : withStore(before.harness, formatExperience(experience))
    yield* saveFiles(harness.id, harness.files)
    const counts = countsOf(experience ?? start, { ...tally, refused: tally.refused + wasted })
    return { harness, waiting, counts, failures }
  })

  return {
    cell,
    setup: (agent, harness) => journey.setup(harness, "stream", agent),
    play: (agent, harness, places, draws) => journey.demonstrate(agent, harness, places, draws),
    graded,
    revise,
  }
})

export function withStore({ files }: Harness, store: string): Harness {
  return makeHarness(new Map([...files, [STORE_PATH, store]]))
}

/** The tools of a trial, in the order of its requests. A transcript does not hold them. */
export const toolsOf = Effect.fnUntraced(function* (
  setup: Setup,
  task: Task,
): Effect.fn.Return<ReadonlyArray<ToolSpec>, CallError, Models> {
  const { companion } = yield* accompany(setup, task, "")
  const ofSuite = [...(setup.environment?.tools(task) ?? []), ...setup.tools]
  const ofHarness = [...setup.brief(companion.skills).offer.tools, ...(companion.tools ?? [])]
  return [...ofSuite.map((tool) => specOf(tool, setup.harness)), ...ofHarness]
})
