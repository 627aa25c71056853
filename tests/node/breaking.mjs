// Compares two GraphQL schemas, which stdin holds as JSON. Prints what would break a client of the first, and the second
// without its descriptions.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(`${process.env.FLIGHTDECK_TEST_NODE_MODULES}/`);
const { buildSchema, findBreakingChanges, parse, print, visit } = require("graphql");

const { promised, present } = JSON.parse(readFileSync(0, "utf8"));
const breaking = findBreakingChanges(buildSchema(promised), buildSchema(present)).map((change) => change.description);
const bare = print(visit(parse(present), { leave: (node) => ({ ...node, description: undefined }) }));
console.log(JSON.stringify({ breaking, bare }));
