/** The sections of a report, in order. The outline, the CSV files, the terminal and the findings' links come from here. */
import type { Section } from "../model/blocks.ts"
import { ablationsSection } from "./ablations/section.ts"
import { costsSection } from "./costs/section.ts"
import { judgesSection, validitySection } from "./judges/section.ts"
import { learningSection } from "./learning/section.ts"
import { aggregatesSection, matrixSection, spreadsSection } from "./matrix/section.ts"
import { skillUseSection } from "./skill-use/section.ts"
import { strategiesSection } from "./strategies/section.ts"

export const SECTIONS: ReadonlyArray<Section> = [
  ablationsSection,
  strategiesSection,
  matrixSection,
  validitySection,
  aggregatesSection,
  skillUseSection,
  learningSection,
  spreadsSection,
  judgesSection,
  costsSection,
]
