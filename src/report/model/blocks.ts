/** The pieces that an outline is made of. */
import type { Figure } from "../charts/theme.ts"
import type { Table } from "./table.ts"
import type { LineageDiagram } from "./tree.ts"

/** A table's or figure's name is that of its file, without the extension. What is folded is for look-up. */
export type Block =
  | { readonly kind: "table"; readonly name: string; readonly table: Table; readonly folded: boolean }
  | { readonly kind: "figure"; readonly name: string; readonly figure: Figure }
  | { readonly kind: "tree"; readonly name: string; readonly tree: LineageDiagram; readonly folded: boolean }

export interface Section {
  readonly id: string
  readonly heading: string
  readonly lead: string | null
  readonly blocks: ReadonlyArray<Block>
}

export interface Chapter {
  readonly id: string
  readonly heading: string
  readonly facts: ReadonlyArray<string>
  /** Set for one of several strategies, whose comparison comes first. */
  readonly minor?: boolean
  /** Never empty, and neither is any section. */
  readonly sections: ReadonlyArray<Section>
}

/** Names are single words, so that `<slug>-<name>` is distinct for distinct slugs. */
export function table(name: string, made: Table | null, folded = false): Block | null {
  return made && { kind: "table", name, table: made, folded }
}

export function folded(name: string, made: Table | null): Block | null {
  return table(name, made, true)
}

export function figure(name: string, made: Figure | null): Block | null {
  return made && { kind: "figure", name, figure: made }
}

export function section(
  id: string,
  heading: string,
  lead: string | null,
  blocks: ReadonlyArray<Block | null>,
): Section {
  return { id, heading, lead, blocks: blocks.filter((block) => block !== null) }
}

/** Sets what belongs to one suite apart from another's, in ids and in file names. */
export function prefixed(slug: string, sections: ReadonlyArray<Section>): Array<Section> {
  return sections.map((part) => ({
    ...part,
    id: `${slug}-${part.id}`,
    blocks: part.blocks.map((block) => ({ ...block, name: `${slug}-${block.name}` })),
  }))
}
