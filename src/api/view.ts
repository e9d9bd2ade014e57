import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import type { Records } from "../domain/results.ts"
import type { Loaded } from "../report/view/serve.ts"
import { analyse, Margin } from "./report.ts"
import { attempt, type Failure } from "./attempt.ts"
import {
  checkOptions,
  type ExperimentSource,
  isExperiment,
  openRecords,
  openStudy,
  refuse,
  sourceFields,
  type SourceOptions,
  storedRecords,
  withAnchors,
} from "./source.ts"
import { storePath } from "./store-path.ts"
import { activityOf } from "./stores.ts"

export interface ViewOptions extends SourceOptions {
  /** The default, 0, is any free port. */
  readonly port?: number | undefined
  readonly margin?: number | undefined
}

const Port = Schema.optional(Schema.Int.check(Schema.isBetween({ minimum: 0, maximum: 65_535 })))

/** Serves a report on loopback until the scope ends, and gives its address. An experiment's page follows its run. */
export const view = Effect.fn("view")(function* (
  source: ExperimentSource,
  options: ViewOptions = {},
): Effect.fn.Return<string, Failure, Scope.Scope> {
  yield* checkOptions("view", { ...sourceFields, port: Port, margin: Margin }, options)
  const present = async (records: Records, live: boolean): Promise<Loaded> => ({
    records,
    live,
    report: await analyse(records.results, options.margin),
  })
  let load: () => Promise<Loaded>
  if (isExperiment(source)) load = yield* follow(source, options, present)
  else {
    const loaded = present(yield* openRecords(source, options), false)
    load = () => loaded
  }
  const serve = attempt(async () =>
    (await import("../report/view/serve.ts")).serveView(load, { port: options.port ?? 0 }),
  )
  const { url } = yield* Effect.acquireRelease(serve, (server) => Effect.promise(() => server.close()))
  return url
})

/** Gives a function that reads the store again whenever it has changed. */
const follow = Effect.fnUntraced(function* (
  source: ExperimentSource,
  options: ViewOptions,
  present: (records: Records, live: boolean) => Promise<Loaded>,
) {
  yield* attempt(() => refuse(options, ["columns", "threshold"], "an experiment"))
  const study = yield* openStudy(source, options)
  const store = yield* storePath(study, options.store)
  const parent = yield* Effect.scope
  const scopes: Array<Scope.Closeable> = []
  let last: { readonly state: string; readonly loaded: Loaded } | undefined

  const reload = Effect.gen(function* () {
    const { live, state } = yield* activityOf(store)
    if (last?.state === state) return last.loaded
    const scope = yield* Scope.fork(parent)
    const read = Effect.flatMap(storedRecords(study, store), (records) =>
      attempt(() => present(withAnchors(records, options.anchors), live)),
    )
    const loaded = yield* read.pipe(
      Scope.provide(scope),
      Effect.onError(() => Scope.close(scope, Exit.void)),
    )
    // A page that is being served may still read from the records before these.
    if (scopes.push(scope) > 2) yield* Scope.close(scopes.shift()!, Exit.void)
    last = { state, loaded }
    return loaded
  })
  yield* reload
  return (): Promise<Loaded> => Effect.runPromise(reload)
})
