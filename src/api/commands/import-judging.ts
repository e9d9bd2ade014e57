/** Judges imported runs through the store, so that no verdict is paid for twice. */
import * as Effect from "effect/Effect"
import { existsSync } from "node:fs"
import { totalSpend } from "../../analysis/cells/costs.ts"
import { counted, listOf } from "../../analysis/findings/words.ts"
import type { Budget } from "../../domain/budget.ts"
import { InputError } from "../../domain/errors.ts"
import { importedKey } from "../../domain/keys.ts"
import { Progress } from "../../domain/progress.ts"
import { type Adherence, cellId, type Records, type TrialRow } from "../../domain/results.ts"
import { firstLoads } from "../../domain/skill-use.ts"
import { withEngine } from "../../engine/services.ts"
import { type JudgedInputs, judgeInputs, type JudgeInput } from "../../engine/judging/adherence.ts"
import { addJudgeError } from "../../engine/judging/judge-error.ts"
import type { Experiment } from "../../experiment/define.ts"
import type { Import } from "../../interop/runs/import.ts"
import type { ImportedTrial } from "../../interop/runs/trials.ts"
import type { AdherenceJudge } from "../../judge/adherence/adherence.ts"
import { noOpinion } from "../../judge/adherence/panel.ts"
import { resolveModel, type ResolvedModel } from "../../models/resolved.ts"
import { isUrl } from "../../store/address.ts"
import type { CommandError } from "../attempt.ts"
import { budgetOf, openJudges, preparePanel, withinCap } from "./calibrate.ts"
import type { CapOptions } from "../cap.ts"
import { markStore, storePath } from "../store-path.ts"
import { inStore } from "../stores.ts"
import { beginRun } from "../results-cache.ts"

const DEFAULT_CONCURRENCY = 8
const UNJUDGED: Adherence = { ...noOpinion("unjudged"), spend: totalSpend([]) }

export interface ImportJudging extends CapOptions {
  /** A judge from `judges.adherence`, an experiment that has one, or the path of a file that exports either. */
  readonly judge?: AdherenceJudge | Experiment | string | undefined
  /** Where the judge's calls are kept. Default `.crossharness/store.db`. */
  readonly store?: string | undefined
  /** The most calls to the judge at once. Default 8. */
  readonly concurrency?: number | undefined
  /** Calls no model: reports the stored verdicts, and says how many calls are left. */
  readonly dryRun?: boolean | undefined
  /** How long an interrupted import waits for the calls that are already being paid for. Default 5. */
  readonly graceSeconds?: number | undefined
}

interface OpenJudge {
  readonly judge: AdherenceJudge
  readonly panel: ReadonlyArray<ResolvedModel>
  /** What finds the store again from another working folder. An experiment's judge uses that experiment's store. */
  readonly home: Pick<Experiment, "name" | "baseDir">
  /** Counts all that is spent under the name of `home`. */
  readonly budget: Budget | null
}

interface JudgedImport {
  readonly records: Records
  readonly complete: boolean
  readonly budgetStop: string | null
}

export async function openJudge({
  judge: source,
  store,
  concurrency,
  dryRun,
  cap,
}: ImportJudging): Promise<OpenJudge | null> {
  if (source === undefined) {
    const [flag] =
      Object.entries({ store, concurrency, cap, "dry-run": dryRun || undefined }).find(
        ([, value]) => value !== undefined,
      ) ?? []
    if (flag !== undefined) throw InputError.at(`--${flag}`, "this applies only with --judge")
    return null
  }
  const { judges, baseDir, experiment } = await openJudges(source, "--judge")
  const [judge] = judges as [AdherenceJudge]
  if (judges.length > 1) throw InputError.at("--judge", "this is a list of judges. Export one, which may be a panel")
  const panel = await Promise.all(judge.models.map((model) => resolveModel(model, baseDir)))
  return { judge, panel, home: experiment ?? { name: "import", baseDir }, budget: budgetOf(experiment, { cap }) }
}

function isJudgeable({ purpose, score, status, turns }: TrialRow): boolean {
  return purpose === "scored" && (score !== null || status === "missing") && (turns ?? 0) > 0
}

/**
 * The id that a trial's verdicts are stored under. It depends on no path, task or arm, so runs may be moved and
 * renamed. Trials that crossharness exported keep their ids, and so their stored verdicts.
 */
function judgeInputId({ run, rows, events }: ImportedTrial): string {
  const ranHere = rows[0]!.delivery !== ""
  return ranHere ? rows[0]!.id! : importedKey(run.content, firstLoads(events))
}

function toJudgeInputs(trial: ImportedTrial): ReadonlyArray<JudgeInput> {
  const { run, rows, events, bodies } = trial
  const subject = {
    id: judgeInputId(trial),
    transcript: Effect.promise(async () => (await run.bulk()).transcript!),
    skills: Array.from(firstLoads(events), ([name, loadTurn]) => ({ name, body: bodies.get(name)!, loadTurn })),
    names: [...new Set([...(run.model === null ? [] : [run.model]), ...rows[0]!.servedBy])],
  }
  return rows.filter(isJudgeable).map((row) => ({ ...subject, cell: cellId(row) }))
}

export const judgeImport = Effect.fnUntraced(function* (
  { records, trials }: Import,
  { judge, panel, home, budget }: OpenJudge,
  { store: given, concurrency = DEFAULT_CONCURRENCY, dryRun = false, graceSeconds }: ImportJudging,
): Effect.fn.Return<JudgedImport, CommandError> {
  const emit = yield* Progress
  const loading = trials.filter(({ rows, bodies }) => bodies.size > 0 && rows.some(isJudgeable))
  const [known, textless] = [true, false].map((wanted) =>
    loading.filter(({ bodies }) => bodies.values().every((body) => body !== null) === wanted),
  ) as [Array<ImportedTrial>, Array<ImportedTrial>]
  const subjects = known.flatMap(toJudgeInputs)
  const settings = { name: home.name, baseDir: home.baseDir, concurrency, models: panel, budget, graceSeconds }

  const work = Effect.gen(function* () {
    let judged = yield* withEngine(settings, "read", () => judgeInputs(judge, panel, subjects))
    const { callsLeft } = judged
    const calls = callsLeft === 0 ? "no call is left to make" : `up to ${counted(callsLeft, "call")} to make`
    emit({ type: "notice", message: `Judging ${counted(known.length, "run")} with ${judged.info.model}: ${calls}.` })
    let budgetStop: string | null = null
    if (!dryRun) {
      if (callsLeft > 0) yield* preparePanel(settings)
      yield* beginRun
      yield* markStore({ experiment: home })
      ;[judged, budgetStop] = yield* withinCap(settings, judgeInputs(judge, panel, subjects))
    }
    const partial = `The judge has read only some of the runs, because the cap stopped it: ${budgetStop}. Import again with a higher --cap to go on.`
    const warnings = [...judged.warnings, ...(budgetStop === null ? [] : [partial])]
    const withVerdicts = attach(records, { ...judged, warnings }, known, textless)
    const results = yield* addJudgeError(withVerdicts.results, judge, panel)
    const complete = judged.outage === undefined && budgetStop === null
    return { records: { ...withVerdicts, results }, complete, budgetStop }
  })
  const store = yield* storePath({ experiment: home }, given)
  if (!dryRun && !isUrl(store) && !existsSync(store))
    emit({ type: "notice", message: `Starting a new store, ${store}.` })
  return yield* Effect.scoped(inStore(store, dryRun ? "read" : "write", work))
})

/**
 * Adds the verdicts to the records. They replace any that exported trials came with, so that no rate mixes two judges.
 */
function attach(
  records: Records,
  judged: JudgedInputs,
  known: ReadonlyArray<ImportedTrial>,
  textless: ReadonlyArray<ImportedTrial>,
): Records {
  const verdicts = new Map(known.map((trial) => [trial.rows[0]!.id, judged.verdicts.get(judgeInputId(trial))!]))
  const unjudged = new Set(textless.map(({ rows }) => rows[0]!.id))
  const adherenceOf = (row: TrialRow): Adherence | null =>
    !isJudgeable(row)
      ? null
      : (verdicts.get(row.id)?.adherence ?? (unjudged.has(row.id) || row.adherence !== null ? UNJUDGED : null))
  const lacking = new Set(
    textless.flatMap(({ bodies }) => [...bodies.keys()].filter((name) => bodies.get(name) === null)),
  )
  const warning = `${counted(textless.length, "run")} could not be judged, for lack of the text of ${listOf([...lacking], 5)}. Say where it is with --skills.`
  const { results } = records
  return {
    ...records,
    results: {
      ...results,
      trials: results.trials.map((row) => ({ ...row, adherence: adherenceOf(row) })),
      judge: judged.info,
      warnings: [...results.warnings, ...(textless.length > 0 ? [warning] : []), ...judged.warnings],
    },
    async trial(id) {
      const detail = await records.trial(id)
      return detail && { ...detail, judgements: verdicts.get(id)?.judgements ?? [] }
    },
  }
}
