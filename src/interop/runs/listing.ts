/** The tables that lead from an import's trials back to their files. */
import { stringify } from "csv-stringify/sync"
import { firstLoads } from "../../domain/skill-use.ts"
import type { SkillEvent } from "../../domain/trial.ts"
import type { Import } from "./import.ts"
import { SKIPPED_FILE } from "./warnings.ts"

export const RUNS_FILE = "imported-runs.csv"
export const SKILLS_FILE = "imported-skills.csv"

type Value = string | number | null

function csv(header: ReadonlyArray<string>, rows: ReadonlyArray<ReadonlyArray<Value>>): string {
  return stringify([header, ...rows], { escape_formulas: true })
}

function namesOf(events: ReadonlyArray<SkillEvent>, ...kinds: ReadonlyArray<SkillEvent["kind"]>): string {
  const names = events.filter(({ kind }) => kinds.includes(kind)).map(({ skill }) => skill ?? "(no name)")
  return [...new Set(names)].join(";")
}

/** Each file's text, by name. */
export function listingsOf({ trials, skipped }: Import): ReadonlyMap<string, string> {
  const placed = trials.flatMap(({ rows, ...trial }) => rows.map((row) => ({ ...trial, row })))
  const runs = placed.map(({ run, row, events }) => [
    run.name,
    row.id,
    run.format,
    run.program,
    run.model,
    row.suite,
    row.agent,
    row.evolver,
    row.task,
    row.status,
    row.score,
    namesOf(events, "offered"),
    namesOf(events, "loaded"),
    namesOf(events, "injected"),
    namesOf(events, "malformed"),
    namesOf(events, "not-found"),
    run.remark,
    run.unknown.map(({ name }) => name).join(";"),
  ])
  const uses = placed.flatMap(({ row, events }) =>
    Array.from(
      Map.groupBy(events, ({ skill }) => skill),
      ([skill, own]) => ({ row, skill, own }),
    ),
  )
  const groups = Map.groupBy(uses, ({ row, skill }) => JSON.stringify([row.suite, row.agent, row.evolver, skill]))
  const skills = [...groups]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, same]) => {
      const { row, skill } = same[0]!
      const having = (kind: SkillEvent["kind"]): number =>
        same.filter(({ own }) => own.some((event) => event.kind === kind)).length
      const inVain = same.filter(
        ({ own }) => own.some(({ kind }) => kind === "attempted") && firstLoads(own).size === 0,
      )
      return [
        row.suite,
        row.agent,
        row.evolver,
        skill ?? "(no name)",
        having("offered"),
        having("attempted"),
        having("loaded"),
        inVain.length,
      ]
    })
  return new Map([
    [
      RUNS_FILE,
      csv(
        "file trial_id format program model suite agent arm task status score offered loaded injected malformed not_found remark unknown".split(
          " ",
        ),
        runs,
      ),
    ],
    [SKILLS_FILE, csv("suite agent arm skill offered attempted loaded attempted_in_vain".split(" "), skills)],
    [
      SKIPPED_FILE,
      csv(
        ["path", "kind", "cause"],
        skipped.map(({ path, kind, cause }) => [path, kind, cause]),
      ),
    ],
  ])
}
