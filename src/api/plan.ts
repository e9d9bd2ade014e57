import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Power } from "../analysis/power.ts"
import { budgetObstacles } from "../engine/budget.ts"
import { recordsOf } from "../engine/records.ts"
import type { Workload } from "../engine/plan.ts"
import { describeRedos } from "../engine/refresh.ts"
import { staleWork } from "../engine/stale.ts"
import { conflictsOf } from "../experiment/conflicts.ts"
import { type Reach, reachOf } from "../experiment/reach.ts"
import type { Study } from "../experiment/study.ts"
import { attempt, type Failure } from "./attempt.ts"
import { capFields, type CapOptions, withCap } from "./cap.ts"
import { describeWorkload } from "./describe.ts"
import { checkOptions, type ExperimentSource, openStudy, studyFields, type StudyOptions } from "./source.ts"
import { storePath } from "./store-path.ts"
import { inStore } from "./stores.ts"
import { survey } from "./survey.ts"

export interface PlanOptions extends StudyOptions, CapOptions {
  /** A gain, as a fraction. The plan then says what design would detect it. */
  readonly gain?: number | undefined
  /** Plans a run with `refresh`. */
  readonly refresh?: boolean | undefined
}

export type { Power }

export interface Plan extends Workload {
  readonly name: string
  readonly replicates: number
  /** What of each harness's folder reaches the agent. */
  readonly harnesses: ReadonlyArray<Reach>
  /** Empty with only baselines. */
  readonly power: ReadonlyArray<Power>
  /** What would stop a run on this machine, such as a missing key. */
  readonly obstacles: ReadonlyArray<string>
}

export function obstaclesOf(study: Study): Effect.Effect<ReadonlyArray<string>> {
  const { models, experiment } = study
  return Effect.promise(async () => {
    const ofWorlds = await Promise.all(experiment.suites.map(async ({ environment }) => environment?.obstacle()))
    const ofModels = [...models.map(({ model }) => model.obstacle()), ...(await conflictsOf(study))]
    return [...new Set([...ofModels, ...ofWorlds, ...budgetObstacles(study)].flatMap((obstacle) => obstacle ?? []))]
  })
}

const Gain = Schema.optional(
  Schema.Finite.check(
    Schema.makeFilter((gain) => (gain >= 0.001 && gain < 1) || "Expected a fraction, such as 0.05 for five points"),
  ),
)

/** Says what a run would do and cost. Calls no model, needs no key, and does not change the store. */
export const plan = Effect.fn("plan")(function* (
  source: ExperimentSource,
  options: PlanOptions = {},
): Effect.fn.Return<Plan, Failure> {
  yield* checkOptions(
    "plan",
    { ...studyFields, ...capFields, gain: Gain, refresh: Schema.optional(Schema.Boolean) },
    options,
  )
  const study = yield* withCap(yield* openStudy(source, options), options)
  const reading = Effect.gen(function* () {
    const { refresh = false } = options
    const found = yield* survey(study, { outdated: refresh, stale: refresh })
    const { results } = yield* recordsOf(found.study, found.stored)
    const stale = refresh || found.obstacles.length > 0 ? [] : describeRedos(staleWork(found.study, found.stored))
    if (stale.length === 0) return { ...found, results }
    // The store is open only for reading, so this changes nothing in it.
    const { workload } = yield* survey(study, { outdated: true, stale: true })
    const notice = `${stale.join(". ")}. With --refresh: ${describeWorkload(workload).join(" ")}`
    return { ...found, results, notices: [notice] }
  })
  const { workload, results, ...found } = yield* Effect.scoped(
    inStore(yield* storePath(study, options.store), "read", reading),
  )
  const power =
    study.evolvers.length + study.harnesses.length === 0
      ? []
      : yield* attempt(async () => (await import("../analysis/power.ts")).powerOf(results, options.gain))
  return {
    name: results.name,
    replicates: study.replicates,
    ...workload,
    harnesses: reachOf(study),
    power,
    warnings: [...found.notices, ...workload.warnings],
    obstacles: [...(yield* obstaclesOf(study)), ...found.obstacles],
  }
})
