/**
 * The one script that the viewer's pages run. When the results change it fetches the page again and patches it in
 * place, so that scroll, focus, open folds and half-typed filters all stay. Every page works without it.
 */
export const SCRIPT = `
const page = document.getElementById("page")
const keyOf = (node) => [node.nodeName, node.id, node.dataset?.key].join(" ")

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue)
  if (old.nodeName === "svg") return old.replaceWith(fresh)
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name)
    if (name === "open" || value === old.getAttribute(name)) continue
    if (value === null) old.removeAttribute(name)
    else old.setAttribute(name, value)
  }
  const spare = new Map()
  for (const node of old.childNodes) spare.set(keyOf(node), [...(spare.get(keyOf(node)) ?? []), node])
  const pairs = [...fresh.childNodes].map((node) => [spare.get(keyOf(node))?.shift(), node])
  for (const node of [...spare.values()].flat()) node.remove()
  for (const [index, [kept, node]] of pairs.entries()) {
    const there = old.childNodes[index] ?? null
    if (there !== kept) old.insertBefore(kept ?? node, there)
    if (kept) patch(kept, node)
  }
}

async function update() {
  const response = await fetch("version")
  if (!response.ok) throw new Error("Another viewer has this port")
  const version = await response.text()
  if (version === page.dataset.version) return
  const fresh = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html")
  const focused = document.activeElement
  const { top } = focused.getBoundingClientRect()
  const inView = focused !== document.body && top >= 0 && top < innerHeight
  document.title = fresh.title
  patch(page, fresh.getElementById("page"))
  if (inView && focused.isConnected) scrollBy({ top: focused.getBoundingClientRect().top - top, behavior: "instant" })
  if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true })
}

for (;;) {
  await new Promise((resolve) => setTimeout(resolve, 1000))
  if (document.hidden) continue
  const reached = await update().then(() => true, () => false)
  document.getElementById("offline").hidden = reached
}
`
