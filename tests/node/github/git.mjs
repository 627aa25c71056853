// A bare repository on disk. The calls block, so that each API request takes effect as a whole.

import { spawnSync } from "node:child_process";
import { mkdirSync } from "node:fs";

/** None of this machine's git settings apply. The usual folders are searched too, as a test may clear PATH. */
export const GIT_ENVIRONMENT = {
  PATH: [process.env.PATH, "/usr/local/bin:/usr/bin:/bin"].filter(Boolean).join(":"),
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_CONFIG_GLOBAL: "/dev/null",
};

export class Git {
  constructor(directory, branch) {
    this.directory = directory;
    mkdirSync(directory, { recursive: true });
    this.run("init", "--bare", `--initial-branch=${branch}`);
    this.run("config", "receive.autogc", "false");
  }

  #spawn(words) {
    const options = { cwd: this.directory, env: GIT_ENVIRONMENT, encoding: "utf8" };
    const result = spawnSync("git", ["--git-dir=.", ...words], options);
    if (result.error) throw result.error;
    return result;
  }

  run(...words) {
    const { status, stdout, stderr } = this.#spawn(words);
    if (status !== 0) throw new Error(`git ${words.join(" ")}: ${stderr}`);
    return stdout.trim();
  }

  /** The output of a command whose failure is an answer, or nothing. */
  ask(...words) {
    const { status, stdout } = this.#spawn(words);
    return status === 0 ? stdout.trim() : undefined;
  }

  /** The commit of each branch, by name. */
  branches() {
    const lines = this.run("for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads").split("\n");
    return new Map(lines.filter(Boolean).map((line) => line.split(" ")));
  }

  commitOf(ref) {
    return this.ask("rev-parse", "--verify", "--quiet", "--end-of-options", `${ref}^{commit}`);
  }

  contains(commit, ancestor) {
    return this.ask("merge-base", "--is-ancestor", ancestor, commit) !== undefined;
  }

  /** The tree of a merge, or nothing if it has conflicts. */
  mergedTree(base, head, ...options) {
    return this.ask("merge-tree", "--write-tree", ...options, base, head);
  }

  changedPaths(base, head) {
    return this.run("diff", "--name-only", "-z", `${base}...${head}`).split("\0").filter(Boolean);
  }

  commit(login, tree, parents, message) {
    const identity = ["-c", `user.name=${login}`, "-c", `user.email=${login}@example.test`];
    return this.run(...identity, "commit-tree", tree, ...parents.flatMap((parent) => ["-p", parent]), "-m", message);
  }
}
