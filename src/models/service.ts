/** The one way to call a model: the store first, then attempts paced and retried, then the commit. */
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import * as Result from "effect/Result"
import type { Scope } from "effect/Scope"
import type { Budget } from "../domain/budget.ts"
import { messageOf, ModelError, NotRun, Outage, type StoreError } from "../domain/errors.ts"
import { type CallUsage, isUnanswered, type ModelRequest, type Reply } from "../domain/message.ts"
import type { Connection, Model, Session } from "../domain/model.ts"
import { Progress } from "../domain/progress.ts"
import { type SpanPlan, traced } from "../domain/traces.ts"
import type { Answer } from "../store/records.ts"
import { Store } from "../store/store.ts"
import type { Cap } from "./budget/cap.ts"
import type { Permit } from "./throttle/rate-limits.ts"
import { isHollow, NO_REPLY } from "./empty-reply.ts"
import { makeSingleFlight } from "./throttle/single-flight.ts"
import type { ResolvedModel } from "./resolved.ts"
import { makeServers, type Server } from "./throttle/servers.ts"
import { RunControl } from "./budget/run-control.ts"
import { makeStagger } from "./throttle/stagger.ts"
import { startStopwatch } from "./stopwatch.ts"
import { makeCostMeter } from "./budget/meter.ts"
import { credibleUsage, withAllTokens } from "./usage.ts"
import { unbounded } from "./budget/worst-case.ts"

const FIRST_WAIT_MS = 500
const LONGEST_WAIT_MS = 30_000
const LONGEST_RETRY_AFTER_MS = 600_000
const MOST_ATTEMPTS = 100
/** Calls in a row that use up their retries, with no success between, before the model counts as down. */
const MOST_CONSECUTIVE_FAILURES = 8
/** Rejections in a row in the same words, beyond one for each call in flight, before a setting counts as wrong. */
const REJECTIONS = 8

const OVERFLOW: Reply = {
  content: "",
  toolCalls: [],
  finish: "overflow",
  usage: { input: 0, output: 0 },
  servedBy: null,
}

/** Whether the work in hand met an outage of its own in an earlier run. Its rejections then say nothing of the model. */
export const HasFailedBefore = Context.Reference<boolean>("crossharness/HasFailedBefore", { defaultValue: () => false })

export type CallError = Outage | NotRun | StoreError

export interface ModelsShape {
  /**
   * The reply stored under `key`. If there is none, the model is called, and its reply committed before it is used.
   * A request that was refused as an overflow is sent again, once in each run.
   */
  ask(model: ResolvedModel, key: string, request: ModelRequest): Effect.Effect<Answer, CallError>
  /** Null with no budget, and while nothing may be spent. */
  readonly cap: Pick<Cap, "used" | "reason" | "refusal"> | null
}

export class Models extends Context.Service<Models, ModelsShape>()("crossharness/Models") {}

/** A model's state during one run. */
interface ModelState extends Server {
  connection?: Promise<Connection>
  consecutiveFailures: number
  /** The latest rejection's words, and how many calls in a row have had them. */
  rejections?: { readonly words: string; readonly count: number }
  inFlight: number
  parked?: Outage
}

export interface ModelsSettings {
  /** The experiment that spending is booked to. */
  readonly name: string
  /** Every model that may be called. */
  readonly models: ReadonlyArray<ResolvedModel>
  readonly budget?: Budget | null | undefined
}

/** A request on its way to a model. */
interface PendingCall {
  readonly ready: ResolvedModel
  readonly key: string
  readonly request: ModelRequest
  /** Whether the store holds a refusal of it, which stands if nothing better comes. */
  readonly refused: boolean
}

/** An attempt that was not sent, since a Retry-After began while it waited. */
const RETRY_AFTER = Symbol("hushed")

export const makeModels = Effect.fnUntraced(function* (
  { name, models, budget = null }: ModelsSettings,
  session: Session,
): Effect.fn.Return<ModelsShape, StoreError, Store | RunControl | Scope> {
  const store = yield* Store
  const runControl = yield* RunControl
  const emit = yield* Progress
  const once = makeSingleFlight<Answer, CallError>()
  const stagger = makeStagger()
  const meter = yield* makeCostMeter(name, budget, models)
  const serverOf = yield* makeServers(models.map(({ model }) => model))
  const lines = new Map<string, ModelState>()
  /** The keys of refused requests that this run has sent. */
  const tried = new Set<string>()
  yield* Effect.addFinalizer(() =>
    Effect.promise(() => Promise.allSettled([...lines.values()].map(async (line) => (await line.connection)?.close()))),
  )

  function stateOf(ready: ResolvedModel): ModelState {
    const known = lines.get(ready.key)
    if (known !== undefined) return known
    const line: ModelState = { ...serverOf(ready.model), consecutiveFailures: 0, inFlight: 0 }
    // A verifier may ask a model that it did not declare, which no check has seen.
    const message = budget && unbounded(ready, budget)
    if (message) line.parked = new Outage({ message, wholeModel: true })
    lines.set(ready.key, line)
    return line
  }

  const connect = (model: Model, line: ModelState): Promise<Connection> =>
    (line.connection ??= model.connect(session).catch((error: unknown) => {
      delete line.connection
      throw error instanceof ModelError ? error : new ModelError({ reason: "denied", message: messageOf(error) })
    }))

  const send = Effect.fnUntraced(function* (
    connection: Connection,
    { ready, key, request }: PendingCall,
    line: ModelState,
  ) {
    let elapsed = startStopwatch()
    const { seconds, ...received } = yield* Effect.tryPromise({
      try: (signal) => {
        // A function that blocks, as execSync does, looks to the stopwatch like a sleeping machine.
        const before = performance.now()
        const completing = connection.complete(request, { signal, key })
        elapsed = startStopwatch((performance.now() - before) / 1000)
        line.inFlight++
        return Promise.resolve(completing).finally(() => line.inFlight--)
      },
      catch: toModelError,
    }).pipe(Effect.catchIf(isResult, (error) => Effect.succeed({ ...replyFor(error), seconds: undefined })))
    const counted = withAllTokens(request, received)
    if (isHollow(ready.model, counted))
      return yield* new ModelError({ reason: "server", message: NO_REPLY, begun: Boolean(counted.usage?.output) })
    const isRefused = counted.finish === "overflow" && !counted.usage?.input
    // The copy is what a later run will read from the store.
    const copy = JSON.parse(JSON.stringify(counted)) as Reply
    const reply = isRefused ? OVERFLOW : { ...copy, servedBy: copy.servedBy && runControl.redact(copy.servedBy) }
    const isBlocked =
      reply.finish === "filtered" && reply.usage?.input === 0 && reply.usage.output === 0 && reply.content === ""
    const bill: CallUsage = {
      usage: isRefused || isBlocked ? reply.usage : credibleUsage(request, reply),
      servedBy: reply.servedBy,
      date: new Date(yield* Clock.currentTimeMillis).toISOString(),
      seconds: seconds ?? elapsed(),
      ...(reply.tier !== undefined && { tier: reply.tier }),
      ...(isBlocked && { filtered: true }),
    }
    return { reply, bill }
  })

  /** Much may have happened while an attempt queued, so it looks again at all that could hold it back. */
  const attempt = Effect.fnUntraced(function* (asking: PendingCall, line: ModelState, permit: Permit) {
    const { ready, key, request } = asking
    if (line.parked !== undefined) return yield* line.parked
    const connection = yield* Effect.tryPromise({ try: () => connect(ready.model, line), catch: toModelError })
    if ((yield* line.limits.retryAfterMs) > 0) return RETRY_AFTER
    yield* store.database.lease.confirm
    if (!runControl.open) return yield* new NotRun()
    yield* permit.start
    const sending = meter.book(ready, request, send(connection, asking, line))
    const answer = yield* traced(sending, () => spanOf(ready, key))
    if (!asking.refused || !isRefusal(answer)) yield* store.answers.put(key, answer)
    const { usage } = answer.bill
    // Anthropic's rate limits leave out what is read from the cache.
    const exempt = ready.model.provider === "anthropic" ? (usage?.cachedInput ?? 0) : 0
    if (usage !== null) yield* permit.used({ ...usage, input: usage.input - exempt })
    return answer
  })

  /** An attempt waits for its model's turn, its endpoint, a slot and the budget. What it holds, it holds in that order. */
  function queue(asking: PendingCall, line: ModelState) {
    const { ready, request, refused } = asking
    const paced = line.endpoint.pass((round) =>
      line.limits.pass(
        request,
        () => line.parked === undefined,
        (permit) =>
          runControl.callSlot(
            meter.reserve(ready, request, refused, attempt(asking, line, permit)).pipe(
              Effect.map(Result.succeed),
              Effect.catchTag("ModelError", (error) => Effect.as(slowDown(line, round, error), Result.fail(error))),
            ),
          ),
      ),
    )
    return line.turns?.pass(ready.model.id, paced) ?? paced
  }

  function giveUp({ model }: ResolvedModel, line: ModelState, error: ModelError, wholeModel: boolean): Outage {
    const outage = new Outage({ message: runControl.redact(`${model.name}: ${error.message}`), wholeModel })
    if (wholeModel && line.parked === undefined) {
      line.parked = outage
      emit({ type: "notice", message: `${outage.message}\nNo more calls go to ${model.name} in this run.` })
    }
    return outage
  }

  const call = Effect.fnUntraced(function* (asking: PendingCall) {
    const { ready } = asking
    const line = stateOf(ready)
    const { endpoint } = line
    const successesAtStart = endpoint.successes
    for (let attempts = 0, failures = 0, successes = successesAtStart; ;) {
      if (line.parked !== undefined) return yield* line.parked
      if (!runControl.open) return yield* new NotRun()
      const outcome = yield* queue(asking, line)
      if (Result.isSuccess(outcome)) {
        if (outcome.success === RETRY_AFTER) continue
        endpoint.succeeded()
        line.consecutiveFailures = 0
        delete line.rejections
        return yield* Effect.as(stagger, outcome.success)
      }

      const error = outcome.failure
      attempts++
      if (error.reason === "rejected") {
        const isNew = !asking.refused && !(yield* HasFailedBefore)
        return yield* giveUp(ready, line, error, isNew && endsRun(line, error))
      }
      if (!error.retryable) return yield* giveUp(ready, line, error, true)
      if ((error.retryAfterMs ?? 0) > LONGEST_RETRY_AFTER_MS) return yield* giveUp(ready, line, error, true)
      // Being throttled while other calls get through is only queueing, and uses up no retry.
      if (error.reason !== "throttled" || endpoint.successes === successes) failures++
      successes = endpoint.successes
      if (failures > ready.model.retries || attempts === MOST_ATTEMPTS) {
        if (successes === successesAtStart) line.consecutiveFailures++
        return yield* giveUp(
          ready,
          line,
          error,
          error.reason === "unreachable" || line.consecutiveFailures >= MOST_CONSECUTIVE_FAILURES,
        )
      }
      const backOff = Math.min(LONGEST_WAIT_MS, FIRST_WAIT_MS * 2 ** Math.max(0, failures - 1))
      yield* runControl.pause(Math.max(error.retryAfterMs ?? 0, backOff * (yield* Random.nextBetween(0.5, 1))))
    }
  })

  const { cap } = meter
  const answer = Effect.fnUntraced(function* (ready: ResolvedModel, key: string, request: ModelRequest) {
    const stored = yield* store.answers.get(key)
    if (!runControl.allowed) return stored ?? (yield* new NotRun())
    if (stored !== undefined && isRefusal(stored)) {
      if (tried.has(key)) return stored
      tried.add(key)
      const keep = (): Effect.Effect<Answer> => Effect.succeed(stored)
      const again = yield* Effect.catchTags(call({ ready, key, request, refused: true }), {
        Outage: keep,
        NotRun: keep,
      })
      return isRefusal(again) ? stored : again
    }
    // Release 0.1.0 stored such replies.
    if (stored !== undefined && !isHollow(ready.model, stored.reply)) return stored
    const calling = call({ ready, key, request, refused: false })
    const fresh = yield* Effect.tapErrorTag(calling, "NotRun", () => Effect.sync(() => cap?.declined()))
    if (isRefusal(fresh)) tried.add(key)
    return fresh
  })

  return { cap, ask: (model, key, request) => once(key, answer(model, key, request)) }
})

/** Release 0.1.0 also gave a refusal's bill to a `defineModel` function's reply with counts of 0. */
function isRefusal({ reply, bill }: Answer): boolean {
  return reply.finish === "overflow" && isUnanswered(bill)
}

function slowDown({ endpoint, limits }: ModelState, round: number, error: ModelError): Effect.Effect<void, StoreError> {
  const wait = error.retryAfterMs ?? 0
  if (error.reason !== "throttled" || wait > LONGEST_RETRY_AFTER_MS) return Effect.void
  endpoint.throttled(round)
  return limits.backOff(wait)
}

/** In the names of OpenTelemetry's conventions for generative AI. */
function spanOf({ model, pricing }: ResolvedModel, key: string): SpanPlan<Answer> {
  return {
    name: `chat ${model.name}`,
    kind: "client",
    attributes: {
      "gen_ai.operation.name": "chat",
      "gen_ai.provider.name": model.provider,
      "gen_ai.request.model": model.id,
      "gen_ai.request.max_tokens": model.maxTokens,
      "crossharness.call": key,
    },
    result: ({ reply, bill }) => ({
      "gen_ai.response.model": reply.servedBy,
      "gen_ai.usage.input_tokens": bill.usage?.input,
      "gen_ai.usage.output_tokens": bill.usage?.output,
      "gen_ai.usage.cache_read.input_tokens": bill.usage?.cachedInput,
      "crossharness.finish": reply.finish,
      "crossharness.cost_usd": pricing.cost(bill),
    }),
  }
}

/** Counts a rejection. Rejections come back sooner than replies, so a call in flight may yet be a success. */
function endsRun(line: ModelState, { message }: ModelError): boolean {
  const words = message.replace(/\w*\d[\w-]*/g, "")
  const count = line.rejections?.words === words ? line.rejections.count + 1 : 1
  line.rejections = { words, count }
  return count >= REJECTIONS + line.inFlight
}

function isResult({ reason }: ModelError): boolean {
  return reason === "overflow" || reason === "filtered"
}

/** The reply that other providers give in the same event. What a filter stopped midway has used unknown tokens. */
function replyFor({ reason, mayBeBilled }: ModelError): Reply {
  return reason === "overflow" ? OVERFLOW : { ...OVERFLOW, finish: "filtered", ...(mayBeBilled && { usage: null }) }
}

function toModelError(thrown: unknown): ModelError {
  return thrown instanceof ModelError
    ? thrown
    : new ModelError({ reason: "rejected", message: messageOf(thrown), begun: true })
}
