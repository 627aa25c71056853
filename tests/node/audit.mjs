// The graphql-http project's audit of the GraphQL over HTTP specification.

import assert from "node:assert/strict";

import { require, run, token, url } from "./scenario.mjs";

const { auditServer } = require("graphql-http");

const fetchFn = (target, options = {}) =>
  fetch(target, { ...options, headers: { ...options.headers, authorization: `Bearer ${token}` } });

await run({
  async everyCheckPasses() {
    const results = await auditServer({ url, fetchFn });
    const failures = results.filter(({ status }) => status !== "ok").map(({ name, reason }) => `${name}: ${reason}`);
    assert.deepEqual(failures, []);
    const ran = ["MUST", "SHOULD", "MAY"].map((level) => results.filter(({ name }) => name.startsWith(level)).length);
    assert.deepEqual(ran, [13, 23, 25]);
  },
});
