// A repository's labels, and the record of which were put on an issue or taken off it.

import { created, invalid, limitLength, page, requireText, requireWrite, sorted } from "./replies.mjs";
import { labelJson } from "./shapes.mjs";
import { newId, now, sameName } from "./state.mjs";

const findLabel = (repository, name) => repository.labels.find((label) => sameName(label.name, name));

function checkName(name) {
  requireText("Label", "name", name);
  limitLength("Label", "name", name, 50);
}

function createLabel(repository, { name, color = "ededed", description = null }) {
  const label = { repository, id: newId(), name, color, description };
  repository.labels.push(label);
  return label;
}

/** Takes names, bare or in objects, and creates the labels that do not exist. */
export function labelsNamed(repository, entries) {
  const names = entries.map((entry) => (typeof entry === "string" ? entry : entry?.name));
  names.forEach(checkName);
  return names.map((name) => findLabel(repository, name) ?? createLabel(repository, { name }));
}

export function setLabels(issue, wanted, actor) {
  const next = [...new Set(wanted)];
  const record = (event, { name, color }) => {
    issue.updatedAt = now();
    issue.events.push({ id: newId(), event, actor, label: { name, color }, createdAt: issue.updatedAt });
  };
  for (const label of issue.labels) if (!next.includes(label)) record("unlabeled", label);
  for (const label of next) if (!issue.labels.includes(label)) record("labeled", label);
  issue.labels = next;
}

export const labels = {
  "issues/list-labels-for-repo"(call) {
    return page(call, sorted(call.repository.labels, ({ name }) => name.toLowerCase(), "asc"), labelJson);
  },

  "issues/create-label"({ repository, login, body }) {
    requireWrite(login);
    checkName(body.name);
    limitLength("Label", "description", body.description, 100);
    if (body.color !== undefined && !/^[0-9a-f]{6}$/i.test(body.color)) invalid("Label", "color");
    if (findLabel(repository, body.name)) invalid("Label", "name", "already_exists");
    return created(labelJson(createLabel(repository, body)));
  },
};
