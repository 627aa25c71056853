//! Sets, plays and stops a Flight's policy under the writer's lock, and holds its agents to the bounds.

use flightdeck_domain::conversation::{Conversation, ConversationCommand, Outcome};
use flightdeck_domain::flight::{Flight, FlightCommand, FlightState};
use flightdeck_domain::project::Folder;
use flightdeck_domain::supervision::{
    HardStop, Mode, PolicyChange, SupervisionCommand, SupervisionDefault, SupervisionPolicy,
};
use flightdeck_domain::worktree::{EvidenceCommand, Worktree, WorktreeCommand};
use flightdeck_domain::{Code, ConversationId, FlightId, MicroUsd, Problem, boxed};
use flightdeck_kernel::log::{Log, UnitOfWork};
use flightdeck_kernel::{Origin, Result, clock};
use flightdeck_projections::flight::{FlightView, supervised};
use futures::FutureExt;
use serde::Serialize;

use super::flight_view;
use crate::Core;
use crate::attempt::attempt_state;
use crate::conversation::converse;
use crate::host::host_row;
use crate::project::{check_path, path_text};

/// The supervision that a caller asks for.
#[derive(Serialize)]
pub struct SupervisionChange {
    pub mode: Mode,
    /// Its hosts are as they were typed.
    pub change: PolicyChange,
}

#[boxed]
pub async fn read_supervision_default(log: &Log) -> Result<SupervisionDefault> {
    let row = log
        .view::<SupervisionDefault>(SupervisionDefault::id().as_str())
        .await?;
    Ok(row.map(|row| row.view.clone()).unwrap_or_default())
}

/// A project's folder is known by its real path, so an allowed root must be too.
#[boxed]
pub async fn resolve_places(core: &Core, change: &PolicyChange) -> Result<PolicyChange> {
    let mut change = change.clone();
    for root in change.allowed_roots.iter_mut().flatten() {
        check_path("allowed root", root)?;
        if let Some(real) = core
            .hosts
            .get(core.hosts.here())
            .canonicalize(root.as_ref())
            .await?
        {
            *root = path_text(real)?;
        }
    }
    for host in change.allowed_hosts.iter_mut().flatten() {
        *host = host_row(core, host.as_str()).await?.id();
    }
    Ok(change)
}

/// `flight` is `None` for one that is being launched for the first time.
#[boxed]
pub async fn supervision_policy(
    core: &Core,
    input: &SupervisionChange,
    flight: Option<&Flight>,
    project: &Folder,
) -> Result<SupervisionPolicy> {
    let change = resolve_places(core, &input.change).await?;
    let default = read_supervision_default(&core.log).await?;
    let before = flight.and_then(|flight| flight.supervision.mandate.as_ref());
    let mandate = SupervisionPolicy::new(
        input.mode,
        &change,
        before,
        &default,
        (&project.path, &project.host),
    )?;
    mandate.policy.iter().try_for_each(|policy| {
        policy.require_fit(flight, change.auto_run_task_graph == Some(true))
    })?;
    Ok(mandate)
}

/// Nobody knows why the last server ended, so nothing new is paid for until a person says so. The
/// policy's clock stopped with the last event.
pub(crate) async fn pause_after_restart(log: &Log) -> Result<()> {
    let running = supervised(&mut *log.read().await?).await?;
    let at = log.head().await?.at;
    for id in running {
        let pause = SupervisionCommand::Pause {
            at,
            by_restart: true,
        };
        log.submit(Origin::system(), move |unit| {
            async move { command_supervision(unit, &id, pause).await }.boxed()
        })
        .await?;
    }
    Ok(())
}

#[boxed]
pub async fn command_supervision(
    unit: &mut UnitOfWork,
    id: &FlightId,
    command: SupervisionCommand,
) -> Result<()> {
    unit.change::<Flight>(id, FlightCommand::Supervise(command))
        .await
}

#[boxed]
pub async fn set_policy(
    unit: &mut UnitOfWork,
    id: &FlightId,
    mandate: SupervisionPolicy,
) -> Result<()> {
    let has_policy = mandate.policy.is_some();
    command_supervision(
        unit,
        id,
        SupervisionCommand::Set {
            mandate,
            at: clock::now(),
        },
    )
    .await?;
    unit.need::<Flight>(id).await?.require_leave_to_publish()?;
    if has_policy {
        play(unit, id).await
    } else {
        Ok(())
    }
}

#[boxed]
pub async fn play(unit: &mut UnitOfWork, id: &FlightId) -> Result<()> {
    let flight = unit.need::<Flight>(id).await?;
    let at = clock::now();
    let row = unit.view::<FlightView>(id.as_str()).await?;
    if let Some(stop) = row.and_then(|row| {
        FlightState {
            flight: &flight,
            ..row.board()
        }
        .spent_bound(at)
    }) {
        let hint = "raise the bound with `flightdeck supervise set <id> --max-cost USD` or `--max-minutes N`.";
        return Err(Problem::new(
            Code::PolicyRefused,
            stop.reason.inline(),
            hint,
        ));
    }
    command_supervision(unit, id, SupervisionCommand::Play { at }).await
}

/// Ends every turn and review in the Flight. The work is saved, and the messages that waited are kept.
#[boxed]
pub async fn stop_policy(
    unit: &mut UnitOfWork,
    id: &FlightId,
    hard_stop: Option<HardStop>,
) -> Result<()> {
    let mut halted = Vec::new();
    for summary in flight_view(unit, id)
        .await?
        .attempts
        .iter()
        .filter(|summary| summary.is_busy())
    {
        let attempt = attempt_state(unit, &summary.id).await?;
        let launch = &attempt.attempt.launch;
        let has_turn = attempt.conversation.is_running() || attempt.conversation.wants_slot();
        halted.extend(has_turn.then(|| summary.id.clone()));
        converse(
            unit,
            &launch.conversation,
            ConversationCommand::Halt(Outcome::Interrupted),
        )
        .await?;
        unit.change::<Worktree>(
            &launch.worktree,
            WorktreeCommand::Evidence(EvidenceCommand::CallOffReview),
        )
        .await?;
        for reviewer in &attempt.worktree.evidence.reviewers {
            converse(unit, reviewer, ConversationCommand::Halt(Outcome::Stopped)).await?;
        }
    }
    command_supervision(
        unit,
        id,
        SupervisionCommand::Stop {
            at: clock::now(),
            hard_stop,
            halted,
        },
    )
    .await
}

/// The report that reaches a policy's bound on cost stops the Flight in the same transaction.
pub(crate) async fn enforce_policy(
    unit: &mut UnitOfWork,
    spender: &ConversationId,
    cost: MicroUsd,
) -> Result<()> {
    let Some(id) = unit.flight_of_stream::<Conversation>(spender).await? else {
        return Ok(());
    };
    let row = flight_view(unit, &id).await?;
    match row
        .board()
        .spent_cost(cost)
        .filter(|_| row.flight().supervision.is_in_force() && !row.flight().deleted)
    {
        Some(stop) => stop_policy(unit, &id, Some(stop)).await,
        None => Ok(()),
    }
}
