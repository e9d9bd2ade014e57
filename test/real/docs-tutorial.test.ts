import { existsSync, globSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it, vi } from "vitest"
import { cli, startCli } from "../support/cli.ts"
import { strictServer } from "../support/strict-server.ts"
import { tempDir } from "../support/world.ts"
import { codeBlocks, proseOf, read } from "../support/docs.ts"

const TUTORIAL = "docs/tutorial.md"

it("the tutorial's commands run, with its models at a loopback server", async () => {
  const [init, ...commands] = codeBlocks(TUTORIAL, "sh").flatMap(({ code }) =>
    [...code.matchAll(/^npx crossharness (.+)$/gm)].map(([, words]) => words!.split(" ")),
  )
  const dir = tempDir()
  const experiment = join(dir, "experiment.ts")
  expect(await cli(dir, ...init!)).toMatchObject({ code: 0 })
  const source = readFileSync(experiment, "utf8")
  expect(codeBlocks(TUTORIAL, "ts")[0]!.code).toBe(source)
  expect(readFileSync(join(dir, "tasks.jsonl"), "utf8")).toContain(codeBlocks(TUTORIAL, "json")[0]!.code)

  const server = await strictServer()
  const moved = JSON.stringify({ baseUrl: server.url, price: { input: 1, output: 5 } })
  writeFileSync(experiment, source.replaceAll(/models\.\w+\(.+\)/g, `$&.with(${moved})`))

  for (const args of commands) {
    const { child, output, done } = startCli(dir, ...args)
    if (args[0] === "view") {
      const url = await vi.waitFor(() => /http:\/\/127\.0\.0\.1:\S+/.exec(output.stdout)![0], 30_000)
      expect(await (await fetch(url)).text()).toContain("tickets")
      child.kill("SIGINT")
      await done
    } else expect({ args, ...(await done) }).toMatchObject({ args, code: 0 })
  }
  expect(server.refusals).toEqual([])
  expect(existsSync(join(dir, "reports/tickets/report.html"))).toBe(true)
  expect(globSync("evolved/skills/*/SKILL.md", { cwd: dir })).toHaveLength(1)
})

it("the gain that the tutorial quotes is in the report that it shows", () => {
  const [, gain, interval] = /([+-][\d.]+) (\[[^\]]+\])/.exec(proseOf(TUTORIAL))!
  expect(read("reports/starter/report.md")).toContain(`**${gain}**† ${interval}`)
})
