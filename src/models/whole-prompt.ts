/** Asks on behalf of a judge, a grader or an evolver, whose reply is worthless if the server cut its prompt. */
import * as Effect from "effect/Effect"
import { callKey } from "../domain/keys.ts"
import type { ModelRequest } from "../domain/message.ts"
import type { Answer } from "../store/records.ts"
import type { ResolvedModel } from "./resolved.ts"
import type { CallError, ModelsShape } from "./service.ts"
import { detectPromptTruncation } from "./truncation.ts"

/**
 * As `models.ask`, but a reply to a prompt that was cut comes back as an overflow. A low count alone does not show a
 * cut, since some servers count only what they had not cached. So the prompt is sent once more, with a first line that
 * no cache holds, and only a second low count is taken as a cut.
 */
export const askWhole = Effect.fnUntraced(function* (
  models: ModelsShape,
  model: ResolvedModel,
  key: string,
  request: ModelRequest,
): Effect.fn.Return<Answer, CallError> {
  const answer = yield* models.ask(model, key, request)
  const { reply, bill } = answer
  if (reply.finish === "overflow" || detectPromptTruncation(request.messages, reply.usage) !== "cut") return answer
  const messages = request.messages.map((each, i) => (i === 0 ? { ...each, content: `${key}\n${each.content}` } : each))
  const uncached = { ...request, messages }
  const { reply: again } = yield* models.ask(model, callKey(key, "uncached", model.key, uncached), uncached)
  // A server that refuses a longer prompt does not cut.
  if (again.finish === "overflow" || detectPromptTruncation(messages, again.usage) === "whole") return answer
  return {
    bill,
    reply: { content: "", toolCalls: [], finish: "overflow", usage: reply.usage, servedBy: reply.servedBy },
  }
})
