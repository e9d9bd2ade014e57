// Bundles the command into dist/bundle/. Loading many small modules takes Node longer than running them.
import { readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { build } from "esbuild"
import { BUNDLE, sourceDigest, STAMP } from "../bin/builds.js"

const ROOT = fileURLToPath(new URL("..", import.meta.url))

/** The dependencies that an ordinary run loads, and all that import Effect, which must be one copy. */
const INLINED = /^(effect|@effect\/.*|openai|@anthropic-ai\/sdk|undici|vega|vega-lite|string-width|csv-stringify)$/

/** Inlined CommonJS needs a `require` for Node's own modules. */
const REQUIRE =
  'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);'

/** @returns {Promise<void>} */
export async function bundle() {
  const digest = sourceDigest()
  const { dependencies, optionalDependencies } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"))
  const external = Object.keys({ ...dependencies, ...optionalDependencies }).filter((name) => !INLINED.test(name))
  const { metafile } = await build({
    absWorkingDir: ROOT,
    entryPoints: ["src/index.ts", "src/cli/main.ts"],
    outdir: fileURLToPath(BUNDLE),
    // Every module then lies one folder below the entry point, where `importFile` looks for it.
    chunkNames: "chunks/[name]-[hash]",
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node22",
    minifyWhitespace: true,
    lineLimit: 200,
    legalComments: "none",
    // Vega tries to load canvas, and does without.
    external: [...external, "canvas"],
    banner: { js: REQUIRE },
    metafile: true,
    logLevel: "warning",
  })
  writeFileSync(new URL("LICENSES.txt", BUNDLE), licences(Object.keys(metafile.inputs)))
  writeFileSync(STAMP, digest)
}

/**
 * @param {ReadonlyArray<string>} inputs The paths of the bundled files.
 * @returns {string} The licence of each package among them.
 */
function licences(inputs) {
  const folders = new Set(inputs.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []))
  const notices = [...folders].sort().map((folder) => {
    const read = (/** @type {string} */ file) => readFileSync(join(ROOT, folder, file), "utf8").trim()
    const { name, version, license } = JSON.parse(read("package.json"))
    const texts = readdirSync(join(ROOT, folder)).filter((file) => /^(licen[cs]e|notice)(\.|$)/i.test(file))
    return [`# ${name} ${version} (${license})`, ...texts.map(read)].join("\n\n")
  })
  return `${notices.join("\n\n")}\n`
}
