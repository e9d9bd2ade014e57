/** A few steps of both stages on SmolLM2-135M, through uv and TRL. CROSSHARNESS_UV names uv if it is not on the PATH. */
import { existsSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test, vi } from "vitest"
import { cli, ROOT, start, startCli } from "../support/cli.ts"
import { tempDir } from "../support/world.ts"

const PYTHON = join(ROOT, "python")

const TRAINING = `
import { defineTraining } from "crossharness"
import { suite, train } from ${JSON.stringify(join(ROOT, "experiments/house.ts"))}
import { tiny } from ${JSON.stringify(join(ROOT, "experiments/train-tiny.ts"))}

export default defineTraining({
  ...tiny,
  suite: { ...suite, load: async (dir) => (await suite.load(dir)).slice(0, train.length + 2) },
  limits: { steps: 2 },
  sft: { ...tiny.sft, tasks: 8, batchSize: 2, deviceBatchSize: 2 },
  grpo: { ...tiny.grpo, updates: 2, tasks: 1, generations: 4 },
})
`

/** The processes whose command names this folder, as every one of a trainer's does. */
const processesIn = (folder: string) =>
  readdirSync("/proc").filter((pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8").includes(folder)
    } catch {
      return false
    }
  })

test("the Python tests pass: contexts, masks, and the direction of a GRPO step", async () => {
  const environment = ["--no-project", "--isolated", "--python", ">=3.11", "--with-requirements", "requirements.txt"]
  const args = ["run", ...environment, "python", "-m", "unittest", "discover", "--start-directory", "tests"]
  const { code, stderr } = await start(process.env.CROSSHARNESS_UV ?? "uv", args, PYTHON).done
  expect(code, stderr).toBe(0)
  expect(stderr).toMatch(/Ran [1-9]\d* tests/)
})

test("trains through both stages, across a Ctrl-C and a kill, and reports three agents", async () => {
  const dir = tempDir({ "training.ts": TRAINING })
  const out = join(dir, "out")
  const args = ["train", "training.ts", "--out", "out"]
  const until = (holds: () => boolean, run: ReturnType<typeof startCli>) =>
    vi.waitUntil(
      () => {
        if (run.child.exitCode !== null) throw new Error(run.output.stderr)
        return holds()
      },
      { timeout: 800_000, interval: 50 },
    )

  const first = startCli(dir, ...args)
  await until(() => existsSync(join(out, "rl/checkpoints/checkpoint-1/complete")), first)
  expect(processesIn(out).length).toBeGreaterThan(0)
  first.child.kill("SIGINT")
  expect(await first.done).toMatchObject({ code: 130, stderr: expect.stringContaining("checkpoint of step 1 is kept") })
  expect(processesIn(out)).toEqual([])

  const second = startCli(dir, ...args)
  await until(() => processesIn(out).length >= 3, second)
  second.child.kill("SIGKILL")
  await vi.waitUntil(() => processesIn(out).length === 0, { timeout: 120_000 })

  const last = await cli(dir, ...args)
  expect(last.code, last.stderr).toBe(0)
  expect(last.stderr).toMatch(/SFT is already done[^]*GRPO resumes after step 1/)
  const { sft, grpo, agents } = JSON.parse(readFileSync(join(out, "report/training.json"), "utf8"))
  expect(sft.length).toBeGreaterThan(1)
  expect(grpo).toMatchObject([1, 2].map((update) => ({ update, episodes: 4, loss: expect.any(Number) })))
  // Only a policy that has moved, and was restored from its checkpoint, differs from its reference.
  expect([grpo[0].kl, grpo[1].kl > 0]).toEqual([0, grpo[0].flatGroups === 0])
  expect(agents).toMatchObject(
    ["base", "sft", "rl"].map((agent) => ({ agent, passWith: { n: 2 }, passWithout: { n: 2 } })),
  )
})
