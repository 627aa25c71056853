//! Carries the content of Git LFS files, which lies beside a repository's objects and not among them.

use std::path::{Path, PathBuf};

use flightdeck_domain::{CommitId, Snapshot, boxed};

use super::command::{joined, path, records, under};
use super::layout::{Checkout, scratch_name};
use super::{GitError, Repo};

const STORE: &str = "lfs/objects";

impl Repo {
    /// Those of `names` that its store lacks.
    async fn lacking(&self, names: Vec<PathBuf>) -> Result<Vec<PathBuf>, GitError> {
        if names.is_empty() {
            return Ok(names);
        }
        let there = self
            .host
            .stat_all(&under(&self.common_dir().await?.join(STORE), &names))
            .await?;
        Ok(names
            .into_iter()
            .zip(there)
            .filter_map(|(name, info)| info.is_none().then_some(name))
            .collect())
    }

    /// Gives a replica the content that the user has of the files in `commit`.
    pub(super) async fn ship_large_files(
        &self,
        to: &Repo,
        commit: &CommitId,
    ) -> Result<(), GitError> {
        let store = self.common_dir().await?.join(STORE);
        if !self.exists(&store).await? {
            return Ok(());
        }
        to.require_lfs(commit).await?;
        let listing = self
            .git()
            .words("lfs ls-files --long")
            .arg(commit.as_str())
            .output()
            .await?
            .stdout;
        let name = |line: &str| {
            Some(
                Path::new(line.get(..2)?)
                    .join(line.get(2..4)?)
                    .join(line.get(..64)?),
            )
        };
        let mut names = to
            .lacking(
                String::from_utf8_lossy(&listing)
                    .lines()
                    .filter_map(name)
                    .collect(),
            )
            .await?;
        let absent = self.lacking(names.clone()).await?;
        names.retain(|name| !absent.contains(name));
        self.send_files(&store, &names, to, &to.common_dir().await?.join(STORE))
            .await
    }

    /// In a worktree: the tree `before`, with the content that the user's store does not have yet.
    pub(super) async fn keep_large_files(
        &self,
        scratch: &Path,
        before: Option<String>,
    ) -> Result<Option<String>, GitError> {
        let git_dir = self.common_dir().await?;
        let names = self.lender().lacking(self.stored().await?).await?;
        if names.is_empty() {
            return Ok(before);
        }
        let store = Checkout {
            path: git_dir.join(STORE),
            git_dir,
        };
        let git = self.on_empty_index(&store, scratch);
        git.clone()
            .arg("read-tree")
            .arg(before.as_deref().unwrap_or("--empty"))
            .run()
            .await?;
        for names in names.chunks(500) {
            let objects = git
                .clone()
                .words("hash-object -w --no-filters --")
                .args(names)
                .text()
                .await?;
            let entries = Vec::from_iter(
                names
                    .iter()
                    .zip(objects.lines())
                    .map(|(name, it)| joined(format!("100644 {it}\t"), name)),
            );
            git.clone()
                .words("update-index --add -z --index-info")
                .records(entries)
                .run()
                .await?;
        }
        git.arg("write-tree").text().await.map(Some)
    }

    /// Puts the content that `snapshot` keeps back into the store, if that has lost any.
    #[boxed]
    pub async fn revive_large_files(&self, snapshot: &Snapshot) -> Result<(), GitError> {
        let Some(tree) = self.manifest(snapshot).await?.large else {
            return Ok(());
        };
        let names = self
            .lacking(self.entries_of(&tree).await?.into_keys().collect())
            .await?;
        let take_in = r#"tree=$1; shift; for name; do
            git cat-file blob "$tree:$name" | git -c core.hooksPath=/dev/null lfs clean >/dev/null || exit; done"#;
        for names in names.chunks(500) {
            self.shell(
                &self.root,
                take_in,
                Vec::from_iter([PathBuf::from(&tree)].into_iter().chain(names.to_vec())),
            )
            .await?;
        }
        Ok(())
    }

    async fn stored(&self) -> Result<Vec<PathBuf>, GitError> {
        let store = self.common_dir().await?.join(STORE);
        if !self.exists(&store).await? {
            return Ok(Vec::new());
        }
        let listing = self
            .shell(&self.root, r#"cd "$1" && find . -type f -print0"#, [&store])
            .await?;
        Ok(records(&listing).map(|name| path(&name[2..])).collect())
    }

    /// Gives `to` the content that only this repository has. `git lfs` stores each file by its true hash, so an agent
    /// cannot pass one content off as another.
    #[boxed]
    pub async fn hand_in_large_files(&self, to: &Repo) -> Result<(), GitError> {
        let store = self.common_dir().await?.join(STORE);
        let names = to.lacking(self.stored().await?).await?;
        if names.is_empty() {
            return Ok(());
        }
        let scratch = to.common_dir().await?.join(scratch_name());
        let take_in = r#"find "$1" -type f -exec sh -ec 'for file; do
            git -c core.hooksPath=/dev/null lfs clean <"$file" >/dev/null; done' sh {} +"#;
        let sent = async {
            self.send_files(&store, &names, to, &scratch).await?;
            to.shell(&to.root, take_in, [&scratch]).await.map(drop)
        };
        let sent = sent.await;
        to.host.remove(&scratch).await?;
        sent
    }
}
