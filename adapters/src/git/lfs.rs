//! Carries the content of Git LFS files, which lies beside a repository's objects and not among them.

use std::path::{Path, PathBuf};

use flightdeck_domain::CommitId;

use super::command::{path, records, under};
use super::layout::scratch_name;
use super::{GitError, Repo};

const STORE: &str = "lfs/objects";

impl Repo {
    /// Those of `names` that its store lacks.
    async fn lacking(&self, names: Vec<PathBuf>) -> Result<Vec<PathBuf>, GitError> {
        let there = self.host.stat_all(&under(&self.common_dir().await?.join(STORE), &names)).await?;
        Ok(names.into_iter().zip(there).filter_map(|(name, info)| info.is_none().then_some(name)).collect())
    }

    /// Gives a replica the content that the user has of the files in `commit`.
    pub(super) async fn ship_large_files(&self, to: &Repo, commit: &CommitId) -> Result<(), GitError> {
        let store = self.common_dir().await?.join(STORE);
        if !self.exists(&store).await? {
            return Ok(());
        }
        to.require_lfs(commit).await?;
        let listing = self.git().words("lfs ls-files --long").arg(commit.as_str()).output().await?.stdout;
        let name = |line: &str| Some(Path::new(line.get(..2)?).join(line.get(2..4)?).join(line.get(..64)?));
        let mut names = to.lacking(String::from_utf8_lossy(&listing).lines().filter_map(name).collect()).await?;
        let absent = self.lacking(names.clone()).await?;
        names.retain(|name| !absent.contains(name));
        self.send_files(&store, &names, to, &to.common_dir().await?.join(STORE)).await
    }

    /// Gives `to` the content that only this repository has. `git lfs` stores each file by its true hash, so an agent
    /// cannot pass one content off as another.
    pub async fn hand_in_large_files(&self, to: &Repo) -> Result<(), GitError> {
        let store = self.common_dir().await?.join(STORE);
        if !self.exists(&store).await? {
            return Ok(());
        }
        let listing = self.shell(&self.root, r#"cd "$1" && find . -type f -print0"#, [&store]).await?;
        let names = to.lacking(records(&listing).map(|name| path(&name[2..])).collect()).await?;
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
