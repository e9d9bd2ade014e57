export { contains } from "./contains.ts"
export { reference, rubric } from "./graded.ts"
export { exact, pattern } from "./matching.ts"
export { numeric } from "./numeric.ts"
