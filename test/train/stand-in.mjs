// Stands in for uv and the trainer: it speaks the protocol, leaves the same files, and computes no gradient.
import { spawn } from "node:child_process"
import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"

if (process.argv[2] === "--version") process.exit(0)
const job = JSON.parse(readFileSync(process.argv.at(-1), "utf8"))
const { CROSSHARNESS_TRAIN_PORT: port, CROSSHARNESS_TRAIN_TOKEN: token, MISHAP = "" } = process.env
const keep = (name, value) => appendFileSync(join(job.folder, name), `${JSON.stringify(value)}\n`)

async function post(route, body) {
  const headers = { authorization: `Bearer ${token}` }
  const response = await fetch(`http://127.0.0.1:${port}/${route}`, {
    method: "POST",
    headers,
    body: JSON.stringify(body),
  })
  return response.json()
}

/** Even episodes recall and then search where they are told. Odd ones talk nonsense. */
function sample({ id, turns }) {
  const thing = /Find the (\w+)/.exec(turns[1].content)[1]
  const place = new RegExp(`- ${thing}: (\\w+)`).exec(turns.at(-1).content)?.[1]
  const text = id % 2 ? "dance" : place ? `search ${place}` : `recall [where ${thing}]`
  return { id, text, tokens: [id, turns.length], promptTokens: 100, finish: "stop" }
}

const steps = job.updates ?? 2
for (let step = 1; step <= steps; step++) {
  const checkpoint = join(job.folder, "checkpoints", `checkpoint-${step}`)
  if (existsSync(checkpoint)) continue
  const meets = (mishap) => MISHAP === `${mishap} ${job.stage} ${step}`
  if (job.stage === "grpo") {
    let round = await post("begin", { update: step - 1, weights: `after ${step - 1}` })
    if (meets("vanish")) process.kill(process.pid, "SIGKILL")
    while (round.requests) {
      keep("requests.jsonl", round.requests)
      round = await post("reply", { samples: round.requests.map(sample) })
    }
    keep("episodes.jsonl", round.episodes)
  }
  if (meets("crash") || meets("hang")) {
    const worker = spawn(process.execPath, ["-e", "setInterval(() => {}, 1000)"], { stdio: "ignore" })
    keep("pids.jsonl", [process.pid, worker.pid])
    console.error("out of memory")
    if (meets("crash")) process.exit(7)
    await post("notice", { message: "hanging" })
    await new Promise(() => {})
  }
  await post("step", { step, steps, loss: 1 / step, kl: null, cpuSeconds: 0 })
  mkdirSync(checkpoint, { recursive: true })
  writeFileSync(join(checkpoint, "complete"), "")
}
mkdirSync(join(job.folder, "model"))
for (const name of ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"])
  writeFileSync(join(job.folder, "model", name), JSON.stringify({ stage: job.stage }))
await post("done", { cpuSeconds: 0 })
