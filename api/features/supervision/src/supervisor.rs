//! Carries out each running policy's steps, through the same use cases that a person has.
//!
//! The writer asks the policy again before it lets an action through, and records the action in the same command as its
//! effect. So neither a race nor a crash can get an action past a bound, or have one counted twice or not at all.

use std::sync::Arc;
use std::time::Duration;

use flightdeck_core::Core;
use flightdeck_core::attempt::{
    AcceptAttemptInput, accept_attempt, attempt_rows, resume_attempt, review_attempt, run_checks,
    send_findings, update_attempt,
};
use flightdeck_core::flight::{
    GateInput, command_supervision, flight_view, reassign_attempt, spec_of, stop_policy,
};
use flightdeck_core::plan::launch_tasks;
use flightdeck_domain::attempt::AttemptStatus;
use flightdeck_domain::flight::Flight;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::project::Project;
use flightdeck_domain::supervision::{
    ActionKind, ActionRecord, HardStop, PolicyAction, Runtime, Step, StopCause, SupervisionCommand,
};
use flightdeck_domain::worktree::WorktreeError;
use flightdeck_domain::{FlightId, MicroUsd, Problem, Text};
use flightdeck_kernel::log::{Log, UnitOfWork};
use flightdeck_kernel::reconcile::{Reconciler, is_transient};
use flightdeck_kernel::{Caller, Origin, Precondition, Result, clock};
use flightdeck_projections::flight::{FlightView, supervised};
use futures::FutureExt;

/// A timer stands still while the machine sleeps, so the clock is read again this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);

/// A policy's leave for one command.
#[derive(Clone, Debug)]
pub(crate) struct PolicyStep {
    flight: FlightId,
    action: PolicyAction,
}

fn next_step(view: &FlightView, project: &Project) -> Step {
    let root = view
        .flight
        .supervision
        .mandate
        .as_ref()
        .and_then(|mandate| project.folders.get(&mandate.host));
    view.board()
        .next_step(root.map_or("", String::as_str), clock::now())
}

/// Also gives what the Flight has cost.
async fn next_step_and_cost(unit: &mut UnitOfWork, flight: &FlightId) -> Result<(Step, MicroUsd)> {
    let row = flight_view(unit, flight).await?;
    Ok((
        next_step(
            &row,
            &unit.need::<Project>(&row.flight().details.project).await?,
        ),
        row.board().spent(),
    ))
}

/// False when the action is no longer the policy's next step.
async fn record_action(
    unit: &mut UnitOfWork,
    PolicyStep { flight, action }: &PolicyStep,
    failed: bool,
) -> Result<bool> {
    let (step, spent) = next_step_and_cost(unit, flight).await?;
    let is_next = step == Step::Act(action.clone());
    if is_next {
        command_supervision(
            unit,
            flight,
            SupervisionCommand::Act(ActionRecord {
                action: action.clone(),
                at: clock::now(),
                spent,
                failed,
            }),
        )
        .await?;
    }
    Ok(is_next)
}

/// Lets a command through only while it is the policy's next step, and records the action with it.
fn require_next(policy_step: PolicyStep) -> Precondition {
    Arc::new(move |unit| {
        let policy_step = policy_step.clone();
        Box::pin(async move {
            let is_next = record_action(unit, &policy_step, false).await?;
            if is_next {
                Ok(())
            } else {
                Err(WorktreeError::OutOfStep.into())
            }
        })
    })
}

/// The reconciler that takes each running policy's next step.
pub(crate) struct Supervisor;

impl Reconciler for Supervisor {
    const NAME: &'static str = "supervisor";

    type Context = Core;
    type Item = FlightId;

    fn wakes_on(event: &Envelope) -> bool {
        event.type_name == "flight.supervision_played"
    }

    async fn pending(core: &Core) -> Result<Vec<FlightId>> {
        Ok(supervised(&mut *core.log.read().await?).await?)
    }

    async fn reconcile(core: &Core, id: &FlightId) -> Result<()> {
        loop {
            let mut watch = core.log.watch();
            let row = core.log.row::<Flight>(id).await?;
            if row.flight().supervision.runtime != Runtime::Running || row.flight().deleted {
                return Ok(());
            }
            let origin = Origin::following(row.updated);
            match next_step(
                &row,
                &*core
                    .log
                    .row::<Project>(&row.flight().details.project)
                    .await?,
            ) {
                Step::Wait(until) => {
                    let left = until.map(|until| {
                        (until - clock::now())
                            .to_std()
                            .unwrap_or_default()
                            .min(LONGEST_SLEEP)
                    });
                    let _ = tokio::time::timeout(
                        left.unwrap_or(LONGEST_SLEEP),
                        watch.until_change_of(Some(id)),
                    )
                    .await;
                }
                Step::Stop(_) | Step::Complete => conclude(&core.log, origin, id.clone()).await?,
                Step::Act(action) => {
                    let policy_step = PolicyStep {
                        flight: id.clone(),
                        action,
                    };
                    match act(core, &policy_step).boxed().await {
                        Err(problem) if !is_transient(&problem) => {
                            give_up(&core.log, origin, policy_step, problem).await?
                        }
                        acted => acted?,
                    }
                }
            }
        }
    }
}

async fn act(core: &Core, policy_step @ PolicyStep { flight, action }: &PolicyStep) -> Result<()> {
    let caller = &Caller::system(None, Some(require_next(policy_step.clone())));
    let environment = core.environment_store.get(flight.as_str()).await?;
    let launch = |key: &String| {
        launch_tasks(
            core,
            caller,
            flight.as_str(),
            (vec![key.clone()], None),
            &environment,
        )
    };
    let Some(id) = action.attempt.as_ref().map(AsRef::as_ref) else {
        return launch(&action.subject).await.map(drop);
    };
    let rows = attempt_rows(&core.log, id).await?;
    match (action.kind, &rows.launch().task) {
        (ActionKind::RecoverAttempt, Some(task))
            if rows.progress().status == AttemptStatus::Failed =>
        {
            launch(task).await.map(drop)
        }
        (ActionKind::RecoverAttempt, None) if rows.progress().status == AttemptStatus::Failed => {
            reassign_attempt(
                core,
                caller,
                id,
                (spec_of(&core.texts, &rows).await?, None),
                environment.clone(),
            )
            .await
            .map(drop)
        }
        (ActionKind::RecoverAttempt | ActionKind::Continue, _) => {
            resume_attempt(core, caller, id, None, &environment)
                .await
                .map(drop)
        }
        (ActionKind::ResolveConflict, _) if !rows.worktree.unresolved().is_empty() => {
            send_findings(core, caller, id).await.map(drop)
        }
        (ActionKind::ResolveConflict, _) => update_attempt(core, caller, id, &environment)
            .await
            .map(drop),
        (ActionKind::ReviewRemediation, _) => send_findings(core, caller, id).await.map(drop),
        (ActionKind::RunChecks, _) => run_checks(core, caller, id).await.map(drop),
        (ActionKind::RetryReview, _) => {
            review_attempt(core, caller, id, GateInput::default(), &environment)
                .await
                .map(drop)
        }
        (ActionKind::AcceptReviewPass, _) => {
            let input = AcceptAttemptInput {
                attempt_id: id.into(),
                ..Default::default()
            };
            accept_attempt(core, caller, input).await.map(drop)
        }
        (ActionKind::LaunchReadyTask, _) => launch(&action.subject).await.map(drop),
    }
}

async fn conclude(log: &Log, origin: Origin, id: FlightId) -> Result<()> {
    let conclude = log.submit(origin, move |unit| {
        async move {
            match next_step_and_cost(unit, &id).await?.0 {
                Step::Stop(stop) => stop_policy(unit, &id, Some(stop)).await,
                Step::Complete => {
                    command_supervision(
                        unit,
                        &id,
                        SupervisionCommand::Complete { at: clock::now() },
                    )
                    .await
                }
                Step::Wait(_) | Step::Act(_) => Ok(()),
            }
        }
        .boxed()
    });
    conclude.await.map(drop)
}

/// An action that fails is a hard stop, unless it failed because the Flight had moved on.
async fn give_up(
    log: &Log,
    origin: Origin,
    policy_step: PolicyStep,
    problem: Problem,
) -> Result<()> {
    let give_up = log.submit(origin, move |unit| {
        async move {
            if !record_action(unit, &policy_step, true).await? {
                return Ok(());
            }
            let stop = HardStop {
                cause: StopCause::ActionFailed,
                reason: Text::short(problem.to_string()),
            };
            stop_policy(unit, &policy_step.flight, Some(stop)).await
        }
        .boxed()
    });
    give_up.await.map(drop)
}
