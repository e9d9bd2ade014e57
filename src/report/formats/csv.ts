/** The tidy CSVs. Rates and gains are unrounded fractions, and what is missing is empty. */
import type { MeanSpend } from "../../analysis/learning/types.ts"
import type { CellSummary, MatrixReport, SkillUseRates, Report } from "../../analysis/types.ts"
import { isFixed } from "../../analysis/cells/cell-groups.ts"
import { PHASES } from "../../domain/judgement.ts"
import { cellId, NONE, type Results, type RunRow, TrialStatus, type TrialRow, Validity } from "../../domain/results.ts"
import { type CsvColumns, csv, estimate, type MatrixLocation } from "./csv-columns.ts"
import { outsideFiles } from "../sections/ablations/csv.ts"
import { distinctCells } from "../model/columns.ts"

/** Each file's text in pieces, by name. Every file is there, with only its header if it has no rows. */
export function csvFiles(report: Report, results: Results): Map<string, Iterable<string>> {
  return new Map([
    ["cells.csv", cells(report)],
    ["updating.csv", updating(report)],
    ["benefit.csv", benefit(report)],
    ["comparisons.csv", comparisons(report)],
    ["strategies.csv", strategies(report)],
    ["process.csv", processes(report)],
    ["curves.csv", curves(report)],
    ...outsideFiles(report),
    ["trials.csv", trials(report, results)],
  ])
}

/** The rows of every matrix, each with its matrix's place. */
function gather<T>(report: Report, rows: (matrix: MatrixReport) => ReadonlyArray<T>): Array<T & MatrixLocation> {
  return report.matrices.flatMap((matrix) => {
    const { suite, strategy, delivery } = matrix
    return rows(matrix).map((row) => ({ ...row, suite, strategy, delivery }))
  })
}

function snake(name: string): string {
  return name.replace(/-|(?=[A-Z])/g, "_").toLowerCase()
}

function skillUse<T extends { readonly process: SkillUseRates | null }>(report: Report): CsvColumns<T> {
  return {
    offered: (row) => row.process?.offered,
    loaded_trials: (row) => row.process?.loaded,
    judged: (row) => row.process?.judged,
    ...estimate<T>("skill_load_rate", (row) => row.process?.skillLoadRate),
    ...estimate<T>("skill_load_rate_all", (row) => row.process?.skillLoadRateAll),
    calls_in_text: (row) => row.process?.serving?.callsInText,
    broken_calls: (row) => row.process?.serving?.brokenCalls,
    malformed: (row) => row.process?.malformed,
    reasoning_only: (row) => row.process?.serving?.reasoningOnly,
    empty_replies: (row) => row.process?.serving?.emptyReplies,
    truncated: (row) => row.process?.serving?.truncated,
    spoiled_trials: (row) => row.process?.serving?.spoiled,
    ...estimate<T>("pass_when_loaded", (row) => row.process?.passWhenLoaded),
    ...estimate<T>("base_when_loaded", (row) => row.process?.baseWhenLoaded),
    ...estimate<T>("following_rate", (row) => row.process?.followingRate),
    ...estimate<T>("following_corrected", (row) => row.process?.followingCorrected),
    labelled: (row) => row.process?.followingCorrected?.n,
    ...estimate<T>("following_trials", (row) => row.process?.followingTrials),
    ...estimate<T>("drift", (row) => row.process?.drift),
    judge_distrust: (row) => (row.process?.judged ? report.judge?.distrust : null),
  }
}

function cells(report: Report): Iterable<string> {
  const all = distinctCells(report)
  return csv<CellSummary>(all, {
    agent: (cell) => cell.agent,
    evolver: (cell) => cell.evolver,
    source_agent: (cell) => cell.sourceAgent,
    control: (cell) => cell.control,
    planned: (cell) => cell.planned,
    scored: (cell) => cell.scored,
    ...estimate<CellSummary>("pass_rate", (cell) => cell.passRate),
    mean_score: (cell) => cell.meanScore.value,
    ...estimate<CellSummary>("gain", (cell) => cell.gain),
    gain_adjusted_p: (cell) => cell.gain?.adjustedP,
    ...estimate<CellSummary>("score_gain", (cell) => cell.scoreGain),
    score_gain_adjusted_p: (cell) => cell.scoreGain?.adjustedP,
    pairs: (cell) => cell.pairs,
    headroom_share: (cell) => cell.headroomShare?.value,
    ...skillUse<CellSummary>(report),
    cost_usd: (cell) => cell.costs.scored.usd,
    learning_cost_usd: (cell) => cell.costs.learning.usd,
    evolution_cost_usd: (cell) => cell.costs.evolver.usd,
    grading_cost_usd: (cell) => cell.costs.gradingUsd,
    judging_cost_usd: (cell) => cell.costs.judging.usd,
    complete: (cell) => cell.complete,
    ...Object.fromEntries(
      TrialStatus.literals.map((status) => [
        `n_${snake(status)}`,
        (cell: CellSummary) => (cell.tasks === null ? null : cell.statuses[status]),
      ]),
    ),
    at_limit: (cell) => cell.atLimit,
    tasks: (cell) => cell.tasks,
    groups: (cell) => cell.groups,
    replicates: (cell) => cell.replicates,
    protocol: () => report.design.protocol,
    reason: (cell) => cell.reason,
    withheld: (cell) => cell.withheld,
    only: (cell) => cell.gain?.only,
    ...(all.some((cell) => cell.validity) && audit()),
  })
}

function audit(): CsvColumns<CellSummary> {
  const discounted = (rule: "clean" | "strict"): CsvColumns<CellSummary> => ({
    ...estimate<CellSummary>(`${rule}_pass_rate`, (cell) => cell.validity?.[rule].passRate),
    ...estimate<CellSummary>(`${rule}_gain`, (cell) => cell.validity?.[rule].gain),
    [`${rule}_gain_adjusted_p`]: (cell) => cell.validity?.[rule].gain?.adjustedP,
  })
  return {
    ...discounted("clean"),
    ...discounted("strict"),
    invalid_passes: (cell) => cell.validity?.invalidPasses,
    unsettled_passes: (cell) => cell.validity?.unsettledPasses,
    ...Object.fromEntries(
      Validity.literals.map((verdict) => [`audit_${verdict}`, (cell: CellSummary) => cell.validity?.trials[verdict]]),
    ),
  }
}

function strategies(report: Report): Iterable<string> {
  const rows = (report.strategies ?? []).flatMap(({ suite, delivery, cells: shared, best, rows: own }) =>
    own.map((row) => ({ ...row, suite, delivery, cells: shared.length, isBest: row.strategy === best })),
  )
  type Row = (typeof rows)[number]
  const outlay = (name: string, get: (row: Row) => MeanSpend): CsvColumns<Row> => ({
    [`${name}_cost_usd`]: (row) => get(row).usd,
    [`${name}_tokens`]: (row) => get(row).tokens,
    [`${name}_seconds`]: (row) => get(row).seconds,
  })
  const byRole = (row: Row, unit: keyof MeanSpend): string =>
    row.roles.map(({ role, outlay: own }) => `${role}=${own[unit] ?? ""}`).join(";")
  return csv<Row>(rows, {
    cells: (row) => row.cells,
    replicates: (row) => row.replicates,
    mean_gain: (row) => row.gain?.value,
    low: (row) => row.gain?.low,
    high: (row) => row.gain?.high,
    p: (row) => row.gain?.p,
    adjusted_p: (row) => row.gain?.adjustedP,
    best: (row) => row.isBest,
    ...estimate<Row>("clean_gain", (row) => row.cleanGain),
    runs: (row) => row.runs,
    budget_spent_runs: (row) => row.budgetSpent,
    learning_trials: (row) => row.learningTrials,
    ...outlay("evolving_once", (row) => row.evolution),
    ...outlay("learning", (row) => row.learning),
    role_cost_usd: (row) => byRole(row, "usd"),
    role_tokens: (row) => byRole(row, "tokens"),
    ...outlay("task", (row) => row.perTask),
    reason: (row) => row.reason,
    withheld: (row) => row.gain?.reason,
    only: (row) => row.gain?.only,
  })
}

function updating(report: Report): Iterable<string> {
  return csv(
    gather(report, (matrix) => matrix.updating),
    {
      evolver: (row) => row.evolver,
      delta_update: (row) => row.delta?.value,
      low: (row) => row.delta?.low,
      high: (row) => row.delta?.high,
      p: (row) => row.delta?.p,
      adjusted_p: (row) => row.delta?.adjustedP,
      reason: (row) => row.reason,
      withheld: (row) => row.delta?.reason,
      only: (row) => row.delta?.only,
    },
  )
}

function benefit(report: Report): Iterable<string> {
  const rows = gather(report, (matrix) => matrix.benefit)
  type Row = (typeof rows)[number]
  return csv<Row>(rows, {
    agent: (row) => row.agent,
    base: (row) => row.base.value,
    delta_benefit: (row) => row.max?.value,
    mean_gain: (row) => row.mean?.value,
    low: (row) => row.mean?.low,
    high: (row) => row.mean?.high,
    p: (row) => row.mean?.p,
    adjusted_p: (row) => row.mean?.adjustedP,
    delta_benefit_low: (row) => row.max?.low,
    delta_benefit_high: (row) => row.max?.high,
    best_evolver: (row) => row.bestEvolver,
    ...estimate<Row>("corrected_benefit", (row) => row.corrected),
    ...estimate<Row>("headroom_share", (row) => row.headroomShare),
    reason: (row) => row.reason,
    withheld: (row) => row.mean?.reason,
    only: (row) => row.mean?.only,
  })
}

function comparisons(report: Report): Iterable<string> {
  const rows = gather(report, (matrix) => [
    ...matrix.evolverComparisons.map((row) => ({ ...row, measure: "delta_update" })),
    ...matrix.agentComparisons.map((row) => ({ ...row, measure: "base" })),
    ...matrix.benefitComparisons.map((row) => ({ ...row, measure: "mean_gain" })),
  ])
  const ofStrategies = (report.strategies ?? []).flatMap(
    ({ suite, delivery, comparisons: raw, cleanComparisons = [] }) =>
      [
        ...raw.map((row) => ({ ...row, measure: "strategy_gain" })),
        ...cleanComparisons.map((row) => ({ ...row, measure: "strategy_clean_gain" })),
      ].map((row) => ({ ...row, suite, strategy: NONE, delivery })),
  )
  return csv([...ofStrategies, ...rows], {
    measure: (row) => row.measure,
    first: (row) => row.first,
    second: (row) => row.second,
    difference: (row) => row.difference.value,
    low: (row) => row.difference.low,
    high: (row) => row.difference.high,
    p: (row) => row.difference.p,
    adjusted_p: (row) => row.difference.adjustedP,
    verdict: (row) => row.verdict,
    reason: (row) => row.reason,
    scope: (row) => row.scope,
    only: (row) => row.only,
  })
}

function processes(report: Report): Iterable<string> {
  const fixed = (report.otherCells ?? []).flatMap((cell) =>
    isFixed(cell) && cell.process !== null ? [{ ...cell, process: cell.process, harness: cell.evolver }] : [],
  )
  const rows = [...gather(report, (matrix) => matrix.process.map((row) => ({ ...row, harness: null }))), ...fixed]
  type Row = (typeof rows)[number]
  const phases = PHASES.map((phase) => estimate<Row>(`phase_${snake(phase)}`, (row) => row.process.phases[phase]))
  return csv<Row>(rows, {
    agent: (row) => row.agent,
    harness: (row) => row.harness,
    trials: (row) => row.process.trials,
    attempted: (row) => row.process.attempted,
    not_found: (row) => row.process.notFound,
    ...skillUse<Row>(report),
    ...Object.fromEntries(phases.flatMap((columns) => Object.entries(columns))),
  })
}

function curves(report: Report): Iterable<string> {
  const rows = gather(report, (matrix) =>
    matrix.curves.flatMap((curve) => curve.points.map((point) => ({ ...point, curve }))),
  )
  type Row = (typeof rows)[number]
  return csv<Row>(rows, {
    agent: (row) => row.curve.agent,
    evolver: (row) => row.curve.evolver,
    purpose: (row) => row.curve.purpose,
    batch: (row) => row.batch,
    after_tasks: (row) => row.afterTasks,
    n: (row) => row.passRate.n,
    ...estimate<Row>("pass_rate", (row) => row.passRate),
    base: (row) => row.baseRate,
    ...estimate<Row>("gain", (row) => row.gain),
    skills: (row) => row.size?.skills,
    characters: (row) => row.size?.characters,
  })
}

function trials(report: Report, results: Results): Iterable<string> {
  const { design } = report
  const failed = new Set(
    distinctCells(report)
      .filter(({ updates }) => updates.failed > 0 && updates.changed + updates.unchanged === 0)
      .map(cellId),
  )
  const anchors = design.anchors && new Set(design.anchors)
  const runKey = (row: RunRow | TrialRow): string => `${cellId(row)} ${row.replicate}`
  const runs = new Map(results.runs.map((run) => [runKey(run), run]))
  const evolvers = [...Map.groupBy(results.runs, (run) => run.evolver).values()]
  const some = (holds: (trial: TrialRow) => unknown): boolean => results.trials.some(holds)
  return csv<TrialRow>(results.trials, {
    trial_id: (trial) => trial.id,
    agent: (trial) => trial.agent,
    evolver: (trial) => trial.evolver,
    source_agent: (trial) => trial.sourceAgent,
    control: (trial) => trial.control,
    replicate: (trial) => trial.replicate,
    task: (trial) => trial.task,
    position: (trial) => trial.position,
    batch: (trial) => trial.batch,
    purpose: (trial) => trial.purpose,
    harness: (trial) => trial.harness,
    status: (trial) => trial.status,
    score: (trial) => trial.score,
    passed: (trial) => trial.passed,
    offered: (trial) => trial.skills?.offered,
    loaded: (trial) => trial.skills?.loaded.join(";"),
    turns: (trial) => trial.turns,
    input_tokens: (trial) => trial.spend.usage?.input,
    cached_input_tokens: (trial) => trial.spend.usage && (trial.spend.usage.cachedInput ?? 0),
    output_tokens: (trial) => trial.spend.usage?.output,
    seconds: (trial) => trial.spend.seconds,
    cost_usd: (trial) => trial.spend.usd,
    anchor_agent: (trial) => anchors?.has(trial.agent) ?? true,
    anchor_evolver: (trial) => anchors?.has(trial.evolver) ?? true,
    protocol: () => design.protocol,
    group: (trial) => trial.group,
    ending: (trial) => trial.ending,
    faults: (trial) => trial.faults.join(";"),
    served_by: (trial) => trial.servedBy.join(";"),
    run_date: (trial) => trial.date,
    ...column(
      "others_served_by",
      some((trial) => trial.othersServedBy),
      (trial) => pairs(trial.othersServedBy),
    ),
    ...column(
      "code_met",
      some((trial) => trial.code),
      (trial) => pairs(trial.code),
    ),
    ...column(
      "validity",
      some((trial) => trial.validity),
      (trial) => trial.validity,
    ),
    ...column(
      "clustered",
      some((trial) => trial.clustered === false),
      (trial) => trial.clustered !== false,
    ),
    ...column(
      "design_share",
      some((trial) => trial.designShare),
      (trial) => trial.designShare,
    ),
    ...column(
      "injected",
      some((trial) => trial.skills?.injected),
      (trial) => trial.skills?.injected,
    ),
    ...column(
      "malformed",
      some((trial) => trial.skills?.malformed),
      (trial) => trial.skills?.malformed,
    ),
    ...column("updates_failed", failed.size > 0, (trial) => failed.has(cellId(trial))),
    ...column(
      "unfinished",
      results.runs.some((run) => run.state !== "complete"),
      (trial) => (runs.get(runKey(trial))?.state ?? "complete") !== "complete",
    ),
    ...column(
      "evolver_served_by",
      evolvers.some((own) => new Set(own.flatMap((run) => run.evolverServedBy)).size > 1),
      (trial) => runs.get(runKey(trial))?.evolverServedBy.join(";"),
    ),
  })
}

function pairs(record: Readonly<Record<string, string>> = {}): string {
  return Object.entries(record)
    .map((pair) => pair.map((text) => text.replace(/[;=]/g, " ")).join("="))
    .join(";")
}

/** A column that only some experiments need. */
function column(name: string, isNeeded: boolean, value: CsvColumns<TrialRow>[string]): CsvColumns<TrialRow> {
  return isNeeded ? { [name]: value } : {}
}
