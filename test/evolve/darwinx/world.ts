/** A world of topics. The agent solves a task if its harness says "know <topic>", unless it says "forget <topic>". */
import * as ch from "../../../src/index.ts"
import { lab } from "../../support/lab.ts"
import {
  calling,
  experimentOf,
  questionOf,
  rightAnswer,
  type Script,
  scripted,
  suiteOf,
  textOf,
  turnOf,
} from "../../support/world.ts"

/** Of each topic, tasks 0 and 1 are for learning and task 2 is held out. */
export function tasksOf(...topics: string[]) {
  const tasks = topics.flatMap((topic) =>
    [0, 1, 2].map((i) => ({
      id: `${topic}${i}`,
      topic,
      input: `question-${topic}${i}.`,
      expected: `answer-${topic}${i}-x`,
    })),
  )
  return { tasks, train: tasks.map(({ id }) => id).filter((id) => !id.endsWith("2")) }
}

/** It needs no help with the topic "easy". */
export const agentScript: Script = (request) => {
  const topic = /question-([a-z]+)/.exec(questionOf(request))![1]
  const harness = `${textOf(request)} ${JSON.stringify(request.tools)} know easy`
  return harness.includes(`know ${topic}`) && !harness.includes(`forget ${topic}`) ? rightAnswer(request) : "no idea"
}

export const topicOf = (request: ch.ModelRequest) => /question-([a-z]+)/.exec(textOf(request))![1]!
export const formatOf = (request: ch.ModelRequest) => (request.format?.kind === "json" ? request.format.name : null)

/** An evolver that writes one file for the topic of its first trial. */
export const writing =
  (edit: (topic: string, request: ch.ModelRequest) => [path: string, content: string]): Script =>
  (request) => {
    if (turnOf(request) > 1) return `Wrote on ${topicOf(request)}.`
    const [path, content] = edit(topicOf(request), request)
    return calling("write_file", { path, content })
  }

export const teaching = writing((topic) => [`memory/${topic}.md`, `know ${topic}`])

export interface Trial {
  topics?: string[]
  agent?: Script
  seed?: Record<string, string>
  strategy?: ch.Strategy
  suite?: Parameters<typeof suiteOf>[1]
  experiment?: Partial<ch.ExperimentOptions>
}

/** One generation with single tries and a cheap gate, unless the options say otherwise. */
export async function evolve(script: Script, options: ch.DarwinXOptions = {}, trial: Trial = {}) {
  const { topics = ["ant", "bee", "easy"], agent = agentScript, seed } = trial
  const bench = lab(seed)
  const { tasks, train } = tasksOf(...topics)
  const evolver = scripted("evolver", script)
  const cheap = { generations: 1, tries: 1, explore: 0, gate: ch.gates.strict({ k: 1 }) }
  const experiment = experimentOf({
    agents: [scripted("agent", agent)],
    evolvers: [evolver],
    suites: [suiteOf(tasks, trial.suite)],
    protocol: { kind: "split", train },
    delivery: "inject",
    strategy: trial.strategy ?? ch.strategies.darwinX({ ...cheap, ...options }),
    ...(seed === undefined ? {} : { harness: `${bench.dir}/seed` }),
    ...trial.experiment,
  })
  const { results, rows } = await bench.run(experiment)
  return {
    updates: results.updates,
    verdicts: results.updates.map(({ decision }) => decision?.accepted),
    learning: results.trials.filter(({ purpose }) => purpose === "learning"),
    /** The topics whose held-out task the final harness passes. */
    solved: rows("evolver")
      .flatMap(({ task, score }) => (score === 1 ? [task.slice(0, -1)] : []))
      .sort(),
    requests: evolver.requests,
    briefings: evolver.requests.filter((request) => turnOf(request) === 1).map(textOf),
    diff: () => ch.harnessDiff(experiment, { store: bench.store }),
  }
}
