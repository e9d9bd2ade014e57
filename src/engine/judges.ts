/** Every judge of a study, and what they add to its rows, results and plan. */
import * as Effect from "effect/Effect"
import { counted } from "../analysis/words.ts"
import { InputError, type Outage, type StoreError } from "../domain/errors.ts"
import type { Model } from "../domain/model.ts"
import { cellId, type Results, type SideJudge, type TrialDetail, type TrialRow } from "../domain/results.ts"
import type { UpdateRow } from "../domain/results.ts"
import type { Contradiction } from "../domain/judgement.ts"
import type { Study } from "../experiment/study.ts"
import type { AdherenceJudge } from "../judge/adherence.ts"
import { marksOf, ownModelWarning } from "../judge/own-model.ts"
import type { ReadyModel } from "../models/ready.ts"
import type { Update } from "../store/records.ts"
import { type Auditing, auditRuns } from "./auditing.ts"
import { type Candidates, candidatesOf, namesOf, turnsOf } from "./candidates.ts"
import type { CellRun } from "./cell.ts"
import type { Subject } from "./docket.ts"
import { finishReading, judgeCells, type JudgedCells, type Verdict, verdictsOf } from "./judging.ts"
import { inKeyOrder, Reader, readingWarnings } from "./reader.ts"
import { judgeRelevance, judgeUpdates, type Side, trialPlace, updatePlace, verdictAt } from "./side-judges.ts"
import { serversOf, spendOf } from "./spend.ts"
import { type Engine, transcriptOf } from "./trial.ts"

export interface Judging extends JudgedCells {
  /** By the id of each cell. */
  readonly byCell: ReadonlyMap<string, ReadonlyMap<string, Verdict>>
  readonly byTrial: ReadonlyMap<string, Verdict>
}

export interface Judges {
  readonly judging: Judging | null
  readonly auditing: Auditing | null
  readonly relevance: Side<ReadonlyArray<string>> | null
  readonly contradictions: Side<ReadonlyArray<Contradiction>> | null
  readonly outage: Outage | undefined
  /** What is worth knowing before a run. */
  readonly cautions: ReadonlyArray<string>
  /** The same, and what went wrong. */
  readonly warnings: ReadonlyArray<string>
}

/** The members of the adherence judge. */
export function panelOf(study: Study): ReadonlyArray<ReadyModel> {
  return study.experiment.judge?.models.map((model) => readyIn(study, model)) ?? []
}

function readyIn({ models }: Study, model: Model): ReadyModel {
  return models.find((ready) => ready.model === model)!
}

export const runJudges = Effect.fnUntraced(function* (
  study: Study,
  runs: ReadonlyArray<CellRun>,
): Effect.fn.Return<Judges, StoreError | InputError, Engine> {
  const { judge, audit, relevanceJudge, contradictionJudge } = study.experiment
  const reader = new Reader()
  const cells = judge || relevanceJudge ? yield* candidatesOf(study, runs) : []
  const judging = judge && (yield* judgeAdherence(study, judge, cells, reader))
  const auditing = audit && (yield* auditRuns(study, audit, runs, reader))
  const relevance =
    relevanceJudge && (yield* judgeRelevance(relevanceJudge, readyIn(study, relevanceJudge.model), cells, reader))
  const contradictions =
    contradictionJudge &&
    (yield* judgeUpdates(study, contradictionJudge, readyIn(study, contradictionJudge.model), runs, reader))
  yield* finishReading(reader, [judging, auditing, relevance, contradictions])

  const cautions = ownModelWarnings(study, runs)
  const troubles = (who: string, side: Side<unknown> | null): ReadonlyArray<string> =>
    side === null ? [] : readingWarnings(who, [...side.readings.values()], side.outage)
  return {
    judging,
    auditing,
    relevance,
    contradictions,
    outage: judging?.outage ?? auditing?.outage ?? relevance?.outage ?? contradictions?.outage,
    cautions: [...cautions, ...(judging?.cautions ?? [])],
    warnings: [
      ...cautions,
      ...(judging?.warnings ?? []),
      ...auditWarnings(auditing),
      ...troubles("relevance judge", relevance),
      ...troubles("contradiction judge", contradictions),
    ],
  }
})

const judgeAdherence = Effect.fnUntraced(function* (
  study: Study,
  judge: AdherenceJudge,
  cells: ReadonlyArray<Candidates>,
  reader: Reader,
): Effect.fn.Return<Judging, StoreError | InputError, Engine> {
  const panel = panelOf(study)
  const unpriced = panel.find(({ pricing }) => pricing.price === null)
  if (judge.budget?.usd !== undefined && unpriced !== undefined) {
    const cause = `budget.usd needs a price for ${unpriced.model.name}. Give that model a price, or use budget.calls`
    return yield* InputError.at("judges.adherence", cause)
  }
  const subjects = cells.map(({ trials }) =>
    trials.flatMap(({ run, trial, episode, harness }): ReadonlyArray<Subject> => {
      const turns = turnsOf(episode, "loaded", "injected")
      const skills = harness.skills.flatMap(({ name, body }) =>
        turns.has(name) ? [{ name, body, loadTurn: turns.get(name)! }] : [],
      )
      if (turns.size === 0) return []
      const outputTokens = episode.bills.map(({ usage }) => usage?.output ?? null)
      const names = namesOf(run.cell.agent, episode)
      return [{ id: trial, transcript: transcriptOf(trial), skills, names, outputTokens }]
    }),
  )
  const unfinished = new Set(cells.flatMap(({ isFinished }, cell) => (isFinished ? [] : [cell])))
  const judged = yield* judgeCells(judge, panel, subjects, reader, unfinished)
  const byCell = new Map(cells.map(({ id }, cell) => [id, judged.cells[cell]!]))
  return { ...judged, byCell, byTrial: verdictsOf(judged) }
})

function auditWarnings(auditing: Auditing | null): ReadonlyArray<string> {
  if (auditing === null) return []
  const { length } = auditing.readings.filter(({ value }) => value?.windows !== undefined)
  return [
    ...readingWarnings("validity judge", auditing.readings, auditing.outage),
    ...(length === 0
      ? []
      : [`The validity judge read ${counted(length, "long transcript")} in windows, and may miss what spans two.`]),
  ]
}

function ownModelWarnings(study: Study, runs: ReadonlyArray<CellRun>): ReadonlyArray<string> {
  const { judge, audit, contradictionJudge, suites } = study.experiment
  const graders = suites.flatMap(({ verifier }) => verifier.models)
  const roles = [
    ["judge", judge?.models ?? [], "agent"],
    ["validity judge", audit?.model ? [audit.model] : [], "agent"],
    ["grader", [...new Set(graders)], "agent"],
    ["contradiction judge", contradictionJudge ? [contradictionJudge.model] : [], "evolver"],
  ] as const
  // The first replies of each cell are enough to show what stands behind an alias.
  const servedFor = (model: ReadyModel): ReadonlyArray<string> =>
    runs.flatMap(({ cell, stretches, charges }) =>
      serversOf([
        ...(cell.agent === model ? (stretches[0]?.outcomes[0]?.episode?.bills ?? []) : []),
        ...charges.filter((charge) => charge.model === model.key).map(({ bill }) => bill),
      ]),
    )
  return roles.flatMap(([role, models, kind]) =>
    models.flatMap((model) => {
      const marks = marksOf(readyIn(study, model))
      const own = (kind === "agent" ? study.agents : study.evolvers).filter(
        (other) => !marks.isDisjointFrom(marksOf(other, servedFor(other))),
      )
      const names = own.map((other) => `the ${kind} ${other.model.name}`)
      return ownModelWarning(role, model.name, names)
    }),
  )
}

type JudgedFields = Pick<TrialRow, "adherence" | "validity" | "relevant">

/** Gives what the judges add to the row of each of a run's trials that is scored and counts. */
export function judgedFields({ judging, auditing, relevance }: Judges, run: CellRun): (trial: string) => JudgedFields {
  const cell = cellId(run.cell.name)
  const verdicts = judging?.byCell.get(cell)
  return (trial) => {
    const relevant = relevance === null ? undefined : verdictAt(relevance, trialPlace(cell, trial))
    return {
      adherence: verdicts?.get(trial)?.adherence ?? null,
      ...(auditing && { validity: auditing.audits.get(trial)?.verdict ?? "unjudged" }),
      ...(relevant !== undefined && { relevant }),
    }
  }
}

export function judgedUpdate({ contradictions }: Judges, update: Update): Pick<UpdateRow, "contradictions"> {
  const found = contradictions === null ? undefined : verdictAt(contradictions, updatePlace(update))
  return found === undefined ? {} : { contradictions: found }
}

export function judgedDetail({ judging, auditing }: Judges, trial: string): Pick<TrialDetail, "judgements" | "audit"> {
  const audit = auditing?.audits.get(trial)
  return { judgements: judging?.byTrial.get(trial)?.judgements ?? [], ...(audit && { audit }) }
}

export function judgedResults(
  { experiment }: Study,
  { judging, auditing, relevance, contradictions }: Judges,
): Pick<Results, "judge" | "audit" | "relevanceJudge" | "contradictionJudge"> {
  const infoOf = ({ model, readings }: Side<unknown>, distrust: string | null): SideJudge => {
    const bills = inKeyOrder(readings).flatMap((reading) => reading.bills)
    return { model: model.model.name, distrust, spend: spendOf(bills, model.pricing) }
  }
  return {
    judge: judging && judging.info,
    ...(auditing && { audit: { model: auditing.model?.model.name ?? null, spend: auditing.spend } }),
    ...(relevance && { relevanceJudge: infoOf(relevance, experiment.relevanceJudge!.distrust) }),
    ...(contradictions && { contradictionJudge: infoOf(contradictions, experiment.contradictionJudge!.distrust) }),
  }
}

/** The settings of the judges of skills and updates, as JSON. */
export function judgeSettings(experiment: Study["experiment"]): Readonly<Record<string, unknown>> {
  const plain = ({ _tag, kind: _kind, ...rest }: { readonly _tag: string; readonly kind: string }): object => rest
  const { judge, relevanceJudge: relevance, contradictionJudge: contradictions } = experiment
  return {
    judge: judge && { ...plain(judge), model: undefined, models: judge.models.map(({ name }) => name) },
    ...(relevance && { relevance: { ...plain(relevance), model: relevance.model.name } }),
    ...(contradictions && { contradictions: { ...plain(contradictions), model: contradictions.model.name } }),
  }
}
