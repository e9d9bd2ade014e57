/** A disk that really fills: a small tmpfs, in a mount namespace that ends with the test. */
import { execFileSync, spawnSync } from "node:child_process"
import { chmodSync } from "node:fs"
import { join } from "node:path"
import { expect, it, onTestFinished, vi } from "vitest"
import { BIN, start } from "../support/cli.ts"
import { startPostgres } from "../support/postgres.ts"
import { startServer } from "../support/server.ts"
import { makeTasks, readCsv, rightAnswer, tempDir } from "../support/world.ts"

const TASKS = 60
const CONCURRENCY = 4
const canMount = spawnSync("unshare", ["--mount", "true"]).status === 0

async function smallDisk() {
  const path = tempDir()
  const script = `mount -t tmpfs -o size=40m,mode=777 tmpfs "$0" && echo mounted && exec sleep 900`
  const { child, output } = start("unshare", ["--mount", "sh", "-c", script, path], "/")
  await vi.waitUntil(() => output.stdout !== "", 30_000)
  const enter = ["nsenter", "--mount", "--target", String(child.pid)]
  const shell = (command: string) => execFileSync(enter[0]!, [...enter.slice(1), "sh", "-c", command, path])
  return {
    path,
    enter,
    shell,
    fill: () => shell('cat /dev/zero > "$0/ballast" 2> /dev/null; true'),
    free: () => shell('rm "$0/ballast"'),
  }
}

async function onPostgres({ path, enter, shell }: Awaited<ReturnType<typeof smallDisk>>) {
  const postgres = await startPostgres({ enter })
  onTestFinished(() => postgres.remove())
  chmodSync(path, 0o755)
  shell('mkdir "$0/space" && chown nobody "$0/space"')
  await postgres.psql("postgres", `CREATE TABLESPACE small LOCATION '${path}/space'`)
  return (await postgres.database("TABLESPACE small")).url
}

it.runIf(canMount).each(["SQLite", "PostgreSQL"])(
  "says that the disk of %s is full, and loses nothing committed",
  async (kind) => {
    const disk = await smallDisk()
    const store = kind === "SQLite" ? join(disk.path, "store.db") : await onPostgres(disk)
    const server = await startServer(({ request }) => {
      if (server.received.length === TASKS / 3) disk.fill()
      return `${rightAnswer(request)} ${crypto.getRandomValues(Buffer.alloc(8000)).toString("hex")}`
    })
    const dir = tempDir({
      "experiment.ts": `
      import { defineExperiment, defineMatrix, defineSuite, models, verifiers } from "crossharness"
      export default defineExperiment({
        name: "study",
        matrix: defineMatrix({ agents: [models.openai("a", { baseUrl: "${server.url}", apiKeyEnv: "KEY" })], evolvers: [] }),
        suites: [defineSuite({ name: "quiz", tasks: ${JSON.stringify(makeTasks(TASKS))}, verifier: verifiers.contains() })],
        concurrency: ${CONCURRENCY},
      })`,
    })
    const args = [process.execPath, BIN, "run", join(dir, "experiment.ts"), "--store", store, "--out", join(dir, "out")]
    const run = () => start(disk.enter[0]!, [...disk.enter.slice(1), ...args], dir, { KEY: "dummy" }).done

    const error =
      /\nError: Cannot use the store .*disk is full; what was committed is kept, so free some space and run again\.\n$/
    expect(await run()).toMatchObject({ code: 1, stderr: expect.stringMatching(error) })
    expect(server.received.length).toBeLessThan(TASKS)
    disk.free()
    expect(await run()).toMatchObject({ code: 0 })
    expect(readCsv(join(dir, "out/trials.csv")).filter(({ score }) => score === "1")).toHaveLength(TASKS)
    expect(server.received.length).toBeLessThanOrEqual(TASKS + CONCURRENCY)
  },
)
