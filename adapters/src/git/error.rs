//! Why git work is refused or fails, and the way out.

use std::fmt;
use std::path::{Path, PathBuf};

use flightdeck_domain::{Code, Explain};

use crate::host::HostError;

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("{} does not exist", .0.display())]
    NoSuchFolder(PathBuf),
    #[error("{} is not in a git checkout: {said}", path.display())]
    NotARepository { path: PathBuf, said: String },
    #[error("{} has no commits yet", .0.display())]
    NoCommits(PathBuf),
    #[error("{} has no branch checked out", .0.display())]
    DetachedHead(PathBuf),
    #[error("there is no local branch named `{0}`")]
    UnknownBranch(String),
    #[error("the repository uses Git LFS, and `git-lfs` is not installed")]
    LfsMissing,
    #[error("{} already exists and is not empty", .0.display())]
    FolderTaken(PathBuf),
    #[error("{} holds the repository itself", .0.display())]
    NotOurs(PathBuf),
    #[error("the worktree at {} is gone", .0.display())]
    WorktreeLost(PathBuf),
    #[error("`{0}` is not a path inside the checkout")]
    PatternOutside(String),
    #[error("{} cannot be copied: it is a link to a folder that holds the checkout", .0.display())]
    LinkAroundCheckout(PathBuf),
    #[error("the history that was sent is not whole: {0}")]
    Incomplete(String),
    #[error("the result adds a symlink that leads outside its own tree: {0}")]
    LinkOutside(Files),
    #[error("the worktree holds {} of new data, and a snapshot may take {}; the biggest: {biggest}", size(*bytes), size(*limit))]
    SnapshotTooLarge {
        bytes: u64,
        limit: u64,
        biggest: String,
    },
    #[error("there is nothing to land: the result makes no change to {branch}")]
    NothingToLand { branch: String },
    #[error("{branch} has uncommitted changes in {files}")]
    BaseDirty { branch: String, files: Files },
    #[error("the checkout of {branch} has untracked or ignored files in the way: {files}")]
    InTheWay { branch: String, files: Files },
    #[error("its worktree has files in the way that no snapshot holds: {0}")]
    UnsavedInTheWay(Files),
    #[error("a {operation} of {branch} is under way in {}", checkout.display())]
    OperationUnderWay {
        branch: String,
        operation: &'static str,
        checkout: PathBuf,
    },
    #[error("another git process holds {}", .0.display())]
    Locked(PathBuf),
    #[error("the result conflicts with {branch} in {files}")]
    Conflict { branch: String, files: Files },
    #[error("{0} is a nested repository, whose commits nobody else could fetch")]
    NestedRepository(Files),
    #[error("submodule {0} has uncommitted changes, which a landing cannot hold")]
    SubmoduleEdited(Files),
    #[error("submodule {0} is at a commit that exists only in the attempt")]
    SubmoduleUnpublished(Files),
    #[error("git has no user.name or user.email to commit with")]
    IdentityMissing,
    #[error("the commit failed: {0}")]
    CommitFailed(String),
    #[error("`git {command}` failed: {said}")]
    Failed { command: String, said: String },
    #[error("`git {command}` was killed")]
    Killed { command: String },
    #[error(transparent)]
    Host(#[from] HostError),
}

impl Explain for GitError {
    fn code(&self) -> Code {
        match self {
            Self::NoSuchFolder(_) | Self::NotARepository { .. } => Code::NotARepository,
            Self::NoCommits(_) => Code::NoCommits,
            Self::DetachedHead(_) => Code::DetachedHead,
            Self::UnknownBranch(_) => Code::UnknownBranch,
            Self::LfsMissing => Code::LfsMissing,
            Self::FolderTaken(_) => Code::AlreadyExists,
            Self::NotOurs(_) => Code::InvalidInput,
            Self::WorktreeLost(_) => Code::WorktreeLost,
            Self::PatternOutside(_) | Self::LinkAroundCheckout(_) => Code::InvalidConfig,
            Self::LinkOutside(_) => Code::LinkOutside,
            Self::SnapshotTooLarge { .. } => Code::SnapshotTooLarge,
            Self::NothingToLand { .. } => Code::NothingToLand,
            Self::BaseDirty { .. }
            | Self::InTheWay { .. }
            | Self::UnsavedInTheWay(_)
            | Self::OperationUnderWay { .. }
            | Self::Locked(_) => Code::BaseDirty,
            Self::Conflict { .. } => Code::MergeConflict,
            Self::NestedRepository(_)
            | Self::SubmoduleEdited(_)
            | Self::SubmoduleUnpublished(_) => Code::UnfetchableGitlink,
            Self::IdentityMissing => Code::IdentityMissing,
            Self::CommitFailed(_) => Code::CommitFailed,
            Self::Failed { .. } | Self::Killed { .. } | Self::Incomplete(_) => Code::GitFailed,
            Self::Host(error) => error.code(),
        }
    }

    fn hint(&self) -> String {
        let then_land =
            |step: &str| format!("{step}, then run `flightdeck land <id>`. Nothing was changed.");
        let ask = |task: &str| {
            format!("run `flightdeck resume <id> \"{task}\"`, then land it. Nothing was changed.")
        };
        match self {
            Self::NoSuchFolder(_) => "check the path, then try again.".into(),
            Self::NotARepository { .. } => "run this inside a git repository, or make one with `git init`.".into(),
            Self::NoCommits(_) => "make a first commit with `git add -A && git commit`, then try again.".into(),
            Self::DetachedHead(_) => "check out a branch with `git switch BRANCH`, or name one with `--base`.".into(),
            Self::UnknownBranch(_) => "name a branch that `git branch` lists, or create this one.".into(),
            Self::LfsMissing => "install `git-lfs` and run `git lfs install`, then try again.".into(),
            Self::FolderTaken(_) => "choose another folder, or move this one away.".into(),
            Self::NotOurs(_) => "set the worktree location to a folder of its own.".into(),
            Self::WorktreeLost(_) => "`flightdeck restore <id>` brings back its last snapshot, if it has one.".into(),
            Self::PatternOutside(_) => "name the files to copy relative to the checkout, without `..`.".into(),
            Self::LinkAroundCheckout(_) => "narrow `copy` in flightdeck.toml, so that it leaves the link out.".into(),
            Self::Incomplete(_) => "run `git fetch --unshallow` in your checkout, then try again.".into(),
            Self::LinkOutside(_) => format!(
                "if it is meant, run `flightdeck land <id> --override REASON`. Otherwise {}",
                ask("Remove the symlink that leads outside the repository")
            ),
            Self::SnapshotTooLarge { .. } => {
                "the worktree is kept. Delete or ignore those paths, or raise the snapshot size limit.".into()
            }
            Self::NothingToLand { .. } => {
                "ask for a change with `flightdeck resume <id> \"what to change\"`, or leave it as it is.".into()
            }
            Self::BaseDirty { .. } => then_land("commit or stash them"),
            Self::UnsavedInTheWay(_) => "move or delete them, then try again. No file was changed.".into(),
            Self::InTheWay { .. } => then_land("move or delete them"),
            Self::OperationUnderWay { .. } => then_land("finish or abort it"),
            Self::Locked(_) => then_land("let it finish, or delete the lock if no git is running"),
            Self::Conflict { .. } => {
                "`flightdeck update <id>` hands the conflicts to the agent. Then land it. Nothing was changed.".into()
            }
            Self::NestedRepository(_) => ask("Remove the nested .git folder, or ignore that repository"),
            Self::SubmoduleEdited(_) => ask("Commit and push the changes in the submodule, or undo them"),
            Self::SubmoduleUnpublished(_) => ask("Push the submodule's commits, or undo them"),
            Self::IdentityMissing => then_land(
                "run `git config --global user.name \"Your Name\"` and `git config --global user.email you@example.com`",
            ),
            Self::CommitFailed(_) => format!(
                "if a hook refused the message, run `flightdeck land <id> -m MESSAGE`. If it refused a file, {} \
                 Otherwise mend the hook or the signing program, and land again.",
                ask("Fix what the commit hook reports")
            ),
            Self::Failed { said, .. }
                if ["bad object", "not a tree object", "unable to read"].iter().any(|it| said.contains(it)) =>
            {
                "the repository no longer has that. `flightdeck gc` may have taken it; otherwise run `git fsck`.".into()
            }
            Self::Failed { .. } => "fix what git reports, then try again.".into(),
            Self::Killed { .. } => "check the host's memory and the repository's filters, then try again.".into(),
            Self::Host(error) => error.hint(),
        }
    }
}

/// The files that a refusal is about. A message names the first few.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Files(pub Vec<PathBuf>);

impl Files {
    const NAMED: usize = 20;

    /// Refuses with `error` unless there are no `paths`.
    pub(super) fn refuse(
        paths: Vec<PathBuf>,
        error: impl FnOnce(Self) -> GitError,
    ) -> Result<(), GitError> {
        if paths.is_empty() {
            Ok(())
        } else {
            Err(error(Self(paths)))
        }
    }
}

impl fmt::Display for Files {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named: Vec<_> = self
            .0
            .iter()
            .take(Self::NAMED)
            .map(|path| shown(path))
            .collect();
        f.write_str(&named.join(", "))?;
        match self.0.len() - named.len() {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}

pub(super) fn shown(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

pub(super) fn size(bytes: u64) -> String {
    let units = [(1u64 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
    match units.into_iter().find(|(unit, _)| bytes >= *unit) {
        Some((unit, name)) => format!("{:.1} {name}", bytes as f64 / unit as f64),
        None => format!("{bytes} bytes"),
    }
}
