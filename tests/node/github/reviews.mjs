// Reviews of a pull request, and their inline comments. A comment's path must be in the diff; its line is not checked.

import { pullOf } from "./pulls.mjs";
import { ok, page, refuse, sorted, updatedSince } from "./replies.mjs";
import { apiUrl, authorship, identity, issueWebUrl, times } from "./shapes.mjs";
import { newId, now } from "./state.mjs";
import { BODY_LIMIT } from "./threads.mjs";

const STATES = { APPROVE: "APPROVED", REQUEST_CHANGES: "CHANGES_REQUESTED", COMMENT: "COMMENTED" };

const reject = (message) => refuse(422, "Unprocessable Entity", [message]);

const pullUrl = (issue) => `${apiUrl(issue.repository)}/pulls/${issue.number}`;

/** A review without an event is pending, and only its author sees it. */
function visibleReviews(issue, login) {
  return issue.pull.reviews.filter(({ state, author }) => state !== "PENDING" || author === login);
}

function reviewJson(issue, review) {
  return {
    ...identity("PRR", review.id),
    ...authorship(review.author),
    body: review.body,
    state: review.state,
    commit_id: review.commit,
    submitted_at: review.state === "PENDING" ? undefined : review.createdAt,
    html_url: `${issueWebUrl(issue)}#pullrequestreview-${review.id}`,
    pull_request_url: pullUrl(issue),
  };
}

function commentJson(issue, { review, id, path, body, position, line, side = "RIGHT", start_line = null }) {
  return {
    ...identity("PRRC", id),
    ...times(review),
    ...authorship(review.author),
    ...{ path, body, position, line, side, start_line },
    pull_request_review_id: review.id,
    original_position: position,
    original_line: line,
    commit_id: review.commit,
    original_commit_id: review.commit,
    url: `${apiUrl(issue.repository)}/pulls/comments/${id}`,
    html_url: `${issueWebUrl(issue)}#discussion_r${id}`,
    pull_request_url: pullUrl(issue),
  };
}

export const reviews = {
  "pulls/list-reviews"(call) {
    const issue = pullOf(call);
    return page(call, visibleReviews(issue, call.login), (review) => reviewJson(issue, review));
  },

  "pulls/create-review"(call) {
    const { repository: { git }, login } = call;
    const issue = pullOf(call);
    const { event, body = "", comments = [], commit_id = issue.pull.headSha } = call.body;
    const state = event === undefined ? "PENDING" : (STATES[event] ?? reject(`${event} is not a review event`));
    if (login === issue.author && event === "APPROVE") reject("Can not approve your own pull request");
    if (login === issue.author && event === "REQUEST_CHANGES") {
      reject("Can not request changes on your own pull request");
    }
    if (event && event !== "APPROVE" && !body && comments.length === 0) reject("Body can't be blank");
    if ([...body].length > BODY_LIMIT) reject(`Body is too long (maximum is ${BODY_LIMIT} characters)`);
    const commit = git.commitOf(commit_id) ?? reject("The commit is not part of the pull request");
    const paths = git.changedPaths(issue.pull.baseSha, commit);
    if (comments.some(({ path }) => !paths.includes(path))) reject("Path could not be resolved");

    const time = now();
    const review = { id: newId(), author: login, state, body, commit, createdAt: time, updatedAt: time };
    review.comments = comments.map((comment) => ({ ...comment, review, id: newId(), updatedAt: time }));
    issue.pull.reviews.push(review);
    if (event) issue.updatedAt = time;
    return ok(reviewJson(issue, review));
  },

  "pulls/list-review-comments"(call) {
    const issue = pullOf(call);
    const { since, sort, direction = "asc" } = call.query;
    const comments = updatedSince(visibleReviews(issue, call.login).flatMap((review) => review.comments), since);
    const ordered = sorted(comments, ({ id }) => id, sort ? direction : "asc");
    return page(call, ordered, (comment) => commentJson(issue, comment));
  },
};
