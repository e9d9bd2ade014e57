import { createRequire } from "node:module"
import type * as Diff from "diff"
import type * as Yaml from "yaml"

// Synchronous callers cannot `await import()`, and most commands need neither library.
const require = createRequire(import.meta.url)

export function yamlLibrary(): typeof Yaml {
  return require("yaml") as typeof Yaml
}

export function diffLibrary(): typeof Diff {
  return require("diff") as typeof Diff
}
