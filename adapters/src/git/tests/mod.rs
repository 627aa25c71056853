//! Tests against the `git` on PATH, with an empty HOME and no system config.

mod copy;
mod diff;
mod landing;
mod launch;
mod nested;
mod provided;
mod publish;
mod push;
mod snapshot;
mod sync;
mod worktree;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use flightdeck_domain::{Code, CommitId, Explain, Snapshot};
use tempfile::TempDir;

use super::*;
use crate::host::tests::{environment, local_host};
use crate::place::Place;

/// A repository on `trunk` with one commit. Every test's path has a space, a quote and CJK characters in it.
struct Project {
    _temp: TempDir,
    /// The folder that holds the repository and HOME.
    outside: PathBuf,
    root: PathBuf,
    repo: Repo,
}

/// One attempt's worktree.
struct Work<'a> {
    project: &'a Project,
    id: String,
    new: NewWorktree,
}

/// Shell functions for the tests' scripts, which commit without any configured identity.
const PRELUDE: &str = r#"set -e
export GIT_AUTHOR_NAME=T GIT_AUTHOR_EMAIL=t@example.com GIT_COMMITTER_NAME=T GIT_COMMITTER_EMAIL=t@example.com
save() { git add -A; git commit -qm "${1:-work}"; }
script() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\n%s\n' "$2" > "$1"; chmod +x "$1"; }
fingerprint() { find . -type f -exec cksum {} + | sort; }
"#;

impl Project {
    fn new() -> Self {
        Self::with_init("")
    }

    fn with_init(options: &str) -> Self {
        let temp = tempfile::tempdir().unwrap();
        let outside = temp.path().canonicalize().unwrap().join("it's \"项目\"");
        let root = outside.join("repo");
        std::fs::create_dir_all(&root).unwrap();
        let environment = environment()
            .with("HOME", outside.join("home").to_str().unwrap())
            .with("GIT_CONFIG_NOSYSTEM", "1")
            .with("OUTSIDE", outside.to_str().unwrap());
        let repo = Repo::new(Arc::new(local_host()), root.clone(), environment);
        let project = Self {
            _temp: temp,
            outside,
            root,
            repo,
        };
        project.sh(&format!(
            "mkdir \"$HOME\" src; git init -q -b trunk {options}
            git config user.name User; git config user.email user@example.com
            echo one > a.txt; seq 20 > src/lib.rs; echo '*.log' > .gitignore; save first"
        ));
        project
    }

    /// Adds the submodule `lib`, which has the submodule `deep`. Both are pinned to commits that were never pushed.
    fn with_submodules() -> Self {
        let project = Self::new();
        project.sh(
            "add() { git -c protocol.file.allow=always submodule -q \"$@\"; }
            (cd ..; git init -q -b main deep; cd deep; echo deep > deep.txt; save)
            (cd ..; git init -q -b main lib; cd lib; echo lib > lib.txt; add add ../deep deep; save)
            add add ../lib lib; add update --init --recursive
            (cd lib/deep; git checkout -q --detach; echo unpushed > deep.txt; save)
            (cd lib; git checkout -q --detach; echo unpushed > lib.txt; save); save",
        );
        project
    }

    fn repo_at(&self, root: &Path) -> Repo {
        Repo {
            root: root.to_owned(),
            source: root.to_owned(),
            ..self.repo.clone()
        }
    }

    fn sh(&self, script: &str) -> String {
        self.sh_in(&self.root, script)
    }

    fn sh_in(&self, folder: &Path, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell
            .arg("-c")
            .arg(format!("{PRELUDE}{script}"))
            .current_dir(folder);
        let output = shell
            .env_clear()
            .envs(self.repo.environment.iter())
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{script}\n{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout)
            .trim_end()
            .to_owned()
    }

    fn trunk(&self) -> CommitId {
        self.sh("git rev-parse trunk").into()
    }

    fn planned(&self, id: &str) -> Work<'_> {
        let new = NewWorktree {
            path: self.outside.join("worktrees").join(id),
            branch: format!("pkt/{id}"),
            base_branch: "trunk".into(),
            base: self.trunk(),
            from: None,
            hooks: true,
        };
        Work {
            project: self,
            id: id.into(),
            new,
        }
    }

    /// A worktree in which an agent has run `script`.
    async fn work(&self, script: &str) -> Work<'_> {
        let work = self.planned("att_1");
        work.add().await.unwrap();
        work.sh(script);
        work
    }

    fn files(&self, snapshot: &Snapshot) -> String {
        self.sh(&format!(
            "git ls-tree -r --name-only {} | tr '\\n' ' '",
            snapshot.tree
        ))
    }

    async fn restored(&self, snapshot: &Snapshot) -> PathBuf {
        let to = self.outside.join("restored");
        self.repo.restore(snapshot, &to).await.unwrap();
        to
    }

    fn stage(&self) -> PathBuf {
        self.outside.join("worktrees/landing")
    }
}

impl Work<'_> {
    fn sh(&self, script: &str) -> String {
        self.project.sh_in(&self.new.path, script)
    }

    async fn add(&self) -> Result<Option<String>, GitError> {
        self.project.repo.add_worktree(&self.new).await
    }

    async fn remove(&self) {
        self.project
            .repo
            .remove_worktree(&self.new.path)
            .await
            .unwrap();
    }

    /// Takes a snapshot, then leaves nothing but the snapshot's ref to keep the work alive.
    async fn put_away(&self) -> Snapshot {
        let snapshot = self.snapshot().await;
        self.remove().await;
        self.project
            .sh("git reflog expire --expire=now --all; git gc -q --prune=now");
        snapshot
    }

    async fn resume(&self, snapshot: &Snapshot) {
        let new = NewWorktree {
            from: Some(snapshot.clone()),
            ..self.new.clone()
        };
        self.project.repo.add_worktree(&new).await.unwrap();
    }

    async fn refresh_refs(&self) {
        self.project
            .repo
            .refresh_refs(&self.new.path, "trunk")
            .await
            .unwrap();
    }

    fn request(&self) -> SnapshotRequest {
        SnapshotRequest {
            worktree: format!("wkt_{}", self.id).into(),
            path: self.new.path.clone(),
            branch: self.new.branch.clone(),
            base_branch: "trunk".into(),
            base: self.new.base.clone(),
            size_limit: 64 << 20,
            previous: None,
        }
    }

    async fn snapshot(&self) -> Snapshot {
        self.project.repo.snapshot(&self.request()).await.unwrap()
    }

    async fn plan(&self) -> Result<LandingPlan, GitError> {
        self.project
            .repo
            .plan_landing("trunk", &self.snapshot().await, false)
            .await
    }

    async fn staged(&self) -> LandingPlan {
        let plan = self.plan().await.unwrap();
        self.project
            .repo
            .add_stage(&self.project.stage(), &plan.stage_content())
            .await
            .unwrap();
        plan
    }

    async fn commit(
        &self,
        plan: &LandingPlan,
        message: &str,
        seconds: u64,
    ) -> Result<BuiltLanding, GitError> {
        let repo = &self.project.repo;
        let wanted = LandingCommit {
            plan,
            owner: &self.id,
            message,
            timeout: Duration::from_secs(seconds),
        };
        if !repo.has_commit_hooks("trunk").await? {
            return repo.commit_without_hooks(&wanted).await;
        }
        let place = Place {
            path: self.project.stage(),
            environment: repo.environment.clone(),
            guard: None,
        };
        repo.commit_on_stage(&place, &wanted).await
    }

    async fn build(&self) -> Result<BuiltLanding, GitError> {
        self.commit(&self.staged().await, "Do the work", 60).await
    }

    async fn land(&self) -> BuiltLanding {
        let built = self.build().await.unwrap();
        assert_eq!(
            self.project
                .repo
                .publish_landing("trunk", &built)
                .await
                .unwrap(),
            Published::Landed
        );
        self.project.repo.run_post_merge("trunk", &built).await;
        built
    }

    async fn landed(&self) -> Option<CommitId> {
        self.project
            .repo
            .find_landed("trunk", &self.new.base, &self.id)
            .await
            .unwrap()
    }
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, GitError>, code: Code, naming: &str) {
    let error = result.unwrap_err();
    let told = format!("{error}\n{}", error.hint());
    assert!(
        error.code() == code && told.contains(naming),
        "{}: {told}",
        error.code()
    );
}
