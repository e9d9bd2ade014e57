import * as Schema from "effect/Schema"
import { InputError } from "../domain/errors.ts"
import { decodeOptions } from "../domain/options.ts"
import type { Task, Verifier } from "../domain/task.ts"
import { decimal } from "../files/entries.ts"
import { asText } from "./values.ts"
import { builtIn, expectedOf, factory, NO_EXPECTED } from "./verifier.ts"

export interface NumericOptions {
  /** The largest difference that is still right. The default is 0. */
  readonly tolerance?: number | undefined
  /** The same, as a share of the expected value. The larger of the two applies. */
  readonly relativeTolerance?: number | undefined
  /** Which of the answer's numbers counts. The default is the `last`; `only` fails an answer with two different ones. */
  readonly pick?: "last" | "first" | "only" | undefined
}

const Tolerance = Schema.optional(Schema.Finite.check(Schema.isGreaterThanOrEqualTo(0)))
const Options = Schema.Struct({
  tolerance: Tolerance,
  relativeTolerance: Tolerance,
  pick: Schema.optional(Schema.Literals(["last", "first", "only"])),
})

/** Digits that do not continue a name such as A42 or INV-7, with all that may belong to them. */
const NUMBER =
  /(?<![a-z\d]|\d[.,]|[a-z]-)(?<sign>(?<![-\d])[-−]\p{Sc}?)?(?<digits>(?:(?<!\.)\.)?\d+(?:[.,]\d+)*(?:e[-+]?\d+)?)(?:\/(?<divisor>\d+(?:[.,/]\d+)*))?/giu
const WELL_FORMED = /^(?:\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d+)?(?:e[-+]?\d+)?$/i

/** Each number as decimal text. One that cannot be read, such as 3,5 or 1.2.3, is "NaN": it counts, and equals nothing. */
function numbersIn(text: string): ReadonlyArray<string> {
  // LaTeX spells 1,000 as 1{,}000, and a half as \frac{1}{2}.
  const plain = text.replaceAll("{,}", ",").replace(/\\[dt]?frac\{(\d+)\}\{(\d+)\}/g, "$1/$2")
  return Array.from(plain.matchAll(NUMBER), ({ groups }) => {
    const { sign, digits = "", divisor } = groups!
    if (!WELL_FORMED.test(digits)) return "NaN"
    const number = (sign === undefined ? "" : "-") + digits.replaceAll(",", "")
    return divisor === undefined ? number : String(Number(number) / Number(divisor))
  })
}

function expectedNumber(task: Task): string | null {
  const text = asText(expectedOf(task)).trim()
  const [number, ...others] = numbersIn(text)
  const isBare = /^[-+−]?\p{Sc}?\s?[-−]?[\d.][\d.,/e+-]*\s?[%\p{Sc}]?$/iu.test(text)
  return isBare && others.length === 0 && Number.isFinite(Number(number)) ? number! : null
}

/** A number in the answer must equal `expected`, within a tolerance. */
export const numeric = factory((options: NumericOptions = {}): Verifier => {
  const { tolerance = 0, relativeTolerance = 0, pick = "last" } = decodeOptions("verifiers.numeric", Options, options)
  const unreadable = '"expected" is not a number. Write it as 1234.5'

  function close(given: string, expected: string): boolean {
    const target = Number(expected)
    const allowed = Math.max(tolerance, relativeTolerance * Math.abs(target))
    // As text, long integers keep every digit.
    if (allowed === 0) return decimal(given) === decimal(expected)
    // The slack is for rounding: as doubles, 1.1 - 1 is a little over 0.1.
    return Math.abs(Number(given) - target) <= allowed + 2 * Number.EPSILON * (Math.abs(target) + allowed)
  }

  return builtIn({
    name: "numeric",
    version: "1",
    options: { tolerance, relativeTolerance, pick },
    models: [],
    objection: (task) => (expectedOf(task) === null ? NO_EXPECTED : expectedNumber(task) === null ? unreadable : null),
    async verify({ task, answer }) {
      const expected = expectedNumber(task)
      if (expected === null) throw InputError.at(`task ${task.id}`, unreadable)
      const numbers = numbersIn(answer)
      const given = numbers.at(pick === "first" ? 0 : -1)
      if (given === undefined) return { score: 0, feedback: "The answer held no number." }
      if (pick === "only" && new Set(numbers.map(decimal)).size > 1) {
        return { score: 0, feedback: "The answer held several different numbers." }
      }
      if (close(given, expected)) return { score: 1, feedback: "The answer was accepted." }
      return { score: 0, feedback: `The ${pick} number in the answer was not what was expected.` }
    },
  })
})
