/**
 * The models and anchors of Lin et al., "Harness Updating Is Not Harness Benefit" (arXiv 2605.30621 v1): 3 anchor agents
 * with 7 evolvers, and 6 agents with 3 anchor evolvers, which makes 30 evolved cells and 6 baselines in each suite.
 *
 * The open models are served by OpenRouter here, at its prices in @pydantic/genai-prices 0.1.13. Any compatible server
 * will do. None of this has been run: it needs ANTHROPIC_API_KEY and OPENROUTER_API_KEY.
 *
 * These are the paper's models, not the newest. If a provider retires one, serve the same weights elsewhere with
 * `baseUrl` or `client`, or leave the model out. A successor needs a name of its own: its results are not the paper's.
 */
import { defineMatrix, models } from "crossharness"

const limits = { maxTokens: 16_384 }
const open = { ...limits, baseUrl: "https://openrouter.ai/api/v1", apiKeyEnv: "OPENROUTER_API_KEY" }

export const opus = models.anthropic("claude-opus-4-6", { ...limits, name: "opus-4.6" })
export const sonnet = models.anthropic("claude-sonnet-4-6", { ...limits, name: "sonnet-4.6" })
const haiku = models.anthropic("claude-haiku-4-5", { ...limits, name: "haiku-4.5" })
const qwen235 = models.openai("qwen/qwen3-235b-a22b", {
  ...open,
  name: "qwen3-235b",
  price: { input: 0.13, output: 0.6 },
})
const qwen32 = models.openai("qwen/qwen3-32b", { ...open, name: "qwen3-32b", price: { input: 0.1, output: 0.3 } })
const qwen9 = models.openai("qwen/qwen3.5-9b", { ...open, name: "qwen3.5-9b", price: { input: 0.1, output: 0.15 } })
const gptOss = models.openai("openai/gpt-oss-120b", {
  ...open,
  name: "gpt-oss-120b",
  price: { input: 0.039, output: 0.18 },
})

export default defineMatrix({
  agents: [qwen32, qwen235, gptOss, haiku, sonnet, opus],
  evolvers: [opus, sonnet, qwen235, haiku, qwen32, qwen9, gptOss],
  anchors: [opus, sonnet, qwen235],
  cells: "anchored",
})
