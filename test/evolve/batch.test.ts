import { describe, expect, it } from "vitest"
import * as ch from "../../src/index.ts"
import { lab } from "../support/lab.ts"
import {
  calling,
  experimentOf,
  makeTasks,
  type Script,
  scripted,
  skillText,
  suiteOf,
  textOf,
  turnOf,
} from "../support/world.ts"

async function update(script: Script, options: ch.BatchOptions = {}, tasks: ch.Task[] = makeTasks(4)) {
  const { dir, store, run } = lab({ "seed/memory/old.md": "Old fact." })
  const evolver = scripted("evolver", script)
  const experiment = experimentOf({
    agents: [scripted("agent", () => "WRONG-REPLY")],
    evolvers: [evolver],
    suites: [suiteOf(tasks)],
    harness: `${dir}/seed`,
    strategy: ch.strategies.batch(options),
  })
  const { results, cell } = await run(experiment)
  return {
    ...results.updates[0]!,
    counts: cell("evolver").updates,
    requests: evolver.requests,
    diff: () => ch.harnessDiff(experiment, { store }),
  }
}

const inTurn =
  (...replies: Array<ch.CustomReply | string>): Script =>
  (request) =>
    replies[Math.min(turnOf(request), replies.length) - 1]!
const write = (name: string, body = "Do it.") =>
  calling("write_file", { path: `skills/${name}/SKILL.md`, content: skillText(name, body) })

describe("with file tools", () => {
  it("lists, reads, writes and deletes", async () => {
    const result = await update(
      inTurn(
        calling("list_files", ""),
        calling("read_file", { path: "memory/old.md" }),
        write("new"),
        calling("delete_file", { path: "memory/old.md" }),
        "Swapped.",
      ),
    )
    expect(result.requests[0]!.tools!.map(({ name }) => name)).toEqual([
      "list_files",
      "read_file",
      "write_file",
      "delete_file",
    ])
    expect(
      result.requests
        .at(-1)!
        .messages.filter(({ role }) => role === "tool")
        .map(({ content }) => content),
    ).toEqual(["memory/old.md", "Old fact.", "Done.", "Done."])
    expect(result).toMatchObject({ outcome: "changed", note: "Swapped.", afterTasks: 4 })
    expect((await result.diff()).map(({ path, change }) => `${change} ${path}`)).toEqual([
      "removed memory/old.md",
      "added skills/new/SKILL.md",
    ])
  })

  it("holds the caps, and tells the evolver", async () => {
    const result = await update(inTurn(write("one"), write("two"), write("one", "x".repeat(300)), "Done."), {
      caps: { skills: 1, fileCharacters: 200 },
    })
    expect(result).toMatchObject({ outcome: "changed", size: { skills: 1 }, refused: { length: 2 } })
    expect(textOf(result.requests.at(-1)!).match(/^Error: /gm)).toHaveLength(2)
  })

  it.each<[string, Script]>([
    ["was empty", inTurn({ content: null })],
    ["only reasoning", inTurn({ reasoning: "I would add a skill." })],
    ["left in text", inTurn('<tool_call>{"name": "write_file", "arguments": {}}</tool_call>')],
    ["cut at the output limit", inTurn(write("one"), { ...write("two"), finish: "length" })],
    ["does not fit", inTurn({ finish: "overflow" })],
    ["none of its edits could be made", inTurn(write("empty", ""), "Done.")],
    ["limit of 3 steps with no edit", inTurn(calling("list_files", {}))],
  ])("records a failure, and not an unchanged harness: %s", async (cause, script) => {
    const result = await update(script, { steps: 3 })
    expect(result).toMatchObject({
      outcome: "failed",
      note: expect.stringContaining(cause),
      harness: result.parent,
      counts: { failed: 1, unchanged: 0 },
    })
  })

  it("keeps the edits of an evolver that ends with an empty reply", async () => {
    expect((await update(inTurn(write("one"), { content: null }))).outcome).toBe("changed")
  })
})

describe("with notes", () => {
  const tasks = makeTasks(5).map((task, i) => ({
    ...task,
    topic: ["Order Codes", "emails", "rare"][Math.floor(i / 2)]!,
  }))
  const notes = { mode: "notes", feedback: "full" } as const

  it("makes a skill of the note on each topic with two failures, showing right answers and no tools", async () => {
    const result = await update(() => "Add a dash.", notes, tasks)
    expect((await result.diff()).map(({ path }) => path)).toEqual([
      "skills/emails/SKILL.md",
      "skills/order-codes/SKILL.md",
    ])
    expect(
      result.requests.map((request) => [
        request.tools,
        /answer-t\d-x/.test(textOf(request)),
        textOf(request).includes("WRONG-REPLY"),
      ]),
    ).toEqual(Array.from({ length: 2 }, () => [undefined, true, false]))
  })

  it("shows no right answer below the level full", async () => {
    expect((await update(() => "A note.", { mode: "notes" }, tasks)).requests.map(textOf).join()).not.toMatch(
      /answer-t\d-x/,
    )
  })

  it("never installs an empty skill", async () => {
    expect(await update(() => ({ reasoning: "Add a dash." }), notes, tasks)).toMatchObject({
      outcome: "failed",
      size: { skills: 0 },
    })
  })
})
