/** What the processes of a run share about the servers that they call: when each is free, and who is using it. */
import * as Effect from "effect/Effect"
import type { StoreError } from "../domain/errors.ts"
import type { Database } from "./store.ts"

/** Named times, in milliseconds since 1970, such as when a rate limit next allows a call. Stored in `paces`. */
export interface RateLimitState {
  /** Sets the named time to max(time, `from`) + `ms`, and returns it. */
  advance(name: string, from: number, ms: number): Effect.Effect<number, StoreError>
  /** The named time, or 0 if it was never set. */
  read(name: string): Effect.Effect<number, StoreError>
}

export function makeStoredRateState(database: Database): RateLimitState {
  // If a lost connection sends this twice, a call only waits longer.
  const advance = `INSERT INTO paces (name, free_at) SELECT ?, ? WHERE ${database.lease.held} ON CONFLICT (name) DO UPDATE
    SET free_at = CASE WHEN paces.free_at + ? > excluded.free_at THEN paces.free_at + ? ELSE excluded.free_at END
    RETURNING free_at`
  const moment = (statement: string, ...values: Array<string | number>): Effect.Effect<number, StoreError> =>
    Effect.map(database.query<{ free_at: number }>(statement, values), (rows) => rows[0]?.free_at ?? 0)
  return {
    advance: (name, from, ms) => moment(advance, name, from + ms, ms, ms),
    read: (name) => moment("SELECT free_at FROM paces WHERE name = ?", name),
  }
}

export function makeLocalRateState(): RateLimitState {
  const moments = new Map<string, number>()
  const read = (name: string): number => moments.get(name) ?? 0
  return {
    advance: (name, from, ms) => Effect.sync(() => moments.set(name, Math.max(read(name), from) + ms).get(name)!),
    read: (name) => Effect.sync(() => read(name)),
  }
}

export interface SlotUse {
  readonly model: string
  readonly taken: number
}

/**
 * The slots that processes use on one server, stored in `seats`. A process declares its own and then reads the others',
 * so of two that do so at once, at least one sees the other.
 */
export interface SharedSlots {
  /** Declarations take effect in the order in which they are begun. */
  declare(own: SlotUse): Effect.Effect<void, StoreError>
  /** The slots that other live processes use. */
  readonly others: Effect.Effect<ReadonlyArray<SlotUse>, StoreError>
}

export function makeSharedSlots(database: Database, name: string): SharedSlots {
  const { lease } = database
  const writer = crypto.randomUUID()
  let version = 0
  const upsert = `INSERT INTO seats (name, writer, holder, version, model, taken) SELECT ?, ?, ?, ?, ?, ? WHERE ${lease.held}
    ON CONFLICT (name, writer) DO UPDATE SET version = excluded.version, model = excluded.model, taken = excluded.taken
    WHERE seats.version < excluded.version`
  return {
    declare: ({ model, taken }) =>
      Effect.suspend(() => Effect.asVoid(database.query(upsert, [name, writer, lease.token, ++version, model, taken]))),
    others: Effect.gen(function* () {
      const rows = yield* database.query<SlotUse & { holder: string }>(
        "SELECT holder, model, taken FROM seats WHERE name = ? AND writer <> ? AND taken > 0",
        [name, writer],
      )
      const holders = rows.length === 0 ? [] : yield* lease.holders
      return rows.filter(({ holder }) => holders.includes(holder))
    }),
  }
}
