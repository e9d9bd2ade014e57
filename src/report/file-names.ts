/** The names that a report's files can have. They are known before there are results, so a run can check them first. */
import { NONE } from "../domain/results.ts"
import { listNames } from "../files/output.ts"
import { nameMatrices } from "./model/names.ts"

export interface ReportPlace {
  readonly suite: string
  readonly strategy: string
  readonly delivery: string
}

const CSV_FILES =
  "cells updating benefit comparisons strategies process curves fixed transfer controls deliveries trials"
const FILES = ["report.json", "report.md", "report.html", ...CSV_FILES.split(" ").map((name) => `${name}.csv`)]

const anyOf = (words: string): string => `(?:${words.trim().split(/\s+/).join("|")})`

const OF_THE_STUDY = anyOf(`updating benefit spending models relevance contradicting contradictions panel members
  crosschecks firstuse windows training_[a-z]+`)
const TOPIC = anyOf(String.raw`fixed\d* transfer controls deliveries`)
const OF_A_SUITE =
  anyOf(`agents audit baselines benefit benefits breakdown calibration calls cells cleanrivals cost costs
  coverage curves drift edits evolvers faults following funnel gains gaps growth harnesses judging loading matrix missed
  pairs phases placebo requests rivals roles skills spreads store strategies updating validity variance`)

/** The tables and figures in a report's folder, whoever wrote them. */
export async function listBlockFiles(folder: string): Promise<ReadonlyArray<string>> {
  const names = [...(await listNames(folder, "tables")), ...(await listNames(folder, "figures"))]
  return names.filter((name) => /^tables\/.*\.tex$|^figures\/.*\.svg$/.test(name))
}

/** The files that every report has, and the tables and figures in `folder` that a report of these cells could have. */
export async function reportNames(folder: string, cells: ReadonlyArray<ReportPlace>): Promise<ReadonlyArray<string>> {
  const labels = cells.flatMap(({ suite, strategy, delivery }) =>
    [[], [strategy], [delivery], [strategy, delivery]].map((parts) => [suite, ...parts].join(", ")),
  )
  const slugs = [...new Set(labels)].map(
    (suite) => nameMatrices([{ suite, strategy: NONE, delivery: "" }])[0]!.slug.split("--")[0]!,
  )
  const ofSuite = `${anyOf(slugs.join(" "))}(?:--[0-9a-f]{10})?-(?:${TOPIC}|${TOPIC}?${OF_A_SUITE})`
  const possible = new RegExp(String.raw`/(?:${OF_THE_STUDY}|${ofSuite})\.\w+$`)
  return [...FILES, ...(await listBlockFiles(folder)).filter((name) => possible.test(name))]
}
