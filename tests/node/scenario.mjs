// What the scripts that tests/suite/transport runs have to work with: the pinned packages, and a live server.

import assert from "node:assert/strict";
import { createRequire } from "node:module";

// The packages are installed under .tools/, where a plain import from this folder would not find them.
export const require = createRequire(`${process.env.FLIGHTDECK_TEST_NODE_MODULES}/`);

export const url = `${process.env.FLIGHTDECK_URL}/graphql`;
export const socketUrl = url.replace(/^http/, "ws");
export const token = process.env.FLIGHTDECK_TOKEN;

const CREATE_FLIGHT = `mutation($input: CreateFlightInput!) {
  createFlight(input: $input) { position flight { id } }
}`;

export function newFlight(title) {
  return { query: CREATE_FLIGHT, variables: { input: { title, objective: title, projectPath: process.cwd() } } };
}

/** Runs an operation over plain HTTP, and returns its data. */
export async function post(request) {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const { data, errors } = await (await fetch(url, { method: "POST", headers, body: JSON.stringify(request) })).json();
  assert.equal(errors, undefined);
  return data;
}

export async function createFlight(title) {
  return (await post(newFlight(title))).createFlight;
}

export function assertExplained(error, code) {
  assert.equal(error.extensions.code, code, error.message);
  assert.notEqual(error.extensions.hint, "");
  assert.equal(error.message, `${error.extensions.cause}\nhint: ${error.extensions.hint}`);
}

/** Runs the scenario that the first argument names. Only one that reaches its end prints "passed". */
export async function run(scenarios) {
  const [name, ...parameters] = process.argv.slice(2);
  await scenarios[name](...parameters);
  process.stdout.write("passed\n", () => process.exit(0));
}
