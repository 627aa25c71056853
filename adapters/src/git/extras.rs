//! An agent's work that is no part of its result: ignored files, what only the index holds, and commits that it has left.
//!
//! A snapshot keeps each kind as a tree or a parent of its own, so none of it can land.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use flightdeck_domain::{Ignored, Snapshot, boxed};

use super::command::{Git, joined, path, records, under};
use super::error::shown;
use super::layout::{Checkout, scratch_name, tidy};
use super::provided::{RECORD, Work};
use super::status::LISTED;
use super::{ChangeKind, GitError, Repo, SnapshotRequest};
use crate::host::FileKind;

pub(super) const MOST_IGNORED_BYTES: u64 = 64 << 20;
const MOST_IGNORED_FILES: usize = 2000;
/// A folder with more is named as one.
const MOST_NAMED_IN_A_FOLDER: usize = 5;
/// No tree can hold the name `.git`.
const ESCAPED_GIT: &str = "%2Egit";

const GIT_FOLDERS: &str = "find . -name .git -prune -type d -print0 2>/dev/null; true";
/// The caches that it passes over hold nothing of anybody's.
const NEWER_FILES: &str = r#"since=$1; shift; [ -e "$since" ] || since=${since%/*}/HEAD
    find "$@" \( -name __pycache__ -o -name .pytest_cache -o -name .mypy_cache -o -name .ruff_cache -o -name .DS_Store \) \
        -prune -o \( -type f -o -type l \) -cnewer "$since" -print0 2>/dev/null; true"#;

fn with_part_renamed(name: &Path, from: &str, to: &str) -> PathBuf {
    name.iter()
        .map(|part| if part == from { OsStr::new(to) } else { part })
        .collect()
}

impl Repo {
    /// git on an empty index, which lies in `scratch`.
    pub(super) fn on_empty_index(&self, checkout: &Checkout, scratch: &Path) -> Git<'_> {
        let git = self.git_in(checkout).index(&scratch.join(scratch_name()));
        [
            "core.splitIndex=false",
            "core.sparseCheckout=false",
            "core.safecrlf=false",
        ]
        .into_iter()
        .fold(git, Git::config)
    }

    /// The ignored files and folders, and the folders called `.git` that are no repository.
    async fn unseen_by_git(&self, work: &Work) -> Result<BTreeSet<PathBuf>, GitError> {
        let (ignored, git_folders) = tokio::try_join!(
            work.scan
                .git(self)
                .words("ls-files -z --others --ignored --exclude-standard --directory")
                .listed(),
            self.shell(&work.scan.checkout.path, GIT_FOLDERS, [""; 0])
        )?;
        let is_repository = |folder: &PathBuf| {
            folder.starts_with(".git") || work.nested.keys().any(|it| folder.starts_with(it))
        };
        let git_folders = records(&git_folders)
            .map(|name| tidy(&path(name)))
            .filter(|folder| !is_repository(folder));
        let all = BTreeSet::from_iter(ignored.iter().map(|name| tidy(name)).chain(git_folders));
        Ok(all
            .iter()
            .filter(|name| !name.ancestors().skip(1).any(|folder| all.contains(folder)))
            .cloned()
            .collect())
    }

    /// Gives their tree, if there are any.
    pub(super) async fn keep_ignored(
        &self,
        work: &Work,
        before: Option<&str>,
        size_limit: u64,
    ) -> Result<(Option<String>, Ignored), GitError> {
        let (files, mut told) = self.choose_ignored(work, before, size_limit).await?;
        told.kept.truncate(LISTED);
        told.too_large.truncate(LISTED);
        Ok((
            self.write_extras(
                &work.scan.checkout,
                &work.scan.scratch,
                files.iter().collect(),
            )
            .await?,
            told,
        ))
    }

    /// Those that came or changed after setup, or that the tree `before` holds. The smallest folders are kept first.
    pub(super) async fn choose_ignored(
        &self,
        work: &Work,
        before: Option<&str>,
        size_limit: u64,
    ) -> Result<(Vec<PathBuf>, Ignored), GitError> {
        let worktree = &work.scan.checkout;
        let tops = self.unseen_by_git(work).await?;
        if tops.is_empty() {
            return Ok(Default::default());
        }
        let mut files = BTreeSet::new();
        for some in under(Path::new("."), &tops).chunks(500) {
            let args = Vec::from_iter(
                [worktree.git_dir.join(RECORD)]
                    .into_iter()
                    .chain(some.iter().cloned()),
            );
            files.extend(
                records(&self.shell(&worktree.path, NEWER_FILES, args).await?)
                    .map(|name| tidy(&path(name))),
            );
        }
        if let Some(tree) = before {
            files.extend(
                self.entries_of(tree)
                    .await?
                    .keys()
                    .map(|name| with_part_renamed(name, ESCAPED_GIT, ".git")),
            );
        }
        let mut groups = BTreeMap::<&Path, Vec<&PathBuf>>::new();
        for file in files
            .iter()
            .filter(|file| !work.scan.changed.contains_key(*file))
        {
            if let Some(top) = file.ancestors().find(|part| tops.contains(*part)) {
                groups.entry(top).or_default().push(file);
            }
        }
        let small = Vec::from_iter(
            groups
                .values()
                .filter(|files| files.len() <= MOST_IGNORED_FILES)
                .flatten()
                .copied(),
        );
        let found = small
            .iter()
            .zip(self.host.stat_all(&under(&worktree.path, &small)).await?);
        let sizes = BTreeMap::from_iter(found.filter_map(|(file, info)| {
            info.filter(|info| matches!(info.kind, FileKind::File | FileKind::Symlink))
                .map(|info| (*file, info.bytes))
        }));
        let weigh = |files: &[&PathBuf]| match files.len() {
            count if count > MOST_IGNORED_FILES => u64::MAX,
            _ => files.iter().filter_map(|file| sizes.get(file)).sum(),
        };
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_cached_key(|(_, files)| weigh(files));

        let mut room = size_limit.min(MOST_IGNORED_BYTES);
        let mut kept = Vec::new();
        let mut told = Ignored::default();
        for (top, mut files) in groups {
            let whole = if files[0] == top {
                shown(top)
            } else {
                shown(top) + "/"
            };
            let Some(left) = room
                .checked_sub(weigh(&files))
                .filter(|_| kept.len() + files.len() <= MOST_IGNORED_FILES)
            else {
                told.too_large.push(whole);
                continue;
            };
            room = left;
            files.retain(|file| sizes.contains_key(file));
            match files.len() {
                ..=MOST_NAMED_IN_A_FOLDER => told.kept.extend(files.iter().map(|file| shown(file))),
                _ => told.kept.push(whole),
            }
            kept.extend(files);
        }
        told.kept.sort();
        told.too_large.sort();
        Ok((kept.into_iter().cloned().collect(), told))
    }

    async fn write_extras(
        &self,
        top: &Checkout,
        scratch: &Path,
        files: Vec<&PathBuf>,
    ) -> Result<Option<String>, GitError> {
        if files.is_empty() {
            return Ok(None);
        }
        let git = self.on_empty_index(top, scratch);
        let (barred, plain): (Vec<_>, Vec<_>) = files
            .into_iter()
            .partition(|file| file.iter().any(|part| part == ".git"));
        git.clone()
            .words("update-index --add --remove -z --stdin")
            .records(plain)
            .run()
            .await?;
        for files in barred.chunks(500) {
            let objects = git
                .clone()
                .words("hash-object -w --no-filters --")
                .args(files)
                .text()
                .await?;
            let entry = |(file, object): (&&PathBuf, _)| {
                joined(
                    format!("100644 {object}\t"),
                    with_part_renamed(file, ".git", ESCAPED_GIT),
                )
            };
            let entries = Vec::from_iter(files.iter().zip(objects.lines()).map(entry));
            git.clone()
                .words("update-index --add -z --index-info")
                .records(entries)
                .run()
                .await?;
        }
        git.arg("write-tree").text().await.map(Some)
    }

    /// Writes the files of `tree` into a folder. Unless it `replaces` them, those that are there stay.
    pub(super) async fn lay_extras(
        &self,
        top: &Checkout,
        tree: &str,
        replaces: bool,
    ) -> Result<(), GitError> {
        let index = top.git_dir.join(scratch_name());
        let git = self
            .git_in(top)
            .index(&index)
            .config("core.splitIndex=false")
            .config("core.sparseCheckout=false");
        let laid = async {
            git.clone().arg("read-tree").arg(tree).run().await?;
            let names = git.clone().words("ls-files -z").listed().await?;
            let found = names
                .iter()
                .zip(self.host.stat_all(&under(&top.path, &names)).await?);
            let due = Vec::from_iter(
                found
                    .filter(|(_, there)| replaces || there.is_none())
                    .map(|(name, _)| name),
            );
            git.clone()
                .words("checkout-index --force -z --stdin")
                .records(due)
                .run()
                .await?;
            let escaped = names
                .iter()
                .flat_map(|name| name.ancestors())
                .filter(|part| part.ends_with(ESCAPED_GIT));
            for folder in under(&top.path, BTreeSet::from_iter(escaped)).iter().rev() {
                self.host
                    .copy(
                        folder,
                        &folder.with_file_name(".git"),
                        &self.host.list(folder).await?,
                    )
                    .await?;
                self.host.remove(folder).await?;
            }
            Ok(())
        };
        let laid = laid.await;
        self.host.remove(&index).await?;
        laid
    }

    /// A tree of the files that `tree` has, and that neither of `others` has in that version.
    pub(super) async fn only_in(
        &self,
        git: Git<'_>,
        tree: &str,
        others: [&str; 2],
    ) -> Result<Option<String>, GitError> {
        if others.contains(&tree) {
            return Ok(None);
        }
        let changes = async |from: &str| self.raw_changes(&from.into(), &tree.into()).await;
        let (mut own, second) = tokio::try_join!(changes(others[0]), changes(others[1]))?;
        let second = BTreeSet::from_iter(second.iter().map(|change| &change.path));
        own.retain(|change| change.kind != ChangeKind::Deleted && second.contains(&change.path));
        if own.is_empty() {
            return Ok(None);
        }
        let entries = Vec::from_iter(
            own.iter()
                .map(|it| joined(format!("{} {}\t", it.new_mode, it.new_object), &it.path)),
        );
        git.clone()
            .words("update-index --add -z --index-info")
            .records(entries)
            .run()
            .await?;
        git.arg("write-tree").text().await.map(Some)
    }

    /// The tips of what HEAD has been at, other than what `head` and `base` reach.
    pub(super) async fn left_behind(
        &self,
        head: &str,
        base: &str,
    ) -> Result<Vec<String>, GitError> {
        let visited = self
            .git()
            .words("rev-list --walk-reflogs --max-count=200 HEAD --")
            .output()
            .await?
            .stdout;
        let mut visited = BTreeSet::from_iter(super::command::object_ids(&visited));
        visited.retain(|commit| commit != head && commit != base);
        if visited.is_empty() {
            return Ok(Vec::new());
        }
        let tips = self
            .git()
            .words("merge-base --independent")
            .args(&visited)
            .args([head, base])
            .output()
            .await?
            .stdout;
        Ok(super::command::object_ids(&tips)
            .into_iter()
            .filter(|tip| visited.contains(tip))
            .collect())
    }

    /// The latest snapshot, with whatever has been written in the worktree since. Its result stays as it is, so a
    /// teardown that deletes or resets files takes nothing away. `None` if nothing has been.
    #[boxed]
    pub async fn snapshot_late_files(
        &self,
        request: &SnapshotRequest,
    ) -> Result<Option<Snapshot>, GitError> {
        let now = self.snapshot(request).await?;
        let Some(before) = request
            .previous
            .as_ref()
            .filter(|it| it.commit != now.commit && !it.is_plain_commit())
        else {
            return Ok(None);
        };
        let (mut manifest, later) = tokio::try_join!(self.manifest(before), self.manifest(&now))?;
        let scratch = self.common_dir().await?.join(scratch_name());
        self.host.create_folder(&scratch).await?;
        let git = self
            .git()
            .index(&scratch.join("index"))
            .config("core.splitIndex=false");
        let written = self
            .only_in(
                git,
                later.files_of(&now),
                [manifest.files_of(before), before.base.as_str()],
            )
            .await;
        self.host.remove(&scratch).await?;
        let ignored = later
            .ignored
            .filter(|tree| manifest.ignored.as_ref() != Some(tree));
        let late = Vec::from_iter(
            written?
                .into_iter()
                .chain(ignored)
                .filter(|tree| !manifest.late.contains(tree)),
        );
        if late.is_empty() {
            return Ok(None);
        }
        let mut parents = vec![before.head.to_string(), before.commit.to_string()];
        for tree in &late {
            parents.push(self.git().record(tree, &[], "Beside the result\n").await?);
        }
        manifest.late.extend(late);
        let parents = Vec::from_iter(parents.iter().map(String::as_str));
        let commit = self
            .git()
            .record(before.tree.as_str(), &parents, &manifest.message())
            .await?;
        self.keep(&format!("snapshots/{}", request.worktree), &commit)
            .await?;
        self.flush(&[]).await?;
        Ok(Some(Snapshot {
            commit: commit.into(),
            ..before.clone()
        }))
    }
}
