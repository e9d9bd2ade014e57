/** The shape that all of Evo-Harness's questions share. */
import type { JsonObject } from "../../../domain/json.ts"
import type { ModelRequest } from "../../../domain/message.ts"
import { listOf, object, text } from "../../../judge/shared/json-schema.ts"

export interface EvolverQuestion {
  readonly name: string
  readonly instructions: ReadonlyArray<string>
  /** By heading. Each entry is JSON on a line of its own, so that no text in it can pass for another. */
  readonly sections: Readonly<Record<string, ReadonlyArray<unknown>>>
  readonly reply: Readonly<Record<string, JsonObject>>
}

export function requestOf({ name, instructions, sections, reply }: EvolverQuestion): ModelRequest {
  const parts = Object.entries(sections).map(
    ([heading, entries]) => `${heading}:\n${entries.map((entry) => JSON.stringify(entry)).join("\n") || "none"}`,
  )
  return {
    messages: [
      { role: "system", content: instructions.join("\n\n") },
      { role: "user", content: parts.join("\n\n") },
    ],
    format: { kind: "json", name, schema: object(reply) },
  }
}

/** Under a `textLimit`, texts and lists are bounded, so that a weak model has to finish. Not every provider takes that. */
export function words(textLimit: number | null): JsonObject {
  return textLimit === null ? text : { ...text, maxLength: textLimit }
}

export function upTo(most: number, items: JsonObject, textLimit: number | null): JsonObject {
  return textLimit === null ? listOf(items) : { ...listOf(items), maxItems: most }
}
