/** Anthropic's models, and those of any server that speaks its Messages API. */
import * as Schema from "effect/Schema"
import { InputError } from "../../domain/errors.ts"
import type { JsonObject } from "../../domain/json.ts"
import { type CommonOptions, type Declared, declareModel, type Provider } from "../declare.ts"
import { isObject } from "./fields.ts"
import {
  addressOf,
  clientSchema,
  placeOf,
  type ReadyClient,
  remoteFields,
  type RemoteOptions,
  serveRemote,
} from "./remote.ts"

const HOME = "https://api.anthropic.com"
const EFFORTS = ["none", "low", "medium", "high", "xhigh", "max"] as const
const SMALLEST_BUDGET = 1024
/** The API demands an output limit. These defaults are part of a model's identity. */
const ANSWER_TOKENS = 8192
const REASONING_AND_ANSWER_TOKENS = 32_000
/** What a cache write costs, as a multiple of plain input. */
const WRITE_RATES = { fiveMinutes: 1.25, oneHour: 2 }

/** An instance of `@anthropic-ai/sdk`'s `Anthropic`, or of its Bedrock, Vertex or Foundry counterpart. */
export interface AnthropicClient extends ReadyClient {
  readonly messages: object
}

export interface AnthropicOptions extends RemoteOptions {
  /** An effort for adaptive thinking, `none` to turn thinking off, or a budget in tokens for models that take one. */
  readonly reasoning?: (typeof EFFORTS)[number] | number | undefined
  /** Whether to set prompt-cache breakpoints. Default true. No part of the model's identity. */
  readonly cache?: boolean | undefined
  /** The Messages API has no such setting. */
  readonly temperature?: never
  /** A ready SDK client, in place of `baseUrl` and `apiKeyEnv`. */
  readonly client?: AnthropicClient | undefined
}

const provider: Provider<AnthropicOptions> = {
  factory: "models.anthropic",
  schema: Schema.Struct({
    ...remoteFields,
    reasoning: Schema.optional(
      Schema.Union([Schema.Literals(EFFORTS), Schema.Int.check(Schema.isGreaterThanOrEqualTo(SMALLEST_BUDGET))]),
    ),
    cache: Schema.optional(Schema.Boolean),
    client: Schema.optional(clientSchema("messages", "a client of the @anthropic-ai/sdk package")),
  }),
  serve(id, options) {
    const place = placeOf("anthropic", id)
    const { reasoning } = options
    const maxTokens = options.maxTokens ?? defaultMaxTokens(reasoning)
    if (typeof reasoning === "number" && reasoning >= maxTokens) {
      throw InputError.at(place, "maxTokens includes the reasoning budget, so it must be larger than reasoning")
    }
    const address = addressOf(place, options, HOME, /\/v1$/)
    // A user's own mark may have another lifetime, and the API restricts how lifetimes mix.
    const ownMark = isObject(options.extraBody?.cache_control)
    if (ownMark && options.cache !== undefined)
      throw InputError.at(place, "set cache or extraBody.cache_control, not both")
    const wire = { hosted: address.url === HOME, cache: options.cache ?? !ownMark }
    const served = serveRemote(id, options, {
      provider: "anthropic",
      api: "messages",
      address,
      ownKeyEnv: address.url === HOME ? "ANTHROPIC_API_KEY" : undefined,
      settings: { reasoning, maxTokens },
      fields: { max_tokens: maxTokens, ...thinkingFields(reasoning) },
      owned: ["messages", "system", "output_config.format"],
      connect: async (link) => (await import("./wire/anthropic.ts")).connect(link, options.client, wire),
    })
    // The price list's rate for a write is that of the five-minute cache.
    return cachesForAnHour(options) ? { ...served, listedBy: undefined } : served
  },
  price(given, options) {
    const rate = cachesForAnHour(options) ? WRITE_RATES.oneHour : WRITE_RATES.fiveMinutes
    return { ...given, cacheWrite: given.cacheWrite ?? given.input * rate }
  },
}

function cachesForAnHour({ extraBody }: AnthropicOptions): boolean {
  return isObject(extraBody?.cache_control) && extraBody.cache_control.ttl === "1h"
}

function defaultMaxTokens(reasoning: AnthropicOptions["reasoning"]): number {
  if (typeof reasoning === "number") return reasoning + ANSWER_TOKENS
  return reasoning === undefined || reasoning === "none" ? ANSWER_TOKENS : REASONING_AND_ANSWER_TOKENS
}

function thinkingFields(reasoning: AnthropicOptions["reasoning"]): JsonObject {
  if (reasoning === undefined) return {}
  if (reasoning === "none") return { thinking: { type: "disabled" } }
  if (typeof reasoning === "number") return { thinking: { type: "enabled", budget_tokens: reasoning } }
  return { thinking: { type: "adaptive" }, output_config: { effort: reasoning } }
}

/** A model on Anthropic's API, or with `baseUrl` on any compatible server. */
export function anthropic<const Id extends string, const Label extends string = Id>(
  id: Id,
  options?: AnthropicOptions & CommonOptions<Label>,
): Declared<NoInfer<Label>, AnthropicOptions> {
  return declareModel(provider, id, options)
}
