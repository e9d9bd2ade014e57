import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { existsSync } from "node:fs"
import { InputError, ModelError, StoreError } from "../domain/errors.ts"
import { Progress } from "../domain/progress.ts"
import { sessionOf } from "../engine/engine.ts"
import { isUnreached } from "../engine/outcome.ts"
import { type Pass, pass, type PassOptions } from "../engine/pass.ts"
import { workloadOf } from "../engine/plan.ts"
import { recordsOf } from "../engine/records.ts"
import { acceptSources } from "../engine/sources.ts"
import { total } from "../engine/spend.ts"
import type { Study } from "../experiment/study.ts"
import { isUrl } from "../store/address.ts"
import { describeWorkload } from "./describe.ts"
import { obstaclesOf } from "./plan.ts"
import { checkReportFolder, folderFor, outputFields, type OutputOptions, publish, type Reported } from "./report.ts"
import { attempt, type Failure } from "./attempt.ts"
import { capFields, type CapOptions, withCap } from "./cap.ts"
import { checkOptions, type ExperimentSource, openStudy, studyFields, type StudyOptions } from "./source.ts"
import { markStore, storePath } from "./store-path.ts"
import { beginRun, writeSummary } from "./summary.ts"
import { inStore } from "./stores.ts"

export interface RunOptions extends StudyOptions, OutputOptions, PassOptions, CapOptions {
  /** Says that functions whose code has changed under the same version still behave as they did. */
  readonly acceptCode?: boolean | undefined
  /** On PostgreSQL: the seconds that this run or a worker may be silent before another takes its work. Default 30. */
  readonly lease?: number | undefined
}

export const GraceSeconds = Schema.optional(Schema.Finite.check(Schema.isGreaterThanOrEqualTo(0)))

const fields = {
  ...studyFields,
  ...outputFields,
  ...capFields,
  acceptCode: Schema.optional(Schema.Boolean),
  skipOutages: Schema.optional(Schema.Boolean),
  graceSeconds: GraceSeconds,
  lease: Schema.optional(Schema.Finite.check(Schema.isBetween({ minimum: 1, maximum: 86_400 }))),
}

/** Runs or resumes an experiment, judges it and writes its report. An outage is no failure: see `complete`. */
export const run = Effect.fn("run")(function* (
  source: ExperimentSource,
  options: RunOptions = {},
): Effect.fn.Return<Reported, Failure> {
  const checkFolder = ({ experiment, cells }: Study): Effect.Effect<void, Failure> =>
    checkReportFolder(
      folderFor(experiment.name, options),
      cells.map(({ name }) => name),
    )
  const { results, ...ending } = yield* execute(source, options, checkFolder)
  return { ...(yield* attempt(() => publish(results, options))), ...ending }
})

/** All of a run but its report. `check` may refuse the study before anything is spent or written. */
export const execute = Effect.fnUntraced(function* (
  source: ExperimentSource,
  options: RunOptions,
  check: (study: Study) => Effect.Effect<void, Failure> = () => Effect.void,
): Effect.fn.Return<Pick<Reported, "results" | "complete" | "budgetStop">, Failure> {
  yield* checkOptions("run", fields, options)
  const tell = yield* Progress
  const study = yield* withCap(yield* openStudy(source, options), options)
  const obstacles = yield* obstaclesOf(study)
  if (obstacles.length > 0) return yield* new InputError({ message: obstacles.join("\n") })
  yield* check(study)

  const work = Effect.gen(function* () {
    yield* beginRun
    yield* markStore(study)
    if (options.acceptCode) yield* acceptSources(study)
    const workload = yield* Effect.flatMap(pass(study, "regrade"), (stored) => workloadOf(study, stored))
    for (const message of [...describeWorkload(workload), ...workload.warnings]) tell({ type: "notice", message })
    const sum = (part: "trials" | "stored" | "toGrade" | "updates"): number =>
      total(workload.cells.map((cell) => cell[part]))!
    if (sum("trials") - sum("stored") + sum("toGrade") + sum("updates") + workload.judgeCalls > 0)
      yield* prepare(study.models, study.experiment.baseDir)
    tell({
      type: "start",
      cells: workload.cells.length * study.replicates,
      trials: sum("trials"),
      stored: sum("stored"),
    })
    const finished = yield* pass(study, "run", options)
    const { results } = yield* recordsOf(study, finished)
    yield* writeSummary(study, results)
    const cellsDone = options.skipOutages
      ? onlySkipped(finished)
      : results.runs.every(({ state }) => state === "complete")
    const outage = finished.judges.outage
    const { budgetStop } = finished
    return { results, budgetStop, complete: cellsDone && budgetStop === null && outage === undefined }
  })
  const store = yield* storePath(study, options.store)
  if (!isUrl(store) && !existsSync(store)) tell({ type: "notice", message: `Starting a new store, ${store}.` })
  return yield* Effect.scoped(inStore(store, "write", work, options.lease))
})

function onlySkipped({ runs }: Pass): boolean {
  return runs.every(
    ({ harness, stretches }) => harness !== null && !stretches.some(({ outcomes }) => outcomes.some(isUnreached)),
  )
}

export const prepare = Effect.fnUntraced(function* (
  models: Study["models"],
  baseDir: string,
): Effect.fn.Return<void, Failure> {
  const tell = yield* Progress
  for (const { model } of models) {
    yield* attempt((signal) =>
      model.prepare(sessionOf(baseDir, signal, tell)).catch((error: unknown) => {
        throw error instanceof ModelError ? new StoreError({ message: `${model.name}: ${error.message}` }) : error
      }),
    )
  }
})
