import { InputError, messageOf } from "../domain/errors.ts"
import {
  DEEPEST_VALUE,
  type FileEntry,
  isList,
  isRawObject,
  type EntryList,
  listKeyOf,
  ScalarLiteral,
  type RawValue,
  type RawObject,
  tooDeep,
} from "./entries.ts"
import { quote } from "./text.ts"

/** A JSON text with its numbers as written, or `undefined` if it is not JSON or is nested too deeply to read. */
export function parseRaw(text: string): RawValue | undefined {
  try {
    return JSON.parse(text, keepSource) as RawValue
  } catch {
    return undefined
  }
}

function keepSource(_key: string, value: unknown, context?: { source?: string }): unknown {
  return typeof value === "number" || typeof value === "boolean"
    ? new ScalarLiteral(context?.source ?? String(value), value)
    : value
}

interface Piece {
  readonly line: number
  readonly text: string
  /** The line of each object that is in the piece's list, under the key null, or in a list under one of its keys. */
  readonly itemLines: ReadonlyMap<string | null, ReadonlyArray<number>>
}

/**
 * The items of JSON or JSON Lines, told apart by content: a list, an object with the list under a key, or
 * one value after another.
 */
export function jsonEntries(text: string, place: string, listing: EntryList): ReadonlyArray<FileEntry> {
  const pieces = split(text, place)
  return pieces.flatMap((piece) => {
    const value = parseRaw(piece.text)
    if (value === undefined) throw syntaxError(piece.text, piece.line, place)
    const key = pieces.length === 1 && isRawObject(value) ? listKeyOf(value, listing, place) : null
    const list = pieces.length > 1 ? null : key === null ? value : (value as RawObject)[key]
    if (!isList(list)) return [{ line: piece.line, value }]
    return list.map((item, i) => ({ line: piece.itemLines.get(key)?.[i] ?? piece.line, value: item }))
  })
}

/** Cuts a text into its top-level values. Also finds what `JSON.parse` does not tell: lines, and repeated keys. */
function split(text: string, place: string): ReadonlyArray<Piece> {
  const pieces: Piece[] = []
  const open: Array<{ readonly keys: Set<string> | null; readonly itemLines: number[] | null }> = []
  let piece = { start: 0, line: 1, itemLines: new Map<string | null, number[]>() }
  let line = 1
  let lastString = ""
  const broken = (): InputError => syntaxError(text.slice(piece.start), piece.line, place)

  for (let i = 0; i < text.length; i++) {
    const char = text[i]!
    if (char === "\n") line++
    if (char <= " ") continue
    const parent = open.at(-1)
    if (parent === undefined) {
      piece = { start: i, line, itemLines: new Map() }
      if (char !== "{" && char !== "[") {
        const found = quote(text.slice(i, i + 100).split("\n", 1)[0]!)
        throw InputError.at(`${place}:${line}`, `expected a JSON object, but found ${found}`)
      }
    }
    if (char === '"') {
      const start = i++
      for (; text[i] !== '"'; i += text[i] === "\\" ? 2 : 1) if (i >= text.length || text[i] === "\n") throw broken()
      lastString = text.slice(start + 1, i)
    } else if (char === ":") {
      if (parent?.keys?.has(lastString))
        throw InputError.at(`${place}:${line}`, `the key ${quote(lastString)} is repeated`)
      parent?.keys?.add(lastString)
    } else if (char === "{" || char === "[") {
      parent?.itemLines?.push(line)
      const holdsItems = char === "[" && (parent === undefined || (open.length === 1 && parent.keys !== null))
      open.push({ keys: char === "{" ? new Set() : null, itemLines: holdsItems ? [] : null })
      if (holdsItems) piece.itemLines.set(parent === undefined ? null : lastString, open.at(-1)!.itemLines!)
      if (open.length > DEEPEST_VALUE) {
        // Unclosed lines of JSON Lines pile up too, and theirs is the better message.
        throw line === piece.line ? tooDeep(`${place}:${line}`) : broken()
      }
    } else if ((char === "}" || char === "]") && open.pop() && open.length === 0) {
      pieces.push({ line: piece.line, text: text.slice(piece.start, i + 1), itemLines: piece.itemLines })
    }
  }
  if (open.length > 0) throw broken()
  return pieces
}

function syntaxError(text: string, firstLine: number, place: string): InputError {
  const cause = faultIn(text)
  if (cause === null) return tooDeep(`${place}:${firstLine}`)
  // Not every message has a position, so look for the fewest lines that fail before they run out.
  const lines = text.split("\n")
  let [low, high] = [1, lines.length]
  while (low < high) {
    const middle = (low + high) >> 1
    const start = `${lines.slice(0, middle).join("\n")}\n`
    const fault = faultIn(start)
    if (fault === null || fault.includes("end of JSON") || fault.includes(`position ${start.length}`)) low = middle + 1
    else high = middle
  }
  // A line of JSON Lines that is never closed fails only where the next one starts.
  const line =
    /^\{\s*"/.test(lines[0]!) &&
    lines
      .slice(1, low - 1)
      .join("")
      .trim() === "" &&
    /^(?:\{|$)/.test(lines[low - 1]!)
      ? 1
      : low
  const plain = cause.replace(/ in JSON at .*| at position .*|, (?:\.\.\.)?"[^]*/, "").replace(/\p{Cc}/gu, " ")
  return InputError.at(`${place}:${firstLine + line - 1}`, `this is not valid JSON (${plain})`)
}

function faultIn(text: string): string | null {
  try {
    JSON.parse(text)
    return null
  } catch (thrown) {
    return messageOf(thrown)
  }
}
