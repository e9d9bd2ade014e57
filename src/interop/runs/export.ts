/** Writes trials as ATIF 1.7, one file each, beside a bundle of all else that their report is made from. */
import { randomUUID } from "node:crypto"
import { mkdir, readdir, rename, rm, writeFile } from "node:fs/promises"
import { basename, dirname, join, resolve } from "node:path"
import { InputError } from "../../domain/errors.ts"
import type { Files } from "../../domain/files.ts"
import { digest, parseJson } from "../../domain/json.ts"
import type { AssistantMessage, Message, ToolCall } from "../../domain/message.ts"
import type { Records, Results, TrialDetail, TrialRow } from "../../domain/results.ts"
import { firstLoads } from "../../domain/skill-use.ts"
import type { Transcript } from "../../domain/trial.ts"
import { atFile, codeOf } from "../../files/text.ts"
import { type BundleMeta, writeBundle } from "../bundle.ts"
import { isObject } from "./documents.ts"
import { type OwnTrial, STUDY_FILE } from "./own.ts"
import { bodyIn } from "./shelf.ts"

const VERSION = "ATIF-v1.7"
const OUR_FILE = /-[0-9a-f]{12}\.json$/
/** Parsers refuse JSON that is nested much deeper. */
const DEEPEST_ARGUMENTS = 64

type Fields = Readonly<Record<string, unknown>>

/** Gives how many trajectories it wrote. Until all are written, an earlier export in `folder` stays. */
export async function writeAtif(records: Records, folder: string, meta: BundleMeta): Promise<number> {
  await checkReplaceable(folder)
  const target = resolve(folder)
  const draft = join(dirname(target), `.${basename(target).slice(0, 50)}.${randomUUID()}.partial`)
  await atFile(folder, mkdir(draft, { recursive: true }))
  try {
    let written = 0
    let harness: readonly [id: string | null, files: Files | null] = [null, null]
    for (const [id, rows] of Map.groupBy(records.results.trials, (row) => row.id)) {
      const detail = id === null ? null : await records.trial(id)
      if (detail === null || detail.transcript.messages.length === 0) continue
      const [row] = rows as [TrialRow]
      if (row.harness !== harness[0])
        harness = [row.harness, row.harness === null ? null : await records.harness(row.harness)]
      const trajectory = trajectoryOf(records.results, rows as [TrialRow], detail, harness[1], meta)
      await atFile(folder, writeFile(join(draft, fileOf(row)), `${JSON.stringify(trajectory, wellFormed, 2)}\n`))
      written++
    }
    if (written === 0)
      throw new InputError({
        message: "these results hold no transcript to export. Name an experiment that has run, or a bundle",
      })
    await writeBundle({ ...records, trial: async () => null }, join(draft, STUDY_FILE), meta)
    await checkReplaceable(folder)
    // The folder itself stays, since it may be the working one.
    await atFile(folder, mkdir(folder, { recursive: true }))
    const names = new Set([STUDY_FILE, ...(await readdir(draft))])
    for (const name of names) await atFile(folder, rename(join(draft, name), join(folder, name)))
    for (const name of await readdir(folder))
      if (OUR_FILE.test(name) && !names.has(name)) await atFile(folder, rm(join(folder, name)))
    return written
  } finally {
    await rm(draft, { recursive: true, force: true })
  }
}

async function checkReplaceable(folder: string): Promise<void> {
  const names = await readdir(folder).catch((thrown: unknown): Promise<ReadonlyArray<string>> | [] =>
    codeOf(thrown) === "ENOENT" ? [] : atFile(folder, Promise.reject(thrown)),
  )
  const isExport =
    names.includes(STUDY_FILE) &&
    names.every((name) => name === STUDY_FILE || name.startsWith(".") || OUR_FILE.test(name))
  if (names.length > 0 && !isExport)
    throw InputError.at(folder, "this folder holds other files than an earlier export's. Name a new or an empty one")
}

function fileOf({ id, agent, evolver, task, replicate }: TrialRow): string {
  const plain = (name: string): string =>
    name
      .replace(/[^A-Za-z0-9_]+/g, "-")
      .replace(/^-|-$/g, "")
      .slice(0, 50) || "x"
  return `${[agent, evolver, task].map(plain).join(".")}.r${replicate}-${digest(id).slice(0, 12)}.json`
}

/** Half of a surrogate pair, as at the end of a text that was cut, is refused by strict parsers. */
function wellFormed(_key: string, value: unknown): unknown {
  return typeof value === "string" ? value.toWellFormed() : value
}

function trajectoryOf(
  results: Results,
  rows: OwnTrial["rows"],
  { transcript, events, ...verdicts }: TrialDetail,
  harness: Files | null,
  meta: BundleMeta,
): Fields {
  const [{ id, agent, task, score, servedBy, spend }] = rows
  const { messages: _messages, ...aboutTranscript } = transcript
  const skills = [...firstLoads(events).keys()].flatMap((name) => {
    const body = bodyIn(harness, name)
    return body === null ? [] : [{ name, body }]
  })
  const judged = results.judge !== null && rows.some(({ adherence }) => adherence !== null) && { judge: results.judge }
  const own: OwnTrial = {
    experiment: results.name,
    rows,
    transcript: aboutTranscript,
    events,
    skills,
    ...verdicts,
    ...judged,
  }
  const steps = stepsOf(transcript)
  const whole = (count: number | undefined): number | undefined => count && Math.round(count)
  return {
    schema_version: VERSION,
    session_id: id,
    trajectory_id: id,
    agent: {
      name: "crossharness",
      version: meta.versions.crossharness ?? "unknown",
      model_name: results.models.find(({ name }) => name === agent)?.id ?? servedBy[0] ?? agent,
    },
    steps,
    final_metrics: {
      total_prompt_tokens: whole(spend.usage?.input),
      total_completion_tokens: whole(spend.usage?.output),
      total_cached_tokens: whole(spend.usage?.cachedInput),
      total_cost_usd: spend.usd ?? undefined,
      total_steps: steps.length,
    },
    extra: { task_name: task, reward: score, crossharness: own },
  }
}

/** A tool's result is part of the step before it. */
function stepsOf({ messages, opening }: Transcript): ReadonlyArray<Fields> {
  const steps: Array<{ fields: Fields; calls: ReadonlyArray<ToolCall>; results: Array<Fields> }> = []
  for (const [index, message] of messages.entries()) {
    if (message.role === "assistant") {
      steps.push({ fields: replyOf(message, index < opening), calls: message.toolCalls ?? [], results: [] })
    } else if (message.role !== "tool") {
      steps.push({ fields: { source: message.role, message: message.content }, calls: [], results: [] })
    } else {
      if (steps.length === 0) steps.push({ fields: { source: "system", message: "" }, calls: [], results: [] })
      steps.at(-1)!.results.push(resultOf(message, steps.at(-1)!.calls))
    }
  }
  return steps.map(({ fields, results }, i) => ({
    step_id: i + 1,
    ...fields,
    ...(results.length > 0 && { observation: { results } }),
  }))
}

/** A reply in the task's own input was not this agent's work. */
function replyOf({ content, reasoning, toolCalls }: AssistantMessage, isGiven: boolean): Fields {
  return {
    source: "agent",
    message: content,
    reasoning_content: reasoning,
    tool_calls: toolCalls?.map(callOf),
    ...(isGiven && { is_copied_context: true }),
  }
}

/** ATIF takes only an object as arguments, so what the model wrote is kept wherever it is another text. */
function callOf({ id, name, arguments: written }: ToolCall): Fields {
  const parsed = parseJson(written)
  const given = isObject(parsed) && isShallow(parsed, DEEPEST_ARGUMENTS) ? parsed : {}
  const extra = JSON.stringify(given) === written ? undefined : { written_arguments: written }
  return { tool_call_id: id, function_name: name, arguments: given, extra }
}

function isShallow(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null) return true
  return levels > 0 && Object.entries(value).every(([key, inner]) => key.isWellFormed() && isShallow(inner, levels - 1))
}

function resultOf(
  { callId, name, content, isError }: Extract<Message, { role: "tool" }>,
  calls: ReadonlyArray<ToolCall>,
): Fields {
  const isOfStep = calls.find(({ id }) => id === callId)?.name === name
  const extra = { ...(!isOfStep && { call_id: callId, tool_name: name }), ...(isError && { is_error: true }) }
  return {
    source_call_id: isOfStep ? callId : undefined,
    content,
    extra: Object.keys(extra).length > 0 ? extra : undefined,
  }
}
