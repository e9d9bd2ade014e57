import { isUtf8 } from "node:buffer"
import { readFile, stat } from "node:fs/promises"
import { InputError, messageOf } from "../domain/errors.ts"

export const MEGABYTE = 1024 * 1024

const CAUSES: Readonly<Record<string, string>> = {
  ENOENT: "no such file or folder",
  ENOTDIR: "part of this path is a file, not a folder",
  EISDIR: "this is a folder, not a file",
  EACCES: "permission denied",
  EPERM: "permission denied",
  ELOOP: "its symbolic links form a loop",
  ENAMETOOLONG: "the name is too long",
  ENOSPC: "the disk is full",
  EROFS: "the disk is read-only",
}

/** The `code` of a Node.js error, or else the empty string. */
export function codeOf(thrown: unknown): string {
  return thrown instanceof Error && "code" in thrown ? String(thrown.code) : ""
}

/** Awaits a file operation, and turns its failure into an `InputError` at `place`. */
export async function atFile<T>(place: string, operation: Promise<T>): Promise<T> {
  try {
    return await operation
  } catch (thrown) {
    throw thrown instanceof InputError ? thrown : InputError.at(place, CAUSES[codeOf(thrown)] ?? messageOf(thrown))
  }
}

/** Drops byte order marks at the start, and makes every line end LF. */
export function tidyText(text: string): string {
  return text.replace(/^\uFEFF+/, "").replace(/\r\r?\n|\r/g, "\n")
}

/** The tidy text of UTF-8 or UTF-16 bytes, or null if they are neither. */
export function decodeUnicode(bytes: Uint8Array): string | null {
  const wide = utf16Order(bytes)
  if (wide === null && !isUtf8(bytes)) return null
  try {
    const text = new TextDecoder(wide ?? "utf-8", { fatal: true }).decode(bytes)
    return text.includes("\0") ? null : tidyText(text)
  } catch {
    return null
  }
}

/** Without a byte order mark, UTF-16 shows in ASCII text, where every other byte is zero. */
function utf16Order(bytes: Uint8Array): "utf-16le" | "utf-16be" | null {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return "utf-16le"
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return "utf-16be"
  const start = Buffer.from(bytes.subarray(0, 12)).toString("latin1")
  if (/^(?:[\t\n\r -~]\0){6}/.test(start)) return "utf-16le"
  return /^(?:\0[\t\n\r -~]){6}/.test(start) ? "utf-16be" : null
}

export interface TextFile {
  /** UTF-8 with LF line ends and no byte order mark. Bytes, since a large table is parsed without a second copy. */
  readonly utf8: Buffer
  /** The file was not Unicode, and was read as Windows-1252, which is how Excel saves "CSV" in western locales. */
  readonly legacy: boolean
}

export interface TextOptions {
  /** How messages name the file. */
  readonly place: string
  readonly mostBytes: number
  /** Whether Windows-1252 is acceptable. */
  readonly legacy: boolean
}

export async function readText(path: string, options: TextOptions): Promise<TextFile> {
  const { place, mostBytes } = options
  const status = await atFile(place, stat(path))
  if (status.isDirectory()) throw InputError.at(place, "this is a folder, not a file")
  if (!status.isFile()) throw InputError.at(place, "this is a pipe or a device. Save its content to a file first")
  if (status.size > mostBytes) throw InputError.at(place, `the file is over the limit of ${mostBytes / MEGABYTE} MB`)
  const bytes = await atFile(place, readFile(path))
  if (isUtf8(bytes) && !bytes.includes(0)) return { utf8: tidyInPlace(bytes), legacy: false }
  const text = decodeUnicode(bytes)
  if (text !== null) return { utf8: Buffer.from(text), legacy: false }

  const raw = bytes.toString("latin1")
  if (/^(?:PK\x03\x04|\xD0\xCF\x11\xE0|\x1F\x8B)/.test(raw)) {
    throw InputError.at(place, "this is a workbook or an archive. Unpack it, or save the sheet as CSV UTF-8")
  }
  if (raw.includes("\0")) throw InputError.at(place, "this is not a text file. Save it as UTF-8")
  if (options.legacy && looksWestern(raw)) {
    return { utf8: Buffer.from(tidyText(new TextDecoder("windows-1252").decode(bytes))), legacy: true }
  }
  const line = raw.split(/\r\n|\r|\n/).findIndex((each) => !isUtf8(Buffer.from(each, "latin1"))) + 1
  throw InputError.at(`${place}:${line}`, "this line is not UTF-8. Save the file as UTF-8")
}

/** `tidyText` for UTF-8 bytes. */
function tidyInPlace(bytes: Buffer): Buffer {
  const [CR, LF] = [13, 10]
  let start = 0
  while (bytes[start] === 0xef && bytes[start + 1] === 0xbb && bytes[start + 2] === 0xbf) start += 3
  let end = bytes.indexOf(CR)
  if (end < 0) return bytes.subarray(start)
  for (let i = end; i < bytes.length; i++) {
    const byte = bytes[i]!
    if (byte !== CR) bytes[end++] = byte
    else if (bytes[i + 1] !== LF && (bytes[i + 1] !== CR || bytes[i + 2] !== LF)) bytes[end++] = LF
  }
  return bytes.subarray(start, end)
}

/**
 * Western text has lone accents. Runs of high bytes mean another script, bytes that Windows-1252 all but never uses mean
 * another code page, and a UTF-8 sequence means a mix of encodings.
 */
function looksWestern(raw: string): boolean {
  return !/[\x80-\xFF]{4}|[\x81\x8D-\x90\x9D]|[\xC2\xC3][\x80-\xBF]|[\xE2\xEF][\x80-\xBF]{2}/.test(raw)
}

/** A value as a message shows it: quoted, on one line, and short. */
export function quote(value: string): string {
  const shown = JSON.stringify(value.length > 80 ? `${value.slice(0, 77)}...` : value)
  return shown.replace(/[\p{Cc}\p{Cf}\u00A0]/gu, (hidden) => `\\u{${hidden.codePointAt(0)!.toString(16)}}`)
}
