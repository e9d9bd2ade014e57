/** Number formats: those that safetensors files hold, and ggml's. The kernels follow ggml's reference rounding. */

export type Quantization = "q8_0" | "q4_0" | "f16"
export type Encoding = Quantization | "f32"

/** Weights that share one scale. */
export const BLOCK = 32

interface Format {
  /** ggml's number for the tensor type. */
  readonly type: number
  readonly bytesPerBlock: number
  /** `output` starts at the start of its buffer. */
  encode(values: Float32Array, output: Uint8Array): void
}

export const FORMATS: Readonly<Record<Encoding, Format>> = {
  f32: { type: 0, bytesPerBlock: 128, encode: encodeF32 },
  f16: { type: 1, bytesPerBlock: 64, encode: encodeF16 },
  q4_0: { type: 2, bytesPerBlock: 18, encode: encodeQ4 },
  q8_0: { type: 8, bytesPerBlock: 34, encode: encodeQ8 },
}

export const BYTES_PER_VALUE = { BF16: 2, F16: 2, F32: 4 } as const
export type Dtype = keyof typeof BYTES_PER_VALUE

const LARGEST_HALF = 65504
const scratch = new Float32Array(1)
const scratchBits = new Uint32Array(scratch.buffer)
let halves: Float32Array | undefined

/** Fills `values` from the start of `input`. False if one is not a number, or is too large for half precision. */
export function decode(dtype: Dtype, input: ArrayBuffer, values: Float32Array): boolean {
  const count = values.length
  if (dtype === "F32") values.set(new Float32Array(input, 0, count))
  else if (dtype === "F16") widenF16(new Uint16Array(input, 0, count), values)
  else widenBF16(new Uint16Array(input, 0, count), new Int32Array(values.buffer, values.byteOffset, count))
  for (let i = 0; i < count; i++) if (!(Math.abs(values[i]!) <= LARGEST_HALF)) return false
  return true
}

function widenBF16(input: Uint16Array, bits: Int32Array): void {
  for (let i = 0; i < input.length; i++) bits[i] = input[i]! << 16
}

function widenF16(input: Uint16Array, values: Float32Array): void {
  const table = (halves ??= Float32Array.from({ length: 2 ** 16 }, (_, bits) => fromHalf(bits)))
  for (let i = 0; i < input.length; i++) values[i] = table[input[i]!]!
}

export function fromHalf(bits: number): number {
  const exponent = (bits >> 10) & 31
  const fraction = bits & 1023
  const sign = bits >> 15 ? -1 : 1
  if (exponent === 31) return fraction ? Number.NaN : sign * Infinity
  return sign * (exponent === 0 ? fraction * 2 ** -24 : (1024 + fraction) * 2 ** (exponent - 25))
}

/** The nearest half-precision number, with ties to even. `value` is within the range of half precision. */
export function toHalf(value: number): number {
  scratch[0] = value
  const sign = (scratchBits[0]! >>> 16) & 0x8000
  const bits = scratchBits[0]! & 0x7fffffff
  if (bits >= 0x38800000) return sign | ((bits - 0x38000000 + 0xfff + ((bits >> 13) & 1)) >> 13)
  // Adding 0.5 leaves single precision with the steps of a subnormal half, so the hardware does the rounding.
  scratch[0] = Math.abs(scratch[0]) + 0.5
  return sign | (scratchBits[0]! - 0x3f000000)
}

function encodeF32(values: Float32Array, output: Uint8Array): void {
  new Float32Array(output.buffer, 0, values.length).set(values)
}

function encodeF16(values: Float32Array, output: Uint8Array): void {
  const words = new Uint16Array(output.buffer, 0, values.length)
  for (let i = 0; i < values.length; i++) words[i] = toHalf(values[i]!)
}

/** Magnitudes order as their bits do, and integers compare without the cost of a mispredicted branch. */
function largestMagnitude(bits: Int32Array, start: number): number {
  let largest = 0
  for (let i = start; i < start + BLOCK; i++) {
    const excess = (bits[i]! & 0x7fffffff) - largest
    largest = (largest + (excess & ~(excess >> 31))) | 0
  }
  return largest
}

function encodeQ8(values: Float32Array, output: Uint8Array): void {
  const bits = new Int32Array(values.buffer, values.byteOffset, values.length)
  for (let start = 0, at = 0; start < values.length; start += BLOCK, at += 34) {
    scratchBits[0] = largestMagnitude(bits, start)
    const inverse = writeScale(Math.fround(scratch[0]! / 127), output, at)
    for (let j = 0; j < BLOCK; j++) {
      const negative = bits[start + j]! >> 31
      const rounded = (Math.fround(Math.abs(values[start + j]!) * inverse) + 0.5) | 0
      output[at + 2 + j] = (rounded ^ negative) - negative
    }
  }
}

function encodeQ4(values: Float32Array, output: Uint8Array): void {
  const bits = new Int32Array(values.buffer, values.byteOffset, values.length)
  for (let start = 0, at = 0; start < values.length; start += BLOCK, at += 18) {
    const largest = largestMagnitude(bits, start)
    let peak = start
    while ((bits[peak]! & 0x7fffffff) !== largest) peak++
    const inverse = writeScale(Math.fround(values[peak]! / -8), output, at)
    for (let j = 0; j < 16; j++) {
      const low = Math.fround(Math.fround(values[start + j]! * inverse) + 8.5) | 0
      const high = Math.fround(Math.fround(values[start + 16 + j]! * inverse) + 8.5) | 0
      // A level is at most 16, and 16 becomes 15.
      output[at + 2 + j] = (low - (low >> 4)) | ((high - (high >> 4)) << 4)
    }
  }
}

/** Gives the factor that turns a weight into its level. */
function writeScale(scale: number, output: Uint8Array, at: number): number {
  const half = toHalf(scale)
  output[at] = half
  output[at + 1] = half >> 8
  const inverse = Math.fround(1 / scale)
  return Number.isFinite(inverse) ? inverse : 0
}
