/** The validity audit, and what the judges found beside the following rate. */
import type { Report } from "../../../analysis/types.ts"
import { type Chapter, collapsed, type Section, subsection, table } from "../../model/blocks.ts"
import { customRates } from "./custom.ts"
import * as judges from "./tables.ts"
import * as validity from "./validity.ts"

export const validitySection: Section = {
  perMatrix: (matrix) => [
    subsection("validity", "Validity", "Were the passes earned by legitimate means?", [
      table("validity", validity.cleanRates(matrix)),
      collapsed("audit", validity.verdicts(matrix)),
    ]),
  ],
  drillDown: { audit: { evolvers: [], show: "flagged" } },
  names: { suite: "validity audit" },
}

export const judgesSection: Section = {
  after: (report) => [judgesChapter(report)],
  names: { report: "metrics relevance contradicting contradictions panel members crosschecks firstuse windows" },
}

function judgesChapter(report: Report): Chapter {
  return {
    id: "judges",
    heading: "The judges",
    facts: [],
    sections: [
      subsection("metrics", "The experiment's own judges", "What did they find in each cell?", [
        table("metrics", customRates(report)),
      ]),
      subsection("relevance", "Relevant loads", "Did agents load the skills that bore on their tasks?", [
        table("relevance", judges.relevance(report)),
      ]),
      subsection("contradictions", "Contradictions", "Did updates go against what the harness already said?", [
        table("contradicting", judges.checkedUpdates(report)),
        collapsed("contradictions", judges.contradictions(report)),
      ]),
      subsection(
        "crosschecks",
        "Checks on the following rate",
        "Do other judges, and a plain search, bear it out?",
        [
          table("panel", judges.agreement(report)),
          table("members", judges.members(report)),
          table("crosschecks", judges.crossChecks(report)),
          collapsed("firstuse", judges.firstUse(report)),
          table("windows", judges.windows(report)),
        ],
        { terminal: [judges.agreement(report), judges.crossChecks(report), judges.windows(report)] },
      ),
    ],
  }
}
