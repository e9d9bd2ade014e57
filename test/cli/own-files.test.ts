/** Each command leaves the user's files alone, and nothing that a command writes becomes part of a harness. */
import { execFileSync } from "node:child_process"
import { appendFileSync, cpSync, rmSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { DatabaseSync } from "node:sqlite"
import { describe, expect, it } from "vitest"
import { readHarness } from "../../src/harness/folder.ts"
import { harnessId } from "../../src/harness/harness.ts"
import * as ch from "../../src/index.ts"
import { contentsOf, refusal } from "../files/scratch.ts"
import { loads, says, stream } from "../interop/runs/logs.ts"
import { ROOT } from "../support/cli.ts"
import * as world from "../support/world.ts"

const SKILL = "Always end with (checked). This has quality 1"
const CASES = `skill,task,reply,label\n${SKILL},a,Yes (checked),followed\n${SKILL},b,No,violated\n`

function project() {
  const dir = world.tempDir({
    "seed/skills/method/SKILL.md": world.skillText("method", SKILL),
    "other/prompt.md": "Be brief.",
    "runs/t.jsonl": stream([...loads("method"), says("Done.")]),
    "set.csv": CASES,
  })
  const agent = world.scripted("agent", world.agentScript("agent", world.ABLE))
  const arbiter = world.scripted("arbiter", world.judgeScript)
  const judge = ch.judges.adherence({ model: arbiter })
  const [seed, suites] = [join(dir, "seed"), [world.suiteOf(world.makeTasks(2))]]
  const experiment = world.experimentOf({ agents: [agent], suites, harness: seed, judge })
  const store = join(dir, "store.db")
  const commands = {
    run: (out: string) => ch.run(experiment, { store, out }),
    compare: (out: string) => ch.compare(experiment, { store, out, base: join(dir, "other"), head: seed }),
    calibrate: (out: string) => ch.judgeCalibrate(judge, { store, out, set: join(dir, "set.csv") }),
    import: (out: string) => ch.importRuns(join(dir, "runs"), { store, out, judge }),
  }
  return { dir, seed, store, experiment, commands, calls: () => agent.requests.length + arbiter.requests.length }
}

describe("a file of the user's", () => {
  it.each([
    ["run", "report.md"],
    ["run", "transfer.csv"],
    ["run", "figures/quiz-funnel.svg"],
    ["run", "tables/models.tex"],
    ["compare", "compare.md"],
    ["calibrate", "cases.csv"],
    ["import", "imported-runs.csv"],
    ["import", "imported.bundle"],
  ] as const)("stops %s before it spends or writes, if it is called %s", async (command, name) => {
    const { dir, commands, calls } = project()
    world.writeFiles(dir, { [`out/${name}`]: "mine", "out/figures/quiz-mine.svg": "mine too" })
    const before = contentsOf(dir)
    expect(await refusal(commands[command](join(dir, "out")))).toContain(`${join(dir, "out", name)}: `)
    expect([calls(), contentsOf(dir)]).toEqual([0, before])

    rmSync(join(dir, "out", name))
    await commands[command](join(dir, "out"))
    await commands[command](join(dir, "out"))
    expect(contentsOf(dir)["out/figures/quiz-mine.svg"]).toBe("mine too")
  })

  it("is also one of ours that they edited, or gave as the input", async () => {
    const { dir, store, experiment, commands } = project()
    const [out, atif, ship, bundle] = ["out", "atif", "ship", "a.bundle"].map((name) => join(dir, name)) as [
      string,
      string,
      string,
      string,
    ]
    await commands.run(out)
    await ch.exportBundle(experiment, { store, out: bundle })
    await ch.exportAtif(bundle, { out: atif })
    const exportSeed = () => ch.harnessExport(bundle, { version: "seed", out: ship })
    await exportSeed()
    await exportSeed()

    expect(await refusal(ch.report(join(out, "trials.csv"), { out }))).toMatch(/trials\.csv: this command reads/)
    expect(await refusal(ch.exportBundle(bundle, { out: bundle }))).toMatch(/a\.bundle: this command reads/)
    const trajectory = Object.keys(contentsOf(atif)).find((name) => name.endsWith(".json"))!
    for (const path of [join(out, "report.md"), join(atif, trajectory), join(ship, "skills/method/SKILL.md")])
      appendFileSync(path, "\nMine.")
    const before = contentsOf(dir)
    expect(await refusal(ch.report(bundle, { out }))).toMatch(/report\.md: this file was changed/)
    expect(await refusal(ch.exportAtif(bundle, { out: atif }))).toContain(`${trajectory}: this file was changed`)
    expect(await refusal(exportSeed())).toContain('it holds "skills/method/SKILL.md"')
    expect(contentsOf(dir)).toEqual(before)
  })

  it("stops init, which otherwise finishes a project that it had begun", async () => {
    const dir = world.tempDir()
    await ch.init(dir)
    const whole = contentsOf(dir)
    rmSync(join(dir, "tasks.jsonl"))
    await ch.init(dir)
    expect(contentsOf(dir)).toEqual(whole)
    const taken = world.tempDir({ "seed/prompt.md": "mine" })
    expect(await refusal(ch.init(taken))).toMatch(/prompt\.md: crossharness did not write/)
    expect(contentsOf(taken)).toEqual({ "seed/prompt.md": "mine" })
  })
})

describe("a harness", () => {
  it.each([".", "results", "memory/deep", "skills/method"])(
    "holds nothing that is written to its %s",
    async (inner) => {
      const { seed, experiment, commands, calls } = project()
      const { id } = await readHarness(seed)
      const at = (name: string) => join(seed, inner, name)
      const store = at("paid")
      await ch.run(experiment, { store, out: at(".") })
      await Promise.all([commands.compare(at(".")), commands.calibrate(at("judge")), commands.import(at("theirs"))])
      await ch.exportBundle(experiment, { store, out: at("handover") })
      await ch.exportAtif(experiment, { store, out: at("atif") })
      await ch.harnessExport(experiment, { store, version: "seed", out: at("ship") })
      await ch.judgeSample(experiment, { store, out: at("sheet.csv") })
      appendFileSync(at("sheet.csv"), "edited")
      symlinkSync(at("report.html"), at("latest.html"))
      cpSync(join(ROOT, "test/fixtures/output-0.1.0"), at("old"), { recursive: true })
      rmSync(at("old/README.md"))
      cpSync(store, at("copy of the store"))
      world.writeFiles(at("."), { "paid.state/backend": "host", "deleted.db.lock": "", ".crossharness/any": "x" })
      expect([...(await readHarness(seed)).files.keys()]).toEqual(["skills/method/SKILL.md"])

      const paid = calls()
      const { results } = await ch.run(experiment, { store, out: at(".") })
      expect([calls(), results.design.seedHarness?.id]).toEqual([paid, id])
      expect((await readHarness(at("ship"))).id).toBe(id)
    },
  )

  it("keeps a user's files that only have such names", async () => {
    const names = "report.md notes.md reports/report.json trials.csv a.bundle data/x uv.lock"
    const files = {
      ...Object.fromEntries(names.split(" ").map((name) => [`memory/${name}`, "mine"])),
      "memory/notes.md.lock": "",
    }
    const dir = world.tempDir(files)
    expect((await readHarness(dir)).id).toBe(harnessId(new Map(Object.entries(files))))
    using database = new DatabaseSync(join(dir, "memory/store.db"))
    database.exec("CREATE TABLE orders (id)")
    expect((await readHarness(dir)).files.has("memory/store.db")).toBe(true)
  })

  it("is the same at a git ref that has its reports and store", async () => {
    const { seed, experiment } = project()
    const options = { store: join(seed, "data/paid.sqlite"), out: join(seed, "out") }
    await ch.run(experiment, options)
    const git = ["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"]
    for (const args of ["init -q", "add .", "commit -qm First"])
      execFileSync("git", [...git, ...args.split(" ")], { cwd: seed })
    await ch.report(experiment, { ...options, note: "Changed since." })
    const compared = await ch.compare(experiment, { ...options, base: "HEAD", head: seed })
    expect([compared.changedFiles, compared.base.harness]).toEqual([[], compared.head.harness])
  })
})
