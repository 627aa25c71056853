// Completes a reply with the fields that its schema requires and the stand-in does not model.

import { dereference } from "./description.mjs";

const STRINGS = { uri: "https://example.test/", "date-time": "2020-01-01T00:00:00Z", email: "someone@example.test" };

function placeholder(reference) {
  const schema = dereference(reference);
  if (schema.nullable) return null;
  if (schema.enum) return schema.enum[0];
  const blanks = { string: STRINGS[schema.format] ?? "", integer: 0, number: 0, boolean: false, array: [] };
  return blanks[schema.type] ?? fill(schema, {});
}

/** Adds what is missing, at every depth. A value that is present is never changed. */
export function fill(reference, value) {
  const schema = dereference(reference);
  if (!schema || value === null || typeof value !== "object") return value;
  if (Array.isArray(value)) return value.map((item) => fill(schema.items, item));
  const alternative = (schema.oneOf ?? schema.anyOf ?? []).map(dereference).find(({ type }) => type === "object");
  const filled = [...(schema.allOf ?? []), alternative].reduce((result, part) => fill(part, result), { ...value });
  for (const [name, property] of Object.entries(schema.properties ?? {})) {
    if (filled[name] !== undefined) filled[name] = fill(property, filled[name]);
    else if (schema.required?.includes(name)) filled[name] = placeholder(property);
  }
  return filled;
}
