/** The scripted agent and evolver of the vaults. */
import { calling, hasTool, questionOf, type Script, textOf } from "../../support/world.ts"

/** Takes each action that it is offered, in the form in which it is offered. */
export function visitor({ recalls = true, notes = true } = {}): Script {
  return (request) => {
    const vault = /the (\w+) vault/.exec(questionOf(request))![1]!
    const seen = request.messages
      .filter(({ role }) => role !== "assistant")
      .map(({ content }) => content)
      .join("\n")
    const did = JSON.stringify(request.messages.filter(({ role }) => role === "assistant"))
    const may = (verb: string) => !did.includes(verb) && (hasTool(request, verb) || seen.includes(`<action>${verb} [`))
    const take = (verb: string, name: string, text: string) =>
      hasTool(request, verb) ? calling(verb, { [name]: text }) : `I will ${verb}.\n<action>${verb} [${text}]</action>`

    if (may("commit")) return take("commit", "subgoal", "learn the code")
    if (recalls && may("recall")) return take("recall", "query", `${vault} code`)
    if (!did.includes("enter")) return `enter ${new RegExp(`${vault} opens with (\\d+)`).exec(seen)?.[1] ?? "0000"}`
    if (may("track")) return take("track", "query", "code")
    const code = /- enter 0000: The code was (\d+)/.exec(seen)?.[1]
    return notes && code && may("note") ? take("note", "insight", `${vault} opens with ${code}`) : "leave"
  }
}

/** Knows only what the notes say. */
export const scribe: Script = (request) => {
  const notes = new Set(textOf(request).match(/(?<="note":")[^"]+/g))
  const edits = [...notes].map((advice) => ({
    op: "add",
    category: "topic",
    title: `${advice.split(" ")[0]} code`,
    when: "",
    advice,
  }))
  return JSON.stringify({ edits })
}
