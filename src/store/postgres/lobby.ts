/** A worker's view of a store, before it has a lease and between one and the next. */
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { StoreError } from "../../domain/errors.ts"
import type { PostgresAddress } from "../address.ts"
import type { Notice, Posted } from "../exchange.ts"
import { FORMAT } from "../migrations.ts"
import type { Tables } from "../store.ts"
import { connect, connectHeart } from "./connection.ts"
import { noticeOf, postedRuns } from "./exchange.ts"
import { type Applicant, LeaseLost } from "./lease.ts"
import { stateDirOf, storedFormat, tablesUnderLease } from "./store.ts"

export interface Lobby {
  /** The last run of each experiment. None until a run has made the store. */
  readonly runs: Effect.Effect<ReadonlyArray<Posted>, StoreError>
  readonly stateDir: string
  noticeOf(run: string): Effect.Effect<Notice | null, StoreError>
  join(terms: Omit<Applicant, "role">): Effect.Effect<Tables, StoreError, Scope>
  isLeaseLost(this: void, error: unknown): boolean
}

export const openLobby = Effect.fnUntraced(function* (
  address: PostgresAddress,
): Effect.fn.Return<Lobby, StoreError, Scope> {
  const connection = yield* connect(address, "write")
  const heart = yield* connectHeart(address)
  let made = false
  return {
    runs: Effect.gen(function* () {
      made ||= (yield* storedFormat(connection)) === FORMAT
      return made ? yield* postedRuns(connection) : []
    }),
    stateDir: stateDirOf(connection),
    noticeOf: (run) => Effect.andThen(storedFormat(connection), noticeOf(connection, run)),
    join: (terms) => tablesUnderLease(connection, heart, { ...terms, role: "worker" }),
    isLeaseLost: (error) => error instanceof LeaseLost,
  }
})
