/** Every command as a function that gives a promise. It rejects with an `InputError` or a `StoreError`. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import { Progress, type ProgressEvent } from "../domain/progress.ts"
import * as effects from "./effects.ts"
import type { ExperimentSource } from "./source.ts"
import type { ViewOptions } from "./commands/view.ts"

export interface CallOptions {
  /** Stops the call. What has been paid for is kept. */
  readonly signal?: AbortSignal | undefined
  readonly onProgress?: ((event: ProgressEvent) => void) | undefined
}

function settle<Options extends object, A, E>(
  options: (Options & CallOptions) | undefined,
  call: (options: Options) => Effect.Effect<A, E>,
): Promise<A> {
  const { signal, onProgress, ...rest } = options ?? {}
  const effect = Effect.provideService(call(rest as Options), Progress, onProgress ?? ((): void => {}))
  return Effect.runPromise(effect, { signal }).catch((error: unknown) => {
    throw signal?.aborted ? signal.reason : error
  })
}

/** Takes what the Effect takes, and `CallOptions` among its options. */
type Promised<Call extends (first: never, options: never) => Effect.Effect<unknown, unknown>> = (
  ...args: WithCallOptions<Parameters<Call>>
) => Promise<Effect.Success<ReturnType<Call>>>

type WithCallOptions<Args> = { [Index in keyof Args]: Index extends "1" ? Args[Index] & CallOptions : Args[Index] }

export const init: Promised<typeof effects.init> = (folder, options) =>
  settle(options, (rest) => effects.init(folder, rest))
export const doctor: Promised<typeof effects.doctor> = (source, options) =>
  settle(options, (rest) => effects.doctor(source, rest))
export const check: Promised<typeof effects.check> = (source, options) =>
  settle(options, (rest) => effects.check(source, rest))
export const plan: Promised<typeof effects.plan> = (source, options) =>
  settle(options, (rest) => effects.plan(source, rest))
export const run: Promised<typeof effects.run> = (source, options) =>
  settle(options, (rest) => effects.run(source, rest))
export const worker: Promised<typeof effects.worker> = (source, options) =>
  settle(options, (rest) => effects.worker(source, rest))
export const train: Promised<typeof effects.train> = (source, options) =>
  settle(options, (rest) => effects.train(source, rest))
export const report: Promised<typeof effects.report> = (source, options) =>
  settle(options, (rest) => effects.report(source, rest))
export const advise: Promised<typeof effects.advise> = (source, options) =>
  settle(options, (rest) => effects.advise(source, rest))
export const compare: Promised<typeof effects.compare> = (source, options) =>
  settle(options, (rest) => effects.compare(source, rest))
export const judgeCalibrate: Promised<typeof effects.judgeCalibrate> = (source, options) =>
  settle(options, (rest) => effects.judgeCalibrate(source, rest))
export const judgeSample: Promised<typeof effects.judgeSample> = (source, options) =>
  settle(options, (rest) => effects.judgeSample(source, rest))
export const judgeLabel: Promised<typeof effects.judgeLabel> = (source, options) =>
  settle(options, (rest) => effects.judgeLabel(source, rest))
export const harnessSelect: Promised<typeof effects.harnessSelect> = (source, options) =>
  settle(options, (rest) => effects.harnessSelect(source, rest))
export const importRuns: Promised<typeof effects.importRuns> = (path, options) =>
  settle(options, (rest) => effects.importRuns(path, rest))
export const exportAtif: Promised<typeof effects.exportAtif> = (source, options) =>
  settle(options, (rest) => effects.exportAtif(source, rest))
export const exportBundle: Promised<typeof effects.exportBundle> = (source, options) =>
  settle(options, (rest) => effects.exportBundle(source, rest))
export const exportPredictions: Promised<typeof effects.exportPredictions> = (source, options) =>
  settle(options, (rest) => effects.exportPredictions(source, rest))
export const harnessLog: Promised<typeof effects.harnessLog> = (source, options) =>
  settle(options, (rest) => effects.harnessLog(source, rest))
export const harnessDiff: Promised<typeof effects.harnessDiff> = (source, options) =>
  settle(options, (rest) => effects.harnessDiff(source, rest))
export const harnessExport: Promised<typeof effects.harnessExport> = (source, options) =>
  settle(options, (rest) => effects.harnessExport(source, rest))

/** Serves a report on loopback until `close` is called. */
export async function view(
  source: ExperimentSource,
  options?: ViewOptions,
): Promise<{ readonly url: string; close(): Promise<void> }> {
  const scope = Scope.makeUnsafe()
  const close = Scope.close(scope, Exit.void)
  const url = await Effect.runPromise(
    effects.view(source, options).pipe(
      Scope.provide(scope),
      Effect.onError(() => close),
    ),
  )
  return { url, close: () => Effect.runPromise(close) }
}
