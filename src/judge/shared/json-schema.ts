/** JSON Schemas in the subset that every provider's strict mode takes. */
import type { JsonObject } from "../../domain/json.ts"

export const text: JsonObject = { type: "string" }

export function object(properties: Readonly<Record<string, JsonObject>>): JsonObject {
  return { type: "object", properties, required: Object.keys(properties), additionalProperties: false }
}

export function oneOf(values: ReadonlyArray<string> | ReadonlyArray<number>): JsonObject {
  return { type: typeof values[0] === "string" ? "string" : "integer", enum: values }
}

export function orNull(schema: JsonObject): JsonObject {
  return { anyOf: [schema, { type: "null" }] }
}

export function listOf(items: JsonObject): JsonObject {
  return { type: "array", items }
}
