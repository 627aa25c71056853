//! Builds a tree that has one side's code, and the other's tests and runner settings.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use flightdeck_domain::examination::{Protection, Role};
use flightdeck_domain::{CommitId, TreeId, boxed};

use super::command::{path, records};
use super::layout::scratch_name;
use super::{ChangeKind, GitError, Repo};

/// A larger file is generated, and holds no tests.
const LARGEST_SPLICED: usize = 4 << 20;

impl Repo {
    #[boxed]
    pub async fn tree_at(&self, commit: &CommitId) -> Result<TreeId, GitError> {
        self.tree_of(commit).await
    }

    /// It is `code` itself if the two differ in no test and no setting.
    #[boxed]
    pub async fn mix(
        &self,
        code: &TreeId,
        tests: &TreeId,
        protection: &Protection,
    ) -> Result<TreeId, GitError> {
        let mut entries = Vec::new();
        for change in self.raw_changes(&code.as_str().into(), tests).await? {
            let (mode, object) = match protection.role(&change.path.to_string_lossy()) {
                Role::Test | Role::Setting => (change.new_mode, change.new_object),
                Role::Mixed(parts) if change.kind != ChangeKind::Added => {
                    let read =
                        async |tree| self.read_start(tree, &change.path, LARGEST_SPLICED).await;
                    let (own, theirs) = tokio::try_join!(read(code), read(tests))?;
                    let [own, theirs] = [own, theirs].map(|content| {
                        String::from_utf8(content.unwrap_or_default())
                            .ok()
                            .filter(|text| text.len() < LARGEST_SPLICED)
                    });
                    let Some(spliced) = own
                        .zip(theirs)
                        .and_then(|(own, theirs)| parts.splice(&own, &theirs))
                    else {
                        continue;
                    };
                    (
                        if change.new_mode == "100755" {
                            change.new_mode
                        } else {
                            "100644".into()
                        },
                        self.git()
                            .words("hash-object -w --no-filters --stdin")
                            .stdin(spliced)
                            .text()
                            .await?,
                    )
                }
                Role::Code | Role::Mixed(_) => continue,
            };
            entries.extend(
                [
                    format!("{mode} {object}\t").as_bytes(),
                    change.path.as_os_str().as_bytes(),
                    b"\0",
                ]
                .concat(),
            );
        }
        if entries.is_empty() {
            return Ok(code.clone());
        }
        let index = self.common_dir().await?.join(scratch_name());
        let git = self
            .git()
            .index(&index)
            .config("core.splitIndex=false")
            .config("core.sparseCheckout=false");
        let mixed = async {
            git.clone()
                .arg("read-tree")
                .arg(code.as_str())
                .run()
                .await?;
            git.clone()
                .words("update-index -z --replace --index-info")
                .stdin(entries)
                .run()
                .await?;
            git.clone().words("write-tree --missing-ok").text().await
        };
        let mixed = mixed.await;
        self.host.remove(&index).await?;
        Ok(mixed?.into())
    }

    /// A commit for a stage to stand on. Nothing keeps it.
    pub async fn commit_on(&self, parent: &CommitId, tree: &TreeId) -> Result<CommitId, GitError> {
        Ok(self
            .git()
            .record(tree.as_str(), &[parent.as_str()], "The work so far\n")
            .await?
            .into())
    }

    pub async fn files_of(&self, tree: &TreeId) -> Result<Vec<PathBuf>, GitError> {
        self.git()
            .words("ls-tree -r -z --name-only")
            .arg(tree.as_str())
            .listed()
            .await
    }

    /// The files of `tree` that hold `text`.
    #[boxed]
    pub async fn files_with(&self, tree: &str, text: &str) -> Result<Vec<PathBuf>, GitError> {
        let (listing, _) = self
            .git()
            .words("grep -I -l -z --fixed-strings -e")
            .args([text, tree, "--"])
            .answer()
            .await?;
        Ok(records(&listing)
            .filter_map(|record| record.get(tree.len() + 1..))
            .map(path)
            .collect())
    }
}
