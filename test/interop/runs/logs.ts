/** Writes other tools' logs, and reads them without making a report. */
import { join } from "node:path"
import { onTestFinished } from "vitest"
import { type ReadOptions, readRuns } from "../../../src/interop/runs/import.ts"
import { Spool } from "../../../src/interop/runs/spool.ts"
import { skillText, tempDir } from "../../support/world.ts"

export const BODY =
  "# Method\n\nAlways end with (checked).\nCount the rows twice before you answer.\nName the source of every figure."
export const METHOD = skillText("method", BODY)

type Event = Record<string, unknown>
let serial = 0

export const reply = (...content: Event[]): Event => ({
  type: "assistant",
  message: { id: `msg-${serial++}`, model: "big-1", role: "assistant", content },
})
export const says = (text: string) => reply({ type: "text", text })
export const told = (text: string): Event => ({
  type: "user",
  message: { role: "user", content: [{ type: "text", text }] },
})

export function uses(name: string, input: object, content: string, is_error = false): Event[] {
  const id = `call-${serial++}`
  const result = { type: "tool_result", tool_use_id: id, content, is_error }
  return [reply({ type: "tool_use", id, name, input }), { type: "user", message: { role: "user", content: [result] } }]
}

export const loads = (skill: string, body = BODY) => [
  ...uses("Skill", { skill, args: "go" }, `Launching skill: ${skill}`),
  told(`Base directory for this skill: /home/skills/${skill}\n\n${body}\n\nARGUMENTS: go`),
]

export const lines = (events: unknown[]) => events.map((event) => `${JSON.stringify(event)}\n`).join("")

export function stream(events: Event[], { skills = ["method"], result = {} as Event | null } = {}) {
  const session_id = `session-${serial++}`
  const init = { type: "system", subtype: "init", model: "big-1", skills: ["debug", "simplify", ...skills] }
  const end = result && { type: "result", subtype: "success", total_cost_usd: 0.25, duration_ms: 1500, ...result }
  return lines([init, ...events, ...(end ? [end] : [])].map((event) => ({ ...event, session_id })))
}

export const user = (message: string): Event => ({ source: "user", message })
export const agent = (message: string, output?: string): Event => ({
  source: "agent",
  message,
  ...(output !== undefined && { observation: { results: [{ content: output }] } }),
})
export const acts = (function_name: string, given: object, content: string): Event => ({
  source: "agent",
  message: "",
  tool_calls: [{ tool_call_id: "c", function_name, arguments: given }],
  observation: { results: [{ source_call_id: "c", content }] },
})

export const trajectory = (steps: Event[], rest: Event = {}) => ({
  schema_version: "ATIF-v1.7",
  agent: { name: "terminus-2", version: "1", model_name: "maker/big-1" },
  steps: steps.map((step, i) => ({ step_id: i + 1, ...step })),
  ...rest,
})
export const atif = (steps: Event[], rest: Event = {}) => JSON.stringify(trajectory(steps, rest), null, 2)

export const CATALOGUE =
  "Do it.\n<available_skills>\n<skill>\n<name>method</name>\n<location>/skills/method/SKILL.md</location>\n</skill>\n</available_skills>"

/** The files of a Harbor trial. */
export function trial(folder: string, task: string, reward: number | null, steps: Event[] | null, rest: Event = {}) {
  const result = {
    task_name: task,
    trial_name: folder,
    agent_info: { name: "terminus-2", version: "1", model_info: { name: "big-1", provider: "maker" } },
    verifier_result: reward === null ? null : { rewards: { reward } },
    exception_info: null,
    ...rest,
  }
  return {
    [`${folder}/result.json`]: JSON.stringify(result, null, 4),
    ...(steps && { [`${folder}/agent/trajectory.json`]: atif(steps) }),
  }
}

export async function readPath(path: string, options: Partial<ReadOptions> = {}) {
  const spool = await Spool.open()
  onTestFinished(() => spool.close())
  const none = { name: undefined, manifest: undefined, reward: undefined, threshold: undefined }
  const defaults = { ...none, defaultName: "runs", baseline: [], arms: {}, skills: [], ignoreSkills: [], except: [] }
  const read = await readRuns(path, spool, { ...defaults, ...options }, new AbortController().signal)
  const { results } = read.records
  const rows = results.trials
  const detail = async (index = 0) => (await read.records.trial(rows[index]!.id!))!
  return { ...read, results, rows, row: rows[0]!, detail, warnings: results.warnings.join("\n") }
}

/** Reads `files`, or the one that `only` names. Paths in the options are among the files. */
export function read(files: Record<string, string>, options: Partial<ReadOptions> & { only?: string } = {}) {
  const dir = tempDir(files)
  return readPath(join(dir, options.only ?? ""), {
    ...options,
    manifest: options.manifest && join(dir, options.manifest),
    skills: (options.skills ?? []).map((folder) => join(dir, folder)),
  })
}
