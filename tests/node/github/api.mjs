// The way of a REST request: checks, faults, the token, redirects, its handler, and the headers of every reply.

import { createHash } from "node:crypto";

import { checks } from "./checks.mjs";
import { bodyViolations, headerViolations, parameterViolations, replyViolations } from "./contract.mjs";
import { takeFault } from "./control.mjs";
import { findOperation, schemaOf } from "./description.mjs";
import { fill } from "./filler.mjs";
import { issues } from "./issues.mjs";
import { labels } from "./labels.mjs";
import { followBranches, merging } from "./merging.mjs";
import { milestones } from "./milestones.mjs";
import { pulls } from "./pulls.mjs";
import { failure, notFound, redirect, Refusal, refuse } from "./replies.mjs";
import { repositories } from "./repositories.mjs";
import { reviews } from "./reviews.mjs";
import { findRepository, loginOf, OWNER, sameName, site } from "./state.mjs";

// By the id of the operation in the description.
const handlers = { ...repositories, ...issues, ...labels, ...milestones, ...pulls, ...merging, ...reviews, ...checks };

/** Redirects and links name a repository by its id, a form that the description leaves out. */
function describedPath(path) {
  return path.replace(/^\/repositories\/(\d+)/, (_, id) => {
    const repository = site.repositories.find((candidate) => candidate.id === Number(id));
    return `/repos/${OWNER}/${repository?.name ?? id}`;
  });
}

/** Adds the operation, its parameters and the parsed body to a request, and reports what is wrong with them. */
function examine(request, report) {
  const path = describedPath(request.url.pathname);
  const { operation, params } = findOperation(request.method, path);
  const call = { ...request, path, operation, params, query: Object.fromEntries(request.url.searchParams) };
  report(headerViolations(request.headers));
  try {
    call.body = request.bytes.length ? JSON.parse(request.bytes) : undefined;
  } catch {
    call.malformed = true;
    report(["the body is not JSON"]);
  }
  if (!operation) {
    report(["the description has no such operation"]);
    return call;
  }
  if (!handlers[operation.operationId]) report([`the stand-in does not serve ${operation.operationId}`]);
  report(parameterViolations(operation, "path", Object.entries(params)));
  report(parameterViolations(operation, "query", request.url.searchParams));
  if (!call.malformed) report(bodyViolations(operation, call.body));
  return call;
}

function handle(call) {
  const login = loginOf(/^Bearer (.*)$/i.exec(call.headers.authorization)?.[1]) ?? refuse(401, "Bad credentials");
  const handler = handlers[call.operation?.operationId] ?? notFound();
  const repository = findRepository(call.params.owner, call.params.repo) ?? notFound();
  const rest = call.path.replace(/^\/repos\/[^/]+\/[^/]+/, "") + call.url.search;
  const urlById = `${site.url}/repositories/${repository.id}${rest}`;
  if (!sameName(call.params.repo, repository.name)) return redirect(call.method === "GET" ? 301 : 307, urlById);
  if (call.malformed) refuse(400, "Problems parsing JSON");
  followBranches(repository);
  const reply = handler({ ...call, body: call.body ?? {}, login, repository, rest, urlById });
  return { ...reply, body: fill(schemaOf(call.operation.responses[reply.status]), reply.body) };
}

function attempt(call, report) {
  try {
    return handle(call);
  } catch (error) {
    if (error instanceof Refusal) return error.reply;
    report([`the stand-in failed: ${error.stack}`]);
    return failure(500, "Server Error");
  }
}

function conditional(request, reply) {
  if (request.method !== "GET" || reply.status !== 200) return reply;
  // The links are left out: a full page keeps its tag when a later one changes.
  const tag = `"${createHash("sha256").update(JSON.stringify(reply.body)).digest("hex")}"`;
  const headers = { ...reply.headers, etag: `W/${tag}` };
  return request.headers["if-none-match"]?.includes(tag) ? { status: 304, headers } : { ...reply, headers };
}

const rateReset = Math.floor(Date.now() / 1000) + 3600;

/** Only reports: a fault is the way to be limited. */
function rateHeaders() {
  if (!site.rateHeaders) return {};
  const used = Math.min(site.requests.filter(({ status }) => status !== 304).length, 4999);
  const values = { limit: 5000, remaining: 5000 - used, used, reset: rateReset, resource: "core" };
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [`x-ratelimit-${name}`, value]));
}

export function serveApi(request) {
  const { method, url, at } = request;
  const report = (problems) => {
    for (const problem of problems) site.violations.push(`${method} ${url.pathname}${url.search}: ${problem}`);
  };
  const checked = (reply) => {
    if (call.operation) report(replyViolations(call.operation, reply));
    return reply;
  };
  const call = examine(request, report);
  const fault = takeFault(request);
  const served = !fault || fault.applied ? checked(attempt(call, report)) : undefined;
  const reply = fault ? checked(fault.reply) : conditional(request, served);
  site.requests.push({ method, path: url.pathname, query: url.search.slice(1), status: reply.status, at });
  return { ...reply, headers: { ...rateHeaders(), ...reply.headers } };
}
