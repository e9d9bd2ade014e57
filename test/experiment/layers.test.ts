import { readdirSync, readFileSync, globSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { ROOT, start } from "../support/cli.ts"
import { tempDir } from "../support/world.ts"

it("has a lint rule that lets a folder import only from the rows above it", async () => {
  const config = readFileSync(join(ROOT, ".oxlintrc.json"), "utf8")
  const dir = tempDir({
    ".oxlintrc.json": config,
    "src/store/up.ts": 'export { a } from "../domain/a.ts"',
    "src/store/down.ts": 'export { a } from "../engine/a.ts"',
    "src/store/deep/across.ts": 'export { a } from "../../harness/a.ts"',
    "experiments/inside.ts": 'export { a } from "../src/index.ts"',
  })
  const { stdout } = await start(
    process.execPath,
    [join(ROOT, "node_modules/oxlint/bin/oxlint"), "--format", "json"],
    dir,
  ).done
  const files = JSON.parse(stdout).diagnostics.map(({ filename }: { filename: string }) => filename)
  expect(new Set(files)).toEqual(new Set(["src/store/down.ts", "src/store/deep/across.ts", "experiments/inside.ts"]))

  const folders = readdirSync(join(ROOT, "src")).filter((name) => !["cli", "index.ts"].includes(name))
  expect(folders.filter((folder) => !config.includes(`"src/${folder}/**"`))).toEqual([])
})

it("gives each exported type a name of its own", () => {
  const names = globSync("src/**/*.ts", { cwd: ROOT }).flatMap((file) =>
    [...readFileSync(join(ROOT, file), "utf8").matchAll(/^export (?:interface|type|class) (\w+)/gm)].map(
      ([, name]) => name,
    ),
  )
  expect(names.length).toBeGreaterThan(500)
  expect(names.filter((name, index) => names.indexOf(name) !== index)).toEqual([])
})
