//! Mutations on reminders.

use async_graphql::{Context, Object};
use chrono::NaiveTime;
use flightdeck_domain::team::Schedule;
use flightdeck_domain::{Problem, ReminderId, team};
use flightdeck_kernel::log::Done;
use flightdeck_schema::scalar::{Position, Time};
use flightdeck_schema::team::{Reminder, Weekday};
use flightdeck_schema::{Result, app};
use flightdeck_team::{NewReminder, add_reminder, pause_reminder, remove_reminder};

use crate::{caller, input, inputs_on, payload};

input! {
    /// A reminder. It takes one of `at`, `everyMinutes` and `time`.
    struct AddReminderInput {
        /// The project's id, or a folder in it.
        project: String,
        /// 1 to 12,000 characters.
        text: String,
        /// The role that gets it as a call, at a cost. With none, it is only posted.
        role: Option<String>,
        /// Once, at this time.
        at: Option<Time>,
        /// At this interval: 5 to 525,600.
        every_minutes: Option<u32>,
        /// Each day at this `HH:MM`, in `zone`.
        time: Option<String>,
        /// With `time`: only on this day.
        weekday: Option<Weekday>,
        /// With `time`: an IANA zone, such as `Europe/Berlin`.
        zone: Option<String>,
    }
}

inputs_on! {
    reminder_id: "The reminder.";

    /// A reminder to pause or resume.
    struct PauseReminderInput {
        /// Whether it is held back.
        paused: bool,
    }

    /// A reminder to take away.
    struct RemoveReminderInput {}
}

payload! {
    /// A reminder after a change.
    struct ReminderPayload {
        /// The reminder.
        reminder: Reminder,
    }
}

impl ReminderPayload {
    async fn of(context: &Context<'_>, done: Done<ReminderId>) -> Result<Self> {
        let reminder = Reminder(
            app(context)
                .log()
                .row::<team::Reminder>(&done.reply)
                .await?,
        );
        Ok(Self {
            reminder,
            position: Position(done.position),
        })
    }
}

impl AddReminderInput {
    fn schedule(&self) -> flightdeck_kernel::Result<Schedule> {
        match (
            &self.at,
            self.every_minutes,
            &self.time,
            self.weekday,
            &self.zone,
        ) {
            (Some(at), None, None, None, None) => Ok(Schedule::Once { at: at.0 }),
            (None, Some(minutes), None, None, None) => Ok(Schedule::Interval { minutes }),
            (None, None, Some(time), weekday, Some(zone)) => {
                let refuse = |_| {
                    Problem::invalid(
                        format!(
                            "`{}` is no time of day",
                            flightdeck_domain::headline(time, 40)
                        ),
                        "write it as `09:00` or `17:30`.",
                    )
                };
                let time = NaiveTime::parse_from_str(time.trim(), "%H:%M").map_err(refuse)?;
                let zone = Schedule::zone(zone)?;
                Ok(match weekday {
                    Some(weekday) => Schedule::Weekly {
                        weekday: weekday.into(),
                        time,
                        zone,
                    },
                    None => Schedule::Daily { time, zone },
                })
            }
            _ => Err(Problem::invalid(
                "it is not clear when it fires",
                "give `at`, or `everyMinutes`, or `time` with `zone`.",
            )),
        }
    }
}

#[derive(Default)]
pub struct ReminderMutations;

#[Object]
impl ReminderMutations {
    /// Sets a reminder. Times that are missed while no server runs fire once, at the next start.
    async fn add_reminder(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The reminder.")] input: AddReminderInput,
    ) -> Result<ReminderPayload> {
        let caller = crate::writer(context, input.idempotency_key.clone())?;
        let new = NewReminder {
            schedule: input.schedule()?,
            project: input.project,
            text: input.text,
            role: input.role,
        };
        ReminderPayload::of(
            context,
            add_reminder(&app(context).core, &caller, new).await?,
        )
        .await
    }

    /// Holds a reminder back, or lets it go on from now.
    async fn pause_reminder(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The reminder.")] input: PauseReminderInput,
    ) -> Result<ReminderPayload> {
        let caller = caller(context, input.idempotency_key)?;
        ReminderPayload::of(
            context,
            pause_reminder(
                app(context).log(),
                &caller,
                &input.reminder_id,
                input.paused,
            )
            .await?,
        )
        .await
    }

    /// Takes a reminder away. A call that it has made stays.
    async fn remove_reminder(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The reminder.")] input: RemoveReminderInput,
    ) -> Result<ReminderPayload> {
        let caller = caller(context, input.idempotency_key)?;
        ReminderPayload::of(
            context,
            remove_reminder(app(context).log(), &caller, &input.reminder_id).await?,
        )
        .await
    }
}
