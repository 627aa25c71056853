// Commit statuses and check runs. Any writer may create a check run here, where GitHub wants the token of an App.

import { created, invalid, limitLength, page, refuse, requireText, requireWrite } from "./replies.mjs";
import { apiUrl, identity, repositoryJson, userJson, webUrl } from "./shapes.mjs";
import { newId, now, wholeSeconds } from "./state.mjs";

function commitOf(repository, ref, status) {
  return repository.git.commitOf(ref) ?? refuse(status, `No commit found for SHA: ${ref}`);
}

/** The newest item for each key. */
const latest = (items, key) => [...new Map(items.map((item) => [key(item), item])).values()];

function statusJson(repository, { id, sha, createdAt, ...fields }) {
  const url = `${apiUrl(repository)}/statuses/${sha}`;
  return { ...identity("SC", id), ...fields, url, created_at: createdAt, updated_at: createdAt };
}

/** With no statuses at all, the state is pending. */
function combinedState(statuses) {
  if (statuses.some(({ state }) => state === "error" || state === "failure")) return "failure";
  return statuses.length > 0 && statuses.every(({ state }) => state === "success") ? "success" : "pending";
}

function checkRunJson(repository, run) {
  const url = `${apiUrl(repository)}/check-runs/${run.id}`;
  return { ...identity("CR", run.id), ...run, url, html_url: `${webUrl(repository)}/runs/${run.id}` };
}

export const checks = {
  "repos/create-commit-status"({ repository, login, params, body }) {
    requireWrite(login);
    const { state, context = "default", description = null, target_url = null } = body;
    const sha = commitOf(repository, params.sha, 422);
    if (!["error", "failure", "pending", "success"].includes(state)) invalid("Status", "state");
    limitLength("Status", "description", description, 140);
    if (/[\u{10000}-\u{10ffff}]/u.test(description ?? "")) invalid("Status", "description");
    const status = { id: newId(), sha, state, context, description, target_url, createdAt: now() };
    repository.statuses.push(status);
    return created({ ...statusJson(repository, status), creator: userJson(login) });
  },

  "repos/get-combined-status-for-ref"(call) {
    const { repository } = call;
    const sha = commitOf(repository, call.params.ref, 404);
    const all = latest(repository.statuses.filter((one) => one.sha === sha), ({ context }) => context.toLowerCase());
    const summary = { sha, state: combinedState(all), total_count: all.length, repository: repositoryJson(repository) };
    return page(call, all, (status) => statusJson(repository, status), (statuses) => ({ ...summary, statuses }));
  },

  "checks/create"({ repository, login, body }) {
    requireWrite(login);
    const { name, conclusion = null, details_url = null, external_id = null, output = {} } = body;
    requireText("CheckRun", "name", name);
    if (!conclusion && (body.status === "completed" || body.completed_at)) {
      invalid("CheckRun", "conclusion", "missing_field");
    }
    const run = {
      ...{ name, conclusion, details_url, external_id },
      id: newId(),
      head_sha: commitOf(repository, body.head_sha, 422),
      status: conclusion ? "completed" : (body.status ?? "queued"),
      started_at: wholeSeconds(body.started_at ?? now()),
      completed_at: conclusion && wholeSeconds(body.completed_at ?? now()),
      output: { title: output.title, summary: output.summary, text: output.text },
    };
    repository.checkRuns.push(run);
    return created(checkRunJson(repository, run));
  },

  /** Each check run stands for the workflow run that made it. */
  "actions/list-workflow-runs-for-repo"(call) {
    const runs = call.repository.checkRuns.filter((run) => run.head_sha === (call.query.head_sha ?? run.head_sha));
    const runJson = ({ id, name, head_sha, status, conclusion }) => {
      return { id, name, head_sha, status, conclusion, html_url: `${webUrl(call.repository)}/actions/runs/${id}` };
    };
    return page(call, runs, runJson, (workflow_runs) => ({ total_count: runs.length, workflow_runs }));
  },

  "checks/list-for-ref"(call) {
    const { repository, query: { check_name, status, filter } } = call;
    const sha = commitOf(repository, call.params.ref, 422);
    const all = repository.checkRuns.filter((run) => run.head_sha === sha);
    const runs = (filter === "all" ? all : latest(all, ({ name }) => name))
      .filter((run) => run.name === (check_name ?? run.name) && run.status === (status ?? run.status))
      .sort((one, other) => other.id - one.id);
    const wrap = (check_runs) => ({ total_count: runs.length, check_runs });
    return page(call, runs, (run) => checkRunJson(repository, run), wrap);
  },
};
