/**
 * One attempt's dealings with its environment. Actions are answered from the store as far as it goes. The world is
 * opened only for the first one that is not there, and is then brought to where the record left it.
 */
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { Action, Environment, Observation, Stage, World } from "../domain/environment.ts"
import { messageOf, Outage } from "../domain/errors.ts"
import { actionKey } from "../domain/keys.ts"
import type { CallError } from "../models/service.ts"
import { Spending } from "../models/spending.ts"
import { startStopwatch, withinSeconds } from "../models/stopwatch.ts"
import type { ActionRun } from "../store/records.ts"
import { Store } from "../store/store.ts"
import { clip } from "./tool-call.ts"

/** The world cannot be brought back. `restart` says whether beginning the trial again is safe. */
export class Unrestorable extends Data.TaggedError("Unrestorable")<{ readonly restart: boolean }> {}

type Done = ActionRun & { readonly state: "done" }

export interface Scene {
  act(
    action: Action,
    secondsLeft: number,
  ): Effect.Effect<Exclude<ActionRun, { state: "started" }>, CallError | Unrestorable>
  /** The world after every recorded action. */
  readonly world: Effect.Effect<World, CallError | Unrestorable>
  /** Says that no later run will need this world. */
  readonly settle: Effect.Effect<void>
}

export const makeScene = Effect.fnUntraced(function* (
  environment: Environment,
  stage: Omit<Stage, "actions">,
): Effect.fn.Return<Scene, never, Store | Spending | Scope> {
  const { actions } = yield* Store
  const spending = yield* Spending
  const recovery = environment.recovery(stage.task)
  const recorded: Array<Done> = []
  let open: World | undefined
  let resumable = true
  yield* Effect.addFinalizer(() => Effect.promise(async () => open?.close(resumable).catch(() => {})))

  const outage = (thrown: unknown): Outage =>
    new Outage({ message: spending.redact(`${environment.name}: ${messageOf(thrown)}`), wholeModel: false })
  const unrestorable = Effect.suspend(() => {
    resumable = false
    return Effect.fail(new Unrestorable({ restart: recovery !== "none" }))
  })

  const perform = (world: World, action: Action): Effect.Effect<Observation, Outage> =>
    Effect.tryPromise({ try: (signal) => world.act(action, signal), catch: outage }).pipe(
      Effect.map(({ content, isError = false, done = false, skillsRead = [] }) => {
        const clean = spending.redact(content)
        return { content: action.kind === "finish" ? clean : clip(clean), isError, done, skillsRead }
      }),
    )

  const restore = Effect.gen(function* () {
    if (open !== undefined) return open
    yield* spending.slot(Effect.void)
    const world = yield* Effect.tryPromise({
      try: async (signal) => {
        const session = { ...stage.session, signal }
        const opened = await environment.open({ ...stage, session, actions: recorded.length })
        if (signal.aborted) await opened.close(true)
        return (open = opened)
      },
      catch: outage,
    })
    if (world.restored && recorded.length > 0) return world
    // Doing `start` again is always safe.
    if (recorded.length > 1 && recovery !== "replay") return yield* unrestorable
    for (const { action, observation } of recorded) {
      const again = yield* spending.slot(perform(world, action as Action))
      if (again.content !== observation.content) return yield* unrestorable
    }
    return world
  })

  const act = Effect.fnUntraced(function* (action: Action, secondsLeft: number) {
    const key = actionKey(stage.key, recorded.length)
    const live = Effect.fnUntraced(function* (world: World) {
      const isAgents = action.kind === "tool" || action.kind === "text"
      if (isAgents && recovery !== "replay") yield* actions.put(key, { state: "started" })
      const elapsed = startStopwatch()
      const observation = yield* withinSeconds(perform(world, action), elapsed, secondsLeft)
      const run: ActionRun =
        observation === undefined
          ? { state: "timed-out", seconds: elapsed() }
          : { state: "done", action, observation, seconds: elapsed() }
      return yield* Effect.as(actions.put(key, run), run)
    })
    const run = (yield* actions.get(key)) ?? (yield* spending.slot(live(yield* restore)))
    if (run.state === "started") return yield* unrestorable
    if (run.state === "done") recorded.push(run)
    return run
  })

  const world = Effect.gen(function* () {
    for (;;) {
      const run = yield* actions.get(actionKey(stage.key, recorded.length))
      if (run?.state !== "done") return yield* restore
      recorded.push(run)
    }
  })

  return { act, world, settle: Effect.sync(() => void (resumable = false)) }
})
