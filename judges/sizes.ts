/** The three embedded models as judges, to be calibrated side by side. */
import { judges } from "crossharness"
import { large, medium, small } from "../matrices/local.ts"

export default [small, medium, large].map((model) =>
  judges.adherence({ model: model.with({ contextSize: 2048, maxTokens: 400 }) }),
)
