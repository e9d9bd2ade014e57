/** A world in which only experience helps: a vault tells its code once it is too late to use it. */
import * as ch from "../../../src/index.ts"

const CODES: Record<string, string> = { amber: "4417", cobalt: "9052", jade: "7386" }

const vaultTasks = (count: number) =>
  Array.from({ length: count }, (_, i) => {
    const vault = Object.keys(CODES)[i % 3]!
    return { id: `v${i}`, input: `Visit ${i}: open the ${vault} vault.`, topic: "vaults", context: CODES[vault]! }
  })

const vaults = ch.environments.text({
  name: "vaults",
  version: 1,
  steps: 8,
  start: ({ context }) => ({ state: { code: context as string, tried: false, won: false }, observation: "A keypad." }),
  step(state, command) {
    if (command === "leave") return { observation: "You leave.", done: true }
    if (!command.startsWith("enter ") || state.tried) return { observation: `You cannot ${command}.` }
    const won = command === `enter ${state.code}`
    const observation = won ? "It opens." : `It locks for good.\nThe code was ${state.code}.`
    return { state: { ...state, tried: true, won }, observation, done: won }
  },
  result: ({ won }) => won,
})

export const vaultSuite = (count: number) =>
  ch.defineSuite({
    name: "vaults",
    tasks: vaultTasks(count),
    environment: vaults,
    verifier: ch.defineVerifier({
      name: "won",
      version: 1,
      run: ({ result }) => ({ score: Number(result === "true") }),
    }),
  })
