import type { Draft, StrategyContext } from "../../strategy.ts"
import type { LibrarySkill, RoundLog } from "./library.ts"
import type { EvoHarnessSettings } from "./options.ts"

/** The state of one update while it is being made. */
export interface Round {
  readonly context: StrategyContext
  readonly settings: EvoHarnessSettings
  readonly label: string
  /** The skills as the batch met them. */
  readonly library: ReadonlyArray<LibrarySkill>
  readonly draft: Draft
  readonly ledger: RoundLog
}
