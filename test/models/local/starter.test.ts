import { expect, it } from "vitest"
import { office } from "../../../experiments/office.ts"
import starter from "../../../experiments/starter.ts"

it.each([1, 2, 3])("the office of seed %i holds out 30 tasks whose answers were never shown", async (seed) => {
  const { suite, train } = office(seed)
  const tasks = await suite.load(".")
  expect(tasks.filter(({ id }) => !train.includes(id))).toHaveLength(30)
  expect(new Set(tasks.map(({ expected }) => expected)).size).toBe(42)
  const selfEvident = tasks.filter(({ input, expected }) => (input as string).includes(expected as string))
  expect(new Set(selfEvident.map(({ topic }) => topic))).toEqual(new Set(["rooms"]))
  expect(await office(seed).suite.load(".")).toEqual(tasks)
  expect(await office(seed + 1).suite.load(".")).not.toEqual(tasks)
})

it("the starter plants no skill, and calls itself a demonstration with an untrusted judge", () => {
  expect(starter).toMatchObject({
    harness: null,
    note: expect.stringContaining("demonstration"),
    judge: { distrust: expect.any(String) },
  })
})
