/**
 * A planted world for Evo-Harness. Each desk stamps its forms in its own way, and the agent obeys the first stamping
 * rule that it is given: so another desk's skill misleads it, and only keeping them apart wins.
 */
import type * as ch from "../../src/index.ts"
import { questionOf, type Script, textOf } from "../support/world.ts"

export const DESKS = ["amber", "birch", "coral"]

export const deskTasks = (count: number) =>
  Array.from({ length: count }, (_, i) => {
    const desk = DESKS[i % DESKS.length]!
    return { id: `t${i}`, input: `Stamp form ${i} at desk ${desk}.`, expected: `stamp-${desk}`, topic: desk }
  })

export const kindOf = (request: ch.ModelRequest) => (request.format?.kind === "json" ? request.format.name : "trial")

/** The entries under one heading of a question. */
export function section(request: ch.ModelRequest, heading: string) {
  const part = questionOf(request)
    .split("\n\n")
    .find((text) => text.startsWith(`${heading}:\n`))
  const lines = part?.split("\n").slice(1) ?? []
  return lines.filter((line) => line !== "none").map((line) => JSON.parse(line))
}

const deskIn = (text: string) => /at desk (\w+)/.exec(text)![1]!
export const ruleOf = (desk: string) => `Answer with stamp-${desk}.`

export const proposing = (fields: object) => ({
  analysis: "It used no stamp.",
  action: "new",
  scope: "topic",
  topic: "forms",
  name: "stamping",
  description: "When stamping.",
  lesson: "Stamp it.",
  ...fields,
})

export type Roles = Record<string, (request: ch.ModelRequest) => string | object>

const ROLES: Roles = {
  trial: (request) => /Answer with (stamp-\w+)/.exec(textOf(request))?.[1] ?? "no stamp",
  selection: (request) => ({
    topics: section(request, "Topics")
      .map(({ topic }) => topic)
      .filter((topic) => topic === deskIn(section(request, "Task")[0])),
  }),
  assessment: (request) => ({ reason: "It has no stamp.", succeeded: textOf(request).includes("stamp-") }),
  reflection: (request) => {
    const { task, topic } = section(request, "Attempt")[0]
    return proposing({ topic, lesson: ruleOf(deskIn(task)) })
  },
  curation: (request) => ({ reason: "", accept: section(request, "Proposals").map(({ number }) => number), merge: [] }),
  edits: (request) => {
    const body = section(request, "Topic").map(ruleOf)[0] ?? "Read the form twice."
    const isNew = section(request, "Skills").length === 0
    return { reason: "", edits: isNew ? [{ action: "create", name: "care", description: "Always.", body }] : [] }
  },
}

/** Plays every role. */
export const deskScript =
  (roles: Roles = {}): Script =>
  (request) => {
    const reply = { ...ROLES, ...roles }[kindOf(request)]!(request)
    return typeof reply === "string" ? reply : JSON.stringify(reply)
  }
