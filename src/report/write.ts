/** Writes a report folder. The same report always gives the same bytes. */
import { randomUUID } from "node:crypto"
import { mkdir, open, readdir, rename, rm, writeFile } from "node:fs/promises"
import { basename, dirname, join } from "node:path"
import type { Report } from "../analysis/report.ts"
import { messageOf, StoreError } from "../domain/errors.ts"
import type { Results } from "../domain/results.ts"
import { csvFiles } from "./csv.ts"
import { drawFigures } from "./figures/draw.ts"
import { renderLatex } from "./latex.ts"
import { renderMarkdown } from "./markdown.ts"
import { type Chapter, exhibitsOf, outline } from "./outline.ts"
import { renderPage } from "./page/report.ts"

const CAUSES: Readonly<Record<string, string>> = {
  EACCES: "permission denied",
  EPERM: "permission denied",
  EBUSY: "another program has the file open",
  EROFS: "the file system is read-only",
  ENOSPC: "the disk is full",
  EEXIST: "a file stands where a folder is needed",
  ENOTDIR: "a file stands where a folder is needed",
  EISDIR: "a folder has that name",
}

/** Rejects with a `StoreError` if the folder cannot be written. */
export async function writeReport(
  report: Report,
  results: Results,
  folder: string,
  first: ReadonlyArray<Chapter> = [],
): Promise<void> {
  const chapters = [...first, ...outline(report)]
  const exhibits = exhibitsOf(chapters)
  await replace(join(folder, "report.json"), `${JSON.stringify(report, null, 2)}\n`)
  for (const [name, pieces] of csvFiles(report, results)) await replace(join(folder, name), pieces)

  const tables = exhibits.flatMap((item) =>
    item.kind === "table" ? [[`${item.name}.tex`, renderLatex(item.table)] as const] : [],
  )
  await mirror(join(folder, "tables"), new Map(tables))
  const figures = await drawFigures(exhibits)
  await mirror(join(folder, "figures"), new Map(Array.from(figures, ([name, svg]) => [`${name}.svg`, `${svg}\n`])))

  await replace(join(folder, "report.md"), renderMarkdown(report, chapters))
  await replace(join(folder, "report.html"), renderPage(report, chapters, figures))
}

/** The first line of a table or figure of ours. It holds the file's name, so a user's renamed copy is not ours. */
function stamp(name: string): string {
  const words = `Written by crossharness as ${name.replaceAll("--", "- -")}, and replaced by the next report.`
  return name.endsWith(".svg") ? `<!-- ${words} -->\n` : `% ${words}\n`
}

/** Makes these the only files of ours in the folder. */
async function mirror(folder: string, files: ReadonlyMap<string, string>): Promise<void> {
  await attempt(folder, () => mkdir(folder, { recursive: true }))
  for (const [name, text] of files) await replace(join(folder, name), stamp(name) + text)
  for (const entry of await attempt(folder, () => readdir(folder, { withFileTypes: true }))) {
    const path = join(folder, entry.name)
    if (entry.isFile() && !files.has(entry.name) && (await isOurs(path)))
      await attempt(path, () => rm(path, { force: true }))
  }
}

async function isOurs(path: string): Promise<boolean> {
  const expected = Buffer.from(stamp(basename(path)).trimEnd())
  const file = await open(path).catch(() => null)
  try {
    return file !== null && (await file.read(Buffer.alloc(expected.length))).buffer.equals(expected)
  } finally {
    await file?.close()
  }
}

/** A reader sees the old file or the new one, and never part of either. */
export async function replace(path: string, text: string | Iterable<string>): Promise<void> {
  const draft = join(dirname(path), `.${randomUUID()}.tmp`)
  await attempt(dirname(path), () => mkdir(dirname(path), { recursive: true }))
  await attempt(path, async () => {
    try {
      await writeFile(draft, text, { flag: "wx" })
      await rename(draft, path)
    } catch (error) {
      await rm(draft, { force: true })
      throw error
    }
  })
}

async function attempt<T>(path: string, action: () => Promise<T>): Promise<T> {
  try {
    return await action()
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException
    if (code === undefined) throw error
    throw new StoreError({ message: `${path}: cannot write the report: ${CAUSES[code] ?? messageOf(error)}` })
  }
}
