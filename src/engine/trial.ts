/** Takes one trial as far as it can go: its attempt, restarted if need be, and its grade. */
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { runTrial } from "../agent/loop.ts"
import { makeScene, type Scene } from "../agent/scene.ts"
import type { Setup } from "../agent/setup.ts"
import { skillFiles } from "../agent/skill-files.ts"
import type { Stage } from "../domain/environment.ts"
import { Outage, StoreError } from "../domain/errors.ts"
import { attemptKey, finishKey, gradeKey, graderCallsKey } from "../domain/keys.ts"
import type { Model } from "../domain/model.ts"
import type { Verifier } from "../domain/task.ts"
import type { Episode, Grade, Transcript } from "../domain/trial.ts"
import type { Study } from "../experiment/study.ts"
import { type ReadyModel, readyModel } from "../models/ready.ts"
import { HasFailedBefore, type Models } from "../models/service.ts"
import { Spending } from "../models/spending.ts"
import type { Setback } from "../store/records.ts"
import { Store } from "../store/store.ts"
import { verify } from "./grading.ts"
import { needsVerifier, type Outcome, ZERO } from "./outcome.ts"
import { isEditedSince, saveGrade } from "./stored.ts"
import { inTrialSpan } from "./trial-span.ts"

export type Engine = Models | Store | Spending

export interface Surroundings extends Pick<Stage, "session" | "stateDir"> {
  ready(model: Model): Promise<ReadyModel>
}

export function surroundingsOf(study: Study, session: Stage["session"]): Effect.Effect<Surroundings, never, Store> {
  const readied = new Map(study.models.map((ready) => [ready.model, Promise.resolve(ready)]))
  const ready = (model: Model): Promise<ReadyModel> =>
    readied.get(model) ?? readied.set(model, readyModel(model, session.baseDir)).get(model)!
  return Store.useSync(({ stateDir }) => ({ session, stateDir, ready }))
}

/** The endings that no higher limit changes. */
const FINAL: ReadonlyArray<Episode["ending"]> = ["answered", "no-answer", "lost"]

const UNRESTORABLE =
  "its verifier needs the world as the agent left it, which cannot be restored. Give the environment a new version to run the trial again or, if the verifier has changed, go back to the earlier one"

export const transcriptOf = Effect.fnUntraced(function* (
  trial: string,
): Effect.fn.Return<Transcript, StoreError, Store> {
  const transcript = yield* (yield* Store).transcripts.get(trial)
  return (
    transcript ?? (yield* new StoreError({ message: `The store is damaged: trial ${trial} has lost its transcript.` }))
  )
})

/** Null for a suite with no environment. */
export function sceneOf(
  { environment, harness, limits }: Setup,
  { task: { task }, trial, journal, episode }: Outcome,
  restarts: number,
  { session, stateDir }: Surroundings,
): Effect.Effect<Scene | null, never, Store | Spending | Scope> {
  if (environment === undefined) return Effect.succeed(null)
  const visible = { id: task.id, input: task.input, ...(task.context === undefined ? {} : { context: task.context }) }
  return makeScene(
    environment,
    {
      task: visible,
      key: attemptKey(journal, restarts),
      skills: skillFiles(harness),
      purpose: "trial",
      session,
      stateDir,
    },
    { limits, finishKey: finishKey(trial, restarts), cutAfter: episode?.actions },
  )
}

/** An outage becomes part of the outcome, so that it interrupts no other trial's paid call. */
export const advance = Effect.fnUntraced(function* (
  setup: Setup,
  verifier: Verifier,
  start: Outcome,
  surroundings: Surroundings,
): Effect.fn.Return<Outcome, StoreError, Engine> {
  const store = yield* Store
  const { allowed, open } = yield* Spending
  // Once spending has ended, no world is opened.
  if (allowed && !open && (start.episode === undefined || verifier.heavy)) return start
  const { trial, journal, grader, earlier } = start
  const { task } = start.task
  const key = gradeKey(trial, start.task.grading, grader.regrades)
  let outcome = start

  /** A model's being down must not hide that this task had an outage of its own, which the user may have skipped. */
  const setBack = Effect.fnUntraced(function* (cause: Omit<Setback, "rounds" | "code">, newRounds: number = 0) {
    const before = start.setback
    const code = outcome.episode && grader.code && { code: grader.code.id }
    const fresh = { ...cause, rounds: (before?.rounds ?? 0) + newRounds, ...code }
    const setback = cause.wholeModel && before?.wholeModel === false ? before : fresh
    yield* store.setbacks.put(outcome.episode === undefined ? trial : key, setback)
    outcome = { ...outcome, setback }
  })

  const grade = Effect.fnUntraced(function* ({ ending }: Episode, transcript: Transcript, scene: Scene | null) {
    // The round that gave an earlier grade has the verifier's stored replies.
    const round = (start.setback ?? (earlier && (yield* store.setbacks.get(key))))?.rounds ?? 0
    const { limits } = setup
    const owner = graderCallsKey(trial, grader.regrades)
    const result = yield* verify({
      verifier,
      task,
      trial: owner,
      transcript,
      ending,
      limits,
      round,
      scene,
      ...surroundings,
    })
    if ("unjudged" in result) {
      yield* setBack({ status: "unjudged", message: result.unjudged, wholeModel: false }, Number(!result.wasRefused))
      return false
    }
    outcome = { ...outcome, grade: yield* saveGrade(store, start, revise(result, start)) }
    return true
  })

  /** A world is kept for as long as a higher limit, on the agent or on the verifier, could need it. */
  const settle = ({ ending }: Episode, scene: Scene): Effect.Effect<void> =>
    Effect.suspend(() =>
      FINAL.includes(ending) && outcome.grade?.timedOutAt === undefined ? scene.settle : Effect.void,
    )

  const attempt = Effect.fnUntraced(function* (restarts: number) {
    const scene = yield* sceneOf(setup, start, restarts, surroundings)
    const attempted = yield* runTrial(setup, task, { journal, attempt: attemptKey(journal, restarts) }, scene)
    const episode = restarts === 0 ? attempted.episode : { ...attempted.episode, restarts }
    const isVerified = needsVerifier(episode, grader)
    const commit = Effect.gen(function* () {
      yield* store.transcripts.put(trial, attempted.transcript)
      yield* store.episodes.put(trial, episode)
      outcome = { ...outcome, episode, ...(!isVerified && { grade: ZERO }) }
    })
    // A world may not outlive its verifier, so a trial that has one can still restart until it has been graded once.
    if (scene === null) yield* commit
    const graded = !isVerified || (yield* grade(episode, attempted.transcript, scene))
    if (scene !== null && graded) yield* Effect.andThen(commit, settle(episode, scene))
  }, Effect.scoped)

  const attemptOrRestart = Effect.gen(function* () {
    const restarts = setup.environment === undefined ? 0 : ((yield* store.restarts.get(journal)) ?? 0)
    // A new attempt has no record to restore, so it cannot need a second restart.
    yield* Effect.catchTag(attempt(restarts), "Unrestorable", (error) =>
      error.restart
        ? Effect.andThen(store.restarts.put(journal, restarts + 1), attempt(restarts + 1))
        : Effect.fail(error),
    )
  })

  const regrade = Effect.fnUntraced(function* (episode: Episode) {
    const scene = yield* sceneOf(setup, start, episode.restarts ?? 0, surroundings)
    if ((yield* grade(episode, yield* transcriptOf(trial), scene)) && scene !== null) yield* settle(episode, scene)
  }, Effect.scoped)

  yield* (start.episode === undefined ? attemptOrRestart : regrade(start.episode)).pipe(
    Effect.provideService(HasFailedBefore, start.setback?.wholeModel === false),
    Effect.catchTag("Unrestorable", () => Effect.fail(new Outage({ message: UNRESTORABLE, wholeModel: false }))),
    Effect.catchTags({
      Outage: ({ message, wholeModel }) => setBack({ status: "outage", message, wholeModel }),
      NotRun: () => Effect.void,
    }),
  )
  return outcome
}, inTrialSpan)

/** Feedback may hold a time or an id. So where the verifier was not edited, a grade with the same score stays as it was. */
function revise(grade: Grade, outcome: Outcome): Grade {
  const { earlier } = outcome
  if (earlier === undefined) return grade
  const isEdited = isEditedSince(earlier, outcome)
  const saysMore = grade.feedback !== earlier.feedback || grade.details !== earlier.details
  return grade.score !== earlier.score || (isEdited && saysMore) ? { ...grade, revised: true } : earlier
}
