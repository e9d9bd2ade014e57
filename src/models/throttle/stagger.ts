/**
 * Replies that arrive together would go through each later step together, so that no new call left until all had been
 * dealt with, and those calls would be answered together again. Letting a few go on in each turn of the event loop
 * sends the first new calls while the last replies wait.
 */
import * as Effect from "effect/Effect"

const PER_TURN = 4

export function makeStagger(): Effect.Effect<void> {
  const waiting: Array<(go: Effect.Effect<void>) => void> = []
  let passed = 0
  function nextTurn(): void {
    const going = waiting.splice(0, PER_TURN)
    passed = going.length
    if (passed > 0) setImmediate(nextTurn)
    for (const resume of going) resume(Effect.void)
  }
  return Effect.callback((resume) => {
    if (passed === PER_TURN) return void waiting.push(resume)
    if (passed++ === 0) setImmediate(nextTurn)
    resume(Effect.void)
  })
}
