/** Belief by ALFWorld's rules: a graph of the things that the game's own sentences have named, in either dialect. */
import type { Belief, Sighting } from "./belief.ts"
import type { Find } from "./store.ts"
import { wordsOf } from "./words.ts"

export type ObjectFlag = "visited" | "open" | "closed" | "heated" | "cooled" | "cleaned" | "sliced" | "toggled"

export interface Edge {
  readonly relation: "in" | "on" | "held by"
  readonly place: string
}

const HELD: Edge = { relation: "held by", place: "you" }
const OPPOSITES: Partial<Record<ObjectFlag, ObjectFlag>> = {
  open: "closed",
  closed: "open",
  heated: "cooled",
  cooled: "heated",
}
/** The game's verbs and adjectives. */
const FLAGS = new Map<string, ObjectFlag>([
  ["heat", "heated"],
  ["hot", "heated"],
  ["cool", "cooled"],
  ["cold", "cooled"],
  ["clean", "cleaned"],
  ["sliced", "sliced"],
])
const NAME = String.raw`([a-z]{1,60} \d{1,9})`

type Rule = readonly [pattern: RegExp, apply: (...parts: string[]) => void]

function rule(sentence: string, apply: Rule[1]): Rule {
  return [new RegExp(sentence.replaceAll("NAME", NAME)), apply]
}

export class Household implements Belief {
  readonly flags = new Map<string, Set<ObjectFlag>>()
  /** Where each object was last seen, oldest first. */
  readonly edges = new Map<string, Edge>()
  /** The receptacle that the agent last went to. */
  location: string | null = null
  /** Where each object was when the agent first took or used it. */
  readonly #origins = new Map<string, string>()
  readonly #capacity: number

  readonly #rules: ReadonlyArray<Rule> = [
    // The older dialect arrives at "loc 18", so the receptacle's name is taken from the next sentence.
    rule("^You arrive at [^.]+\\. (?:The|On the) NAME", (place) => this.#mark((this.location = place), "visited")),
    rule("(?:The NAME is closed|^You close the NAME)\\.", (seen, shut) => this.#mark(seen || shut, "closed")),
    rule("The NAME is open\\. In it, you see ([^.]+)", (place, contents) => {
      this.#mark(place, "open")
      this.#see({ relation: "in", place }, contents)
    }),
    rule("On the NAME, you see ([^.]+)", (place, contents) => this.#see({ relation: "on", place }, contents)),
    rule("^You pick up the NAME from the NAME", (object, place) => {
      this.#found(object, place)
      this.#place(object, HELD)
    }),
    rule("^You are carrying: a NAME", (object) => this.#place(object, HELD)),
    rule("^You (?:move|put) the NAME (?:to|in/on) the NAME", (object, place) =>
      this.#place(object, { relation: this.flags.get(place)?.has("open") ? "in" : "on", place }),
    ),
    rule("^You (heat|cool|clean|sliced) the NAME", (verb, object) => this.#mark(object, FLAGS.get(verb)!)),
    rule("^You turn on the NAME", (object) => {
      this.#found(object, this.edges.get(object)?.place)
      this.#mark(object, "toggled")
    }),
    rule("^This is a ((?:(?:hot|cool|cold|clean|sliced|and) ){1,5})NAME", (adjectives, object) => {
      for (const word of wordsOf(adjectives)) if (FLAGS.has(word)) this.#mark(object, FLAGS.get(word)!)
    }),
    rule("^This NAME is on\\.", (object) => this.#mark(object, "toggled")),
  ]

  constructor(capacity: number) {
    this.#capacity = capacity
  }

  observe({ content, isError }: Sighting): boolean {
    // The legal commands follow the first paragraph, and they tell of things that the agent has not seen.
    const said = content.trim().split("\n\n", 1)[0]!
    if (isError || said.startsWith("Nothing happens")) return false
    for (const [pattern, apply] of this.#rules) {
      const match = pattern.exec(said)
      if (match !== null) apply(...match.slice(1))
    }
    return true
  }

  track(query: string): string {
    const words = wordsOf(query)
    const isNamed = (name: string): boolean =>
      words.some((word, i) => {
        const number = /^\d+$/.test(words[i + 1] ?? "") ? ` ${words[i + 1]}` : ""
        return /^\D{2}/.test(word) && name.includes(word.replace(/(?<=...)s$/, "")) && name.endsWith(number)
      })
    const facts = this.#names()
      .filter(isNamed)
      .map((name) => this.#describe(name))
    const visited = [...this.flags].filter(([, flags]) => flags.has("visited")).map(([name]) => name)
    return facts.join("\n") || `Nothing is known of that. Places visited: ${visited.join(", ") || "none"}.`
  }

  summary(): string {
    const places = new Set([...this.edges.values()].map(({ place }) => place))
    const shown = this.#names().filter(
      (name) => this.flags.has(name) || places.has(name) || this.edges.get(name) === HELD,
    )
    const here = this.location === null ? [] : [`You are at ${this.location}.`]
    return [...here, ...shown.map((name) => this.#describe(name))].join("\n")
  }

  finds(): ReadonlyArray<Find> {
    const kindOf = (name: string): string => name.replace(/ \d+$/, "")
    return [...this.#origins].map(([object, place]) => ({ object: kindOf(object), place: kindOf(place) }))
  }

  #names(): ReadonlyArray<string> {
    const places = [...this.edges.values()].filter((edge) => edge !== HELD).map(({ place }) => place)
    return [...new Set([...this.flags.keys(), ...places, ...this.edges.keys()])]
  }

  #describe(name: string): string {
    const edge = this.edges.get(name)
    const contents = [...this.edges].filter(([, { place }]) => place === name).map(([object]) => object)
    const facts = [
      ...(edge === undefined ? [] : [`${edge.relation} ${edge.place}`]),
      ...(this.flags.get(name) ?? []),
      ...(contents.length === 0 ? [] : [`has ${contents.join(", ")}`]),
    ]
    return `- ${name}: ${facts.join("; ")}`
  }

  #mark(name: string, flag: ObjectFlag): void {
    const flags = [...(this.flags.get(name) ?? [])].filter((other) => other !== OPPOSITES[flag])
    this.flags.set(name, new Set([...flags, flag]))
  }

  #see(edge: Edge, contents: string): void {
    for (const [object, { place }] of this.edges) if (place === edge.place) this.edges.delete(object)
    for (const [object] of contents.matchAll(new RegExp(NAME, "g"))) {
      // A game may list one object in two receptacles, and the second still lists it while it is held.
      if (this.edges.get(object) !== HELD) this.#place(object, edge)
    }
  }

  #place(object: string, edge: Edge): void {
    this.edges.delete(object)
    this.edges.set(object, edge)
    if (this.edges.size <= this.#capacity) return
    const [oldest] = [...this.edges].find(([, other]) => other !== HELD) ?? [object]
    this.edges.delete(oldest)
  }

  #found(object: string, place: string | undefined): void {
    if (place !== undefined && !this.#origins.has(object)) this.#origins.set(object, place)
  }
}
