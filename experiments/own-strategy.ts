import { defineStrategy, gated, gates } from "crossharness"

const rounds = 3
const gate = gates.calibrated()
const request = "An agent failed these tasks. Write one short, general rule that would have helped it."

/** Turns each round's failures into one rule, and keeps the rule if the gate finds that it helps. */
export const oneRule = defineStrategy({
  name: "one-rule",
  version: 1,
  options: { rounds, request, gate: gate.options },
  writable: ["memory"],
  repeats: true,
  effort: (tasks) => ({ trials: rounds * (tasks + gate.trials(tasks)), updates: rounds, calls: 1, evidence: 5 }),
  async run(context) {
    const ids = context.tasks.map(({ id }) => id)
    let parent = context.seed
    for (let round = 1; round <= rounds; round++) {
      const label = `round ${round}`
      const failures = (await context.solve(parent, ids)).filter(({ passed }) => !passed).slice(0, 5)
      if (failures.length === 0) break
      const cases = failures.map(({ task, answer, feedback }) => JSON.stringify([task.input, answer, feedback]))
      const candidate = await context.propose([parent], async (draft) => {
        const reply = await context.ask(label, {
          messages: [{ role: "user", content: [request, ...cases].join("\n") }],
        })
        if (reply.finish !== "stop" || reply.content.trim() === "") return { failure: "the reply was cut or empty" }
        const refusal = draft.apply({ path: `memory/rule-${round}.md`, content: reply.content })
        return refusal === null ? { note: reply.content } : { failure: refusal }
      })
      if (candidate !== null) parent = await gated(context, gate, { parent, candidate, label })
    }
    return parent
  },
})
