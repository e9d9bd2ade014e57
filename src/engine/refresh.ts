/** Stored trials that `--refresh` runs again: those that ran under an old default, or that another model served. */
import * as Effect from "effect/Effect"
import type { StoreError } from "../domain/errors.ts"
import { isUnanswered } from "../domain/message.ts"
import { cellId } from "../domain/results.ts"
import type { Study } from "../experiment/study.ts"
import { Store } from "../store/store.ts"
import type { CellRun } from "./cell.ts"
import type { Stretch } from "./journey.ts"
import { replaceTrial } from "./locate.ts"
import { isUnreached, type Outcome } from "./outcome.ts"
import { serversOf } from "./spend.ts"

/** So many trials in a row from one set of models are taken for no chance of a router's. */
const STREAK = 5

export interface Redo {
  readonly outcome: Outcome
  readonly how: Parameters<typeof replaceTrial>[2]
  /** What follows "trials" in a sentence. */
  readonly why: string
}

/** Trials that ended as they would not now. Only those of store format 1 have no count of steps. */
export function outdatedTrials(runs: ReadonlyArray<CellRun>): ReadonlyArray<Redo> {
  const redos = runs.flatMap((run) =>
    outcomesOf(run).flatMap((outcome): ReadonlyArray<Redo> => {
      const { ending, steps, events, bills, faults } = outcome.episode!
      if (steps !== undefined || ending === "answered" || ending === "lost") return []
      const redo = (why: string, how: Redo["how"] = "go on"): ReadonlyArray<Redo> => [{ outcome, why, how }]
      const isEmpty = bills.map(
        ({ usage }, index) =>
          (usage === null ? run.cell.agent.model.provider !== "custom" : usage.input === 0) &&
          faults.some(({ kind, turn }) => kind === "empty-reply" && turn === index + 1),
      )
      if (isEmpty.includes(true)) {
        // A real reply that followed an empty one answers a history that will not come again.
        const how = isEmpty.lastIndexOf(false) < isEmpty.indexOf(true) ? "go on" : "afresh"
        return redo("took a server's empty reply for the agent's", how)
      }
      if (ending === "context" && !isUnanswered(bills.at(-1)!) && faults.at(-1)?.kind === "prompt-cut")
        return redo("were ended by a server's count of tokens")
      if (ending === "steps" && events.some(({ kind }) => kind === "attempted"))
        return redo("reached the limit on steps while loading a skill used one")
      return outcome.grader.readsWorld ? redo("reached a limit and were never verified") : []
    }),
  )
  return [...new Map(redos.map((redo) => [redo.outcome.trial, redo])).values()]
}

/** Each old default that the stored results were made under, as a clause. */
export function oldDefaultsOf(study: Study, runs: ReadonlyArray<CellRun>): ReadonlyArray<string> {
  return [...study.oldDefaults, ...describeRedos(outdatedTrials(runs))]
}

/**
 * Trials of a model that no longer serves their agent: all that came before it was replaced, and every cell that
 * today's model has no part in. A router that mixes models leaves neither.
 */
export function staleTrials(runs: ReadonlyArray<CellRun>): ReadonlyArray<Redo> {
  return [...Map.groupBy(runs, ({ cell }) => cell.agent.key).values()].flatMap((own) => {
    // Trials that have yet to run will show what serves now.
    const isWaiting = ({ outcomes }: Stretch): boolean => outcomes.some((next) => !next.episode && isUnreached(next))
    if (own.some(({ stretches }) => stretches.some(isWaiting))) return []
    const served = (outcome: Outcome): ReadonlyArray<string> => serversOf(outcome.episode!.bills)
    const timeOf = (outcome: Outcome): string => outcome.episode!.bills.at(-1)!.date
    const inOrder = (some: ReadonlyArray<CellRun>): ReadonlyArray<Outcome> =>
      [...new Map(some.flatMap(outcomesOf).map((outcome) => [outcome.trial, outcome])).values()]
        .filter((outcome) => served(outcome).length > 0)
        .sort((a, b) => Date.parse(timeOf(a)) - Date.parse(timeOf(b)))
    const cells = [...Map.groupBy(own, ({ cell }) => cellId(cell.name)).values()].map(inOrder)
    // What was run again never shows what serves now, or two cells that are always served apart would take turns.
    const everything = inOrder(own)
    const all = everything.slice(0, everything.findLastIndex(({ replaces }) => replaces === undefined) + 1)
    if (new Set(all.flatMap(served)).size < 2) return []
    const newest = cells.find((cell) => cell.some(({ trial }) => trial === all.at(-1)!.trial))!
    const current = new Set(all.slice(-Math.min(STREAK, newest.length)).flatMap((outcome) => served(outcome).slice(-1)))
    const isOld = (outcome: Outcome): boolean => served(outcome).every((name) => !current.has(name))

    const before = all.slice(
      0,
      all.findIndex((outcome) => !isOld(outcome)),
    )
    const retired = new Set(before.flatMap(served))
    const isReplaced =
      before.length >= STREAK && !all.slice(before.length).some((outcome) => retired.has(served(outcome).at(-1)!))
    const stale = [
      ...(isReplaced ? all.filter((outcome) => served(outcome).some((name) => retired.has(name))) : []),
      ...cells
        .filter((cell) => cell.every((outcome) => isOld(outcome) && timeOf(outcome) <= timeOf(newest[0]!)))
        .flat(),
    ]
    const why = `of ${own[0]!.cell.name.agent} were served by ${[...new Set(stale.flatMap(served))].join(" and ")}, and ${[...current].join(" and ")} serves it now`
    return [...new Map(stale.map((outcome) => [outcome.trial, { outcome, why, how: "afresh" as const }])).values()]
  })
}

function outcomesOf({ stretches }: CellRun): ReadonlyArray<Outcome> {
  return stretches.flatMap(({ outcomes }) => outcomes.filter(({ episode }) => episode !== undefined))
}

export function redoTrials(redos: ReadonlyArray<Redo>): Effect.Effect<void, StoreError, Store> {
  return Store.use((store) =>
    Effect.forEach(redos, ({ outcome, how }) => replaceTrial(store, outcome, how), { discard: true }),
  )
}

/** Such as "8 trials reached a limit and were never verified". */
export function describeRedos(redos: ReadonlyArray<Redo>): ReadonlyArray<string> {
  return [...Map.groupBy(redos, ({ why }) => why)].map(([why, { length }]) =>
    length === 1 ? `1 trial ${why.replace("were", "was")}` : `${length} trials ${why}`,
  )
}
