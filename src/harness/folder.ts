import { readdir, readFile, realpath, stat } from "node:fs/promises"
import { basename, dirname, isAbsolute, join, relative, sep } from "node:path"
import { InputError } from "../domain/errors.ts"
import type { Files } from "../domain/files.ts"
import { listIn, namesIn, writeOutput } from "../files/output.ts"
import { isReserved, ownPathsUnder } from "../files/ownership.ts"
import { atFile, codeOf, decodeUnicode, MEGABYTE, quote } from "../files/text.ts"
import { MOST_FILES } from "./edit.ts"
import { type Harness, makeHarness, PROMPT, skillAt, textAt } from "./harness.ts"
import { clashWith, foldCase, isClutter, pathProblem } from "./paths.ts"
import { isSkillName, skillName, standardSkill } from "./skill.ts"

const MOST_BYTES = 32 * MEGABYTE
/** Folders count too, so that a mistaken path such as a home folder fails at once. */
const MOST_ENTRIES = 2 * MOST_FILES
const LAYOUT = `A harness holds ${PROMPT}, skills/<name>/SKILL.md and files under memory/`

/** Reads a harness from disk. The id does not depend on encodings, line ends or clutter, nor on the stores and outputs of crossharness in it. */
export async function readHarness(folder: string): Promise<Harness> {
  const root = await atFile(folder, realpath(folder))
  if (!(await atFile(folder, stat(root))).isDirectory()) {
    throw InputError.at(folder, `this is a file, not a folder. ${LAYOUT}`)
  }
  const files = await readTree(folder, root)
  checkPaths(files, folder)
  checkLayout(files, folder)
  try {
    return makeHarness(files)
  } catch (thrown) {
    throw thrown instanceof InputError ? new InputError({ message: join(folder, sep) + thrown.message }) : thrown
  }
}

async function readTree(folder: string, root: string): Promise<Files> {
  const files = new Map<string, string | Uint8Array>()
  let entries = 0
  let bytes = 0
  const tooLarge = (limit: string): InputError =>
    InputError.at(folder, `a harness holds at most ${limit}. Is this the right folder?`)
  const isOwn = ownPathsUnder(root)

  async function visit(path: string, ancestors: ReadonlyArray<string>): Promise<void> {
    const place = join(folder, path)
    if (path !== "" && (await isOwn(join(root, path)))) return
    const real = await atFile(place, resolveInside(root, path, place))
    if (real !== join(root, path) && real !== root && (await isOwn(real))) return
    const status = await atFile(place, stat(real))
    if (++entries > MOST_ENTRIES) throw tooLarge(`${MOST_ENTRIES} files and folders`)
    if (status.isDirectory()) {
      if (ancestors.includes(real)) throw InputError.at(place, "this symbolic link leads to a folder that holds it")
      const names = (await atFile(place, readdir(real))).filter((name) => !isClutter(name)).sort()
      for (const name of names) await visit(path === "" ? name : `${path}/${name}`, [...ancestors, real])
      return
    }
    if (!status.isFile()) throw InputError.at(place, "this is neither a file nor a folder. Remove it")
    if (files.size === MOST_FILES) throw tooLarge(`${MOST_FILES} files`)
    if ((bytes += status.size) > MOST_BYTES) throw tooLarge(`${MOST_BYTES / MEGABYTE} MB`)
    // macOS may store accents decomposed.
    const key = path.normalize("NFC")
    if (files.has(key)) throw InputError.at(place, "two files have this name, with accents encoded differently")
    const content = await atFile(place, readFile(real))
    files.set(key, decodeUnicode(content) ?? new Uint8Array(content))
  }

  await visit("", [])
  return files
}

async function resolveInside(root: string, path: string, place: string): Promise<string> {
  const real = await realpath(join(root, path)).catch((thrown: unknown) => {
    throw codeOf(thrown) === "ENOENT"
      ? InputError.at(place, "this symbolic link leads nowhere. Fix or remove it")
      : thrown
  })
  const way = relative(root, real)
  if (way.split(sep)[0] === ".." || isAbsolute(way)) {
    throw InputError.at(place, "this symbolic link leads outside the harness. Put a copy in its place")
  }
  if (way.split(sep).some(isClutter)) {
    throw InputError.at(place, `this symbolic link leads to ${quote(way)}, which a harness leaves out`)
  }
  return real
}

function checkPaths(files: Files, folder: string): void {
  // In this order, if any two paths clash then two neighbours do.
  const sorted = [...files.keys()].map((path) => ({ path, key: foldCase(path).replaceAll("/", "\0") }))
  sorted.sort((a, b) => (a.key < b.key ? -1 : 1))
  for (const [i, { path }] of sorted.entries()) {
    const problem = pathProblem(path) ?? (i > 0 ? clashWith(path, [sorted[i - 1]!.path]) : null)
    if (problem !== null) throw InputError.at(folder, `${quote(path)}: ${problem}`)
  }
}

/** A part that is meant for the agent and never reaches it would turn the treatment into the control. */
function checkLayout(files: Files, folder: string): void {
  const paths = [...files.keys()]
  const skills = new Set(paths.map(skillAt).filter((name) => name !== null))
  for (const [path, content] of files) {
    if (path.startsWith("memory/") && typeof content !== "string" && /\.(?:md|txt|jsonl?|ya?ml|csv)$/i.test(path)) {
      throw InputError.at(join(folder, path), "this is not text. Save it as UTF-8")
    }
    const proper = properPath(path, content, skills)
    if (proper !== null && !files.has(proper)) {
      throw InputError.at(
        join(folder, path),
        `no agent would see this file. Move it to ${join(folder, proper)}${orNameHolder(folder)}`,
      )
    }
  }
  const stray = paths.find((path) => !/^(?:skills\/)?(?:readme|licen[cs]e|notice)[^/]*$/i.test(path))
  if (
    stray !== undefined &&
    skills.size === 0 &&
    !paths.some((path) => path === PROMPT || /^(?:memory|tools|experience)\//.test(path))
  ) {
    throw InputError.at(folder, `no agent would see anything in this folder, such as ${quote(stray)}. ${LAYOUT}`)
  }
}

/** A `skills` folder, or one skill's, is often named in the place of the harness that holds it. */
function orNameHolder(folder: string): string {
  const skills = [folder, dirname(folder)].find((each) => basename(each) === "skills")
  return skills === undefined ? "" : `, or name ${dirname(skills)} as the harness`
}

/** Where a file belongs, if it looks like a part of a harness but is in the wrong place. */
function properPath(path: string, content: string | Uint8Array, skills: ReadonlySet<string>): string | null {
  const parts = path.split("/")
  const [top = "", second = ""] = parts
  const name = parts.at(-1)!
  if (path === PROMPT || (top === "memory" && parts.length > 1)) return null
  if (top === "skills" && parts.length > 2 && skills.has(second)) return null
  if (/^(?:system[-_ ]?)?prompt\.(?:md|txt|md\.txt)$/i.test(path)) return PROMPT
  if (/^memory\.(?:md|txt)$/i.test(path)) return `memory/${path}`
  if (/^memor(?:y|ies)$/i.test(top) && parts.length > 1) return ["memory", ...parts.slice(1)].join("/")
  if (/^skills?\.(?:md|txt|md\.txt|markdown)$/i.test(name)) {
    const parent = parts.at(-2) ?? "skills"
    return `skills/${/^skills?$/i.test(parent) ? "<name>" : parent}/SKILL.md`
  }
  if (!/^skills?$/i.test(top) || !/\.md$/i.test(name) || typeof content !== "string") return null
  if (parts.length === 2)
    return /^(?:readme|licen[cs]e|index)\./i.test(name) ? null : `skills/${skillName(name.slice(0, -3))}/SKILL.md`
  return parts.length === 3 && content.startsWith("---\n") && /^description:/m.test(content)
    ? `skills/${second}/SKILL.md`
    : null
}

/** Writes a harness into a new or empty folder, or finishes a write of the same one. Gives the files' paths. */
export async function writeHarness(files: Files, folder: string): Promise<ReadonlyArray<string>> {
  const standard = standardFiles(files, folder)
  const paths = [...standard.keys()]
  // The top is looked at first, so that a mistaken path such as a home folder fails at once.
  for (const recursive of [false, true]) {
    for (const name of await namesIn(folder, "", recursive)) {
      if (isReserved(name.split("/")[0]!) || paths.some((path) => path.startsWith(`${name}/`))) continue
      const found = standard.has(name) ? await readFile(join(folder, name)).catch(() => null) : null
      if (!found?.equals(Buffer.from(standard.get(name)!)))
        throw InputError.at(folder, `this folder is not empty: it holds ${quote(name)}. Name a new or an empty one`)
    }
  }
  await writeOutput(folder, standard, { unlisted: true })
  return paths
}

/** As `writeHarness`. The folder above lists the files, so that they are no part of a harness that holds this one. */
export async function exportHarness(files: Files, folder: string): Promise<void> {
  const paths = await writeHarness(files, folder)
  const real = await realpath(folder)
  const names = paths.map((path) => `${basename(real)}/${path}`)
  // The export is whole even if the folder above is read-only.
  await listIn(dirname(real), names).catch(() => {})
}

/** A harness as it is written to `folder`, with every skill made valid under the Agent Skills specification. */
export function standardFiles(files: Files, folder: string): Files {
  checkPaths(files, folder)
  const paths = [...files.keys()].sort()
  const taken = new Set(paths.filter((path) => path.startsWith("skills/")).map((path) => path.split("/")[1]))
  const renamed = new Map<string, string>()
  for (const name of paths.map(skillAt)) {
    if (name === null || isSkillName(name)) continue
    let legal = skillName(name)
    for (let n = 2; taken.has(legal); n++) legal = skillName(`${name}-${n}`)
    taken.add(legal)
    renamed.set(name, legal)
  }
  return new Map(
    [...files].map(([path, content]) => {
      const moved = path.replace(/(?<=^skills\/)[^/]+(?=\/)/, (name) => renamed.get(name) ?? name)
      const name = skillAt(moved)
      return [moved, name === null ? content : standardSkill(textAt(files, path), path, name)]
    }),
  )
}
