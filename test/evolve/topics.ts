/** A planted world of two topics. The words FIX-<topic> in an agent's prompt make it pass that topic, and HARM-<id> fail that task. */
import * as ch from "../../src/index.ts"
import { lab } from "../support/lab.ts"
import {
  experimentOf,
  makeTasks,
  questionOf,
  rightAnswer,
  type Script,
  scripted,
  suiteOf,
  textOf,
} from "../support/world.ts"

export const TASKS = [...makeTasks(6, "a"), ...makeTasks(6, "b")]
export const TRAIN = TASKS.map(({ id }) => id).filter((id) => !id.endsWith("5"))

export const topicAgent: Script = (request) => {
  const [, id, topic] = /question-((\w)\d)/.exec(questionOf(request))!
  const prompt = textOf(request)
  return prompt.includes(`FIX-${topic}`) && !prompt.includes(`HARM-${id}`) ? rightAnswer(request) : "no idea"
}

export const formOf = (request: ch.ModelRequest) => (request.format?.kind === "json" ? request.format.name : "tools")
export const idsIn = (text: string) => [...new Set([...text.matchAll(/question-(\w\d)/g)].map(([, id]) => id!))]
export const failuresIn = (request: ch.ModelRequest) =>
  textOf(request)
    .split("\n")
    .filter((line) => line.includes('"passed":false'))
    .flatMap(idsIn)

export async function evolve(strategy: ch.Strategy, script: Script, options: Partial<ch.ExperimentOptions> = {}) {
  const bench = lab()
  const evolver = scripted("evolver", script)
  const experiment = experimentOf({
    agents: [scripted("agent", topicAgent)],
    evolvers: [evolver],
    suites: [suiteOf(TASKS)],
    protocol: { kind: "split", train: TRAIN },
    delivery: "inject",
    strategy,
    ...options,
  })
  const { results, rows } = await bench.run(experiment)
  const learning = results.trials.filter(({ purpose }) => purpose === "learning")
  return {
    updates: results.updates,
    accepted: results.updates.map(({ decision }) => decision?.accepted),
    passed: rows("evolver")
      .flatMap(({ task, passed }) => (passed ? [task] : []))
      .sort(),
    learning,
    /** The training tasks that the evolver never saw. */
    unseen: TRAIN.filter((id) => !idsIn(evolver.requests.map(textOf).join()).includes(id)),
    requests: (form?: string) => evolver.requests.filter((request) => form === undefined || formOf(request) === form),
    diff: async () => JSON.stringify(await ch.harnessDiff(experiment, { store: bench.store })),
  }
}

/** Finds one mechanism for each failing topic, and writes the rule that `ruleFor` gives for it. */
export const selfHarnessEvolver =
  (ruleFor: (topic: string, request: ch.ModelRequest) => string = (topic) => `FIX-${topic}`): Script =>
  (request) => {
    if (formOf(request) === "diagnosis") {
      const byTopic = Map.groupBy(failuresIn(request).sort(), (id) => id[0]!)
      const groups = [...byTopic].map(([topic, tasks]) => ({
        cause: "wrong",
        behaviour: "gave up",
        mechanism: `lacks-${topic}`,
        tasks,
      }))
      return JSON.stringify({ groups })
    }
    const topic = /"mechanism":"lacks-(\w)"/.exec(textOf(request))![1]!
    const rule = ruleFor(topic, request)
    if (formOf(request) === "rule") return JSON.stringify({ rule, effect: "passes", risk: "none" })
    if (request.messages.length > 2) return "Wrote it."
    return { toolCalls: [{ name: "write_file", arguments: { path: `memory/${topic}.md`, content: rule } }] }
  }

export const adding = (...texts: string[]) => texts.map((text) => ({ op: "add", target: "", text }))

/** Proposes a fix for each topic that fails, and ranks patches by joining those that are the same. */
export const skillOptEvolver: Script = (request) => {
  if (formOf(request) === "comparison") return JSON.stringify({ patches: [], notes: "NOTE-TO-SELF" })
  const [, proposed] = textOf(request).split("The proposed patches")
  const fixes = proposed?.match(/FIX-\w/g) ?? failuresIn(request).map((id) => `FIX-${id[0]}`)
  return JSON.stringify({ patches: adding(...new Set(fixes.toSorted())) })
}
