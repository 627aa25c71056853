//! Sets reminders, and fires those that are due.

use flightdeck_domain::log::Envelope;
use flightdeck_domain::message::MessageKind;
use flightdeck_domain::team::{
    Call, CallKind, Reminder, ReminderCommand, ReminderTerms, Role, RoleError, Schedule, check_text,
};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Problem, ReminderId};
use flightdeck_projections::{Shared, team};
use futures::FutureExt;
use serde::Serialize;

use super::Team;
use super::calls::CallRequest;
use super::chat::notice;
use crate::caller::Origin;
use crate::id::{self, not_found};
use crate::log::Done;
use crate::reconcile::Reconciler;
use crate::{App, Caller, Result, clock};

const MOST_IN_A_PROJECT: usize = 100;

#[derive(Serialize)]
pub struct NewReminder {
    pub project: String,
    pub text: String,
    pub role: Option<String>,
    pub schedule: Schedule,
}

impl App {
    /// The next to fire first.
    pub async fn reminders(&self, team: &Team) -> Result<Vec<Shared<Reminder>>> {
        let Some(project) = &team.project else { return Ok(Vec::new()) };
        Ok(team::reminders(&mut *self.log.read().await?, project).await?)
    }

    pub async fn add_reminder(&self, caller: &Caller, new: NewReminder) -> Result<Done<ReminderId>> {
        let origin = caller.origin(Scope::Operate, "addReminder", &new)?;
        if let Some(done) = self.log.recall(&origin).await? {
            return Ok(done);
        }
        check_text(&new.text)?;
        let (first_at, team) = (new.schedule.first(clock::now())?, self.team(&caller.actor, Some(&new.project)).await?);
        let role = match &new.role {
            Some(name) => Some(self.role_row(&team, name).await?.id()),
            None => None,
        };
        let (project, text) = (self.register(&origin, &team).await?, self.texts.keep(new.text).await?);
        let add = self.log.submit(origin, move |decision| {
            async move {
                if let Some(role) = &role
                    && decision.need::<Role>(role).await?.removed
                {
                    return Err(RoleError::Removed.into());
                }
                if team::reminders(decision.connection().await?, &project).await?.len() >= MOST_IN_A_PROJECT {
                    return Err(Problem::invalid(
                        format!("a project has at most {MOST_IN_A_PROJECT} reminders"),
                        "remove some.",
                    ));
                }
                let id = id::fresh::<ReminderId>();
                let terms = ReminderTerms {
                    short_id: decision.short_id(&id).await?,
                    project,
                    role,
                    text,
                    schedule: new.schedule,
                    first_at,
                };
                decision.open::<Reminder>(&id, None, terms).await.map(|()| id)
            }
            .boxed()
        });
        add.await
    }

    pub async fn pause_reminder(&self, caller: &Caller, typed: &str, paused: bool) -> Result<Done<ReminderId>> {
        let origin = caller.origin(Scope::Operate, "pauseReminder", &(typed, paused))?;
        let command = if paused { ReminderCommand::Pause } else { ReminderCommand::Resume(clock::now()) };
        self.change_reminder(origin, typed, command).await
    }

    pub async fn remove_reminder(&self, caller: &Caller, typed: &str) -> Result<Done<ReminderId>> {
        self.change_reminder(caller.origin(Scope::Operate, "removeReminder", &typed)?, typed, ReminderCommand::Remove)
            .await
    }

    async fn change_reminder(&self, origin: Origin, typed: &str, command: ReminderCommand) -> Result<Done<ReminderId>> {
        let id = self
            .full_id(typed)
            .await?
            .ok_or_else(|| not_found("reminder", typed, "`flightdeck reminder list` shows them."))?;
        let change = self.log.submit(origin, move |decision| {
            async move { decision.change::<Reminder>(&id, command).await.map(|()| id) }.boxed()
        });
        change.await.map_err(|problem| problem.prevents("change", typed))
    }
}

/// A firing, its message and its call are one command, so each time fires once.
pub(crate) struct Reminders;

impl Reconciler for Reminders {
    const NAME: &'static str = "reminders";
    const EVERY: std::time::Duration = std::time::Duration::from_secs(2);
    type Item = ReminderId;

    fn wakes_on(event: &Envelope) -> bool {
        event.type_name == "reminder.resumed"
    }

    async fn pending(app: &App) -> Result<Vec<ReminderId>> {
        Ok(team::due_reminders(&mut *app.log.read().await?, clock::now()).await?)
    }

    async fn reconcile(app: &App, id: &ReminderId) -> Result<()> {
        let (id, now) = (id.clone(), clock::now());
        let fire = app.log.submit(Origin::following(app.log.row::<Reminder>(&id).await?.updated), move |decision| {
            async move {
                let Reminder { terms, next_at, call, .. } = decision.need::<Reminder>(&id).await?;
                if next_at.is_none_or(|due| due > now) {
                    return Ok(());
                }
                if let Some(last) = &call
                    && decision.need::<Call>(last).await?.is_open()
                {
                    return decision.change::<Reminder>(&id, ReminderCommand::Skip(now)).await;
                }
                let mut roles = Vec::from_iter(terms.role);
                if let [role] = &roles[..]
                    && !decision.need::<Role>(role).await?.has_room()
                {
                    roles.clear();
                }
                let posting = notice(&terms.project, MessageKind::Instruction, terms.text);
                let call = decision.summon(posting, CallRequest::of(CallKind::Reminder, roles)).await?.1.pop();
                decision.change::<Reminder>(&id, ReminderCommand::Fire { now, call }).await
            }
            .boxed()
        });
        fire.await.map(drop)
    }
}
