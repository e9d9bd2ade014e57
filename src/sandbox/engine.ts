/** What a container engine says of itself and of its images. Each field may be missing, as engines and versions differ. */
import { cpus } from "node:os"
import { parseJson } from "../domain/json.ts"
import { MEGABYTE } from "../files/text.ts"
import { Capture } from "./capture.ts"
import { NEVER, runProgram } from "./program.ts"

export interface ContainerEngine {
  readonly program: "docker" | "podman"
  /** Also true of a `docker` that only runs Podman. */
  readonly isPodman: boolean
  readonly cpus: number
  /** False where asking for such a limit would fail, as for a rootless engine that was not given that cgroup controller. */
  readonly limitsCpus: boolean
  readonly limitsMemory: boolean
}

interface Info {
  readonly NCPU?: number
  readonly CpuCfsQuota?: boolean
  readonly host?: { readonly cpus?: number; readonly cgroupControllers?: ReadonlyArray<string> | null }
}

export interface ImageConfig {
  readonly User?: string
  readonly Env?: ReadonlyArray<string> | null
  readonly Volumes?: object | null
}

/** Runs a command and parses its JSON output. Null if the command fails. */
async function ask<T>(argv: ReadonlyArray<string>): Promise<Partial<T> | null> {
  const printed = new Capture(4 * MEGABYTE)
  const { ok } = await runProgram({ argv, seconds: 60 }, NEVER, printed)
  return ok ? ((parseJson(printed.text()) ?? {}) as Partial<T>) : null
}

export async function describeEngine(program: ContainerEngine["program"]): Promise<ContainerEngine> {
  const { NCPU, CpuCfsQuota, host } = (await ask<Info>([program, "info", "--format", "{{json .}}"])) ?? {}
  const controls = (name: string): boolean => host === undefined || host.cgroupControllers?.includes(name) === true
  return {
    program,
    isPodman: program === "podman" || host !== undefined,
    cpus: NCPU || host?.cpus || cpus().length,
    limitsCpus: CpuCfsQuota !== false && controls("cpu"),
    limitsMemory: controls("memory"),
  }
}

/** Null if the engine has no such image. */
export async function inspectImage({ program }: ContainerEngine, name: string): Promise<ImageConfig | null> {
  const found = await ask<ReadonlyArray<{ readonly Config?: ImageConfig }>>([program, "image", "inspect", name])
  return found && (found[0]?.Config ?? {})
}
