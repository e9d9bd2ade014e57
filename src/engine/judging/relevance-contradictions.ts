/** The judges of relevance and of contradictions. Neither calls an agent, and nothing else depends on them. */
import * as Effect from "effect/Effect"
import type { StoreError } from "../../domain/errors.ts"
import type { Contradiction } from "../../domain/judgement.ts"
import { contradictionsKey, relevanceKey, termsKey, windowedKey } from "../../domain/keys.ts"
import type { ResolvedExperiment } from "../../experiment/resolve.ts"
import * as contradictions from "../../judge/contradictions.ts"
import * as relevance from "../../judge/relevance.ts"
import type { ParsedReply } from "../../judge/adherence/rubric.ts"
import { windowsOf } from "../../judge/shared/windows.ts"
import type { ResolvedModel } from "../../models/resolved.ts"
import type { CallError } from "../../models/service.ts"
import type { HarnessUpdate } from "../../store/records.ts"
import { Store } from "../../store/store.ts"
import { type TrialsToJudge, loadHarnesses, turnsOf } from "./candidates.ts"
import type { CellRun } from "../cell/run-cell.ts"
import { type AskJudge, type JudgeCaller, type JudgeResultSet, readInWindows } from "./ask-judge.ts"
import type { EngineServices } from "../trial/run-trial.ts"

export interface SideJudgeResults<A> extends JudgeResultSet<A> {
  readonly model: ResolvedModel
  /** The key of the reading for each thing that the judge was to be asked about. */
  readonly keys: ReadonlyMap<string, string>
}

/** Undefined if the judge was not to be asked, and null if it has given no readable verdict. */
export function verdictAt<A>({ keys, readings }: SideJudgeResults<A>, place: string): A | null | undefined {
  const key = keys.get(place)
  return key === undefined ? undefined : (readings.get(key)?.value ?? null)
}

export const trialPlace = (cell: string, trial: string): string => `${cell} ${trial}`
export const updatePlace = ({ parent, harness }: HarnessUpdate): string => `${parent} ${harness}`

/** One question for each task and catalogue, whichever agents met them. */
export const judgeRelevance = Effect.fnUntraced(function* (
  judge: relevance.RelevanceJudge,
  model: ResolvedModel,
  cells: ReadonlyArray<TrialsToJudge>,
  reader: JudgeCaller,
): Effect.fn.Return<SideJudgeResults<ReadonlyArray<string>>, StoreError, EngineServices> {
  const terms = termsKey(relevance.relevanceTerms(judge))
  const keys = new Map<string, string>()
  const items = new Map<string, relevance.RelevanceInput>()
  for (const { id, trials, isFinished } of cells) {
    if (judge.sample !== null && !isFinished) continue
    let room = judge.sample ?? Infinity
    for (const { run, task, trial, summary, harness } of trials) {
      const offered = turnsOf(summary, "offered")
      const skills = harness.skills.filter(({ name }) => offered.has(name)).map(relevance.shown)
      if (skills.length === 0) continue
      if (room-- === 0) break
      const offer = { system: run.cell.suite.system, input: task.input, skills }
      const key = relevanceKey(model.key, terms, offer)
      keys.set(trialPlace(id, trial), key)
      items.set(key, offer)
    }
  }

  // A catalogue that overflows the judge's context is put to it in halves.
  const inquire = Effect.fnUntraced(function* (
    offer: relevance.RelevanceInput,
    ask: AskJudge,
  ): Effect.fn.Return<ParsedReply<ReadonlyArray<string>>, CallError, Store> {
    const names: Array<string> = []
    for (const parts = [offer.skills]; parts.length > 0;) {
      const part = { ...offer, skills: parts.shift()! }
      const tried = yield* ask.part((retryHint) => ({
        request: relevance.relevanceRequest(part, judge, retryHint),
        read: (reply) => relevance.readRelevance(reply, part),
      }))
      const half = part.skills.length >> 1
      if ("problem" in tried) return tried
      if ("value" in tried) names.push(...tried.value)
      else if (half === 0) return { problem: tried.overflow }
      else parts.unshift(part.skills.slice(0, half), part.skills.slice(half))
    }
    return { value: names }
  })
  const table = (yield* Store).relevances
  return { model, keys, ...(yield* reader.inquireAll({ job: "Judging relevance", model, table, items, inquire })) }
})

/** One question for each update that added text to a harness that had some, kept or not. */
export const judgeUpdates = Effect.fnUntraced(function* (
  resolved: ResolvedExperiment,
  judge: contradictions.ContradictionJudge,
  model: ResolvedModel,
  runs: ReadonlyArray<CellRun>,
  reader: JudgeCaller,
): Effect.fn.Return<SideJudgeResults<ReadonlyArray<Contradiction>>, StoreError, EngineServices> {
  const harnessOf = loadHarnesses(resolved)
  const terms = termsKey(contradictions.contradictionTerms(judge))
  const keys = new Map<string, string>()
  const items = new Map<string, { readonly owner: string; readonly change: contradictions.HarnessTextChange }>()
  for (const update of runs.flatMap(({ updates }) => updates)) {
    if (update.outcome !== "changed" || keys.has(updatePlace(update))) continue
    const [before, after] = [yield* harnessOf(update.parent), yield* harnessOf(update.harness)]
    const change = contradictions.changeOf(before.files, after.files)
    if (change === null) continue
    const owner = contradictionsKey(model.key, terms, before.id, after.id)
    const key = windowedKey(owner, judge.window)
    keys.set(updatePlace(update), key)
    items.set(key, { owner, change })
  }
  const readings = yield* reader.inquireAll({
    job: "Checking updates",
    model,
    table: (yield* Store).contradictions,
    items,
    owner: ({ owner }) => owner,
    calls: ({ change }) => Effect.succeed(windowsOf(contradictions.earlierEntries(change), judge.window).length),
    inquire: ({ change }, ask) =>
      readInWindows<ReadonlyArray<Contradiction>>(
        ask,
        contradictions.earlierEntries(change),
        judge.window,
        ({ entries }, retryHint) => ({
          request: contradictions.contradictionRequest(change, entries, judge, retryHint),
          read: (reply) => contradictions.readContradictions(reply, change),
        }),
      ).pipe(
        Effect.map((read) =>
          "problem" in read ? read : { value: contradictions.distinct(read.value.flatMap(([, found]) => found)) },
        ),
      ),
  })
  return { model, keys, ...readings }
})
