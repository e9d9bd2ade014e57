import { readFileSync } from "node:fs"
import { calcPrice, findProvider } from "@pydantic/genai-prices"
import * as fc from "fast-check"
import { expect, it } from "vitest"
import type { CallUsage, Usage } from "../../src/domain/message.ts"
import { loadPricing } from "../../src/models/budget/pricing.ts"
import { anthropic } from "../../src/models/providers/anthropic.ts"
import { ollama } from "../../src/models/providers/ollama.ts"
import { openai } from "../../src/models/providers/openai.ts"

const bill = (usage: Usage | null, date = "2026-12-01", servedBy: string | null = null): CallUsage => ({
  usage,
  date,
  servedBy,
  seconds: 1,
})
const million = { input: 1e6, output: 0 }

it("prefers the experiment's price, and charges cached tokens once", async () => {
  const pricing = await loadPricing(openai("gpt-5", { price: { input: 3, cachedInput: 0.3, output: 9 } }))
  expect(pricing.source).toBe("experiment")
  expect(pricing.cost(bill({ input: 1000, cachedInput: 900, output: 0 }))).toBeCloseTo(0.00057, 12)
  expect(pricing.cost(bill(null))).toBeNull()
})

it("names the installed price list", async () => {
  const { dependencies } = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8"))
  const pricing = await loadPricing(openai("gpt-5"))
  expect(pricing.source).toBe(`@pydantic/genai-prices ${dependencies["@pydantic/genai-prices"]}`)
  expect(pricing.price).toMatchObject({ input: 1.25, output: 10 })
  expect(pricing.cost(bill(null))).toBeNull()
})

it.each([
  ["an unlisted id", openai("gpt-99")],
  ["an id that only starts like a listed one", anthropic("claude-opus-4-10")],
  ["a variant of a listed model", openai("gpt-5-nano-ultra")],
  ["another provider's model", openai("claude-opus-4-6")],
  ["a listed id on another server", openai("gpt-5", { baseUrl: "http://127.0.0.1:8000/v1" })],
  ["another service tier", openai("gpt-5", { extraBody: { service_tier: "priority" } })],
  ["a local server", ollama("gpt-oss:20b")],
])("knows no price for %s", async (_, model) => {
  const pricing = await loadPricing(model)
  expect([pricing.price, pricing.source, pricing.cost(bill(million))]).toEqual([null, null, null])
})

it.each(["claude-sonnet-4-20250514", "claude-sonnet-4-5-20250929", "claude-3-7-sonnet-latest"])(
  "prices the snapshot %s",
  async (id) => {
    expect((await loadPricing(anthropic(id))).price).toMatchObject({ input: 3, output: 15 })
  },
)

it("uses the price of the bill's day", async () => {
  const pricing = await loadPricing(openai("o3"))
  const costs = ["2025-06-09T23:59:59Z", "2025-06-10", "never"].map((date) => pricing.cost(bill(million, date)))
  expect(costs).toEqual([10, 2, null])
})

it("uses the price of the snapshot that answered, if that is listed", async () => {
  const pricing = await loadPricing(openai("gpt-4o"))
  expect(["gpt-4o-2024-05-13", "mystery"].map((id) => pricing.cost(bill(million, "2026-12-01", id)))).toEqual([5, 2.5])
})

it("agrees with the package's own sums on tiers, cache rates and dates", async () => {
  const models = [openai, anthropic].flatMap((factory) =>
    findProvider({ providerId: factory.name })!.models.map(({ id }) => factory(id)),
  )
  const all = await Promise.all(models.map(async (model) => ({ model, pricing: await loadPricing(model) })))
  const priced = all.filter(({ pricing }) => pricing.price !== null)
  expect(priced.length).toBeGreaterThan(70)

  const tokens = fc.oneof(fc.nat(150_000), fc.constantFrom(0, 200_000, 200_001, 272_000, 272_001))
  const day = fc.constantFrom("2025-01-01", "2026-03-12", "2026-03-13", "2026-12-01")
  await fc.assert(
    fc.property(
      fc.constantFrom(...priced),
      day,
      tokens,
      tokens,
      tokens,
      tokens,
      (one, date, fresh, read, written, out) => {
        const input = fresh + read + written
        const theirs = calcPrice(
          { input_tokens: input, cache_read_tokens: read, cache_write_tokens: written, output_tokens: out },
          one.model.id,
          { providerId: one.model.provider, timestamp: new Date(date) },
        )
        const ours = one.pricing.cost(bill({ input, cachedInput: read, cacheWrite: written, output: out }, date))
        expect(ours).toBeCloseTo(theirs!.total_price, 9)
      },
    ),
    { seed: 1, numRuns: 1000 },
  )
})
