//! Records everything in a worktree as a commit, touching neither its index nor its HEAD.
//!
//! The same state always gives the same commit, so a repeated or concurrent snapshot writes the same ref.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use flightdeck_domain::{CommitId, Snapshot, TreeId, WorktreeId, boxed};

use super::command::object_ids;
use super::error::size;
use super::layout::{Checkout, checkout_at, scratch_name};
use super::nested::{History, Manifest, key};
use super::provided::Work;
use super::scan::{Excluded, Scan};
use super::{GitError, Repo};

/// A worktree to take a snapshot of, and what that is measured against.
#[derive(Clone, Debug)]
pub struct SnapshotRequest {
    pub worktree: WorktreeId,
    pub path: PathBuf,
    pub branch: String,
    pub base_branch: String,
    pub base: CommitId,
    /// The most bytes of uncommitted files and nested history to take.
    pub size_limit: u64,
    pub previous: Option<Snapshot>,
}

/// The repositories inside a worktree, by their path in it.
pub(super) type Nested = BTreeMap<PathBuf, (Scan, History)>;

impl Repo {
    /// Keeps the snapshot in this repository, and gives `previous` when nothing has changed since.
    #[boxed]
    pub async fn snapshot(&self, request: &SnapshotRequest) -> Result<Snapshot, GitError> {
        let (repo, worktree) = self.open(&request.path).await?;
        let base_tip = self.branch_tip(&request.base_branch).await?;
        let known = [
            Some(&request.base),
            base_tip.as_ref(),
            request.previous.as_ref().map(|it| &it.commit),
        ];
        let known = Vec::from_iter(known.into_iter().flatten().map(CommitId::as_str));
        let mut with_history = true;
        loop {
            let mut scratches = Vec::new();
            let taken = repo
                .take(
                    request,
                    &worktree,
                    base_tip.as_ref(),
                    with_history,
                    &mut scratches,
                )
                .await;
            self.host.remove_all(&scratches).await?;
            // A worktree that was removed while we read it would look like one whose files the agent had deleted.
            self.finished_git_dir(&worktree.path)
                .await?
                .ok_or_else(|| GitError::WorktreeLost(request.path.clone()))?;
            let taken = taken?;
            if let Some(same) = request.previous.as_ref().filter(|it| {
                it.commit == taken.commit && it.base == taken.base && it.ignored == taken.ignored
            }) {
                return Ok(same.clone());
            }
            match repo
                .ship_beyond(
                    self,
                    &format!("snapshots/{}", request.worktree),
                    taken.commit.as_str(),
                    &known,
                )
                .await
            {
                // The agent has fetched a shallow history, which would break this repository. Its files are kept.
                Err(GitError::Incomplete(_)) if with_history => with_history = false,
                shipped => {
                    shipped?;
                    repo.hand_in_large_files(self).await?;
                    // A power cut must not leave the worktree older than this, or the next snapshot would be too.
                    self.flush(&[&worktree.path]).await?;
                    return Ok(Snapshot {
                        changes: self.diff_stat(&taken.base, &taken.tree).await?,
                        ..taken
                    });
                }
            }
        }
    }

    async fn take(
        &self,
        request: &SnapshotRequest,
        worktree: &Checkout,
        base_tip: Option<&CommitId>,
        with_history: bool,
        scratches: &mut Vec<PathBuf>,
    ) -> Result<Snapshot, GitError> {
        let mut work = self.work_in(worktree, scratches).await?;
        self.check_size(&work, request.size_limit).await?;
        let before = match &request.previous {
            Some(previous) => self.manifest(previous).await.unwrap_or_default(),
            None => Manifest::default(),
        };
        let (ignored_tree, ignored) = self
            .keep_ignored(&work, before.ignored.as_deref(), request.size_limit)
            .await?;
        let nested = std::mem::take(&mut work.nested);
        let scan = &work.scan;

        let mut head = None;
        let mut branch = None;
        let mut merging = Vec::new();
        let mut side_work = Default::default();
        let mut committed = None;
        if with_history {
            let tips = [
                "HEAD",
                &format!("refs/heads/{}", request.branch),
                "HEAD^{tree}",
            ];
            ([head, branch, committed], side_work) = tokio::try_join!(
                scan.git(self).resolve(tips),
                self.side_work(&request.branch)
            )?;
            merging = object_ids(
                &self
                    .host
                    .read(&worktree.git_dir.join("MERGE_HEAD"))
                    .await?
                    .unwrap_or_default(),
            );
        }
        let head = head
            .or(branch.clone())
            .unwrap_or_else(|| request.base.to_string());
        let merging: Vec<&str> = merging.iter().map(String::as_str).collect();
        let resolved = !self.has_conflict_markers(scan).await?;
        // A merge or rebase whose conflicts are still open has not taken in the base's new commits.
        let built_on = if resolved {
            [&[&*head], &merging[..]].concat()
        } else {
            vec![&**branch.as_ref().unwrap_or(&head)]
        };
        let base = self
            .newest_base(&request.base, base_tip.map(CommitId::as_str), &built_on)
            .await?;

        let shared = nested.values().filter(|(_, history)| history.shared);
        let shared_heads: Vec<_> = shared
            .filter_map(|(_, history)| history.head.clone())
            .collect();
        let (mut manifest, gitlinks) = self.keep_all_nested(&before, nested).await?;
        manifest.replacement = self
            .keep_replacement(worktree, before.replacement, scratches)
            .await?;
        manifest.merging = merging
            .iter()
            .filter(|_| resolved)
            .map(|commit| commit.to_string())
            .collect();
        (manifest.branches, manifest.stashes) = side_work;
        manifest.ignored = ignored_tree;
        // An index with a conflict in it gives no tree.
        let index = scan.git(self).arg("write-tree").text().await.ok();
        let files = self
            .write_work(&work, &base, &links_of(scan, Path::new(""), &gitlinks))
            .await?;
        if let Some(index) = index.filter(|index| Some(index) != committed.as_ref()) {
            manifest.staged = self
                .only_in(
                    self.on_empty_index(worktree, &scan.scratch),
                    &index,
                    [&head, &files],
                )
                .await?;
        }
        if with_history {
            manifest.left_behind = self.left_behind(&head, base.as_str()).await?;
        }
        manifest.large = self.keep_large_files(&scan.scratch, before.large).await?;
        let tree = self
            .set_copies_aside(&work, &base, files, &mut manifest)
            .await?;
        let mut holders = Vec::new();
        for tree in manifest.trees() {
            holders.push(self.git().record(tree, &[], "Beside the result\n").await?);
        }

        let packs = self.hold_packs(&manifest).await?;
        let others = branch
            .iter()
            .chain(&packs)
            .chain(&holders)
            .chain(&manifest.left_behind)
            .chain(&shared_heads)
            .chain(manifest.branches.values())
            .chain(&manifest.stashes)
            .map(|commit| &**commit)
            .chain(merging)
            .chain([base.as_str()]);
        let mut parents = vec![&*head];
        parents.extend(
            others
                .filter(|commit| *commit != head)
                .collect::<BTreeSet<_>>(),
        );
        let commit = CommitId::from(
            self.git()
                .record(tree.as_str(), &parents, &manifest.message())
                .await?,
        );
        Ok(Snapshot {
            head: head.into(),
            base,
            ignored: ignored.into(),
            ..Snapshot::of_commit(commit, tree)
        })
    }

    /// The result's tree: `files` without the copied files. Those that it held go into the manifest.
    async fn set_copies_aside(
        &self,
        work: &Work,
        base: &CommitId,
        files: String,
        manifest: &mut Manifest,
    ) -> Result<TreeId, GitError> {
        let copies = self.not_in(base, &work.editable_copies).await?;
        if copies.is_empty() {
            return Ok(files.into());
        }
        work.scan.update(self, "--force-remove", &copies).await?;
        let tree = TreeId::from(work.scan.git(self).arg("write-tree").text().await?);
        if tree.as_str() != files {
            let edited = self.raw_changes(&files.as_str().into(), &tree).await?;
            manifest.edited_copies = edited.iter().map(|change| key(&change.path)).collect();
            manifest.with_copies = Some(files);
        }
        Ok(tree)
    }

    pub(super) async fn scan_all(
        &self,
        worktree: &Checkout,
        excluded: &Excluded,
        scratches: &mut Vec<PathBuf>,
    ) -> Result<(Scan, Nested), GitError> {
        // Never in a nested repository's git folder: an agent can make that any folder on the host.
        let mut scratch = || {
            let scratch = worktree.git_dir.join(scratch_name());
            scratches.push(scratch.clone());
            scratch
        };
        let top = self
            .scan(worktree.clone(), scratch(), Path::new(""), excluded)
            .await?;
        let mut waiting: BTreeSet<PathBuf> = top.linked.union(&top.overlaid).cloned().collect();
        let mut nested = Nested::new();
        while let Some(path) = waiting.pop_first() {
            let folder = worktree.path.join(&path);
            let checkout = checkout_at(&*self.host, &folder)
                .await?
                .ok_or(GitError::WorktreeLost(folder))?;
            let history = self.history(&checkout).await?;
            let scan = self.scan(checkout, scratch(), &path, excluded).await?;
            waiting.extend(
                scan.linked
                    .union(&scan.overlaid)
                    .map(|inner| path.join(inner)),
            );
            nested.insert(path, (scan, history));
        }
        Ok((top, nested))
    }

    pub(super) async fn check_size(&self, work: &Work, limit: u64) -> Result<(), GitError> {
        let mut sizes = work.scan.changed.clone();
        if let Some((checkout, history)) = self.replacement(&work.scan.checkout).await? {
            sizes.insert(".git".into(), self.history_size(&checkout, &history).await?);
        }
        for (path, (scan, history)) in &work.nested {
            sizes.extend(
                scan.changed
                    .iter()
                    .map(|(name, bytes)| (path.join(name), *bytes)),
            );
            sizes.insert(
                path.join(".git"),
                self.history_size(&scan.checkout, history).await?,
            );
        }
        match sizes.values().sum() {
            bytes if bytes > limit => Err(GitError::SnapshotTooLarge {
                bytes,
                limit,
                biggest: biggest(&sizes),
            }),
            _ => Ok(()),
        }
    }

    /// Stores each nested repository, innermost first, and returns the commit for each one's gitlink.
    async fn keep_all_nested(
        &self,
        before: &Manifest,
        nested: Nested,
    ) -> Result<(Manifest, BTreeMap<PathBuf, String>), GitError> {
        let mut manifest = Manifest {
            has_nested: !nested.is_empty(),
            ..Manifest::default()
        };
        let mut gitlinks = BTreeMap::new();
        for (path, (scan, history)) in nested.into_iter().rev() {
            let tree = scan
                .write_tree(self, &scan.excluded, &links_of(&scan, &path, &gitlinks))
                .await?;
            let (commit, kept) = self
                .keep_nested(
                    &scan.checkout,
                    &scan.scratch,
                    history,
                    &tree,
                    before.nested.get(&key(&path)),
                )
                .await?;
            manifest.nested.extend(kept.map(|kept| (key(&path), kept)));
            gitlinks.insert(path, commit);
        }
        Ok((manifest, gitlinks))
    }

    /// A commit that reaches the packs, so that they live as long as the snapshot.
    async fn hold_packs(&self, manifest: &Manifest) -> Result<Option<String>, GitError> {
        let packs: BTreeSet<_> = manifest
            .nested
            .values()
            .chain(&manifest.replacement)
            .map(|kept| &kept.pack)
            .collect();
        if packs.is_empty() {
            return Ok(None);
        }
        let entries: String = packs
            .iter()
            .map(|pack| format!("100644 blob {pack}\t{pack}.pack\n"))
            .collect();
        let tree = self.git().arg("mktree").stdin(entries).text().await?;
        Ok(Some(
            self.git()
                .record(&tree, &[], "Nested repositories\n")
                .await?,
        ))
    }

    async fn has_conflict_markers(&self, scan: &Scan) -> Result<bool, GitError> {
        let unmerged: Vec<_> = scan.unmerged.iter().collect();
        for paths in unmerged.chunks(500) {
            let search = scan
                .git(self)
                .words("grep --quiet --extended-regexp")
                .arg("^(<{7,}|>{7,}) ");
            if search.paths(paths).answer().await?.1 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The newest commit of the base branch that the commits `built_on` have taken in, if it is later than `base`.
    pub(super) async fn newest_base(
        &self,
        base: &CommitId,
        tip: Option<&str>,
        built_on: &[&str],
    ) -> Result<CommitId, GitError> {
        if let Some(tip) = tip.filter(|tip| *tip != base.as_str())
            && let Some(shared) = self
                .git()
                .args(["merge-base", tip])
                .args(built_on)
                .optional_text()
                .await?
            && self.git().is_ancestor(base.as_str(), &shared).await?
        {
            return Ok(shared.into());
        }
        Ok(base.clone())
    }
}

fn links_of(
    scan: &Scan,
    prefix: &Path,
    commits: &BTreeMap<PathBuf, String>,
) -> Vec<(PathBuf, String)> {
    scan.linked
        .iter()
        .filter_map(|path| Some((path.clone(), commits.get(&prefix.join(path))?.clone())))
        .collect()
}

/// Names the heaviest top-level entries: by one file if that is most of the weight, or else by the folder.
fn biggest(sizes: &BTreeMap<PathBuf, u64>) -> String {
    let mut groups = BTreeMap::<&Path, (u64, (u64, &Path))>::new();
    for (path, bytes) in sizes {
        let top = path.iter().next().map_or(&**path, Path::new);
        let (total, largest) = groups.entry(top).or_insert((0, (0, path)));
        *total += bytes;
        *largest = (*largest).max((*bytes, path));
    }
    let named = groups.into_iter().map(|(top, (total, file))| {
        if file.0 * 2 > total {
            file
        } else {
            (total, top)
        }
    });
    let named = named.collect::<BTreeSet<_>>().into_iter().rev().take(5);
    named
        .map(|(bytes, path)| format!("{} ({})", path.display(), size(bytes)))
        .collect::<Vec<_>>()
        .join(", ")
}
