import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import { InputError, type StoreError } from "../domain/errors.ts"
import { PositiveInt } from "../domain/options.ts"
import { Progress, type ProgressEvent } from "../domain/progress.ts"
import { stamped } from "../domain/stamped.ts"
import { backendsOf, differences, partsOf } from "../engine/spread/parts.ts"
import { type Standing, workShift } from "../engine/spread/worker.ts"
import type { Experiment } from "../experiment/define.ts"
import type { Study } from "../experiment/study.ts"
import { isUrl, parseAddress } from "../store/address.ts"
import type { Notice, Posted } from "../store/exchange.ts"
import { Store } from "../store/store.ts"
import { attempt, type Failure } from "./attempt.ts"
import { obstaclesOf } from "./plan.ts"
import { GraceSeconds, prepare } from "./run.ts"
import { checkOptions, type ExperimentSource, openStudy, Path } from "./source.ts"
import { loadDriver } from "./stores.ts"

const LOOK_MS = 250
const MOST_LISTED = 12

export interface WorkerOptions {
  /** The PostgreSQL URL that the run uses. */
  readonly store?: string | undefined
  /** The calls that this worker makes at once. Default: the experiment's `concurrency`. */
  readonly concurrency?: number | undefined
  /** Waits for the next run when one has ended, until it is interrupted. */
  readonly stay?: boolean | undefined
  /** How long an interrupted worker waits for the calls that are already being paid for. */
  readonly graceSeconds?: number | undefined
}

export interface WorkDone {
  /** The jobs that this worker took to their end. */
  readonly trials: number
}

const fields = {
  store: Path,
  concurrency: Schema.optional(PositiveInt),
  stay: Schema.optional(Schema.Boolean),
  graceSeconds: GraceSeconds,
}

/** Runs trials for the run of this experiment on a shared store. It waits for a run to begin, and returns at its end. */
export const worker = Effect.fn("worker")(function* (
  source: ExperimentSource,
  options: WorkerOptions = {},
): Effect.fn.Return<WorkDone, Failure, Scope> {
  yield* checkOptions("worker", fields, options)
  const { store = "", stay = false, graceSeconds } = options
  if (!isUrl(store)) {
    return yield* InputError.at(
      "--store",
      "a worker needs the postgres:// URL that its run uses, since a SQLite file serves one process",
    )
  }
  const address = yield* attempt(() => parseAddress(store))
  const declared = yield* openStudy(source, {})
  const { name, baseDir } = declared.experiment
  const concurrency = options.concurrency ?? declared.experiment.concurrency
  const { openLobby } = yield* loadDriver(() => import("../store/postgres/lobby.ts"))
  const lobby = yield* openLobby(address)

  const tell = yield* Progress
  const say = (message: string): void => tell(stamped(message))
  let trials = 0
  const count = (event: ProgressEvent): void => {
    if (event.type === "trials") trials += event.count
    tell(event)
  }
  const latest = Effect.map(lobby.runs, (runs) => runs.find(({ experiment }) => experiment === name))
  const stateOf = (run: string): Effect.Effect<Standing, StoreError> =>
    Effect.map(latest, (last) => {
      if (last?.state !== "running") return last?.state ?? "stopped"
      return last.id !== run ? "replaced" : last.live ? "running" : "silent"
    })

  const serve = Effect.fnUntraced(function* (run: string, notice: Notice) {
    // A run on a store of format 1 may keep that release's keys.
    const fits = (some: Study): boolean =>
      notice.models.every((key) => some.models.some((ready) => ready.key === key)) &&
      differences(notice.parts, partsOf(some, notice.limit ?? undefined)).length === 0
    const alike = fits(declared) ? null : (yield* attempt(declared.released))?.alike
    const study = alike && fits(alike) ? alike : declared
    const models = study.models.filter(({ key }) => notice.models.includes(key))
    const experiment = { ...study.experiment, concurrency, budget: notice.budget } as Experiment
    yield* checkFit({ ...study, experiment }, notice, models, lobby.stateDir)
    yield* prepare(models, baseDir)
    const tables = yield* lobby.join({ seconds: notice.leaseSeconds, slots: concurrency })
    say(`Working for the run of "${name}", on up to ${concurrency} calls at once.`)
    const shift = { study: { ...study, experiment }, exchange: tables.database.exchange!, run, notice, graceSeconds }
    yield* workShift({ ...shift, state: stateOf(run) }).pipe(
      Effect.provideService(Store, tables),
      Effect.provideService(Progress, count),
      Effect.catchIf(lobby.isLeaseLost, ({ message }) => Effect.sync(() => say(`${message} It joins again.`))),
    )
  }, Effect.scoped)

  const earlier = yield* latest
  for (let waiting = ""; ;) {
    const runs = yield* lobby.runs
    const last = runs.find(({ experiment }) => experiment === name)
    const notice = last !== undefined && isOn(last) ? yield* lobby.noticeOf(last.id) : null
    if (notice !== null) {
      waiting = ""
      yield* serve(last!.id, notice)
      continue
    }
    if (!stay && last?.state === "ended" && (last.id !== earlier?.id || earlier.state !== "ended")) return { trials }
    const other = runs.find(isOn)?.experiment
    const message = `Waiting for a run of "${name}" on ${address.name}${other === undefined ? "" : `, which now runs "${other}"`}.`
    if (message !== waiting) say((waiting = message))
    yield* Effect.sleep(LOOK_MS)
  }
}, Effect.scoped)

function isOn({ state, live }: Posted): boolean {
  return state === "running" && live
}

const checkFit = Effect.fnUntraced(function* (study: Study, notice: Notice, models: Study["models"], stateDir: string) {
  const obstacles = yield* obstaclesOf({ ...study, models })
  const backends = obstacles.length > 0 ? {} : yield* backendsOf(study, stateDir)
  const found = differences(notice.parts, { ...partsOf(study, notice.limit ?? undefined), ...backends })
  if (found.length > 0) {
    const listed =
      found.length > MOST_LISTED ? [...found.slice(0, MOST_LISTED), `and ${found.length - MOST_LISTED} more`] : found
    const lines = [
      `This copy of "${study.experiment.name}" differs from the run's, so it takes no work:`,
      ...listed.map((line) => `- ${line}`),
    ]
    return yield* new InputError({ message: lines.join("\n") })
  }
  if (obstacles.length > 0) return yield* new InputError({ message: obstacles.join("\n") })
})
