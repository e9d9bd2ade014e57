/** Both stages on a real 135M model, on two CPU cores: `crossharness train experiments/train-tiny.ts --out <folder>`. */
import { defineTraining, models, type TrainingOptions } from "crossharness"
import { expert, harness, suite, train } from "./house.ts"

const model = "HuggingFaceTB/SmolLM2-135M-Instruct"
const lora = { rank: 16, alpha: 32 }

export const tiny = {
  name: "train-tiny",
  note:
    "This is a demonstration, not a finding: one 135M model, one seed, and a toy world that was built so that recall " +
    "decides the task. The teacher is a scripted expert, not a model, and no figure here is its own. The places in " +
    "the seed store are true by construction; the evolver only adds entries beside them.",
  model,
  suite,
  split: { train },
  harness,
  // Every token of the prompt is paid for in each step on a CPU, hence the terse wording and no Belief.
  experience: {
    belief: false,
    topK: 2,
    batchSize: 16,
    samples: 2,
    replyBounds: { edits: 1, characters: 40 },
    prompts: {
      inline: "Aids cost a step.",
      asCommands: "They are:",
      commit: "Plan.",
      recall: "Ask where a thing is.",
      note: "Save a tip.",
    },
  },
  evolver: models.local(model, { name: "135M", maxTokens: 128, temperature: 0.7, threads: 1 }),
  sft: {
    teacher: expert,
    tasks: 64,
    epochs: 1,
    batchSize: 4,
    deviceBatchSize: 4,
    learningRate: 1e-3,
    lora,
    saveEvery: 4,
  },
  grpo: {
    updates: 8,
    tasks: 2,
    generations: 4,
    deviceBatchSize: 4,
    learningRate: 1e-4,
    lora,
    maxTokens: 12,
    contextSize: 1024,
  },
  serve: ({ path }) => models.local(path, { quantization: "f16", maxTokens: 12, threads: 1 }),
  concurrency: 8,
} satisfies TrainingOptions

export default defineTraining(tiny)
