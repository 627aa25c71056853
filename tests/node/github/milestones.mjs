// Milestones. A request names one by its number, never by its id.

import { created, inState, invalid, notFound, ok, page, requireText, requireWrite, sorted } from "./replies.mjs";
import { issueCounts, milestoneJson } from "./shapes.mjs";
import { newId, now, wholeSeconds } from "./state.mjs";

export const findMilestone = (repository, number) =>
  repository.milestones.find((milestone) => milestone.number === Number(number));

function edit(milestone, { title = milestone.title, description, state, due_on }) {
  requireText("Milestone", "title", title);
  if (milestone.repository.milestones.some((other) => other !== milestone && other.title === title)) {
    invalid("Milestone", "title", "already_exists");
  }
  if (due_on && Number.isNaN(Date.parse(due_on))) invalid("Milestone", "due_on");
  Object.assign(milestone, { title, updatedAt: now() });
  if (description !== undefined) milestone.description = description;
  if (due_on !== undefined) milestone.dueOn = due_on && wholeSeconds(due_on);
  if (state && state !== milestone.state) {
    Object.assign(milestone, { state, closedAt: state === "closed" ? now() : null });
  }
}

function completeness(milestone) {
  const { open_issues, closed_issues } = issueCounts(milestone);
  return closed_issues / (open_issues + closed_issues || 1);
}

export const milestones = {
  "issues/list-milestones"(call) {
    const { state, sort, direction = "asc" } = call.query;
    const key = sort === "completeness" ? completeness : ({ dueOn }) => dueOn ?? "";
    return page(call, sorted(inState(call.repository.milestones, state), key, direction), milestoneJson);
  },

  "issues/create-milestone"({ repository, login, body }) {
    requireWrite(login);
    const blank = { state: "open", description: null, dueOn: null, closedAt: null };
    const milestone = { ...blank, repository, id: newId(), author: login, createdAt: now() };
    edit(milestone, body);
    milestone.number = ++repository.lastMilestone;
    repository.milestones.push(milestone);
    return created(milestoneJson(milestone));
  },

  "issues/update-milestone"({ repository, login, params, body }) {
    requireWrite(login);
    const milestone = findMilestone(repository, params.milestone_number) ?? notFound();
    edit(milestone, body);
    return ok(milestoneJson(milestone));
  },

  "issues/delete-milestone"({ repository, login, params }) {
    requireWrite(login);
    const milestone = findMilestone(repository, params.milestone_number) ?? notFound();
    repository.milestones = repository.milestones.filter((other) => other !== milestone);
    for (const issue of repository.issues) if (issue.milestone === milestone) issue.milestone = null;
    return { status: 204 };
  },
};
