import * as Schema from "effect/Schema"
import type { Environment } from "../../../domain/environment.ts"
import { decodeOptions } from "../../../domain/options.ts"
import { sharedFields, type SharedOptions, toolEnvironment } from "./environment.ts"
import { declareServers, type McpServer } from "./servers.ts"

const PLACE = "environments.mcp"

export interface McpOptions extends SharedOptions {
  /** By name. The agent sees each tool as `server_tool`. */
  readonly servers: Readonly<Record<string, McpServer>>
  /** The tools that agents may have. The default is all. A task's `context.tools` narrows them further. */
  readonly tools?: ReadonlyArray<string> | undefined
}

const Options = Schema.Struct({
  servers: Schema.Unknown,
  tools: Schema.optional(Schema.Array(Schema.String).check(Schema.isMinLength(1))),
  ...sharedFields,
})

/** Tools from MCP servers. Each trial gets its own stdio servers, HTTP sessions and working folder. */
export function mcp(options: McpOptions): Environment {
  const { servers, workdir = "/workspace", ...settings } = decodeOptions(PLACE, Options, options ?? {})
  return toolEnvironment(declareServers(servers, `${PLACE}: servers`), { ...settings, workdir }, PLACE).environment
}
