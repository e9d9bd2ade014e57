/** How agents used their skills, whether those were evolved or given. */
import type { MatrixReport, Report } from "../../../analysis/types.ts"
import { figure, folded, section, type Section, table } from "../../model/blocks.ts"
import { driftFigure, funnelFigure } from "./figures.ts"
import type { TrialsLink } from "../../charts/theme.ts"
import * as process from "./tables.ts"
import * as trust from "../judges/calibration-table.ts"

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
