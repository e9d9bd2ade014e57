import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Effect from "effect/Effect"
import { run } from "../../api/run.ts"
import { cap, capReached } from "../cap.ts"
import { experiment, margin, optional, out, studyFlags, toggle } from "../flags.ts"
import { withProgress } from "../progress.ts"
import { show } from "./report.ts"

const RESUME = "The run is not complete. Run the same command again to resume it: what is stored is not paid for again."
const SKIP = "If some tasks can never be run, --skip-outages lets evolution go on without them."

/** At a terminal a second Ctrl-C ends the wait, so it can be long. */
export const GRACE_AT_TERMINAL = 120

const skipOutages = toggle("skip-outages", "Let evolution go on without the tasks that had an outage")

const acceptCode = toggle("accept-code", "Say that functions changed under one version still behave as they did")

const lease = optional(
  Flag.Finite("lease"),
  "seconds",
  "On PostgreSQL: how long a silent process keeps its work (default 30)",
)

export const runCommand = Command.make(
  "run",
  { source: experiment, out, ...studyFlags, cap, skipOutages, acceptCode, lease, margin },
  Effect.fnUntraced(function* ({ source, ...options }) {
    const graceSeconds = process.stderr.isTTY ? GRACE_AT_TERMINAL : undefined
    const reported = yield* withProgress(run(source, { ...options, graceSeconds }))
    const skippable = reported.results.runs.some(({ reason }) => reason?.startsWith("task "))
    const resume = reported.budgetStop ? capReached(reported.budgetStop) : RESUME
    yield* show(reported, skippable ? `${resume}\n${SKIP}` : resume)
  }),
).pipe(Command.withDescription("Run or resume an experiment, judge it, and write its report"))
