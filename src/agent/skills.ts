import type { SkillEvent } from "../domain/trial.ts"
import { findSkill } from "../harness/harness.ts"
import type { Briefing } from "./setup.ts"

/** Answers one trial's requests for skills, and records what came of each. A load is a body that the agent got. */
export class SkillDesk {
  readonly events: Array<SkillEvent>
  readonly loaded: Array<string> = []
  /** The requests so far, whatever came of them, and the first reading of each skill in the environment. */
  requests = 0
  readonly #briefing: Briefing
  readonly #question: string

  constructor(briefing: Briefing, question: string) {
    this.#briefing = briefing
    this.#question = question
    this.events = briefing.harness.skills.map(({ name }) => ({ kind: briefing.offer.opening, skill: name, turn: 0 }))
  }

  request(name: string, turn: number): { readonly content: string; readonly isError: boolean } {
    const { harness, offer } = this.#briefing
    const skill = findSkill(harness, name)
    this.#record(skill === undefined ? "not-found" : "loaded", skill?.name ?? name, turn)
    if (skill === undefined) {
      const names = harness.skills.map((known) => known.name).join(", ")
      return { content: `Error: there is no skill with that name. The skills are: ${names}.`, isError: true }
    }
    this.loaded.push(skill.name)
    return { content: offer.handOver(skill, this.#question), isError: false }
  }

  /** The agent has seen a skill's SKILL.md by way of its environment. */
  read(name: string, turn: number): void {
    if (!this.#briefing.harness.skills.some((skill) => skill.name === name)) return
    for (const kind of ["attempted", "loaded"] as const) this.events.push({ kind, skill: name, turn, route: "shell" })
    if (!this.loaded.includes(name)) this.requests++
    this.loaded.push(name)
  }

  malformed(name: string | null, turn: number): void {
    this.#record("malformed", name, turn)
  }

  #record(kind: SkillEvent["kind"], name: string | null, turn: number): void {
    const skill = name?.slice(0, 200) ?? null
    this.requests++
    this.events.push({ kind: "attempted", skill, turn }, { kind, skill, turn })
  }
}
