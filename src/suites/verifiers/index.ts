export { contains } from "./contains.ts"
export { reference, rubric } from "./model-graded.ts"
export { exact, pattern } from "./matching.ts"
export { numeric } from "./numeric.ts"
