/** How a run and its workers meet in a shared database. Nothing here outlasts a run, and no result depends on it. */
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import type { StoreError } from "../domain/errors.ts"

/** What a run tells those who would work for it. */
export const RunManifest = Schema.Struct({
  /** The parts of its experiment, by the names that a difference is reported under. */
  parts: Schema.Record(Schema.String, Schema.String),
  limit: Schema.NullOr(Schema.Int),
  /** The keys of the models that its trials call. */
  models: Schema.Array(Schema.String),
  /** One queue for each endpoint, with the most trials that a process may take from it. Null is no limit. */
  lanes: Schema.Array(Schema.Struct({ name: Schema.String, most: Schema.NullOr(Schema.Int) })),
  budget: Schema.Unknown,
  leaseSeconds: Schema.Finite,
})
export type RunManifest = typeof RunManifest.Type

/** `stopped` may be resumed soon. `ended` came to its end, complete or not. */
export type RunState = "running" | "stopped" | "ended"

export interface PostedRun {
  readonly experiment: string
  /** The token of the run's lease. */
  readonly id: string
  readonly state: RunState
  /** Whether its process still renews its lease. */
  readonly live: boolean
}

/** Says that a job is over. What came of it is in the store's tables. */
export const JobResult = Schema.Struct({
  /** Its taker could not get to the trial, for a reason that may be its own. */
  handedBack: Schema.Boolean,
  /** What its taker has paid for since its last receipt. */
  calls: Schema.Array(
    Schema.Struct({ model: Schema.String, usd: Schema.NullOr(Schema.Finite), tokens: Schema.NullOr(Schema.Finite) }),
  ),
})
export type JobResult = typeof JobResult.Type

export interface Worker {
  readonly token: string
  readonly name: string
  readonly slots: number
}

export interface Queue<Job> {
  offer(id: string, job: Job): Effect.Effect<void, StoreError>
  /** Waits for a job. Unless `work` succeeds, the job goes back. A job may be given out more than once. */
  take(work: (id: string, job: Job) => Effect.Effect<void>): Effect.Effect<void>
}

export interface Coordination {
  readonly leaseSeconds: number
  /** Fails as soon as this process is known to have lost its lease. */
  readonly lost: Effect.Effect<never, StoreError>
  readonly workers: Effect.Effect<ReadonlyArray<Worker>, StoreError>
  /** Begins this process's run, and drops whatever earlier ones left waiting. */
  post(experiment: string, notice: RunManifest): Effect.Effect<void, StoreError>
  close(state: Exclude<RunState, "running">): Effect.Effect<void, StoreError>
  queues<Job>(run: string, schema: Schema.Codec<Job>): Effect.Effect<(lane: string) => Queue<Job>, never, Scope>
  /** False while another process has the trial. */
  claim(trial: string): Effect.Effect<boolean, StoreError>
  /** Ends a claim. With a receipt, it ends the job too. Fails if the lease is lost. */
  release(trial: string, done?: { run: string; job: string; receipt: JobResult }): Effect.Effect<void, StoreError>
  /** The receipts for this process's run that it has not yet collected, by job. */
  readonly collect: Effect.Effect<ReadonlyMap<string, JobResult>, StoreError>
}
