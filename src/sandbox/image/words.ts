/** Quotes, escapes and variables in a Dockerfile's arguments. RUN has none of these: its shell reads it. */
import { SandboxError, type Variables } from "../sandbox.ts"

/** A reference, whose fallback may hold references that have none. */
const VARIABLE = String.raw`\$(?:\w+|\{(?:\$\{\w+\}|[^}])*\})`
const PIECE = new RegExp(String.raw`\\.|'[^']*'|"(?:\\.|[^"\\])*"|${VARIABLE}|["']`, "gs")
const IN_QUOTES = new RegExp(String.raw`\\["$\\]|${VARIABLE}`, "gs")
const IN_HEREDOC = new RegExp(String.raw`\\[$\\]|${VARIABLE}`, "gs")
const WORD = new RegExp(String.raw`(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|${VARIABLE}|\S)+`, "gs")

/** Splits at spaces outside quotes, and leaves each word as it was written. */
export function splitWords(text: string): ReadonlyArray<string> {
  return text.match(WORD) ?? []
}

/** Takes off quotes and escapes, and fills in variables. */
export function expand(word: string, variables: Variables, place: string): string {
  return word.replace(PIECE, (piece) => {
    if (piece.length === 1) throw new SandboxError(`${place}: a quote is never closed`)
    if (piece.startsWith("'")) return piece.slice(1, -1)
    if (!piece.startsWith('"')) return fill(piece, variables, place)
    return piece.slice(1, -1).replace(IN_QUOTES, (inner) => fill(inner, variables, place))
  })
}

/** Fills in variables, and leaves quotes alone. */
export function expandText(text: string, variables: Variables, place: string): string {
  return text.replace(IN_HEREDOC, (piece) => fill(piece, variables, place))
}

function fill(piece: string, variables: Variables, place: string): string {
  if (piece.startsWith("\\")) return piece.slice(1)
  const [, name, colon, operator, other = ""] =
    /^\$\{(\w+)(?:(:?)([-+])(.*))?\}$/s.exec(piece) ?? /^\$(\w+)$/.exec(piece) ?? []
  if (name === undefined) throw new SandboxError(`${place}: the substitution ${piece} is not supported`)
  const value = Object.hasOwn(variables, name) ? variables[name] : undefined
  const isSet = colon ? Boolean(value) : value !== undefined
  if (operator === "+") return isSet ? expand(other, variables, place) : ""
  return operator === "-" && !isSet ? expand(other, variables, place) : (value ?? "")
}
