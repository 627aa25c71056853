// How the things that several endpoints return look in JSON. filler.mjs adds the fields that are left out here.

import { canWrite, liveIssues, OWNER, ROLES, site } from "./state.mjs";

export const apiUrl = (repository) => `${site.url}/repos/${OWNER}/${repository.name}`;

export const webUrl = (repository) => `${site.url}/${OWNER}/${repository.name}`;

export const issueWebUrl = (issue) => `${webUrl(issue.repository)}/${issue.pull ? "pull" : "issues"}/${issue.number}`;

export const identity = (kind, id) => ({ id, node_id: `${kind}_${id}` });

export const times = (item) => ({ created_at: item.createdAt, updated_at: item.updatedAt });

export function userJson(login) {
  if (!login) return null;
  return {
    ...identity("U", 100 + [OWNER, ...ROLES.keys()].indexOf(login)),
    login,
    type: login === OWNER ? "Organization" : "User",
    url: `${site.url}/users/${login}`,
    html_url: `${site.url}/${login}`,
  };
}

export function authorship(login) {
  const association = { admin: "MEMBER", write: "COLLABORATOR", read: "NONE" }[ROLES.get(login)];
  return { user: userJson(login), author_association: association };
}

export function permissionsJson(login) {
  const [admin, push] = [ROLES.get(login) === "admin", canWrite(login)];
  return { admin, maintain: admin, push, triage: push, pull: true };
}

export function repositoryJson(repository) {
  return {
    ...identity("R", repository.id),
    name: repository.name,
    full_name: `${OWNER}/${repository.name}`,
    owner: userJson(OWNER),
    private: true,
    has_issues: true,
    default_branch: repository.defaultBranch,
    url: apiUrl(repository),
    html_url: webUrl(repository),
    clone_url: `${webUrl(repository)}.git`,
  };
}

export function labelJson({ repository, id, name, color, description }) {
  const url = `${apiUrl(repository)}/labels/${encodeURIComponent(name)}`;
  return { ...identity("LA", id), url, name, color, description, default: false, archived_at: null, archived_by: null };
}

export function issueCounts(milestone) {
  const issues = liveIssues(milestone.repository).filter((issue) => issue.milestone === milestone);
  const open = issues.filter((issue) => issue.state === "open").length;
  return { open_issues: open, closed_issues: issues.length - open };
}

export function milestoneJson(milestone) {
  if (!milestone) return null;
  const { repository, number, title, description, state } = milestone;
  return {
    ...identity("MI", milestone.id),
    ...times(milestone),
    ...issueCounts(milestone),
    number,
    title,
    description,
    state,
    creator: userJson(milestone.author),
    due_on: milestone.dueOn,
    closed_at: milestone.closedAt,
    url: `${apiUrl(repository)}/milestones/${number}`,
    html_url: `${webUrl(repository)}/milestone/${number}`,
  };
}

/** What an issue and a pull request both have. */
export function threadJson(issue) {
  return {
    ...times(issue),
    ...authorship(issue.author),
    number: issue.number,
    title: issue.title,
    body: issue.body,
    state: issue.state,
    labels: issue.labels.map(labelJson),
    milestone: milestoneJson(issue.milestone),
    assignees: [],
    closed_at: issue.closedAt,
    html_url: issueWebUrl(issue),
    comments_url: `${apiUrl(issue.repository)}/issues/${issue.number}/comments`,
  };
}

export function issueJson(issue) {
  const { repository, number, pull } = issue;
  const pullLinks = { url: `${apiUrl(repository)}/pulls/${number}`, html_url: issueWebUrl(issue) };
  return {
    ...identity("I", issue.id),
    ...threadJson(issue),
    ...(pull && { draft: pull.draft, pull_request: { ...pullLinks, merged_at: pull.mergedAt } }),
    state_reason: issue.stateReason,
    closed_by: userJson(issue.closedBy),
    comments: issue.comments.length,
    url: `${apiUrl(repository)}/issues/${number}`,
    repository_url: apiUrl(repository),
  };
}
