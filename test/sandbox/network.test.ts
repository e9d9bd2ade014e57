import { BlockList, isIPv6 } from "node:net"
import type { NetworkInterfaceInfo } from "node:os"
import { expect, test } from "vitest"
import { makeGuard } from "../../src/sandbox/guard.ts"
import { withoutLoopback } from "../../src/sandbox/proxies.ts"

const familyOf = (address: string) => (isIPv6(address) ? "ipv6" : "ipv4")
const held = (address: string, internal = false) =>
  ({ address, family: isIPv6(address) ? "IPv6" : "IPv4", internal }) as NetworkInterfaceInfo

test("the guard lists private ranges and the host's own addresses, and no others", async () => {
  const { closed } = await makeGuard(
    {},
    { lo: [held("127.0.0.1", true)], eth0: [held("192.0.2.7"), held("2001:db8::7")] },
  )
  const list = new BlockList()
  for (const [address = "", bits] of closed.map((range) => range.split("/")))
    list.addSubnet(address, Number(bits), familyOf(address))
  const listed = ["10.1.2.3", "172.31.0.1", "192.168.1.1", "169.254.1.1", "100.100.0.1", "fd12::1", "fe80::1"]
  const own = ["192.0.2.7", "2001:db8::7"]
  const others = ["127.0.0.1", "172.32.0.1", "192.0.2.8", "2001:db8::8"]
  expect([...listed, ...own, ...others].filter((one) => list.check(one, familyOf(one)))).toEqual([...listed, ...own])
})

test("the guard opens only the ports of proxies and mirrors", async () => {
  const settings = {
    https_proxy: "10.0.0.5:3128",
    HTTPS_PROXY: "http://10.0.0.5:3128",
    NO_PROXY: "10.0.0.6",
    GOPROXY: "https://[fd00::5]/go,direct",
    PIP_CERT: "/etc/ssl/bundle",
  }
  expect((await makeGuard(settings, {})).open).toEqual(["10.0.0.5/3128", "fd00::5/443"])
})

test("a setting that points to the host's loopback is left out", () => {
  const kept = { NO_PROXY: "localhost", PIP_INDEX_URL: "https://mirror.example/simple" }
  expect(withoutLoopback({ ...kept, http_proxy: "localhost:3128", HTTPS_PROXY: "http://[::1]:8" })).toEqual(kept)
})
