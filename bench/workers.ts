/** Prints the figures behind docs/status.md, and fails if a check does: `node bench/workers.ts [tasks in each suite] [seed]`. */
import { chaos } from "../test/support/chaos.ts"
import { startPostgres } from "../test/support/postgres.ts"

const [tasks = 300, seed = 0] = process.argv.slice(2).map(Number)
if (!Number.isInteger(tasks) || tasks < 40 || !Number.isInteger(seed)) {
  throw new Error("expected a number of tasks from 40 up, and a whole number as the seed")
}

const postgres = await startPostgres({ fsync: true })
try {
  const design = {
    agents: 6,
    evolvers: 7,
    suites: 3,
    tasks,
    batch: 30,
    concurrency: 64,
    leaseSeconds: 10,
    latencyMs: 50,
    seed,
  }
  const { checks, logs, ...figures } = await chaos(postgres, design, console.log)
  console.log(figures)
  for (const [check, holds] of Object.entries(checks)) console.log(`${holds ? "ok    " : "FAILED"} ${check}`)
  if (Object.values(checks).includes(false)) {
    for (const [name, log] of Object.entries(logs)) console.error(`\n${name}:\n${log}`)
    process.exitCode = 1
  }
} finally {
  await postgres.remove()
}
