/** Docker and Podman, through their command lines. Written from Docker's documentation; no real engine has run it. */
import { randomUUID } from "node:crypto"
import { writeFile } from "node:fs/promises"
import { join } from "node:path"
import { digest } from "../domain/json.ts"
import type { Session } from "../domain/model.ts"
import {
  type Backend,
  BUILD_SECONDS,
  type Image,
  type Machine,
  type MachineSettings,
  NO_IMAGE,
  SAVE_SECONDS,
} from "./backend.ts"
import { Capture } from "./capture.ts"
import { type Context, copyEntries, digestOf, NO_CONTEXT, readContext, withoutExcluded } from "./image/context.ts"
import { parseDockerfile, readsContext } from "./image/dockerfile.ts"
import { NEVER, probe, runProgram } from "./program.ts"
import { type ImageSpec, SandboxError } from "./sandbox.ts"
import { withScratch } from "./scratch.ts"
import { MOST_PROCESSES, supervisorArguments } from "./supervisor.ts"

type Engine = "docker" | "podman"

/** Docker's default set, less raw sockets, device files, auditing and the granting of capabilities. */
const CAPABILITIES = [
  "CHOWN",
  "DAC_OVERRIDE",
  "FOWNER",
  "FSETID",
  "KILL",
  "SETGID",
  "SETUID",
  "NET_BIND_SERVICE",
  "SYS_CHROOT",
]
/** The supervisor holds the memory limit and says when it does. The engine's own is for growth between its looks. */
const SPARE_MB = 64

/** Builds under way, by engine and tag. Across processes, the engine's own cache joins them. */
const building = new Map<string, Promise<void>>()

export function containers(engine: Engine): Backend {
  return {
    async obstacle() {
      const { ok, log } = await probe({ argv: [engine, "info"] })
      return ok ? null : (/^.*(?:error|cannot|denied).*$/im.exec(log)?.[0] ?? log.split("\n").at(-1) ?? "")
    },
    build: (spec, session) => build(engine, spec, session),
  }
}

async function build(engine: Engine, spec: ImageSpec | null, session: Session): Promise<Image> {
  if (spec === null) throw new SandboxError(NO_IMAGE)
  const { text, context } = await recipeOf(spec)
  const tag = `localhost/crossharness:${digest([text, digestOf(context.entries)])}`

  async function ensure(): Promise<void> {
    if (await hasImage(engine, tag)) return
    await withScratch(async (scratch) => {
      const [file, folder] = [join(scratch, "Dockerfile"), join(scratch, "context")]
      await writeFile(file, text)
      await copyEntries(context.folder, context.entries, folder)
      const argv = [engine, "build", "--tag", tag, "--file", file, folder]
      const { ok, log } = await runProgram({ argv, seconds: spec?.buildSeconds ?? BUILD_SECONDS }, session.signal)
      if (!ok) throw new SandboxError(`the build failed:\n${log}`)
    })
  }

  const key = `${engine} ${tag}`
  if (!building.has(key))
    building.set(
      key,
      ensure().finally(() => building.delete(key)),
    )
  await building.get(key)
  return { id: key, machine: (settings) => machine(engine, tag, settings) }
}

/** A prebuilt image holds whatever its Dockerfile copied, so it will not do if anything is to be kept out. */
async function recipeOf(spec: ImageSpec): Promise<{ readonly text: string; readonly context: Context }> {
  const { name, dockerfile, append } = spec
  const files = await readContext(spec)
  const isPrebuilt = name !== undefined && (dockerfile === undefined || !files.withholds)
  const start = isPrebuilt ? `FROM ${name}` : dockerfile
  if (start === undefined) throw new SandboxError(NO_IMAGE)
  const text = append ? `${start}\nUSER root\n${append}\n` : start
  const written = parseDockerfile(text, "Dockerfile")
  const context = written.some(readsContext) ? files : NO_CONTEXT
  const kept = withoutExcluded(written, context)
  if (written.every((instruction, i) => instruction === kept[i])) return { text, context }
  const directives = /^(?:#\s*(?:syntax|check)\s*=.*\n)*/.exec(text)![0]
  return { text: directives + kept.map(({ source }) => `${source}\n`).join(""), context }
}

async function hasImage(engine: Engine, tag: string): Promise<boolean> {
  return (await runProgram({ argv: [engine, "image", "inspect", tag], seconds: 60 }, NEVER, new Capture(0))).ok
}

function machine(engine: Engine, tag: string, { folder, mounts, network, memoryMb, cpus }: MachineSettings): Machine {
  const name = `crossharness-${randomUUID()}`
  const snapshot = `localhost/crossharness-snapshot:${digest(folder)}`
  const memory = `${Math.ceil(memoryMb) + SPARE_MB}m`
  const quoted = (field: string): string => `"${field.replaceAll('"', '""')}"`
  const options = [
    // The container lasts as long as its stdin, which the engine closes when this process ends in any way.
    ["--interactive", "--rm", "--name", name, "--label", "crossharness", "--log-driver", "none", "--no-healthcheck"],
    ["--pull", "never", "--user", "0:0", "--hostname", "sandbox", "--init=false", "--entrypoint", "perl"],
    ["--cap-drop", "ALL", ...CAPABILITIES.flatMap((capability) => ["--cap-add", capability])],
    ["--security-opt", "no-new-privileges", "--pids-limit", String(4 * MOST_PROCESSES)],
    ["--memory", memory, "--memory-swap", memory],
    cpus === undefined ? [] : ["--cpus", String(cpus)],
    network ? [] : ["--network", "none"],
    // Podman would otherwise pass on the host's proxy variables, with any password in them, and look for keys in stdin.
    engine === "podman" ? ["--http-proxy=false", "--detach-keys="] : [],
    mounts.flatMap(({ source, target }) => [
      "--mount",
      `type=bind,${quoted(`source=${source}`)},${quoted(`target=${target}`)},readonly`,
    ]),
  ].flat()
  return {
    writesThrough: false,
    canResume: () => hasImage(engine, snapshot),
    program: async (mode) => ({
      argv: [engine, "run", ...options, mode === "fresh" ? tag : snapshot, ...supervisorArguments(memoryMb)],
    }),
    save: async () => (await runProgram({ argv: [engine, "commit", name, snapshot], seconds: SAVE_SECONDS }, NEVER)).ok,
    async discard() {
      await probe({ argv: [engine, "image", "rm", snapshot] })
    },
  }
}
