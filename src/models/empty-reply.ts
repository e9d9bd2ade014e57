/** Detects the empty replies that a failing gateway may send with status 200, though no model made them. */
import type { Reply } from "../domain/message.ts"
import type { Model } from "../domain/model.ts"

export const NO_REPLY = "the server sent an empty reply and counted no prompt tokens, so no model answered"

/** Whether a reply holds nothing, and nothing shows that a model read the prompt. A refusal says why it is empty. */
export function isHollow({ provider }: Model, { content, reasoning, toolCalls, finish, usage }: Reply): boolean {
  if (finish === "filtered" || finish === "overflow" || toolCalls.length > 0) return false
  if (content.trim() !== "" || reasoning?.trim()) return false
  // A user's own function throws when it has no reply, and need not count tokens.
  return usage === null ? provider !== "custom" : usage.input === 0
}
