import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { type BudgetOptions, decodeBudget, parseBudget } from "../domain/budget.ts"
import type { Study } from "../experiment/study.ts"
import { attempt, type Failure } from "./attempt.ts"

export interface CapOptions {
  /** Takes the place of the experiment's caps of the same kinds. As a text: `usd=80` or `tokens=5e6,time=2h`. */
  readonly cap?: BudgetOptions | string | undefined
}

export const capFields = { cap: Schema.optional(Schema.Unknown) }

export function withCap(study: Study, { cap }: CapOptions): Effect.Effect<Study, Failure> {
  if (cap === undefined) return Effect.succeed(study)
  return attempt(() => {
    const given = typeof cap === "string" ? parseBudget("--cap", cap) : decodeBudget("cap", cap)
    return { ...study, experiment: { ...study.experiment, budget: { ...study.experiment.budget, ...given } } }
  })
}
