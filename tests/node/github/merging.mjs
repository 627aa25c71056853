// Keeps pull requests and git in step: a merge moves the base branch, and a push moves or ends a pull request.

import { pullOf, pullsOf, setHead } from "./pulls.mjs";
import { inState, ok, refuse, requireWrite } from "./replies.mjs";
import { liveIssues, OWNER } from "./state.mjs";
import { setState } from "./threads.mjs";

const CLOSING_KEYWORD = /\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +#(\d+)/gi;

function markMerged(issue, login, commit) {
  const { repository, pull } = issue;
  setState(issue, "closed", login);
  Object.assign(pull, { mergedAt: issue.closedAt, mergedBy: login, mergeCommit: commit });
  if (pull.base !== repository.defaultBranch) return;
  const numbers = [...(issue.body ?? "").matchAll(CLOSING_KEYWORD)].map((match) => Number(match[1]));
  for (const other of liveIssues(repository)) {
    if (!other.pull && numbers.includes(other.number)) setState(other, "closed", login);
  }
}

/** A pull request closes when one of its branches is deleted, and counts as merged once its base gains its head. */
export function followBranches(repository, pusher = "owner") {
  const open = inState(pullsOf(repository));
  if (open.length === 0) return;
  const branches = repository.git.branches();
  for (const issue of open) {
    const { pull } = issue;
    const [headSha, baseSha] = [branches.get(pull.head), branches.get(pull.base)];
    if (headSha && headSha !== pull.headSha) setHead(issue, headSha);
    if (baseSha && baseSha !== pull.baseSha) {
      if (repository.git.contains(baseSha, pull.headSha)) markMerged(issue, pusher, baseSha);
      else pull.baseSha = baseSha;
    }
    if (!headSha || !baseSha) setState(issue, "closed", pusher);
  }
}

const unmergeable = () => refuse(405, "Pull Request is not mergeable");

function rebase(git, login, { baseSha, headSha }) {
  const commits = git.run("rev-list", "--reverse", "--no-merges", `${baseSha}..${headSha}`).split("\n");
  return commits.filter(Boolean).reduce((tip, commit) => {
    const tree = git.mergedTree(tip, commit, `--merge-base=${commit}^`) ?? unmergeable();
    return git.commit(login, tree, [tip], git.run("log", "-1", "--format=%B", commit));
  }, baseSha);
}

function mergeCommit(issue, login, { merge_method, commit_title, commit_message }) {
  const { repository: { git }, number, title, pull } = issue;
  if (merge_method === "rebase") return rebase(git, login, pull);
  const tree = git.mergedTree(pull.baseSha, pull.headSha) ?? unmergeable();
  const [parents, subject] = merge_method === "squash"
    ? [[pull.baseSha], `${title} (#${number})`]
    : [[pull.baseSha, pull.headSha], `Merge pull request #${number} from ${OWNER}/${pull.head}`];
  return git.commit(login, tree, parents, `${commit_title ?? subject}\n\n${commit_message ?? title}`);
}

export const merging = {
  "pulls/merge"(call) {
    const { repository, login, body } = call;
    const issue = pullOf(call);
    const { base, baseSha, headSha, draft } = issue.pull;
    requireWrite(login);
    if (issue.state !== "open") unmergeable();
    if (draft) refuse(405, "Pull Request is still a draft");
    if (body.sha && body.sha !== headSha) refuse(409, "Head branch was modified. Review and try the merge again.");
    const sha = mergeCommit(issue, login, body);
    repository.git.run("update-ref", `refs/heads/${base}`, sha, baseSha);
    markMerged(issue, login, sha);
    followBranches(repository, login);
    return ok({ sha, merged: true, message: "Pull Request successfully merged" });
  },
};
