import { readFileSync } from "node:fs"
import { expect, it } from "vitest"
import { oneRule } from "../../experiments/own-strategy.ts"
import { textOf } from "../support/world.ts"
import { evolve, idsIn } from "./topics.ts"

const read = (path: string) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8").replaceAll("\r\n", "\n")

it("is quoted in full by the docs", () => {
  expect(read("docs/guides/extending.md")).toContain(`\`\`\`ts\n${read("experiments/own-strategy.ts")}\`\`\``)
})

it("keeps the rules that help, and drops the one that does not", async () => {
  let calls = 0
  const { passed, accepted } = await evolve(
    oneRule,
    (request) => (++calls === 1 ? "Try harder." : `FIX-${idsIn(textOf(request))[0]![0]}`),
    {
      protocol: { kind: "split", train: ["a0", "b0"] },
    },
  )
  expect([passed.length, accepted]).toEqual([10, [false, true, true]])
})
