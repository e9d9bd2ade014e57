/** OpenAI's models, and those of any server that speaks Chat Completions or Responses. */
import * as Schema from "effect/Schema"
import { type CommonOptions, type Declared, declareModel, type Provider } from "../declare.ts"
import { defined } from "./fields.ts"
import {
  addressOf,
  clientSchema,
  placeOf,
  type ReadyClient,
  remoteFields,
  type RemoteOptions,
  serveRemote,
  Temperature,
} from "./remote.ts"

const HOME = "https://api.openai.com/v1"
const EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"] as const
const OWNED = {
  chat: ["messages", "response_format", "n"],
  responses: ["input", "text.format", "store", "background", "previous_response_id", "conversation"],
}

/** An instance of the `openai` package's `OpenAI`, or of a subclass such as `AzureOpenAI`. */
export interface OpenAIClient extends ReadyClient {
  readonly chat: object
  readonly responses: object
}

export interface OpenAIOptions extends RemoteOptions {
  /** Defaults to `responses` on OpenAI's own endpoint, and to `chat` with a `baseUrl` or any other server's client. */
  readonly api?: "chat" | "responses" | undefined
  /** The reasoning effort. */
  readonly reasoning?: (typeof EFFORTS)[number] | undefined
  readonly temperature?: number | undefined
  /** A ready SDK client, in place of `baseUrl` and `apiKeyEnv`. */
  readonly client?: OpenAIClient | undefined
}

const provider: Provider<OpenAIOptions> = {
  factory: "models.openai",
  schema: Schema.Struct({
    ...remoteFields,
    api: Schema.optional(Schema.Literals(["chat", "responses"])),
    reasoning: Schema.optional(Schema.Literals(EFFORTS)),
    temperature: Schema.optional(Temperature),
    client: Schema.optional(clientSchema("chat", "a client of the openai package")),
  }),
  serve(id, options) {
    const { reasoning, temperature, maxTokens } = options
    const address = addressOf(placeOf("openai", id), options, HOME)
    const own = address.url === HOME
    const api = options.api ?? (own && options.baseUrl === undefined ? "responses" : "chat")
    return serveRemote(id, options, {
      provider: "openai",
      api,
      address,
      ownKeyEnv: own ? "OPENAI_API_KEY" : undefined,
      settings: { reasoning, temperature, maxTokens },
      fields: defined(
        api === "chat"
          ? { temperature, reasoning_effort: reasoning, [outputLimitField(id, address.url)]: maxTokens }
          : { temperature, reasoning: reasoning && { effort: reasoning }, max_output_tokens: maxTokens },
      ),
      owned: OWNED[api],
      connect: async (link) => (await import("./wire/openai.ts")).connect(link, api, options.client),
    })
  },
}

/**
 * OpenAI's reasoning models refuse `max_tokens`, also behind a gateway. Compatible servers all know it, while some
 * ignore `max_completion_tokens` without a word.
 */
function outputLimitField(id: string, url: string): string {
  const hosted = /\.(openai|azure)\.com$/.test(new URL(url).hostname)
  return hosted || /(^|\/)(o\d|gpt-([5-9]|\d\d(?!-turbo)))/.test(id) ? "max_completion_tokens" : "max_tokens"
}

/** A model on OpenAI's API, or with `baseUrl` on any compatible server. */
export function openai<const Id extends string, const Label extends string = Id>(
  id: Id,
  options?: OpenAIOptions & CommonOptions<Label>,
): Declared<NoInfer<Label>, OpenAIOptions> {
  return declareModel(provider, id, options)
}
