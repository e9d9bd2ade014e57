import { onTestFinished } from "vitest"
import type { Environment, VisibleTask } from "../../../src/domain/environment.ts"
import type { JsonObject } from "../../../src/domain/json.ts"

export const TASK: VisibleTask = { id: "t", input: "Go" }

/** Opens a world of an environment that has been identified. It is closed when the test ends. */
export async function enter(environment: Environment, task = TASK, actions = 0) {
  const { signal } = new AbortController()
  const session = { baseDir: "", signal, notice() {}, progress() {} }
  const stage = { task, key: "k", actions, skills: new Map(), purpose: "trial" as const, stateDir: "", session }
  const world = await environment.open(stage)
  onTestFinished(() => world.close(false))
  const call = (name: string, args: JsonObject = {}) => world.act({ kind: "tool", name, args }, signal)
  return {
    world,
    call,
    text: async (name: string, args: JsonObject = {}) => (await call(name, args)).content,
    finish: async () => JSON.parse((await world.act({ kind: "finish" }, signal)).content),
  }
}
