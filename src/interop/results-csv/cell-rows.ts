import { FEWEST_GROUPS } from "../../analysis/stats/interval.ts"
import { listOf } from "../../analysis/findings/words.ts"
import { InputError } from "../../domain/errors.ts"
import type { CellTotals } from "../../domain/results.ts"
import { quote } from "../../files/text.ts"
import { cellKey, type DesignBuilder } from "./design.ts"
import type { ResultsRow } from "./row.ts"

/** Builds the totals of a file that has one row for each cell. */
export class CellRows {
  readonly #designBuilder: DesignBuilder
  readonly #path: string
  readonly #totals: CellTotals[] = []
  readonly #lines = new Map<string, number>()
  /** Set while every value of pass_rate_pct could as well be a fraction. */
  #couldBeFractions: InputError | null = null
  #isPlainlyPercent = false
  #isReplicated = false
  readonly #withheld: string[] = []

  constructor(designBuilder: DesignBuilder, path: string) {
    this.#designBuilder = designBuilder
    this.#path = path
  }

  add(row: ResultsRow): void {
    const cell = this.#designBuilder.cellOf(row)
    const first = this.#lines.get(cellKey(cell))
    if (first !== undefined) {
      const name = `agent ${quote(cell.agent)} and evolver ${quote(cell.evolver)}`
      const fix =
        "Keep one row for each cell, or tell them apart in a suite, evolver, strategy, delivery or control column"
      throw InputError.at(`${this.#path}:${row.line}`, `the cell with ${name} is already on line ${first}. ${fix}`)
    }
    this.#lines.set(cellKey(cell), row.line)

    const passRate = this.#passRate(row)
    const [tasks, replicates] = [row.count("tasks"), row.count("replicates") || 1]
    const trials = row.count("n") ?? (tasks === null ? null : tasks * replicates)
    // Trials of one task or group are not independent, and totals cannot tell how far they differ.
    const groups = row.count("groups") || Infinity
    const only = groups < FEWEST_GROUPS ? "these-groups" : row.raw("only") === "these-limits" ? "these-limits" : null
    const most = only === "these-groups" ? Infinity : groups
    const n = trials === null ? null : Math.min(trials, tasks ?? Math.ceil(trials / replicates), most)
    if (n === 0 && passRate !== null) {
      throw row.refuse(tasks === 0 ? "tasks" : "n", "leaves no trial for the pass rate. Leave one of them blank")
    }
    this.#isReplicated ||= replicates > 1 || n !== trials
    const cost = row.amount("cost_usd")
    const costUsd = cost === null || n === trials ? cost : (cost * n!) / trials!
    // The agent's learning trials are part of what it cost to evolve.
    const evolver = row.amount("evolution_cost_usd")
    const learning = row.has("learning_cost_usd") ? row.amount("learning_cost_usd") : 0
    const evolutionCostUsd = evolver === null || learning === null ? null : (evolver + learning) / replicates
    const withheld = passRate === null ? null : row.text("withheld")
    if (withheld !== null) this.#withheld.push(`${cell.agent} with ${cell.evolver} (${withheld})`)
    this.#totals.push({
      ...cell,
      passRate: withheld === null ? passRate : null,
      n,
      costUsd,
      evolutionCostUsd,
      ...(only && { only }),
    })
  }

  #passRate(row: ResultsRow): number | null {
    const fraction = row.share("pass_rate")
    const percent = row.share("pass_rate_pct")
    if (percent === null) return fraction
    // Half a point allows for a percentage that was rounded for show.
    if (fraction !== null && Math.abs(fraction - percent) > 0.00501) {
      throw row.refuse("pass_rate_pct", `disagrees with the pass_rate of ${fraction}. Remove one of the two columns`)
    }
    if (percent > 0.01 || fraction !== null || row.raw("pass_rate_pct").endsWith("%")) this.#isPlainlyPercent = true
    else if (percent > 0) {
      const fix = "If they are fractions, head the column pass_rate. If they are percentages, add % signs"
      this.#couldBeFractions ??= row.refuse("pass_rate_pct", `is at most 1, like every value in its column. ${fix}`)
    }
    return fraction ?? percent
  }

  finish(): { totals: ReadonlyArray<CellTotals>; warnings: ReadonlyArray<string> } {
    if (this.#couldBeFractions !== null && !this.#isPlainlyPercent) throw this.#couldBeFractions
    const evolves = this.#totals.some((cell) => cell.evolutionCostUsd)
    const warnings = [
      this.#isReplicated &&
        "The totals are over several trials of each task, so a cell's n is its number of tasks, or of groups if it has them, and its costs are those of one replicate.",
      evolves &&
        this.#designBuilder.protocol === "in-situ" &&
        "In situ, the cost of evolution leaves out the stream's own trials, which the harness learned from.",
      this.#withheld.length > 0 &&
        `Pass rates that the file marks as withheld are left out: ${listOf(this.#withheld)}.`,
    ]
    return { totals: this.#totals, warnings: warnings.filter((warning) => warning !== false) }
  }
}
