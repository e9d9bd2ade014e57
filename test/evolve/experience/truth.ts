import type { ObjectFlag, Household } from "../../../src/evolve/strategies/experience/household.ts"
import type { GameState } from "../../../src/suites/benchmarks/alfworld/state.ts"

const QUALITIES = { heated: "hot", cooled: "cool", cleaned: "clean", sliced: "sliced", toggled: "toggled" } as const

/** What the belief holds that is false, and what it has missed of the changes that play has made since `start`. */
export function errorsOf(belief: Household, state: GameState, start: GameState) {
  const errors: string[] = []
  const has = (name: string, flag: ObjectFlag) => belief.flags.get(name)?.has(flag) ?? false
  for (const [object, { relation, place }] of belief.edges) {
    const isTrue = relation === "held by" ? state.held === object : state.contents.get(place)?.has(object)
    if (!isTrue) errors.push(`${object} is not ${relation} ${place}`)
  }
  if (state.held !== null && belief.edges.get(state.held)?.relation !== "held by") errors.push(`${state.held} is held`)
  for (const [flag, quality] of Object.entries(QUALITIES)) {
    for (const item of state.game.items.keys()) {
      const [is, was] = [state, start].map(({ qualities }) => qualities[quality].has(item))
      if (has(item, flag as ObjectFlag) ? !is : is && !was) errors.push(`${item}: ${flag}`)
    }
  }
  for (const { name, location } of state.game.receptacles.values()) {
    const [is, was] = [state, start].map(({ opened }) => opened.has(name))
    if (has(name, "open") ? !is : is && (!was || has(name, "closed"))) errors.push(`${name}: open`)
    if (belief.location === name && location !== state.location) errors.push(`not at ${name}`)
  }
  if (belief.location === null && state.location !== start.location) errors.push("it has moved")
  return errors
}
