import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import * as ch from "../../../src/index.ts"
import { alfworld, type AlfworldOptions } from "../../../src/suites/benchmarks/alfworld/alfworld.ts"
import { refusal, scratch } from "../../files/scratch.ts"
import { lab } from "../../support/lab.ts"
import { scripted, turnOf } from "../../support/world.ts"
import { gameFile, GOALS, splitOf } from "./kitchen.ts"
import { scoreOf, signal, stageOf } from "./play.ts"

const SIMPLE = "seen/pick_and_place_simple-Pear-1/seen_1/game.tw-pddl"

describe("suites.alfworld", () => {
  it("keeps the games that pass the official filter, and groups them by split", async () => {
    const goal = GOALS.pick_and_place_simple
    const folder = scratch({
      ...splitOf("seen"),
      ...splitOf("train"),
      "seen/pick_and_place_simple-PearSliced-1/t/game.tw-pddl": gameFile(goal),
      "seen/pick_and_place_with_movable_recep-Pear-1/t/game.tw-pddl": gameFile(goal),
      "seen/pick_and_place_simple-Pear-2/t/game.tw-pddl": gameFile(goal, { solvable: false }),
      "seen/pick_and_place_simple-Pear-3/t/game.tw-pddl": gameFile(goal, { solvable: undefined }),
      "seen/pick_and_place_simple-Pear-4/t/traj_data.json": "{}",
    })
    const tasks = await alfworld("seen").load(folder)
    expect(tasks.map(({ topic }) => topic)).toEqual(Object.keys(GOALS).sort())
    const both = await alfworld(["train", "seen"], { types: ["look_at_obj_in_light"] }).load(folder)
    expect(both.map(({ id, group }) => [id, group])).toEqual([
      ["look_at_obj_in_light-Pear-1/train_1", "train"],
      ["look_at_obj_in_light-Pear-1/seen_1", "seen"],
    ])
  })

  it("gives the same tasks wherever the files are, with nothing hidden in them", async () => {
    const tasks = await alfworld("seen").load(scratch(splitOf("seen")))
    expect(await alfworld(".").load(scratch(splitOf("seen")))).toEqual(tasks)
    expect(tasks[0]!.input).toMatch(/a sinkbasin 1\.\n\nYour task is to: tidy the "kitchen"\.$/)
    expect(JSON.stringify(tasks)).not.toMatch(/SPOILER|pear \d|knife/)
    expect(new Set(tasks.map(({ context }) => JSON.stringify(context))).size).toBe(6)
  })

  it("scores 1 with the oracle and 0 with nothing done", async () => {
    const suite = alfworld("seen", { dialect: "put-in-on" })
    for (const task of await suite.load(scratch(splitOf("seen")))) {
      expect([await scoreOf(suite, task, suite.oracle!(task)), await scoreOf(suite, task, null)]).toEqual([1, 0])
    }
  })

  it("is played to a win in the agent loop, and its settings are part of a trial's key", async () => {
    const place = lab(splitOf("seen"))
    const commands = ["go to bench 1", "take pear 1 from bench 1", "go to drawer 1", "move pear 1 to drawer 1"]
    const agent = scripted(
      "a",
      (request) => `Hm.\n<action>${commands[turnOf(request) - 1] ?? "look"}</action> Then on.`,
    )
    const play = async (options: AlfworldOptions) => {
      const suites = [alfworld(join(place.dir, "seen"), { types: ["pick_and_place_simple"], ...options })]
      const experiment = ch.defineExperiment({
        name: "kitchen",
        matrix: ch.defineMatrix({ agents: [agent], evolvers: [] }),
        suites,
      })
      const [row] = (await place.run(experiment)).scored
      const said = (await place.detail(experiment, row!.id)).transcript.messages.filter(({ role }) => role === "user")
      return {
        outcome: [row!.status, row!.turns],
        listed: said.map(({ content }) => content.includes("Legal commands")),
      }
    }
    expect(await play({})).toEqual({ outcome: ["passed", 4], listed: [false, true, true, true, true, false] })
    expect(await play({ legalCommands: "hidden" })).toEqual({ outcome: ["passed", 4], listed: Array(5).fill(false) })
    expect((await play({ dialect: "put-in-on" })).outcome).toEqual(["limit", 50])
  })

  it("will not play a file that changed after it was loaded", async () => {
    const folder = scratch({ [SIMPLE]: gameFile(GOALS.pick_and_place_simple) })
    const suite = alfworld("seen")
    const [task] = await suite.load(folder)
    writeFileSync(join(folder, SIMPLE), gameFile(GOALS.pick_two_obj_and_place))
    const world = await suite.environment!.open(stageOf(task!))
    expect(await refusal(world.act({ kind: "start" }, signal))).toContain("changed during the run")
  })

  it.each([
    [{}, "seen: no such file or folder"],
    [{ "seen/notes.txt": "" }, "seen: there is no game.tw-pddl here"],
    [{ [SIMPLE]: "{" }, `${SIMPLE}: expected an ALFWorld game`],
    [{ [SIMPLE]: gameFile(GOALS.pick_and_place_simple, { grammar: "" }) }, "the grammar has no sentence"],
    [{ [SIMPLE]: gameFile(GOALS.pick_and_place_simple, { solvable: false }) }, "no game here is solvable"],
  ])("refuses a bad folder: %#", async (files, message) => {
    expect(await refusal(alfworld("seen").load(scratch(files)))).toContain(message)
  })

  it("refuses bad options", async () => {
    expect(await refusal(() => alfworld([]))).toContain("expected the path")
    expect(await refusal(() => alfworld("x", { dialect: "old" } as never))).toContain("put-in-on")
    expect(await refusal(() => alfworld("x", { legalCommand: "shown" } as never))).toContain(
      'did you mean "legalCommands"',
    )
  })
})
