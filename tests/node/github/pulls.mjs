// Opening, reading and editing pull requests. Both branches are always in the one repository.

import { created, inState, invalid, notFound, ok, page, sorted } from "./replies.mjs";
import { apiUrl, identity, repositoryJson, threadJson, userJson } from "./shapes.mjs";
import { newId, now, OWNER, sameName, site } from "./state.mjs";
import { editThread, openThread, SORT_KEYS } from "./threads.mjs";

export const pullsOf = (repository) => repository.issues.filter((issue) => issue.pull);

/** The issue that carries the pull request in a call's path. */
export function pullOf({ repository, params }) {
  return pullsOf(repository).find(({ number }) => number === Number(params.pull_number)) ?? notFound();
}

/** The ref keeps the commit fetchable after its branch is gone. */
export function setHead(issue, sha) {
  issue.repository.git.run("update-ref", `refs/pull/${issue.number}/head`, sha);
  issue.pull.headSha = sha;
  issue.updatedAt = now();
}

function summaryJson(issue) {
  const { repository, number, pull } = issue;
  const repo = repositoryJson(repository);
  const branch = (ref, sha) => ({ label: `${OWNER}:${ref}`, ref, sha, user: userJson(OWNER), repo });
  return {
    ...identity("PR", pull.id),
    ...threadJson(issue),
    head: branch(pull.head, pull.headSha),
    base: branch(pull.base, pull.baseSha),
    draft: pull.draft,
    merged_at: pull.mergedAt,
    merge_commit_sha: pull.mergeCommit,
    url: `${apiUrl(repository)}/pulls/${number}`,
    issue_url: `${apiUrl(repository)}/issues/${number}`,
  };
}

/** In a list, and only there, the description lets no label have a null description. */
function listedJson(issue) {
  const summary = summaryJson(issue);
  return { ...summary, labels: summary.labels.map((label) => ({ ...label, description: label.description ?? "" })) };
}

function pullJson(issue) {
  const { repository: { git }, pull } = issue;
  const mergeable = issue.state === "open" ? git.mergedTree(pull.baseSha, pull.headSha) !== undefined : null;
  return {
    ...summaryJson(issue),
    merged: pull.mergedAt !== null,
    merged_by: userJson(pull.mergedBy),
    mergeable,
    mergeable_state: { true: pull.draft ? "draft" : "clean", false: "dirty", null: "unknown" }[mergeable],
    comments: issue.comments.length,
  };
}

const reject = (message) => invalid("PullRequest", undefined, "custom", message);

/** Returns the commits of two branches, if a pull request other than `itself` may be open between them. */
function checkBranches(repository, { head, base }, itself) {
  const branches = repository.git.branches();
  const baseSha = branches.get(base) ?? invalid("PullRequest", "base");
  const headSha = branches.get(head) ?? invalid("PullRequest", "head");
  const isTwin = (other) => other !== itself && other.pull.head === head && other.pull.base === base;
  if (inState(pullsOf(repository)).some(isTwin)) reject(`A pull request already exists for ${OWNER}:${head}.`);
  if (!repository.git.ask("merge-base", baseSha, headSha)) {
    reject(`The ${head} branch has no history in common with ${base}`);
  }
  if (repository.git.contains(baseSha, headSha)) reject(`No commits between ${base} and ${head}`);
  return { baseSha, headSha };
}

/** A filter without its `owner:` is ignored, so that a client which forgets it gets every pull request. */
function hasHead({ pull }, filter = "") {
  const [owner, branch] = filter.split(":");
  return branch === undefined || (sameName(owner, OWNER) && branch === pull.head);
}

export const pulls = {
  "pulls/list"(call) {
    const { state, head, base, sort = "created", direction = sort === "created" ? "desc" : "asc" } = call.query;
    const found = inState(pullsOf(call.repository), state)
      .filter((issue) => hasHead(issue, head) && (!base || issue.pull.base === base));
    const key = SORT_KEYS[sort === "popularity" ? "comments" : sort] ?? SORT_KEYS.created;
    return page(call, sorted(found, key, direction), listedJson);
  },

  "pulls/create"({ repository, login, body: { title, body, head, base, draft = false } }) {
    const branches = { head: head?.replace(new RegExp(`^${OWNER}:`, "i"), ""), base };
    const commits = checkBranches(repository, branches);
    if (draft && !site.drafts) reject("Draft pull requests are not supported in this repository");
    const pull = { id: newId(), ...branches, ...commits, draft, mergedAt: null, mergeCommit: null, reviews: [] };
    const issue = openThread(repository, login, { title, body }, pull);
    setHead(issue, commits.headSha);
    return created(pullJson(issue));
  },

  "pulls/get": (call) => ok(pullJson(pullOf(call))),

  "pulls/update"(call) {
    const issue = pullOf(call);
    const { title, body, state = issue.state, base = issue.pull.base } = call.body;
    if (state === "closed" && base !== issue.pull.base) reject("Cannot change the base of a closed pull request.");
    const retargeted = state === "open" && (issue.state === "closed" || base !== issue.pull.base);
    const commits = retargeted && checkBranches(call.repository, { head: issue.pull.head, base }, issue);
    editThread(issue, call.login, { title, body, state });
    if (commits) {
      Object.assign(issue.pull, { base, baseSha: commits.baseSha });
      setHead(issue, commits.headSha);
    }
    return ok(pullJson(issue));
  },
};
