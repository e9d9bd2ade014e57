import * as Schema from "effect/Schema"
import { describe, expect, expectTypeOf, it } from "vitest"
import { z } from "zod"
import { ToolError } from "../../src/domain/errors.ts"
import { defineSuite } from "../../src/suites/define/suite.ts"
import { defineTool } from "../../src/suites/define/tool.ts"
import { refusal } from "../files/scratch.ts"

const base = { name: "refund", description: "Refunds an order", version: 1 }
const context = { task: { id: "t", input: "x" }, callId: "c", signal: new AbortController().signal }
const bare = (run: () => unknown) => defineTool({ ...base, parameters: { type: "object" }, run })

describe("defineTool", () => {
  const tools = {
    zod: defineTool({
      ...base,
      parameters: z.object({ order: z.string(), cents: z.int().optional() }),
      run: ({ order, cents }) => {
        expectTypeOf(cents).toEqualTypeOf<number | undefined>()
        return order.toUpperCase()
      },
    }),
    effect: defineTool({
      ...base,
      parameters: Schema.Struct({ order: Schema.String, cents: Schema.optional(Schema.Int) }).annotate({
        identifier: "Refund",
      }),
      run: ({ order, cents }) => {
        expectTypeOf(cents).toEqualTypeOf<number | undefined>()
        return order.toUpperCase()
      },
    }),
    json: defineTool({
      ...base,
      parameters: {
        type: "object",
        properties: { order: { type: "string" }, cents: { type: "integer" } },
        required: ["order"],
      },
      run: async ({ order, cents }) => {
        expectTypeOf(cents).toEqualTypeOf<number | undefined>()
        return order.toUpperCase()
      },
    }),
  }

  it.each(Object.entries(tools))("describes, checks and runs with a %s schema", async (_, tool) => {
    expect(tool).toMatchObject({ version: "1", replayable: false, source: expect.stringContaining("toUpperCase") })
    expect(tool.parameters).toMatchObject({
      type: "object",
      properties: { order: { type: "string" } },
      required: ["order"],
    })
    expect(tool.parameters).not.toHaveProperty("$schema")
    expect(await tool.check({ order: "a1" })).toEqual({ value: { order: "a1" } })
    expect(await tool.check({ order: "a1", cents: "5" })).toEqual({ problem: expect.stringMatching(/^cents: /) })
    expect(await tool.check({})).toEqual({ problem: expect.stringContaining("order") })
    expect(await tool.run({ order: "a1" }, context)).toBe("A1")
  })

  it("takes a schema with no properties from either library", async () => {
    for (const parameters of [z.object({}), Schema.Struct({})]) {
      const tool = defineTool({ ...base, parameters, run: () => "" })
      expect(tool.parameters).toMatchObject({ type: "object", properties: {} })
      expect(await tool.check({})).toEqual({ value: {} })
    }
  })

  it("checks odd property names like any other", async () => {
    const parameters = { type: "object", properties: { constructor: { type: "string" } }, additionalProperties: false }
    const tool = defineTool({ ...base, parameters, run: () => "" })
    expect(await tool.check({})).toEqual({ value: {} })
    expect(await tool.check({ "\uD800": 1 })).toHaveProperty("problem")
  })

  it("gives the agent any result as text", async () => {
    const results = [{ a: [1] }, undefined, 10n, new Map([["a", 1]])].map((value) => bare(() => value).run({}, context))
    expect(await Promise.all(results)).toEqual(['{"a":[1]}', "null", '"10"', '{"a":1}'])
  })

  it.each([new ToolError("no such order"), new TypeError("a bug")])("passes %s through", async (error) => {
    const tool = bare(() => {
      throw error
    })
    await expect(tool.run({}, context)).rejects.toBe(error)
  })

  it.each<[object, RegExp]>([
    [{ name: "load_skill" }, /reserved/],
    [{ name: "two words" }, /name: expected 1 to 64/],
    [{ version: undefined }, /version/],
    [{ replayble: true }, /did you mean "replayable"/],
    [{ parameters: { order: "string" } }, /the schema of an object/],
    [{ parameters: z.string() }, /the schema of an object/],
    [{ parameters: z.object({ at: z.date() }) }, /no JSON Schema form/],
    [{ parameters: { type: "object", properties: { a: { type: "int" } } } }, /parameters\.properties\.a\.type/],
    [{ parameters: { type: "object", properties: { a: { required: true } } } }, /a\.required/],
    [{ parameters: { type: "object", properties: { a: { $ref: "#/nope" } } } }, /a\.\$ref/],
    [{ parameters: { type: "object", properties: { a: { pattern: "(" } } } }, /a\.pattern/],
    [{ parameters: { type: "object", properties: { a: z.string() } } }, /the schema of an object/],
  ])("refuses case %#", async (change, message) => {
    expect(
      await refusal(() => defineTool({ ...base, parameters: { type: "object" }, run: () => "", ...change })),
    ).toMatch(message)
  })

  it("cannot share its name in a suite", async () => {
    expect(await refusal(() => defineSuite({ name: "s", tasks: [], tools: [tools.zod, tools.json] }))).toMatch(
      /two tools/,
    )
  })
})
