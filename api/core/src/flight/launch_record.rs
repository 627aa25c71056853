//! Records a launch that has passed every check, in one command.

use flightdeck_domain::attempt::{Action, Attempt, AttemptChange, AttemptStatus, Launch};
use flightdeck_domain::conversation::{Conversation, ConversationCommand, Home, Outcome, Output};
use flightdeck_domain::flight::{Flight, FlightError};
use flightdeck_domain::project::Folder;
use flightdeck_domain::supervision::Runtime;
use flightdeck_domain::team::Delivery;
use flightdeck_domain::worktree::{
    Owner, Rework, ReworkCommand, Worktree, WorktreeCommand, WorktreeError,
};
use flightdeck_domain::{
    AttemptId, ConversationId, FlightId, ShortId, Text, WorktreeId, boxed, check,
};
use flightdeck_kernel::log::{Done, Log, UnitOfWork};
use flightdeck_kernel::{Origin, Result, id};
use flightdeck_projections::flight::FlightView;
use futures::FutureExt;

use super::forge::record_publishing;
use super::launch::Launched;
use super::launch_request::{PlannedAttempt, Source, Target, ValidatedLaunch};
use super::policy::set_policy;
use super::{Draft, flight_view, record_flight};
use crate::attempt::{attempt_state, close_attempt};
use crate::conversation::{acknowledge_ending, start_if_room};
use crate::worktree::request_checkout;
use crate::{Core, Settings};

type Ids = (FlightId, Vec<AttemptId>);

fn launched(
    Done {
        reply: (flight, attempts),
        position,
    }: Done<Ids>,
    warnings: Vec<String>,
) -> Done<Launched> {
    Done {
        reply: Launched {
            flight,
            attempts,
            warnings,
        },
        position,
    }
}

#[boxed]
pub async fn previous_launch(log: &Log, origin: &Origin) -> Result<Option<Done<Launched>>> {
    Ok(log
        .previous_reply(origin)
        .await?
        .map(|done| launched(done, Vec::new())))
}

pub(super) async fn record_launch(
    core: &Core,
    origin: Origin,
    target: Target,
    validated: ValidatedLaunch,
) -> Result<Done<Launched>> {
    // Saved first, since an agent may start as soon as the command commits.
    let (Target::New(Draft { id: flight, .. }) | Target::Existing(flight)) = &target;
    let worktrees = validated
        .entries
        .iter()
        .map(|entry| entry.worktree.as_str());
    for holder in worktrees
        .chain(validated.mandate.iter().map(|_| flight.as_str()))
        .collect::<Vec<_>>()
    {
        core.environment_store
            .add(holder, &validated.environment)
            .await?;
    }
    let settings = core.settings.clone();
    let warnings = validated.warnings.clone();
    let of_base = validated.base.warnings();
    let launch = core.log.submit(origin, move |unit| {
        async move { open_attempts(unit, &settings, target, validated).await }.boxed()
    });
    Ok(launched(launch.await?, [warnings, of_base.await].concat()))
}

async fn open_attempts(
    unit: &mut UnitOfWork,
    settings: &Settings,
    target: Target,
    validated: ValidatedLaunch,
) -> Result<Ids> {
    let ValidatedLaunch {
        project: Folder { path: root, .. },
        base,
        entries,
        raise,
        mandate,
        publishing,
        sets_publishing,
        gate,
        fork,
        ..
    } = validated;
    let (id, busy) = match target {
        Target::New(draft) => (record_flight(unit, draft).await?, 0),
        Target::Existing(id) => {
            let row = flight_view(unit, &id).await?;
            for entry in &entries {
                make_way(unit, &row, entry, fork.is_some()).await?;
            }
            let is_replaced = |id| {
                entries
                    .iter()
                    .any(|entry| entry.replaces.as_ref() == Some(id))
            };
            (
                id,
                row.attempts
                    .iter()
                    .filter(|attempt| attempt.is_busy() && !is_replaced(&attempt.id))
                    .count(),
            )
        }
    };
    unit.change::<Flight>(&id, raise).await?;
    if sets_publishing {
        record_publishing(unit, &id, publishing).await?;
    }
    if let Some(mandate) = mandate {
        set_policy(unit, &id, mandate).await?;
    }
    unit.need::<Flight>(&id).await?.require_leave_to_publish()?;
    let Flight {
        details,
        standards,
        supervision,
        ..
    } = unit.need::<Flight>(&id).await?;
    if let Some(policy) = supervision
        .policy()
        .filter(|_| supervision.runtime == Runtime::Running)
    {
        for host in entries.iter().map(|entry| &entry.seat.placement.host) {
            if let Err(refusal) = policy.require_place(&root, host) {
                let name = unit.need::<flightdeck_domain::host::Host>(host).await?.name;
                let message = refusal.message.inline().replace(host.as_str(), &name);
                return Err(flightdeck_domain::Problem::new(
                    refusal.code,
                    message,
                    refusal.hint.inline(),
                ));
            }
        }
        policy.require_room(busy + entries.len())?;
    }
    let mut attempts = Vec::new();
    let mut conversations = Vec::<ConversationId>::new();
    for PlannedAttempt {
        seat,
        worktree,
        prompt,
        brief,
        task,
        replaces,
        ..
    } in entries
    {
        let attempt = id::fresh::<AttemptId>();
        let conversation = id::fresh::<ConversationId>();
        let mut plan = base.plan(
            &details.project,
            &seat.placement,
            Owner::Attempt {
                attempt: attempt.clone(),
                conversation: conversation.clone(),
            },
        )?;
        plan.recipe.checks = check::joined(&plan.recipe.checks, &standards.checks)?;
        plan.gate = gate.clone().or(standards.gate.clone());
        plan.seed = fork.as_ref().map(|it| it.seed.clone());
        plan.hidden = standards.hidden.clone();
        unit.open::<Worktree>(&worktree, Some(&id), plan).await?;
        let home = Home::Attempt {
            attempt: attempt.clone(),
            worktree: worktree.clone(),
        };
        unit.open::<Conversation>(
            &conversation,
            Some(&id),
            seat.terms(home, details.project.clone()),
        )
        .await?;
        let short_id = unit.short_id(&attempt).await?;
        let source = fork.as_ref().map(|it| it.source.clone());
        let forked_from = if let Some(Source::Attempt(fork)) = &source {
            Some(fork.clone())
        } else {
            None
        };
        let launch = Launch {
            short_id,
            flight: id.clone(),
            conversation: conversation.clone(),
            worktree: worktree.clone(),
            replaces,
            forked_from,
            task,
        };
        unit.open::<Attempt>(&attempt, Some(&id), launch).await?;
        let recap = fork.iter().map(|it| ConversationCommand::Rewind {
            turn: 0,
            recap: it.recap.clone(),
        });
        let brief = brief.map(ConversationCommand::Brief);
        for command in recap
            .chain(brief)
            .chain([ConversationCommand::Queue(prompt)])
            .collect::<Vec<_>>()
        {
            unit.change::<Conversation>(&conversation, command).await?;
        }
        attempts.push(attempt);
        match source.zip(fork.as_ref()) {
            Some((Source::Delivery(delivery, name), forking)) => {
                unit.change::<Delivery>(&delivery, id.clone()).await?;
                adopt_delivery(
                    unit,
                    settings,
                    (&conversation, &worktree),
                    name,
                    forking.recap.clone(),
                )
                .await?;
            }
            _ => conversations.push(conversation),
        }
    }
    start_if_room(unit, settings, &conversations).await?;
    Ok((id, attempts))
}

/// Ends the first turn without a run, and has the seed checked out and proven.
async fn adopt_delivery(
    unit: &mut UnitOfWork,
    settings: &Settings,
    (conversation, worktree): (&ConversationId, &WorktreeId),
    delivery: ShortId,
    recap: Text,
) -> Result<()> {
    use ConversationCommand::*;
    let text = Text::short(format!(
        "No agent was run: the result is delivery {delivery}."
    ));
    for command in [
        StartTurn,
        Record(Output::Notice { text }),
        Abort(Outcome::Completed),
        Rewind { turn: 1, recap },
    ] {
        unit.change::<Conversation>(conversation, command).await?;
    }
    request_checkout(unit, settings, worktree).await?;
    unit.change::<Worktree>(
        worktree,
        WorktreeCommand::Rework(ReworkCommand::Request(Rework::Adopt { delivery })),
    )
    .await
}

/// Refuses an entry that its Flight has no place for, and puts away the attempt that it replaces.
async fn make_way(
    unit: &mut UnitOfWork,
    view: &FlightView,
    entry: &PlannedAttempt,
    is_fork: bool,
) -> Result<()> {
    match &entry.task {
        Some(key) if is_fork => _ = view.board().open_task(key)?,
        Some(key) => _ = view.board().launchable(key)?,
        None if view.flight.integration.is_some() => return Err(FlightError::Cooperative.into()),
        None => {}
    }
    let Some(old) = &entry.replaces else {
        return Ok(());
    };
    let old = attempt_state(unit, old).await?;
    old.allows(Action::Reassign)?;
    if entry.follows_rate_limit && !old.conversation.rate_limits.recourse_due {
        return Err(WorktreeError::OutOfStep.into());
    }
    // Left as it is, it would go on asking for a person.
    if old.status() == AttemptStatus::Interrupted {
        close_attempt(unit, &old, AttemptChange::Cancel).await
    } else if entry.task.is_some() || view.flight.supervision.runtime == Runtime::Running {
        acknowledge_ending(unit, &old.attempt.launch.conversation).await
    } else {
        Ok(())
    }
}
