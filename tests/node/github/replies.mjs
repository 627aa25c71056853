// The forms that a reply takes: a result, one page of a list, a redirect, or a refusal.

import { canWrite, site } from "./state.mjs";

const documentation_url = "https://docs.github.com/rest";

export const ok = (body) => ({ status: 200, body });

export const created = (body) => ({ status: 201, body });

export function failure(status, message, errors) {
  return { status, body: { message, errors, documentation_url, status: String(status) } };
}

export function redirect(status, location) {
  const message = status === 301 ? "Moved Permanently" : "Temporary Redirect";
  return { status, headers: { location }, body: { message, url: location, documentation_url } };
}

/** Ends a handler early with a reply. */
export class Refusal extends Error {
  constructor(reply) {
    super(reply.body.message);
    this.reply = reply;
  }
}

export function refuse(status, message, errors) {
  throw new Refusal(failure(status, message, errors));
}

export const notFound = () => refuse(404, "Not Found");

export function invalid(resource, field, code = "invalid", message = undefined) {
  refuse(422, "Validation Failed", [{ resource, field, code, message }]);
}

export function requireWrite(login) {
  if (!canWrite(login)) refuse(403, "Must have push access to repository");
}

export function requireText(resource, field, text) {
  if (String(text ?? "").trim() === "") invalid(resource, field, "missing_field");
}

export function limitLength(resource, field, text, limit) {
  if ([...String(text ?? "")].length <= limit) return;
  invalid(resource, field, "invalid", `${field} is too long (maximum is ${limit} characters)`);
}

export function inState(items, state = "open") {
  return items.filter((item) => state === "all" || item.state === state);
}

export function updatedSince(items, since) {
  return items.filter((item) => !since || Date.parse(item.updatedAt) >= Date.parse(since));
}

/** Ties keep the order of creation, reversed with the rest. */
export function sorted(items, key, direction) {
  const ascending = items.toSorted((one, other) => (key(one) > key(other)) - (key(one) < key(other)));
  return direction === "asc" ? ascending : ascending.reverse();
}

const positive = (text, otherwise) => (/^[1-9]\d*$/.test(text) ? Number(text) : otherwise);

/** `wrap` puts the page in an object, for the lists that are not bare arrays. */
export function page({ query, urlById }, items, shape, wrap = (list) => list) {
  const size = Math.min(positive(query.per_page, 30), site.pageSize, 100);
  const number = positive(query.page, 1);
  const last = Math.ceil(items.length / size);
  const links = [
    ...(number > 1 ? [["prev", number - 1], ["first", 1]] : []),
    ...(number < last ? [["next", number + 1], ["last", last]] : []),
  ].map(([relation, target]) => {
    const url = new URL(urlById);
    url.searchParams.set("page", target);
    return `<${url}>; rel="${relation}"`;
  });
  const list = items.slice((number - 1) * size, number * size).map((item) => shape(item));
  return { status: 200, headers: links.length ? { link: links.join(", ") } : {}, body: wrap(list) };
}
