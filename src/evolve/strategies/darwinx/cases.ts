/** The evidence on a claimed task, whose kind follows from how the task has gone so far. */
import type { Evidence } from "../../evidence.ts"
import type { ArchiveNode } from "./archive.ts"
import type { Search } from "./search.ts"

export interface EvidenceCase {
  readonly kind: "failure" | "teacher" | "contrast"
  readonly failing: Evidence
  /** The teacher's trial, or for a contrast the agent's own. */
  readonly passing?: Evidence
}

/** Leaves out a task that `parent` has turned out to solve since it was claimed. */
export async function selectCases(
  { context, settings, archive, scanner }: Search,
  parent: ArchiveNode,
  tasks: ReadonlyArray<string>,
): Promise<ReadonlyArray<EvidenceCase>> {
  const { teacher, contrast } = settings
  const walls = tasks.filter((task) => archive.isWall(task))
  // The teacher always runs under the seed, so that a demonstration of a never-passed task is paid for once.
  const taught =
    teacher === null || walls.length === 0 ? [] : await context.solve(context.seed, walls, { model: teacher })

  const cases = tasks.flatMap((task): Array<EvidenceCase> => {
    const { passing, failing } = parent.standing(task) ?? {}
    if (failing === undefined) return []
    const demonstration = taught.find((trial) => trial.task.id === task && trial.passed)
    if (demonstration !== undefined) return [{ kind: "teacher", failing, passing: demonstration }]
    return [contrast && passing !== undefined ? { kind: "contrast", failing, passing } : { kind: "failure", failing }]
  })
  scanner.show(cases.flatMap(({ failing, passing }) => (passing === undefined ? [failing] : [failing, passing])))
  return cases
}
