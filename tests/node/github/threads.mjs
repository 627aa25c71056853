// The rules that issues and pull requests share: numbers, text limits, who may edit, and opening and closing.

import { labelsNamed, setLabels } from "./labels.mjs";
import { findMilestone } from "./milestones.mjs";
import { invalid, limitLength, refuse, requireText } from "./replies.mjs";
import { canWrite, newId, now } from "./state.mjs";

export const BODY_LIMIT = 65_536;

export const SORT_KEYS = {
  created: (issue) => issue.createdAt,
  updated: (issue) => issue.updatedAt,
  comments: (issue) => issue.comments.length,
};

export function setState(issue, state, login, reason) {
  if (state === issue.state) return;
  const closed = state === "closed";
  Object.assign(issue, { state, updatedAt: now(), closedAt: closed ? now() : null, closedBy: closed ? login : null });
  if (!issue.pull) issue.stateReason = closed ? (reason ?? "completed") : "reopened";
}

function milestoneNumbered(repository, number) {
  return number === null ? null : (findMilestone(repository, number) ?? invalid("Issue", "milestone"));
}

/** Makes all of the changes or, with a refusal, none. A reader's labels and milestone are dropped without a word. */
export function editThread(issue, login, fields) {
  const { repository } = issue;
  if (!canWrite(login) && login !== issue.author) refuse(403, "Must have push access to repository");
  const { labels, milestone } = canWrite(login) ? fields : {};
  const changes = {
    title: String(fields.title ?? issue.title),
    body: fields.body === undefined ? issue.body : fields.body || null,
    milestone: milestone === undefined ? issue.milestone : milestoneNumbered(repository, milestone),
  };
  requireText("Issue", "title", changes.title);
  limitLength("Issue", "title", changes.title, 256);
  limitLength("Issue", "body", changes.body, BODY_LIMIT);
  const state = fields.state ?? issue.state;
  if (!["open", "closed"].includes(state) || (state === "open" && issue.pull?.mergedAt)) invalid("Issue", "state");

  if (labels) setLabels(issue, labelsNamed(repository, labels), login);
  if (Object.keys(changes).some((key) => changes[key] !== issue[key])) issue.updatedAt = now();
  Object.assign(issue, changes);
  setState(issue, state, login, fields.state_reason);
}

export function openThread(repository, login, { title, body, labels, milestone }, pull) {
  const issue = {
    repository,
    pull,
    id: newId(),
    number: repository.issues.length + 1,
    author: login,
    title: "",
    body: null,
    state: "open",
    stateReason: null,
    labels: [],
    milestone: null,
    comments: [],
    events: [],
    createdAt: now(),
    closedAt: null,
  };
  editThread(issue, login, { title, body, labels, milestone });
  repository.issues.push(issue);
  return issue;
}
