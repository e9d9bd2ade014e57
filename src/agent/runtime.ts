/** A strategy's agent-side part, for harnesses that reach their agent otherwise than by the experiment's delivery alone. */
import type { Action } from "../domain/environment.ts"
import type { Json } from "../domain/json.ts"
import type { ModelRequest, Reply, ToolSpec } from "../domain/message.ts"
import type { Model } from "../domain/model.ts"
import type { Task } from "../domain/task.ts"
import type { DeliveryName } from "../domain/trial.ts"
import type { Harness } from "../harness/harness.ts"

/** What an agent did: a tool call, or a reply that called none. */
export type AgentAction = Extract<Action, { kind: "tool" | "text" }>

export interface RuntimeTrial {
  readonly task: Pick<Task, "id" | "input" | "topic">
  readonly harness: Harness
  /** The suite's environment, if it has one. Where it `takesText`, the agent plays in text and calls no tool. */
  readonly environment: { readonly name: string; readonly takesText: boolean } | null
  readonly delivery: DeliveryName
  /** The names of the suite's tools. A companion's own must differ from them. */
  readonly tools: ReadonlyArray<string>
  /** Asks the runtime's model, during `begin` only. The reply is stored, and its cost is the trial's. */
  ask(this: void, label: string, request: ModelRequest): Promise<Reply>
}

/** A runtime's state in one trial. A resumed trial makes the same calls again, so it must depend on nothing else. */
export interface Companion {
  /** The skills that this trial gets. Default: all. */
  readonly skills?: ReadonlyArray<string>
  /** The end of the system prompt. */
  readonly prompt?: string
  /** Tools that `intercept` answers. */
  readonly tools?: ReadonlyArray<ToolSpec>
  /**
   * Answers a move that is a harness action, which takes a step and reaches no tool or environment. Gives null for any
   * other move. Reports count the `verb`s.
   */
  intercept?(move: AgentAction): { readonly verb: string; readonly content: string } | null
  /** Sees the result of every other move, and with a null move the opening. Gives text to add after it, or none. */
  observe?(move: AgentAction | null, result: { readonly content: string; readonly isError: boolean }): string
  /** What the strategy is to know of the trial, such as the agent's notes. It comes back as `Evidence.runtime`. */
  record?(): Json
}

export interface Runtime {
  /** These three, and the model's identity, are part of every trial's key. `options` must hold all its wording. */
  readonly name: string
  readonly version: string
  readonly options: Json
  /** Whom `RuntimeTrial.ask` reaches. */
  readonly model: Model | "evolver" | "agent" | null
  /** Puts the skills' bodies in the prompt, whatever the experiment's delivery. */
  readonly injects: boolean
  /** False if it has nothing to do under this harness. The trial is then a plain one, which the baseline may share. */
  applies(harness: Harness): boolean
  begin(trial: RuntimeTrial): Promise<Companion>
}
