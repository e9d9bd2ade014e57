/** What a function's text says, whatever its formatting, and which names it takes from outside. */
import { type AnyNode, type Options, parse } from "acorn"
import { analyze } from "eslint-scope"
import { digest } from "../../domain/json.ts"

/** One use of a variable that is declared outside the function. */
export interface Reference {
  readonly name: string
  /** The members that follow it, as `["b", "c"]` in `a.b.c`. */
  readonly members: ReadonlyArray<string>
  /** Whether the last member is called. */
  readonly isCalled: boolean
  /** Whether the use assigns to it or adds to it, which makes it state and no constant. */
  readonly changes: boolean
}

export interface Syntax {
  readonly digest: string
  readonly references: ReadonlyArray<Reference>
  readonly strings: ReadonlyArray<string>
}

const OPTIONS: Options = {
  ecmaVersion: "latest",
  ranges: true,
  allowImportExportEverywhere: true,
  allowSuperOutsideMethod: true,
  checkPrivateFields: false,
}
const LAYOUT = new Set(["start", "end", "range", "raw", "shorthand"])
const MUTATORS = /^(?:push|pop|shift|unshift|splice|set|add|delete|clear)$/

export function syntaxOf(text: string): Syntax {
  const program = parsed(text)
  const parents = new Map<AnyNode, AnyNode>()
  const strings: Array<string> = []

  function plain(value: unknown, parent: AnyNode | null): unknown {
    if (Array.isArray(value)) return value.map((item) => plain(item, parent)).filter((item) => item !== undefined)
    if (typeof value !== "object" || value === null) return typeof value === "bigint" ? String(value) : value
    const node = value as AnyNode
    if (parent !== null) parents.set(node, parent)
    if (node.type === "EmptyStatement") return undefined
    if (node.type === "BlockStatement" && node.body.length === 1) return plain(node.body[0], node)
    if (node.type === "Literal" && typeof node.value === "string") strings.push(node.value)
    if (node.type === "TemplateElement") strings.push(node.value.raw)
    const fields = Object.entries(node).filter(([field]) => !LAYOUT.has(field))
    const made = Object.fromEntries(fields.map(([field, inner]) => [field, plain(inner, node)]))
    if (node.type !== "Property" || node.computed) return made
    return { ...made, key: node.key.type === "Literal" ? String(node.key.value) : (node.key as { name: string }).name }
  }

  function referenceOf(identifier: AnyNode & { type: "Identifier" }): Reference {
    const members: Array<string> = []
    let [node, isStatic, last] = [identifier as AnyNode, true, ""]
    for (let parent = parents.get(node)!; parent.type === "MemberExpression" && parent.object === node;) {
      last = !parent.computed && parent.property.type === "Identifier" ? parent.property.name : ""
      isStatic &&= last !== ""
      if (isStatic) members.push(last)
      ;[node, parent] = [parent, parents.get(parent)!]
    }
    const user = parents.get(node)!
    const isCalled = user.type === "CallExpression" && user.callee === node
    const isAssigned = user.type === "UpdateExpression" || (user.type === "AssignmentExpression" && user.left === node)
    const changes = isAssigned || (isCalled && MUTATORS.test(last))
    return { name: identifier.name, members, isCalled: isCalled && isStatic, changes }
  }

  const tree = digest(plain(program, null))
  const { through } = analyze(program as Parameters<typeof analyze>[0], { ecmaVersion: 2026 }).globalScope!
  const references = through.map(({ identifier }) => referenceOf(identifier as Parameters<typeof referenceOf>[0]))
  return { digest: tree, references, strings }
}

/** A method's text is no expression by itself. */
function parsed(text: string): AnyNode {
  try {
    return parse(`(${text})`, OPTIONS)
  } catch {
    return parse(`(class { ${text} })`, OPTIONS)
  }
}
