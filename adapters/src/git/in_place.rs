//! Saves the user's own checkout before an agent works in it, touching neither its index nor its HEAD.

use std::path::{Path, PathBuf};

use flightdeck_domain::{ConversationId, Snapshot, boxed};

use super::command::{path, records, under};
use super::extras::MOST_IGNORED_BYTES;
use super::layout::{checkout_at, scratch_name, tidy};
use super::scan::{Excluded, Scan};
use super::{GitError, Repo};

/// Lists the files in each of its arguments that holds at most 200. A larger folder was built or installed.
const IN_SMALL_FOLDERS: &str = r#"for top; do
    [ "$(find "$top" | head -n 201 | wc -l)" -gt 200 ] || find "$top" -name .git -prune -o -type f -print0
done 2>/dev/null; true"#;
const MOST_IGNORED_NAMES: usize = 500;

fn folder_of(conversation: &ConversationId) -> String {
    format!("refs/flightdeck/before-turn/{conversation}")
}

impl Repo {
    /// Does nothing in a folder that is in no checkout, or for a turn that has been saved for.
    #[boxed]
    pub async fn save_before_turn(
        &self,
        folder: &Path,
        conversation: &ConversationId,
        turn: u32,
        size_limit: u64,
    ) -> Result<(), GitError> {
        let Ok(top) = self
            .git_within(folder)
            .words("rev-parse --show-toplevel")
            .text()
            .await
        else {
            return Ok(());
        };
        let name = format!("{}/{turn:06}", folder_of(conversation));
        let (Some(checkout), [None]) = (
            checkout_at(&*self.host, top.as_ref()).await?,
            self.git().resolve([&name]).await?,
        ) else {
            return Ok(());
        };
        let scratch = checkout.git_dir.join(scratch_name());
        let saved = async {
            let mut scan = self
                .scan(
                    checkout,
                    scratch.clone(),
                    Path::new(""),
                    &Excluded::default(),
                )
                .await?;
            scan.changed.extend(self.small_ignored_files(&scan).await?);
            // The largest files are left out, and not the whole.
            let mut sizes = Vec::from_iter(scan.changed.clone());
            sizes.sort_by_key(|(_, bytes)| *bytes);
            let mut total = 0;
            scan.changed = sizes
                .into_iter()
                .take_while(|(_, bytes)| {
                    total += bytes;
                    total <= size_limit
                })
                .collect();
            let tree = scan.write_tree(self, &[], &[]).await?;
            let [head] = scan.git(self).resolve(["HEAD"]).await?;
            let commit = self
                .git()
                .record(
                    &tree,
                    head.as_deref().as_slice(),
                    "The checkout before a turn\n",
                )
                .await?;
            self.set_own_ref(&name, &commit).await?;
            self.flush(&[]).await
        };
        let saved = saved.await;
        self.host.remove(&scratch).await?;
        saved
    }

    /// Such as `.env`, which `git clean -x` takes and nothing else has. Each comes with its size.
    async fn small_ignored_files(&self, scan: &Scan) -> Result<Vec<(PathBuf, u64)>, GitError> {
        let top = &scan.checkout.path;
        let mut ignored = scan
            .git(self)
            .words("ls-files -z --others --ignored --exclude-standard --directory")
            .listed()
            .await?;
        ignored.sort_by_key(|name| name.components().count());
        ignored.truncate(MOST_IGNORED_NAMES);
        let listed = self
            .shell(top, IN_SMALL_FOLDERS, under(Path::new("."), &ignored))
            .await?;
        let files = Vec::from_iter(records(&listed).map(|name| tidy(&path(name))));
        let found = self.host.stat_all(&under(top, &files)).await?;
        let mut sizes = Vec::from_iter(
            files
                .into_iter()
                .zip(found)
                .filter_map(|(file, info)| Some((file, info?.bytes))),
        );
        sizes.sort_by_key(|(_, bytes)| *bytes);
        let mut total = 0;
        sizes.retain(|(_, bytes)| {
            total += bytes;
            total <= MOST_IGNORED_BYTES
        });
        Ok(sizes)
    }

    /// The checkout as it was before the conversation's latest turn.
    #[boxed]
    pub async fn before_latest_turn(
        &self,
        conversation: &ConversationId,
    ) -> Result<Option<Snapshot>, GitError> {
        let Some((_, commit)) = self.git().refs(&[&folder_of(conversation)]).await?.pop() else {
            return Ok(None);
        };
        self.untouched(&commit.into()).await.map(Some)
    }
}
