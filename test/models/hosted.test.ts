/** The hosted models that the project names exist, and the experiments that name them run. */
import { globSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it, onTestFinished, vi } from "vitest"
import * as ch from "../../src/index.ts"
import { loadPricing } from "../../src/models/budget/pricing.ts"
import { ROOT } from "../support/cli.ts"
import { sdkModels, strictServer } from "../support/strict-server.ts"
import { tempDir } from "../support/world.ts"

const read = (path: string) => readFileSync(join(ROOT, path), "utf8")

it("names no hosted model that its SDK deprecates or no longer lists", () => {
  const { listed, deprecated } = sdkModels()
  expect(deprecated).toEqual(expect.arrayContaining(["gpt-5-mini", "gpt-4o"]))
  const files = globSync(["README.md", "docs/**/*.md", "{src,experiments,matrices,judges,bench}/**/*.ts"], {
    cwd: ROOT,
  })
  const id =
    /(?<=["'`/])(?:gpt-(?:[3-9]|\d\d)|o\d(?=["'`-])|claude-(?:opus|sonnet|haiku|fable|mythos|\d))[\w.-]*(?=["'`])/g
  // That file lists the forms that ids take, and recommends none.
  const named = files
    .filter((file) => !file.endsWith("families.ts"))
    .flatMap((file) => [...read(file).matchAll(id)].map(([found]) => ({ file, found })))
  expect(named.length).toBeGreaterThan(15)
  expect(named.filter(({ found }) => deprecated.includes(found) || !listed.includes(found))).toEqual([])
})

/** Runs the file with each model at the server, on the API that it would use at its provider. */
async function runAgainstStrictServer(dir: string, file: string) {
  const path = join(dir, file)
  const options = { store: join(dir, "store.db"), out: join(dir, "out") }
  const server = await strictServer()
  let source = readFileSync(path, "utf8")
  const declarations = [...source.matchAll(/models\.(openai|anthropic|ollama)\("([^"]+)"[^)]*\)/g)]
  expect(declarations).toHaveLength(source.match(/models\.\w/g)!.length)
  for (const [declaration, provider, id] of declarations) {
    const model = ch.models[provider as "openai"](id!)
    const { api } = (await model.identify(dir)) as { api: string }
    const moved = JSON.stringify({ baseUrl: server.url, ...(provider === "openai" && { api }) })
    source = source.replace(declaration, `${declaration}.with(${moved})`)
  }
  writeFileSync(path, source)
  const { complete, results } = await ch.run(path, options)
  expect([server.refusals, complete]).toEqual([[], true])
  expect(new Set(results.updates.map(({ outcome }) => outcome))).not.toContain("failed")
  expect(results.trials.filter(({ adherence }) => adherence?.state === "judged").length).toBeGreaterThan(0)
  expect(readFileSync(join(options.out, "report.md"), "utf8")).toContain(results.name)
  return new Set(server.requests.map(({ url }) => url))
}

it.each([
  ["openai", "/responses"],
  ["anthropic", "/v1/messages"],
  ["ollama", "/api/chat"],
] as const)("init writes a project for %s that runs to a report", async (provider, route) => {
  const dir = tempDir()
  await ch.init(dir, { provider })
  expect(await runAgainstStrictServer(dir, "experiment.ts")).toEqual(new Set([route]))
})

it("experiments/hosted.ts runs to a report", async () => {
  for (const key of ["OPENAI_API_KEY", "ANTHROPIC_API_KEY"]) vi.stubEnv(key, "dummy")
  onTestFinished(() => void vi.unstubAllEnvs())
  const hosted = read("experiments/hosted.ts").replace("replicates: 3", "replicates: 1")
  const dir = tempDir({ "hosted.ts": hosted, "office.ts": read("experiments/office.ts") })
  expect(await runAgainstStrictServer(dir, "hosted.ts")).toEqual(new Set(["/responses", "/v1/messages"]))
})

it.each(["openai", "anthropic"] as const)("the models that init names for %s have list prices", async (provider) => {
  const dir = tempDir()
  await ch.init(dir, { provider })
  const ids = [...readFileSync(join(dir, "experiment.ts"), "utf8").matchAll(/models\.\w+\("([^"]+)"/g)]
  const prices = await Promise.all(
    ids.map(async ([, id]) => (await loadPricing(ch.models[provider](id!))).price?.input),
  )
  expect(prices).toEqual([expect.any(Number), expect.any(Number)])
})
