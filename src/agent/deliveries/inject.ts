import { type Delivery, PLAIN } from "../delivery.ts"

/** Puts every skill's body in the prompt, so loading cannot fail. */
export const inject: Delivery = {
  name: "inject",
  offer: ({ skills }) => {
    if (skills.length === 0) return PLAIN
    const sections = skills.map(({ name, description, body }) => `## ${name}\n\n${description}\n\n${body.trim()}`)
    const prompt = ["# Skills", "Follow each of these skills where it fits the task.", ...sections].join("\n\n")
    return { ...PLAIN, prompt, opening: "injected" }
  },
}
