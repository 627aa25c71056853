//! Sets reminders, and fires those that are due.

use flightdeck_core::Core;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::message::MessageKind;
use flightdeck_domain::team::{
    Call, CallKind, Reminder, ReminderCommand, ReminderTerms, Role, RoleError, Schedule, check_text,
};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Problem, ReminderId, boxed};
use flightdeck_kernel::id::{full_id, not_found};
use flightdeck_kernel::log::{Done, Log};
use flightdeck_kernel::reconcile::Reconciler;
use flightdeck_kernel::{Caller, Origin, Result, clock, id};
use flightdeck_projections::{Shared, team};
use futures::FutureExt;
use serde::Serialize;

use crate::calls::{CallRequest, request_call};
use crate::chat::notice;
use crate::roles::register;
use crate::{Team, role_row, team_of};

const MOST_IN_A_PROJECT: usize = 100;

/// A reminder to set.
#[derive(Serialize)]
pub struct NewReminder {
    pub project: String,
    pub text: String,
    pub role: Option<String>,
    pub schedule: Schedule,
}

/// The next to fire first.
pub async fn reminders(log: &Log, team: &Team) -> Result<Vec<Shared<Reminder>>> {
    let Some(project) = &team.project else {
        return Ok(Vec::new());
    };
    Ok(team::reminders(&mut *log.read().await?, project).await?)
}

#[boxed]
pub async fn add_reminder(
    core: &Core,
    caller: &Caller,
    new: NewReminder,
) -> Result<Done<ReminderId>> {
    let origin = caller.origin(Scope::Operate, "addReminder", &new)?;
    if let Some(done) = core.log.previous_reply(&origin).await? {
        return Ok(done);
    }
    check_text(&new.text)?;
    let first_at = new.schedule.first(clock::now())?;
    let team = team_of(core, &caller.actor, Some(&new.project)).await?;
    let role = match &new.role {
        Some(name) => Some(role_row(&core.log, &team, name).await?.id()),
        None => None,
    };
    let project = register(core, &origin, &team).await?;
    let text = core.texts.keep(new.text).await?;
    let add = core.log.submit(origin, move |unit| {
        async move {
            if let Some(role) = &role
                && unit.need::<Role>(role).await?.removed
            {
                return Err(RoleError::Removed.into());
            }
            if team::reminders(unit.connection().await?, &project)
                .await?
                .len()
                >= MOST_IN_A_PROJECT
            {
                return Err(Problem::invalid(
                    format!("a project has at most {MOST_IN_A_PROJECT} reminders"),
                    "remove some.",
                ));
            }
            let id = id::fresh::<ReminderId>();
            let terms = ReminderTerms {
                short_id: unit.short_id(&id).await?,
                project,
                role,
                text,
                schedule: new.schedule,
                first_at,
            };
            unit.open::<Reminder>(&id, None, terms).await.map(|()| id)
        }
        .boxed()
    });
    add.await
}

pub async fn pause_reminder(
    log: &Log,
    caller: &Caller,
    typed: &str,
    paused: bool,
) -> Result<Done<ReminderId>> {
    let origin = caller.origin(Scope::Operate, "pauseReminder", &(typed, paused))?;
    let command = if paused {
        ReminderCommand::Pause
    } else {
        ReminderCommand::Resume(clock::now())
    };
    change_reminder(log, origin, typed, command).await
}

pub async fn remove_reminder(log: &Log, caller: &Caller, typed: &str) -> Result<Done<ReminderId>> {
    change_reminder(
        log,
        caller.origin(Scope::Operate, "removeReminder", &typed)?,
        typed,
        ReminderCommand::Remove,
    )
    .await
}

async fn change_reminder(
    log: &Log,
    origin: Origin,
    typed: &str,
    command: ReminderCommand,
) -> Result<Done<ReminderId>> {
    let id = full_id(log, typed)
        .await?
        .ok_or_else(|| not_found("reminder", typed, "`flightdeck reminder list` shows them."))?;
    let change = log.submit(origin, move |unit| {
        async move { unit.change::<Reminder>(&id, command).await.map(|()| id) }.boxed()
    });
    change
        .await
        .map_err(|problem| problem.prevents("change", typed))
}

/// A firing, its message and its call are one command, so each time fires once.
pub(crate) struct Reminders;

impl Reconciler for Reminders {
    const NAME: &'static str = "reminders";
    const EVERY: std::time::Duration = std::time::Duration::from_secs(2);
    type Context = Log;
    type Item = ReminderId;

    fn wakes_on(event: &Envelope) -> bool {
        event.type_name == "reminder.resumed"
    }

    async fn pending(log: &Log) -> Result<Vec<ReminderId>> {
        Ok(team::due_reminders(&mut *log.read().await?, clock::now()).await?)
    }

    async fn reconcile(log: &Log, id: &ReminderId) -> Result<()> {
        let id = id.clone();
        let now = clock::now();
        let fire = log.submit(
            Origin::following(log.row::<Reminder>(&id).await?.updated),
            move |unit| {
                async move {
                    let Reminder {
                        terms,
                        next_at,
                        call,
                        ..
                    } = unit.need::<Reminder>(&id).await?;
                    if next_at.is_none_or(|due| due > now) {
                        return Ok(());
                    }
                    if let Some(last) = &call
                        && unit.need::<Call>(last).await?.is_open()
                    {
                        return unit
                            .change::<Reminder>(&id, ReminderCommand::Skip(now))
                            .await;
                    }
                    let mut roles = Vec::from_iter(terms.role);
                    if let [role] = &roles[..]
                        && !unit.need::<Role>(role).await?.has_room()
                    {
                        roles.clear();
                    }
                    let posting = notice(&terms.project, MessageKind::Instruction, terms.text);
                    let call =
                        request_call(unit, posting, CallRequest::of(CallKind::Reminder, roles))
                            .await?
                            .1
                            .pop();
                    unit.change::<Reminder>(&id, ReminderCommand::Fire { now, call })
                        .await
                }
                .boxed()
            },
        );
        fire.await.map(drop)
    }
}
