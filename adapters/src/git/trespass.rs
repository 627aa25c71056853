//! Tells what has changed in the user's checkout during a turn, on a host where no guard can prevent that.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use flightdeck_domain::boxed;
use sha2::{Digest, Sha256};

use super::command::under;
use super::error::shown;
use super::refs::is_ours;
use super::workdir::state_of;
use super::{GitError, Repo};

/// A file in a worktree's state folder.
const NOTE: &str = "checkout";
const MOST_NAMED: usize = 20;
/// Of a longer file, only the length and this much of its start are compared.
const COMPARED_BYTES: u64 = 256 << 10;
const FILES_AT_ONCE: usize = 200;

/// What each ref names, and a digest of each file that is not as committed.
type Standing = BTreeMap<String, String>;

impl Repo {
    async fn standing(&self) -> Result<Standing, GitError> {
        let common = self.common_dir().await?;
        let mut standing = Standing::from_iter(
            self.git()
                .refs(&["refs/heads", "refs/stash", "refs/tags"])
                .await?,
        );
        standing.retain(|name, _| !is_ours(name));
        let mut files = under(
            &common.join("hooks"),
            self.host.list(&common.join("hooks")).await?,
        );
        files.push(common.join("config"));
        if self.source != common {
            let git = self.git_at(&self.source);
            standing.insert(
                "HEAD".into(),
                git.clone().head_branch().await?.unwrap_or_default(),
            );
            files.extend(under(
                &self.source,
                git.status("--untracked-files=all").await?.uncommitted,
            ));
        }
        for files in files.chunks(FILES_AT_ONCE) {
            let (infos, starts) = tokio::try_join!(
                self.host.stat_all(files),
                self.host.read_all(files, COMPARED_BYTES)
            )?;
            for ((file, info), start) in files.iter().zip(infos).zip(starts) {
                let digest = format!(
                    "{info:?} {:?}",
                    Sha256::digest(start.unwrap_or_default()).to_vec()
                );
                standing.insert(
                    shown(file.strip_prefix(&self.source).unwrap_or(file)),
                    digest,
                );
            }
        }
        Ok(standing)
    }

    /// Notes how the checkout stands, as a turn begins in the worktree at `path`.
    #[boxed]
    pub async fn note_checkout(&self, path: &Path) -> Result<(), GitError> {
        let note = serde_json::json!(self.standing().await?).to_string();
        Ok(self.host.write(&note_of(path), note.as_bytes()).await?)
    }

    pub async fn forget_checkout(&self, path: &Path) -> Result<(), GitError> {
        Ok(self.host.remove(&note_of(path)).await?)
    }

    /// The first of the refs and files that have changed since the note, if there is one. A landing is no change.
    #[boxed]
    pub async fn checkout_changes(&self, path: &Path) -> Result<Option<Vec<String>>, GitError> {
        let Some(note) = self
            .host
            .read_all(&[note_of(path)], u64::MAX)
            .await?
            .pop()
            .flatten()
        else {
            return Ok(None);
        };
        let before: Standing = serde_json::from_slice(&note).unwrap_or_default();
        let after = self.standing().await?;
        let mut changes = Vec::new();
        for name in BTreeSet::from_iter(before.keys().chain(after.keys())) {
            match (before.get(name), after.get(name)) {
                (was, is) if was == is || changes.len() == MOST_NAMED => {}
                (Some(was), Some(is))
                    if name.starts_with("refs/heads/") && self.only_landed(was, is).await? => {}
                _ => changes.push(name.replacen("refs/heads/", "branch ", 1).replacen(
                    "refs/stash",
                    "the stash",
                    1,
                )),
            }
        }
        Ok(Some(changes))
    }

    async fn only_landed(&self, was: &str, is: &str) -> Result<bool, GitError> {
        let landings = self
            .git()
            .refs(&[&format!("--no-merged={was}"), "refs/flightdeck/landings"])
            .await?;
        let between = self
            .git()
            .arg("rev-list")
            .arg(format!("{was}...{is}"))
            .text()
            .await?;
        Ok(between
            .lines()
            .all(|commit| landings.iter().any(|(_, landed)| landed == commit)))
    }
}

fn note_of(path: &Path) -> PathBuf {
    state_of(path).join(NOTE)
}
