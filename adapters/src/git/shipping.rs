//! Keeps a replica on another host like the user's repository, so that worktrees borrow from either in the same way.

use flightdeck_domain::{CommitId, boxed};

use super::inheritance::CopyKind;
use super::layout::Checkout;
use super::objects::GITLINK;
use super::refs::{Refs, is_symbolic};
use super::{GitError, Repo};

/// What a replica has checked out. It never gets a commit.
const NO_BRANCH: &str = "flightdeck-replica";
/// A file in its git folder, with a digest of the settings and hooks that it was last given.
const MARK: &str = "flightdeck-replica";

impl Repo {
    /// Brings `replica` up to date, and makes it if need be. It has no files of its own. It gets the settings, hooks
    /// and refs, and all that a checkout of each of `commits` takes.
    #[boxed]
    pub async fn replicate(
        &self,
        replica: &Repo,
        base_branch: &str,
        commits: &[&CommitId],
    ) -> Result<(), GitError> {
        let git_dir = replica.root.join(".git");
        self.ship_settings(&replica.bare(&git_dir)).await?;
        self.ship_refs(replica, base_branch).await?;
        for commit in commits {
            self.ship(replica, "shipped", commit.as_str()).await?;
            self.ship_large_files(replica, commit).await?;
            self.ship_submodules(
                &replica.bare(&git_dir),
                commit.as_str(),
                self.user_checkouts().await?,
            )
            .await?;
        }
        Ok(())
    }

    async fn ship_settings(&self, to: &Repo) -> Result<(), GitError> {
        let inheritance = self.inheritance(CopyKind::Replica).await?;
        let mark = to.root.join(MARK);
        if to.host.read(&mark).await? != Some(inheritance.digest()) {
            to.found(&to.root, NO_BRANCH).await?;
            to.bequeath(&inheritance, &to.root).await?;
            to.host.write(&mark, &inheritance.digest()).await?;
        }
        Ok(())
    }

    async fn ship_refs(&self, to: &Repo, base_branch: &str) -> Result<(), GitError> {
        let (mut ours, theirs) =
            tokio::try_join!(self.shared_refs(base_branch), to.shared_refs(base_branch))?;
        ours.retain(|_, object| !is_symbolic(object));
        if self.promisor().await?.is_some() {
            // A partial clone would first have to download each branch that it sends.
            let base = format!("refs/heads/{base_branch}");
            let tags = self
                .git()
                .refs(&[&format!("--merged={base}"), "refs/tags", &base])
                .await?;
            ours = theirs.clone().into_iter().chain(tags).collect::<Refs>();
        }
        let due = ours
            .iter()
            .filter(|(name, object)| theirs.get(*name) != Some(object));
        let mut walk = String::from_iter(due.map(|(_, object)| format!("{object}\n")));
        if !walk.is_empty() {
            walk.extend(
                self.present(theirs.values())
                    .await?
                    .iter()
                    .map(|held| format!("^{held}\n")),
            );
            self.send_pack(
                to,
                self.git().words("pack-objects --quiet --revs").stdin(walk),
            )
            .await?;
        }
        to.move_refs(&theirs, &ours).await
    }

    /// Each goes where `git submodule` would keep it, which is one of the places that a worktree is filled from.
    async fn ship_submodules(
        &self,
        to: &Repo,
        commit: &str,
        checkouts: Vec<Checkout>,
    ) -> Result<(), GitError> {
        let declared = self.git().declared_submodules(commit).await?;
        if declared.is_empty() {
            return Ok(());
        }
        let entries = self
            .git()
            .words("ls-tree -r -d -z")
            .arg(commit)
            .entries()
            .await?;
        for link in entries.iter().filter(|entry| entry.mode == GITLINK) {
            let Some(declared) = declared.get(&link.path) else {
                continue;
            };
            let sources = self
                .submodule_sources(&checkouts, &link.path, Some(declared))
                .await?;
            let Some(source) = self.source_with(&sources, &link.object).await? else {
                continue;
            };
            let from = self.bare(&source.git_dir);
            let copy = to.bare(&to.root.join("modules").join(&declared.name));
            from.ship_settings(&copy).await?;
            from.ship_refs(&copy, "").await?;
            from.ship(&copy, "shipped", &link.object).await?;
            Box::pin(from.ship_submodules(&copy, &link.object, sources.clone())).await?;
        }
        Ok(())
    }
}
