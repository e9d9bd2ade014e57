/** How agents used their skills, whether those were evolved or given. */
import type { MatrixReport, Report } from "../analysis/report.ts"
import { figure, folded, section, type Section, table } from "./exhibits.ts"
import { driftFigure, funnelFigure } from "./figures/process.ts"
import type { TrialsLink } from "./figures/theme.ts"
import * as process from "./tables/process.ts"
import * as trust from "./tables/trust.ts"

export function skillsSection(matrix: MatrixReport, judge: Report["judge"], link: TrialsLink | undefined): Section {
  return section(
    "skills",
    "Loading and following",
    "A skill helps only if the agent loads it, and then does what it says.",
    [
      figure("funnel", funnelFigure(matrix, judge, link)),
      table("loading", process.loading(matrix, judge)),
      table("calibration", process.usesOf(matrix).length === 0 ? null : trust.calibrations(judge)),
      figure("drift", driftFigure(matrix, judge, link)),
      folded("phases", process.phases(matrix, judge)),
      folded("following", process.loadingByCell(matrix, judge)),
      folded("requests", process.requests(matrix)),
      folded("judging", process.judging(matrix, judge)),
    ],
  )
}
