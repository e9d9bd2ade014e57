/**
 * Every key in the store. They decide what stored records mean, so none may change: golden tests pin them.
 * No key holds an order, a path, a price, a label or a secret.
 */
import { digest, type Json } from "./json.ts"
import type { ModelRequest, ToolSpec } from "./message.ts"
import type { Task } from "./task.ts"
import type { Limits } from "./trial.ts"

/** What an agent meets in every task of a suite under one harness. */
export interface Setting {
  /** The digest of the model's identity. */
  readonly model: string
  readonly prompt: string
  readonly tools: ReadonlyArray<ToolSpec & { readonly version: string }>
  readonly limits: Limits
  readonly harness: string
  readonly delivery: { readonly name: string; readonly wording: string }
}

export function settingKey({ model, prompt, tools, limits, harness, delivery }: Setting): string {
  return digest([
    "setting",
    model,
    prompt,
    tools.map(({ name, description, parameters, version }) => [name, description, parameters, version]),
    limits,
    harness,
    [delivery.name, delivery.wording],
  ])
}

/** The part of a task that its agent and tools can meet, with the environment that it is met in, if there is one. */
export function taskKey({ id, input, context }: Task, environment?: unknown): string {
  return digest(["task", { id, input, context, environment }])
}

/** `draw` tells apart repeated attempts within one replicate. The first is the empty string. */
export function trialKey(setting: string, task: string, replicate: number, draw: string = ""): string {
  return digest(["trial", setting, task, replicate, draw])
}

/** A trial that restarts begins a new record of actions, and leaves the old one as it is. */
export function attemptKey(trial: string, restarts: number): string {
  return restarts === 0 ? trial : digest(["restart", trial, restarts])
}

export function actionKey(attempt: string, index: number): string {
  return digest(["action", attempt, index])
}

export function turnKey(trial: string, turn: number): string {
  return digest(["turn", trial, turn])
}

export function toolCallKey(attempt: string, turn: number, index: number): string {
  return digest(["tool", attempt, turn, index])
}

export interface VerifierIdentity {
  readonly name: string
  readonly version: string
  readonly options: Json
  readonly models: ReadonlyArray<string>
}

/** How any answer to one task is graded. */
export function gradingKey({ name, version, options, models }: VerifierIdentity, task: Task): string {
  const { expected, metadata, topic, group } = task
  return digest(["grading", name, version, options, models, { expected, metadata, topic, group }])
}

export function gradeKey(trial: string, grading: string): string {
  return digest(["grade", trial, grading])
}

/** One replicate of an evolved cell. The suite enters through the content of each call. */
export function cellKey(agent: string, evolver: string, strategy: string, replicate: number): string {
  return digest(["cell", agent, evolver, strategy, replicate])
}

/** A call outside the agent loop, found again by whose it is, its label and its content. */
export function callKey(owner: string, label: string, model: string, request: ModelRequest): string {
  return digest(["call", owner, label, model, request])
}
