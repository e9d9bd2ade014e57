import * as Schema from "effect/Schema"
import type { Environment } from "../../domain/environment.ts"
import { decodeOptions, Name, PositiveInt } from "../../domain/options.ts"
import type { Suite } from "../../domain/task.ts"
import { defineSuite } from "./suite.ts"
import { MOST_TASKS } from "./tasks.ts"

export interface StandInOptions {
  readonly name: string
  /** How many tasks the real suite has. */
  readonly tasks: number
  /** The turns that a trial usually takes. */
  readonly turns: number
  /** The usual size of a task's first prompt. */
  readonly promptTokens: number
  /** How to get the real suite. `run` stops with these words. */
  readonly instead: string
}

const Options = Schema.Struct({
  name: Name,
  tasks: PositiveInt.check(Schema.isLessThanOrEqualTo(MOST_TASKS)),
  turns: PositiveInt,
  promptTokens: PositiveInt.check(Schema.isLessThanOrEqualTo(1_000_000)),
  instead: Schema.NonEmptyString,
})

/** The size of a suite whose data is not here yet. `plan` prices it, and `run` refuses it. */
export function standIn(options: StandInOptions): Suite {
  const { name, tasks, turns, promptTokens, instead } = decodeOptions("suites.standIn", Options, options)
  const obstacle = `The suite "${name}" is a stand-in with no real task. ${instead}`
  const environment: Environment = {
    _tag: "Environment",
    name: "stand-in",
    version: "1",
    source: null,
    takesText: false,
    skillsPath: null,
    steps: turns + 1,
    identify: async () => null,
    tools: () => [],
    seconds: () => null,
    recovery: () => "none",
    obstacle: async () => obstacle,
    secrets: () => [],
    open: () => Promise.reject(new Error(obstacle)),
  }
  const listed = Array.from({ length: tasks }, (_, i) => ({
    id: String(i + 1),
    input: `${name} ${i + 1}`,
    expected: "none",
  }))
  return { ...defineSuite({ name, tasks: listed, system: "word".repeat(promptTokens), environment }), turns }
}
