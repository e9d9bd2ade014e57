import { InputError } from "../../../domain/errors.ts"
import { isTransfer, NONE, type Records } from "../../../domain/results.ts"
import { quote } from "../../../files/text.ts"
import { patchIn } from "./patch.ts"

/** One replicate of one cell. A part is needed only where the results hold more than one. The baseline's evolver is `none`. */
export interface PredictionCell {
  readonly suite?: string | undefined
  readonly agent?: string | undefined
  readonly evolver?: string | undefined
  readonly replicate?: number | undefined
  readonly strategy?: string | undefined
  readonly delivery?: string | undefined
}

const PARTS = ["suite", "agent", "evolver", "strategy", "delivery", "replicate"] as const

/**
 * The lines of the official harness's `predictions.jsonl`, each with its line end. A trial
 * that the agent has not finished has no line.
 */
export async function* predictionsOf(records: Records, cell: PredictionCell): AsyncIterable<string> {
  // A transfer or a control bears the names of the cell that it is made from.
  let trials = records.results.trials.filter(
    (row) => row.purpose === "scored" && row.control === undefined && !isTransfer(row),
  )
  for (const part of PARTS) {
    const present = [...new Set(trials.map((trial) => String(trial[part])))]
    const choices = present.map(quote).join(", ")
    const wanted = cell[part]
    if (wanted === undefined && present.length > 1)
      throw InputError.at("predictions", `name the ${part}: one of ${choices}`)
    if (wanted === undefined) continue
    trials = trials.filter((trial) => trial[part] === wanted)
    if (trials.length === 0) {
      throw InputError.at(
        "predictions",
        `no trial has the ${part} ${quote(String(wanted))}${choices && `. There are ${choices}`}`,
      )
    }
  }

  for (const { id, suite, agent, evolver, task, score, ending } of trials.toSorted((a, b) =>
    a.task < b.task ? -1 : 1,
  )) {
    const detail = id === null ? null : await records.trial(id)
    if (detail === null && score !== null) {
      throw InputError.at("predictions", "these results have no transcripts, and so no patches. Name the experiment")
    }
    const result = detail?.transcript.result
    if (result === undefined && score === null) continue
    const patch = patchIn(result ?? "") ?? ""
    if ((result === undefined && ending === "answered") || (patch !== "" && !patch.startsWith("diff --git "))) {
      throw InputError.at("predictions", `${quote(suite)} is not a SWE-bench suite`)
    }
    const model = evolver === NONE ? agent : `${agent}+${evolver}`
    yield `${JSON.stringify({ instance_id: task, model_name_or_path: model, model_patch: patch })}\n`
  }
}
