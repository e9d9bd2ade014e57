/** What a report holds and in what order. Markdown, HTML, LaTeX and the figures are all made from this. */
import type { MatrixReport, Report } from "../analysis/types.ts"
import { type Chapter, type Block, figure, folded, prefixed, section, type Section, table } from "./model/blocks.ts"
import { callsFigure, editsFigure, storeFigure } from "./sections/learning/activity-figures.ts"
import { curvesFigure } from "./sections/learning/curves.ts"
import { baselinesFigure, gainsFigure, updatingFigure } from "./sections/matrix/figures.ts"
import { benefitFigure, costFigure } from "./charts/scatter.ts"
import { strategiesFigure } from "./sections/strategies/figures.ts"
import type { TrialsLink } from "./charts/theme.ts"
import { counted } from "./model/format.ts"
import { isCompared } from "./model/leading.ts"
import { type NamedComparison, type NamedMatrix, nameComparisons, nameMatrices } from "./model/names.ts"
import { outsideChapters } from "./sections/ablations/section.ts"
import { skillsSection } from "./sections/skill-use/section.ts"
import { comparisonFacts, matrixFacts } from "./model/summary.ts"
import * as activity from "./sections/learning/tables.ts"
import * as comparisons from "./sections/matrix/comparisons.ts"
import * as costs from "./sections/costs/tables.ts"
import * as judges from "./sections/judges/tables.ts"
import * as outcomes from "./sections/matrix/tables.ts"
import * as process from "./sections/skill-use/tables.ts"
import * as strategies from "./sections/strategies/tables.ts"
import * as validity from "./sections/judges/validity.ts"
import { layOut } from "./model/tree.ts"

export type { Chapter, Block, Section }

/** `link` makes the marks of figures lead to their trials. */
export function outline(report: Report, link?: TrialsLink): Array<Chapter> {
  const named = nameMatrices(report.matrices)
  const { before, after } = outsideChapters(report, link)
  const chapters: Array<Chapter> = [
    ...before,
    ...nameComparisons(report).map((comparison) => comparisonChapter(comparison, link)),
    { id: "overview", heading: "Side by side", facts: [], sections: named.length > 1 ? overview(named) : [] },
    ...named.map(({ matrix, label, slug }) => ({
      id: `${slug}-suite`,
      heading: label,
      facts: matrixFacts(matrix),
      minor: isCompared(report, matrix),
      sections: prefixed(slug, sectionsOf(matrix, report, link)),
    })),
    ...after,
    judgesChapter(report),
    {
      id: "experiment",
      heading: "The experiment",
      facts: [],
      sections: [
        section("spending", "Cost of the experiment", null, [table("spending", costs.spending(report))]),
        section("models", "Models", null, [table("models", costs.models(report))]),
      ],
    },
  ]
  return chapters
    .map((chapter) => ({ ...chapter, sections: chapter.sections.filter((part) => part.blocks.length > 0) }))
    .filter((chapter) => chapter.sections.length > 0)
}

export function blocksOf(chapters: ReadonlyArray<Chapter>): Array<Block> {
  return chapters.flatMap((chapter) => chapter.sections.flatMap((part) => part.blocks))
}

/** Its names end in words that no matrix's do, so they are distinct whatever the slugs are. */
function comparisonChapter(
  { comparison, matrices, label, slug }: NamedComparison,
  link: TrialsLink | undefined,
): Chapter {
  return {
    id: `${slug}-compared`,
    heading: label,
    facts: comparisonFacts(comparison),
    sections: [
      section(
        `${slug}-strategies`,
        "Strategies",
        "Which way of evolving gains most on the same tasks, and at what cost?",
        [
          table(`${slug}-strategies`, strategies.strategies(comparison)),
          figure(`${slug}-strategies`, strategiesFigure(comparison, link)),
          table(`${slug}-rivals`, strategies.strategyPairs(comparison), comparison.rows.length > 3),
          folded(`${slug}-cleanrivals`, strategies.cleanStrategyPairs(comparison)),
          folded(`${slug}-breakdown`, strategies.gainsByStrategy(matrices)),
          folded(`${slug}-roles`, strategies.roles(comparison)),
        ],
      ),
    ],
  }
}

function judgesChapter(report: Report): Chapter {
  return {
    id: "judges",
    heading: "The judges",
    facts: [],
    sections: [
      section("relevance", "Relevant loads", "Did agents load the skills that bore on their tasks?", [
        table("relevance", judges.relevance(report)),
      ]),
      section("contradictions", "Contradictions", "Did updates go against what the harness already said?", [
        table("contradicting", judges.checkedUpdates(report)),
        folded("contradictions", judges.contradictions(report)),
      ]),
      section("crosschecks", "Checks on the following rate", "Do other judges, and a plain search, bear it out?", [
        table("panel", judges.agreement(report)),
        table("members", judges.members(report)),
        table("crosschecks", judges.crossChecks(report)),
        folded("firstuse", judges.firstUse(report)),
        table("windows", judges.windows(report)),
      ]),
    ],
  }
}

/** A longer tree starts folded. */
const OPEN_NODES = 12

function lineageSection({ lineages }: MatrixReport): Section {
  const { trees = [], omitted = 0 } = lineages ?? {}
  const rest = omitted === 0 ? "" : ` The viewer and the harness log have ${counted(omitted, "more lineage")}.`
  return section(
    "lineage",
    "Lineage",
    `Which edits were kept, and why? The tasks won and lost are those that the strategy chose by, so they flatter it.${rest}`,
    trees.map((tree, i) => ({
      kind: "tree",
      name: `lineage${i + 1}`,
      tree: layOut(`${tree.agent} with ${tree.evolver}, replicate ${tree.replicate}`, tree),
      folded: i > 0 || tree.nodes.length > OPEN_NODES,
    })),
  )
}

function overview(named: ReadonlyArray<NamedMatrix>): Array<Section> {
  const labelled = named.map(({ label, matrix }) => [label, matrix] as const)
  return [
    section("evolvers", "Evolvers", null, [table("updating", outcomes.updatingAcross(labelled))]),
    section("agents", "Agents", null, [table("benefit", outcomes.benefitAcross(labelled))]),
  ]
}

function sectionsOf(matrix: MatrixReport, { judge }: Report, link: TrialsLink | undefined): Array<Section> {
  const evolved = matrix.evolvers.length > 0
  const started = matrix.cells.some((cell) => cell.passRate.value !== null)
  const sentence = matrix.cells.length === 0 ? null : costs.coverageSentence({ matrices: [matrix] })
  return [
    section(
      "matrix",
      evolved ? "The matrix" : "Baselines",
      evolved
        ? "Each agent runs the same tasks under each evolver's harness, and under the seed harness as its baseline."
        : null,
      [
        figure("gains", gainsFigure(matrix, link)),
        figure("baselines", baselinesFigure(matrix, link)),
        table("matrix", outcomes.passRatesWithMargins(matrix)),
        folded("gains", outcomes.gains(matrix)),
        table("scores", outcomes.scoreGains(matrix)),
        folded("cells", outcomes.cells(matrix)),
        table("agents", comparisons.agentComparisons(matrix), evolved || matrix.agents.length > 4),
      ],
    ),
    section("validity", "Validity", "Were the passes earned by legitimate means?", [
      table("validity", validity.cleanRates(matrix)),
      folded("audit", validity.verdicts(matrix)),
    ]),
    section("updating", "Harness updating", "Who writes useful updates?", [
      figure("updating", updatingFigure(matrix, link)),
      table("updating", outcomes.updating(matrix)),
      folded("evolvers", comparisons.evolverComparisons(matrix)),
    ]),
    section("benefit", "Harness benefit", "Who gains from them?", [
      figure("benefit", benefitFigure(matrix, link)),
      table("benefit", outcomes.benefit(matrix)),
      folded("benefits", comparisons.benefitComparisons(matrix)),
    ]),
    skillsSection(matrix, judge, link),
    section("learning", "Learning", "Does the gain grow as the harness does?", [
      figure("curves", curvesFigure(matrix, link)),
      folded("growth", process.growth(matrix)),
    ]),
    lineageSection(matrix),
    section("activity", "Harness calls and the store", null, [
      figure("calls", callsFigure(matrix, link)),
      folded("calls", activity.harnessCalls(matrix)),
      figure("store", storeFigure(matrix, link)),
      figure("edits", editsFigure(matrix, link)),
      folded("store", activity.storeSize(matrix)),
    ]),
    section("spreads", "Agent or evolver", "Which choice moves the pass rate more?", [
      table("variance", comparisons.variance(matrix)),
      evolved ? table("spreads", comparisons.spreads(matrix), matrix.variance !== null) : null,
    ]),
    section("coverage", "Coverage and cost", sentence, [
      figure("cost", costFigure(matrix, link)),
      table("coverage", costs.coverage(matrix), started),
      folded("costs", costs.cellCosts(matrix)),
      folded("faults", costs.faults(matrix)),
    ]),
  ]
}
