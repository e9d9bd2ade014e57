/** What JavaScript hides of a function, read through V8's inspector: its file, and the variables that it closes over. */
import { type Runtime, Session } from "node:inspector"
import { isAbsolute } from "node:path"
import { fileURLToPath } from "node:url"

export interface Closure {
  /** Empty for a function of Node's own, or one made by `eval`. */
  readonly file: string
  /** The variables of each enclosing scope, the innermost first, without the global one. */
  readonly scopes: ReadonlyArray<Readonly<Record<string, unknown>>>
  /** For a bound function: its target, its `this` and its arguments. */
  readonly bound: ReadonlyArray<unknown>
}

export interface Inspector {
  /** The file of every script that is loaded. */
  readonly files: ReadonlyArray<string>
  closureOf(fn: object): Closure
  privateFieldsOf(instance: object): ReadonlyArray<unknown>
}

/** The inspector reaches a value only from the global scope. */
const SLOT = 'globalThis[Symbol.for("crossharness.inspected")]'
const slot = Symbol.for("crossharness.inspected")
const shared = globalThis as { [slot]?: unknown }

interface Properties {
  readonly internalProperties?: ReadonlyArray<Runtime.InternalPropertyDescriptor>
  readonly privateProperties?: ReadonlyArray<Runtime.InternalPropertyDescriptor>
}

/** The session is within this process, so it opens no port, and answers at once. */
export function withInspector<A>(work: (inspector: Inspector) => A): A {
  const session = new Session()
  const scripts = new Map<string, string>()

  function post<Result>(method: string, params: object = {}): Result {
    let answer: { readonly error: Error | null; readonly result: unknown } | undefined
    session.post(method, params, (error, result) => (answer = { error, result }))
    if (answer!.error !== null) throw answer!.error
    return answer!.result as Result
  }

  function propertiesOf(value: object): Properties {
    shared[slot] = value
    const { objectId } = post<Runtime.EvaluateReturnType>("Runtime.evaluate", { expression: SLOT }).result
    return post("Runtime.getProperties", { objectId, ownProperties: true })
  }

  function valueOf({ value }: Runtime.InternalPropertyDescriptor): unknown {
    if (value?.objectId === undefined) return value?.value
    post("Runtime.callFunctionOn", { objectId: value.objectId, functionDeclaration: `function () { ${SLOT} = this }` })
    return shared[slot]
  }

  function closureOf(fn: object): Closure {
    const { internalProperties = [] } = propertiesOf(fn)
    const named = (pattern: RegExp): ReadonlyArray<unknown> =>
      internalProperties.filter(({ name }) => pattern.test(name)).map(valueOf)
    const [location] = named(/FunctionLocation/) as [{ readonly scriptId: string }?]
    const [scopes = []] = named(/Scopes/) as [ArrayLike<{ description: string; object: Record<string, unknown> }>?]
    return {
      file: scripts.get(location?.scriptId ?? "") ?? "",
      scopes: Array.from(scopes).flatMap(({ description, object }) => (description === "Global" ? [] : [object])),
      bound: named(/TargetFunction|BoundThis|BoundArgs/),
    }
  }

  session.connect()
  try {
    session.on("Debugger.scriptParsed", ({ params: { scriptId, url } }) => {
      if (url.startsWith("file:") || isAbsolute(url)) scripts.set(scriptId, isAbsolute(url) ? url : fileURLToPath(url))
    })
    post("Debugger.enable")
    post("Debugger.disable")
    return work({
      files: [...scripts.values()],
      closureOf,
      privateFieldsOf: (instance) => (propertiesOf(instance).privateProperties ?? []).map(valueOf),
    })
  } finally {
    delete shared[slot]
    session.disconnect()
  }
}
