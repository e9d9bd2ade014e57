/** Sends Chat Completions and Responses requests through the `openai` package. */
import OpenAI from "openai"
import type { JsonObject } from "../../../domain/json.ts"
import type { Connection } from "../../../domain/model.ts"
import type { OpenAIClient } from "../openai.ts"
import type { Link } from "../remote.ts"
import { chat } from "./chat.ts"
import { exchangeFetch } from "./http.ts"
import { responses } from "./responses.ts"
import { connection, throughOwn, throughReady } from "./transport.ts"

export function connect(link: Link, api: "chat" | "responses", ready: OpenAIClient | undefined): Connection {
  const client = (ready as OpenAI | undefined) ?? makeClient(link)
  const call = async (body: JsonObject, options: OpenAI.RequestOptions): Promise<{ response: Response }> => {
    const sent =
      api === "chat"
        ? client.chat.completions.create(body as unknown as OpenAI.ChatCompletionCreateParamsStreaming, options)
        : client.responses.create(body as unknown as OpenAI.Responses.ResponseCreateParamsStreaming, options)
    return { response: await sent.asResponse() }
  }
  const through = ready === undefined ? throughOwn : throughReady
  return connection(link, api === "chat" ? chat : responses, through(link, call))
}

/** Every option that the SDK would otherwise read from the environment is given. */
function makeClient(link: Link): OpenAI {
  const client = new OpenAI({
    baseURL: link.url,
    defaultQuery: link.query,
    apiKey: link.key ?? "never sent",
    adminAPIKey: null,
    organization: null,
    project: null,
    webhookSecret: null,
    logLevel: "off",
    fetch: exchangeFetch,
  })
  // No option stops the constructor from adding OPENAI_CUSTOM_HEADERS, so its result is replaced.
  client["_options"].defaultHeaders = link.key === undefined ? { authorization: null } : {}
  return client
}
