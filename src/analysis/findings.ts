/** What a matrix shows, in sentences that are no stronger than their corrected tests. */
import { NONE } from "../domain/results.ts"
import { heldBy, scopeOf, type Side, ungraded } from "./caveats.ts"
import { isClear } from "./fit.ts"
import { greatest, isPresent } from "./numbers.ts"
import type { Cell, Comparison, Estimate, Finding, Matrix, Rate, Tested } from "./report.ts"
import { servingDoubt } from "./serving.ts"
import type { Table } from "./table.ts"
import { asLargest, counted, hundredths, inPercent, inPoints, inShare, listOf } from "./words.ts"

type Claim = Pick<Finding, "kind" | "strength" | "text"> & Partial<Pick<Finding, "agents" | "evolvers">>

/** What the sentences need to know beyond the matrix. */
export interface Context {
  /** What starts each sentence, to say which matrix it is about. */
  readonly label: string
  readonly trustJudge: boolean
  /** `label` for the baselines, which strategies share. Null if another matrix speaks of them. */
  readonly baseLabel: string | null
  /** What starts a sentence about the baselines. */
  readonly baseWords: string
  /** The replicates that a cell's gain rests on, not counting copies or those barely begun. */
  replicatesOf(this: void, agent: string, evolver: string): number
  readonly at: Table["at"]
}

export function findingsOf(matrix: Matrix, context: Context): Finding[] {
  const { suite, strategy, delivery } = matrix
  const audited = audit(matrix)
  const raw = (own: ReadonlyArray<Claim>): Claim[] => (audited.length === 0 ? [...own] : own.map(asRaw))
  const claims = [
    ...raw(gains(matrix, context)),
    ...audited,
    ...raw([...updating(matrix, context), ...evolvers(matrix), ...benefit(matrix, context)]),
    ...(context.baseLabel === null ? [] : agents(matrix, context.baseWords)),
    ...skillClaims(matrix.process, context.trustJudge),
    ...variance(matrix),
    ...growth(matrix),
  ]
  return claims.map(({ kind, strength, agents = [], evolvers = [], text }) => {
    const label = isAboutBaselines(kind) ? context.baseLabel : context.label
    return { kind, strength, suite, strategy, delivery, agents, evolvers, text: label + text }
  })
}

export function isAboutBaselines(kind: Finding["kind"]): boolean {
  return kind === "agents-differ" || kind === "agents-unclear"
}

/** Where an audit changes a conclusion, a claim that passed its test must not be quoted without that. */
export function asRaw<Own extends Pick<Finding, "strength" | "text">>(claim: Own): Own {
  const passed = claim.strength === "established" || claim.strength === "these-harnesses"
  return passed ? { ...claim, text: `${claim.text} This is before the audit.` } : claim
}

/** What passed its test on cells that can bear no verdict, for the reason `held`. */
export function soFar(text: string, held: string): Pick<Finding, "strength" | "text"> {
  return { strength: "inconclusive", text: `So far, ${text} This is no verdict, since ${held}.` }
}

/** The end of a sentence about a pair: its gap, what that rests on, and what else could explain it. */
export function gapOf({ difference, scope, caveat }: Comparison, show: (gap: Tested) => string = asLargest): string {
  return `${show(difference)}${scope ? `, ${scope}` : ""}.${caveat ? ` ${caveat}` : ""}`
}

/** Why some of `all` have no verdict. Null if each has one. */
export function noVerdict(all: ReadonlyArray<Comparison>, members: string): string | null {
  const withheld = all.filter(({ verdict }) => verdict === "withheld")
  if (withheld.length === 0) return null
  const reason = withheld.find((pair) => pair.reason !== undefined)?.reason
  return reason === undefined
    ? `Ranking ${members}, or calling them alike, takes trials from two or more replicates.`
    : `There is no verdict on ${members}, since ${reason}.`
}

type Place = Pick<Cell, "agent" | "evolver">

/** The cells must have gains. */
function sideOf({ at }: Context, places: ReadonlyArray<Place>): Side {
  return {
    cells: places.map(({ agent, evolver }) => at(agent, evolver)!.arm),
    baselines: places.map(({ agent }) => at(agent, NONE)!.arm),
  }
}

function gainOf(context: Context, cell: Cell, show: (gain: Tested) => string): string {
  const { cells, baselines } = sideOf(context, [cell])
  const scope = scopeOf([[...cells, ...baselines]])
  return show(cell.gain!) + (scope === null ? "" : ` ${scope}`)
}

/** What else could explain some gains, as sentences to append. */
function caveats(context: Context, gains: ReadonlyArray<readonly [ReadonlyArray<Place>, Tested]>): string {
  const all = gains.map(([places, gain]) => ungraded(sideOf(context, places), null, gain)).filter(isPresent)
  const [first, ...rest] = unique(all)
  if (first === undefined) return ""
  return ` ${first}${rest.length === 0 ? "" : ` Ungraded or spoiled trials could explain ${rest.length} more of these.`}`
}

/** A claim about `places` that passed its test. With one replicate it is about the harnesses that this run made. */
function proven(context: Context, claim: Required<Omit<Claim, "strength">>, places: ReadonlyArray<Place> = []): Claim {
  const { cells, baselines } = sideOf(context, places)
  const held = heldBy([...cells, ...baselines])
  if (held !== null) return { ...claim, ...soFar(claim.text, held) }
  const once = claim.agents.some((a) => claim.evolvers.some((e) => context.replicatesOf(a, e) === 1))
  return once
    ? { ...claim, strength: "these-harnesses", text: `With the harnesses of this run, ${claim.text}` }
    : { ...claim, strength: "established" }
}

const pairName = (cell: Place): string => `${cell.agent} with ${cell.evolver}`

function gains(matrix: Matrix, context: Context): Claim[] {
  const cells = matrix.cells.filter((cell) => cell.gain !== null)
  const top = greatest(cells, (cell) => cell.gain!.value)
  if (top === undefined) return []
  const clear = cells.filter((cell) => isClear(cell.gain))
  if (clear.length === 0) {
    const largest = `The ${cells.length > 1 ? "largest " : ""}measured gain is ${gainOf(context, top, asLargest)}, for ${pairName(top)}.`
    const names = { agents: [top.agent], evolvers: [top.evolver] }
    if (top.gain!.p === null) return [{ kind: "no-clear-gain", strength: "descriptive", ...names, text: largest }]
    const text = `No gain or loss is clear of the noise. ${largest}`
    return [{ kind: "no-clear-gain", strength: "inconclusive", ...names, text }]
  }
  return (["gain", "loss"] as const).flatMap((kind) => {
    const sign = kind === "gain" ? 1 : -1
    const own = clear.filter((cell) => cell.gain!.value * sign > 0)
    const most = greatest(own, (cell) => cell.gain!.value * sign)
    if (most === undefined) return []
    const names = { agents: unique(own.map((cell) => cell.agent)), evolvers: unique(own.map((cell) => cell.evolver)) }
    const change = gainOf(context, most, own.length === 1 ? inPoints : asLargest)
    const verb = kind === "gain" ? "raised" : "lowered"
    const text =
      own.length === 1
        ? `${most.evolver}'s harness ${verb} the pass rate of ${most.agent}: a change of ${change}.`
        : `${own.length} of ${cells.length} evolved cells show a clear ${kind}, for ${listOf(names.agents)}. ` +
          `The largest measured is ${change}, for ${pairName(most)}.`
    const doubts = caveats(
      context,
      own.map((cell) => [[cell], cell.gain!]),
    )
    return [proven(context, { kind, ...names, text: text + doubts }, own)]
  })
}

/** The verdicts of `better` that an audit takes away or adds, as clauses. */
export function overturned(raw: ReadonlyArray<Comparison>, clean: ReadonlyArray<Comparison>): string[] {
  const only = (these: ReadonlyArray<Comparison>, others: ReadonlyArray<Comparison>): string[] =>
    better(these)
      .filter((pair) => !better(others).some(({ first, second }) => first === pair.first && second === pair.second))
      .map(({ first, second }) => `${first} over ${second}`)
  const [lost, won] = [only(raw, clean), only(clean, raw)]
  return [
    ...(lost.length === 0 ? [] : [`there is no longer a clear lead for ${listOf(lost)}`]),
    ...(won.length === 0 ? [] : [`there is a clear lead for ${listOf(won)}`]),
  ]
}

/** Every other finding is about raw passes. This one says where the audit leads to another conclusion. */
function audit({ cells, evolverComparisons, cleanEvolverComparisons }: Matrix): Claim[] {
  if (cleanEvolverComparisons === undefined) return []
  const verdict = (gain: Tested | null): number => (isClear(gain) ? Math.sign(gain!.value) : 0)
  const changed = cells.filter((cell) => verdict(cell.gain) !== verdict(cell.validity!.clean.gain))
  const unsettled = cells.filter(
    (cell) => !changed.includes(cell) && verdict(cell.gain) > 0 && verdict(cell.validity!.strict.gain) <= 0,
  )
  const told = (own: ReadonlyArray<Cell>, rule: "clean" | "strict"): string[] =>
    own.map((cell) => {
      const { gain } = cell.validity![rule]
      const now = ["a clear loss", "no clear gain or loss", "a clear gain"][verdict(gain) + 1]!
      return `${pairName(cell)} shows ${now}, at ${inPoints(gain!)}`
    })
  const clean = [
    ...(changed.length === 0 ? [] : [listOf(told(changed, "clean"), 3)]),
    ...overturned(evolverComparisons, cleanEvolverComparisons),
  ]
  const text = [
    ...(clean.length === 0 ? [] : [`With invalid passes counted as failures, ${clean.join("; ")}.`]),
    ...(unsettled.length === 0
      ? []
      : [`If the passes that the audit has not settled fail too, ${listOf(told(unsettled, "strict"), 3)}.`]),
  ].join(" ")
  const about = [...changed, ...unsettled]
  const names = { agents: unique(about.map((cell) => cell.agent)), evolvers: unique(about.map((cell) => cell.evolver)) }
  return text === "" ? [] : [{ kind: "audit", strength: "descriptive", ...names, text }]
}

function updating(matrix: Matrix, context: Context): Claim[] {
  const { agents: anchors } = matrix.anchors
  const clear = matrix.updating.filter(({ delta }) => isClear(delta))
  if (clear.length === 0 || anchors.length < 2) return []
  const ranked = clear.toSorted((a, b) => b.delta!.value - a.delta!.value)
  const each = listOf(ranked.map(({ evolver, delta }) => `${inPoints(delta!)} for ${evolver}`))
  const text = `${counted(clear.length, "evolver")} clearly changed the mean pass rate of the anchor agents: ${each}.`
  const column = (evolver: string): Place[] => anchors.map((agent) => ({ agent, evolver }))
  const doubts = caveats(
    context,
    ranked.map(({ evolver, delta }) => [column(evolver), delta!]),
  )
  const names = { agents: anchors, evolvers: ranked.map((row) => row.evolver) }
  return [proven(context, { kind: "updating", ...names, text: text + doubts }, names.evolvers.flatMap(column))]
}

const unique = (names: ReadonlyArray<string>): string[] => [...new Set(names)]
export const better = (all: ReadonlyArray<Comparison>): Comparison[] =>
  all.filter(({ verdict }) => verdict === "better")
export const widest = (pairs: ReadonlyArray<Comparison>): Comparison | undefined =>
  greatest(pairs, (p) => p.difference.value)

export function howMany(all: ReadonlyArray<Comparison>): string {
  return all.length > 1
    ? ` Of ${all.length} pairs, ${better(all).length} clearly differ${better(all).length === 1 ? "s" : ""}.`
    : ""
}

function evolvers({ flatness, evolverSpread, evolverComparisons: all, bestEvolver, updating }: Matrix): Claim[] {
  if (flatness === null || evolverSpread === null) return []
  const compared = updating.filter(({ delta }) => delta !== null).map(({ evolver }) => evolver)
  const margin = `${hundredths(flatness.margin)} points`
  const claims: Claim[] = []
  const pair = widest(better(all))
  if (bestEvolver !== null) {
    const wins = all.filter(({ first }) => first === bestEvolver)
    const closest = greatest(wins, (win) => -win.difference.value)!
    const { second } = closest
    const rivals = wins.length === 1 ? `${second}, by` : `every other evolver. It leads the next, ${second}, by`
    const text = `${bestEvolver} writes more useful updates than ${rivals} ${gapOf(closest, inPoints)}`
    claims.push({ kind: "best-evolver", strength: "established", evolvers: [bestEvolver], text })
  } else if (pair !== undefined) {
    const text = `${pair.first} writes more useful updates than ${pair.second}, by ${gapOf(pair)}${howMany(all)}`
    claims.push({ kind: "evolvers-differ", strength: "established", evolvers: [pair.first, pair.second], text })
  }
  if (flatness.verdict === "flat") {
    const text = `Updating is flat: ${listOf(compared)} are within ${margin} of one another.`
    claims.push({ kind: "evolvers-flat", strength: "established", evolvers: compared, text })
  }
  if (claims.length > 0) return claims
  const { lowest, highest } = evolverSpread
  const scope = all.find(({ first, second }) => first === highest && second === lowest)?.scope
  const range = `Measured updating spans ${inPoints(evolverSpread)}${scope ? ` ${scope}` : ""}, from ${lowest} to ${highest}.`
  const why =
    noVerdict(all, "evolvers") ??
    (flatness.verdict === "withheld"
      ? "Not every pair of evolvers can be compared, so they are not called alike."
      : `The data show neither that evolvers differ nor that they are within ${margin} of one another.`)
  return [{ kind: "evolvers-unclear", strength: "inconclusive", evolvers: compared, text: `${range} ${why}` }]
}

function benefit({ benefitComparisons: all, anchors }: Matrix, context: Context): Claim[] {
  const pair = widest(better(all))
  if (pair === undefined) return []
  const text = `${pair.first}'s mean gain is above ${pair.second}'s, by ${gapOf(pair)}${howMany(all)}`
  const names = { agents: [pair.first, pair.second], evolvers: anchors.evolvers }
  return [proven(context, { kind: "benefit-differs", ...names, text })]
}

function agents({ agentComparisons: all }: Matrix, baseWords: string): Claim[] {
  const clear = widest(better(all))
  const pair = clear ?? widest(all)
  if (pair === undefined) return []
  const { first, second, difference } = pair
  if (clear !== undefined) {
    const text = `${baseWords}, ${first} passes more tasks than ${second}, by ${gapOf(pair)}${howMany(all)}`
    return [{ kind: "agents-differ", strength: "established", agents: [first, second], text }]
  }
  const gap = `he widest measured gap is ${asLargest(difference)}${pair.scope ? ` ${pair.scope}` : ""}, between ${first} and ${second}.`
  const tested = difference.p !== null
  const text =
    pair.reason !== undefined
      ? `${baseWords}, t${gap} This is no verdict, since ${pair.reason}.`
      : `${baseWords}, ${tested ? "no agent is clearly ahead of another. T" : "t"}${gap}`
  return [{ kind: "agents-unclear", strength: tested ? "inconclusive" : "descriptive", agents: [first, second], text }]
}

/** Where the path from a skill to a pass breaks: rates whose whole interval is under a half, and clear decay. */
export function skillClaims(process: Matrix["process"], trustJudge: boolean): Claim[] {
  const under = (
    kind: Claim["kind"],
    measure: "skillLoadRate" | "followingRate" | "drift",
    limit: number,
    opening: string,
    show: (estimate: Estimate) => string,
  ): Claim[] => {
    const isLow = ({ high }: Rate): boolean => (high ?? Infinity) < limit
    const low = process.filter(
      ({ process: own }) =>
        isLow(own[measure]) && (measure !== "followingRate" || isLow(own.followingCorrected ?? own[measure])),
    )
    const said = ({ value, ...rest }: Rate): string => show({ ...rest, value: value! })
    const text = `${opening}: ${listOf(low.map((row) => `${said(row.process[measure])} for ${row.agent}`))}.`
    return low.length === 0 ? [] : [{ kind, strength: "descriptive", agents: low.map((row) => row.agent), text }]
  }
  const loads = under(
    "rarely-loads",
    "skillLoadRate",
    0.5,
    "A skill was loaded in under half of the trials that offered one",
    inPercent,
  )
  for (const [i, claim] of loads.entries()) {
    const doubts = process.flatMap(
      (row) => (claim.agents!.includes(row.agent) && servingDoubt(row.agent, row.process)) || [],
    )
    loads[i] = { ...claim, text: [claim.text, ...doubts].join(" ") }
  }
  if (!trustJudge) return loads
  return [
    ...loads,
    ...under(
      "rarely-follows",
      "followingRate",
      0.5,
      "Under half of a skill's instructions were judged followed",
      inPercent,
    ),
    ...under("drift", "drift", 0, "Judged adherence fell between loading a skill and the final turn", inPoints),
  ]
}

function variance({ variance: shares }: Matrix): Claim[] {
  if (shares === null) return []
  const main = (["agent", "evolver", "interaction"] as const).find((part) => (shares[part].low ?? 0) > 0.5)
  if (main === undefined) return []
  const cause = main === "interaction" ? "The pairing of agent and evolver" : `The choice of ${main}`
  const text = `${cause} accounts for ${inShare(shares[main])} of the variance among evolved cells, net of noise.`
  return [{ kind: "variance", strength: "descriptive", agents: shares.agents, evolvers: shares.evolvers, text }]
}

function growth({ curves }: Matrix): Claim[] {
  const flagged = curves.filter((curve) => curve.growthWithoutGain)
  if (flagged.length === 0) return []
  const text = `The harness kept growing, and the data show no gain from that growth, for ${listOf(flagged.map(pairName))}.`
  const names = { agents: unique(flagged.map((c) => c.agent)), evolvers: unique(flagged.map((c) => c.evolver)) }
  return [{ kind: "growth-without-gain", strength: "descriptive", ...names, text }]
}
