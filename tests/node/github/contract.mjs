// Lists the ways in which a request or a reply departs from GitHub's description.

import { dereference, mismatch, schemaOf } from "./description.mjs";

// Any operation can be redirected, cached, refused or limited, though few of them say so.
const UNIVERSAL_STATUSES = [301, 304, 307, 401, 403, 429];

export function* headerViolations(headers) {
  if (!headers["user-agent"]) yield "User-Agent is missing";
  if (headers.accept !== "application/vnd.github+json") yield `Accept is ${headers.accept ?? "missing"}`;
  if (!headers["x-github-api-version"]) yield "X-GitHub-Api-Version is missing";
  if ("if-match" in headers) yield "If-Match is sent, but GitHub has no conditional writes";
}

function typed(schema, text) {
  const { type } = dereference(schema);
  if (type === "integer" && /^-?\d+$/.test(text)) return Number(text);
  if (type === "boolean" && /^(true|false)$/.test(text)) return text === "true";
  return text;
}

export function* parameterViolations(operation, place, entries) {
  const parameters = (operation.parameters ?? []).map(dereference).filter((parameter) => parameter.in === place);
  for (const [name, text] of entries) {
    const schema = parameters.find((parameter) => parameter.name === name)?.schema;
    const label = `${place} parameter ${name}`;
    const problem = schema ? mismatch(schema, typed(schema, text), label) : `${label} is unknown`;
    if (problem) yield problem;
  }
}

function fieldsOf(reference) {
  const { properties = {}, allOf = [], anyOf = [], oneOf = [] } = dereference(reference);
  return [...Object.keys(properties), ...[...allOf, ...anyOf, ...oneOf].flatMap(fieldsOf)];
}

export function* bodyViolations(operation, body) {
  const schema = schemaOf(operation.requestBody);
  if (body === undefined) {
    if (dereference(operation.requestBody)?.required) yield "the body is missing";
    return;
  }
  if (!schema) return yield "the operation takes no body";
  const problem = mismatch(schema, body, "body");
  if (problem) yield problem;
  if (body?.constructor !== Object) return;
  const known = fieldsOf(schema);
  for (const field of Object.keys(body)) {
    if (!known.includes(field)) yield `body field ${field} is unknown`;
  }
}

export function* replyViolations(operation, { status, body }) {
  const response = operation.responses[status];
  if (!response && status < 500 && !UNIVERSAL_STATUSES.includes(status)) {
    yield `the description lists no status ${status} (${body?.message})`;
  }
  const schema = schemaOf(response);
  const problem = schema && mismatch(schema, body, `reply ${status}`);
  if (problem) yield problem;
}
