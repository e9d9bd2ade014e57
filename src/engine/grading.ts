import * as Effect from "effect/Effect"
import type { Scene, Unrestorable } from "../agent/scene.ts"
import { messageOf, Outage } from "../domain/errors.ts"
import { callKey } from "../domain/keys.ts"
import type { Message, ModelRequest, Reply } from "../domain/message.ts"
import type { Model, Session } from "../domain/model.ts"
import type { Task, Verdict, Verifier } from "../domain/task.ts"
import type { Grade, Transcript } from "../domain/trial.ts"
import { type ReadyModel } from "../models/ready.ts"
import { type CallError, Models } from "../models/service.ts"
import { Spending } from "../models/spending.ts"
import { askWhole } from "../models/whole-prompt.ts"
import { bridge } from "../models/bridge.ts"

export interface Submission {
  readonly verifier: Verifier
  readonly task: Task
  readonly trial: string
  readonly transcript: Transcript
  /** How often the verifier has been unable to judge this answer. A new round asks its models afresh. */
  readonly round: number
  readonly scene: Scene | null
  readonly session: Session
  ready(model: Model): Promise<ReadyModel>
}

/** Runs a verifier on a stored answer. A verifier that throws is an outage, and never a score. */
export const verify = Effect.fnUntraced(function* (
  submission: Submission,
): Effect.fn.Return<Grade | { readonly unjudged: string }, CallError | Unrestorable, Models | Spending> {
  const { verifier, task, trial, transcript, round, scene } = submission
  const models = yield* Models
  const spending = yield* Spending
  const bills = new Map<string, Grade["bills"][number]>()

  const ended = yield* bridge<Verdict, CallError | Unrestorable, never>((call, signal) =>
    verifier.verify({
      task,
      answer: transcript.answer ?? "",
      transcript: transcript.messages.map(withoutReasoning),
      signal,
      session: { ...submission.session, signal },
      ...(scene === null ? {} : { result: transcript.result ?? "", world: () => call(scene.world) }),
      ask: async (model: Model, asked: string | ModelRequest): Promise<Reply> => {
        const request: ModelRequest =
          typeof asked === "string" ? { messages: [{ role: "user", content: asked }] } : asked
        const ready = await submission.ready(model)
        const key = callKey(trial, `grade ${round}`, ready.key, request)
        const { reply, bill } = await call(askWhole(models, ready, key, request))
        bills.set(key, { model: ready.key, bill })
        return reply
      },
    }),
  )
  if ("thrown" in ended) {
    const message = spending.redact(`verifier ${verifier.name}: ${messageOf(ended.thrown)}`)
    return yield* new Outage({ message, wholeModel: false })
  }
  const feedback = spending.redact(ended.value.feedback ?? "")
  const details = spending.redact(ended.value.details ?? "")
  if (ended.value.score === null) return { unjudged: `verifier ${verifier.name}: ${feedback || "it gave no score"}` }
  return { score: ended.value.score, feedback, details, bills: [...bills.values()] }
})

function withoutReasoning(message: Message): Message {
  if (message.role !== "assistant") return message
  const { reasoning: _reasoning, native: _native, ...visible } = message
  return visible
}
