/**
 * The starter's tasks on hosted models, with real tool calls. Set OPENAI_API_KEY, ANTHROPIC_API_KEY or both, and run
 * `npx crossharness run experiments/hosted.ts`. It uses the providers whose key is set. It has run only against mocks.
 */
import { defineExperiment, defineMatrix, judges, models, strategies } from "crossharness"
import { office } from "./office.ts"

const providers = [
  { key: "OPENAI_API_KEY", pair: [models.openai("gpt-6-luna"), models.openai("gpt-6-sol")] },
  { key: "ANTHROPIC_API_KEY", pair: [models.anthropic("claude-haiku-4-5"), models.anthropic("claude-sonnet-4-6")] },
]
const withKeys = providers.filter(({ key }) => process.env[key])
const chosen = (withKeys.length > 0 ? withKeys : providers).flatMap(({ pair }) => [...pair])
const { suite, train } = office(1)

export default defineExperiment({
  name: "hosted",
  matrix: defineMatrix({ agents: chosen, evolvers: chosen }),
  suites: [suite],
  protocol: { kind: "split", train },
  strategy: strategies.batch({ batchSize: 6, feedback: "full", writable: ["skills"] }),
  judge: judges.adherence({ model: chosen.at(-1)!, sample: 10 }),
  replicates: 3,
})
