import type { Draft, StrategyContext } from "../strategy.ts"
import type { Entry, Ledger } from "./library.ts"
import type { Settings } from "./options.ts"

/** One update in the making. */
export interface Round {
  readonly context: StrategyContext
  readonly settings: Settings
  readonly label: string
  /** The skills as the batch met them. */
  readonly library: ReadonlyArray<Entry>
  readonly draft: Draft
  readonly ledger: Ledger
}
