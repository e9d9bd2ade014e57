/** What a sandbox needs of the host to use its network. All of it is mounted or set for one run, and none is in an image. */
import { existsSync, readFileSync } from "node:fs"
import type { Variables } from "../sandbox.ts"

/** Under /dev, which is in memory, so that no mount point is left in a layer. */
export const GUEST_FOLDER = "/dev/.crossharness"
export const RESOLVER = "/etc/resolv.conf"
const GUEST_BUNDLE = `${GUEST_FOLDER}/ca-certificates.crt`
const GUEST_APT = `${GUEST_FOLDER}/apt.conf`

const BUNDLES = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"]
const BUNDLE_VARIABLES = [
  "SSL_CERT_FILE",
  "CURL_CA_BUNDLE",
  "REQUESTS_CA_BUNDLE",
  "PIP_CERT",
  "GIT_SSL_CAINFO",
  "NODE_EXTRA_CA_CERTS",
  "CARGO_HTTP_CAINFO",
  "CONDA_SSL_VERIFY",
]
const SETTINGS =
  /^(?:(?:https?|no)_proxy|pip_(?:index_url|extra_index_url|trusted_host|default_timeout)|uv_(?:default_index|index_url|python_install_mirror)|npm_config_registry|goproxy)$/i
/** A URL's user part or query. Whatever a sandbox is given, a Dockerfile can write into an image and an agent can print. */
const CREDENTIAL = /[@?]/

export interface HostNetwork {
  /** By their paths in the sandbox. */
  readonly files: ReadonlyMap<string, Uint8Array>
  readonly env: Variables
  /** The variables that were kept back because they may hold a credential. */
  readonly withheld: ReadonlyArray<string>
}

export function hostNetwork(host: NodeJS.ProcessEnv = process.env): HostNetwork {
  const settings = Object.entries(host).filter(
    (entry): entry is [string, string] => SETTINGS.test(entry[0]) && !!entry[1],
  )
  const env = Object.fromEntries(settings.filter(([, value]) => !CREDENTIAL.test(value)))
  const files = new Map<string, Uint8Array>()
  if (existsSync(RESOLVER)) files.set(RESOLVER, readFileSync(RESOLVER))
  const bundle = [host["SSL_CERT_FILE"], ...BUNDLES].find((path) => path !== undefined && existsSync(path))
  if (bundle !== undefined) {
    files.set(GUEST_BUNDLE, Buffer.from(certificatesIn(readFileSync(bundle, "latin1"))))
    files.set(GUEST_APT, Buffer.from(`Acquire::https::CAInfo "${GUEST_BUNDLE}";\n`))
    for (const name of BUNDLE_VARIABLES) env[name] = GUEST_BUNDLE
    env["APT_CONFIG"] = GUEST_APT
  }
  return { files, env, withheld: settings.map(([name]) => name).filter((name) => !(name in env)) }
}

/** A PEM file may hold a private key beside its certificates. */
function certificatesIn(pem: string): string {
  return `${pem.match(/-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g)?.join("\n") ?? ""}\n`
}
