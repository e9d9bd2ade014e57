/** A loopback proxy for hosts under `.test`. Whichever is asked for, it reaches only the one loopback server it is given. */
import { generateKeyPairSync, sign, X509Certificate } from "node:crypto"
import { once } from "node:events"
import { createServer, type IncomingMessage, request } from "node:http"
import { type AddressInfo, connect, createServer as createTcpServer, type Server, type Socket } from "node:net"
import type { Duplex } from "node:stream"
import { getCACertificates, setDefaultCACertificates, TLSSocket } from "node:tls"
import { onTestFinished, vi } from "vitest"
import { PROXY_VARIABLES } from "../../src/sandbox/proxies.ts"

/** Sets these proxy variables and no others, until the test ends. */
export function setProxies(variables: Readonly<Record<string, string>>): void {
  for (const name of PROXY_VARIABLES) vi.stubEnv(name, variables[name])
  onTestFinished(() => void vi.unstubAllEnvs())
}

/** A self-signed certificate for `server.test`, which is trusted until the test ends. */
function certificate(): { key: string; cert: string } {
  const der = (tag: number, ...parts: ReadonlyArray<Buffer>): Buffer => {
    const { length } = Buffer.concat(parts)
    const size = length < 128 ? [length] : length < 256 ? [0x81, length] : [0x82, length >> 8, length & 255]
    return Buffer.concat([Buffer.from([tag, ...size]), ...parts])
  }
  const sequence = der.bind(null, 0x30)
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" })
  const ecdsaWithSha256 = sequence(der(6, Buffer.from("2a8648ce3d040302", "hex")))
  const name = sequence(der(0x31, sequence(der(6, Buffer.from("550403", "hex")), der(12, Buffer.from("server.test")))))
  const validity = sequence(der(0x17, Buffer.from("200101000000Z")), der(0x18, Buffer.from("99991231235959Z")))
  const key = publicKey.export({ type: "spki", format: "der" })
  const signed = sequence(der(2, Buffer.from([1])), ecdsaWithSha256, name, validity, name, key)
  const signature = der(3, Buffer.from([0]), sign("sha256", signed, privateKey))
  const cert = new X509Certificate(sequence(signed, ecdsaWithSha256, signature)).toString()
  const before = getCACertificates()
  setDefaultCACertificates([cert])
  onTestFinished(() => setDefaultCACertificates(before))
  return { cert, key: privateKey.export({ type: "pkcs8", format: "pem" }) }
}

/** Gives the host and port. Stops when the test ends. */
export async function listen(server: Server): Promise<string> {
  const sockets = new Set<Socket>()
  server.on("connection", (socket) => sockets.add(socket.on("error", () => {})))
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => {
    server.close()
    for (const socket of sockets) socket.destroy()
  })
  return `127.0.0.1:${(server.address() as AddressInfo).port}`
}

function join(client: Duplex, port: number): void {
  const server = connect(port, "127.0.0.1").on("error", () => client.destroy())
  client.on("error", () => {}).on("close", () => server.destroy())
  client.pipe(server).pipe(client)
}

/** With `login`, as `user:password`, it answers any other with 407. It ends a tunnel's TLS itself. */
export async function httpProxy(target: string, login?: string) {
  const port = Number(new URL(target).port)
  const asked: Array<string> = []
  const admits = ({ method, url, headers }: IncomingMessage): boolean => {
    asked.push(`${method} ${url}`)
    return login === undefined || headers["proxy-authorization"] === `Basic ${Buffer.from(login).toString("base64")}`
  }
  const server = createServer((incoming, response) => {
    if (!admits(incoming)) return void response.writeHead(407).end(JSON.stringify(incoming.headers))
    const { pathname, search } = new URL(incoming.url!)
    const { method, headers } = incoming
    const onward = request({ host: "127.0.0.1", port, path: pathname + search, method, headers, agent: false })
    onward.on("response", (reply) => reply.pipe(response.writeHead(reply.statusCode!, reply.headers)))
    incoming.pipe(onward.on("error", () => response.destroy()))
  })
  const identity = certificate()
  server.on("connect", (incoming, socket) => {
    if (!admits(incoming)) return void socket.end("HTTP/1.1 407 Who are you\r\n\r\n")
    socket.write("HTTP/1.1 200 OK\r\n\r\n")
    join(new TLSSocket(socket, { isServer: true, ...identity }), port)
  })
  return { address: await listen(server), asked }
}

/** A SOCKS5 proxy that takes only `login`. */
export async function socksProxy(target: string, login: string) {
  const asked: Array<string> = []
  async function serve(socket: Socket): Promise<void> {
    const next = async (): Promise<Buffer> => (await once(socket, "data"))[0] as Buffer
    await next()
    socket.write(Buffer.from([5, 2]))
    const given = await next()
    const userEnd = 2 + given[1]!
    const isKnown = `${given.toString("utf8", 2, userEnd)}:${given.toString("utf8", userEnd + 1)}` === login
    socket.write(Buffer.from([1, isKnown ? 0 : 1]))
    asked.push((await next()).subarray(5, -2).toString())
    socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]))
    join(socket, Number(new URL(target).port))
  }
  return { address: await listen(createTcpServer((socket) => void serve(socket).catch(() => {}))), asked }
}
