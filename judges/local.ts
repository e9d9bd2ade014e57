/** The largest embedded model as a judge. It shows how judging works, and its verdicts should not be believed. */
import { judges } from "crossharness"
import { large } from "../matrices/local.ts"

export default judges.adherence({
  model: large.with({ contextSize: 2048, maxTokens: 400 }),
  sample: 1,
  distrust:
    "The judge is a 1.7B model that did no better than chance in calibration (reports/calibration), " +
    "and it reads one trial in each cell.",
})
