/** The environment of every suite whose agent works at a shell in a sandbox. */
import { join } from "node:path"
import * as Schema from "effect/Schema"
import type { Action, Environment, Observation, Stage, VisibleTask, World } from "../domain/environment.ts"
import { InputError } from "../domain/errors.ts"
import { digest, type Json } from "../domain/json.ts"
import { BACKENDS, type BackendName, type Sandbox, type SandboxSpec } from "../sandbox/sandbox.ts"
import { skillReader } from "./shell-skills.ts"
import { editFile, mistake, runShell, shellTools } from "./shell-tools.ts"

export const SKILLS_PATH = "/skills"
/** Raise it when a change to the tools or the sandbox could change what an agent meets. */
const VERSION = 1
const COMMAND_SECONDS = 300

const sandboxes = new WeakMap<World, Sandbox>()

/** For a suite's `sandbox` option. */
export const SandboxChoice = Schema.optional(Schema.Literals(BACKENDS))

export interface ShellOptions {
  readonly name: string
  /** Raise it when a change to the hooks could change what an agent meets. */
  readonly version: string
  /** The user's choice of back end. It is part of the trial's key. */
  readonly sandbox?: BackendName | undefined
  /** The step limit of an experiment that sets none. */
  readonly steps?: number | undefined
  /** The limit on each of the agent's commands. The default is 300. */
  readonly commandSeconds?: number | undefined
  /** The suite's own settings that change what an agent meets. */
  identify?(baseDir: string): Json | Promise<Json>
  /** The task's image, working folder, variables and memory. `stage.purpose` tells an oracle from an agent. */
  spec(stage: Stage): SandboxSpec | Promise<SandboxSpec>
  /** The default is off. It holds for `finish` and the verifier too. */
  network?(task: VisibleTask): boolean
  /** The task's own limit on working time. */
  seconds?(task: VisibleTask): number | null
  /** Prepares the sandbox. Text that it gives is shown to the agent after the task's input. */
  start?(sandbox: Sandbox, task: VisibleTask, signal: AbortSignal): Promise<string | void>
  /**
   * Gives the verifier's `result`. The agent's background processes are still running. What this and the verifier do
   * to the sandbox is no part of the snapshot, so a regrade finds the files as the agent left them.
   */
  finish?(sandbox: Sandbox, task: VisibleTask, signal: AbortSignal): Promise<string>
  secrets?(): ReadonlyArray<string>
}

/** Gives the agent the tools `shell({ command })` and `edit_file`, and the harness's skills at `SKILLS_PATH`. */
export function shellEnvironment(options: ShellOptions): Environment {
  const { name, version, sandbox, steps = null, commandSeconds = COMMAND_SECONDS } = options
  const tools = shellTools(commandSeconds)
  return {
    _tag: "Environment",
    name,
    version,
    source: null,
    takesText: false,
    timesActions: true,
    skillsPath: sandbox === "host" ? `..${SKILLS_PATH}` : SKILLS_PATH,
    steps,
    identify: async (baseDir) => ({
      shell: VERSION,
      sandbox: sandbox ?? null,
      settings: (await options.identify?.(baseDir)) ?? null,
    }),
    tools: () => tools,
    seconds: (task) => options.seconds?.(task) ?? null,
    recovery: (task) => (sandbox === "host" ? "none" : options.network?.(task) ? "restart" : "replay"),
    obstacle: async () => (await import("../sandbox/open.ts")).sandboxObstacle(sandbox),
    backend: async (stateDir) => sandbox ?? (await import("../sandbox/open.ts")).rememberBackend(stateDir),
    secrets: () => options.secrets?.() ?? [],
    open: (stage) => open(options, stage),
  }
}

async function open(options: ShellOptions, stage: Stage): Promise<World> {
  const { openSandbox, rememberBackend } = await import("../sandbox/open.ts")
  const { task, skills, stateDir, session } = stage
  const isTrial = stage.purpose === "trial"
  const spec = await options.spec(stage)
  const sandbox = await openSandbox({
    ...spec,
    backend: options.sandbox ?? (isTrial ? await rememberBackend(stateDir) : undefined),
    network: options.network?.(task) ?? false,
    mounts: [...(spec.mounts ?? []), { source: skills, target: SKILLS_PATH }],
    snapshot: isTrial ? { folder: join(stateDir, "sandboxes", digest(stage.key)), resume: stage.actions } : undefined,
    session,
  })
  const skillsIn = skillReader(skills)
  let done = sandbox.restored ? stage.actions : 0

  async function observe(action: Action, signal: AbortSignal): Promise<Observation> {
    if (action.kind === "start") return { content: (await options.start?.(sandbox, task, signal)) ?? "" }
    if (action.kind === "finish") {
      await sandbox.seal()
      return { content: (await options.finish?.(sandbox, task, signal)) ?? "" }
    }
    if (action.kind === "tool" && action.name === "edit_file") return editFile(sandbox, action.args)
    if (action.kind === "text" || action.name !== "shell") return mistake("The tools are shell and edit_file.")
    const observation = await runShell(sandbox, action.args, options.commandSeconds ?? COMMAND_SECONDS, signal)
    const skillsRead = skillsIn(observation.content)
    return skillsRead.length === 0 ? observation : { ...observation, skillsRead }
  }

  const world: World = {
    restored: sandbox.restored,
    async act(action, signal) {
      signal.throwIfAborted()
      const observation = await observe(action, signal)
      // An action that was cut off has no record, so the files after it are no checkpoint.
      signal.throwIfAborted()
      await sandbox.checkpoint(++done)
      return observation
    },
    close: (resumable) => sandbox.close(resumable),
  }
  sandboxes.set(world, sandbox)
  return world
}

/** The sandbox of a shell environment's world, for verifiers and oracles. The world's owner closes it. */
export function sandboxOf(world: World | null | undefined): Sandbox {
  const sandbox = world ? sandboxes.get(world) : undefined
  if (sandbox === undefined) throw InputError.at("sandboxOf", "this suite's environment is not a sandbox")
  return sandbox
}
