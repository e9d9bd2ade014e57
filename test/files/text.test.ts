import { join } from "node:path"
import { gzipSync } from "node:zlib"
import { describe, expect, it } from "vitest"
import { MEGABYTE, readText, type ReadTextOptions } from "../../src/files/text.ts"
import { refusal, scratch, utf16 } from "./scratch.ts"

const bytes = (text: string) => Buffer.from(text, "latin1")

async function read(content: string | Uint8Array, options: Partial<ReadTextOptions> = {}, name = "t") {
  const path = join(scratch({ [name]: content }), name)
  return (await readText(path, { place: name, mostBytes: MEGABYTE, encoding: undefined, ...options })).toString()
}

describe("text", () => {
  it.each<[string, Uint8Array, string]>([
    ["windows-1250", bytes("\xa3\xf3d\x9f\r\n"), "Łódź\n"],
    ["cp1252", bytes("it\x92s \x805"), "it’s €5"],
    ["Shift_JIS", bytes("\x95\x5c"), "表"],
    ["utf-16le", Buffer.from("a,b\n", "utf16le"), "a,b\n"],
  ])("reads %s only where it is named", async (encoding, content, text) => {
    expect(await read(content, { encoding })).toBe(text)
    expect(await refusal(read(content))).toMatch(/^t:1: .* name its encoding.*--encoding$/)
  })

  it("reads UTF-8 and marked files as they are, so that one name serves a folder of both", async () => {
    for (const content of ["Łódź", "\uFEFFŁódź", utf16("Łódź"), utf16("Łódź").swap16()]) {
      expect([await read(content), await read(content, { encoding: "windows-1252" })]).toEqual(["Łódź", "Łódź"])
    }
  })

  it.each<[Uint8Array, string | undefined, RegExp]>([
    [bytes("caf\xc3\xa9\r\ncaf\xe9\n"), undefined, /^t:2: this line is not UTF-8/],
    [bytes("\xef\xbb\xbfa\ncaf\xe9"), "windows-1252", /^t:2: this line is not UTF-8/],
    [bytes("a\n\x95\n"), "shift_jis", /^t:2: this line is not shift_jis/],
    [bytes("a\nb\0"), "windows-1252", /^t:2: this line holds a zero byte/],
    [bytes("\xff\xfe\0\0a\0\0\0"), undefined, /UTF-32/],
    [bytes("\xff\xfea\0b"), undefined, /not valid UTF-16/],
    [bytes("a"), "ansi", /the encoding "ansi" is not supported/],
    [bytes("a"), "iso-2022-jp", /is not supported/],
    [bytes("version https://git-lfs.github.com/spec/v1\n"), undefined, /git lfs pull/],
  ])("refuses case %#", async (content, encoding, message) => {
    expect(await refusal(read(content, { encoding }))).toMatch(message)
  })

  it("drops half a character only at the end of a log", async () => {
    expect(await read(bytes("\xc3\xa9caf\xc3"), { mayBeCut: true, encoding: "latin1" })).toBe("écaf")
    expect(await read(utf16("café").subarray(0, -1), { mayBeCut: true })).toBe("caf")
    expect(await refusal(read(bytes("caf\xc3")))).toMatch(/not UTF-8/)
  })

  it("unpacks .gz, within the limit", async () => {
    const unpack = (content: string | Uint8Array) => read(content, {}, "t.gz")
    expect([await unpack(gzipSync("café")), await unpack("café")]).toEqual(["café", "café"])
    expect(await refusal(unpack(gzipSync("café").subarray(0, 14)))).toMatch(/cut short/)
    expect(await refusal(unpack(gzipSync("x".repeat(MEGABYTE + 1))))).toMatch(/unpacks to over the limit of 1 MB/)
  })
})
