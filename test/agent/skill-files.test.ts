/** What of a harness's folder an agent and an evolver can and cannot get. */
import { execFileSync } from "node:child_process"
import { symlinkSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import * as ch from "../../src/index.ts"
import { lab } from "../support/lab.ts"
import {
  calling,
  experimentOf,
  makeTasks,
  rightAnswer,
  scripted,
  skillText,
  suiteOf,
  textOf,
  turnOf,
  writeFiles,
} from "../support/world.ts"

const FILES = {
  "seed/skills/rota/SKILL.md": skillText("rota", "Read references/rule.md."),
  "seed/skills/rota/references/rule.md": "ZEBRA",
  "seed/skills/rota/evals/evals.json": "ANSWERS",
  "seed/skills/rota/tasks.jsonl": JSON.stringify({ ...makeTasks(1)[0], metadata: { note: "ANSWERS" } }),
}
const LOADS = {
  tool: (name: string) => calling("load_skill", { name }),
  "text-strict": (name: string) => JSON.stringify({ load_skill: name }),
  "text-lenient": (name: string) => `load_skill(${name})`,
  choice: (text: string) => JSON.stringify({ action: "load", text }),
  inject: (name: string) => calling("load_skill", { name }),
}

describe("with no sandbox", () => {
  async function trial(delivery: keyof typeof LOADS, names: string[], steps = 1) {
    const { dir, run } = lab(FILES)
    const agent = scripted("a", (request) => {
      const next = names[turnOf(request) - 1]
      return next !== undefined
        ? LOADS[delivery](next)
        : textOf(request).includes("ZEBRA")
          ? rightAnswer(request)
          : "no idea"
    })
    const suites = [ch.suites.file(join(dir, "seed/skills/rota/tasks.jsonl"), { verifier: ch.verifiers.contains })]
    const { scored } = await run(
      experimentOf({ agents: [agent], suites, delivery, harness: `${dir}/seed`, limits: { steps } }),
    )
    return { row: scored[0]!, seen: textOf(agent.requests.at(-1)!) }
  }

  it.each(["tool", "text-strict", "text-lenient", "choice"] as const)(
    "a skill's file is read under %s, at no step and as no load",
    async (delivery) => {
      const { row, seen } = await trial(delivery, ["rota", "rota/references/rule.md"])
      expect(row).toMatchObject({ status: "passed", skills: { attempted: 1, loaded: ["rota"] } })
      expect(seen).toContain("- rota/references/rule.md")
    },
  )

  it("an injected skill's file is read by the tool", async () => {
    expect((await trial("inject", ["rota/references/rule.md"])).row).toMatchObject({
      status: "passed",
      skills: { injected: 1, attempted: 0 },
    })
  })

  it.each([
    "references/rule.md",
    "./references/rule.md",
    "/skills/rota/references/rule.md",
    "../rota/references/rule.md",
    "{baseDir}/references/rule.md",
  ])("a file is found as %s", async (path) => expect((await trial("tool", ["rota", path])).row.status).toBe("passed"))

  it("neither evals/ nor the suite's file can be read, or is named", async () => {
    const { row, seen } = await trial("tool", ["rota", "rota/evals/evals.json", "tasks.jsonl", "../../tasks.jsonl"])
    expect(seen).not.toMatch(/ANSWERS|evals|tasks\.jsonl/)
    expect(row.skills).toMatchObject({ attempted: 1, notFound: 0 })
  })
})

it("shows an evolver no file of the suite or of the experiment, and pays nothing for an edit beside the harness", async () => {
  const experiment = `
    import { readFileSync } from "node:fs"
    import { defineExperiment, defineMatrix, defineSuite } from "crossharness"
    const tasks = JSON.parse(readFileSync(import.meta.dirname + "/memory/tasks.json", "utf8"))
    const { agent, evolver } = globalThis.skillFilesModels
    export default defineExperiment({ name: "own", matrix: defineMatrix({ agents: [agent], evolvers: [evolver] }), suites: [defineSuite({ name: "s", tasks })], harness: "." })`
  const { dir, store } = lab({
    "experiment.ts": experiment,
    "memory/tasks.json": JSON.stringify(makeTasks(2)),
    "AGENTS.md": "Be brief.",
    "README.md": "One.",
  })
  const models = {
    agent: scripted("a", () => "x"),
    evolver: scripted("e", (request) => (turnOf(request) === 1 ? calling("list_files", {}) : "Done.")),
  }
  Object.assign(globalThis, { skillFilesModels: models })
  const file = join(dir, "experiment.ts")
  for (const readme of ["One.", "Two."]) {
    writeFiles(dir, { "README.md": readme, "experiment.ts": `${experiment} // ${readme}` })
    await ch.run(file, { store, out: join(dir, "out") })
  }
  expect(models.evolver.requests.map(({ messages }) => messages.at(-1)!.content).slice(1)).toEqual(["AGENTS.md"])
  expect(models.agent.requests.map(({ messages }) => messages[0]!.content)).toEqual(["Be brief.", "Be brief."])
  expect((await ch.plan(file, { store })).harnesses).toMatchObject([
    {
      prompts: ["AGENTS.md"],
      unseen: [{ path: "memory/tasks.json" }, { path: "README.md" }, { path: "experiment.ts" }],
    },
  ])
})

describe("compare", () => {
  const manual = "---\ndescription: Closes.\ndisable-model-invocation: true\n---\n"
  async function after(change: Record<string, string>) {
    const { dir, store } = lab({
      ".agents/skills/rota/SKILL.md": skillText("rota", "Plan."),
      ".agents/skills/close/SKILL.md": `${manual}One.`,
      ".claude/hooks/a.sh": "one",
    })
    symlinkSync("../.agents/skills", join(dir, ".claude/skills"))
    const git = (...args: string[]) =>
      execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], { cwd: dir })
    for (const args of [
      ["init", "-q"],
      ["add", "."],
      ["commit", "-qm", "first"],
    ])
      git(...args)
    writeFiles(dir, change)
    const agent = scripted("a", rightAnswer)
    const experiment = experimentOf({ agents: [agent], suites: [suiteOf(makeTasks(4))] })
    return {
      ...(await ch.compare(experiment, { store, base: "HEAD", head: join(dir, ".claude"), margin: 0.9 })),
      calls: agent.requests.length,
    }
  }

  it("does not vouch for a change that no agent could see", async () => {
    const compared = await after({ ".claude/hooks/a.sh": "two", ".agents/skills/close/SKILL.md": `${manual}Two.` })
    expect(compared).toMatchObject({
      verdict: "inconclusive",
      changedFiles: [],
      unseenFiles: ["skills/close/SKILL.md", "hooks"],
      calls: 0,
    })
    expect(compared.markdown).toMatch(/Not tested.*hooks/)
  })

  it("tests the rest of a change, through a link at a git ref", async () => {
    const compared = await after({ ".claude/hooks/a.sh": "two", ".claude/CLAUDE.md": "Be brief." })
    expect(compared).toMatchObject({
      verdict: "not worse",
      changedFiles: ["CLAUDE.md"],
      unseenFiles: ["hooks"],
      calls: 8,
    })
    expect((await after({})).verdict).toBe("not worse")
  })
})
