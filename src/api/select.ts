/**
 * Picks the harness to ship. The held-out tasks are divided again: the best harness on one part is chosen, and only
 * that one is compared with the seed on the other, so the reported gain is not flattered by the choice.
 */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { type PairedGain, pairedGain } from "../analysis/paired-gain.ts"
import { InputError } from "../domain/errors.ts"
import { uniform } from "../domain/json.ts"
import { isInMatrix, NONE, type Results, type TrialRow } from "../domain/results.ts"
import { exportHarness } from "../harness/folder.ts"
import { cellLabel } from "./describe.ts"
import { cellFields, type CellOptions, lineages } from "./harness.ts"
import { attempt, type Failure } from "./attempt.ts"
import { checkOptions, type ExperimentSource, openRecords, Path } from "./source.ts"

export interface SelectOptions extends CellOptions {
  /** Each held-out task's chance of being used for the choice. The rest confirm it. Default 0.5. */
  readonly validation?: number | undefined
  /** Writes the harness to ship into this new or empty folder. Needs a single suite and agent. */
  readonly out?: string | undefined
}

export interface Contender {
  readonly harness: string
  /** `none` for the seed. */
  readonly evolver: string
  readonly strategy: string
  /** Set if its trials ran with a strategy's runtime. It is then worth this pass rate only together with that. */
  readonly runtime: string | null
  readonly replicate: number | null
  /** On the validation tasks. The best of these is flattered by having been chosen. */
  readonly passRate: number
}

export interface Selected {
  readonly suite: string
  readonly agent: string
  readonly validationTasks: number
  readonly confirmationTasks: number
  /** The chosen one first. */
  readonly contenders: ReadonlyArray<Contender>
  /** The chosen harness against the seed, on the confirmation tasks. Null if the seed was chosen. */
  readonly gain: PairedGain | null
  /** `confirmed` and `worse` mean that the gain's interval leaves out 0. */
  readonly verdict: "confirmed" | "unconfirmed" | "worse" | "seed"
  /** The chosen harness, or the seed if that did better on the confirmation tasks. */
  readonly ship: string
}

const Validation = Schema.optional(Schema.Finite.check(Schema.isBetween({ minimum: 0.05, maximum: 0.95 })))

/** Uses stored trials, and calls no model. */
export const harnessSelect = Effect.fn("harnessSelect")(function* (
  source: ExperimentSource,
  options: SelectOptions = {},
) {
  yield* checkOptions("harnessSelect", { ...cellFields, validation: Validation, out: Path }, options)
  const records = yield* openRecords(source, options)
  const selections = yield* attempt(() => selectAll(records.results, options))
  const { out } = options
  if (out === undefined) return selections
  if (selections.length > 1)
    return yield* InputError.at(
      "--out",
      "a harness is chosen for each suite and agent, so name one with --suite and --agent",
    )
  yield* attempt(async () => exportHarness((await records.harness(selections[0]!.ship))!, out))
  return selections
}, Effect.scoped) satisfies (source: ExperimentSource) => Effect.Effect<ReadonlyArray<Selected>, Failure>

function selectAll(results: Results, options: SelectOptions): ReadonlyArray<Selected> {
  const found = lineages(results, options)
  if (results.design.protocol !== "split") {
    throw InputError.at(
      results.name,
      'in situ, a final harness has learned from every task, so none is left to choose on. Use protocol: { kind: "split", train }',
    )
  }
  const deliveries = (suite: string): ReadonlyArray<string> => [
    ...new Set(found.flatMap(({ run }) => (run.suite === suite ? [run.delivery] : []))),
  ]
  return [...Map.groupBy(found, ({ run }) => JSON.stringify([run.suite, run.agent])).values()].map((group) => {
    const { suite, agent, delivery } = group[0]!.run
    if (deliveries(suite).length > 1)
      throw InputError.at(
        "--delivery",
        `a harness is chosen for one delivery; name one of ${deliveries(suite).join(", ")}`,
      )
    const wanted = (row: TrialRow): boolean =>
      row.evolver === NONE ||
      group.some(
        ({ run }) => run.evolver === row.evolver && run.strategy === row.strategy && run.replicate === row.replicate,
      )
    const rows = results.trials.filter(
      (row) =>
        row.suite === suite &&
        row.agent === agent &&
        row.delivery === delivery &&
        row.purpose === "scored" &&
        isInMatrix(row) &&
        wanted(row),
    )
    const unfinished = rows.find(({ status }) => status === "pending")
    if (unfinished !== undefined)
      throw InputError.at(cellLabel(unfinished), "this cell has not finished; run the experiment to its end first")
    return { suite, agent, ...choose(results, rows, options.validation ?? 0.5) }
  })
}

function choose(
  { design, name, runs }: Results,
  rows: ReadonlyArray<TrialRow>,
  share: number,
): Omit<Selected, "suite" | "agent"> {
  // Cells that share a trial each have a row for it. The first is kept, which is the baseline's if that has one.
  const distinct = [
    ...Map.groupBy(
      rows.filter(({ passed }) => passed !== null),
      ({ id }) => id,
    ).values(),
  ].map(([first]) => first!)
  const runtimes = new Map(
    runs.filter(({ suite }) => suite === rows[0]?.suite).map(({ strategy, runtime }) => [strategy, runtime]),
  )
  // One harness is two contenders if it ran both with a runtime and without.
  const groups = [
    ...Map.groupBy(distinct, (row) =>
      JSON.stringify([row.harness, runtimes.get(row.strategy) && row.strategy]),
    ).values(),
  ]
  const taskSets = groups.map((trials) => new Set(trials.map(({ task }) => task)))
  const common = [...(taskSets[0] ?? [])].filter((task) => taskSets.every((tasks) => tasks.has(task)))
  const sides = Object.groupBy(common, (task) =>
    uniform(["validation", design.seed, task]) < share ? "validation" : "confirmation",
  )
  const [validation, confirmation] = [new Set(sides.validation), new Set(sides.confirmation)]
  const seed = groups.find(([first]) => first!.evolver === NONE)
  if (validation.size === 0 || confirmation.size === 0 || seed === undefined) {
    throw InputError.at(name, `${common.length} held-out tasks are too few to both choose a harness and confirm it`)
  }

  const ranked = groups
    .map((trials) => {
      const { harness, evolver, strategy, replicate } = trials[0]!
      const tried = trials.filter(({ task }) => validation.has(task))
      const passRate = tried.filter(({ passed }) => passed).length / tried.length
      const contender: Contender = {
        harness: harness!,
        evolver,
        strategy,
        runtime: runtimes.get(strategy) ?? null,
        replicate: trials === seed ? null : replicate,
        passRate,
      }
      return { trials, contender }
    })
    .sort(
      (a, b) => b.contender.passRate - a.contender.passRate || Number(b.trials === seed) - Number(a.trials === seed),
    )
  const chosen = ranked[0]!
  const untouched = (trials: ReadonlyArray<TrialRow>): ReadonlyArray<TrialRow> =>
    trials.filter(({ task }) => confirmation.has(task))
  const gain = chosen.trials === seed ? null : pairedGain(untouched(chosen.trials), untouched(seed))
  return {
    validationTasks: validation.size,
    confirmationTasks: confirmation.size,
    contenders: ranked.map(({ contender }) => contender),
    gain,
    verdict: chosen.trials === seed ? "seed" : verdictOn(gain),
    ship: gain !== null && gain.value < 0 ? seed[0]!.harness! : chosen.contender.harness,
  }
}

function verdictOn(gain: PairedGain | null): Selected["verdict"] {
  if (gain !== null && gain.low > 0) return "confirmed"
  return gain !== null && gain.high < 0 ? "worse" : "unconfirmed"
}
