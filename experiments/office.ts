/**
 * Questions about an office whose conventions nobody wrote down. No model can know them, but a few corrected answers
 * give each one away. One topic needs no convention, so it shows what a needless skill costs.
 */
import { hash } from "node:crypto"
import { defineSuite, strategies, type Strategy, type Suite, verifiers } from "crossharness"

const PEOPLE = "Mara Jonas Priya Tomas Elena Felix Nadia Oscar Irene Hugo Lena Victor Alice Omar Ruth Simon".split(" ")
const PAPERS = "budget agenda payroll contract survey roadmap audit menu forecast policy schedule brochure".split(" ")
const NUMBERS = Array.from({ length: 900 }, (_, i) => String(100 + i))
const PREFIXES = ["KV", "TR", "QM", "BX", "DL", "NP", "WZ", "HF"]
const DOMAINS = ["tessel.org", "brindle.net", "orvane.com", "kelmor.org", "dunlin.net", "varden.com"]
const ENDINGS = ["_v2.pdf", "_draft.txt", "_main.doc", "_copy.pdf", "_new.txt", "_team.doc"]

const TRAINING_PER_TOPIC = 3

interface Topic {
  readonly name: string
  readonly heldOut: number
  /** The topic's `i`th question and its answer. No two questions share a subject. */
  pose(i: number): readonly [question: string, answer: string]
}

function topicsOf(seed: number): ReadonlyArray<Topic> {
  const shuffled = (label: string, items: ReadonlyArray<string>): ReadonlyArray<string> => {
    const ranked = items.map((item) => ({ item, rank: hash("sha256", `${seed} ${label} ${item}`) }))
    return ranked.sort((a, b) => (a.rank < b.rank ? -1 : 1)).map(({ item }) => item)
  }
  const [prefix] = shuffled("prefix", PREFIXES)
  const [domain] = shuffled("domain", DOMAINS)
  const [ending] = shuffled("ending", ENDINGS)
  const invoices = shuffled("invoices", NUMBERS)
  const staff = shuffled("staff", PEOPLE)
  const papers = shuffled("papers", PAPERS)
  const movers = shuffled("movers", PEOPLE)
  const rooms = shuffled("rooms", NUMBERS)
  return [
    {
      name: "invoice labels",
      heldOut: 8,
      pose: (i) => [`What is the label for invoice ${invoices[i]}?`, `${prefix}-${invoices[i]}`],
    },
    {
      name: "email addresses",
      heldOut: 8,
      pose: (i) => [`What is the email address of ${staff[i]}?`, `${staff[i]}@${domain}`.toLowerCase()],
    },
    {
      name: "file names",
      heldOut: 8,
      pose: (i) => [`What is the file name for the ${papers[i]}?`, `${papers[i]}${ending}`],
    },
    {
      name: "rooms",
      heldOut: 6,
      pose: (i) => [`${movers[i]} moved to room ${rooms[i]}. Which room is ${movers[i]} in?`, `${rooms[i]}`],
    },
  ]
}

/** The seed picks the conventions and the subjects. `train` holds the ids to learn from; 30 other tasks are held out. */
export function office(seed: number): { readonly suite: Suite; readonly train: ReadonlyArray<string> } {
  const byTopic = topicsOf(seed).map((topic) =>
    Array.from({ length: TRAINING_PER_TOPIC + topic.heldOut }, (_, i) => {
      const [input, expected] = topic.pose(i)
      return { id: `${topic.name.replace(" ", "-")}-${i + 1}`, topic: topic.name, group: topic.name, input, expected }
    }),
  )
  return {
    suite: defineSuite({ name: "office", tasks: byTopic.flat(), verifier: verifiers.contains() }),
    train: byTopic.flatMap((tasks) => tasks.slice(0, TRAINING_PER_TOPIC).map(({ id }) => id)),
  }
}

/** One update from all the training tasks, in a form that very small evolvers can manage. */
export function notes(batchSize: number): Strategy {
  return strategies.batch({
    batchSize,
    mode: "notes",
    feedback: "full",
    // Asked for a rule, models this small invent a wrong one.
    prompt:
      "The correct answers share a format. Write it as a template, with <...> for the part that changes. Then give one example.",
  })
}
