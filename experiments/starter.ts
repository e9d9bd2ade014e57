/** `npm start`: a whole matrix on real models, with no key and no server. See docs/reference/embedded-models.md. */
import { defineExperiment } from "crossharness"
import judge from "../judges/local.ts"
import matrix from "../matrices/local.ts"
import { notes, office } from "./office.ts"

const seed = 7304
const { suite, train } = office(seed)

export default defineExperiment({
  name: "starter",
  note:
    "This is a demonstration, not a finding: three very small models, one replicate and 30 generated tasks. " +
    "Each reply is constrained to load a skill or to answer, so a load rate shows a preference between two " +
    "offered options, not the ability to call a tool.",
  matrix,
  suites: [suite],
  protocol: { kind: "split", train },
  strategy: notes(train.length),
  delivery: "choice",
  judge,
  limits: { steps: 2 },
  seed,
})
