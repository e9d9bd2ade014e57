/** The outcome of `compare`, as Markdown that fits in a comment on a pull request. */
import type { Flip, Regression, Trend } from "../analysis/regression.ts"
import { hundredths, listOf } from "../analysis/words.ts"
import { forMarkdown } from "./escape.ts"
import { count, counted, percent, pointsEntry } from "./format.ts"
import { markdownTable } from "./markdown.ts"
import { numbers, tabulate, words } from "./tables/build.ts"

/** Of all trends together, in each direction. GitHub takes 65,536 characters in a comment. */
const MOST_FLIPS = 300
const MOST_FILES = 12

export function renderRegression(regression: Regression): string {
  const { name, base, head, changedFiles, verdict, trends, warnings, complete, budgetStop } = regression
  const title = `## ${forMarkdown(name)}: ${verdict}${complete ? "" : " (incomplete)"}`
  const sides = `${head.source} (${head.harness.slice(0, 8)}) against ${base.source} (${base.harness.slice(0, 8)})`
  const notes = [
    ...warnings,
    ...trends.flatMap(({ agent, mixedModels }) =>
      mixedModels === null
        ? []
        : [
            `${agent} was served by ${listOf(mixedModels)}. The change may come from the model, and not from the harness.`,
          ],
    ),
  ]
  const blocks = [
    title,
    forMarkdown(
      trends.length === 0
        ? `${sides}. The harnesses are the same, so nothing was run.`
        : `${sides}. Changed: ${listOf(changedFiles, MOST_FILES)}.`,
    ),
    budgetStop !== null && forMarkdown(`The budget stopped the comparison: ${budgetStop}.`),
    trends.length > 0 && verdicts(regression),
    [...new Set(notes)].map((note) => `- **Warning.** ${forMarkdown(note)}`).join("\n"),
    ...flipped(trends),
  ]
  return `${blocks.filter(Boolean).join("\n\n")}\n`
}

function varies(trends: ReadonlyArray<Trend>, part: "suite" | "delivery"): boolean {
  return trends.some((trend) => trend[part] !== trends[0]![part])
}

function verdicts({ trends, margin }: Regression): string {
  const limit = `${hundredths(margin)} points`
  const table = tabulate<Trend>("", trends, [
    words("Agent", ({ agent }) => agent),
    words("Suite", ({ suite }) => (varies(trends, "suite") ? suite : null)),
    words("Delivery", ({ delivery }) => (varies(trends, "delivery") ? delivery : null)),
    words("Verdict", ({ verdict }) => verdict),
    numbers("Base", ({ base }) => percent(base)),
    numbers("Head", ({ head }) => percent(head)),
    numbers("Change, points", ({ change }) => pointsEntry(change)),
    numbers("Pairs", ({ pairs, planned }) =>
      pairs === planned ? count(pairs) : `${count(pairs)} of ${count(planned)}`,
    ),
  ])!
  const notes = [
    `Worse means a loss of more than ${limit} over the whole interval, and not worse means less than that over all of it.`,
    trends.length > 1 ? `The ${trends.length} intervals hold together with 95% confidence.` : "The interval is at 95%.",
    trends.some(({ pairs, planned }) => pairs < planned) &&
      "Where trials are missing, a verdict is given only if it holds however they would have gone.",
    trends.some(({ verdict, pairs, planned }) => verdict === "inconclusive" && pairs === planned) &&
      "More tasks or replicates narrow an interval.",
  ]
  return markdownTable({ ...table, notes: notes.filter((note) => note !== false) })
}

function flipped(trends: ReadonlyArray<Trend>): ReadonlyArray<string> {
  const changed = trends.filter(({ flips }) => flips.length > 0)
  if (changed.length === 0) return trends.some(({ pairs }) => pairs > 0) ? ["No task flipped."] : []
  const most = Math.ceil(MOST_FLIPS / changed.length) + 1
  const named = ({ task, tries, base, head }: Flip): string =>
    tries === 1 ? task : `${task} (${base} → ${head} of ${tries})`
  const line = (label: string, flips: ReadonlyArray<Flip>): ReadonlyArray<string> =>
    flips.length === 0
      ? []
      : [`  - ${label} ${counted(flips.length, "task")}: ${forMarkdown(listOf(flips.map(named), most))}`]
  const lines = changed.flatMap((trend) => {
    const parts = (["suite", "delivery"] as const).filter((part) => varies(trends, part)).map((part) => trend[part])
    return [
      `- **${forMarkdown([trend.agent, ...parts].join(", "))}**`,
      ...line(
        "Lost",
        trend.flips.filter(({ base, head }) => head < base),
      ),
      ...line(
        "Won",
        trend.flips.filter(({ base, head }) => head > base),
      ),
    ]
  })
  return ["### Flipped tasks", lines.join("\n"), "A model that samples flips some tasks by chance alone."]
}
