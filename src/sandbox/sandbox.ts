/** A place to run untrusted commands. `openSandbox` in open.ts makes one, on any back end. */
import type { Files } from "../domain/files.ts"
import type { Session } from "../domain/model.ts"

/** `host` isolates nothing, takes no image, and is never chosen unless it is named. */
export const BACKENDS = ["docker", "podman", "bubblewrap", "host"] as const
export type BackendName = (typeof BACKENDS)[number]

export type Variables = Readonly<Record<string, string>>

/** `true` is all that the machine can reach. `public` is that, less the machine itself and private addresses. */
export type Network = boolean | "public"

/** Stands for the user that the image's own USER names. */
export const IMAGE_USER = ""

/** `user` is as in a USER line. */
export function isRoot(user: string | undefined): boolean {
  return /^(?:root|0)?(?::(?:root|0))?$/.test(user ?? "")
}

/** What a sandbox starts from. It is built once, and cached by content outside the project. It must hold Perl. */
export interface ImageSpec {
  /**
   * A Dockerfile's text. Bubblewrap replays it over a Debian root, so its FROM lines must name `debian`, `ubuntu`,
   * `python` or `buildpack-deps`. Builds have the network, whatever the sandbox has.
   */
  readonly dockerfile?: string | undefined
  /**
   * A prebuilt image. Docker and Podman prefer it to `dockerfile`, unless `exclude` has something to keep out.
   * Bubblewrap prefers `dockerfile`, or else reads it as a FROM line.
   */
  readonly name?: string | undefined
  /** The absolute path of the folder that COPY and ADD read. Its `.dockerignore` applies. The default is an empty one. */
  readonly context?: string | undefined
  /**
   * Paths in the context, such as `skills`, whose content is kept out of the image whatever the Dockerfile says. A
   * folder stays, empty, and a COPY of something inside it copies nothing, so that the build still works.
   */
  readonly exclude?: ReadonlyArray<string> | undefined
  /** Dockerfile lines that follow the last stage, or the prebuilt image. */
  readonly append?: string | undefined
  /**
   * Dockerfile lines that bubblewrap alone puts after the FROM line of the last stage, with no context. Images with
   * the same base share these layers, so what every task needs is built once.
   */
  readonly prepend?: string | undefined
  /** A platform such as `linux/amd64`, for Docker and Podman. The default is the engine's own. */
  readonly platform?: string | undefined
  /** The users that `Sandbox.as` will be given. Bubblewrap refuses any but root. */
  readonly users?: ReadonlyArray<string> | undefined
  /** The time limit on building. The default is an hour. */
  readonly buildSeconds?: number | undefined
}

/** Read-only, at the absolute path `target`. `source` is the absolute path of a folder on the host, or the files themselves. */
export interface Mount {
  readonly source: string | Files
  readonly target: string
}

export interface SandboxSpec {
  /** Null on the host, and only there. */
  readonly image: ImageSpec | null
  /** Where commands start. It is made if it is missing. The default is the image's WORKDIR. */
  readonly workdir?: string | undefined
  /** Added to the image's ENV. */
  readonly env?: Variables | undefined
  /** The memory limit for all the sandbox's processes together. The default is 4096. */
  readonly memoryMb?: number | undefined
  /** The limit on processors. Only Docker and Podman enforce it, and give no more than they have. */
  readonly cpus?: number | undefined
  readonly mounts?: ReadonlyArray<Mount> | undefined
}

export interface SandboxOptions extends SandboxSpec {
  /** The default is the first of Docker, Podman and bubblewrap that works. */
  readonly backend?: BackendName | undefined
  /** The default is false: the sandbox has its own loopback and nothing else. */
  readonly network?: Network | undefined
  /**
   * Keeps the sandbox's files in `folder`, which it owns. If they were left at the checkpoint `resume`, it starts from
   * them. Without this, its files go when it closes. `sealed`: they stay as they are, as after `seal`.
   */
  readonly snapshot?: { readonly folder: string; readonly resume: number; readonly sealed?: boolean } | undefined
  /** Its signal stops a build or a start. */
  readonly session: Session
}

export interface ExecOptions {
  /**
   * The time limit, by default 120. At the limit, the command and all that it started are killed. Earlier commands'
   * processes live on.
   */
  readonly seconds?: number | undefined
  /** The default is the working folder, or `/` if that has been removed. */
  readonly cwd?: string | undefined
  readonly env?: Variables | undefined
  /** The default is an empty input. */
  readonly stdin?: string | Uint8Array | undefined
  /**
   * The limit on each of stdout and stderr. Beyond it, the start and the end are kept, around a note of the cut. The
   * default is 1 MiB.
   */
  readonly outputBytes?: number | undefined
  /** Sends stderr to stdout, in the order of writing. */
  readonly mergeOutput?: boolean | undefined
  /** An abort rejects the call and kills the whole sandbox, which must still be closed. */
  readonly signal?: AbortSignal | undefined
  /** An abort kills only the command, as its time limit would. */
  readonly stop?: AbortSignal | undefined
}

export interface ExecResult {
  /** As a shell gives it: 128 plus the signal for a killed command, and 127 for one that could not start. */
  readonly exitCode: number
  /** Bytes that are not UTF-8 become U+FFFD. */
  readonly stdout: string
  readonly stderr: string
  readonly truncated: boolean
  readonly timedOut: boolean
  /** A process was killed meanwhile, because the sandbox was over its memory limit. */
  readonly outOfMemory: boolean
}

/**
 * Lives for a whole trial: files and background processes last from one command to the next, while the working folder
 * and variables do not. Commands run one at a time, in the order of the calls. Every path is resolved inside
 * the sandbox, so no link can lead to the host. A rejection means that the sandbox failed, never the command.
 */
export interface Sandbox {
  readonly backend: BackendName
  /** Where commands start, and relative paths too. */
  readonly workdir: string
  /** Whether the sandbox started from the snapshot that was asked for. */
  readonly restored: boolean
  /** Who runs its commands, and reads and writes its files. */
  readonly user: string
  /** The same sandbox for another user, who is named as in a USER line, or by `IMAGE_USER`. */
  as(user: string): Sandbox
  /** Text is run by `bash -c`, or by `sh -c` where there is no bash. An array is a program and its arguments. */
  exec(command: string | ReadonlyArray<string>, options?: ExecOptions): Promise<ExecResult>
  /** Null if there is no such regular file. Rejects if it is over `mostBytes`, by default 64 MiB. */
  readFile(path: string, mostBytes?: number): Promise<Uint8Array | null>
  /** Writes a file, and makes the folders above it. */
  writeFile(path: string, content: string | Uint8Array, options?: { readonly executable?: boolean }): Promise<void>
  /**
   * Copies a file of the host to the path `target`, or a folder's content into the folder `target`, with modes and
   * links as they are. What `target` already holds stays, so remove it first if the agent may have planted something.
   */
  copyIn(source: string, target: string): Promise<void>
  /** Kills every process that earlier commands left running. */
  killProcesses(): Promise<void>
  /** Names the present state, for `snapshot.resume`. It holds until the next command, and only if no process is running. */
  checkpoint(step: number): Promise<void>
  /** Makes the last checkpoint final, if it holds: later commands no longer spoil it, and are no part of it. */
  seal(): Promise<void>
  /** Leaves nothing running. The snapshot goes too, unless it is to be kept and its checkpoint holds. Safe to call twice. */
  close(keepSnapshot?: boolean): Promise<void>
}

/** A sandbox could not be built, started or reached. A failed build's message ends with its log. */
export class SandboxError extends Error {
  override readonly name: string = "SandboxError"
}

/** The sandbox works, but a file in it cannot be read or written. That may be the agent's doing. */
export class FileError extends SandboxError {
  override readonly name = "FileError"
}
