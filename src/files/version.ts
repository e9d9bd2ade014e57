import { createRequire } from "node:module"

export function packageVersion(): string {
  return (createRequire(import.meta.url)("crossharness/package.json") as { readonly version: string }).version
}
