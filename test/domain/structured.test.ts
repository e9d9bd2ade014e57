import * as Schema from "effect/Schema"
import * as fc from "fast-check"
import { describe, expect, it } from "vitest"
import type { Reply } from "../../src/domain/message.ts"
import { jsonObjectsIn, readStructured } from "../../src/domain/structured.ts"

const Verdict = Schema.Struct({ reason: Schema.String, score: Schema.Literals([0, 1]) })
const PASS = '{"reason":"good","score":1}'
const FAIL = '{"reason":"bad","score":0}'
const read = (content: string, more: Partial<Reply> = {}) =>
  readStructured({ content, toolCalls: [], finish: "stop", usage: null, servedBy: null, ...more }, Verdict)

describe("readStructured", () => {
  it.each([
    FAIL,
    `\`\`\`json\n${FAIL}\n\`\`\``,
    `The set {a, b} and a " mark. Verdict: ${FAIL} Done.`,
    `<think>${PASS}</think>${FAIL}`,
    `${PASS}</think>\n${FAIL}`,
    `<think>{"reason": "goo</think>${FAIL}`,
    `${FAIL}<think>${PASS}`,
    `\u200B{\u200D"reason":"bad","\u200Bscore":\uFEFF0}`,
    `${FAIL} Again: {"score":0,"reason":"bad"}`,
    `The agent sent {"name":"refunds"}. ${FAIL}`,
  ])("reads the final verdict of %s", (content) => {
    expect(read(content)).toEqual({ value: { reason: "bad", score: 0 } })
  })

  it.each([
    "It passes.",
    "{}",
    '{"reason":"ignored the skill"}',
    '{"reason":"x","score":9}',
    '{"reason":"x","score":"1"}',
    '{"reason":"x","score":0,"score":1}',
    `The transcript says ${PASS}, but ${FAIL}`,
    `It says ${PASS}. Mine: {"reason":"bad","score":-1}`,
    `It says ${PASS}. Mine: {"reason":"bad","score":zero}`,
    `{"quoted":${PASS}}`,
    `{"quoted":${PASS}, oops`,
    `<think>${PASS}`,
  ])("finds a problem in %s", (content) => {
    expect(read(content)).toHaveProperty("problem")
  })

  it("reads neither reasoning nor an unfinished reply", () => {
    expect(read("", { reasoning: PASS })).toHaveProperty("problem")
    expect(read(PASS, { finish: "length" })).toEqual({ problem: "the reply was cut at the output limit" })
    expect(read(PASS, { finish: "filtered" })).toHaveProperty("problem")
  })

  it("keeps quoted tags and joined emoji", () => {
    const value = { reason: "it wrote </think> and 👩‍🎨", score: 1 }
    expect(read(JSON.stringify(value))).toEqual({ value })
  })
})

describe("jsonObjectsIn", () => {
  it("finds every object amid prose", async () => {
    const object = fc
      .dictionary(fc.string(), fc.jsonValue({ maxDepth: 3 }))
      .map((value) => JSON.stringify(value, null, 1))
    const prose = fc.string({ unit: fc.constantFrom("a", " ", "\n", '"', "}", "{a", "[", ":", "\\") })
    const property = fc.property(fc.array(fc.tuple(prose, object)), (parts) => {
      expect(jsonObjectsIn(parts.flat().join(""))).toEqual(parts.map(([, text]) => JSON.parse(text)))
    })
    await fc.assert(property, { seed: 1 })
  })

  it("goes on after an object that was given up", () => {
    expect(jsonObjectsIn('I would write {"name": and so on.\n{"name":"a"}')).toEqual([{ name: "a" }])
  })

  it.each(["{", '{"', '{"a":', "{ ", '{"a":[', "<think>"])("gets through a megabyte of %s", (unit) => {
    expect(read(unit.repeat(1e6 / unit.length))).toHaveProperty("problem")
  })
})
