import * as Flag from "effect/cli/Flag"
import { optional } from "./flags.ts"

export const cap = optional(Flag.String("cap"), "usd=80", "Replaces the budget's cap in usd, tokens or time")

export function capReached(why: string): string {
  return `The budget stopped the run: ${why}.\nTo go on, raise \`budget\` in the experiment, or add --cap with a higher one. What is stored is not paid for again, and \`crossharness plan\` estimates the rest.`
}
