/** Whole matrices on a real model. It is far too small to pass, so these show that each trial is run and scored. */
import { execFileSync } from "node:child_process"
import { join } from "node:path"
import { expect, it } from "vitest"
import * as ch from "../../src/index.ts"
import { gameFile, GOALS } from "../suites/alfworld/kitchen.ts"
import { ROOT } from "../support/cli.ts"
import { lab } from "../support/lab.ts"
import { experimentOf, tempDir } from "../support/world.ts"

const model = ch.models.local("HuggingFaceTB/SmolLM2-135M-Instruct", {
  name: "135M",
  contextSize: 4096,
  maxTokens: 32,
  threads: 1,
})
const shared = process.env.CROSSHARNESS_SHARED

async function matrixOn(suite: ch.Suite, limit: number) {
  const strategy = ch.strategies.batch({ batchSize: 2, mode: "notes" })
  const experiment = experimentOf({
    agents: [model],
    evolvers: [model],
    suites: [suite],
    strategy,
    limits: { steps: 3 },
  })
  const { run, detail } = lab()
  const { scored, results, complete } = await run(experiment, { limit })
  expect([complete, scored.length, scored.every(({ score }) => score !== null)]).toEqual([true, 2 * limit, true])
  expect(results.updates.length).toBe(Math.ceil(limit / 2))
  return detail(experiment, scored[0]!.id)
}

it("runs through Harbor tasks under bubblewrap", async () => {
  const suite = ch.suites.harbor(join(ROOT, "test/fixtures/harbor"), { sandbox: "bubblewrap" })
  const { transcript } = await matrixOn(suite, 3)
  expect(transcript.messages.at(transcript.opening)).toMatchObject({ role: "assistant" })
})

it("runs through ALFWorld, on the published games if they are here", async () => {
  const own = Object.fromEntries(
    [1, 2, 3].map((n) => [`pick_and_place_simple-Pear-${n}/t/game.tw-pddl`, gameFile(GOALS.pick_and_place_simple)]),
  )
  const folder = tempDir(shared === undefined ? own : {})
  if (shared !== undefined) execFileSync("tar", ["xf", join(shared, "data/alfworld/games.tar.xz"), "-C", folder])
  const split = shared === undefined ? folder : join(folder, "json_2.1.1/valid_seen")
  const { transcript } = await matrixOn(ch.suites.alfworld(split), 3)
  expect(
    transcript.messages
      .slice(transcript.opening)
      .map(({ role }) => role)
      .join(" "),
  ).toMatch(/^(user )?(assistant user ?){3}$/)
})
