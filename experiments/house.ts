/** A small text world where recall matters: each thing has one place in a house, and there are too few steps to try them all. */
import { createHash } from "node:crypto"
import { defineModel, defineSuite, environments, ToolError } from "crossharness"

const PLACES = ["attic", "barn", "cellar", "garage", "hall", "kitchen", "porch", "shed"]
const TRAINED =
  `anchor apple axe bag ball banner basket bell belt blanket book boot bottle bowl box broom brush bucket button cable
  camera candle cap card carpet chain chair clock coat coin comb cork crown cup cushion desk dish doll drill drum fan
  feather flag flute fork frame glove guitar hammer hat helmet hook horn hose jacket jar kettle key kite knife ladder
  lamp lantern leaf lemon letter lock magnet map mask mat medal mirror mop mug nail needle net orange pan pen pencil
  piano pillow pipe plate pot pump puzzle radio rake ribbon ring rope rug ruler saddle saw scarf shell shield shirt`.split(
    /\s+/,
  )
const HELD_OUT =
  `arrow badge barrel battery bench bicycle bracelet brick calendar carrot chalk compass crayon curtain envelope
  globe harp marble napkin necklace notebook onion paddle peach rocket shovel sock sponge spoon stamp stool sword
  ticket torch towel tray trumpet umbrella vase wallet`.split(/\s+/)

/** A number below `size` that depends on the labels alone. */
function draw(size: number, ...labels: ReadonlyArray<string>): number {
  return createHash("sha256").update(labels.join(" ")).digest().readUInt32BE() % size
}

const placeOf = (thing: string): string => PLACES[draw(PLACES.length, "place", thing)]!
const things = [...TRAINED, ...HELD_OUT]

const environment = environments.text({
  name: "house",
  version: 1,
  steps: 4,
  start: ({ context }) => ({ state: { place: context, found: false } }),
  step(state, command) {
    const place = /^search (?:the )?(\w+)\.?$/.exec(command.toLowerCase())?.[1]
    if (place === undefined || !PLACES.includes(place)) throw new ToolError("Reply with: search PLACE")
    state.found = place === state.place
    return { observation: state.found ? "You find it." : "It is not there.", done: state.found }
  },
  result: ({ found }) => (found ? "found" : "missed"),
})

export const suite = defineSuite({
  name: "house",
  system: `Reply with one command: search PLACE\nPlaces: ${PLACES.join(", ")}`,
  tasks: things.map((thing) => ({ id: thing, input: `Find the ${thing}.`, context: placeOf(thing) })),
  environment,
  verifier: ({ result }) => ({ score: result === "found" ? 1 : 0 }),
})

/** No held-out thing occurs in training, so a model can know its place only by recalling it. */
export const train = TRAINED

/** A store that says where every thing is. It is true by construction, and no model wrote it. */
const store = { entries: [], priors: things.map((object) => ({ object, place: placeOf(object), count: 1 })) }
export const harness = {
  _tag: "HarnessSource",
  load: async () => new Map([["experience/store.json", JSON.stringify(store)]]),
} as const

/**
 * The teacher is a script, not a model. It recalls, and searches where the result says. On half of the tasks it first
 * spends a step on a plan that it does not need, which leaves GRPO a call to keep or to drop.
 */
export const expert = defineModel({
  id: "a scripted expert",
  version: 1,
  price: { input: 0, output: 0 },
  complete({ messages }) {
    const thing = /^Find the (\w+)/.exec(messages[1]!.content)![1]!
    const place = new RegExp(`^- ${thing}: (\\w+)`, "m").exec(messages.at(-1)!.content)?.[1]
    if (place !== undefined) return `search ${place}`
    return messages.length === 2 && draw(2, "plan", thing) === 0 ? `commit [find ${thing}]` : `recall [where ${thing}]`
  },
})
