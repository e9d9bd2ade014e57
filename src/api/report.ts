import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { existsSync, realpathSync } from "node:fs"
import { basename, dirname, join } from "node:path"
import type { Report } from "../analysis/report.ts"
import { InputError } from "../domain/errors.ts"
import type { Results } from "../domain/results.ts"
import { attempt, type Failure } from "./attempt.ts"
import {
  checkOptions,
  type ExperimentSource,
  isExperiment,
  openResults,
  Path,
  sourceFields,
  type SourceOptions,
} from "./source.ts"

export interface OutputOptions {
  /** The report's folder. Default `reports/<name>`. */
  readonly out?: string | undefined
  /** The greatest difference between evolvers that counts as flat, as a fraction. Default 0.05. */
  readonly margin?: number | undefined
}

export interface ReportOptions extends SourceOptions, OutputOptions {
  /** Printed at the top of the report, in place of the source's own note. */
  readonly note?: string | undefined
}

export interface Reported {
  readonly report: Report
  /** The rows that the report was made from. */
  readonly results: Results
  readonly folder: string
  /** False if running the experiment again would add to it. */
  readonly complete: boolean
  /** From `run`: why the budget left work undone, if it did. */
  readonly budgetStop?: string | null
}

export const Margin = Schema.optional(
  Schema.Finite.check(
    Schema.makeFilter((margin) => (margin > 0 && margin < 1) || "Expected a fraction between 0 and 1, such as 0.05"),
  ),
)
export const outputFields = { out: Path, margin: Margin }

export function folderFor(name: string, options: OutputOptions): string {
  return options.out ?? join("reports", name.replace(/[\\/:*?"<>|\p{Cc}]|^\./gu, "_"))
}

export async function analyse(results: Results, margin: number | undefined): Promise<Report> {
  return (await import("../analysis/analyse.ts")).analyse(results, { margin })
}

export async function publish(results: Results, options: OutputOptions): Promise<Omit<Reported, "complete">> {
  const { writeReport } = await import("../report/write.ts")
  const analysed = await analyse(results, options.margin)
  const folder = folderFor(results.name, options)
  await writeReport(analysed, results, folder)
  return { report: analysed, results, folder }
}

/** Writes the report of an experiment's stored results, of a bundle or of a CSV file. Calls no model. */
export const report = Effect.fn("report")(function* (
  source: ExperimentSource,
  options: ReportOptions = {},
): Effect.fn.Return<Reported, Failure> {
  yield* checkOptions("report", { ...sourceFields, ...outputFields, note: Schema.optional(Schema.String) }, options)
  const results = yield* openResults(source, options)
  if (typeof source === "string") yield* protect(source, folderFor(results.name, options))
  const published = yield* attempt(() => publish({ ...results, note: options.note ?? results.note }, options))
  return { ...published, complete: !isExperiment(source) || results.runs.every(({ state }) => state === "complete") }
})

const WRITTEN = /^(?:cells|updating|benefit|comparisons|process|curves|trials)\.csv$/i

/** A report must not write over the file that it was made from. */
function protect(source: string, folder: string): Effect.Effect<void, InputError> {
  const atRisk =
    WRITTEN.test(basename(source)) && existsSync(folder) && realpathSync(folder) === dirname(realpathSync(source))
  return atRisk
    ? Effect.fail(
        InputError.at("--out", `${folder} holds ${source}, which the report would replace; name another folder`),
      )
    : Effect.void
}
