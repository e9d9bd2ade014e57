/** A harness's files by path, with `/` between folders. Text is a string with LF line ends. */
export type Files = ReadonlyMap<string, string | Uint8Array>
