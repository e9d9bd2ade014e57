import type { Draft, StrategyContext } from "../../strategy.ts"
import type { LibrarySkill, RoundLog } from "./library.ts"
import type { EvoHarnessSettings } from "./options.ts"

/** One update in the making. */
export interface Round {
  readonly context: StrategyContext
  readonly settings: EvoHarnessSettings
  readonly label: string
  /** The skills as the batch met them. */
  readonly library: ReadonlyArray<LibrarySkill>
  readonly draft: Draft
  readonly ledger: RoundLog
}
