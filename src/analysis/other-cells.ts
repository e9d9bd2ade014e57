/** The figures of the cells outside the matrix: fixed harnesses, transfers and controls. */
import type { CellName, Results } from "../domain/results.ts"
import { cellsOf } from "./cells.ts"
import type { Cell } from "./report.ts"
import { isFixed, type Study } from "./study.ts"
import { type Entry, type Family, familyOf } from "./table.ts"
import { type Audited, cellValidities } from "./validity.ts"

/** The fixed harnesses, each strategy's transfers and the controls, whose gains are each a family of tests. */
function familiesOf(study: Study, fixedSiblings: number): Family[] {
  const family = (holds: (name: CellName) => boolean, siblings = 1): Family =>
    familyOf(
      study,
      study.others.filter(({ name }) => holds(name)),
      siblings,
    )
  const isHandedOver = (name: CellName): boolean => name.control === undefined && !isFixed(name)
  const strategies = new Set(study.others.flatMap(({ name }) => (isHandedOver(name) ? [name.strategy] : [])))
  return [
    family(isFixed, fixedSiblings),
    ...[...strategies].map((own) => family((name) => isHandedOver(name) && name.strategy === own, strategies.size)),
    family((name) => name.control !== undefined),
  ]
}

export function otherCellsOf(
  results: Results,
  study: Study,
  byScore: Study | null,
  audited: Audited | null,
  fixedSiblings: number,
): { cells: Cell[]; entries: Entry[] } {
  if (study.others.length === 0) return { cells: [], entries: [] }
  const families = familiesOf(study, fixedSiblings)
  const [clean, strict] =
    audited === null ? [] : [audited.clean, audited.strict].map((own) => familiesOf(own, fixedSiblings))
  const scored = byScore && familiesOf(byScore, fixedSiblings)
  const cells = families.flatMap((family, f) => {
    const validities = clean && strict && cellValidities(clean[f]!, strict[f]!)
    return cellsOf(family, results, scored?.[f]).map((cell, i) =>
      validities ? { ...cell, validity: validities[i]! } : cell,
    )
  })
  return { cells, entries: families.flatMap((family) => family.entries) }
}
