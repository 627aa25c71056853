//! Brings every requested landing to an outcome, one at a time for each base.
//!
//! The commit is built apart from the checkout and recorded, and only then does the base move to it. A crash before the
//! record builds again; one after it finds the commit on the base, or finishes the move.

use flightdeck_adapters::git::{BuiltLanding, GitError, LandingCommit, LandingPlan, Published, Repo, Scene, View};
use flightdeck_adapters::host::Environment;
use flightdeck_adapters::stage::{Stage, Verdict};
use flightdeck_domain::check::CheckRun;
use flightdeck_domain::flight::Flight;
use flightdeck_domain::issue::Mention;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::review::GateState;
use flightdeck_domain::worktree::{
    Folder, Owner, PendingLanding, Recipe, Squash, Worktree, WorktreeCommand, WorktreeError, refuse_secrets,
};
use flightdeck_domain::{Code, CommitId, Problem, ProjectId, Text};
use flightdeck_projections::{Shared, worktree};
use futures::FutureExt;

use super::away::at_home;
use super::carry_on;
use super::place::StageUse;
use crate::caller::Origin;
use crate::reconcile::Reconciler;
use crate::{App, Result};

pub(super) const LANDING_SUFFIX: &str = ".landing";

/// The name of the stored environment of whoever asked for the landing.
pub(super) fn landing_environment(worktree: &Shared<Worktree>) -> String {
    format!("{}{LANDING_SUFFIX}", worktree.id)
}

pub(crate) struct Landings;

type Base = (ProjectId, String);

fn base_of(worktree: &Worktree) -> Base {
    (worktree.plan.project.clone(), worktree.plan.base_branch.clone())
}

/// One that is built goes first.
pub(super) fn place_in_queue(row: &Shared<Worktree>) -> impl Ord + use<> {
    (row.pending_landing().is_none_or(|landing| landing.built.is_none()), row.updated.position)
}

fn is_called_off(worktree: &Worktree) -> bool {
    worktree.pending_landing().is_some_and(|landing| landing.is_called_off)
}

/// A landing waits for the attempt's own teardown, whose ports it takes over.
async fn due(app: &App) -> Result<Vec<Shared<Worktree>>> {
    let mut due = worktree::landing(&mut *app.log.read().await?).await?;
    due.retain(|row| {
        is_called_off(row)
            || !row.is_being_removed()
            || (row.plan.away.is_some() && app.hosts.is_absent(&row.plan.host))
    });
    due.sort_by_key(place_in_queue);
    Ok(due)
}

/// A base, and whether it is about the landings there that were called off. Those wait for no other.
type Queue = (Base, bool);

fn queue_of(worktree: &Worktree) -> Queue {
    (base_of(worktree), is_called_off(worktree))
}

impl Reconciler for Landings {
    const NAME: &'static str = "landing";
    type Item = Queue;

    fn wakes_on(event: &Envelope) -> bool {
        let name = event.type_name.strip_prefix("worktree.").unwrap_or_default();
        matches!(name, "landing_requested" | "landing_called_off" | "removed" | "snapshot_failed")
    }

    async fn pending(app: &App) -> Result<Vec<Queue>> {
        Ok(due(app).await?.iter().map(|row| queue_of(row)).collect())
    }

    async fn reconcile(app: &App, queue: &Queue) -> Result<()> {
        while let mut watch = app.log.watch()
            && let Some(row) = due(app).await?.into_iter().find(|row| queue_of(row) == *queue)
        {
            let row = at_home(&row);
            let lander = Lander::new(app, &row).await?;
            if is_called_off(&row) {
                lander.call_off().boxed().await?;
                continue;
            }
            let id = row.id.clone();
            tokio::select! {
                stepped = lander.step().boxed() => stepped?,
                () = watch.until(move |event| event.stream == id && event.type_name == "worktree.landing_called_off") => {}
            }
        }
        Ok(())
    }
}

struct Lander<'a> {
    app: &'a App,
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
    async fn new(app: &'a App, row: &'a Shared<Worktree>) -> Result<Self> {
        let landing = row.pending_landing().ok_or(WorktreeError::OutOfStep)?;
        let confided = app.environment_store.get(&row.id).await?.only_to_reveal(&row.plan.recipe.lines());
        let environment = confided.under(&app.environment_store.get(&landing_environment(row)).await?);
        let (repo, _) = app.home_and_site(row, &environment).await?;
        Ok(Self { app, row, landing, environment, repo })
    }

    async fn step(&self) -> Result<()> {
        let outcome = match self.advance().await {
            Ok(Step::Built(squash, run)) => {
                return self.app.record(self.row, vec![WorktreeCommand::RecordBuild(squash, run)]).await;
            }
            Ok(Step::Conflict(problem, files)) => {
                return self.app.record(self.row, vec![WorktreeCommand::RecordConflict { problem, files }]).await;
            }
            Ok(Step::Overtaken) => return self.app.record(self.row, vec![WorktreeCommand::RecordOvertaking]).await,
            Ok(Step::Landed(commit)) => Ok(commit),
            Err(problem) if matches!(problem.code, Code::StoreUnavailable | Code::HostUnreachable) => {
                return Err(problem);
            }
            // An error must not be told as "nothing was changed" if the base moved all the same.
            Err(problem) => match self.find_landed().await {
                Err(unsettled) if self.repo.is_unsettled(&self.row.plan.base_branch).await => {
                    return self.app.hold(self.row, &unsettled).await;
                }
                found => found.ok().flatten().ok_or(problem),
            },
        };
        self.conclude(outcome).await
    }

    async fn call_off(&self) -> Result<()> {
        self.app.hosts.get(&self.row.plan.host).outwait_dropped().await;
        let struck = async { Ok(self.stage(StageUse::Commit, &self.row.plan.recipe).await?.strike().await?) };
        carry_on(struck.await, "a stage is left behind")?;
        let hint = "`flightdeck land <id>` starts it again. Nothing was changed.";
        self.conclude(Err(Problem::new(Code::CalledOff, "the landing was called off", hint))).await
    }

    async fn find_landed(&self) -> Result<Option<CommitId>> {
        Ok(self.repo.find_landed(&self.row.plan.base_branch, &self.row.plan.base, self.row.plan.owner.id()).await?)
    }

    async fn advance(&self) -> Result<Step> {
        self.app.revive_commits(self.row).await?;
        if let Some(commit) = self.find_landed().await? {
            return Ok(Step::Landed(commit));
        }
        let Some(Squash { onto, commit, tree }) = self.landing.built.clone() else {
            return self.build().await;
        };
        let built = BuiltLanding { onto, commit, tree };
        Ok(match self.repo.publish_landing(&self.row.plan.base_branch, &built).await? {
            Published::Landed => Step::Landed(built.commit),
            Published::BaseMoved => Step::Overtaken,
        })
    }

    async fn build(&self) -> Result<Step> {
        let row = self.row;
        // A crash may have left one.
        self.stage(StageUse::Commit, &row.plan.recipe).await?.strike().await?;

        let accepted = row.accepted.as_ref().ok_or(WorktreeError::NotAccepted)?;
        let is_overridden = self.landing.request.override_reason.is_some();
        self.app.revive(row).await?;
        if !is_overridden {
            refuse_secrets(&accepted.secrets, "land")?;
            // The caller may have other secrets than the launch had, and format 1 did not look.
            refuse_secrets(
                &self.app.added_secrets(row, &self.environment, &accepted.base, &accepted.tree).await?,
                "land",
            )?;
        }
        let plan = match self.repo.plan_landing(&row.plan.base_branch, accepted, is_overridden).await {
            Ok(plan) => plan,
            Err(GitError::NothingToLand { .. }) if self.landing.request.integrates => {
                return Ok(Step::Landed(self.integration_head().await?));
            }
            Err(error @ GitError::NothingToLand { .. }) if matches!(row.plan.owner, Owner::Integration { .. }) => {
                return Err(Problem {
                    hint: "add a task with `flightdeck task set <id> KEY`, or leave it as it is.".into(),
                    ..error.into()
                });
            }
            Err(GitError::Conflict { branch, files }) => {
                let names = files.0.iter().map(|path| path.to_string_lossy().into_owned()).collect();
                return Ok(Step::Conflict(self.advise(GitError::Conflict { branch, files }.into()), names));
            }
            Err(error) => return Err(error.into()),
        };
        let recipe = match self.app.recipe_to_land(row, &plan.onto).await {
            Err(problem) if problem.code == Code::InvalidConfig && is_overridden => row.plan.recipe.clone(),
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
        let flight = self.app.log.row::<Flight>(self.row.flight.as_ref().ok_or(WorktreeError::OutOfStep)?).await?;
        let integration = self.app.log.row::<Worktree>(flight.flight().require_graph()?.1).await?;
        Ok(flight.integration_head(&integration).clone())
    }

    /// The way out of a conflict depends on whose work it is.
    fn advise(&self, conflict: Problem) -> Problem {
        let (branch, base) = (&self.row.plan.branch, &self.row.plan.base_branch);
        let hint = match self.row.plan.owner {
            Owner::Attempt { .. } => return conflict,
            Owner::Conversation { .. } => {
                format!("run `flightdeck resume <id> \"Merge {base} and resolve the conflicts\"`, then land it.")
            }
            Owner::Integration { .. } => {
                format!("merge {base} into {branch} with git, then run `flightdeck land <id> --commit COMMIT`.")
            }
        };
        Problem { hint: Text::short(hint + " Nothing was changed."), ..conflict }
    }

    async fn stage(&self, purpose: StageUse<'_>, recipe: &Recipe) -> Result<Stage> {
        self.app.stage(self.row, purpose, recipe.clone(), self.landing.request.ports, &self.environment).await
    }

    /// The user's hooks get what they would have in the checkout: the copied files, and what setup installs.
    async fn commit(&self, plan: &LandingPlan, recipe: &Recipe) -> Result<BuiltLanding> {
        let app = self.app;
        let message = app.whole_text(&self.landing.request.message).await?.replace('\0', " ");
        let timeout = app.settings.limits.commit_timeout;
        let wanted = LandingCommit { plan, owner: self.row.plan.owner.id(), message: &message, timeout };
        // Hooks run outside the sandbox, so they wait for the landing of the whole, which a person asks for.
        let is_confined = self.landing.request.integrates && app.sandboxed_author(self.row).await?.is_some();
        if is_confined || !self.repo.has_commit_hooks(&plan.branch).await? {
            return Ok(self.repo.commit_without_hooks(&wanted).await?);
        }
        let stage = self.stage(StageUse::Commit, recipe).await?;
        let commit = async {
            stage.lay_out(&plan.scene()).await?;
            stage.furnish().await?;
            let slot = app.setup_slots.acquire().await;
            if let Some(Verdict { result, ran, .. }) = stage.set_up(false).await? {
                let hint = "fix the cause, then run `flightdeck land <id>`. Nothing was changed.";
                return Err(Problem::new(
                    Code::SetupFailed,
                    format!("the {}{}", result.describe(), ran.last_lines()),
                    hint,
                ));
            }
            drop(slot);
            Ok(self.repo.commit_on_stage(&stage.place(View::Working).await?, &wanted).await?)
        };
        let built = commit.await;
        stage.strike().await?;
        built
    }

    /// On a stage of their own, since a hook may have left files that the commit does not hold.
    async fn check(&self, built: &BuiltLanding, recipe: &Recipe) -> Result<CheckRun> {
        let _slot = self.app.check_slots.acquire(self.row).await;
        let stage = self.stage(StageUse::LandingChecks, recipe).await?;
        let branch = self.row.plan.base_branch.clone();
        let scene = Scene {
            base_branch: branch.clone(),
            branch,
            head: built.commit.clone(),
            tree: built.tree.clone(),
            nested_from: None,
            is_sparse: false,
        };
        let check = async {
            stage.lay_out(&scene).await?;
            self.app.run_all(&stage, built.tree.clone()).await
        };
        let run = check.await;
        stage.strike().await?;
        run
    }

    async fn conclude(&self, outcome: Result<CommitId>) -> Result<()> {
        let (app, row) = (self.app, self.row);
        match &outcome {
            Ok(commit) => tracing::info!(%commit, owner = row.plan.owner.id(), "landed"),
            Err(problem) => tracing::info!(code = %problem.code, owner = row.plan.owner.id(), "not landed"),
        }
        if outcome.is_ok() && row.folder == Folder::Absent {
            carry_on(self.repo.drop_branch(&row.plan.branch).await.map_err(Into::into), "its branch stays")?;
        }
        app.environment_store.forget(&landing_environment(row)).await?;
        if outcome.is_ok() && row.folder == Folder::Absent {
            app.environment_store.forget(&row.id).await?;
        }
        let fixed = match (&outcome, self.landing.request.integrates) {
            (Ok(commit), false) => {
                Some((Mention::fixed_by(&app.whole_text(&self.landing.request.message).await?), commit.clone()))
            }
            _ => None,
        };
        let (id, worktree) = (row.id(), row.clone());
        let winner = Some(row.plan.owner.clone()).filter(|_| outcome.is_ok() && self.landing.request.reject_others);
        let record = app.log.submit(Origin::following(row.updated), move |decision| {
            async move {
                let has_landed = outcome.is_ok();
                decision.change::<Worktree>(&id, WorktreeCommand::RecordLanding(outcome)).await?;
                if let (Owner::Conversation { conversation }, true) = (&worktree.plan.owner, has_landed) {
                    decision.wind_up(conversation).await?;
                }
                if let Some((mentions, commit)) = fixed {
                    decision.close_fixed(&worktree, mentions, &commit).await?;
                }
                if let Some(winner) = winner { decision.close_siblings(&winner).await } else { Ok(()) }
            }
            .boxed()
        });
        record.await.map(drop)
    }
}
