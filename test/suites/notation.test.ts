import * as fc from "fast-check"
import { describe, expect, it } from "vitest"
import type { Verifier } from "../../src/domain/task.ts"
import { contains, numeric } from "../../src/suites/verifiers/index.ts"

const tex = String.raw

async function passes(verifier: Verifier, expected: string, answer: string): Promise<boolean> {
  const task = { id: "t", input: "?", expected }
  expect([expected, verifier.objection(task)]).toEqual([expected, null])
  return (await verifier.verify({ task, answer, transcript: [], ask: null as never })).score === 1
}

/** An answer, the values of `expected` that it meets, and some that it does not. */
type Case = [answer: string, right: string[], wrong: string[]]

function grades(verifier: Verifier) {
  return async (...[answer, right, wrong]: Case) => {
    const met = []
    for (const expected of [...right, ...wrong]) if (await passes(verifier, expected, answer)) met.push(expected)
    expect(met).toEqual(right)
  }
}

describe("numeric", () => {
  it.each<Case>([
    ["It falls to –5.", ["-5"], ["5"]],
    ["Change: ‑$5", ["-5"], ["5"]],
    ["It is − 5", ["-5"], ["5"]],
    ["x = - 5", ["-5"], ["5"]],
    ["It is minus 5 degrees", ["-5"], ["5"]],
    ["negative 5", ["-5"], ["5"]],
    ["-**5**", ["-5"], ["5"]],
    [tex`-\$5`, ["-5"], ["5"]],
    ["The answer—5—is odd", ["5"], ["-5"]],
    ["Total – 5", ["5"], ["-5"]],
    ["Items:\n- 5 apples", ["5"], ["-5"]],
    ["10 minus 5", ["5"], ["-5"]],
    ["9 − 5", ["5"], ["-5"]],
    ["between 3–5", [], ["5", "-5", "3"]],
    ["at 3:30", [], ["30", "3"]],
    ["7, as in COVID‑19", ["7"], ["19", "-19"]],
    ["12 m^2", ["12"], ["2"]],
    ["12 m²", ["12"], ["2", "144"]],
    ["12 m**2", ["12"], ["2"]],
    ["12 m<sup>2</sup>", ["12"], ["2"]],
    ["9.8 m·s⁻²", ["9.8"], ["2", "-2"]],
    ["9.8 m s^(-2)", ["9.8"], ["2", "-2"]],
    ["9.8 m/s2", ["9.8"], ["2"]],
    [tex`$9.8\,\mathrm{m\,s^{-2}}$`, ["9.8"], ["2", "-2"]],
    [tex`\(12 \text{ cm}^{3}\)`, ["12"], ["3"]],
    [tex`44 g of CO_2, or \text{CO}_{2}, or CO₂`, ["44"], ["2"]],
    [tex`45^\circ`, ["45"], []],
    [tex`45^{\circ}\text{C}`, ["45"], []],
    ["7 L/100km", ["7"], ["100"]],
    ["48\u202f600", ["48600"], ["600", "48"]],
    ["48 600.50 €", ["48600.5"], ["600.5"]],
    [tex`1\,234\,567`, ["1234567"], ["567"]],
    [tex`1,\!234`, ["1234"], ["234"]],
    ["CHF 1’234.50", ["1234.5"], ["234.5"]],
    ["₹12,34,567", ["1234567"], ["567"]],
    ["1_000", ["1000"], ["0", "1"]],
    ["In 2020\u00a0100 came", ["100"], ["2020100"]],
    ["3,5 kg", ["3.5"], ["35", "3", "5"]],
    [tex`3{,}5`, ["3.5"], ["35"]],
    ["1.234,5", ["1234.5"], ["1.2345"]],
    ["1,125", ["1125"], ["1.125"]],
    ["the point (3,5)", ["5"], ["3.5"]],
    ["４２", ["42"], []],
    ["1.5 × 10³", ["1500", tex`1.5 \times 10^3`], ["1.5", "10", "3"]],
    [tex`$-1.5 \times 10^{-3}$ kg`, ["-0.0015"], ["-3", "0.0015"]],
    ["1.5 x 10^-3", ["0.0015"], ["-3"]],
    ["1.5e−3", ["0.0015"], ["-3"]],
    ["10^6", ["1000000"], ["6", "10"]],
    ["2^{64}", ["18446744073709551616"], ["64", "2"]],
    ["2^n", [], ["2"]],
    ["$1.5 million", ["1500000", "1.5"], ["1500"]],
    [tex`-\dfrac{3}{4}`, ["-0.75", tex`-\frac{3}{4}`], ["4", "0.75"]],
    [tex`\frac{-3}{4}`, ["-0.75"], ["4", "0.75"]],
    [tex`\frac12`, ["0.5"], ["12"]],
    [tex`\frac{1.5}{1{,}000}`, ["0.0015"], ["1000"]],
    [tex`2\tfrac{1}{2}`, ["2.5"], ["0.5", "10.5"]],
    ["2½ cups", ["2.5", "5/2"], ["2", "0.5"]],
    ["-2 1/2", ["-2.5"], ["-1.5", "0.5"]],
    ["5/0", [], ["5", "0"]],
    [tex`\frac{\pi}{2}`, [], ["2"]],
    [tex`\frac{x+1}{2}`, [], ["2", "1"]],
    [tex`\frac{1}{\sqrt{2}}`, [], ["2", "1"]],
    [tex`\frac{\sqrt{3}}{2}`, [], ["2", "3", "1.5"]],
    [tex`3\sqrt{2}`, [], ["2", "3"]],
    [tex`2\pi`, [], ["2"]],
    [tex`\ln 2`, [], ["2"]],
    [tex`0.\overline{3}`, [], ["3", "0", "0.3"]],
    ["x = ±5", [], ["5", "-5"]],
    ["5.2 ± 0.1 mm", ["5.2"], ["0.1"]],
    [tex`x\approx3.14`, ["3.14"], []],
    [tex`So $\boxed{42}$, as step 3 showed.`, ["42"], ["3"]],
    [tex`\boxed{\frac{1}{4}} of 8`, ["0.25"], ["8"]],
    [tex`\boxed{\textbf{12}\%}`, ["12"], []],
    ["It is 42[^1].", ["42"], ["1"]],
    ["_42_", ["42"], []],
    ["**Answer:**42", ["42"], []],
    ["$5 and then $6", ["6"], ["5"]],
  ])("reads %s", grades(numeric()))
})

describe("contains", () => {
  it.each<Case>([
    ["In St John’s Wood", ["St John's Wood"], ["St Johns Wood"]],
    ['He said "no".', ["“no”", "«no»"], []],
    ["Jean‑Paul, 1990 – 1995", ["Jean-Paul", "1990-1995", "1995"], ["-1995"]],
    ["Paris—the capital", ["Paris", "Paris - the capital"], []],
    ["New\u00a0York, ﬁnal", ["new york", "final"], []],
    ["Ber\u00adlin", ["Berlin"], ["Ber"]],
    ["**New** York, `npm` ci", ["New York", "npm ci"], []],
    ["Use __init__ or a*b*c", ["__init__", "a*b*c"], ["abc"]],
    ["init", [], ["__init__"]],
    ["Acme™ in $HOME/$USER", ["Acme", "$HOME"], []],
    ["It falls to –5.", ["-5", "−5"], ["5"]],
    ["The answer—5", ["5"], ["-5"]],
    ["12 m²", ["12", "12 m^2", "12m²"], ["2", "12 m", "12 m³"]],
    [tex`$12\,\text{m}^{2}$`, ["12", "12 m²"], ["2", "12 m"]],
    [tex`12\mathrm{kg}`, ["12", "12 kg", "12kg"], ["12 g"]],
    ["48\u202f600", ["48600", "48,600"], ["600", "48"]],
    ["48 600", ["48600"], []],
    [tex`\$1{,}000`, ["$1,000", "1000"], ["1", "100"]],
    ["100, 200 and 300", ["100", "200"], ["100200"]],
    [tex`\boxed{\frac{3}{4}}`, ["3/4", "¾", tex`\dfrac{3}{4}`], ["3", "4"]],
    ["On 12/25/2024", ["12", "25", "2024", "12/25", "25/2024"], []],
    [tex`3\sqrt{2}`, ["3√2"], ["2", "3"]],
    [tex`1.5 \times 10^{3}`, ["1.5×10³"], ["1.5", "10", "3"]],
    [tex`50\% at 20^\circ\text{C}`, ["50%", "50 %", "20 °C", "20"], []],
    [tex`H_2O, $x = 3$`, ["H₂O", "H2O", "x=3", "3"], ["2"]],
    ["5 µm", ["5 μm"], ["5 m"]],
  ])("reads %s", grades(contains()))
})

describe("both", () => {
  const SPELLINGS = [",", "\u202f", "\u00a0", "\u2009", "{,}", tex`\,`, "’", ""]
  const FRAMES = [
    "#",
    "It is #.",
    "**#**",
    tex`$\boxed{#}$`,
    "# m²",
    tex`\(# \text{ m/s}^{2}\)`,
    "“#”",
    "答案是#。",
    "`#`",
  ]
  const number = fc.record({
    isNegative: fc.boolean(),
    whole: fc.integer({ min: 1, max: 1e9 }),
    rest: fc.constantFrom("", ".5", ".25"),
  })

  it("accept a number however it is written, and no part or neighbour of it", async () => {
    const property = fc.asyncProperty(
      number,
      fc.constantFrom("-", "−", "–", "‑"),
      fc.constantFrom(...SPELLINGS),
      fc.constantFrom(...FRAMES),
      async ({ isNegative, whole, rest }, minus, separator, frame) => {
        const groups = whole.toLocaleString("en").split(",")
        const answer = frame.replace("#", () => (isNegative ? minus : "") + groups.join(separator) + rest)
        const sign = isNegative ? "-" : ""
        const right = `${sign}${whole}${rest}`
        const others = [
          `${isNegative ? "" : "-"}${whole}${rest}`,
          `${sign}${whole + 1}${rest}`,
          "2",
          sign + groups[0]!,
          groups.at(-1)! + rest,
        ]
        for (const verifier of [numeric(), contains()]) {
          expect([answer, await passes(verifier, right, answer)]).toEqual([answer, true])
          for (const other of others.filter((each) => Number(each) !== Number(right)))
            expect([answer, other, await passes(verifier, other, answer)]).toEqual([answer, other, false])
        }
      },
    )
    await fc.assert(property, { seed: 1, numRuns: 400 })
  })

  it("give a verdict on any text, and contains finds any text in itself", async () => {
    const unit = fc.constantFrom(
      ..."1 0 5 . , - − – ^ ² ½ / $ * ` _ { } ( ) a e × π \u202f".split(" "),
      " ",
      tex`\frac`,
      tex`\boxed{`,
      tex`\text`,
      "\\",
    )
    const property = fc.asyncProperty(fc.string({ unit, minLength: 1 }), async (text) => {
      expect(await passes(numeric(), "987", text)).toBe(false)
      if (text.trim() !== "") expect([text, await passes(contains(), text, text)]).toEqual([text, true])
    })
    await fc.assert(property, { seed: 2, numRuns: 1000 })
  })
})
