/** Runs one call of a suite's tool, so that its side effect happens at most once however the run ends. */
import * as Effect from "effect/Effect"
import { messageOf, Outage, ToolError, ToolOutage } from "../domain/errors.ts"
import type { JsonObject } from "../domain/json.ts"
import type { Task, Tool } from "../domain/task.ts"
import type { CallError } from "../models/service.ts"
import { Spending } from "../models/spending.ts"
import { startStopwatch, withinSeconds } from "../models/stopwatch.ts"
import type { ToolRun } from "../store/records.ts"
import { Store } from "../store/store.ts"

const LONGEST_RESULT = 200_000
const UNKNOWN_EFFECT =
  "It is not replayable, so it will not run again. If the agent is at fault, throw a ToolError; if running it twice is harmless, declare it replayable"

/** `started` means that the call began in an earlier run, may not run again, and left no result. */
export type ToolOutcome = Exclude<ToolRun, { state: "not-done" | "threw" }>

export interface ToolUse {
  readonly key: string
  readonly tool: Tool
  readonly args: JsonObject
  readonly task: Task
  readonly secondsLeft: number
}

export const callTool = Effect.fnUntraced(function* (
  use: ToolUse,
): Effect.fn.Return<ToolOutcome, CallError, Store | Spending> {
  const { key, tool, task } = use
  const { tool_runs: runs } = yield* Store
  const spending = yield* Spending
  const stored = yield* runs.get(key)
  const outage = (thrown: unknown): Outage =>
    new Outage({ message: spending.redact(`tool ${tool.name}: ${messageOf(thrown)}`), wholeModel: false })
  if (stored?.state === "done" || stored?.state === "timed-out") return stored
  if (stored?.state === "started" && !tool.replayable) return stored
  // This stays an outage. Tools mostly throw on an agent's mistakes, so dropping such trials would raise its pass rate.
  if (stored?.state === "threw" && !tool.replayable) return yield* outage(`${stored.message}. ${UNKNOWN_EFFECT}`)

  const done = (content: string, isError: boolean, seconds: number): ToolOutcome => ({
    state: "done",
    content: clip(spending.redact(content)),
    isError,
    seconds,
  })
  const commit = (outcome: ToolOutcome) => Effect.as(runs.put(key, outcome), outcome)

  const checked = yield* Effect.tryPromise({ try: () => tool.check(use.args), catch: outage })
  if ("problem" in checked) return yield* commit(done(`Error: ${checked.problem}`, true, 0))

  const run = Effect.gen(function* () {
    if (!tool.replayable) yield* runs.put(key, { state: "started" })
    let elapsed = startStopwatch()
    const context = {
      task: { id: task.id, input: task.input, ...(task.context === undefined ? {} : { context: task.context }) },
      callId: key,
    }
    const result = Effect.tryPromise({
      try: (signal) => {
        // A tool that blocks, as execSync does, looks to the stopwatch like a sleeping machine.
        const before = performance.now()
        const running = tool.run(checked.value, { ...structuredClone(context), signal })
        elapsed = startStopwatch((performance.now() - before) / 1000)
        return running
      },
      catch: (thrown) => ({ thrown }),
    }).pipe(
      Effect.map((content) => done(content, false, elapsed())),
      Effect.catch(({ thrown }): Effect.Effect<ToolOutcome, CallError> => {
        if (thrown instanceof ToolError) return Effect.succeed(done(`Error: ${thrown.message}`, true, elapsed()))
        if (thrown instanceof ToolOutage)
          return Effect.andThen(runs.put(key, { state: "not-done" }), Effect.fail(outage(thrown)))
        const message = spending.redact(messageOf(thrown))
        const advice = tool.replayable ? "If the agent is at fault, throw a ToolError" : UNKNOWN_EFFECT
        return Effect.andThen(runs.put(key, { state: "threw", message }), Effect.fail(outage(`${message}. ${advice}`)))
      }),
    )
    const outcome = yield* withinSeconds(result, () => elapsed(), use.secondsLeft)
    return yield* commit(outcome ?? { state: "timed-out", seconds: elapsed() })
  })
  return yield* spending.slot(run)
})

export function clip(content: string): string {
  if (content.length <= LONGEST_RESULT) return content
  return `${content.slice(0, LONGEST_RESULT)}\n[${content.length - LONGEST_RESULT} more characters were left out]`
}
