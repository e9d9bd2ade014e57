/** The commands that Docker and Podman are given, as a stand-in for each records them. It isolates nothing. */
import { existsSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest"
import { chooseBackend, openSandbox, rememberBackend, sandboxObstacle } from "../../src/sandbox/open.ts"
import type { SandboxOptions } from "../../src/sandbox/sandbox.ts"
import { folderWith, session } from "./support.ts"

const WORKS = String.raw`#!/bin/sh
cd "$(dirname "$0")"
echo "$*" | head -n 1 >> calls
image() { echo "image-$(echo "$1" | tr / -)"; }
case "$1 $2" in
  "info --format") cat info || true ;;
  "image inspect") test -e "$(image "$3")" && { cat inspected || true; } ;;
  "image rm") rm "$(image "$3")" ;;
  build*) rm -rf context; cp "$5" Dockerfile; for last; do :; done; cp -R "$last" context; ! grep 'RUN false' "$5" && touch "$(image "$3")" ;;
  commit*) touch "$(image "$3")" ;;
  run*) while [ "$1" != -e ]; do shift; done; exec perl "$@" ;;
esac`
const DOWN = "#!/bin/sh\necho 'Cannot connect to the daemon' >&2; exit 1"

afterEach(() => void vi.unstubAllEnvs())

function install(programs: Record<string, string> = {}) {
  const bin = folderWith({ docker: WORKS, podman: DOWN, bwrap: DOWN, ...programs })
  vi.stubEnv("PATH", `${bin}:${process.env["PATH"]}`)
  vi.stubEnv("CROSSHARNESS_CACHE", join(bin, "cache"))
  const read = (name: string) => readFileSync(join(bin, name), "utf8")
  return { bin, read, calls: (verb: string) => read("calls").match(new RegExp(`^${verb} .*`, "gm")) ?? [] }
}

async function open(options: Partial<SandboxOptions> = {}) {
  const box = await openSandbox({ image: { name: "debian:12" }, session, ...options })
  onTestFinished(() => box.close())
  return box
}

describe.runIf(process.platform === "linux")("a container engine", () => {
  test("is asked for a confined container that ends with its stdin", async () => {
    const { calls, read } = install()
    const box = await open({
      memoryMb: 512,
      cpus: 1,
      env: { KEY: "dummy" },
      mounts: [{ source: "/a,b", target: "/m" }],
    })
    expect([box.backend, (await box.exec("echo $KEY")).stdout]).toEqual(["docker", "dummy\n"])
    const wanted = [
      "--interactive --rm",
      "--network none",
      "--cap-drop ALL",
      "no-new-privileges",
      "--memory 576m",
      "--cpus 1",
    ]
    for (const part of [...wanted, 'type=bind,"source=/a,b","target=/m",readonly'])
      expect(calls("run")[0]).toContain(part)
    expect(read("calls")).not.toContain("dummy")
    await open({ network: true })
    expect(calls("run")[1]).not.toContain("--network")
  })

  test("is asked for no more processors than it has, nor for a limit that it cannot hold", async () => {
    const docker = install({ info: '{"NCPU":3}' })
    await open({ cpus: 8 })
    expect(docker.calls("run")[0]).toContain("--cpus 3 ")
    const podman = install({ info: '{"host":{"cpus":3,"cgroupControllers":["memory"]}}' })
    await open({ cpus: 8 })
    expect(podman.calls("run")[0]).toMatch(/--memory (?!.*--cpus)/)
  })

  test("is given every proxy variable, and none with a password", async () => {
    const { calls } = install({ inspected: '[{"Config":{"Env":["ftp_proxy=own:21"]}}]' })
    const proxies = { default: { httpProxy: "http://proxy.example:1", httpsProxy: "http://me:dummy@proxy.example:1" } }
    vi.stubEnv("DOCKER_CONFIG", folderWith({ "config.json": JSON.stringify({ proxies }) }))
    await open({ network: true })
    await open()
    const [online, offline] = calls("run").map((call) => call.match(/(?<=--env )\S+/g)!)
    const filled = (pairs: string[]) => pairs.filter((pair) => !pair.endsWith("="))
    expect([online!.length, filled(online!), offline!.length, filled(offline!)]).toEqual([
      10,
      ["HTTP_PROXY=http://proxy.example:1", "http_proxy=http://proxy.example:1", "ftp_proxy=own:21"],
      10,
      ["ftp_proxy=own:21"],
    ])
  })

  test("builds and runs for the image's platform, and Podman in Docker's format and from Docker Hub", async () => {
    const { calls, read } = install({ docker: DOWN, podman: WORKS })
    await open({ image: { name: "team/tool", platform: "linux/amd64" } })
    expect(calls("build")[0]).toContain("--format docker --platform linux/amd64")
    expect([calls("run")[0], read("Dockerfile")]).toEqual([
      expect.stringContaining("--platform linux/amd64"),
      "FROM docker.io/team/tool\n",
    ])
  })

  test("keeps no snapshot that would lack a volume's files", async () => {
    const { bin, calls } = install({ inspected: '[{"Config":{"Volumes":{"/data":{}}}}]' })
    const folder = join(bin, "snapshot")
    const first = await open({ snapshot: { folder, resume: 0 } })
    await first.checkpoint(1)
    await first.close(true)
    expect([(await open({ snapshot: { folder, resume: 1 } })).restored, calls("commit")]).toEqual([false, []])
  })

  test("builds an image once, and says why it could not", async () => {
    const { calls, read } = install()
    const image = { name: "debian:12", dockerfile: "FROM other", append: "RUN more", prepend: "RUN unused" }
    await Promise.all([open({ image }), open({ image })])
    await open({ image })
    expect([calls("build").length, read("Dockerfile")]).toEqual([1, "FROM debian:12\nUSER root\nRUN more\n"])
    await expect(open({ image: { dockerfile: "FROM x\nRUN false" } })).rejects.toThrow("the build failed:\nRUN false")
  })

  test("never gets what is excluded, nor the prebuilt image that holds it", async () => {
    const { bin, read } = install()
    const context = folderWith({ "skills/a/SKILL.md": "curated", data: "" })
    await open({
      image: { name: "built", dockerfile: "FROM x\nCOPY skills/a /a\nCOPY . /b", context, exclude: ["skills"] },
    })
    expect(readdirSync(join(bin, "context"), { recursive: true })).toEqual(["data", "skills"])
    expect(read("Dockerfile")).toBe("FROM x\nCOPY . /b\n")
  })

  test("keeps a snapshot as an image, starts from it, and removes it", async () => {
    const { bin, calls } = install()
    const folder = join(bin, "snapshot")
    const first = await open({ snapshot: { folder, resume: 0 } })
    await first.checkpoint(3)
    await first.close(true)
    const tag = calls("commit")[0]!.split(" ")[2]!
    const second = await open({ snapshot: { folder, resume: 3 } })
    expect([second.restored, calls("run")[1]]).toEqual([true, expect.stringContaining(tag)])
    await second.close()
    expect([existsSync(folder), readdirSync(bin).filter((name) => name.includes("snapshot"))]).toEqual([false, []])
    expect(readdirSync(join(bin, "cache/sandbox/scratch"))).toEqual([])
  })

  test("that cannot start a container says why", async () => {
    install({ docker: WORKS.replace("run*)", "run*) echo 'perl: not found' >&2; exit 127;") })
    await expect(open()).rejects.toThrow(/must hold Perl[^]*perl: not found/)
  })

  test("is chosen in order, and the host never is", async () => {
    install({ docker: DOWN, podman: WORKS })
    expect(await chooseBackend(undefined)).toBe("podman")
    expect(await sandboxObstacle("docker")).toContain("docker: Cannot connect to the daemon")
    install({ docker: DOWN })
    expect(await sandboxObstacle(undefined)).toMatch(
      /^no sandbox works here.*\n +docker: .*\n +podman: .*\n +bubblewrap: .*$/,
    )
  })

  test("is not swapped for another between runs", async () => {
    const state = join(folderWith(), "state")
    install()
    expect(await rememberBackend(state)).toBe("docker")
    install({ docker: DOWN, podman: WORKS })
    await expect(rememberBackend(state)).rejects.toThrow("the stored trials ran under docker")
  })
})
