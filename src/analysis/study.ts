/** Sorts `Results` into cells and matrices, and gives each cell's outcomes the form that a `Method` works on. */
import { InputError } from "../domain/errors.ts"
import { cellId, type CellName, type CellTotals, FIXED, isInMatrix, isTransfer, NONE } from "../domain/results.ts"
import type { Results, RunRow, TrialRow, UpdateRow } from "../domain/results.ts"
import { findCopies, isFromStore, withOneEvolution } from "./copies.ts"
import { hasScore } from "./costs.ts"
import { fromTotals, fromTrials, type Method, type Quantity, totalOf, type Totals } from "./method.ts"
import { count, groupBy, inOrder, isPresent, sum } from "./numbers.ts"
import { type Grid, gridOf, paired, type Sample, sampleOf, type Slotted, slotted, within } from "./sample.ts"
import { isMarked } from "./serving.ts"
import { hasOnlyFailures, type Hold, holdOf, seedsOf } from "./standing.ts"
import { meanOf, type Statistic } from "./statistic.ts"

/** All that is recorded of one cell. */
export interface CellData {
  readonly name: CellName
  readonly rows: TrialRow[]
  readonly totals: CellTotals[]
  readonly runs: RunRow[]
  readonly updates: UpdateRow[]
}

export interface Arm extends CellData {
  /** False for a baseline, and for a fixed harness and its controls, in which there is no luck of evolution. */
  readonly evolved: boolean
  /** The trials of purpose `scored` that have a score. */
  readonly scored: Slotted<TrialRow>
  /** `scored`, and the imported trials that ran to their end with nobody to score them. They show skill use alike. */
  readonly observed: Slotted<TrialRow>
  readonly passes: Sample
  /** The same for cells of a study that scored the same slots. */
  readonly cover: number
  /** Why it can bear no verdict. */
  readonly hold: Hold | null
  /** Its scored trials that overflowed the context, and those that ended with no answer. */
  readonly overflows: number
  readonly unanswered: number
  /** Those of its other failures that had a serving fault or a malformed load. */
  readonly spoiled: number
}

export interface Contrast<Q> {
  readonly quantity: Q
  /** Null for totals. */
  readonly pairs: number | null
}

export interface Outcomes<Q extends Quantity> extends Method<Q> {
  /** Null for a cell with no score. */
  rate(arm: Arm): Q | null
  /** The cells' pass rates on the slots that all have. Null if they have none. */
  sharedRates(arms: ReadonlyArray<Arm>): Q[] | null
  /** The difference of two cells' pass rates, on the pairs that both have, and `others` too. Null with no pair. */
  contrast(first: Arm, second: Arm, others?: ReadonlyArray<Arm>): Contrast<Q> | null
}

/** The cells of one suite and delivery, which share their baselines. */
export interface Study {
  readonly suite: string
  readonly delivery: string
  /** By agent, then baseline first, then by evolver. */
  readonly arms: ReadonlyArray<Arm>
  /** The cells outside the matrix: fixed harnesses, transfers and controls. */
  readonly others: ReadonlyArray<Arm>
  /** `[NONE]` if there are only baselines. */
  readonly strategies: ReadonlyArray<string>
  readonly grid: Grid
  /** How many replicates are copies of another. */
  readonly copies: number
  readonly outcomes: Outcomes<Quantity>
}

export function passOf(row: TrialRow): number | null {
  return row.passed === null ? null : Number(row.passed)
}

export function isUngraded({ purpose, status, skills, turns }: TrialRow): boolean {
  return purpose === "scored" && status === "missing" && skills !== null && (turns ?? 0) > 0
}

export function studiesOf(results: Results): Study[] {
  if (results.trials.length > 0 && results.totals.length > 0) {
    throw InputError.at("results", "they hold both trials and totals; give one or the other")
  }
  const bySuite = groupBy(cellsOf(results), (cell) => cell.name.suite)
  const suites = results.design.suites.map((suite) => suite.name)
  return inOrder(bySuite.keys(), suites).flatMap((suite) => {
    const byDelivery = groupBy(bySuite.get(suite)!, (cell) => cell.name.delivery)
    return inOrder(byDelivery.keys()).map((delivery) => studyOf(results, byDelivery.get(delivery)!))
  })
}

/** The cells of several deliveries on one grid, so that they can be paired. Its `delivery` is the first one's. */
export function joined(results: Results, studies: ReadonlyArray<Study>): Study {
  const fixed = (study: Study): Arm[] => study.others.filter(({ name }) => isFixed(name))
  return studyOf(
    results,
    studies.flatMap((study) => [...study.arms, ...fixed(study)]),
  )
}

/** Whether a cell runs a given harness as it is. */
export function isFixed(name: CellName): boolean {
  return name.strategy === FIXED && name.control === undefined
}

export function sourceOf({ agent, sourceAgent }: CellName): string {
  return sourceAgent ?? agent
}

/** The cell that evolved, or was given, the harness that a transfer or a control is made from. */
export function originOf(name: CellName): CellName {
  const { suite, evolver, strategy, delivery } = name
  return { suite, agent: sourceOf(name), evolver, strategy, delivery }
}

/** A name with nothing that a row adds to it, and a source only if that is another agent. */
function nameOf(row: CellName): CellName {
  const { suite, agent, evolver, strategy, delivery, control } = row
  if (evolver === NONE) return { suite, agent, evolver, strategy: NONE, delivery }
  const source = strategy !== FIXED && isTransfer(row) && { sourceAgent: sourceOf(row) }
  return { suite, agent, evolver, strategy, delivery, ...source, ...(control !== undefined && { control }) }
}

function areNamedAlike(a: CellName, b: CellName): boolean {
  return (
    a.evolver === b.evolver &&
    a.agent === b.agent &&
    a.suite === b.suite &&
    a.strategy === b.strategy &&
    a.delivery === b.delivery &&
    a.sourceAgent === b.sourceAgent &&
    a.control === b.control
  )
}

function cellsOf(results: Results): CellData[] {
  const cells = new Map<string, CellData>()
  let last: { readonly row: CellName; readonly cell: CellData } | undefined
  const cellOf = (row: CellName): CellData => {
    if (last !== undefined && areNamedAlike(last.row, row)) return last.cell
    const name = nameOf(row)
    last = { row, cell: cells.get(cellId(name)) ?? { name, rows: [], totals: [], runs: [], updates: [] } }
    cells.set(cellId(name), last.cell)
    return last.cell
  }
  for (const row of results.trials) cellOf(row).rows.push(row)
  for (const run of results.runs) cellOf(run).runs.push(run)
  for (const update of results.updates) cellOf(update).updates.push(update)
  for (const totals of results.totals) {
    if (cellOf(totals).totals.push(totals) > 1) {
      throw InputError.at(`${totals.suite}, ${totals.agent}, ${totals.evolver}`, "this cell has two rows of totals")
    }
  }
  return [...cells.values()]
}

function studyOf(results: Results, unordered: ReadonlyArray<CellData>): Study {
  const { agents, evolvers, harnesses = [] } = results.design
  const rank = (part: (name: CellName) => string, order: ReadonlyArray<string>): ((cell: CellData) => number) => {
    const names = unordered.map((cell) => part(cell.name))
    const places = new Map(inOrder(names, order).map((name, i) => [name, i]))
    return (cell) => places.get(part(cell.name))!
  }
  const ranks = [
    rank((name) => name.agent, agents),
    rank((name) => name.evolver, [NONE, ...harnesses, ...evolvers]),
    rank((name) => name.strategy, []),
    rank(sourceOf, agents),
    rank((name) => name.control ?? "", []),
    rank((name) => name.delivery, []),
  ]
  const cells = unordered.toSorted((a, b) => ranks.reduce((order, of) => order || of(a) - of(b), 0))

  const scored = cells.map((cell) => cell.rows.filter((row) => row.purpose === "scored" && hasScore(row)))
  const seeds = seedsOf(cells)
  const trustIds = results.runs.length > 0 || scored.every((rows) => rows.every(isFromStore))
  const evolved = scored.filter((_, i) => cells[i]!.name.evolver !== NONE && isInMatrix(cells[i]!.name))
  const originals = withOneEvolution(findCopies(scored, trustIds), evolved, seeds, trustIds)
  const grid = gridOf(
    cells.flatMap((cell) => cell.rows),
    originals,
  )
  const covers = new Map<string, number>()
  const failed = new Set(cells.filter(hasOnlyFailures).map((cell) => cellId(cell.name)))
  const all = cells.map((cell, i): Arm => {
    const trials = slotted(grid, scored[i]!)
    const passes = sampleOf(trials, passOf)
    const slots = passes.slots.join()
    if (!covers.has(slots)) covers.set(slots, covers.size)
    return {
      ...cell,
      evolved: cell.name.evolver !== NONE && cell.name.strategy !== FIXED,
      scored: trials,
      observed: cell.rows.some(isUngraded) ? slotted(grid, [...scored[i]!, ...cell.rows.filter(isUngraded)]) : trials,
      passes,
      cover: covers.get(slots)!,
      hold: holdOf(cell, seeds) ?? (failed.has(cellId(originOf(cell.name))) ? "failed" : null),
      overflows: count(trials.rows, (row) => row.ending === "context"),
      unanswered: count(trials.rows, (row) => row.status === "no-answer"),
      spoiled: count(
        trials.rows,
        (row) => !row.passed && isMarked(row) && row.ending !== "context" && row.status !== "no-answer",
      ),
    }
  })
  const arms = all.filter((arm) => isInMatrix(arm.name))
  const strategies = inOrder(arms.filter((arm) => arm.evolved).map((arm) => arm.name.strategy))
  return {
    suite: cells[0]!.name.suite,
    delivery: cells[0]!.name.delivery,
    arms,
    others: all.filter((arm) => !isInMatrix(arm.name)),
    strategies: strategies.length > 0 ? strategies : [NONE],
    grid,
    copies: originals.size,
    outcomes: results.totals.length > 0 ? totalOutcomes(all) : trialOutcomes(all),
  }
}

/** A study of trials with another rule for what passes. A row for which it gives null is left out. */
export function rescored(study: Study, passes: (row: TrialRow) => number | null): Study {
  const again = (own: ReadonlyArray<Arm>): Arm[] => own.map((arm) => ({ ...arm, passes: sampleOf(arm.scored, passes) }))
  const [arms, others] = [again(study.arms), again(study.others)]
  return { ...study, arms, others, outcomes: trialOutcomes([...arms, ...others]) }
}

function trialOutcomes(arms: ReadonlyArray<Arm>): Outcomes<Statistic> {
  const rates = new Map(arms.map((arm) => [arm, meanOf(arm.passes, 0)]))
  return {
    ...fromTrials,
    rate: (arm) => rates.get(arm)!,
    sharedRates: (own) => {
      const unlike = [...new Map(own.map((arm) => [arm.cover, arm.passes])).values()]
      const slots = within(unlike[0]!, unlike)
      const shared = own.map((arm) => (unlike.length === 1 ? rates.get(arm) : meanOf(within(arm.passes, [slots]), 0)))
      return shared.every(isPresent) ? shared : null
    },
    contrast: (first, second, others = []) => {
      const unlike = others.filter(({ cover }) => cover !== first.cover).map((arm) => arm.passes)
      const pairs = paired(unlike.length === 0 ? first.passes : within(first.passes, unlike), second.passes)
      const quantity = meanOf(pairs, 1)
      return quantity && { quantity, pairs: sum(pairs.rows) }
    },
  }
}

function totalOutcomes(arms: ReadonlyArray<Arm>): Outcomes<Totals> {
  const rates = new Map<Arm, Totals>()
  for (const arm of arms) {
    for (const { passRate, n } of arm.totals) if (passRate !== null && n !== 0) rates.set(arm, totalOf(passRate, n))
  }
  return {
    ...fromTotals,
    rate: (arm) => rates.get(arm) ?? null,
    sharedRates: (own) => {
      const known = own.map((arm) => rates.get(arm))
      return known.every(isPresent) ? known : null
    },
    contrast: (first, second) => {
      const [a, b] = [rates.get(first), rates.get(second)]
      return a && b ? { quantity: fromTotals.difference(a, b, 1), pairs: null } : null
    },
  }
}
