import { describe, expect, expectTypeOf, it } from "vitest"
import { local } from "../../../src/models/local/local.ts"
import { tinyModel, workspace } from "./fixtures.ts"

const DEFAULTS = { provider: "local", contextSize: 4096, maxTokens: 1024, temperature: 0 }

describe("models.local", () => {
  it("is labelled by its source or its name, as a literal type", () => {
    expect(local("acme/tiny")).toMatchObject({ name: "acme/tiny", endpoint: "local", concurrency: 1, grammars: true })
    expectTypeOf(local("acme/tiny").name).toEqualTypeOf<"acme/tiny">()
    expectTypeOf(local("acme/tiny", { name: "a" }).with({ name: "b" }).name).toEqualTypeOf<"b">()
  })

  it.each([{ reasoning: "high" }, { baseUrl: "x" }, { quantization: "q2_k" }, { temperature: -1 }, { concurrency: 2 }])(
    "refuses %j",
    (options) => expect(() => local("acme/tiny", options as never)).toThrow(Object.keys(options)[0]),
  )

  // Store keys are made from these values, so they cannot change.
  it("has a pinned identity, which needs no hub and holds no path, label or thread count", async () => {
    const { baseDir, save } = workspace()
    save("here", { "a.gguf": Buffer.from("GGUF") })
    const identities = [
      local("acme/tiny", { name: "x", threads: 3 }),
      local("acme/tiny@v2/q/a.gguf", { temperature: 0.5, maxTokens: 9, contextSize: 99 }),
      local("here/a.gguf"),
      local(save("here/tiny", tinyModel()), { quantization: "f16" }),
      local("acme/tiny", { identity: "ours" }),
    ].map((model) => model.identify(baseDir))
    expect(await Promise.all(identities)).toEqual([
      { ...DEFAULTS, repository: "acme/tiny", revision: "main", quantization: "q8_0" },
      {
        provider: "local",
        repository: "acme/tiny",
        revision: "v2",
        file: "q/a.gguf",
        temperature: 0.5,
        maxTokens: 9,
        contextSize: 99,
      },
      { ...DEFAULTS, content: "b83633aa785344791618f2fddf131b010ea04912a60430760b070bad293f65bd" },
      { ...DEFAULTS, content: "0bd9931b6711255ab391c28aeee97646", quantization: "f16" },
      { ...DEFAULTS, identity: "ours", quantization: "q8_0" },
    ])
  })

  it("refuses a bad source before anything is spent", async () => {
    const { baseDir, save } = workspace()
    save("here", { "a.gguf": Buffer.from("GGUF"), "b.gguf": Buffer.from("<html>") })
    await expect(local("./missing").identify(baseDir)).rejects.toThrow("there is no file or folder")
    await expect(local("here").identify(baseDir)).rejects.toThrow("it has no config.json")
    await expect(local("here/b.gguf").identify(baseDir)).rejects.toThrow("not a GGUF file")
    await expect(local("here/a.gguf", { quantization: "f16" }).identify(baseDir)).rejects.toThrow(
      "takes no quantization",
    )
  })
})
