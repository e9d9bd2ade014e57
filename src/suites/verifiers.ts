export { reference, rubric } from "./graded.ts"
export { contains, exact, pattern } from "./matching.ts"
export { numeric } from "./numeric.ts"
