/** The matrix of agents and evolvers, and the aggregates over its rows and columns. */
import { NONE } from "../../../domain/results.ts"
import { benefitFigure } from "../../charts/scatter.ts"
import { collapsed, figure, type Section, subsection, table } from "../../model/blocks.ts"
import { nameMatrices } from "../../model/names.ts"
import * as comparisons from "./comparisons.ts"
import { benefitCsv, cellsCsv, comparisonsCsv, updatingCsv } from "./csv.ts"
import { baselinesFigure, gainsFigure, updatingFigure } from "./figures.ts"
import * as outcomes from "./tables.ts"
import { trialsCsv } from "./trials-csv.ts"

export const matrixSection: Section = {
  perMatrix: (matrix, _, link) => {
    const evolved = matrix.evolvers.length > 0
    const [gains, scores] = [outcomes.gains(matrix), outcomes.scoreGains(matrix)]
    return [
      subsection(
        "matrix",
        evolved ? "The matrix" : "Baselines",
        evolved
          ? "Each agent runs the same tasks under each evolver's harness, and under the seed harness as its baseline."
          : null,
        [
          figure("gains", gainsFigure(matrix, link)),
          figure("baselines", baselinesFigure(matrix, link)),
          table("matrix", outcomes.passRatesWithMargins(matrix)),
          collapsed("gains", gains),
          table("scores", scores),
          collapsed("cells", outcomes.cells(matrix)),
          table("agents", comparisons.agentComparisons(matrix), evolved || matrix.agents.length > 4),
        ],
        { terminal: [outcomes.passRates(matrix), gains, scores] },
      ),
    ]
  },
  csv: { "cells.csv": cellsCsv, "comparisons.csv": comparisonsCsv, "trials.csv": trialsCsv },
  drillDown: { "agents-differ": { evolvers: [NONE] }, "agents-unclear": { evolvers: [NONE] } },
  names: { suite: "gains baselines matrix scores cells agents" },
}

export const aggregatesSection: Section = {
  before: ({ matrices }) => {
    if (matrices.length < 2) return []
    const labelled = nameMatrices(matrices).map(({ label, matrix }) => [label, matrix] as const)
    const sections = [
      subsection("evolvers", "Evolvers", null, [table("updating", outcomes.updatingAcross(labelled))]),
      subsection("agents", "Agents", null, [table("benefit", outcomes.benefitAcross(labelled))]),
    ]
    return [{ id: "overview", heading: "Side by side", facts: [], minor: true, sections }]
  },
  perMatrix: (matrix, _, link) => [
    subsection("updating", "Harness updating", "Who writes useful updates?", [
      figure("updating", updatingFigure(matrix, link)),
      table("updating", outcomes.updating(matrix)),
      collapsed("evolvers", comparisons.evolverComparisons(matrix)),
    ]),
    subsection("benefit", "Harness benefit", "Who gains from them?", [
      figure("benefit", benefitFigure(matrix, link)),
      table("benefit", outcomes.benefit(matrix)),
      collapsed("benefits", comparisons.benefitComparisons(matrix)),
    ]),
  ],
  csv: { "updating.csv": updatingCsv, "benefit.csv": benefitCsv },
  names: { report: "updating benefit", suite: "updating evolvers benefit benefits" },
}

export const spreadsSection: Section = {
  perMatrix: (matrix) => [
    subsection(
      "spreads",
      "Agent or evolver",
      "Which choice moves the pass rate more?",
      [
        table("variance", comparisons.variance(matrix)),
        matrix.evolvers.length > 0 ? table("spreads", comparisons.spreads(matrix), matrix.variance !== null) : null,
      ],
      { terminal: [] },
    ),
  ],
  names: { suite: "variance spreads" },
}
