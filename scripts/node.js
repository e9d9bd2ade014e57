// `node scripts/node.js <args>` is `node <args>` on a Node that is new enough. npm 10 does not link the one it installs.
import { handOver } from "../bin/modern-node.js"

handOver(process.argv.slice(2))
