//! A repository of its own for a project's unlanded snapshots, which a backup carries.

use flightdeck_domain::{Snapshot, boxed};

use super::{GitError, Repo};

impl Repo {
    /// This repository's root is a git folder, with no checkout.
    pub fn as_store(&self) -> Self {
        self.bare(&self.root)
    }

    #[boxed]
    pub async fn has_snapshot(&self, snapshot: &Snapshot) -> bool {
        self.git()
            .resolve([snapshot.commit.as_str()])
            .await
            .is_ok_and(|[found]| found.is_some())
    }

    /// Gives `store` the snapshot with all its history, under a ref in `folder`, and makes it if need be.
    #[boxed]
    pub async fn copy_snapshot(
        &self,
        store: &Repo,
        folder: &str,
        snapshot: &Snapshot,
    ) -> Result<(), GitError> {
        store.found(&store.root, "none").await?;
        let format = self
            .git()
            .words("rev-parse --show-object-format")
            .text()
            .await?;
        let config = format!(
            "[core]\nrepositoryformatversion = 1\nbare = true\n[extensions]\nobjectformat = {format}\n"
        );
        store
            .host
            .write(&store.root.join("config"), config.as_bytes())
            .await?;
        if let Some(shallow) = self
            .host
            .read(&self.common_dir().await?.join("shallow"))
            .await?
        {
            store
                .host
                .write(&store.root.join("shallow"), &shallow)
                .await?;
        }
        self.ship(store, folder, snapshot.commit.as_str())
            .await
            .map(drop)
    }
}
