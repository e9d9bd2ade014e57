// Builds dist/ from nothing. npm runs this on install, on pack, and when the package is installed from git.
import { rmSync } from "node:fs"
import { fileURLToPath } from "node:url"
import { handOver } from "../bin/modern-node.js"
import { bundle } from "./bundle.js"

/** @type {(path: string) => string} */
const fromRoot = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url))

rmSync(fromRoot("dist"), { recursive: true, force: true })
await bundle()
handOver([fromRoot("node_modules/typescript/bin/tsc"), "-p", fromRoot("tsconfig.build.json")])
