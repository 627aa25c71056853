//! Builds a landing's commit in a worktree of ours, with the user's hooks and signing, and finds it again.

use std::path::{Path, PathBuf};
use std::time::Duration;

use flightdeck_domain::{CommitId, ConversationId, FlightId, Id, TreeId};

use super::command::{Git, joined, last_words, under};
use super::layout::Checkout;
use super::nested::Manifest;
use super::scan::Excluded;
use super::{ChangeKind, GitError, LandingPlan, Repo};
use crate::host::HostError;

/// `owner` is the id of the attempt, the conversation on its own or the cooperative Flight that a landing comes from.
pub(super) fn trailer(owner: &str) -> &'static str {
    match owner.split('_').next() {
        Some(ConversationId::PREFIX) => "Flightdeck-Conversation",
        Some(FlightId::PREFIX) => "Flightdeck-Flight",
        _ => "Flightdeck-Attempt",
    }
}

/// A commit that is ready to be published. A ref under `refs/flightdeck/` keeps it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuiltLanding {
    /// The commit's one parent.
    pub onto: CommitId,
    pub commit: CommitId,
    /// Differs from the plan's tree when a hook changed files.
    pub tree: TreeId,
}

impl Repo {
    /// The commit after `since` by which the attempt landed on the branch, if it has. A publication that was
    /// interrupted is settled first, so the answer is final.
    pub async fn find_landed(
        &self,
        base_branch: &str,
        since: &CommitId,
        owner: &str,
    ) -> Result<Option<CommitId>, GitError> {
        self.settle(base_branch).await?;
        let tip = self.require_branch(base_branch).await?;
        let format = format!("--format=%H %(trailers:key={},valueonly,separator=%x20)", trailer(owner));
        let search = self.git().words("rev-list --no-commit-header --fixed-strings").arg(format!("--grep={owner}"));
        let mentions = search.args([format, format!("{since}..{tip}"), "--".into()]).text().await?;
        let mut mentions = mentions.lines().filter_map(|line| line.split_once(' '));
        if let Some((commit, _)) = mentions.find(|(_, ids)| ids.split(' ').any(|id| id == owner)) {
            return Ok(Some(commit.into()));
        }
        // A hook may have dropped the trailer.
        let (merged, newer) = (format!("--merged={tip}"), format!("--no-merged={since}"));
        let built = self.git().refs(&[&merged, &newer, &format!("refs/flightdeck/landings/{owner}")]).await?;
        Ok(built.into_iter().next().map(|(_, commit)| commit.into()))
    }

    /// Makes a detached worktree at `path` with the plan's tree staged, in place of any that is there.
    /// [`Repo::remove_stage`] removes it.
    pub async fn stage_landing(&self, plan: &LandingPlan, path: &Path) -> Result<(), GitError> {
        self.hide_parent(path).await?;
        self.remove_stage(path).await?;
        let staged = async {
            let add = self.git().words("worktree add --quiet --detach --no-checkout --");
            add.arg(path).arg(plan.onto.as_str()).run().await?;
            let stage = self.just_added(path).await?;
            self.git_in(&stage).words("read-tree --reset -u").arg(plan.tree.as_str()).run().await?;
            self.fill(&stage, plan.tree.as_str(), &Manifest::default()).await?;
            self.mark_ready(&stage).await
        }
        .await;
        if staged.is_err() {
            self.remove_stage(path).await?;
        }
        staged
    }

    /// Commits the plan's tree in the worktree at `path`. Hooks may change the tree, but cannot add what setup left
    /// there or the `excluded` files.
    pub async fn commit_landing(
        &self,
        path: &Path,
        plan: &LandingPlan,
        owner: &str,
        message: &str,
        excluded: &[String],
        timeout: Duration,
    ) -> Result<BuiltLanding, GitError> {
        let stage = self.open(path).await?;
        self.relink(&stage).await?;
        let git = self.git_in(&stage);
        let landings = format!("landings/{owner}");
        if let Some(built) = self.built(&stage, plan).await?
            && git.clone().resolve([&format!("refs/flightdeck/{landings}/{}", built.commit)]).await? != [None]
        {
            return Ok(built);
        }
        // Undo what setup, or a try that was cut short, did to HEAD, the index and tracked files. The index goes
        // first, so that files which setup staged are left on disk for the hooks.
        self.host.remove_all(&under(&stage.git_dir, ["index.lock", "HEAD.lock"])).await?;
        git.clone().words("update-ref --no-deref HEAD").arg(plan.onto.as_str()).run().await?;
        git.clone().words("read-tree --reset").arg(plan.tree.as_str()).run().await?;
        git.clone().words("update-index -q --refresh").answer().await?;
        git.clone().words("read-tree --reset -u").arg(plan.tree.as_str()).run().await?;
        let left = git.clone().words("ls-files -z --others --directory --no-empty-directory").listed().await?;
        let unwanted = Excluded::new(left.into_iter().chain(excluded.iter().map(PathBuf::from)));

        let mut commit = self.git_at(&stage.path).with_hooks();
        if let Some(hooks) = self.users_hooks(&stage, &plan.branch).await? {
            commit = commit.config(joined("core.hooksPath=", hooks));
        }
        let gap = if message.ends_with('\n') { "\n" } else { "\n\n" };
        let commit = commit.words("commit --quiet --cleanup=verbatim --file=-");
        run_commit(commit.stdin(format!("{message}{gap}{}: {owner}\n", trailer(owner))), timeout).await?;

        let astray = || GitError::CommitFailed("a hook moved HEAD or made commits of its own".into());
        let mut built = self.built(&stage, plan).await?.ok_or_else(astray)?;
        let by_hooks = self.raw_changes(&plan.tree.as_str().into(), &built.tree).await?;
        let added = by_hooks.into_iter().filter(|change| change.kind == ChangeKind::Added).map(|change| change.path);
        let strays: Vec<_> = added.filter(|path| unwanted.covers(path)).collect();
        if !strays.is_empty() {
            git.clone().words("read-tree --reset HEAD").run().await?;
            git.clone().words("update-index --force-remove -z --stdin").records(strays).run().await?;
            // Signed like the first, but without the hooks, which would only stage those files again.
            run_commit(git.words("commit --quiet --amend --allow-empty --no-edit --cleanup=verbatim"), timeout).await?;
            built = self.built(&stage, plan).await?.ok_or_else(astray)?;
        }
        if self.raw_changes(&plan.onto, &built.tree).await?.is_empty() {
            return Err(GitError::NothingToLand { branch: plan.branch.clone() });
        }
        self.keep(&landings, built.commit.as_str()).await?;
        Ok(built)
    }

    /// The stage's HEAD, if that is one commit on top of the plan's base.
    async fn built(&self, stage: &Checkout, plan: &LandingPlan) -> Result<Option<BuiltLanding>, GitError> {
        Ok(match self.git_in(stage).resolve(["HEAD", "HEAD^{tree}", "HEAD^1", "HEAD^2"]).await? {
            [Some(commit), Some(tree), Some(parent), None] if parent == plan.onto.as_str() => {
                Some(BuiltLanding { onto: plan.onto.clone(), commit: commit.into(), tree: tree.into() })
            }
            _ => None,
        })
    }

    /// The user's hooks folder, when `core.hooksPath` is relative and the stage's is not the same as theirs: it may
    /// be untracked, or the attempt may have edited it.
    async fn users_hooks(&self, stage: &Checkout, branch: &str) -> Result<Option<PathBuf>, GitError> {
        let setting =
            self.git_in(stage).with_hooks().words("config --type=path --get core.hooksPath").optional_text().await?;
        let Some(relative) = setting.map(PathBuf::from).filter(|path| path.is_relative()) else { return Ok(None) };
        let checkout = self.checkout_of(branch).await?.map(|checkout| checkout.path);
        for top in checkout.iter().chain([&self.root]) {
            let (theirs, ours) = (top.join(&relative), stage.path.join(&relative));
            let names = self.host.list(&theirs).await?;
            if !names.is_empty() {
                let same = self.host.read_all(&under(&theirs, &names), 1 << 20).await?
                    == self.host.read_all(&under(&ours, &names), 1 << 20).await?;
                return Ok((!same).then_some(theirs));
            }
        }
        Ok(None)
    }
}

async fn run_commit(git: Git<'_>, timeout: Duration) -> Result<(), GitError> {
    match git.timeout(timeout).output().await {
        Ok(output) if output.code == Some(0) => Ok(()),
        Ok(output) => Err(GitError::CommitFailed(last_words(&[output.stdout, output.stderr].concat()))),
        Err(GitError::Host(HostError::Overran { after, stderr, .. })) => {
            let said =
                if stderr.trim().is_empty() { String::new() } else { format!(": {}", last_words(stderr.as_bytes())) };
            let seconds = after.as_secs();
            Err(GitError::CommitFailed(format!("a hook or signing did not finish within {seconds} seconds{said}")))
        }
        Err(error) => Err(error),
    }
}
