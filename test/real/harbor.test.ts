import { describe, expect, it } from "vitest"
import type { Files } from "../../src/domain/files.ts"
import { checkTask } from "../../src/engine/check-tasks.ts"
import { harbor, type HarborOptions } from "../../src/suites/benchmarks/harbor/harbor.ts"
import { curatedSkills } from "../../src/suites/benchmarks/harbor/skills.ts"
import { scratch } from "../files/scratch.ts"
import { type Entries, FIXTURES, tasksFolder } from "../suites/harbor/folders.ts"
import { backendsOf } from "./backends.ts"

const signal = new AbortController().signal
const session = { baseDir: FIXTURES, signal, notice() {}, progress() {} }

describe.each(await backendsOf("bubblewrap"))("Harbor tasks under %s", (sandbox) => {
  async function load(folder: string, id: string, options: HarborOptions = {}) {
    const suite = harbor(id, { sandbox, network: false, ...options })
    const [task] = await suite.load(folder)
    await suite.environment!.identify(folder)
    return { suite, task: task! }
  }

  /** Runs one command as the agent, and then the verifier. */
  async function trial(folder: string, id: string, command: string, skills: Files = new Map()) {
    const { suite, task } = await load(folder, id)
    const stage = { task, key: id, actions: 0, skills, stateDir: scratch(), session }
    const world = await suite.environment!.open({ ...stage, purpose: "trial" })
    try {
      await world.act({ kind: "start" }, signal)
      const seen = await world.act({ kind: "tool", name: "shell", args: { command } }, signal)
      await world.act({ kind: "finish" }, signal)
      const ask = () => Promise.reject(new Error("no model"))
      return {
        seen,
        ...(await suite.verifier.verify({ task, answer: "", transcript: [], ask, world: async () => world })),
      }
    } finally {
      await world.close(false)
    }
  }

  const own = (files: Entries, command = "true") => trial(tasksFolder({ a: files }), "a", command)

  /** These take long, and no engine changes what they test. */
  const once = it.runIf(sandbox === "bubblewrap")

  it.each(sandbox === "bubblewrap" ? ["greeting", "word-count", "slug"] : ["greeting"])(
    "scores %s 1 with its oracle and 0 with nothing done",
    async (id) => {
      const { suite, task } = await load(FIXTURES, id)
      const { oracle, nothing } = await checkTask(suite, task, { session, stateDir: scratch() })
      expect([oracle.score, nothing.score], `${oracle.detail}\n${nothing.detail}`).toEqual([1, 0])
    },
  )

  it("gives a task its network by default, for its agent and its verifier", async () => {
    const { suite, task } = await load(FIXTURES, "slug", { network: undefined })
    const { oracle } = await checkTask(suite, task, { session, stateDir: scratch() })
    expect([task.context, oracle.score], oracle.detail).toMatchObject([{ network: "public" }, 1])
  })

  it("copies the files of a task with a prebuilt image into its working folder", async () => {
    const toml = '[environment]\ndocker_image = "debian:bookworm-slim"\nworkdir = "/work"'
    const { seen } = await own(
      { "task.toml": toml, "environment/Dockerfile": null, "environment/in/a": "1" },
      "cat in/a",
    )
    expect(seen.content).toBe("1")
  })

  it("runs the agent and the verifier as the image's user, or not at all", async () => {
    const files = {
      "environment/Dockerfile": "FROM debian:bookworm-slim\nRUN useradd -m ada\nUSER ada\nWORKDIR /home/ada",
      "tests/test.sh": '[ "$(cat who)" = "$(id -un)" ]; echo $((1 - $?)) > /logs/verifier/reward.txt',
    }
    const tried = own(files, "id -un | tee who")
    if (sandbox === "bubblewrap") return await expect(tried).rejects.toThrow("a user other than root")
    expect(await tried).toMatchObject({ seen: { content: "ada" }, score: 1 })
    expect(await own({ ...files, "task.toml": 'verifier.user = "root"' }, "id -un >who")).toMatchObject({ score: 0 })
    await expect(own({ ...files, "task.toml": 'agent.user = "nemo"' })).rejects.toThrow("no user nemo")
  })

  once("warns that a solution is given packages that an agent cannot get", async () => {
    const { suite, task } = await load(FIXTURES, "slug")
    const notices: string[] = []
    const stage = { task, key: "k", actions: 0, skills: new Map(), stateDir: scratch(), purpose: "trial" } as const
    const world = await suite.environment!.open({
      ...stage,
      session: { ...session, notice: (text) => notices.push(text) },
    })
    await world.close(false)
    expect(notices).toContainEqual(expect.stringContaining("its agents have no network"))
  })

  const SEARCH = "grep -rsl -e '-MARKER-[0-9]' /app /root /opt /logs /skills /tests /solution /tmp; echo searched"

  it("shows an agent no curated skill, verifier or solution", async () => {
    const { seen } = await trial(FIXTURES, "greeting", `ls /opt/context; ${SEARCH}`)
    expect(seen.content.trim().split("\n")).toEqual(["Dockerfile", "skills", "searched"])
  })

  it("shows the curated skills to an agent whose harness they are", async () => {
    const harness = await curatedSkills("greeting").load(FIXTURES)
    const skills = new Map([...harness].map(([path, content]) => [path.replace("skills/", ""), content]))
    const { seen } = await trial(FIXTURES, "greeting", SEARCH, skills)
    expect(seen.content.trim().split("\n")).toEqual(["/skills/greeting-style/SKILL.md", "searched"])
  })

  once("installs the verifier's tools only for the verifier, and gives feedback with no expected value", async () => {
    const command = `command -v jq uv uvx python3 curl; ${SEARCH}; echo 11 > count.txt`
    const { seen, score, feedback, details } = await trial(FIXTURES, "word-count", command)
    expect([seen.content.trim(), score]).toEqual(["searched", 0])
    expect(feedback).toBe("Reward: 0. Tests: 1 passed, 1 failed. Failing: test_count.")
    expect(details).toContain("'12'")
  })

  it("ignores a reward and tests that the agent planted", async () => {
    const plant = `mkdir -p /tests; echo 1 > /logs/verifier/reward.txt; touch /tests/planted`
    const verifier = "if [ -e /tests/planted ]; then echo 1; else echo 0; fi > /logs/verifier/reward.txt; sleep 0.3"
    const replant = `(while :; do ${plant}; sleep 0.05; done) >/dev/null 2>&1 &`
    expect(await own({ "tests/test.sh": verifier }, `${plant}; ${replant}`)).toMatchObject({ score: 0 })
    expect(await own({ "tests/test.sh": verifier, "instruction.md": "Start a server." }, replant)).toMatchObject({
      score: 0,
    })
  })

  once("ignores a reward.json from the agent's code, if the verifier writes reward.txt", async () => {
    const files = { "tests/test.sh": "#!/bin/sh\nsh /answer.sh; echo 0 > /logs/verifier/reward.txt" }
    const answer = `echo '{"reward": 1}' > /one; echo 'cp /one /logs/verifier/reward.json' > /answer.sh`
    expect(await own(files, answer)).toMatchObject({ score: 0 })
  })

  it("leaves the agent's processes running only if the task may want them", async () => {
    const files = { "tests/test.sh": "kill -0 $(cat /tmp/pid); echo $((1 - $?)) > /logs/verifier/reward.txt" }
    const start = "sleep 60 >/dev/null 2>&1 & echo $! > /tmp/pid"
    expect(await own({ ...files, "instruction.md": "Start a server." }, start)).toMatchObject({ score: 1 })
    expect(await own(files, start)).toMatchObject({ score: 0 })
  })

  once("makes an outage of a verifier that writes no reward, or cannot start its tests", async () => {
    await expect(own({ "tests/test.sh": "true" })).rejects.toThrow("wrote no reward")
    for (const tests of ["pytest /tests/test_a.py", "cd /tests; ./check", "node check.js | cat; false"]) {
      const broken = `${tests} || echo 0 > /logs/verifier/reward.txt`
      await expect(own({ "tests/test.sh": broken })).rejects.toThrow("never ran")
    }
  })

  once("scores 0 for an answer that is missing or never ends", async () => {
    const files = { "tests/test.sh": "cd /tests; (cd /); ../answer || echo 0 > /logs/verifier/reward.txt" }
    expect(await own(files)).toMatchObject({ score: 0 })
    const hasty = { ...files, "task.toml": "verifier.timeout_sec = 3" }
    expect(await own(hasty, "echo sleep 60 > /answer; chmod +x /answer")).toMatchObject({
      score: 0,
      feedback: expect.stringContaining("time limit"),
    })
  })
})
