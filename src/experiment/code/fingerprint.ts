/**
 * The fingerprint of a user's function: its text, the constants and functions that it uses, and theirs in turn. It does
 * not change with formatting, with the rest of the experiment, or with what the function reads while it runs.
 */
import { hash } from "node:crypto"
import { existsSync, readFileSync, realpathSync, statSync } from "node:fs"
import { createRequire } from "node:module"
import { dirname, resolve } from "node:path"
import { types } from "node:util"
import { digest } from "../../domain/json.ts"
import { isUsersFile, transpiled } from "../modules.ts"
import { type Inspector, withInspector } from "./inspect.ts"
import { type Reference, syntaxOf } from "./syntax.ts"

export interface Fingerprint {
  /** A digest of each thing that it is made of, by that thing's name in the code. Its own text has the empty name. */
  readonly parts: Readonly<Record<string, string>>
  /** A digest of its inputs that are no code: values from the environment, and data files that it names. */
  readonly inputs: string
  /** The real paths of the scripts and data files that it names. */
  readonly files: ReadonlyArray<string>
}

/** Values that are nested deeper than this are left out. */
const DEEPEST = 200
const SCRIPT = /\.(?:[cm]?[jt]s|py|sh|rb|pl|sql|r)$/i
const DATA = /\.(?:jsonl?|ya?ml|toml|[ct]sv|txt|md)$/i
const LARGEST_FILE = 64 * 2 ** 20

/** Null for functions that hold nothing of the user's. `sources` is a digest of all the user's code that is loaded. */
export function fingerprintAll(
  all: ReadonlyArray<ReadonlyArray<unknown>>,
  baseDir: string,
): { readonly fingerprints: ReadonlyArray<Fingerprint | null>; readonly sources: string } {
  return withInspector((inspector) => {
    const loaded = [...transpiled, ...inspector.files, ...Object.keys(createRequire(import.meta.url).cache)]
    const named = new Set<string>()
    const fingerprints = all.map((functions) => fingerprintOf(functions, inspector, baseDir, named))
    const contents = [...new Set([...loaded.filter(isUsersFile), ...named])].map(contentOf)
    return { fingerprints, sources: digest([...new Set(contents)].filter((content) => content !== null).sort()) }
  })
}

/** Adds to `scripts` the programs that the functions name. */
function fingerprintOf(
  functions: ReadonlyArray<unknown>,
  inspector: Inspector,
  baseDir: string,
  scripts: Set<string>,
): Fingerprint | null {
  const environment = new Set(Object.values(process.env))
  const uses = new Map<string, Set<string>>()
  const state = new Set<string>()
  const seen = new Map<unknown, string>()
  const strings = new Set<string>()
  const inputs = new Set<string>()
  const texts: Array<string> = []
  const files: Array<string> = []

  function ofFunction(fn: object, depth: number): unknown {
    const { file, scopes, bound } = inspector.closureOf(fn)
    if (bound.length > 0) return of(bound, depth)
    if (!isUsersFile(file)) {
      // A library may wrap a function of the user's, as a retry or a cache does.
      const wrapped = Object.values(scopes.length > 1 ? scopes[0]! : {}).filter(
        (inner) => typeof inner === "function" && isUsersFile(inspector.closureOf(inner).file),
      )
      return wrapped.map((inner) => of(inner, depth))
    }
    // A loader writes the file's path in place of `import.meta.url`.
    const text = Function.prototype.toString.call(fn).replaceAll(dirname(file), "")
    const syntax = syntaxOf(text)
    texts.push(text)
    for (const literal of syntax.strings) strings.add(literal)
    for (const reference of syntax.references) {
      const scope = scopes.find((variables) => Object.hasOwn(variables, reference.name))
      if (scope === undefined) continue
      const [name, value] = narrowed(scope[reference.name], reference, inspector)
      if (reference.changes) state.add(name.split(".")[0]!)
      const used = of(value, depth)
      uses.set(name, (uses.get(name) ?? new Set()).add(used))
    }
    return syntax.digest
  }

  function ofObject(value: object, depth: number): unknown {
    if (types.isProxy(value) && !isModule(value)) return null
    if (Array.isArray(value) || value instanceof Map || value instanceof Set)
      return Array.from(value as Iterable<unknown>, (item) => of(item, depth))
    if (value instanceof RegExp || value instanceof URL) return of(String(value), depth)
    const prototype = Object.getPrototypeOf(value) as object | null
    const isPlain = prototype === null || prototype === Object.prototype
    // An instance of a library's class, such as a client or a date, holds state and no code of the user's.
    if (!isPlain && !isUsersFile(inspector.closureOf(prototype.constructor).file)) return null
    const members = Object.entries(Object.getOwnPropertyDescriptors(value)).map(([key, member]) => [
      key,
      of(isModule(value) ? Reflect.get(value, key) : (member.value ?? Reflect.get(member, "get")), depth),
    ])
    return [
      members,
      isPlain || [prototype.constructor, ...inspector.privateFieldsOf(value)].map((own) => of(own, depth)),
    ]
  }

  function of(value: unknown, depth: number): string {
    if (typeof value === "string") {
      strings.add(value)
      // A folder may move, and a temporary one does in every run.
      if (isPath(value)) return "a path"
      if (value.length < 4 || !environment.has(value)) return JSON.stringify(value)
      inputs.add(value)
      return "from the environment"
    }
    if (Object(value) !== value) return String(value)
    if (seen.has(value) || depth > DEEPEST) return seen.get(value) ?? ""
    seen.set(value, "a cycle")
    const made = digest((typeof value === "function" ? ofFunction : ofObject)(value as object, depth + 1))
    seen.set(value, made)
    return made
  }

  const parts: Record<string, string> = { "": of(functions, 0) }
  if (texts.length === 0) return null
  for (const [name, values] of uses) if (!state.has(name.split(".")[0]!)) parts[name] = digest([...values])
  // Where the code writes files, a file that it names may as well be its output.
  const writes = texts.some((text) => /write|append/i.test(text))
  for (const word of new Set([...strings].flatMap((text) => (text.length < 1000 ? text.split(/\s+/) : [])))) {
    if (!SCRIPT.test(word) && !DATA.test(word)) continue
    const path = [resolve(baseDir, word), resolve(word)].find(isFile)
    if (path === undefined) continue
    files.push(realpathSync(path))
    if (!SCRIPT.test(word)) inputs.add(writes ? "" : contentOf(path)!)
    // A script that is loaded, such as the experiment's own file, counts by the parts of it that are used.
    else if (!transpiled.has(path) && !inspector.files.includes(path)) {
      scripts.add(path)
      parts[word.split(/[/\\]/).at(-1)!] = contentOf(path)!
    }
  }
  return { parts, inputs: digest([...inputs].filter(Boolean)), files }
}

/** The part of a variable that a use reaches, with its name. So `config.prefix` does not depend on `config.models`. */
function narrowed(
  variable: unknown,
  { name, members, isCalled }: Reference,
  inspector: Inspector,
): readonly [string, unknown] {
  let [path, value] = [[name], variable]
  for (const [index, member] of members.entries()) {
    if (typeof value !== "object" || value === null) break
    // Loaders turn an imported name into a member of its module.
    if (isModule(value)) [path, value] = [[member], Reflect.get(value, member)]
    else {
      const own = Object.getOwnPropertyDescriptor(value, member)
      if (own === undefined || !("value" in own)) break
      // A method of the user's, or of a verifier or tool of ours, may use the rest of its object.
      const isMethod = isCalled && index === members.length - 1 && typeof own.value === "function"
      if (isMethod && ("_tag" in value || isUsersFile(inspector.closureOf(own.value).file))) break
      ;[path, value] = [[...path, member], own.value]
    }
  }
  return [path.join("."), value]
}

/** Whether a text is an absolute path on this machine, and no route such as `/api/orders`. */
function isPath(text: string): boolean {
  const top = /^(?:file:\/\/)?((?:\/|[A-Z]:\\)[^/\\\n]+)[/\\].{1,1000}$/.exec(text)?.[1]
  return top !== undefined && existsSync(top)
}

function isModule(value: object): boolean {
  return Reflect.get(value, Symbol.toStringTag) === "Module" || Reflect.get(value, "__esModule") === true
}

function isFile(path: string): boolean {
  try {
    const stats = statSync(path)
    return stats.isFile() && stats.size <= LARGEST_FILE
  } catch {
    return false
  }
}

function contentOf(path: string): string | null {
  return isFile(path) ? hash("sha256", readFileSync(path)) : null
}
