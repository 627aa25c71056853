//! Brackets the time in which a worktree is prepared. What changes between the two ends is not the agent's work.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use flightdeck_domain::boxed;

use super::command::Git;
use super::fingerprint::ABSENT;
use super::layout::Checkout;
use super::nested::{Manifest, key, unkey};
use super::provided::{Before, Provided, Provision};
use super::scan::{Excluded, Scan};
use super::snapshot::Nested;
use super::{GitError, NewWorktree, Repo, SnapshotRequest};

impl Repo {
    /// A new folder starts from a known tree, so what a `post-checkout` hook wrote counts as provided too.
    pub(super) async fn begin_preparing_new(
        &self,
        worktree: &Checkout,
        new: &NewWorktree,
        manifest: &Manifest,
    ) -> Result<(), GitError> {
        let (base, tree) = match &new.from {
            Some(snapshot) => (
                snapshot.base.clone(),
                manifest.files_of(snapshot).to_owned(),
            ),
            None => (new.base.clone(), new.base.to_string()),
        };
        let editable_copies = manifest.edited_copies.clone();
        if !editable_copies.is_empty() {
            let copies: BTreeSet<_> = editable_copies.iter().map(|key| unkey(key)).collect();
            self.note_copies(worktree, &copies).await?;
        }
        let before = Some(Before {
            base,
            tree,
            exempt: manifest.nested.keys().cloned().collect(),
        });
        self.note_provided(
            worktree,
            &Provided {
                files: BTreeMap::new(),
                editable_copies,
                before,
                ignored: manifest.ignored.clone(),
            },
        )
        .await
    }

    /// Notes the work in a folder that is about to be prepared again. Does nothing if preparing has begun.
    #[boxed]
    pub async fn begin_preparing(&self, request: &SnapshotRequest) -> Result<(), GitError> {
        let (repo, worktree) = self.open(&request.path).await?;
        let provided = repo.provided(&worktree).await?;
        if provided.before.is_some() {
            return Ok(());
        }
        let mut scratches = Vec::new();
        let before = repo.work_so_far(request, &worktree, &mut scratches).await;
        self.host.remove_all(&scratches).await?;
        repo.note_provided(
            &worktree,
            &Provided {
                before: Some(before?),
                ..provided
            },
        )
        .await
    }

    async fn work_so_far(
        &self,
        request: &SnapshotRequest,
        worktree: &Checkout,
        scratches: &mut Vec<PathBuf>,
    ) -> Result<Before, GitError> {
        let mut work = self.work_in(worktree, scratches).await?;
        let mut exempt: BTreeSet<_> = work.scan.linked.iter().map(|path| key(path)).collect();
        // A folder that was kept for its size must still be fit to resume.
        let mut room = request.size_limit;
        work.scan.changed.retain(|path, bytes| {
            let left = room.checked_sub(*bytes);
            room = left.unwrap_or(room);
            exempt.extend(left.is_none().then(|| key(path)));
            left.is_some()
        });
        let base = request
            .previous
            .as_ref()
            .map_or(&request.base, |snapshot| &snapshot.base)
            .clone();
        let tree = self.write_work(&work, &base, &[]).await?;
        // If setup overwrites a file of the agent's, this may be all that holds it until the next snapshot.
        let commit = self.git().record(&tree, &[], "Work before setup\n").await?;
        let folder = format!("before-setup/{}", request.worktree);
        self.ship_beyond(
            self.lender(),
            &folder,
            &commit,
            &[&format!("{base}^{{tree}}")],
        )
        .await?;
        Ok(Before { base, tree, exempt })
    }

    /// Notes what has changed since preparing began, whether or not it went well. Does nothing if it has ended.
    /// No agent may work in the folder before this has succeeded.
    #[boxed]
    pub async fn end_preparing(&self, path: &Path) -> Result<(), GitError> {
        let (repo, worktree) = self.open(path).await?;
        let mut provided = self.provided(&worktree).await?;
        let Some(before) = provided.before.take() else {
            return Ok(());
        };
        let mut scratches = Vec::new();
        let compared = repo
            .compare(&worktree, &before, &mut provided, &mut scratches)
            .await;
        self.host.remove_all(&scratches).await?;
        compared?;
        if let Some(tree) = provided.ignored.take() {
            repo.lay_extras(&worktree, &tree, true).await?;
        }
        self.note_provided(&worktree, &provided).await
    }

    async fn compare<'a>(
        &'a self,
        worktree: &Checkout,
        before: &Before,
        provided: &mut Provided,
        scratches: &mut Vec<PathBuf>,
    ) -> Result<(), GitError> {
        let staged_in = |git: Git<'a>| {
            let diff = git.words("diff-index --cached -z --name-only --no-renames");
            diff.args([&*before.tree, "--"]).listed()
        };
        let excluded = Excluded::default();
        let (scanned, staged) = tokio::join!(
            self.scan_all(worktree, &excluded, scratches),
            staged_in(self.git_in(worktree))
        );
        let (scan, nested) = scanned?;
        let mut suspects = BTreeSet::from_iter(match scan.is_index_changed {
            true => staged_in(scan.git(self)).await?,
            false => staged?,
        });
        suspects.extend(scan.changed.keys().cloned());
        suspects.extend(
            scan.linked
                .iter()
                .filter(|path| !is_as_filled(&nested, path))
                .cloned(),
        );
        let copies = self.copies(worktree).await?;
        provided
            .editable_copies
            .extend(suspects.intersection(&copies).map(|path| key(path)));

        suspects.retain(|path| !before.exempts(&scan, path));
        provided.files.clear();
        if suspects.is_empty() {
            return Ok(());
        }
        let earlier = self.entries_of(&before.tree).await?;
        let in_base = self.entries_of(before.base.as_str()).await?;
        for (path, left) in self.fingerprints(&scan, &nested, &suspects).await? {
            let was = earlier.get(&path).map_or(ABSENT, String::as_str);
            if left != was {
                let work = (earlier.get(&path) != in_base.get(&path)).then(|| was.to_owned());
                provided.files.insert(key(&path), Provision { left, work });
            }
        }
        Ok(())
    }
}

impl Before {
    fn exempts(&self, scan: &Scan, path: &Path) -> bool {
        self.exempt.contains(&key(path))
            || (scan.linked.contains(path)
                && self
                    .exempt
                    .iter()
                    .any(|inner| unkey(inner).starts_with(path)))
    }
}

/// Whether the repository at `path` is a submodule to which nothing has happened.
fn is_as_filled(nested: &Nested, path: &Path) -> bool {
    let mut within = nested.iter().filter(|(inner, _)| inner.starts_with(path));
    within.all(|(_, (scan, history))| {
        scan.changed.is_empty() && history.is_as_borrowed() && !history.shared
    })
}
