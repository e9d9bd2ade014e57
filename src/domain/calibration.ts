/** What is known of a judge's error: how it did on labelled sets, and the labels that a user gave to real trials. */
import * as Schema from "effect/Schema"

/** The classes of a whole trial. `not-applicable`: no instruction applied in it. */
export const CLASSES = ["followed", "violated", "not-applicable"] as const
export type LabelClass = (typeof CLASSES)[number]

/** A value with its 95% interval. */
export const Bounded = Schema.Struct({ value: Schema.Finite, low: Schema.Finite, high: Schema.Finite })
export type Bounded = typeof Bounded.Type

/** How one judge did on one labelled set, as far as reports show it. */
export const CalibrationNote = Schema.Struct({
  set: Schema.String,
  cases: Schema.Int,
  /** The cases that got a verdict. The figures are over these. */
  scored: Schema.Int,
  agreement: Schema.NullOr(Bounded),
  kappa: Schema.NullOr(Bounded),
  /** Why the judge is not shown to do better than chance, or null if it is. */
  flaw: Schema.NullOr(Schema.String),
})
export type CalibrationNote = typeof CalibrationNote.Type

/** A user's label for one trial: the share of its applicable instructions that it followed, or that none applied. */
export const Followed = Schema.Union([Schema.Finite, Schema.Literal("not-applicable")])
export type Followed = typeof Followed.Type

export const Label = Schema.Struct({ trial: Schema.String, followed: Followed, note: Schema.String })
export type Label = typeof Label.Type
