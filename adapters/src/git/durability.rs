//! Gets what has been written onto the disk, before the log says that it is there.

use std::path::Path;

use flightdeck_domain::boxed;

use super::{GitError, Repo};

/// One call for each file system costs the same for one file as for ten thousand.
const FLUSH: &str = r#"PATH=$PATH:/bin:/usr/bin; sync -f "$@" 2>/dev/null || sync"#;
const FREE_KIB: &str =
    r#"PATH=$PATH:/bin:/usr/bin; df -Pk "$@" 2>/dev/null | awk 'NR > 1 { print $4 }'"#;
const LEAST_ROOM_KIB: i64 = 1024;

impl Repo {
    /// Returns once all that was written in the repository, and in the folders `more`, would survive a power cut.
    #[boxed]
    pub async fn flush(&self, more: &[&Path]) -> Result<(), GitError> {
        let common = self.common_dir().await?;
        self.shell(
            &common,
            FLUSH,
            Vec::from_iter(more.iter().copied().chain([&*common])),
        )
        .await
        .map(drop)
    }

    /// The same for the folder at its root alone, which need not be a repository.
    pub async fn flush_folder(&self) -> Result<(), GitError> {
        self.shell(&self.root, FLUSH, ["."]).await.map(drop)
    }

    /// Whether the disk of the repository, or of one of the folders `more`, is full.
    #[boxed]
    pub async fn is_out_of_room(&self, more: &[&Path]) -> bool {
        let free = self
            .shell(
                &self.root,
                FREE_KIB,
                Vec::from_iter(more.iter().copied().chain([&*self.root])),
            )
            .await;
        String::from_utf8_lossy(&free.unwrap_or_default())
            .lines()
            .any(|kib| kib.parse().is_ok_and(|kib: i64| kib < LEAST_ROOM_KIB))
    }
}
