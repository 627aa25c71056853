//! Reminders.

use async_graphql::{Context, Enum, ID, Object, SimpleObject};
use flightdeck_core::text::whole_text;
use flightdeck_domain::team;
use flightdeck_domain::team::Schedule;
use flightdeck_projections::Shared;

use super::Role;
use crate::scalar::{Time, int};
use crate::{Result, app};

pub struct Reminder(pub Shared<team::Reminder>);

/// A message that Flightdeck posts in a project's chat, at set times.
#[Object]
impl Reminder {
    /// The full id.
    async fn id(&self) -> ID {
        self.0.id()
    }

    /// Such as `T-7K2Q`.
    async fn short_id(&self) -> &str {
        self.0.terms.short_id.as_str()
    }

    /// What it says.
    async fn text(&self, context: &Context<'_>) -> Result<String> {
        Ok(whole_text(&app(context).core.texts, &self.0.terms.text).await?)
    }

    /// The role that it calls. With none, it is only posted.
    async fn role(&self, context: &Context<'_>) -> Result<Option<Role>> {
        let Some(id) = &self.0.terms.role else {
            return Ok(None);
        };
        Role::of(context, id).await.map(Some)
    }

    /// When it fires.
    async fn schedule(&self) -> ReminderSchedule {
        let mut it = ReminderSchedule::default();
        match &self.0.terms.schedule {
            Schedule::Once { at } => it.at = Some(Time(*at)),
            Schedule::Interval { minutes } => it.every_minutes = Some(int(*minutes)),
            Schedule::Daily { time, zone } | Schedule::Weekly { time, zone, .. } => {
                it.time = Some(time.format("%H:%M").to_string());
                it.zone = Some(zone.clone());
            }
        }
        if let Schedule::Weekly { weekday, .. } = self.0.terms.schedule {
            it.weekday = Some(weekday.into());
        }
        it
    }

    /// Null while it is paused, and once it is over.
    async fn next_at(&self) -> Option<Time> {
        self.0.next_at.map(Time)
    }

    /// Whether it has been removed, or has had its one time.
    async fn over(&self) -> bool {
        self.0.is_over
    }

    /// How often it has fired.
    async fn times(&self) -> i32 {
        int(self.0.times)
    }
}

/// When a reminder fires. One of `at`, `everyMinutes` and `time` is set.
#[derive(Default, SimpleObject)]
struct ReminderSchedule {
    /// Once, at this time.
    at: Option<Time>,
    /// At this interval.
    every_minutes: Option<i32>,
    /// Each day, or each `weekday`, at this `HH:MM`.
    time: Option<String>,
    /// The day of the week.
    weekday: Option<Weekday>,
    /// The IANA zone that `time` is in.
    zone: Option<String>,
}

/// A day of the week.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "chrono::Weekday")]
pub enum Weekday {
    /// Monday.
    Mon,
    /// Tuesday.
    Tue,
    /// Wednesday.
    Wed,
    /// Thursday.
    Thu,
    /// Friday.
    Fri,
    /// Saturday.
    Sat,
    /// Sunday.
    Sun,
}
