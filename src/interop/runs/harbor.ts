/** Reads one trial's folder in a Harbor job. */
import { existsSync } from "node:fs"
import { readdir } from "node:fs/promises"
import { basename, join } from "node:path"
import * as Schema from "effect/Schema"
import { InputError } from "../../domain/errors.ts"
import type { Message } from "../../domain/message.ts"
import type { Spend } from "../../domain/results.ts"
import type { Ending } from "../../domain/trial.ts"
import { isEmptyFile } from "../../files/ownership.ts"
import { quote } from "../../files/text.ts"
import { Amount, decode, Extra, loose, readDocuments, type Source, sumOf, Text } from "./documents.ts"
import { runsInFile } from "./file.ts"
import { isoDate, type Run, transcriptOf, UNKNOWN_SPEND, withoutProvider } from "./run.ts"
import { distinct } from "./unknown.ts"

const Config = Schema.Struct({
  task: loose(Schema.Struct({ name: Text, path: Text })),
  agent: loose(Schema.Struct({ name: Text, model_name: Text })),
})
const phase = {
  agent_result: loose(
    Schema.Struct({ n_input_tokens: Amount, n_cache_tokens: Amount, n_output_tokens: Amount, cost_usd: Amount }),
  ),
  exception_info: loose(Schema.Struct({ exception_type: Schema.String })),
  agent_execution: loose(Schema.Struct({ started_at: Text, finished_at: Text })),
}
const TrialResult = Schema.Struct({
  ...phase,
  id: Text,
  task_name: Schema.String,
  trial_name: Text,
  started_at: Text,
  config: loose(Config),
  agent_info: loose(Schema.Struct({ name: Text, model_info: loose(Schema.Struct({ name: Text })) })),
  verifier_result: loose(Schema.Struct({ rewards: Extra })),
  step_results: loose(Schema.Array(Schema.Struct({ ...phase, step_name: Schema.String }))),
})
type TrialResult = typeof TrialResult.Type

/** The exceptions that are the agent's own doing. Harbor still grades such a trial, and dropping it would flatter. */
const LIMITS = new Map<string, Ending>([
  ["AgentTimeoutError", "time"],
  ["ContextWindowExceededError", "context"],
  ["ContextLengthExceededError", "context"],
  ["OutputTokenExceededError", "tokens"],
  ["OutputLengthExceededError", "tokens"],
  ["AgentSafetyRefusalError", "no-answer"],
  ["ContentPolicyViolationError", "no-answer"],
])
const OF_THE_VERIFIER = /Verifier|Reward|AddTests/

export interface HarborOptions extends Source {
  /** Which of a trial's rewards is its score. */
  readonly reward: string | undefined
}

/** The trial in a folder that holds the files `names`, or null if it is not a trial's. A job has a result.json too. */
export async function readHarborTrial(
  folder: string,
  names: ReadonlyArray<string>,
  options: HarborOptions,
): Promise<Run | null> {
  const hasLogs = names.includes("agent") || names.includes("steps")
  const read = async (name: string | undefined): Promise<Record<string, unknown>> => {
    if (name === undefined || !names.includes(name)) return {}
    const reading = readDocuments(join(folder, name), options)
    const file = await (hasLogs ? reading : reading.catch(() => null))
    return file?.documents[0]?.value ?? {}
  }
  const resultName = ["result.json", "results.json"].find((name) => names.includes(name))
  const written = await read(resultName)
  if ("task_name" in written) {
    const result = decode(TrialResult, written, join(folder, resultName!), "as the result of a Harbor trial")
    const run = await trialOf(folder, result, options)
    // Harbor may record no exception for a program that gave up on its API, and grade what little it had done.
    if (run.unscored === "outage" && exceptionsOf(result).length === 0) return run
    return { ...run, ...outcomeOf(result, options.reward), ending: endingOf(result) ?? run.ending }
  }
  const unfinished = await read("config.json")
  if (!("trial_name" in unfinished && "task" in unfinished)) return null
  const config = decode(Config, unfinished, join(folder, "config.json"), "as the settings of a Harbor trial")
  const task_name = config.task?.name ?? basename(config.task?.path ?? folder)
  const run = await trialOf(folder, { task_name, config }, options)
  return { ...run, unscored: "pending", remark: "the trial has no result.json yet" }
}

async function trialOf(folder: string, result: TrialResult, source: Source): Promise<Run> {
  const steps = (result.step_results ?? []).map(({ step_name }) => join(folder, "steps", basename(step_name), "agent"))
  const folders = steps.length > 0 ? steps : [join(folder, "agent")]
  const flaws: Array<string> = []
  const logs: Array<Run> = []
  for (const each of folders) logs.push(...(await logIn(each, source, flaws)))
  const messages = logs.reduce<ReadonlyArray<Message>>(continued, [])
  const failed = logs.find(({ unscored }) => unscored === "outage")
  const lists = logs.flatMap(({ listed }) => (listed === null ? [] : [listed]))
  const model = result.agent_info?.model_info?.name ?? result.config?.agent?.model_name ?? logs[0]?.model
  return {
    path: folder,
    format: "harbor",
    identity: result.id ?? result.trial_name ?? basename(folder),
    task: result.task_name,
    program: result.agent_info?.name ?? result.config?.agent?.name ?? logs[0]?.program ?? null,
    model: model ? withoutProvider(model) : null,
    servedBy: [...new Set(logs.flatMap(({ servedBy }) => servedBy))],
    transcript: messages.length === 0 ? null : transcriptOf(messages, logs[0]?.transcript?.opening),
    listed: lists.length === 0 ? null : [...new Set(lists.flat())],
    score: null,
    unscored: failed?.unscored ?? "missing",
    ending: logs.at(-1)?.ending ?? null,
    remark: failed?.remark ?? null,
    started: isoDate(result.started_at),
    spend: spendOf(result, logs.length === 1 ? logs[0]!.spend : UNKNOWN_SPEND),
    skillFolders: folders.flatMap((each) => [join(each, "sessions", "skills"), join(each, "skills")]),
    parts: [],
    flaws: [...new Set([...flaws, ...logs.flatMap((log) => log.flaws)])],
    unknown: distinct(logs.flatMap(({ unknown }) => unknown)),
  }
}

/** A step that resumed the agent's session starts with all that came before it. */
function continued(before: ReadonlyArray<Message>, { transcript }: Run): ReadonlyArray<Message> {
  const messages = transcript?.messages ?? []
  const repeats = before.every((message, i) => JSON.stringify(message) === JSON.stringify(messages[i]))
  return repeats ? messages : [...before, ...messages]
}

/** One run is logged up to three times. The trajectory has the task's prompt, and only the others have the catalogue and the end. */
async function logIn(folder: string, source: Source, flaws: Array<string>): Promise<ReadonlyArray<Run>> {
  const projects = join(folder, "sessions", "projects")
  const saved = (await readdir(projects, { recursive: true }).catch(() => [])).filter(
    (name) => name.endsWith(".jsonl") && !name.includes("subagents"),
  )
  const paths = [
    ...["trajectory.json", "claude-code.txt"].map((name) => join(folder, name)),
    ...saved.sort().map((name) => join(projects, name)),
  ]
  const logs: Array<Run> = []
  for (const path of paths.filter((each) => existsSync(each))) {
    const runs = await runsInFile(path, source).catch((thrown: unknown) => {
      if (!(thrown instanceof InputError)) throw thrown
      flaws.push(`A trial's ${basename(path)} could not be read: ${thrown.message.split(": ").slice(1).join(": ")}`)
      return null
    })
    if (runs?.length === 0 && !isEmptyFile(path))
      flaws.push(
        `A trial's ${path.startsWith(projects) ? "session log" : basename(path)} holds no known event, and was left out`,
      )
    logs.push(...(runs ?? []).filter(({ isFragment }) => !isFragment))
    if (logs[0]?.program !== "claude-code" ? logs.length > 0 : logs.some(({ listed }) => listed !== null)) break
  }
  const log = logs.find(({ transcript }) => transcript !== null)
  if (log === undefined) return logs.slice(0, 1)
  const { listed, unscored, ending, remark } = logs.find((each) => each.listed !== null) ?? log
  const unknown = logs.flatMap((each) => each.unknown)
  return [{ ...log, listed, unscored, ending, remark, flaws: logs.flatMap((each) => each.flaws), unknown }]
}

function exceptionsOf(result: TrialResult): ReadonlyArray<string> {
  return [result, ...(result.step_results ?? [])].flatMap(({ exception_info }) => exception_info?.exception_type ?? [])
}

function endingOf(result: TrialResult): Ending | undefined {
  return exceptionsOf(result).flatMap((type) => LIMITS.get(type) ?? [])[0]
}

function outcomeOf(result: TrialResult, key: string | undefined): Pick<Run, "score" | "unscored" | "remark"> {
  const exceptions = exceptionsOf(result)
  const fault = exceptions.find((type) => !LIMITS.has(type))
  if (fault !== undefined)
    return { score: null, unscored: OF_THE_VERIFIER.test(fault) ? "unjudged" : "outage", remark: fault.slice(0, 100) }
  const rewards = result.verifier_result?.rewards ?? {}
  const names = Object.keys(rewards)
  if (names.length === 0) return { score: null, unscored: "missing", remark: exceptions[0] ?? null }
  const name = key ?? (names.length === 1 ? names[0]! : "reward")
  const reward = names.includes(name) ? rewards[name] : undefined
  if (typeof reward === "number" && reward >= 0 && reward <= 1)
    return { score: reward, unscored: "missing", remark: exceptions[0] ?? null }
  const remark =
    reward === undefined
      ? `no reward is called ${quote(name)}; choose one of ${names.slice(0, 10).join(", ")} with --reward`
      : "the reward is not a number from 0 to 1"
  return { score: null, unscored: "unjudged", remark }
}

function spendOf(result: TrialResult, logged: Spend): Spend {
  const phases = result.agent_result || !result.step_results ? [result] : result.step_results
  const total = (part: keyof NonNullable<TrialResult["agent_result"]>): number | null =>
    sumOf(phases.map(({ agent_result }) => agent_result?.[part]))
  const [input, output, cachedInput] = [total("n_input_tokens"), total("n_output_tokens"), total("n_cache_tokens")]
  const seconds = phases
    .map(
      ({ agent_execution: span }) => (Date.parse(span?.finished_at ?? "") - Date.parse(span?.started_at ?? "")) / 1000,
    )
    .filter((each) => each >= 0)
  return {
    usd: total("cost_usd") ?? logged.usd,
    usage: !input || output === null ? logged.usage : { input, output, ...(cachedInput ? { cachedInput } : {}) },
    seconds: sumOf(seconds) ?? logged.seconds,
  }
}
