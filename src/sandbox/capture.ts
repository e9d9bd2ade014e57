/** A stream's first and last bytes, in bounded memory. */
export class Capture {
  private readonly headBytes: number
  private readonly tailBytes: number
  private readonly head: Buffer[] = []
  private tail: Buffer[] = []
  private held = 0
  private total = 0

  constructor(mostBytes: number) {
    this.headBytes = Math.ceil(mostBytes / 2)
    this.tailBytes = mostBytes - this.headBytes
  }

  get truncated(): boolean {
    return this.total > this.headBytes + this.tailBytes
  }

  add(chunk: Buffer): void {
    const room = Math.max(0, this.headBytes - this.total)
    this.total += chunk.length
    if (room > 0) this.head.push(chunk.subarray(0, room))
    if (chunk.length <= room) return
    this.tail.push(chunk.subarray(room))
    this.held += chunk.length - room
    if (this.held > 2 * this.tailBytes) {
      this.tail = [this.end()]
      this.held = this.tailBytes
    }
  }

  /** All of the stream, unless it is `truncated`. */
  bytes(): Buffer {
    return Buffer.concat([...this.head, this.end()])
  }

  text(): string {
    if (!this.truncated) return this.bytes().toString()
    const cut = this.total - this.headBytes - this.tailBytes
    return `${Buffer.concat(this.head).toString()}\n[${cut} bytes left out]\n${this.end().toString()}`
  }

  private end(): Buffer {
    const tail = Buffer.concat(this.tail)
    return tail.subarray(Math.max(0, tail.length - this.tailBytes))
  }
}
