/** Reads 2,000 streams of about 90 kB, beside parsing their lines and doing nothing else. */
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { importRuns } from "../src/index.ts"

const RUNS = 2000
const folder = mkdtempSync(join(tmpdir(), "crossharness-bench-"))

function streamOf(run: number): string {
  const turn = (n: number, name: string, input: object, content: string): ReadonlyArray<object> => [
    {
      type: "assistant",
      message: { id: `m${n}`, model: "m", content: [{ type: "tool_use", id: `c${n}`, name, input }] },
    },
    { type: "user", message: { content: [{ type: "tool_result", tool_use_id: `c${n}`, content }] } },
  ]
  const events = [
    { type: "system", subtype: "init", skills: ["method"] },
    ...turn(0, "Skill", { skill: "method" }, "Launching skill: method"),
    ...Array.from({ length: 20 }, (_, n) =>
      turn(n + 1, "Bash", { command: "ls" }, `file ${run} ${n}\n`.repeat(340)),
    ).flat(),
    { type: "result", subtype: "success" },
  ]
  return events.map((event) => JSON.stringify({ ...event, session_id: `s${run}` })).join("\n")
}

async function cpuSeconds(work: () => unknown): Promise<number> {
  const before = process.cpuUsage()
  await work()
  const { user, system } = process.cpuUsage(before)
  return (user + system) / 1e6
}

try {
  let bytes = 0
  for (let run = 0; run < RUNS; run++) {
    const text = streamOf(run)
    bytes += text.length
    writeFileSync(join(folder, `${run}.jsonl`), text)
  }
  const parsing = await cpuSeconds(() => {
    for (const name of readdirSync(folder))
      for (const line of readFileSync(join(folder, name), "utf8").split("\n")) JSON.parse(line)
  })
  let heap = 0
  const watch = setInterval(() => (heap = Math.max(heap, process.memoryUsage().heapUsed)), 20)
  const importing = await cpuSeconds(() => importRuns(folder, { out: join(folder, "report") }))
  clearInterval(watch)
  const megabytes = (size: number): string => `${Math.round(size / 2 ** 20)} MB`
  console.log(`${RUNS} runs, ${megabytes(bytes)}: ${importing.toFixed(1)} s of CPU with the report and the bundle`)
  console.log(`${(importing / parsing).toFixed(1)} times parsing alone; the heap peaked at ${megabytes(heap)}`)
} finally {
  rmSync(folder, { recursive: true, force: true })
}
