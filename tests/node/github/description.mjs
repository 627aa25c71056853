// GitHub's OpenAPI description: finds the operation of a request, and checks values against its schemas.

import { createRequire } from "node:module";
import { unescape } from "node:querystring";

// The packages are installed under .tools/, where a plain import from this folder would not find them.
const require = createRequire(`${process.env.FLIGHTDECK_TEST_NODE_MODULES}/`);
const description = require("@octokit/openapi/generated/api.github.com.json");
const Ajv = require("ajv");

const ajv = new Ajv({ strict: false, meta: false, logger: false, inlineRefs: false, code: { optimize: false } });
require("ajv-formats")(ajv, { keywords: false });

export function dereference(node) {
  if (!node?.$ref) return node;
  return dereference(node.$ref.split("/").slice(1).reduce((parent, key) => parent[key], description));
}

/** The JSON schema of a request body or a response, if it has one. */
export const schemaOf = (message) => dereference(message)?.content?.["application/json"]?.schema;

// A ref may hold slashes. Of the templates that match a path, the one with the most fixed text is meant.
const fixedLength = (template) => template.replace(/\{.*?\}/g, "").length;
const routes = Object.keys(description.paths)
  .sort((one, other) => fixedLength(other) - fixedLength(one))
  .map((template) => ({
    template,
    names: [...template.matchAll(/\{(.*?)\}/g)].map((match) => match[1]),
    pattern: new RegExp(`^${template.replace("{ref}", "(.+)").replace(/\{.*?\}/g, "([^/]+)")}$`),
  }));

export function findOperation(method, path) {
  for (const { template, names, pattern } of routes) {
    const operation = description.paths[template][method.toLowerCase()];
    const match = operation && pattern.exec(path);
    if (!match) continue;
    const params = Object.fromEntries(names.map((name, index) => [name, unescape(match[index + 1])]));
    return { operation, params };
  }
  return {};
}

const registered = new Set();

function register(reference) {
  const name = reference.$ref.split("/").at(-1);
  if (!registered.has(name)) {
    registered.add(name);
    ajv.addSchema(toJsonSchema(dereference(reference)), name);
  }
  return { $ref: name };
}

/** Rewrites OpenAPI's dialect for Ajv, which takes `nullable` only beside a type and does not let it widen an enum. */
function toJsonSchema(original) {
  if (original.$ref) return register(original);
  const { nullable, ...schema } = original;
  for (const key of ["items", "additionalProperties", "not"]) {
    if (typeof schema[key] === "object") schema[key] = toJsonSchema(schema[key]);
  }
  for (const key of ["allOf", "anyOf", "oneOf"]) schema[key] &&= schema[key].map(toJsonSchema);
  schema.properties &&= Object.fromEntries(
    Object.entries(schema.properties).map(([name, property]) => [name, toJsonSchema(property)]),
  );
  return nullable ? { if: { type: "null" }, else: schema } : schema;
}

const validators = new Map();

/** Says what is wrong with a value, or returns nothing. A schema is compiled when it is first needed. */
export function mismatch(schema, value, name) {
  if (!validators.has(schema)) validators.set(schema, ajv.compile(toJsonSchema(schema)));
  const validate = validators.get(schema);
  return validate(value) ? undefined : ajv.errorsText(validate.errors, { dataVar: name });
}
