//! Carries out each running policy's steps, through the same use cases that a person has.
//!
//! The writer asks the policy again before it lets an action through, and records the action in the same command as its
//! effect. So neither a race nor a crash can get an action past a bound, or have one counted twice or not at all.

use std::time::Duration;

use chrono::Utc;
use flightdeck_domain::attempt::AttemptStatus;
use flightdeck_domain::flight::Flight;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::project::Project;
use flightdeck_domain::supervision::{
    Action, ActionKind, ActionRecord, HardStop, Runtime, Step, StopCause, SupervisionCommand,
};
use flightdeck_domain::worktree::WorktreeError;
use flightdeck_domain::{FlightId, MicroUsd, Problem, Text};
use flightdeck_projections::flight::{FlightView, supervised};
use futures::FutureExt;

use crate::attempt::Acceptance;
use crate::caller::Origin;
use crate::log::UnitOfWork;
use crate::reconcile::{Reconciler, is_transient};
use crate::review::GateInput;
use crate::{App, Caller, Result};

/// A timer stands still while the machine sleeps, so the clock is read again this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);

/// A policy's leave for one command.
#[derive(Clone, Debug)]
pub(crate) struct PolicyStep {
    flight: FlightId,
    action: Action,
}

fn next_step(view: &FlightView, project: &Project) -> Step {
    let root = view.flight.supervision.mandate.as_ref().and_then(|mandate| project.folders.get(&mandate.host));
    view.board().next_step(root.map_or("", String::as_str), Utc::now())
}

impl UnitOfWork {
    /// Also gives what the Flight has cost.
    async fn next_step(&mut self, flight: &FlightId) -> Result<(Step, MicroUsd)> {
        let row = self.flight_view(flight).await?;
        Ok((next_step(&row, &self.need::<Project>(&row.flight().charter.project).await?), row.board().spent()))
    }

    pub(crate) async fn exercise(&mut self, policy_step: Option<PolicyStep>) -> Result<()> {
        match policy_step {
            Some(policy_step) if !self.record_action(&policy_step, false).await? => {
                Err(WorktreeError::OutOfStep.into())
            }
            _ => Ok(()),
        }
    }

    /// False when the action is no longer the policy's next step.
    async fn record_action(&mut self, PolicyStep { flight, action }: &PolicyStep, failed: bool) -> Result<bool> {
        let (step, spent) = self.next_step(flight).await?;
        let is_next = step == Step::Act(action.clone());
        if is_next {
            self.command(
                flight,
                SupervisionCommand::Act(ActionRecord { action: action.clone(), at: Utc::now(), spent, failed }),
            )
            .await?;
        }
        Ok(is_next)
    }
}

pub(crate) struct Supervisor;

impl Reconciler for Supervisor {
    const NAME: &'static str = "supervisor";

    type Item = FlightId;

    fn wakes_on(event: &Envelope) -> bool {
        event.type_name == "flight.supervision_played"
    }

    async fn pending(app: &App) -> Result<Vec<FlightId>> {
        Ok(supervised(&mut *app.log.read().await?).await?)
    }

    async fn reconcile(app: &App, id: &FlightId) -> Result<()> {
        loop {
            let mut watch = app.log.watch();
            let row = app.log.row::<Flight>(id).await?;
            if row.flight().supervision.runtime != Runtime::Running || row.flight().deleted {
                return Ok(());
            }
            let origin = Origin::following(row.updated);
            match next_step(&row, &*app.log.row::<Project>(&row.flight().charter.project).await?) {
                Step::Wait(until) => {
                    let left = until.map(|until| (until - Utc::now()).to_std().unwrap_or_default().min(LONGEST_SLEEP));
                    let _ = tokio::time::timeout(left.unwrap_or(LONGEST_SLEEP), watch.until_change_of(Some(id))).await;
                }
                Step::Stop(_) | Step::Complete => conclude(app, origin, id.clone()).await?,
                Step::Act(action) => {
                    let policy_step = PolicyStep { flight: id.clone(), action };
                    match act(app, &policy_step).boxed().await {
                        Err(problem) if !is_transient(&problem) => give_up(app, origin, policy_step, problem).await?,
                        acted => acted?,
                    }
                }
            }
        }
    }
}

async fn act(app: &App, policy_step @ PolicyStep { flight, action }: &PolicyStep) -> Result<()> {
    let (caller, environment) =
        (&Caller::system(None, Some(policy_step.clone())), app.environment_store.get(flight.as_str()).await?);
    let launch = |key: &String| app.launch_tasks(caller, flight.as_str(), (vec![key.clone()], None), &environment);
    let Some(id) = action.attempt.as_ref().map(AsRef::as_ref) else { return launch(&action.subject).await.map(drop) };
    let rows = app.attempt_rows(id).await?;
    match (action.kind, &rows.launch().task) {
        (ActionKind::RecoverAttempt, Some(task)) if rows.progress().status == AttemptStatus::Failed => {
            launch(task).await.map(drop)
        }
        (ActionKind::RecoverAttempt, None) if rows.progress().status == AttemptStatus::Failed => {
            app.reassign(caller, id, (app.spec_of(&rows).await?, None), environment.clone()).await.map(drop)
        }
        (ActionKind::RecoverAttempt | ActionKind::Continue, _) => {
            app.resume(caller, id, None, &environment).await.map(drop)
        }
        (ActionKind::ResolveConflict, _) if !rows.worktree.unresolved().is_empty() => {
            app.send_findings(caller, id).await.map(drop)
        }
        (ActionKind::ResolveConflict, _) => app.update(caller, id, &environment).await.map(drop),
        (ActionKind::ReviewRemediation, _) => app.send_findings(caller, id).await.map(drop),
        (ActionKind::RunChecks, _) => app.run_checks(caller, id).await.map(drop),
        (ActionKind::RetryReview, _) => app.review(caller, id, GateInput::default(), &environment).await.map(drop),
        (ActionKind::AcceptReviewPass, _) => app.accept(caller, id, Acceptance::default()).await.map(drop),
        (ActionKind::LaunchReadyTask, _) => launch(&action.subject).await.map(drop),
    }
}

async fn conclude(app: &App, origin: Origin, id: FlightId) -> Result<()> {
    let conclude = app.log.submit(origin, move |decision| {
        async move {
            match decision.next_step(&id).await?.0 {
                Step::Stop(stop) => decision.stop_policy(&id, Some(stop)).await,
                Step::Complete => decision.command(&id, SupervisionCommand::Complete { at: Utc::now() }).await,
                Step::Wait(_) | Step::Act(_) => Ok(()),
            }
        }
        .boxed()
    });
    conclude.await.map(drop)
}

/// An action that fails is a hard stop, unless it failed because the Flight had moved on.
async fn give_up(app: &App, origin: Origin, policy_step: PolicyStep, problem: Problem) -> Result<()> {
    let give_up = app.log.submit(origin, move |decision| {
        async move {
            if !decision.record_action(&policy_step, true).await? {
                return Ok(());
            }
            let stop = HardStop { cause: StopCause::ActionFailed, reason: Text::short(problem.to_string()) };
            decision.stop_policy(&policy_step.flight, Some(stop)).await
        }
        .boxed()
    });
    give_up.await.map(drop)
}
