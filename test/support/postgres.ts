/** A real PostgreSQL on loopback, for tests and benchmarks. It refuses to run as root, so root starts it as `nobody`. */
import { type ChildProcess, execFile, spawn } from "node:child_process"
import { once } from "node:events"
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs"
import { type AddressInfo, createServer } from "node:net"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { promisify } from "node:util"

const NOBODY = 65534
const INSTALLED = "/usr/lib/postgresql"
export const PASSWORD = "dummy/pass#word-5f1c"

const exec = promisify(execFile)
const asRoot = process.getuid?.() === 0

function program(name: string) {
  const versions = existsSync(INSTALLED) ? readdirSync(INSTALLED).sort((a, b) => Number(b) - Number(a)) : []
  return versions.map((version) => join(INSTALLED, version, "bin", name)).find((path) => existsSync(path)) ?? name
}

export function giveToServer(path: string) {
  if (asRoot) chownSync(path, NOBODY, NOBODY)
}

export async function freePort() {
  const server = createServer()
  await once(server.listen(0, "127.0.0.1"), "listening")
  const { port } = server.address() as AddressInfo
  await new Promise((resolve) => server.close(resolve))
  return port
}

export type Postgres = Awaited<ReturnType<typeof startPostgres>>

/** `enter` is a command that the server is started through. Without `fsync`, it survives any crash but the machine's. */
export async function startPostgres({ enter = [], fsync = false }: { enter?: string[]; fsync?: boolean } = {}) {
  const dir = mkdtempSync(join(tmpdir(), "crossharness-postgres-"))
  const data = join(dir, "data")
  const port = await freePort()
  giveToServer(dir)
  writeFileSync(join(dir, "password"), PASSWORD)
  const unprivileged = asRoot ? ["setpriv", `--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups"] : []
  const command = (name: string, ...args: string[]) => {
    const [file, ...rest] = [...enter, ...unprivileged, program(name), ...args]
    return [file!, rest, { cwd: dir }] as const
  }
  const setUp = ["--username=lab", "--auth=scram-sha-256", `--pwfile=${dir}/password`, "--encoding=UTF8", "--locale=C"]
  await exec(...command("initdb", "--no-sync", "--data-checksums", ...setUp, data))

  let server: ChildProcess | undefined
  const start = async () => {
    const child = spawn(
      ...command("postgres", "-D", data, "-h", "127.0.0.1", "-p", String(port), "-k", "", "-c", `fsync=${fsync}`),
    )
    server = child
    let log = ""
    await new Promise<void>((resolve, reject) => {
      child.stderr.on("data", (text: Buffer) => {
        log = (log + String(text)).slice(-4000)
        if (log.includes("ready to accept connections")) resolve()
      })
      child.on("exit", () => reject(new Error(`PostgreSQL did not start:\n${log}`)))
    })
  }
  /** SIGQUIT is a crash, which the next start recovers from. SIGINT is a clean stop. */
  const stop = async (signal: "SIGINT" | "SIGQUIT" = "SIGINT") => {
    if (server?.exitCode !== null) return
    server.kill(signal)
    await once(server, "exit")
  }
  const client = async (name: string, database: string, ...args: string[]) => {
    const options = { env: { PATH: process.env.PATH, PGPASSWORD: PASSWORD }, maxBuffer: 2 ** 30 }
    const where = ["-h", "127.0.0.1", "-p", String(port), "-U", "lab", "-d", database]
    return (await exec(program(name), [...where, ...args], options)).stdout.trim()
  }
  const psql = (database: string, statement: string) =>
    client("psql", database, "-XqAt", "-c", "SET search_path = crossharness", "-c", statement)

  await start()
  let databases = 0
  return {
    port,
    data,
    start,
    stop,
    psql,
    /** A new, empty one. */
    async database(options = "") {
      const name = `store${++databases}`
      await psql("postgres", `CREATE DATABASE ${name} ${options}`)
      return {
        name,
        url: `postgres://lab:${encodeURIComponent(PASSWORD)}@127.0.0.1:${port}/${name}`,
        sql: (statement: string) => psql(name, statement),
        dump: async (...args: string[]) =>
          (await client("pg_dump", name, "--data-only", ...args)).replace(/^\\(un)?restrict .*$/gm, ""),
      }
    },
    async remove() {
      await stop("SIGQUIT")
      rmSync(dir, { recursive: true, force: true })
    },
  }
}
