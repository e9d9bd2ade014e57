import { fileURLToPath } from "node:url"
import { scratch } from "../../files/scratch.ts"

export const FIXTURES = fileURLToPath(new URL("../../fixtures/harbor", import.meta.url))

export type Entries = Record<string, string | null>

const LEAST: Entries = {
  "task.toml": "",
  "instruction.md": "Do it.",
  "environment/Dockerfile": "FROM debian:bookworm-slim\n",
  "tests/test.sh": "echo 1 > /logs/verifier/reward.txt\n",
}

/** A folder of tasks, for the length of one test. Each is the least task with these files added, or removed by null. */
export function tasksFolder(tasks: Record<string, Entries>): string {
  const files = Object.entries(tasks).flatMap(([id, own]) =>
    Object.entries({ ...LEAST, ...own }).flatMap(([path, text]) => (text === null ? [] : [[`${id}/${path}`, text]])),
  )
  return scratch(Object.fromEntries(files))
}

export const skillText = (body: string) => `---\nname: Any Name\ndescription: When to use it.\n---\n${body}\n`
