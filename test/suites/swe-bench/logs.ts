/** Random logs, made of what the test runners print and of near misses. */
import * as fc from "fast-check"
import { END_MARK, START_MARK } from "../../../src/suites/benchmarks/swe-bench/resolution.ts"

const NAMES = [
  "t.py::a",
  "t.py::b[x y]",
  "t.py::b[x z]",
  "t.py::b[x",
  "t.py::c[/tmp/q/r]x",
  "t.py::c[/r]",
  "t.py::c[//h/*]",
  "t.py::d[MouseButton.LEFT-MouseButton.RIGHT]",
  "test_a",
  "test_c",
  "a/b.py:test_a",
  "test_b (m.Case)",
  "[3]",
  "[100%]",
]
const STATUSES = ["PASSED", "PASSED", "PASSED", "FAILED", "ERROR", "SKIPPED", "XFAIL", "XPASS", "ERROR:", "FAIL:"]
const ENDINGS = [
  "ok",
  "ok",
  "OK",
  " OK",
  "F",
  "E",
  "FAIL",
  "ERROR",
  "skipped 'why'",
  "expected failure",
  "",
  "noise\nok",
]
const NOISE = [
  "Testing against Django installed in 'x'\nno issues (0 silenced).\nok",
  "Internal Server Error: /a/b/\nok",
  "System check identified no issues (0 silenced)\nok",
  "Applying sites.0002_alter_domain_unique...test_no_migrations",
  "--version is equivalent to version",
  "____ a/b.py:test_a ____",
  ..." - | ... | |  |\t|\r|\x1c|\x85|\u00a0|\u2028|\ufeff|\x1b[32m|[0m|.py:|é".split("|"),
]

const name = fc.constantFrom(...NAMES)
const status = fc.constantFrom(...STATUSES)
const ending = fc.constantFrom(...ENDINGS)
const noise = fc.constantFrom(...NOISE)
const joined = (...parts: Array<string | fc.Arbitrary<string>>) =>
  fc.tuple(...parts.map((part) => (typeof part === "string" ? fc.constant(part) : part))).map((all) => all.join(""))

const line = fc.oneof(
  joined(status, " ", name, fc.constantFrom("", "", " - assert 1 - 2")),
  joined(name, " ", status, fc.constantFrom("", " [ 50%]")),
  joined(name, " ... ", fc.oneof(ending, noise)),
  joined(fc.oneof(name, fc.constantFrom("test_a", " test_c")), " ", ending),
  fc.array(fc.oneof(name, status, ending, noise, noise), { maxLength: 6 }).map((parts) => parts.join("")),
)
const lines = (maxLength: number) => fc.array(line, { maxLength, size: "max" }).map((all) => `${all.join("\n")}\n`)
const mostly = (usual: string, ...others: string[]) => fc.constantFrom(...Array<string>(10).fill(usual), ...others)

export const outputs = joined(
  lines(2),
  mostly(`+ : '${START_MARK}'\n`, ""),
  fc.oneof(lines(40), lines(3)),
  mostly(`+ : '${END_MARK}'\n`, "", ">>>>> Tests Timed Out\n"),
  fc.constantFrom("", ">>>>> Test Exit Code: 0\n", ">>>>> Test Exit Code: 1\n"),
)

export const testLists = fc.record({
  failToPass: fc.uniqueArray(name, { minLength: 1, maxLength: 2 }),
  passToPass: fc.uniqueArray(name, { maxLength: 2 }),
})
