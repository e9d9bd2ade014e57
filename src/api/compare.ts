/** A check for pull requests: is any agent worse off under a changed harness? */
import * as Effect from "effect/Effect"
import type { Regression } from "../analysis/regression.ts"
import type { HarnessSource } from "../domain/environment.ts"
import { budgetWarnings } from "../engine/budget.ts"
import type { Experiment } from "../experiment/define.ts"
import { experimentOf } from "../experiment/load.ts"
import type { Study } from "../experiment/study.ts"
import { checkOutput, writeOutput } from "../files/output.ts"
import { diffFiles } from "../harness/diff.ts"
import { readHarness } from "../harness/folder.ts"
import { type Harness, makeHarness } from "../harness/harness.ts"
import { readRevision } from "../harness/revision.ts"
import { attempt, type Failure } from "./attempt.ts"
import { capFields, type CapOptions } from "./cap.ts"
import { Margin, type Reported } from "./report.ts"
import { execute, GraceSeconds, type RunOptions, storedFields } from "./run.ts"
import { checkOptions, type ExperimentSource, openStudy, Path, studyFields, type StudyOptions } from "./source.ts"

export interface CompareOptions
  extends Omit<StudyOptions, "evolvers">, CapOptions, Pick<RunOptions, "graceSeconds" | "acceptCode" | "skipOutages"> {
  /** The harness before the change: a folder, a git ref at which `head` is read, or `ref:path`. */
  readonly base: string
  /** The folder of the changed harness. */
  readonly head: string
  /** The loss of pass rate that is tolerated, as a fraction. Default 0.03. */
  readonly margin?: number | undefined
  /** By default, an arm that another model served runs again. False leaves it; true also runs what ran under an old default. */
  readonly refresh?: boolean | undefined
  /** A folder for compare.md and compare.json. */
  readonly out?: string | undefined
}

export interface Compared extends Regression {
  readonly markdown: string
}

const { store, limit, agents, replicates } = studyFields
const fields = {
  store,
  limit,
  agents,
  replicates,
  base: Path.schema,
  head: Path.schema,
  margin: Margin,
  out: Path,
  ...capFields,
  ...storedFields,
  graceSeconds: GraceSeconds,
}

/** Runs the experiment's agents on its scored tasks under both harnesses. Nothing evolves and nothing is judged. */
export const compare = Effect.fn("compare")(function* (
  source: ExperimentSource,
  options: CompareOptions,
): Effect.fn.Return<Compared, Failure> {
  yield* checkOptions("compare", fields, options)
  const { base: from, head: to, margin = 0.03, ...running } = options
  const { out } = options
  if (out !== undefined) yield* attempt(() => checkOutput(out, ["compare.json", "compare.md"]))
  const head = yield* attempt(() => readHarness(to))
  const found = yield* attempt(() => readRevision("--base", from, to))
  const base = found ?? makeHarness(new Map())
  const experiment = between(yield* attempt(() => experimentOf(source)), base, head)
  const study = yield* openStudy(experiment, running)
  const ran = base.id === head.id ? null : yield* execute(experiment, running, { stale: options.refresh ?? true })

  return yield* attempt(async () => {
    const { gravest, trendsOf } = await import("../analysis/regression.ts")
    const { renderRegression } = await import("../report/regression.ts")
    const trends = ran === null ? [] : trendsOf(ran.results.trials, margin)
    const regression: Regression = {
      name: experiment.name,
      base: { source: from, harness: base.id },
      head: { source: to, harness: head.id },
      changedFiles: diffFiles(base.files, head.files).map(({ path }) => path),
      margin,
      verdict: gravest(trends.map(({ verdict }) => verdict)),
      agents: study.agents.map(({ model: { name } }) => ({
        agent: name,
        verdict: gravest(trends.flatMap(({ agent, verdict }) => (agent === name ? [verdict] : []))),
      })),
      trends,
      warnings: [
        ...(found === null ? [`${to} is not in ${from}, so the base is the empty harness.`] : []),
        ...(ran === null ? [] : warningsOf(study, ran)),
      ],
      complete: ran?.complete ?? true,
      budgetStop: ran?.budgetStop ?? null,
    }
    const markdown = renderRegression(regression)
    if (out !== undefined) await save(out, regression, markdown)
    return { ...regression, markdown }
  })
})

function between(experiment: Experiment, base: Harness, head: Harness): Experiment {
  const sourceOf = ({ files }: Harness): HarnessSource => ({ _tag: "HarnessSource", load: async () => files })
  return {
    ...experiment,
    matrix: { ...experiment.matrix, evolvers: [], harnesses: { head: sourceOf(head) }, anchors: null, cells: "all" },
    harness: sourceOf(base),
    transfer: false,
    controls: [],
    judge: null,
    audit: null,
    relevanceJudge: null,
    contradictionJudge: null,
  }
}

function warningsOf(
  { harnesses }: Study,
  { results: { warnings, runs }, budgetStop = null }: Pick<Reported, "results" | "budgetStop">,
): ReadonlyArray<string> {
  // The list of changed files says what the head lacks, and the opening says why the budget stopped.
  const isSaid = (warning: string): boolean =>
    warning.startsWith(`The harness ${harnesses[0]!.name} takes the place`) ||
    budgetWarnings(budgetStop).includes(warning)
  return [
    ...warnings.filter((warning) => !isSaid(warning)),
    ...new Set(runs.flatMap(({ agent, reason }) => (reason === null ? [] : [`${agent} was stopped: ${reason}`]))),
  ]
}

function save(folder: string, regression: Regression, markdown: string): Promise<void> {
  return writeOutput(folder, [
    ["compare.json", `${JSON.stringify(regression, null, 2)}\n`],
    ["compare.md", markdown],
  ])
}
