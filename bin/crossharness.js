#!/usr/bin/env node
import module from "node:module"
import { fileURLToPath } from "node:url"
import { chooseBuild, shareLibrary } from "./builds.js"
import { heapFlags, restartWith } from "./heap.js"
import { dieWithLauncher, handOver, isModern } from "./modern-node.js"

const args = process.argv.slice(2)

if (isModern()) {
  restartWith(heapFlags(args))
  dieWithLauncher()
  module.enableCompileCache()
  hideExperimentalWarnings()
  const urlOf = chooseBuild(args[0])
  shareLibrary(urlOf("index"))
  await import(urlOf("cli/main"))
} else {
  handOver([...heapFlags(args), fileURLToPath(import.meta.url), ...args], { tied: true })
}

/**
 * Node 22 warns about `node:sqlite` and type stripping, which is nothing that a user can act on.
 * @returns {void}
 */
function hideExperimentalWarnings() {
  const listeners = process.listeners("warning")
  process.removeAllListeners("warning")
  process.on("warning", (warning) => {
    if (warning.name !== "ExperimentalWarning") for (const listener of listeners) listener(warning)
  })
}
