/** All that a report says beyond its matrices: fixed harnesses, transfer, controls and deliveries. */
import { INJECTED, type Results } from "../domain/results.ts"
import type { Claim } from "./claims.ts"
import { controlClaims } from "./control-findings.ts"
import { controlsOf } from "./controls.ts"
import { deliveriesOf } from "./deliveries.ts"
import { deliveryClaims } from "./delivery-findings.ts"
import { fixedClaims } from "./fixed-findings.ts"
import { fixedOf, fixedSiblings } from "./fixed.ts"
import { groupBy, isPresent } from "./numbers.ts"
import type { Cell, Finding, Report } from "./report.ts"
import { isFixed, type Study } from "./study.ts"
import { transferClaims } from "./transfer-findings.ts"
import { transfersOf } from "./transfer.ts"

type Outside = Pick<Report, "findings" | "fixed" | "transfer" | "controls" | "deliveries">
type Place = Pick<Finding, "suite" | "delivery">

export function outsideOf(
  results: Results,
  studies: ReadonlyArray<Study>,
  cells: ReadonlyArray<Cell>,
  margin: number,
): Outside {
  const { design, judge } = results
  const beyond = studies.filter((study) => study.others.length > 0)
  const injects = beyond.some(({ others }) => others.some(({ name }) => name.control === INJECTED))
  const bySuite = groupBy(studies, (study) => study.suite)
  const fixed = beyond
    .map((study) => fixedOf(study, design, { margin, siblings: fixedSiblings(study, beyond) }))
    .filter(isPresent)
  const transfer = beyond.flatMap((study) => transfersOf(study, design, margin))
  const controls = (injects ? studies : beyond)
    .map((study) => controlsOf(results, study, margin, injects))
    .filter(isPresent)
  const deliveries = [...bySuite.values()].map((own) => deliveriesOf(results, own, margin)).filter(isPresent)

  const placed = (
    topic: NonNullable<Finding["topic"]>,
    place: Place,
    claims: ReadonlyArray<Claim>,
    strategy = "",
  ): Finding[] => {
    const { suite, delivery } = place
    const apart = [
      bySuite.size > 1 && suite,
      strategy,
      studies.some((study) => study.delivery !== delivery) && delivery,
    ]
    const label = apart.filter(Boolean).join(", ")
    return claims.map((own) => ({ ...own, topic, suite, delivery, text: (label && `${label}: `) + own.text }))
  }
  const fixedCells = ({ suite, delivery }: Place): Cell[] =>
    cells.filter((cell) => cell.suite === suite && cell.delivery === delivery && isFixed(cell))
  const judging = judge === null ? "none" : judge.distrust ? "distrusted" : "trusted"
  const several = transfer.some(({ strategy }) => strategy !== transfer[0]!.strategy)
  const findings = [
    ...fixed.flatMap((own) => placed("fixed", own, fixedClaims(own, fixedCells(own), margin, !judge?.distrust))),
    ...deliveries.flatMap((own) =>
      placed("deliveries", { suite: own.suite, delivery: "" }, deliveryClaims(own, margin)),
    ),
    ...transfer.flatMap((own) => placed("transfer", own, transferClaims(own, margin), several ? own.strategy : "")),
    ...controls.flatMap((own) => placed("controls", own, controlClaims(own, margin, judging))),
  ]
  return {
    findings,
    ...(fixed.length > 0 && { fixed }),
    ...(transfer.length > 0 && { transfer }),
    ...(controls.length > 0 && { controls }),
    ...(deliveries.length > 0 && { deliveries }),
  }
}
