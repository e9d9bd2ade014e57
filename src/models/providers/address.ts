/** A base URL, taken apart into what may be shown and what may not. */
import { unescape } from "node:querystring"
import { InputError } from "../../domain/errors.ts"
import { digest } from "../../domain/json.ts"

const SECRET_PARAMETER = /key|token|secret|sig|auth|pass|credential|^code$/i
const ROUTE = /\/(chat\/completions|v1\/messages|api\/chat)$|(?<=\/v1)\/responses$/

export interface Address {
  /** Scheme, host, port and path, with no trailing slash. Safe to show. */
  readonly url: string
  readonly query: Readonly<Record<string, string>>
  /** An `Authorization` value made from the URL's user and password. */
  readonly basic: string | undefined
  /** Stands for the query parameters that may choose a model, such as `api-version`, without showing them. */
  readonly queryDigest: string | undefined
  readonly secrets: ReadonlyArray<string>
}

/** `surplus` matches an end of the path that the SDK adds by itself. The error never repeats the URL. */
export function parseAddress(place: string, text: string, surplus?: RegExp): Address {
  const parsed = URL.parse(text)
  if (parsed === null || !["http:", "https:"].includes(parsed.protocol)) {
    throw InputError.at(place, "expected a URL that starts with http:// or https://")
  }
  const path = `/${parsed.pathname.split("/").filter(Boolean).join("/")}`.replace(/^\/$/, "")
  const route = ROUTE.exec(path)?.[0]
  if (route !== undefined) throw InputError.at(place, `leave out "${route}", which is added to it`)
  const parameters = [...parsed.searchParams]
  const choosing = parameters.filter(([name]) => !SECRET_PARAMETER.test(name))
  const [user, password] = [unescape(parsed.username), unescape(parsed.password)]
  const login = user || password ? Buffer.from(`${user}:${password}`).toString("base64") : undefined
  return {
    url: parsed.origin + (surplus === undefined ? path : path.replace(surplus, "")),
    query: Object.fromEntries(parameters),
    basic: login && `Basic ${login}`,
    queryDigest: choosing.length === 0 ? undefined : digest(Object.fromEntries(choosing)),
    secrets: [
      ...(login === undefined ? [] : [login, password || user]),
      // A long value may be a key under any name. A short one, such as a date, may well appear in a task.
      ...parameters.filter(([name, value]) => SECRET_PARAMETER.test(name) || value.length >= 20).map(([, v]) => v),
    ],
  }
}
