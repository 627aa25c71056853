// What the stand-in holds: its users, its repositories, and the settings that a test has changed.

import { join } from "node:path";

import { Git } from "./git.mjs";

export const OWNER = "acme";

/** The token of each user is `token-of-LOGIN`. */
export const ROLES = new Map([["owner", "admin"], ["bot", "write"], ["visitor", "read"]]);

export const site = {
  url: null,
  directory: null,
  repositories: [],
  revoked: new Set(),
  pageSize: 100,
  rateHeaders: false,
  drafts: true,
  faults: [],
  requests: [],
  violations: [],
};

// Ids lie past 32 bits, as GitHub's do, and so never equal a number.
let lastId = 5_000_000_000;

export const newId = () => ++lastId;

export const wholeSeconds = (time) => new Date(time).toISOString().replace(/\.\d+Z$/, "Z");

export const now = () => wholeSeconds(Date.now());

export const sameName = (one, other) => one.toLowerCase() === other.toLowerCase();

export const canWrite = (login) => ROLES.get(login) !== "read";

export function loginOf(token) {
  return [...ROLES.keys()].find((login) => token === `token-of-${login}` && !site.revoked.has(login));
}

export function createRepository(name) {
  const id = newId();
  const repository = {
    id,
    name,
    formerNames: [],
    defaultBranch: "main",
    git: new Git(join(site.directory, `${id}.git`), "main"),
    // Pull requests are here too, with a `pull`. Nothing is removed, so an issue's place gives its number.
    issues: [],
    labels: [],
    milestones: [],
    lastMilestone: 0,
    statuses: [],
    checkRuns: [],
  };
  site.repositories.push(repository);
  return repository;
}

/** Finds a repository by its name, or by one that it had. */
export function findRepository(owner, name) {
  if (!sameName(owner, OWNER)) return undefined;
  return (
    site.repositories.find((repository) => sameName(repository.name, name)) ??
    site.repositories.find((repository) => repository.formerNames.some((former) => sameName(former, name)))
  );
}

export const liveIssues = (repository) => repository.issues.filter((issue) => !issue.deleted && !issue.movedTo);
