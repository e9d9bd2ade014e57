/** Imports recorded runs from CROSSHARNESS_SHARED, and checks exports with the `atif` package in CROSSHARNESS_PYTHON. */
import { execFileSync } from "node:child_process"
import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import * as ch from "../../src/index.ts"
import { readBundle } from "../../src/interop/bundle/bundle.ts"
import { cli } from "../support/cli.ts"
import { lab } from "../support/lab.ts"
import { ABLE, agentScript, evolverScript, experimentOf, judgeScript, makeTasks, readCsv } from "../support/world.ts"
import { scripted, suiteOf, tempDir, textOf, turnOf } from "../support/world.ts"

const shared = process.env.CROSSHARNESS_SHARED
const python = process.env.CROSSHARNESS_PYTHON

const VALIDATE = `
import pathlib, sys
from atif import Trajectory
print(len([Trajectory.model_validate_json(path.read_bytes()) for path in pathlib.Path(sys.argv[1]).glob("*.json")]))
`

function validated(folder: string): number {
  if (python === undefined) throw new Error("Set CROSSHARNESS_PYTHON to a Python that has atif")
  return Number(execFileSync(python, ["-c", VALIDATE, folder], { encoding: "utf8" }))
}

describe.skipIf(shared === undefined)("recorded runs", () => {
  const runs = join(shared ?? "", "data", "trajectories")

  it("of Claude Code have the expected offers, loads and failed loads", async () => {
    const dir = tempDir()
    expect((await cli(dir, "import", join(runs, "claude-code"), "--out", "out")).code).toBe(0)
    const expected = readCsv(join(runs, "claude-code", "expected-loads.csv"))
    expect(expected).toHaveLength(17)
    expect(
      readCsv(join(dir, "out", "trials.csv")).map(({ task, agent, loaded, score }) => [
        `${task}.jsonl`,
        agent,
        loaded,
        score,
      ]),
    ).toEqual(expected.map(({ file, model, skills_loaded }) => [file, model, skills_loaded, ""]))
    expect(
      readCsv(join(dir, "out", "imported-runs.csv")).map(({ offered, malformed, not_found }) => [
        offered,
        malformed !== "",
        not_found,
      ]),
    ).toEqual(
      expected.map(({ skills_offered, failed_load_attempts }) => [skills_offered, failed_load_attempts !== "", ""]),
    )
    expect((await cli(dir, "report", "out/imported.bundle", "--out", "again")).code).toBe(0)
    expect(readFileSync(join(dir, "again", "report.json"), "utf8")).toBe(
      readFileSync(join(dir, "out", "report.json"), "utf8"),
    )
  })

  it("of Harbor's ATIF are four runs, with their continuation and subagents inside them", async () => {
    const { results, skipped } = await ch.importRuns(join(runs, "atif"), { out: tempDir() })
    expect(skipped).toBe(0)
    expect(results.trials.map(({ task, turns, spend }) => [task, turns, spend.usage?.input])).toEqual([
      ["hello-world-context-summarization-linear-history", 7, 7802],
      ["hello-world-context-summarization", 10, 7802],
      ["hello-world-invalid-json", 4, 2417],
      ["hello-world-timeout", 3, 982],
    ])
  })

  it("are valid ATIF when exported, and come back the same", async () => {
    const dir = tempDir()
    const first = await ch.importRuns(runs, { out: join(dir, "first") })
    expect((await cli(dir, "export", first.bundle, "--out", "atif")).code).toBe(0)
    expect(validated(join(dir, "atif"))).toBe(21)
    expect((await cli(dir, "export", first.bundle, "--bundle", "copy.bundle")).code).toBe(0)
    const second = await ch.importRuns(join(dir, "atif"), { out: join(dir, "second") })
    expect(second.report).toEqual(first.report)
    const [before, after] = [await readBundle(first.bundle), await readBundle(second.bundle)]
    for (const { id } of first.results.trials) expect(await after.trial(id!)).toEqual(await before.trial(id!))
  })
})

describe("our own trials", () => {
  it.each(["tool", "text-strict", "inject"] as const)(
    "under %s are valid ATIF, whatever the model wrote",
    async (delivery) => {
      const { dir, run, store } = lab()
      const odd = [
        { reasoning: "Hm.", toolCalls: [{ name: "load_skill", arguments: '{"name": "meth' }] },
        {
          toolCalls: [
            { name: "nothing", arguments: "[1]" },
            { name: "nothing", arguments: `{"a":${"[".repeat(300)}${"]".repeat(300)}}` },
          ],
        },
        { content: "half \uD83D", toolCalls: [{ name: "nothing", arguments: '{"\\uD83D":"\\uD83D"}' }] },
        { content: "" },
      ]
      const able = agentScript("a", ABLE)
      const agent = scripted(
        "a",
        (request) =>
          (turnOf(request) === 1 && odd[Number(/question-t(\d)/.exec(textOf(request))![1])]) || able(request),
      )
      const experiment = experimentOf({
        agents: [agent],
        evolvers: [scripted("e", evolverScript(1))],
        suites: [suiteOf(makeTasks(8))],
        delivery,
        judge: ch.judges.adherence({ model: scripted("judge", judgeScript) }),
      })
      const { results } = await run(experiment)
      const { folder, trajectories } = await ch.exportAtif(experiment, { store, out: join(dir, "atif") })
      expect([validated(folder), readdirSync(folder).filter((name) => name.endsWith(".json")).length]).toEqual([
        trajectories,
        trajectories,
      ])
      expect((await ch.importRuns(folder, { out: join(dir, "back") })).results).toEqual(results)
    },
  )
})
