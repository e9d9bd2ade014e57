/** Books every attempt at a call: its real cost if that is known, nothing if it was surely free, else its worst case. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import type { Scope } from "effect/Scope"
import type { Budget } from "../domain/budget.ts"
import { type ModelError, type NotRun, type StoreError } from "../domain/errors.ts"
import type { Bill, ModelRequest, Usage } from "../domain/message.ts"
import { Progress } from "../domain/progress.ts"
import { ledgerOf } from "../store/ledger.ts"
import { Store } from "../store/store.ts"
import { Account, historyOf } from "./account.ts"
import { Cap } from "./cap.ts"
import type { ReadyModel } from "./ready.ts"
import { Spending } from "./spending.ts"
import { dearestCost, mostInput } from "./worst-case.ts"

/** With no cap, calls do not wait for the ledger, which is at most this far behind. */
const SAVE_MS = 100
/** The experiment's clock is saved once in so many looks. */
const CLOCK_LOOKS = 10
const LAST_SAVE_SECONDS = 5

export interface Till {
  readonly cap: Cap | null
  /** Runs `work` once the call's worst case is reserved, if there is a cap. It must `book` the attempt that it sends. */
  reserve<A, E, R>(
    ready: ReadyModel,
    request: ModelRequest,
    optional: boolean,
    work: Effect.Effect<A, E, R>,
  ): Effect.Effect<A, E | NotRun | StoreError, R>
  book<A extends { readonly bill: Bill }>(
    ready: ReadyModel,
    request: ModelRequest,
    attempt: Effect.Effect<A, ModelError>,
  ): Effect.Effect<A, ModelError>
}

export const makeTill = Effect.fnUntraced(function* (
  experiment: string,
  budget: Budget | null,
  models: ReadonlyArray<ReadyModel>,
): Effect.fn.Return<Till, StoreError, Store | Spending | Scope> {
  const { database } = yield* Store
  const spending = yield* Spending
  const tell = yield* Progress
  const ledger = ledgerOf(database, experiment)
  const account = new Account(ledger, yield* historyOf(ledger, models))
  const cap = spending.allowed && budget ? new Cap(budget, account, database.shared, spending) : null
  const latest = new Map<string, Pick<Bill, "servedBy" | "seconds">>()
  if (spending.allowed && database.writable) yield* keepSaved(account)
  if (cap !== null) {
    yield* Effect.forkScoped(cap.serve)
    yield* Effect.forkScoped(cap.keepTime)
    yield* Effect.forkScoped(Effect.map(spending.ended, () => cap.close()))
  }

  const declaredOf = ({ model }: ReadyModel, request: ModelRequest): Usage => ({
    input: mostInput(request),
    output: model.maxTokens ?? 0,
  })

  function worstOf(ready: ReadyModel, request: ModelRequest): { usage: Usage; usd: number | null } {
    const [declared, surplus] = [declaredOf(ready, request), account.surplusOf(ready)]
    const usage = { input: declared.input + surplus.input, output: declared.output + surplus.output }
    return { usage, usd: dearestCost(ready, usage, new Date().toISOString(), latest.get(ready.key)?.servedBy ?? null) }
  }

  function bookWorst(ready: ReadyModel, request: ModelRequest): void {
    if (ready.model.maxTokens === undefined) account.note(ready, ({ unknown }) => ({ unknown: unknown + 1 }))
    const { usage, usd } = worstOf(ready, request)
    account.spend(ready, usage, usd)
  }

  /** A server may add a prompt of its own, or ignore maxTokens. */
  function checkBound(ready: ReadyModel, request: ModelRequest, usage: Usage): void {
    const [declared, known] = [declaredOf(ready, request), account.surplusOf(ready)]
    const input = Math.max(known.input, usage.input - declared.input)
    const output = Math.max(known.output, ready.model.maxTokens === undefined ? 0 : usage.output - declared.output)
    if (input === known.input && output === known.output) return
    account.note(ready, () => ({ surplus: { input, output } }))
    const what = output > known.output ? "more output than its maxTokens" : "more input than its prompt can hold"
    const message = `The server of ${ready.model.name} counted ${what}. Later calls reserve the difference too, but those in flight may pass the cap.`
    tell({ type: "notice", message })
  }

  function bookBill(ready: ReadyModel, request: ModelRequest, bill: Bill): void {
    const { usage, servedBy } = bill
    const usd = ready.pricing.cost(bill)
    tell({ type: "call", model: ready.model.name, usd, tokens: usage && usage.input + usage.output })
    if (usage === null) bookWorst(ready, request)
    else account.spend(ready, usage, usd)
    if (cap === null) return
    latest.set(ready.key, { servedBy, seconds: Math.max(bill.seconds, latest.get(ready.key)?.seconds ?? 0) })
    if (usage !== null) return checkBound(ready, request, usage)
    const message = `The server of ${ready.model.name} reports no usage, so the budget counts each call at its worst case.`
    tell({ type: "notice", message })
  }

  return {
    cap,
    reserve: (ready, request, optional, work) => {
      if (cap === null) return work
      const cost = (): { usd: number; tokens: number } => {
        const { usage, usd } = worstOf(ready, request)
        return { usd: usd ?? 0, tokens: usage.input + usage.output }
      }
      const seconds = (): number => latest.get(ready.key)?.seconds ?? 0
      return cap.within({ model: ready.model.name, cost, seconds, optional }, work)
    },
    book: (ready, request, attempt) =>
      Effect.onExit(attempt, (exit) => {
        if (Exit.isSuccess(exit)) bookBill(ready, request, exit.value.bill)
        else if (Option.getOrUndefined(Exit.findErrorOption(exit))?.mayBeBilled ?? true) {
          account.note(ready, ({ lost }) => ({ lost: lost + 1 }))
          bookWorst(ready, request)
        }
        return Effect.void
      }),
  }
})

/** A store that cannot take the ledger cannot take a reply either, and the run then ends with that error. */
const keepSaved = Effect.fnUntraced(function* (account: Account) {
  const save = Effect.ignore(account.save)
  let looks = 0
  yield* Effect.addFinalizer(() => Effect.timeoutOption(Effect.interruptible(save), LAST_SAVE_SECONDS * 1000))
  const look = Effect.suspend(() => (++looks % CLOCK_LOOKS === 0 || account.changed ? save : Effect.void))
  yield* Effect.forkScoped(Effect.forever(Effect.delay(look, SAVE_MS)))
})
