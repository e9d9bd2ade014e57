/** Three sizes of one small model family, which run in this process on a laptop's CPU. They download 4.4 GB once. */
import { defineMatrix, models } from "crossharness"

// Enough for a short answer or a short note. Small models ramble, and every token costs time.
const brief = { contextSize: 1024, maxTokens: 64 }

export const small = models.local("HuggingFaceTB/SmolLM2-135M-Instruct", { ...brief, name: "135M" })
export const medium = models.local("HuggingFaceTB/SmolLM2-360M-Instruct", { ...brief, name: "360M" })
export const large = models.local("HuggingFaceTB/SmolLM2-1.7B-Instruct", {
  ...brief,
  name: "1.7B",
  quantization: "q4_0",
})

export default defineMatrix({ agents: [small, medium, large], evolvers: [medium, large] })
