/** A long quote need only match this far, since models drift as they copy. */
const QUOTE_CHECKED = 60
export const QUOTE_KEPT = 250

export function normalise(words: string): string {
  // Models change quotation marks, to avoid escaping them in JSON.
  return words
    .replace(/[*_`"'“”‘’]/g, "")
    .replace(/\s+/g, " ")
    .trim()
    .toLowerCase()
}

/** Whether a judge's quote is really in a text, which must be normalised. */
export function isQuoted(quote: string, text: string, checked: number = QUOTE_CHECKED): boolean {
  const start = normalise(quote).slice(0, checked)
  return /[\p{L}\p{N}]/u.test(start) && text.includes(start)
}
