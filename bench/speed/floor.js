// The floor: the same calls through the bare SDK, with nothing stored or reported. `node floor.js <url> <model> <calls> <concurrency>`
import OpenAI from "openai"

const [baseURL, model = "", calls, concurrency] = process.argv.slice(2)
const client = new OpenAI({ baseURL, apiKey: "dummy" })
let next = 0
let passed = 0

/** @returns {Promise<void>} */
async function work() {
  while (next < Number(calls)) {
    const content = `Question ${next++}: say yes.`
    const reply = await client.chat.completions.create({ model, messages: [{ role: "user", content }] })
    if (reply.choices[0]?.message.content?.includes("yes")) passed++
  }
}

await Promise.all(Array.from({ length: Number(concurrency) }, work))
console.log(passed)
