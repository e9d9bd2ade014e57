/** Tasks in the Harbor format, such as SkillsBench and Terminal-Bench 2. */
import { basename, resolve } from "node:path"
import * as Schema from "effect/Schema"
import type { Oracle, Stage, VisibleTask } from "../../domain/environment.ts"
import { InputError } from "../../domain/errors.ts"
import { digest } from "../../domain/json.ts"
import { decodeOptions, Name, Positive } from "../../domain/options.ts"
import type { Grading, Suite, Task, Verdict } from "../../domain/task.ts"
import { quote } from "../../files/text.ts"
import type { BackendName, SandboxSpec } from "../../sandbox/sandbox.ts"
import { SandboxChoice, sandboxOf, shellEnvironment } from "../shell.ts"
import { settingsFields, type SuiteSettings, withSettings } from "../suite.ts"
import { checkTasks, type TaskOptions } from "../tasks.ts"
import { builtIn } from "../verifier.ts"
import { findTasks, type Selection, selectionFields } from "./find.ts"
import { specOf } from "./image.ts"
import { makeLogFolders, runSolution, runVerifier } from "./scripts.ts"
import { hasNetwork, solutionFetches, unmetNeeds } from "./support.ts"
import { type HarborTask, readTask } from "./task.ts"
import { verdictOf } from "./verdict.ts"

/** Harbor's default. */
const VERIFIER_SECONDS = 600
/** For a solution whose task sets no limit on the agent. */
const SOLUTION_SECONDS = 3600
const STEPS = 100

export interface HarborOptions extends Selection, Pick<SuiteSettings, "system" | "threshold"> {
  /** The default is the folder's name. */
  readonly name?: string | undefined
  /** The default is the first of Docker, Podman and bubblewrap that works. */
  readonly sandbox?: Exclude<BackendName, "host"> | undefined
  /** For every task. By default the network is on only in tasks that ask for it. */
  readonly network?: boolean | undefined
  /** Multiplies the tasks' time limits, for a slow model or machine. The default is 1. */
  readonly timeScale?: number | undefined
  /** Leaves out the tasks that need what crossharness does not give. By default each is an outage. */
  readonly skipUnsupported?: boolean | undefined
  /** The key of reward.json that is the score. The default is its only key, or else `reward`. */
  readonly reward?: string | undefined
  /** The encoding of a file that is not UTF-8, such as "windows-1252". */
  readonly encoding?: string | undefined
}

const Options = Schema.Struct({
  name: Schema.optional(Name),
  ...selectionFields,
  sandbox: SandboxChoice,
  network: Schema.optional(Schema.Boolean),
  timeScale: Schema.optional(Positive),
  skipUnsupported: Schema.optional(Schema.Boolean),
  reward: Schema.optional(Schema.NonEmptyString),
  encoding: Schema.optional(Schema.String),
  system: settingsFields.system,
  threshold: settingsFields.threshold,
})

/** `path` is a task's folder or a folder of them, relative to the experiment's file. */
export function harbor(path: string, options: HarborOptions = {}): Suite {
  if (typeof path !== "string" || path === "")
    throw InputError.at("suites.harbor", "expected the path of a folder of tasks")
  const place = `suites.harbor(${JSON.stringify(path)})`
  const { sandbox, network, timeScale = 1, skipUnsupported = false, reward } = decodeOptions(place, Options, options)
  if (sandbox === "host")
    throw InputError.at(place, "sandbox: a task is built as an image, so it cannot run on the host")
  // Taken from the path as written, so that the name does not depend on where the command is run.
  const { name = decodeOptions(`${place}: name`, Name, basename(resolve("/harbor", path)) || "harbor") } = options
  const loaded = new Map<string, HarborTask>()

  function find({ id }: VisibleTask): HarborTask {
    const task = loaded.get(id)
    if (task === undefined) throw new Error(`${place} has not loaded a task ${quote(id)}`)
    return task
  }

  function secondsOf({ config }: HarborTask): number | null {
    return config.agent?.timeout_sec ? config.agent.timeout_sec * timeScale : null
  }

  function spec(stage: Stage): SandboxSpec {
    const task = find(stage.task)
    const unmet = unmetNeeds(task, network)
    if (unmet.length > 0) {
      const fix = 'Leave it out with "exclude" or "skipUnsupported"'
      throw new Error(`the task ${quote(task.id)} is not supported, as it needs ${unmet.join(", and ")}. ${fix}`)
    }
    if (!hasNetwork(task, network) && solutionFetches(task)) {
      stage.session.notice(
        `The solution of ${quote(task.id)} installs or downloads things, but its agents have no network`,
      )
    }
    return specOf(task, stage.purpose)
  }

  async function verify({ task: graded, world, signal }: Grading): Promise<Verdict> {
    const task = find(graded)
    if (world === undefined || task.verifier === null)
      throw new Error(`the task ${quote(task.id)} has no sandbox to verify`)
    const seconds = (task.config.verifier?.timeout_sec ?? VERIFIER_SECONDS) * timeScale
    const settings = { network: hasNetwork(task, network), seconds, signal }
    const run = await runVerifier(sandboxOf(await world()), task, task.verifier, settings)
    const wording = { instruction: task.instruction, source: task.verifier.source }
    return verdictOf(run, { strictExit: task.layout === "benchflow", reward, ...wording })
  }

  function oracle(declared: Task): Oracle | null {
    const task = find(declared)
    const { solution } = task
    if (solution === null) return null
    return async (_, world, signal) => {
      const seconds =
        (task.config.solution?.timeout_sec ?? task.config.agent?.timeout_sec ?? SOLUTION_SECONDS) * timeScale
      const settings = { network: hasNetwork(task, network), seconds, signal }
      const { exitCode, timedOut, stdout } = await runSolution(sandboxOf(world), task, solution, settings)
      // As in Harbor, only the verifier says whether a solution worked.
      return `${stdout.slice(-2000)}\nThe solution ${timedOut ? "reached its time limit" : `exited with code ${exitCode}`}.`
    }
  }

  const verifier = builtIn({
    name: "harbor",
    version: "2",
    options: { reward: reward ?? null, timeScale },
    models: [],
    heavy: true,
    readsWorld: true,
    objection: () => null,
    verify,
  })

  async function load(baseDir: string): Promise<ReadonlyArray<Task>> {
    const tasks: HarborTask[] = []
    for (const [id, folder] of await findTasks(baseDir, path, options)) {
      const task = await readTask(id, { ...folder, encoding: options.encoding })
      if (!skipUnsupported || unmetNeeds(task, network).length === 0) tasks.push(task)
    }
    if (tasks.length === 0) throw InputError.at(path, '"skipUnsupported" leaves no task')
    for (const task of tasks) loaded.set(task.id, task)
    const drafts = tasks.map((task) => ({ place: task.place, task: declare(task, hasNetwork(task, network)) }))
    return checkTasks(drafts, verifier, path)
  }

  const environment = shellEnvironment({
    name: "harbor",
    version: "1",
    sandbox,
    steps: STEPS,
    spec,
    network: (task) => hasNetwork(find(task), network),
    seconds: (task) => secondsOf(find(task)),
    start: (box, _, signal) => makeLogFolders(box, signal),
  })
  return { ...withSettings(name, { ...options, verifier }, place), environment, oracle, load }
}

/** A change to the tests grades the stored trials again. A change to the solution or the curated skills changes nothing. */
function declare(task: HarborTask, network: boolean): TaskOptions {
  const { metadata, environment, verifier } = task.config
  return {
    id: task.id,
    input: task.instruction,
    topic: typeof metadata?.category === "string" ? metadata.category : undefined,
    context: { environment: digest([environment, [...task.files]]), network },
    metadata: { verifier: digest([task.layout, verifier, task.verifier?.digest]) },
  }
}
