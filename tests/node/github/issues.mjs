// The endpoints under /issues. Assignees, issue types and custom fields are accepted and ignored.

import { labelsNamed, setLabels } from "./labels.mjs";
import {
  created, inState, limitLength, notFound, ok, page, redirect, Refusal, refuse, requireText, requireWrite, sorted,
  updatedSince,
} from "./replies.mjs";
import { apiUrl, authorship, identity, issueJson, issueWebUrl, labelJson, times, userJson } from "./shapes.mjs";
import { liveIssues, newId, now, sameName } from "./state.mjs";
import { BODY_LIMIT, editThread, openThread, SORT_KEYS } from "./threads.mjs";

function issueOf({ repository, params, rest }) {
  const issue = repository.issues[params.issue_number - 1] ?? notFound();
  if (issue.deleted) refuse(410, "This issue was deleted");
  if (!issue.movedTo) return issue;
  const { repository: home, number } = issue.movedTo;
  throw new Refusal(redirect(301, apiUrl(home) + rest.replace(/\d+/, number)));
}

function hasMilestone({ milestone }, wanted) {
  if (wanted === "*") return milestone !== null;
  return wanted === "none" ? milestone === null : milestone?.number === Number(wanted);
}

function matches(issue, { labels, milestone, creator }) {
  const hasLabel = (name) => issue.labels.some((label) => sameName(label.name, name.trim()));
  return (
    (!labels || labels.split(",").every(hasLabel)) &&
    (!milestone || hasMilestone(issue, milestone)) &&
    (!creator || sameName(issue.author, creator))
  );
}

function commentJson(issue, comment) {
  return {
    ...identity("IC", comment.id),
    ...times(comment),
    ...authorship(comment.author),
    body: comment.body,
    url: `${apiUrl(issue.repository)}/issues/comments/${comment.id}`,
    issue_url: `${apiUrl(issue.repository)}/issues/${issue.number}`,
    html_url: `${issueWebUrl(issue)}#issuecomment-${comment.id}`,
  };
}

function eventJson({ id, event, actor, label, createdAt }) {
  return { ...identity("LE", id), event, actor: userJson(actor), label, created_at: createdAt };
}

export const issues = {
  "issues/list-for-repo"(call) {
    const { state, since, sort, direction } = call.query;
    const found = inState(liveIssues(call.repository), state).filter((issue) => matches(issue, call.query));
    return page(call, sorted(updatedSince(found, since), SORT_KEYS[sort] ?? SORT_KEYS.created, direction), issueJson);
  },

  "issues/create": ({ repository, login, body }) => created(issueJson(openThread(repository, login, body))),

  "issues/get": (call) => ok(issueJson(issueOf(call))),

  "issues/update"(call) {
    const issue = issueOf(call);
    editThread(issue, call.login, call.body);
    return ok(issueJson(issue));
  },

  "issues/list-comments"(call) {
    const issue = issueOf(call);
    return page(call, updatedSince(issue.comments, call.query.since), (comment) => commentJson(issue, comment));
  },

  "issues/create-comment"(call) {
    const issue = issueOf(call);
    const { body } = call.body;
    requireText("IssueComment", "body", body);
    limitLength("IssueComment", "body", body, BODY_LIMIT);
    const time = now();
    const comment = { id: newId(), author: call.login, body, createdAt: time, updatedAt: time };
    issue.comments.push(comment);
    issue.updatedAt = time;
    return created(commentJson(issue, comment));
  },

  "issues/list-events": (call) => page(call, issueOf(call).events, eventJson),

  "issues/add-labels"(call) {
    const issue = issueOf(call);
    requireWrite(call.login);
    const entries = Array.isArray(call.body) ? call.body : (call.body.labels ?? []);
    setLabels(issue, [...issue.labels, ...labelsNamed(call.repository, entries)], call.login);
    return ok(issue.labels.map(labelJson));
  },
};
