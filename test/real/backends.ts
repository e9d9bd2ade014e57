import { test } from "vitest"
import { sandboxObstacle } from "../../src/sandbox/open.ts"

const named = process.env["CROSSHARNESS_TEST_DOCKER"]

/** A real Docker or Podman is used only if CROSSHARNESS_TEST_DOCKER is set. */
export const engines = named ? [named === "podman" ? ("podman" as const) : ("docker" as const)] : []

/** Those of `wanted` that work here, and the engine. In CI all must work. */
export async function backendsOf<Name extends "host" | "bubblewrap">(...wanted: Name[]) {
  const working: Array<Name | "docker" | "podman"> = []
  for (const backend of [...wanted, ...engines]) {
    const obstacle = await sandboxObstacle(backend)
    if (obstacle === null) working.push(backend)
    else if (process.env["CI"] || backend === engines[0]) throw new Error(obstacle)
    else test.skip(obstacle, () => {})
  }
  return working
}
