/** A worker's part in one run, under one lease. */
import * as Effect from "effect/Effect"
import type { InputError, StoreError } from "../../domain/errors.ts"
import type { Session } from "../../domain/model.ts"
import { Progress, type ProgressEvent } from "../../domain/progress.ts"
import type { Study } from "../../experiment/study.ts"
import { Spending } from "../../models/spending.ts"
import type { Exchange, Notice, Receipt, RunState } from "../../store/exchange.ts"
import type { Store } from "../../store/store.ts"
import { engineSettings, withEngine } from "../engine.ts"
import { surroundingsOf } from "../trial.ts"
import { claimer, resume, type Worked } from "./claim.ts"
import { Catalogue, Job } from "./job.ts"
import { startTakers } from "./takers.ts"

const WATCH_MS = 200

/** A run is `silent` while its lease is overdue, and `replaced` once a later run of its experiment is running. */
export type Standing = RunState | "silent" | "replaced"

export interface Shift {
  /** With the run's budget, and this worker's concurrency. */
  readonly study: Study
  readonly exchange: Exchange
  readonly run: string
  readonly notice: Notice
  readonly state: Effect.Effect<Standing, StoreError>
  readonly graceSeconds: number | undefined
}

/** Returns when the run is over for this worker, and it has no trial in hand. */
export const workShift = Effect.fnUntraced(function* ({
  study,
  exchange,
  run,
  notice,
  state,
  graceSeconds,
}: Shift): Effect.fn.Return<void, InputError | StoreError, Store> {
  const tell = yield* Progress
  const calls: Array<Receipt["calls"][number]> = []
  const listen = (event: ProgressEvent): void => {
    if (event.type === "call") calls.push({ model: event.model, usd: event.usd, tokens: event.tokens })
    tell(event)
  }

  const work = Effect.fnUntraced(function* (session: Session, stop: Effect.Effect<void>) {
    const spending = yield* Spending
    const surroundings = yield* surroundingsOf(study, session)
    const catalogue = new Catalogue(study)
    const claimed = claimer(exchange)
    let now: Standing = "running"
    /** Not the jobs that wait for another's claim: a killed run keeps its claims until the next one starts. */
    const inHand = new Set<Job>()

    const takers = yield* startTakers({
      lanes: notice.lanes,
      queueOf: yield* exchange.queues(run, Job),
      slots: spending.concurrency,
      willing: () => (now === "running" || now === "silent") && spending.open,
      rests: true,
      work: Effect.fnUntraced(function* (id, job) {
        const attempt = Effect.tap(resume(yield* catalogue.assign(job), job, surroundings), ({ reached }) =>
          // A worker that is stopping leaves the job in the queue, for any other.
          reached || spending.open ? Effect.void : Effect.interrupt,
        )
        const done = ({ reached }: Worked): Parameters<Exchange["release"]>[1] => ({
          run,
          job: id,
          receipt: { handedBack: !reached, calls: calls.splice(0) },
        })
        const { reached } = yield* Effect.ensuring(
          claimed(
            job.trial,
            Effect.andThen(
              Effect.sync(() => inHand.add(job)),
              attempt,
            ),
            done,
          ),
          Effect.sync(() => inHand.delete(job)),
        )
        if (reached) tell({ type: "trials", count: 1 })
        return { handedBack: !reached }
      }),
    })

    // When a killed run is started again, the trials in hand are finished here, where their sandboxes are.
    // To wait here for a silent run would use up a cap in time.
    const watch = Effect.gen(function* () {
      while (now === "running" || inHand.size > 0) {
        yield* Effect.sleep(WATCH_MS)
        now = yield* state
        if (now === "stopped" || now === "ended") yield* spending.stop
      }
    })
    // With no lease nothing can be committed, so there is nothing to wait for.
    yield* Effect.raceFirst(
      Effect.tapCause(Effect.raceFirst(watch, takers.failure), () => stop),
      exchange.lost,
    )
  }, Effect.scoped)

  yield* Effect.provideService(withEngine({ ...engineSettings(study), graceSeconds }, "run", work), Progress, listen)
})
