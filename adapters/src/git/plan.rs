//! Works out what a landing would commit, and refuses one that cannot go through.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use flightdeck_domain::{CommitId, Snapshot, TreeId, boxed};

use super::command::{folders_of, joined, text, under};
use super::diff::RawChange;
use super::layout::Checkout;
use super::merge::Merge;
use super::nested::key;
use super::objects::GITLINK;
use super::{ChangeKind, Files, GitError, Repo, StageContent};
use crate::host::FileKind;

/// The tree that a landing would commit, and the tip that it would go on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LandingPlan {
    pub branch: String,
    /// The branch's commit when the plan was made.
    pub onto: CommitId,
    /// The tree of `onto` with the snapshot's change. It is the snapshot's own tree unless the base has moved.
    pub tree: TreeId,
}

impl LandingPlan {
    /// The base as the user would have it just before they commit.
    pub fn stage_content(&self) -> StageContent {
        let Self { branch, onto, tree } = self.clone();
        StageContent {
            base_branch: branch.clone(),
            branch,
            head: onto,
            tree,
            nested_from: None,
            is_sparse: true,
        }
    }
}

impl Repo {
    /// Changes nothing, except that it first settles a publication that was interrupted.
    #[boxed]
    pub async fn plan_landing(
        &self,
        base_branch: &str,
        snapshot: &Snapshot,
        may_link_out: bool,
    ) -> Result<LandingPlan, GitError> {
        self.settle(base_branch).await?;
        let onto = self.require_branch(base_branch).await?;
        let Merge {
            tree, conflicts, ..
        } = self.merge_onto(snapshot, &onto).await?;
        Files::refuse(conflicts, |files| GitError::Conflict {
            branch: base_branch.into(),
            files,
        })?;
        let changes = self.raw_changes(&onto, &tree).await?;
        if changes.is_empty() {
            return Err(GitError::NothingToLand {
                branch: base_branch.into(),
            });
        }
        self.check_gitlinks(snapshot, &tree, &changes).await?;
        if !may_link_out {
            Files::refuse(
                self.links_out(&tree, &changes).await?,
                GitError::LinkOutside,
            )?;
        }
        let checkout = self.checkout_of(base_branch).await?;
        self.check_base(base_branch, checkout.as_ref(), &changes)
            .await?;
        self.require_identity().await?;
        Ok(LandingPlan {
            branch: base_branch.into(),
            onto,
            tree,
        })
    }

    pub(super) async fn require_identity(&self) -> Result<(), GitError> {
        for role in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
            // Left to itself, git would make up an address from the machine's name.
            if self
                .git()
                .config("user.useConfigOnly=true")
                .args(["var", role])
                .output()
                .await?
                .code
                != Some(0)
            {
                return Err(GitError::IdentityMissing);
            }
        }
        Ok(())
    }

    /// A gitlink may land only if it is a declared submodule, at a commit that its remote or the user has.
    pub(super) async fn check_gitlinks(
        &self,
        snapshot: &Snapshot,
        tree: &TreeId,
        changes: &[RawChange],
    ) -> Result<(), GitError> {
        let links: Vec<_> = changes
            .iter()
            .filter(|change| change.new_mode == GITLINK)
            .collect();
        // An integration branch holds only what was looked at as each task landed on it.
        if links.is_empty() || snapshot.is_plain_commit() {
            return Ok(());
        }
        let manifest = self.manifest(snapshot).await?;
        let outer = self.user_checkouts().await?;
        let declared = self.git().declared_submodules(tree.as_str()).await?;
        let mut nested = Vec::new();
        let mut edited = Vec::new();
        let mut unpublished = Vec::new();
        for link in links {
            let kept = manifest.nested.get(&key(&link.path));
            let declared = declared.get(&link.path);
            if declared.is_none() {
                nested.push(link.path.clone());
            } else if kept.is_some_and(|kept| kept.history.head.as_ref() != Some(&kept.files)) {
                edited.push(link.path.clone());
            } else if !kept.is_some_and(|kept| kept.published) {
                let sources = self.submodule_sources(&outer, &link.path, declared).await?;
                if self
                    .source_with(&sources, &link.new_object)
                    .await?
                    .is_none()
                {
                    unpublished.push(link.path.clone());
                }
            }
        }
        Files::refuse(nested, GitError::NestedRepository)?;
        Files::refuse(edited, GitError::SubmoduleEdited)?;
        Files::refuse(unpublished, GitError::SubmoduleUnpublished)
    }

    /// Refuses unless the branch, and its checkout if it has one, can take `changes` without harm.
    pub(super) async fn check_base(
        &self,
        branch: &str,
        checkout: Option<&Checkout>,
        changes: &[RawChange],
    ) -> Result<(), GitError> {
        if let Some((operation, checkout)) = self.operation_on(branch, checkout).await? {
            return Err(GitError::OperationUnderWay {
                branch: branch.into(),
                operation,
                checkout,
            });
        }
        let Some(checkout) = checkout else {
            return Ok(());
        };
        // A fast-forward never touches a submodule's files, so their state does not matter.
        let status = self
            .git_in(checkout)
            .status("--untracked-files=no --ignore-submodules=all")
            .await?;
        Files::refuse(status.uncommitted, |files| GitError::BaseDirty {
            branch: branch.into(),
            files,
        })?;
        let in_the_way = self.in_the_way(checkout, changes).await?;
        Files::refuse(in_the_way, |files| GitError::InTheWay {
            branch: branch.into(),
            files,
        })
    }

    async fn operation_on(
        &self,
        branch: &str,
        checkout: Option<&Checkout>,
    ) -> Result<Option<(&'static str, PathBuf)>, GitError> {
        // These detach HEAD, and note elsewhere which branch they are about.
        let notes = [
            ("rebase", "rebase-merge/head-name"),
            ("rebase", "rebase-merge/update-refs"),
            ("rebase", "rebase-apply/head-name"),
            ("bisect", "BISECT_START"),
        ];
        let checkouts = self.checkouts().await?;
        let places: Vec<_> = checkouts
            .iter()
            .flat_map(|checkout| notes.map(|note| (checkout, note)))
            .collect();
        let files: Vec<_> = places
            .iter()
            .map(|(checkout, (_, file))| checkout.git_dir.join(file))
            .collect();
        for ((checkout, (operation, _)), note) in places
            .iter()
            .zip(self.host.read_all(&files, 1 << 20).await?)
        {
            let note = text(&note.unwrap_or_default());
            if note
                .lines()
                .any(|line| line.strip_prefix("refs/heads/").unwrap_or(line) == branch)
            {
                return Ok(Some((operation, checkout.path.clone())));
            }
        }
        let Some(checkout) = checkout else {
            return Ok(None);
        };
        let heads = self
            .git_in(checkout)
            .resolve(["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"])
            .await?;
        let found = ["merge", "cherry-pick", "revert"]
            .into_iter()
            .zip(heads)
            .find(|(_, head)| head.is_some());
        let mailbox = self
            .exists(&checkout.git_dir.join("rebase-apply/applying"))
            .await?
            .then_some("`git am`");
        Ok(found
            .map(|(operation, _)| operation)
            .or(mailbox)
            .map(|operation| (operation, checkout.path.clone())))
    }

    /// Untracked and ignored files where `changes` would put a file or need a folder. git would overwrite the ignored.
    pub(super) async fn in_the_way(
        &self,
        checkout: &Checkout,
        changes: &[RawChange],
    ) -> Result<Vec<PathBuf>, GitError> {
        let added = changes
            .iter()
            .filter(|change| change.kind == ChangeKind::Added);
        let added: HashSet<&Path> = added.map(|change| &*change.path).collect();
        let needed: BTreeSet<&Path> = added
            .iter()
            .flat_map(|path| folders_of(path).chain([*path]))
            .collect();
        let found = self.host.stat_all(&under(&checkout.path, &needed)).await?;
        let mut suspects = Vec::new();
        for (path, info) in needed.into_iter().zip(found) {
            if info.is_some_and(|info| info.kind != FileKind::Folder || added.contains(path)) {
                suspects.push(path);
            }
        }
        let mut untracked = BTreeSet::new();
        for paths in suspects.chunks(500) {
            // On a file system that ignores case, the file may be there under another spelling.
            let others = self.git_in(checkout).words("ls-files -z --others --");
            let spellings = paths.iter().map(|path| joined(":(literal,icase)", path));
            untracked.extend(others.args(spellings.collect::<Vec<_>>()).listed().await?);
        }
        Ok(untracked.into_iter().collect())
    }
}
