/** Reports and advice as text for a terminal. No result ends in a newline. */
import type { Advice } from "../../analysis/advice/types.ts"
import type { Report } from "../../analysis/types.ts"
import { NONE } from "../../domain/results.ts"
import type { Chapter } from "../model/blocks.ts"
import { counted } from "../model/format.ts"
import { isCompared, leads } from "../model/leading.ts"
import { nameComparisons, nameMatrices } from "../model/names.ts"
import { outsideChapters } from "../sections/ablations/section.ts"
import { comparisonFacts, designFacts, matrixFacts, noFindings, STRENGTHS } from "../model/summary.ts"
import type { Table } from "../model/table.ts"
import { candidateCosts, candidates, upgrades } from "../sections/advice/tables.ts"
import { coverageSentence, incomplete, spending } from "../sections/costs/tables.ts"
import { agreement, checkedUpdates, crossChecks, relevance, windows } from "../sections/judges/tables.ts"
import { baselines, benefit, gains, passRates, scoreGains, updating } from "../sections/matrix/tables.ts"
import { loading, phases } from "../sections/skill-use/tables.ts"
import { gainsByStrategy, strategies, strategyPairs } from "../sections/strategies/tables.ts"
import { cleanRates } from "../sections/judges/validity.ts"
import { MEASURE, paint, renderTable, type TerminalOptions, wrap } from "./terminal-table.ts"

export { renderTable, type TerminalOptions }

export function renderTerminal(report: Report, options: TerminalOptions): string {
  const { text, heading, bullets, table } = writer(options)
  const findings = report.findings
    .filter((finding) => leads(report, finding))
    .map((finding) => `${finding.text} (${STRENGTHS[finding.strength].label.toLowerCase()})`)
  const more = report.findings.length - findings.length
  const coverage = coverageSentence(report)
  const spent = table(spending(report))
  const judged = [relevance, checkedUpdates, agreement, crossChecks, windows].map((make) => table(make(report)))
  const { before, after } = outsideChapters(report)
  const chapter = ({ heading: label, facts, sections }: Chapter): Array<string | null> => {
    const tables = sections.flatMap(({ heading: over, blocks }) =>
      blocks.flatMap((item) =>
        // A heading such as "Loading and following: mine" says more than its table's title.
        item.kind === "table" && !item.folded
          ? table(over.startsWith(`${item.table.title}: `) ? { ...item.table, title: over } : item.table)
          : [],
      ),
    )
    return tables.length === 0 ? [] : [`${heading(label)}\n${text(facts.join(" · "), "dim")}`, ...tables]
  }
  return joinParagraphs([
    `${text(report.name, "bold")}\n${text(designFacts(report).join(" · "), "dim")}`,
    report.note && text(report.note),
    heading("Findings"),
    report.findings.length > 0 ? bullets(findings) : text(noFindings(report)),
    more > 0
      ? text(`The report folder has each strategy's own tables, and ${counted(more, "more finding")}.`, "dim")
      : null,
    ...before.flatMap(chapter),
    ...nameComparisons(report).flatMap(({ comparison, matrices, label }) => [
      `${heading(label)}\n${text(comparisonFacts(comparison).join(" · "), "dim")}`,
      ...[strategies(comparison), strategyPairs(comparison), gainsByStrategy(matrices)].map(table),
      table(
        baselines(
          { ...matrices[0]!, cells: matrices[0]!.cells.filter((cell) => cell.evolver === NONE) },
          "Base pass rate",
        ),
      ),
    ]),
    ...nameMatrices(report.matrices).flatMap(({ matrix, label }) => {
      const outcomes = [passRates, gains, scoreGains, cleanRates, updating, benefit].map((make) => make(matrix))
      const use = [loading, phases].map((make) => make(matrix, report.judge))
      const tables = [...(isCompared(report, matrix) ? [] : [...outcomes, ...use]), incomplete(matrix)].map(table)
      return tables.some(Boolean)
        ? [`${heading(label)}\n${text(matrixFacts(matrix).join(" · "), "dim")}`, ...tables]
        : []
    }),
    ...after.flatMap(chapter),
    ...(judged.some(Boolean) ? [heading("The judges"), ...judged] : []),
    (coverage ?? spent) && heading("Coverage and cost"),
    coverage && text(coverage),
    spent,
    report.warnings.length > 0 ? heading("Warnings") : null,
    bullets(
      report.warnings.map((warning) => warning.text),
      "warning",
    ),
  ])
}

export function renderAdvice(advice: Advice, options: TerminalOptions): string {
  const { text, heading, bullets, table } = writer(options)
  const [answer, ...reasons] = advice.sentences
  return joinParagraphs([
    heading(`${advice.name} · ${advice.suite}`),
    answer === undefined ? null : text(answer, "bold"),
    bullets(reasons),
    ...[candidates, candidateCosts, upgrades].map((make) => table(make(advice))),
    advice.warnings.length > 0 ? heading("Warnings") : null,
    bullets(advice.warnings, "warning"),
  ])
}

function joinParagraphs(parts: ReadonlyArray<string | null>): string {
  return parts.filter(Boolean).join("\n\n")
}

type Style = Parameters<typeof paint>[1]

interface Writer {
  readonly text: (words: string, style?: Style) => string
  readonly heading: (words: string) => string
  readonly bullets: (items: ReadonlyArray<string>, style?: Style) => string
  readonly table: (table: Table | null) => string | null
}

function writer(options: TerminalOptions): Writer {
  const width = Math.min(options.width, MEASURE)
  const text: Writer["text"] = (words, style) =>
    wrap(words, width)
      .map((line) => paint(line, style, options.colour))
      .join("\n")
  return {
    text,
    heading: (words) => `${text(words, "bold")}\n${paint("═".repeat(width), "dim", options.colour)}`,
    bullets: (items, style) =>
      items.map((item) => `${paint("•", style, options.colour)} ${wrap(item, width - 2).join("\n  ")}`).join("\n"),
    table: (table) => table && renderTable(table, options),
  }
}
