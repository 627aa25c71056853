//! The user's branches and tags as a worktree sees them, and the branches and stashes that its agent has made.

use std::collections::BTreeMap;
use std::path::Path;

use flightdeck_domain::boxed;

use super::command::Git;
use super::workdir::state_of;
use super::{GitError, Repo};

/// A file in a worktree's state folder: the refs that it was last given.
const GIVEN: &str = "refs";

/// Each ref's object, or `ref: <name>` for a symbolic one.
pub(super) type Refs = BTreeMap<String, String>;

/// Whether it is the branch of an attempt or a Flight, here or on a remote.
pub(super) fn is_ours(name: &str) -> bool {
    let on_remote = name
        .strip_prefix("refs/remotes/")
        .and_then(|rest| Some(rest.split_once('/')?.1));
    let branch = name
        .strip_prefix("refs/heads/")
        .or(on_remote)
        .unwrap_or_default();
    branch.starts_with("pkt/") || branch.starts_with("packetbench/flight/")
}

pub(super) fn is_symbolic(value: &str) -> bool {
    value.starts_with("ref: ")
}

impl Repo {
    async fn refs_under(&self, folders: &'static str) -> Result<Refs, GitError> {
        let format =
            "--format=%(refname) %(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end)";
        let listing = self
            .git()
            .args(["for-each-ref", format])
            .words(folders)
            .text()
            .await?;
        Ok(listing
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(a, b)| (a.into(), b.into()))
            .collect())
    }

    /// No rival's branch is among them, unless it is the base.
    pub(super) async fn shared_refs(&self, base_branch: &str) -> Result<Refs, GitError> {
        let mut refs = self.refs_under("refs/heads refs/remotes refs/tags").await?;
        refs.retain(|name, _| {
            !is_ours(name) || name.strip_prefix("refs/heads/") == Some(base_branch)
        });
        Ok(refs)
    }

    /// Gives `refs` to the new repository of the worktree or the stage at `path`.
    pub(super) async fn give_refs(
        &self,
        refs: &Refs,
        path: &Path,
        git_dir: &Path,
    ) -> Result<(), GitError> {
        let mut packed = String::new();
        for (name, value) in refs {
            match is_symbolic(value) {
                true => {
                    self.host
                        .write(&git_dir.join(name), format!("{value}\n").as_bytes())
                        .await?
                }
                false => packed += &format!("{value} {name}\n"),
            }
        }
        self.host
            .write(&git_dir.join("packed-refs"), packed.as_bytes())
            .await?;
        self.note_given(refs, path).await
    }

    async fn note_given(&self, refs: &Refs, path: &Path) -> Result<(), GitError> {
        Ok(self
            .host
            .write(
                &state_of(path).join(GIVEN),
                serde_json::json!(refs).to_string().as_bytes(),
            )
            .await?)
    }

    async fn given(&self, path: &Path) -> Result<Refs, GitError> {
        let record = self
            .host
            .read_all(&[state_of(path).join(GIVEN)], u64::MAX)
            .await?
            .pop()
            .flatten();
        Ok(serde_json::from_slice(&record.unwrap_or_default()).unwrap_or_default())
    }

    /// Shows a worktree where the user's branches and tags are now. One that its agent has moved stays.
    #[boxed]
    pub async fn refresh_refs(&self, path: &Path, base_branch: &str) -> Result<(), GitError> {
        let (given, now) = tokio::try_join!(self.given(path), self.shared_refs(base_branch))?;
        if given == now {
            return Ok(());
        }
        let (repo, _) = self.open(path).await?;
        let held = repo.refs_under("refs/heads refs/remotes refs/tags").await?;
        let head = repo.git().head_branch().await?;
        let is_untouched =
            |name: &String| held.get(name) == given.get(name) && Some(name) != head.as_ref();
        let untouched = |refs: &Refs| {
            Refs::from_iter(
                refs.clone()
                    .into_iter()
                    .filter(|(name, _)| is_untouched(name)),
            )
        };
        // A deleted branch may have been the last to keep its commits, and then git no longer lists it.
        let gone = given
            .iter()
            .filter(|(name, _)| !now.contains_key(*name) && !held.contains_key(*name));
        let mut from = untouched(&given);
        from.extend(gone.map(|(name, object)| (name.clone(), object.clone())));
        repo.move_refs(&from, &untouched(&now)).await?;
        self.note_given(&now, path).await
    }

    pub(super) async fn move_refs(&self, from: &Refs, to: &Refs) -> Result<(), GitError> {
        let gone = from.keys().filter(|name| !to.contains_key(*name));
        let moved = to
            .iter()
            .filter(|(name, object)| from.get(*name) != Some(object) && !is_symbolic(object));
        // Deletions go first: `release` may have given way to `release/1.0`, and git cannot have both.
        for orders in [
            String::from_iter(gone.map(|name| format!("delete {name}\n"))),
            String::from_iter(moved.map(|(name, object)| format!("update {name} {object}\n"))),
        ] {
            if !orders.is_empty() {
                self.git()
                    .words("update-ref --no-deref --stdin")
                    .stdin(orders)
                    .run()
                    .await?;
            }
        }
        Ok(())
    }

    /// In a worktree: the branches that its agent has made or moved, and its stashes, the oldest first.
    pub(super) async fn side_work(&self, branch: &str) -> Result<(Refs, Vec<String>), GitError> {
        let (given, mut own) = tokio::try_join!(
            self.given(&self.root),
            self.refs_under("refs/heads refs/stash")
        )?;
        let stashes = self.git().take_stashes(&mut own).await?;
        own.remove(&format!("refs/heads/{branch}"));
        own.retain(|name, object| given.get(name) != Some(object) && !is_symbolic(object));
        Ok((own, stashes))
    }

    pub(super) async fn restore_side_work(
        &self,
        branches: &Refs,
        stashes: &[String],
    ) -> Result<(), GitError> {
        for (name, commit) in branches {
            // The user may have made `fix` since, beside which `fix/one` cannot be. The snapshot still has it.
            self.git()
                .args(["update-ref", name, commit])
                .output()
                .await?;
        }
        self.git().put_stashes(stashes).await
    }
}

impl Git<'_> {
    /// Takes the stash out of `refs`, and gives all its entries, the oldest first.
    pub(super) async fn take_stashes(self, refs: &mut Refs) -> Result<Vec<String>, GitError> {
        let mut stashes = Vec::from_iter(refs.remove("refs/stash"));
        if !stashes.is_empty() {
            let listing = self
                .words("rev-list --walk-reflogs refs/stash --")
                .text()
                .await?;
            stashes.extend(listing.lines().skip(1).map(str::to_owned));
            stashes.reverse();
        }
        Ok(stashes)
    }

    pub(super) async fn put_stashes(self, stashes: &[String]) -> Result<(), GitError> {
        for stash in stashes {
            let subject = self
                .clone()
                .words("rev-list --no-walk --no-commit-header --format=%s");
            let subject = subject.arg(stash).text().await?;
            let message = if subject.is_empty() {
                "stashed"
            } else {
                &subject
            };
            let put = self.clone().words("update-ref --create-reflog -m");
            put.args([message, "refs/stash", stash]).run().await?;
        }
        Ok(())
    }
}
