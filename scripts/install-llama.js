// Installs llama.cpp in a clone, for `npm start` and the type checker. Those who install the package add it if they want it.
import { execSync } from "node:child_process"
import { existsSync, readFileSync, realpathSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"

const folder = fileURLToPath(new URL("llama", import.meta.url))
const { npm_command: command, npm_config_cache: cache = "" } = process.env
/** @type {(path: string) => { version?: string, dependencies?: Record<string, string> }} */
const manifest = (path) => (existsSync(join(folder, path)) ? JSON.parse(readFileSync(join(folder, path), "utf8")) : {})

// npm builds a package from git in a copy under its cache.
const isClone =
  command !== "pack" && command !== "publish" && !(existsSync(cache) && folder.startsWith(realpathSync(cache)))
const wanted = manifest("package.json").dependencies?.["node-llama-cpp"]

if (isClone && manifest("node_modules/node-llama-cpp/package.json").version !== wanted) {
  try {
    execSync("npm ci --prefix . --ignore-scripts --no-audit --no-fund", { cwd: folder, stdio: "inherit" })
  } catch {
    console.error("llama.cpp could not be installed, so only embedded models will not run.")
  }
}
