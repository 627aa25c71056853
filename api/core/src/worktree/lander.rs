//! Takes one landing a step further: builds its commit, checks it, and moves the base to it.

use flightdeck_adapters::git::{
    BuiltLanding, GitError, LandingCommit, LandingPlan, Published, Repo, StageContent, View,
};
use flightdeck_adapters::host::Environment;
use flightdeck_adapters::stage::{CommandOutcome, Stage};
use flightdeck_domain::check::CheckRun;
use flightdeck_domain::flight::Flight;
use flightdeck_domain::issue::Mention;
use flightdeck_domain::review::GateState;
use flightdeck_domain::worktree::{
    FolderState, Owner, PendingLanding, Recipe, Squash, Worktree, WorktreeCommand, WorktreeError,
    refuse_secrets,
};
use flightdeck_domain::{Code, CommitId, Problem, Text};
use flightdeck_kernel::{Origin, Result};
use flightdeck_projections::Shared;
use futures::FutureExt;

use super::checks::run_all;
use super::landings::landing_environment;
use super::place::{StageUse, home_and_site, sandboxed_author, stage};
use super::recipe::recipe_to_land;
use super::rescue::{revive, revive_commits};
use super::secrets::added_secrets;
use super::waiting::hold;
use super::{carry_on, record_on_worktree};
use crate::Core;
use crate::attempt::close_siblings;
use crate::conversation::end_conversation;
use crate::issue::close_fixed;
use crate::text::whole_text;

/// One pending landing, with the repository and the environment that it needs.
pub(super) struct Lander<'a> {
    core: &'a Core,
    row: &'a Shared<Worktree>,
    landing: &'a PendingLanding,
    environment: Environment,
    repo: Repo,
}

enum Step {
    Built(Squash, Option<CheckRun>),
    Conflict(Problem, Vec<String>),
    Overtaken,
    Landed(CommitId),
}

impl<'a> Lander<'a> {
    pub async fn new(core: &'a Core, row: &'a Shared<Worktree>) -> Result<Self> {
        let landing = row.pending_landing().ok_or(WorktreeError::OutOfStep)?;
        let confided = core
            .environment_store
            .get(&row.id)
            .await?
            .only_to_reveal(&row.plan.recipe.lines());
        let environment = confided.under(
            &core
                .environment_store
                .get(&landing_environment(row))
                .await?,
        );
        let (repo, _) = home_and_site(core, row, &environment).await?;
        Ok(Self {
            core,
            row,
            landing,
            environment,
            repo,
        })
    }

    /// Calling it off ends any part of a step but the move of the base.
    pub async fn step(&self, called_off: impl Future<Output = ()>) -> Result<()> {
        let advanced = match &self.landing.built {
            Some(squash) => self.publish(squash, called_off).await,
            None => tokio::select! {
                built = self.build() => built,
                () = called_off => return Ok(()),
            },
        };
        let outcome = match advanced {
            Ok(Step::Built(squash, run)) => {
                return record_on_worktree(
                    &self.core.log,
                    self.row,
                    vec![WorktreeCommand::RecordBuild(squash, run)],
                )
                .await;
            }
            Ok(Step::Conflict(problem, files)) => {
                return record_on_worktree(
                    &self.core.log,
                    self.row,
                    vec![WorktreeCommand::RecordConflict { problem, files }],
                )
                .await;
            }
            Ok(Step::Overtaken) => {
                return record_on_worktree(
                    &self.core.log,
                    self.row,
                    vec![WorktreeCommand::RecordOvertaking],
                )
                .await;
            }
            Ok(Step::Landed(commit)) => Ok(commit),
            Err(problem)
                if matches!(problem.code, Code::StoreUnavailable | Code::HostUnreachable) =>
            {
                return Err(problem);
            }
            // An error must not be told as "nothing was changed" if the base moved all the same.
            Err(problem) => match self.find_landed().await {
                Err(unsettled) if self.repo.is_unsettled(&self.row.plan.base_branch).await => {
                    return hold(&self.core.log, self.row, &unsettled).await;
                }
                found => found.ok().flatten().ok_or(problem),
            },
        };
        self.conclude(outcome).await
    }

    pub async fn call_off(&self) -> Result<()> {
        self.core
            .hosts
            .get(&self.row.plan.host)
            .outwait_dropped()
            .await;
        let struck = async {
            Ok(self
                .stage(StageUse::Commit, &self.row.plan.recipe)
                .await?
                .strike()
                .await?)
        };
        carry_on(struck.await, "a stage is left behind")?;
        if self.landing.built.is_some() {
            match self.find_landed().await {
                Ok(Some(commit)) => return self.conclude(Ok(commit)).await,
                Err(unsettled) if self.repo.is_unsettled(&self.row.plan.base_branch).await => {
                    return hold(&self.core.log, self.row, &unsettled).await;
                }
                _ => {}
            }
        }
        let hint = "`flightdeck land <id>` starts it again. Nothing was changed.";
        self.conclude(Err(Problem::new(
            Code::CalledOff,
            "the landing was called off",
            hint,
        )))
        .await
    }

    async fn find_landed(&self) -> Result<Option<CommitId>> {
        Ok(self
            .repo
            .find_landed(
                &self.row.plan.base_branch,
                &self.row.plan.base,
                self.row.plan.owner.id(),
            )
            .await?)
    }

    async fn publish(&self, squash: &Squash, called_off: impl Future<Output = ()>) -> Result<Step> {
        revive_commits(self.core, self.row).await?;
        if let Some(commit) = self.find_landed().await? {
            return Ok(Step::Landed(commit));
        }
        let Squash { onto, commit, tree } = squash.clone();
        let built = BuiltLanding { onto, commit, tree };
        let base = &self.row.plan.base_branch;
        if self.repo.publish_landing(base, &built).await? == Published::BaseMoved {
            return Ok(Step::Overtaken);
        }
        tokio::select! {
            () = self.repo.run_post_merge(base, &built) => {}
            () = called_off => {
                self.core.hosts.get(&self.row.plan.host).outwait_dropped().await;
                let message = "the work has landed, and the `post-merge` hook was ended before it had finished";
                let hint = "`git hook run post-merge -- 0` in your checkout runs it again.";
                let ended = WorktreeCommand::RecordHookFailure(Problem::new(Code::HookFailed, message, hint));
                record_on_worktree(&self.core.log, self.row, vec![ended]).await?;
            }
        }
        Ok(Step::Landed(built.commit))
    }

    async fn build(&self) -> Result<Step> {
        let row = self.row;
        revive_commits(self.core, row).await?;
        if let Some(commit) = self.find_landed().await? {
            return Ok(Step::Landed(commit));
        }
        // A crash may have left one.
        self.stage(StageUse::Commit, &row.plan.recipe)
            .await?
            .strike()
            .await?;

        let accepted = row.accepted.as_ref().ok_or(WorktreeError::NotAccepted)?;
        let is_overridden = self.landing.request.override_reason.is_some();
        revive(self.core, row).await?;
        if !is_overridden {
            refuse_secrets(&accepted.secrets, "land")?;
            // The caller may have other secrets than the launch had, and format 1 did not look.
            refuse_secrets(
                &added_secrets(
                    self.core,
                    row,
                    &self.environment,
                    &accepted.base,
                    &accepted.tree,
                )
                .await?,
                "land",
            )?;
        }
        let plan = match self
            .repo
            .plan_landing(&row.plan.base_branch, accepted, is_overridden)
            .await
        {
            Ok(plan) => plan,
            Err(GitError::NothingToLand { .. }) if self.landing.request.integrates => {
                return Ok(Step::Landed(self.integration_head().await?));
            }
            Err(error @ GitError::NothingToLand { .. })
                if matches!(row.plan.owner, Owner::Integration { .. }) =>
            {
                return Err(Problem {
                    hint: "add a task with `flightdeck task set <id> KEY`, or leave it as it is."
                        .into(),
                    ..error.into()
                });
            }
            Err(GitError::Conflict { branch, files }) => {
                let names = files
                    .0
                    .iter()
                    .map(|path| path.to_string_lossy().into_owned())
                    .collect();
                return Ok(Step::Conflict(
                    self.advise(GitError::Conflict { branch, files }.into()),
                    names,
                ));
            }
            Err(error) => return Err(error.into()),
        };
        let recipe = match recipe_to_land(self.core, row, &plan.onto).await {
            Err(problem) if problem.code == Code::InvalidConfig && is_overridden => {
                row.plan.recipe.clone()
            }
            recipe => recipe?,
        };
        let built = self.commit(&plan, &recipe).boxed().await?;
        if built.tree != plan.tree && row.gate_state() == GateState::Passed && !is_overridden {
            let message = "a commit hook has changed its files, so its review is about another tree than would land";
            let hint = "run `flightdeck resume <id> \"Make the changes that the commit hook makes\"`, or `flightdeck land <id> \
                        --override REASON`. Nothing was changed.";
            return Err(Problem::new(Code::Unproven, message, hint));
        }
        let checks = row.checks_before_landing(&built.tree, &recipe.checks);
        let run = match checks.is_empty() {
            true => None,
            false => Some(self.check(&built, &recipe).boxed().await?),
        };
        self.repo.flush(&[]).await?;
        let BuiltLanding { onto, commit, tree } = built;
        Ok(Step::Built(Squash { onto, commit, tree }, run))
    }

    /// Where the tasks have left their branch. Its tip may be somebody else's commit, which no task must vouch for.
    async fn integration_head(&self) -> Result<CommitId> {
        let flight = self
            .core
            .log
            .row::<Flight>(self.row.flight.as_ref().ok_or(WorktreeError::OutOfStep)?)
            .await?;
        let integration = self
            .core
            .log
            .row::<Worktree>(flight.flight().require_graph()?.1)
            .await?;
        Ok(flight.integration_head(&integration).clone())
    }

    /// The way out of a conflict depends on whose work it is.
    fn advise(&self, conflict: Problem) -> Problem {
        let branch = &self.row.plan.branch;
        let base = &self.row.plan.base_branch;
        let hint = match self.row.plan.owner {
            Owner::Attempt { .. } => return conflict,
            Owner::Conversation { .. } => {
                format!(
                    "run `flightdeck resume <id> \"Merge {base} and resolve the conflicts\"`, then land it."
                )
            }
            Owner::Integration { .. } => {
                format!(
                    "merge {base} into {branch} with git, then run `flightdeck land <id> --commit COMMIT`."
                )
            }
        };
        Problem {
            hint: Text::short(hint + " Nothing was changed."),
            ..conflict
        }
    }

    async fn stage(&self, purpose: StageUse<'_>, recipe: &Recipe) -> Result<Stage> {
        stage(
            self.core,
            self.row,
            purpose,
            recipe.clone(),
            self.landing.request.ports,
            &self.environment,
        )
        .await
    }

    /// The user's hooks get what they would have in the checkout: the copied files, and what setup installs.
    async fn commit(&self, plan: &LandingPlan, recipe: &Recipe) -> Result<BuiltLanding> {
        let core = self.core;
        let message = whole_text(&core.texts, &self.landing.request.message)
            .await?
            .replace('\0', " ");
        let timeout = core.settings.limits.commit_timeout;
        let wanted = LandingCommit {
            plan,
            owner: self.row.plan.owner.id(),
            message: &message,
            timeout,
        };
        // Hooks run outside the sandbox, so they wait for the landing of the whole, which a person asks for.
        let is_confined = self.landing.request.integrates
            && sandboxed_author(&core.log, self.row).await?.is_some();
        if is_confined || !self.repo.has_commit_hooks(&plan.branch).await? {
            return Ok(self.repo.commit_without_hooks(&wanted).await?);
        }
        let stage = self.stage(StageUse::Commit, recipe).await?;
        let commit = async {
            stage.lay_out(&plan.stage_content()).await?;
            stage.furnish().await?;
            let slot = core.setup_slots.acquire().await;
            if let Some(CommandOutcome { result, ran, .. }) = stage.set_up(false).await? {
                let hint = "fix the cause, then run `flightdeck land <id>`. Nothing was changed.";
                return Err(Problem::new(
                    Code::SetupFailed,
                    format!("the {}{}", result.describe(), ran.last_lines()),
                    hint,
                ));
            }
            drop(slot);
            Ok(self
                .repo
                .commit_on_stage(&stage.place(View::Working).await?, &wanted)
                .await?)
        };
        let built = commit.await;
        stage.strike().await?;
        built
    }

    /// On a stage of their own, since a hook may have left files that the commit does not hold.
    async fn check(&self, built: &BuiltLanding, recipe: &Recipe) -> Result<CheckRun> {
        let _slot = self.core.check_slots.acquire(self.row).await;
        let stage = self.stage(StageUse::LandingChecks, recipe).await?;
        let branch = self.row.plan.base_branch.clone();
        let stage_content = StageContent {
            base_branch: branch.clone(),
            branch,
            head: built.commit.clone(),
            tree: built.tree.clone(),
            nested_from: None,
            is_sparse: false,
        };
        let check = async {
            stage.lay_out(&stage_content).await?;
            run_all(&self.core.texts, &stage, built.tree.clone()).await
        };
        let run = check.await;
        stage.strike().await?;
        run
    }

    async fn conclude(&self, outcome: Result<CommitId>) -> Result<()> {
        let core = self.core;
        let row = self.row;
        match &outcome {
            Ok(commit) => tracing::info!(%commit, owner = row.plan.owner.id(), "landed"),
            Err(problem) => {
                tracing::info!(code = %problem.code, owner = row.plan.owner.id(), "not landed")
            }
        }
        if outcome.is_ok() && row.folder == FolderState::Absent {
            carry_on(
                self.repo
                    .drop_branch(&row.plan.branch)
                    .await
                    .map_err(Into::into),
                "its branch stays",
            )?;
        }
        core.environment_store
            .forget(&landing_environment(row))
            .await?;
        if outcome.is_ok() && row.folder == FolderState::Absent {
            core.environment_store.forget(&row.id).await?;
        }
        let fixed = match (&outcome, self.landing.request.integrates) {
            (Ok(commit), false) => Some((
                Mention::fixed_by(&whole_text(&core.texts, &self.landing.request.message).await?),
                commit.clone(),
            )),
            _ => None,
        };
        let id = row.id();
        let worktree = row.clone();
        let winner = Some(row.plan.owner.clone())
            .filter(|_| outcome.is_ok() && self.landing.request.reject_others);
        let record = core
            .log
            .submit(Origin::following(row.updated), move |unit| {
                async move {
                    let has_landed = outcome.is_ok();
                    unit.change::<Worktree>(&id, WorktreeCommand::RecordLanding(outcome))
                        .await?;
                    if let (Owner::Conversation { conversation }, true) =
                        (&worktree.plan.owner, has_landed)
                    {
                        end_conversation(unit, conversation).await?;
                    }
                    if let Some((mentions, commit)) = fixed {
                        close_fixed(unit, &worktree, mentions, &commit).await?;
                    }
                    if let Some(winner) = winner {
                        close_siblings(unit, &winner).await
                    } else {
                        Ok(())
                    }
                }
                .boxed()
            });
        record.await.map(drop)
    }
}
