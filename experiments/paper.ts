/**
 * The whole study of Lin et al. (arXiv 2605.30621 v1): 36 cells on each of three benchmarks, about 39,000 trials. It has
 * not been run. `crossharness plan experiments/paper.ts` prices it with no data and no key.
 *
 * Each variable below names a benchmark's data, and docs/benchmarks.md says how to get it. A suite whose variable
 * is not set is a stand-in of the same size, whose turns and prompt size are our guesses. Batch sizes, writable surfaces
 * and deliveries are those of the authors' released code. The prompts are ours, and every task gets one attempt.
 */
import { defineExperiment, judges, strategies, suites } from "crossharness"
import matrix, { sonnet } from "../matrices/paper.ts"

const { SWE_BENCH_FILE, MCP_ATLAS_FILE, SKILLSBENCH_TASKS } = process.env

const swe = SWE_BENCH_FILE
  ? suites.sweBench(SWE_BENCH_FILE, { name: "swe" })
  : suites.standIn({ name: "swe", tasks: 500, turns: 30, promptTokens: 1500, instead: "Set SWE_BENCH_FILE." })

const service = { url: "http://127.0.0.1:1984" }
const mcp = MCP_ATLAS_FILE
  ? suites.mcpAtlas(MCP_ATLAS_FILE, { name: "mcp", version: 1, service, grader: sonnet, unserved: "skip-tool" })
  : suites.standIn({ name: "mcp", tasks: 500, turns: 6, promptTokens: 4000, instead: "Set MCP_ATLAS_FILE." })

const sb = SKILLSBENCH_TASKS
  ? suites.harbor(SKILLSBENCH_TASKS, { name: "sb", skipUnsupported: true })
  : suites.standIn({ name: "sb", tasks: 86, turns: 20, promptTokens: 1000, instead: "Set SKILLSBENCH_TASKS." })

export default defineExperiment({
  name: "paper-study",
  matrix,
  suites: [swe, mcp, sb],
  perSuite: {
    swe: { strategy: strategies.batch({ batchSize: 20, writable: ["skills"], feedback: "score" }) },
    mcp: { strategy: strategies.batch({ batchSize: 30, feedback: "full", caps: { skills: 15 } }) },
    sb: { strategy: strategies.batch({ batchSize: 1, writable: ["skills"] }), delivery: "text-strict" },
  },
  judge: judges.adherence({ model: sonnet, sample: 100 }),
  seed: 42,
  concurrency: 32,
})
