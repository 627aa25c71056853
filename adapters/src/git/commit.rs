//! Builds a landing's commit, with the user's hooks and signing, and finds it again.

use std::time::Duration;

use flightdeck_domain::{CommitId, ConversationId, FlightId, Id, TreeId, boxed};

use super::command::{Git, joined, last_words, text, under};
use super::layout::Checkout;
use super::scan::Excluded;
use super::{ChangeKind, GitError, LandingPlan, Repo};
use crate::host::HostError;
use crate::place::Place;

/// `owner` is the id of the attempt, the conversation on its own or the cooperative Flight that a landing comes from.
pub(super) fn trailer(owner: &str) -> &'static str {
    match owner.split('_').next() {
        Some(ConversationId::PREFIX) => "Flightdeck-Conversation",
        Some(FlightId::PREFIX) => "Flightdeck-Flight",
        _ => "Flightdeck-Attempt",
    }
}

/// The commit that a landing is to make.
pub struct LandingCommit<'a> {
    pub plan: &'a LandingPlan,
    pub owner: &'a str,
    pub message: &'a str,
    /// For its hooks and signing.
    pub timeout: Duration,
}

impl LandingCommit<'_> {
    fn whole_message(&self) -> String {
        let gap = if self.message.ends_with('\n') {
            "\n"
        } else {
            "\n\n"
        };
        format!(
            "{}{gap}{}: {}\n",
            self.message,
            trailer(self.owner),
            self.owner
        )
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
    #[boxed]
    pub async fn find_landed(
        &self,
        base_branch: &str,
        since: &CommitId,
        owner: &str,
    ) -> Result<Option<CommitId>, GitError> {
        self.settle(base_branch).await?;
        let tip = self.require_branch(base_branch).await?;
        let format = format!(
            "--format=%H %(trailers:key={},valueonly,separator=%x20)",
            trailer(owner)
        );
        let search = self
            .git()
            .words("rev-list --no-commit-header --fixed-strings")
            .arg(format!("--grep={owner}"));
        let mentions = search
            .args([format, format!("{since}..{tip}"), "--".into()])
            .text()
            .await?;
        let mut mentions = mentions.lines().filter_map(|line| line.split_once(' '));
        if let Some((commit, _)) = mentions.find(|(_, ids)| ids.split(' ').any(|id| id == owner)) {
            return Ok(Some(commit.into()));
        }
        // A hook may have dropped the trailer.
        let (merged, newer) = (format!("--merged={tip}"), format!("--no-merged={since}"));
        let built = self
            .git()
            .refs(&[
                &merged,
                &newer,
                &format!("refs/flightdeck/landings/{owner}"),
            ])
            .await?;
        Ok(built.into_iter().next().map(|(_, commit)| commit.into()))
    }

    /// Commits the plan's tree as it is, for a user who has no hook that would run.
    pub async fn commit_without_hooks(
        &self,
        wanted: &LandingCommit<'_>,
    ) -> Result<BuiltLanding, GitError> {
        let LandingPlan { onto, tree, .. } = wanted.plan.clone();
        let commit = self
            .commit_as_user(&tree, &[&onto])
            .await?
            .stdin(wanted.whole_message());
        let commit = run_commit(commit, wanted.timeout).await?;
        self.keep(&format!("landings/{}", wanted.owner), &commit)
            .await?;
        Ok(BuiltLanding {
            onto,
            commit: commit.into(),
            tree,
        })
    }

    /// The command that commits `tree` in the user's name, signed if they sign. It takes the message as its input.
    pub(super) async fn commit_as_user(
        &self,
        tree: &TreeId,
        parents: &[&CommitId],
    ) -> Result<Git<'_>, GitError> {
        let git = self.git_at(&self.source);
        let signs = git
            .clone()
            .words("config --type=bool --get commit.gpgSign")
            .optional_text()
            .await?;
        let commit = git
            .arg("commit-tree")
            .args(signs.filter(|it| it == "true").map(|_| "--gpg-sign"));
        Ok(commit
            .args(Vec::from_iter(
                parents.iter().flat_map(|parent| ["-p", parent.as_str()]),
            ))
            .arg(tree.as_str()))
    }

    /// Commits the plan's tree on a stage that shows [`LandingPlan::scene`]. Hooks may change the tree, but cannot add
    /// what setup left there, or what was copied.
    pub async fn commit_on_stage(
        &self,
        place: &Place,
        wanted: &LandingCommit<'_>,
    ) -> Result<BuiltLanding, GitError> {
        let (repo, stage) = self.open(&place.path).await?;
        let plan = wanted.plan;
        self.reset_settings(&stage).await?;
        // Undo what setup did to HEAD, the index and tracked files. The index goes first, so that files which setup
        // staged are left on disk for the hooks.
        let git = repo.git();
        let branch = format!("refs/heads/{}", plan.branch);
        self.host
            .remove_all(&under(&stage.git_dir, ["index.lock", "HEAD.lock"]))
            .await?;
        git.clone()
            .args(["update-ref", &branch, plan.onto.as_str()])
            .run()
            .await?;
        git.clone()
            .args(["symbolic-ref", "HEAD", &branch])
            .run()
            .await?;
        git.clone()
            .words("read-tree --reset")
            .arg(plan.tree.as_str())
            .run()
            .await?;
        git.clone()
            .words("update-index -q --refresh")
            .answer()
            .await?;
        git.clone()
            .words("read-tree --reset -u")
            .arg(plan.tree.as_str())
            .run()
            .await?;
        let hooks = match self.commit_hooks(&plan.branch).await? {
            Some(hooks) => repo.lay_hooks(&stage, &hooks).await?,
            None => "/dev/null".into(),
        };
        let left = git
            .clone()
            .words("ls-files -z --others --directory --no-empty-directory")
            .listed()
            .await?;
        let unwanted = Excluded::new(left.into_iter().chain(self.copies(&stage).await?));

        // git would take the skip-worktree mark off the user's hooks, since they are there.
        let in_place = repo.in_place(place);
        let commit = in_place
            .git_at(&stage.path)
            .with_hooks()
            .config("sparse.expectFilesOutsideOfPatterns=true");
        let commit = commit
            .config(joined("core.hooksPath=", hooks))
            .words("commit --quiet --cleanup=verbatim --file=-");
        run_commit(commit.stdin(wanted.whole_message()), wanted.timeout).await?;

        let astray =
            || GitError::CommitFailed("a hook moved HEAD or made commits of its own".into());
        let mut built = repo.built(&stage, plan).await?.ok_or_else(astray)?;
        let by_hooks = repo
            .raw_changes(&plan.tree.as_str().into(), &built.tree)
            .await?;
        let added = by_hooks
            .into_iter()
            .filter(|change| change.kind == ChangeKind::Added)
            .map(|change| change.path);
        let strays: Vec<_> = added.filter(|path| unwanted.covers(path)).collect();
        if !strays.is_empty() {
            git.clone().words("read-tree --reset HEAD").run().await?;
            git.clone()
                .words("update-index --force-remove -z --stdin")
                .records(strays)
                .run()
                .await?;
            // Signed like the first, but without the hooks, which would only stage those files again.
            let amend =
                git.words("commit --quiet --amend --allow-empty --no-edit --cleanup=verbatim");
            run_commit(amend, wanted.timeout).await?;
            built = repo.built(&stage, plan).await?.ok_or_else(astray)?;
        }
        if repo.raw_changes(&plan.onto, &built.tree).await?.is_empty() {
            return Err(GitError::NothingToLand {
                branch: plan.branch.clone(),
            });
        }
        let landings = format!("landings/{}", wanted.owner);
        repo.ship_beyond(
            self,
            &landings,
            built.commit.as_str(),
            &[plan.onto.as_str()],
        )
        .await?;
        repo.hand_in_large_files(self).await.map(|()| built)
    }

    /// The stage's HEAD, if that is one commit on top of the plan's base.
    async fn built(
        &self,
        stage: &Checkout,
        plan: &LandingPlan,
    ) -> Result<Option<BuiltLanding>, GitError> {
        Ok(
            match self
                .git_in(stage)
                .resolve(["HEAD", "HEAD^{tree}", "HEAD^1", "HEAD^2"])
                .await?
            {
                [Some(commit), Some(tree), Some(parent), None] if parent == plan.onto.as_str() => {
                    Some(BuiltLanding {
                        onto: plan.onto.clone(),
                        commit: commit.into(),
                        tree: tree.into(),
                    })
                }
                _ => None,
            },
        )
    }
}

/// Gives what git printed.
async fn run_commit(git: Git<'_>, timeout: Duration) -> Result<String, GitError> {
    match git.timeout(timeout).output().await {
        Ok(output) if output.code == Some(0) => Ok(text(&output.stdout)),
        Ok(output) => Err(GitError::CommitFailed(last_words(
            &[output.stdout, output.stderr].concat(),
        ))),
        Err(GitError::Host(HostError::Overran { after, stderr, .. })) => {
            let said = if stderr.trim().is_empty() {
                String::new()
            } else {
                format!(": {}", last_words(stderr.as_bytes()))
            };
            let seconds = after.as_secs();
            Err(GitError::CommitFailed(format!(
                "a hook or signing did not finish within {seconds} seconds{said}"
            )))
        }
        Err(error) => Err(error),
    }
}
