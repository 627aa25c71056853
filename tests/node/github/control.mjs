// /_control, through which a test steers and inspects the stand-in. It needs no token.
//
// GET gives `{violations, requests: [{method, path, query, status, at}]}`. POST takes an object with any of the keys
// of `orders`.

import { failure, ok } from "./replies.mjs";
import { createRepository, findRepository, liveIssues, newId, now, OWNER, ROLES, site } from "./state.mjs";

function issueNumbered(number) {
  const issue = liveIssues(site.repositories[0]).find((candidate) => candidate.number === number && !candidate.pull);
  if (!issue) throw new Error(`there is no issue ${number}`);
  return issue;
}

function known(login) {
  if (!ROLES.has(login)) throw new Error(`there is no user ${login}`);
  return login;
}

const orders = {
  /** Caps `per_page`. */
  pageSize: (size) => (site.pageSize = size),

  /** Whether replies carry x-ratelimit-* headers. */
  rateHeaders: (on) => (site.rateHeaders = on),

  /** Whether a pull request may be a draft. */
  drafts: (on) => (site.drafts = on),

  /** Turns a user's token off, for git too. */
  revoke: (login) => site.revoked.add(known(login)),

  restore: (login) => site.revoked.delete(known(login)),

  /**
   * Queues a reply for the next `times` requests that match. `path` is a regular expression, tried with and without
   * the query. With `applied`, the request takes effect first, as when only its reply is lost.
   */
  fault({ method, path = "", times = 1, status = 500, headers = {}, message = "Injected fault", applied = false }) {
    const lowered = Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]);
    const reply = { ...failure(status, message), headers: Object.fromEntries(lowered) };
    site.faults.push({ method, pattern: new RegExp(path), times, applied, reply });
  },

  /** Takes a pull request out of draft, which GitHub offers only through GraphQL. */
  markReady: (number) => (site.repositories[0].issues.find((issue) => issue.number === number).pull.draft = false),

  deleteIssue: (number) => (issueNumbered(number).deleted = true),

  /** Moves an issue and its comments to acme/other. */
  transferIssue(number) {
    const issue = issueNumbered(number);
    const repository = findRepository(OWNER, "other") ?? createRepository("other");
    const place = { repository, id: newId(), number: repository.issues.length + 1 };
    issue.movedTo = { ...issue, ...place, labels: [], milestone: null, updatedAt: now() };
    repository.issues.push(issue.movedTo);
  },
};

/** Spends one use of the oldest fault that matches. */
export function takeFault({ method, url }) {
  const matches = ({ pattern }) => pattern.test(url.pathname) || pattern.test(url.pathname + url.search);
  const fault = site.faults.find((next) => next.times > 0 && (next.method ?? method) === method && matches(next));
  if (fault) fault.times -= 1;
  return fault;
}

export function serveControl({ method, bytes }) {
  if (method === "GET") return ok({ violations: site.violations, requests: site.requests });
  try {
    for (const [name, value] of Object.entries(JSON.parse(bytes))) {
      if (!Object.hasOwn(orders, name)) throw new Error(`${name} is not one of ${Object.keys(orders).join(", ")}`);
      orders[name](value);
    }
    return ok({});
  } catch (error) {
    return { status: 400, body: { message: error.message } };
  }
}
