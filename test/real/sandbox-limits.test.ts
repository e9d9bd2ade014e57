/** Whole runs of a Harbor task whose agent reaches a limit. */
import { readdirSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import * as ch from "../../src/index.ts"
import { type Entries, tasksFolder } from "../suites/harbor/folders.ts"
import { lab } from "../support/lab.ts"
import { calling, experimentOf, scripted, turnOf, writeFiles } from "../support/world.ts"
import { backendsOf } from "./backends.ts"

const WORK = "echo done > /answer"
/** No replay gives its output again. */
const ONCE = "cat /proc/sys/kernel/random/uuid"
const VERIFY = "if [ -s /answer ]; then echo 1; else echo 0; fi > /logs/verifier/reward.txt"

describe.each(await backendsOf("bubblewrap"))("limits under %s", (sandbox) => {
  function study(commands: string[], files: Entries = {}) {
    const place = lab()
    const folder = tasksFolder({ a: { "tests/test.sh": VERIFY, ...files } })
    const asked: number[] = []
    const agent = scripted("a", (request) => {
      const command = commands[asked[asked.push(turnOf(request)) - 1]! - 1]
      return command === undefined ? "Done." : calling("shell", { command })
    })
    async function run(limits: { steps?: number }, timeScale = 1) {
      const suites = [ch.suites.harbor(folder, { name: "tasks", sandbox, timeScale })]
      return (await place.run(experimentOf({ agents: [agent], suites, limits }))).scored[0]!
    }
    const snapshots = () =>
      readdirSync(place.dir, { recursive: true }).filter((path) => String(path).endsWith("checkpoint.json"))
    return {
      run,
      asked,
      snapshots,
      verifyBy: (script: string) => writeFiles(join(folder, "a"), { "tests/test.sh": script }),
    }
  }

  it("verifies the work before a step limit, and goes on from its snapshot under a higher one", async () => {
    const { run, asked, snapshots, verifyBy } = study([ONCE, `${WORK}; ${ONCE}`, "ls /tests || touch /unspoilt"])
    expect(await run({ steps: 1 })).toMatchObject({ ending: "steps", status: "limit", score: 0 })
    expect(await run({ steps: 2 })).toMatchObject({ ending: "steps", status: "passed" })
    verifyBy(VERIFY.replace("-s /answer", "-e /unspoilt"))
    expect(await run({ steps: 2 })).toMatchObject({ ending: "steps", score: 0 })
    expect(await run({ steps: 9 })).toMatchObject({ ending: "answered", status: "passed" })
    expect([asked, snapshots()]).toEqual([[1, 2, 3, 4], []])
  })

  it("verifies what a command did before the time ran out, also later, and runs it again with more time", async () => {
    const files = { "task.toml": "agent.timeout_sec = 2" }
    const { run, asked, verifyBy } = study(["echo 1", `${WORK}; sleep 4; touch /late`], files)
    expect(await run({})).toMatchObject({ ending: "time", status: "passed" })
    verifyBy(VERIFY.replace("-s /answer", "-s /answer -a ! -e /late"))
    expect(await run({})).toMatchObject({ ending: "time", status: "passed" })
    expect(await run({}, 100)).toMatchObject({ ending: "answered", score: 0 })
    expect(asked).toEqual([1, 2, 3])
  })

  it("does not count work that a lower time limit leaves no time for", async () => {
    const { run, asked } = study([`sleep 3; ${WORK}`], { "task.toml": "agent.timeout_sec = 1" })
    expect(await run({}, 100)).toMatchObject({ status: "passed" })
    expect(await run({})).toMatchObject({ ending: "time", score: 0 })
    expect(asked).toEqual([1, 2])
  })

  it("gives no false 0 where the work of a command that was cut off has no snapshot", async () => {
    const files = { "task.toml": "agent.timeout_sec = 2" }
    const { run, verifyBy } = study(["sleep 99 >/dev/null 2>&1 &", `${WORK}; sleep 99`], files)
    expect(await run({})).toMatchObject({ ending: "time", status: "passed" })
    verifyBy(`${VERIFY} # changed`)
    expect(await run({})).toMatchObject({ status: "outage" })
  })

  it("grades again with more time only if the verifier ran out of it", async () => {
    const files = {
      "task.toml": "verifier.timeout_sec = 1\nagent.timeout_sec = 99",
      "tests/test.sh": `sleep 3; ${VERIFY}`,
    }
    const { run, asked, snapshots } = study([`${WORK}; ${ONCE}`], files)
    expect(await run({})).toMatchObject({ status: "failed" })
    expect(await run({}, 100)).toMatchObject({ status: "passed" })
    expect(snapshots()).toEqual([])
    expect(await run({}, 200)).toMatchObject({ status: "passed" })
    expect(asked).toEqual([1, 2])
  })
})
