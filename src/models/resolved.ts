import type { Json } from "../domain/json.ts"
import { modelKey } from "../domain/keys.ts"
import type { Model } from "../domain/model.ts"
import { makeSecrets } from "../domain/secrets.ts"
import { type Pricing, loadPricing } from "./budget/pricing.ts"

/** A model whose identity and prices have been looked up. */
export interface ResolvedModel {
  readonly model: Model
  /** The identity for display, with a placeholder for any part that could be a credential. */
  readonly identity: Json
  /** The digest of the whole identity, which stands for the model in every key. */
  readonly key: string
  readonly pricing: Pricing
}

export async function resolveModel(model: Model, baseDir: string): Promise<ResolvedModel> {
  const identity = await model.identify(baseDir)
  const shown = makeSecrets(model.secrets()).conceal(identity)
  return { model, identity: shown, key: modelKey(identity), pricing: await loadPricing(model) }
}
