/**
 * The recipe of EvoHarness-RL (arXiv 2608.05446) for Qwen3-8B on ALFWorld. It has NOT been run: its authors used eight
 * H200s. docs/guides/training.md lists where it differs from theirs.
 *
 * ALFWORLD_GAMES names the folder that holds the splits, as docs/benchmarks.md describes. The evaluation expects a
 * Chat Completions server for each of `base`, `sft` and `rl`, under that name and at the port below.
 */
import { defineTraining, models, suites } from "crossharness"

const games = process.env.ALFWORLD_GAMES ?? "json_2.1.1"
const opus = models.anthropic("claude-opus-4-6", { name: "opus-4.6", concurrency: 16 })
const ports = { base: 8000, sft: 8001, rl: 8002 }

// The authors' prompts are rebuilt each turn, in 4,096 and 12,288 tokens. Here a whole episode has to fit.
const contextSize = 32_768

export default defineTraining({
  name: "train-paper",
  model: "Qwen/Qwen3-8B",
  // Add valid_unseen for the paper's second column, or put it in the place of valid_seen to keep the two apart.
  suite: suites.alfworld([`${games}/train`, `${games}/valid_seen`]),
  split: { by: "group", train: ["train"] },
  experience: { preset: "v1" },
  evolver: opus,
  sft: {
    teacher: opus,
    tasks: 500,
    lora: { rank: 64, alpha: 128 },
    learningRate: 1e-5,
    batchSize: 16,
    epochs: 4,
    deviceBatchSize: 1,
    contextSize,
  },
  grpo: {
    updates: 150,
    tasks: 16,
    generations: 8,
    lora: false,
    learningRate: 1e-6,
    kl: 0.01,
    maxTokens: 512,
    deviceBatchSize: 1,
    samplingBatchSize: 4,
    contextSize,
    saveEvery: 5,
  },
  limits: { steps: 70 },
  heldOutLimits: { steps: 50 },
  serve: ({ name, identity }) =>
    models.openai(name, { baseUrl: `http://127.0.0.1:${ports[name]}/v1`, identity, temperature: 0, maxTokens: 512 }),
  concurrency: 128,
})
