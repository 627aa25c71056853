//! Snapshots and diffs.

use std::sync::Arc;

use async_graphql::{Context, ID, Object, SimpleObject};
use flightdeck_adapters::git;
use flightdeck_adapters::git::ChangeKind;
use flightdeck_core::attempt;
use flightdeck_core::attempt::{diff_against, diff_of};
use flightdeck_core::worktree::masked;
use flightdeck_domain::worktree::Worktree;
use flightdeck_projections::Shared;
use tokio::sync::OnceCell;

use crate::page::{Page, connection};
use crate::scalar::{BigInt, int};
use crate::text::{FIRST_PART, TextPart, span};
use crate::{Result, app, reader};

/// An agent's work in a worktree, at one moment.
#[derive(SimpleObject)]
pub struct Snapshot {
    /// The commit under `refs/flightdeck/` that keeps it, and the agent's own commits.
    commit: String,
    /// The result.
    tree: String,
    /// What the worktree had checked out.
    head: String,
    /// The commit of the base branch that the result builds on.
    base: String,
    /// How many files differ from `base`.
    files: i32,
    /// Lines added.
    additions: i32,
    /// Lines removed.
    deletions: i32,
    /// The first 100 ignored files and folders that the agent wrote. It keeps them, but they are no part of the result.
    ignored: Vec<String>,
    /// The first 100 that are too large to keep, and so go with the worktree.
    too_large: Vec<String>,
    /// The first 20 places, as `path:line`, where the result adds a secret.
    secrets: Vec<String>,
}

impl From<&flightdeck_domain::Snapshot> for Snapshot {
    fn from(snapshot: &flightdeck_domain::Snapshot) -> Self {
        Self {
            commit: snapshot.commit.to_string(),
            tree: snapshot.tree.to_string(),
            head: snapshot.head.to_string(),
            base: snapshot.base.to_string(),
            files: int(snapshot.changes.files),
            additions: int(snapshot.changes.additions),
            deletions: int(snapshot.changes.deletions),
            ignored: snapshot.ignored.kept.clone(),
            too_large: snapshot.ignored.too_large.clone(),
            secrets: snapshot.secrets.clone(),
        }
    }
}

pub struct Diff(Arc<attempt::Diff>);

impl Diff {
    pub async fn of(
        context: &Context<'_>,
        worktree: &Shared<Worktree>,
        against: Option<ID>,
    ) -> Result<Option<Self>> {
        let diff = match against {
            Some(other) => diff_against(&reader(context)?.core, worktree, &other).await?,
            None => diff_of(&app(context).core, worktree).await?,
        };
        Ok(diff.map(|diff| Self(Arc::new(diff))))
    }
}

/// An attempt's change: a summary, and then its files a page at a time.
#[Object]
impl Diff {
    /// The commit that it starts from.
    async fn base(&self) -> &str {
        self.0.snapshot.base.as_str()
    }

    /// The tree that it leads to. Pass it to `acceptAttempt` to accept only what was reviewed.
    async fn tree(&self) -> &str {
        self.0.snapshot.tree.as_str()
    }

    /// How many files differ.
    async fn file_count(&self) -> i32 {
        int(self.0.snapshot.changes.files)
    }

    /// Lines added.
    async fn additions(&self) -> i32 {
        int(self.0.snapshot.changes.additions)
    }

    /// Lines removed.
    async fn deletions(&self) -> i32 {
        int(self.0.snapshot.changes.deletions)
    }

    /// The files that differ, by path.
    async fn files(
        &self,
        #[graphql(desc = "How many to give.")] first: Option<i32>,
        #[graphql(desc = "The cursor to go on from.")] after: Option<String>,
    ) -> Result<FileChangeConnection> {
        let page = Page::new(first, after)?;
        let passed = page.after.unwrap_or_default();
        let files = self
            .0
            .files()
            .await?
            .iter()
            .skip(passed as usize)
            .take(page.limit())
            .cloned()
            .collect();
        let batch = Arc::new(Batch {
            diff: self.0.clone(),
            files,
            patches: OnceCell::new(),
        });
        let change = |index: usize| {
            (
                passed + 1 + index as i64,
                FileChange {
                    batch: batch.clone(),
                    index,
                },
            )
        };
        Ok(FileChangeConnection(
            page.fill((0..batch.files.len()).map(change)),
        ))
    }

    /// A part of one file's patch. Null when the change does not touch the file.
    async fn patch(
        &self,
        #[graphql(desc = "The file, as `files` names it.")] path: String,
        #[graphql(desc = "The byte to start at. The default is 0.")] offset: Option<BigInt>,
        #[graphql(desc = "How many bytes to give: 64 KiB by default, and 1 MiB at most.")]
        limit: Option<i32>,
    ) -> Result<Option<TextPart>> {
        let (offset, limit) = span(offset, limit)?;
        Ok(self
            .0
            .patch(&path, offset, limit)
            .await?
            .map(TextPart::from))
    }
}

/// The files of one page. Their patches are made together, when the first is asked for.
struct Batch {
    diff: Arc<attempt::Diff>,
    files: Vec<git::FileChange>,
    patches: OnceCell<Result<Vec<TextPart>>>,
}

pub struct FileChange {
    batch: Arc<Batch>,
    index: usize,
}

impl FileChange {
    fn file(&self) -> &git::FileChange {
        &self.batch.files[self.index]
    }
}

/// One file of a diff.
#[Object]
impl FileChange {
    /// Relative to the repository's root.
    async fn path(&self, context: &async_graphql::Context<'_>) -> String {
        masked(
            crate::app(context).log(),
            self.file().path.to_string_lossy().into_owned(),
        )
    }

    /// Where a renamed file was.
    async fn old_path(&self) -> Option<String> {
        self.file()
            .old_path
            .as_ref()
            .map(|path| path.to_string_lossy().into_owned())
    }

    /// What happened to it.
    async fn kind(&self) -> ChangeKind {
        self.file().kind
    }

    /// Lines added.
    async fn additions(&self) -> i32 {
        int(self.file().additions)
    }

    /// Lines removed.
    async fn deletions(&self) -> i32 {
        int(self.file().deletions)
    }

    /// Whether git takes it for binary, in which case its patch shows no lines.
    async fn binary(&self) -> bool {
        self.file().binary
    }

    /// The first 64 KiB of its patch. `Diff.patch` gives the rest.
    async fn patch(&self) -> Result<&TextPart> {
        let Batch {
            diff,
            files,
            patches,
        } = &*self.batch;
        let make = || async {
            Ok(diff
                .patches(files, FIRST_PART)
                .await?
                .into_iter()
                .map(TextPart::from)
                .collect())
        };
        Ok(&patches
            .get_or_init(make)
            .await
            .as_ref()
            .map_err(Clone::clone)?[self.index])
    }
}

connection!(FileChangeConnection, FileChangeEdge, FileChange);
