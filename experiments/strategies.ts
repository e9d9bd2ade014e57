/** Every built-in strategy on the starter's tasks, with one small embedded model and equal budgets. It needs no key. */
import { defineExperiment, defineMatrix, gates, judges, models, strategies } from "crossharness"
import { office } from "./office.ts"

const model = models.local("HuggingFaceTB/SmolLM2-360M-Instruct", { contextSize: 4096 })
const seed = 2291
const { suite, train } = office(seed)

// The model is greedy, so one try at a task says all there is to say. It calls no tools and rambles, hence the modes and bounds.
const gate = gates.improves({ k: 1 })
const common = { feedback: "full" } as const

export default defineExperiment({
  name: "strategies",
  note:
    "This is a demonstration, not a finding: one 360M model in every role, one replicate and 30 generated tasks. " +
    "The strategies were designed for far larger models, and here each has only a few rounds.",
  matrix: defineMatrix({
    agents: [model.with({ name: "360M", maxTokens: 32 })],
    evolvers: [model.with({ name: "360M evolver", maxTokens: 160 })],
  }),
  suites: [suite],
  protocol: { kind: "split", train },
  strategy: [
    strategies.batch({ ...common, batchSize: train.length, mode: "notes" }),
    strategies.evoHarness({ ...common, batchSize: train.length, proposer: "evolver", textLimit: 100 }),
    strategies.darwinX({ ...common, mode: "notes", generations: 2, tries: 1, gate }),
    strategies.experience({
      ...common,
      batchSize: train.length,
      mode: "always-on",
      replyBounds: { edits: 1, characters: 100 },
    }),
    strategies.selfHarness({ ...common, mode: "rules", rounds: 2, proposals: 1, gate }),
    strategies.skillOpt({ ...common, epochs: 2, comparisons: 0, gate }),
  ],
  evolutionBudget: { trials: 60, calls: 20 },
  delivery: "inject",
  judge: judges.validity(),
  seed,
})
