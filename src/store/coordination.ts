/**
 * How a run and its workers coordinate in a shared database. Nothing here outlasts a run, and no result depends on it.
 */
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import type { StoreError } from "../domain/errors.ts"

/** What a run publishes for its workers. */
export const RunManifest = Schema.Struct({
  /** The parts of the run's experiment, each under the name that reports a worker's mismatch. */
  parts: Schema.Record(Schema.String, Schema.String),
  limit: Schema.NullOr(Schema.Int),
  /** The keys of the models that the run's trials call. */
  models: Schema.Array(Schema.String),
  /** One queue for each endpoint, with the most trials that a process may take from it. Null is no limit. */
  lanes: Schema.Array(Schema.Struct({ name: Schema.String, most: Schema.NullOr(Schema.Int) })),
  budget: Schema.Unknown,
  leaseSeconds: Schema.Finite,
})
export type RunManifest = typeof RunManifest.Type

/** A `stopped` run may be resumed soon. An `ended` run has finished, complete or not. */
export type RunState = "running" | "stopped" | "ended"

export interface PostedRun {
  readonly experiment: string
  /** The token of the run's lease. */
  readonly id: string
  readonly state: RunState
  /** Whether the run's process still renews its lease. */
  readonly live: boolean
}

/** A row of `receipts`, which says that a job is over. The trial's own results are in the other tables. */
export const JobResult = Schema.Struct({
  /** The worker could not start the trial, for a reason that another worker may not have. */
  handedBack: Schema.Boolean,
  /** The calls that the worker has paid for since its last `JobResult`. */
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
  /** Publishes this process's run, and drops the jobs and results that earlier runs left. */
  post(experiment: string, manifest: RunManifest): Effect.Effect<void, StoreError>
  close(state: Exclude<RunState, "running">): Effect.Effect<void, StoreError>
  queues<Job>(run: string, schema: Schema.Codec<Job>): Effect.Effect<(name: string) => Queue<Job>, never, Scope>
  /** Claims a trial for this process. False while another process has it. */
  claim(trial: string): Effect.Effect<boolean, StoreError>
  /** Ends a claim. With `done`, it also records the job's result. Fails if the lease is lost. */
  release(trial: string, done?: { run: string; job: string; receipt: JobResult }): Effect.Effect<void, StoreError>
  /** Takes the results of this process's run that have not been collected yet, by job. */
  readonly collect: Effect.Effect<ReadonlyMap<string, JobResult>, StoreError>
}
