// The three forms that the command can run from: the bundle, the plain build, and in a checkout the source.
import { createHash } from "node:crypto"
import { existsSync, readdirSync, readFileSync } from "node:fs"
import module from "node:module"
import { join } from "node:path"

const SOURCE = new URL("../src/", import.meta.url)
const PLAIN = new URL("../dist/", import.meta.url)
export const BUNDLE = new URL("bundle/", PLAIN)
/** Holds `sourceDigest()` as it was when the bundle was made. */
export const STAMP = new URL("source.sha1", BUNDLE)

/** @returns {string} The digest of all that a checkout's bundle is made from. */
export function sourceDigest() {
  const hash = createHash("sha1").update(readFileSync(new URL("../package.json", import.meta.url)))
  const files = readdirSync(SOURCE, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile())
  for (const path of files.map(({ parentPath, name }) => join(parentPath, name)).sort()) hash.update(readFileSync(path))
  return hash.digest("hex")
}

/**
 * The bundle starts in a third of the time. A checkout uses it only while it matches the source, so that it never hides
 * an edit. It has its own copy of Effect, so a script that may bring Effects of its own does not use it.
 * @param {string | undefined} command
 * @returns {(name: string) => string} The URL of a module, from its path under src/ without the extension.
 */
export function chooseBuild(command) {
  const isCheckout = existsSync(new URL("cli/main.ts", SOURCE))
  const wanted = command !== "exec" && !process.env.CROSSHARNESS_DEBUG && existsSync(STAMP)
  if (wanted && (!isCheckout || readFileSync(STAMP, "utf8") === sourceDigest())) {
    return (name) => new URL(`${name}.js`, BUNDLE).href
  }
  return (name) => (isCheckout ? new URL(`${name}.ts`, SOURCE) : new URL(`${name}.js`, PLAIN)).href
}

/**
 * Node resolves "crossharness" to the plain build. A user's file must get the copy that is running, or the errors that
 * it throws would be of other classes than those that are caught.
 * @param {string} running The URL of the running entry point.
 * @returns {void}
 */
export function shareLibrary(running) {
  const plain = new URL("index.js", PLAIN).href
  if (running === plain) return
  module.registerHooks({
    resolve(specifier, context, next) {
      const resolved = next(specifier, context)
      return resolved.url === plain ? { url: running } : resolved
    },
  })
}
