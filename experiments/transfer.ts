/** The starter's matrix, with each harness handed to every agent and set beside its controls. It needs no key. */
import { defineExperiment } from "crossharness"
import matrix from "../matrices/local.ts"
import { notes, office } from "./office.ts"

const seed = 7304
const { suite, train } = office(seed)

export default defineExperiment({
  name: "transfer",
  note:
    "This is a demonstration, not a finding: three very small models, one replicate and 30 generated tasks. " +
    "Each reply is constrained to load a skill or to answer. There is no judge, since none of these models can be trusted as one.",
  matrix,
  suites: [suite],
  protocol: { kind: "split", train },
  strategy: notes(train.length),
  transfer: true,
  controls: ["placebo", "injected", "knockout"],
  delivery: "choice",
  limits: { steps: 2 },
  seed,
})
