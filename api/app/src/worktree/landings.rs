//! Brings every requested landing to an outcome, one at a time for each base.
//!
//! The commit is built in a worktree of ours and recorded, and only then does the base move to it. A crash before the
//! record builds again; one after it finds the commit on the base, or finishes the move.

use flightdeck_adapters::git::{BuiltLanding, GitError, LandingPlan, Published, Repo};
use flightdeck_adapters::host::Environment;
use flightdeck_domain::check::CheckRun;
use flightdeck_domain::flight::Flight;
use flightdeck_domain::issue::Mention;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::worktree::{Folder, Owner, PendingLanding, Squash, Worktree, WorktreeCommand, WorktreeError};
use flightdeck_domain::{Code, CommitId, Problem, ProjectId, Text};
use flightdeck_projections::{Shared, worktree};
use futures::FutureExt;

use super::Place;
use super::away::at_home;
use super::commands::Chore;
use crate::caller::Origin;
use crate::reconcile::Reconciler;
use crate::{App, Result};

const CHORES: [Chore; 2] = [Chore::LandingSetup, Chore::LandingTeardown];

pub(super) const LANDING_SUFFIX: &str = ".landing";

/// The name under which the vault keeps the environment of whoever asked for the landing.
pub(super) fn landing_environment(worktree: &Shared<Worktree>) -> String {
    format!("{}{LANDING_SUFFIX}", worktree.id)
}

pub(crate) struct Landings;

type Base = (ProjectId, String);

fn base_of(worktree: &Worktree) -> Base {
    (worktree.plan.project.clone(), worktree.plan.base_branch.clone())
}

/// A landing waits for the attempt's own teardown, whose ports it takes over. One that is built goes first.
async fn due(app: &App) -> Result<Vec<Shared<Worktree>>> {
    let mut due = worktree::landing(&mut *app.log.read().await?).await?;
    due.retain(|row| !row.is_being_removed() || (row.plan.away.is_some() && app.hosts.is_absent(&row.plan.host)));
    due.sort_by_key(|row| (row.pending_landing().is_none_or(|landing| landing.built.is_none()), row.updated.position));
    Ok(due)
}

impl Reconciler for Landings {
    const NAME: &'static str = "landing";
    type Item = Base;

    fn wakes_on(event: &Envelope) -> bool {
        matches!(&*event.type_name, "worktree.landing_requested" | "worktree.removed" | "worktree.snapshot_failed")
    }

    async fn pending(app: &App) -> Result<Vec<Base>> {
        Ok(due(app).await?.iter().map(|row| base_of(row)).collect())
    }

    async fn reconcile(app: &App, base: &Base) -> Result<()> {
        while let Some(row) = due(app).await?.into_iter().find(|row| base_of(row) == *base) {
            Lander::new(app, &at_home(&row)).await?.step().await?;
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
        let environment = app.vault.get(&landing_environment(row)).await?;
        Ok(Self { app, row, landing, repo: app.repo_with(row, &environment).await?, environment })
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
            Err(problem) => self.find_landed().await.ok().flatten().ok_or(problem),
        };
        self.conclude(outcome).await
    }

    async fn find_landed(&self) -> Result<Option<CommitId>> {
        Ok(self.repo.find_landed(&self.row.plan.base_branch, &self.row.plan.base, self.row.plan.owner.id()).await?)
    }

    async fn advance(&self) -> Result<Step> {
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
        let (app, row) = (self.app, self.row);
        let stage = app.location_of(row).await?.with_extension("landing");
        let place = app.place(row, stage, self.landing.request.ports, &self.environment).await?;
        self.strike(&place).await?;

        let accepted = row.accepted.as_ref().ok_or(WorktreeError::NotAccepted)?;
        let plan = match self.repo.plan_landing(&row.plan.base_branch, accepted).await {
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
        let built = self.commit_on_stage(&plan, &place).await;
        let struck = self.strike(&place).await;
        let (BuiltLanding { onto, commit, tree }, run) = built?;
        struck.map(|()| Step::Built(Squash { onto, commit, tree }, run))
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

    /// The user's hooks and the checks get what they would have in the user's checkout: the copied files, and what setup installs.
    async fn commit_on_stage(&self, plan: &LandingPlan, place: &Place) -> Result<(BuiltLanding, Option<CheckRun>)> {
        let (app, row) = (self.app, self.row);
        self.repo.stage_landing(plan, &place.path).await?;
        let copied = self.repo.copy_files(&app.source_of(row).await?, &place.path, &row.plan.recipe.copy).await?;
        app.run_chore(row, Chore::LandingSetup, place).await?.result?;
        let message = app.whole_text(&self.landing.request.message).await?.replace('\0', " ");
        let timeout = app.settings.limits.commit_timeout;
        let built =
            self.repo.commit_landing(&place.path, plan, row.plan.owner.id(), &message, &copied, timeout).await?;
        if !row.must_check_before_landing(&built.tree) {
            return Ok((built, None));
        }
        let run = app.check_landing(row, &self.repo, place, &built.tree).await?;
        Ok((built, Some(run)))
    }

    /// Tears the stage down and removes it, if there is one. A crash may have left it.
    async fn strike(&self, place: &Place) -> Result<()> {
        let (app, row) = (self.app, self.row);
        app.discard_checks(row).await?;
        if app.hosts.get(&row.plan.host).stat(&place.path).await?.is_some() {
            app.discard_chores(row, &[Chore::LandingSetup]).await?;
            if let Err(problem) = app.run_chore(row, Chore::LandingTeardown, place).await?.result {
                tracing::warn!(%problem, "the landing goes on");
            }
            self.repo.remove_stage(&place.path).await?;
        }
        app.discard_chores(row, &CHORES).await
    }

    async fn conclude(&self, outcome: Result<CommitId>) -> Result<()> {
        let (app, row) = (self.app, self.row);
        match &outcome {
            Ok(commit) => tracing::info!(%commit, owner = row.plan.owner.id(), "landed"),
            Err(problem) => tracing::info!(code = %problem.code, owner = row.plan.owner.id(), "not landed"),
        }
        if outcome.is_ok() && row.folder == Folder::Absent {
            let path = app.location_of(row).await?;
            if let Err(error) = self.repo.remove_worktree(&path, &row.plan.branch, false).await {
                tracing::warn!(%error, "the attempt's branch stays");
            }
        }
        app.vault.forget(&landing_environment(row)).await?;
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
                decision.change::<Worktree>(&id, WorktreeCommand::RecordLanding(outcome)).await?;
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
