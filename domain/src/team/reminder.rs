//! Reminders: messages that Flightdeck itself posts in a project's chat, at set times.

use chrono::{DateTime, Datelike, NaiveTime, TimeDelta, TimeZone, Utc, Weekday};
use chrono_tz::{TZ_VARIANTS, Tz};
use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

use crate::{
    CallId, Code, Entity, Explain, Problem, ProjectId, ReminderId, RoleId, ShortId, Text, closest,
    headline,
};

/// When a reminder is due.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Schedule {
    Once {
        at: DateTime<Utc>,
    },
    Interval {
        minutes: u32,
    },
    Daily {
        time: NaiveTime,
        zone: String,
    },
    Weekly {
        weekday: Weekday,
        time: NaiveTime,
        zone: String,
    },
}

impl Schedule {
    /// The zone's own spelling of its name.
    pub fn zone(typed: &str) -> Result<String, Problem> {
        let names = || TZ_VARIANTS.iter().map(|zone| zone.name());
        names()
            .find(|name| name.eq_ignore_ascii_case(typed.trim()))
            .map(str::to_owned)
            .ok_or_else(|| {
                let guess = closest(typed, names()).map(|name| format!("did you mean `{name}`?"));
                let hint = guess.unwrap_or("give its IANA name, such as `Europe/Berlin`.".into());
                Problem::invalid(
                    format!("there is no time zone `{}`", headline(typed, 80)),
                    hint,
                )
            })
    }

    /// When it is first due.
    pub fn first(&self, now: DateTime<Utc>) -> Result<DateTime<Utc>, Problem> {
        if matches!(self, Self::Interval { minutes } if !(5..=525_600).contains(minutes)) {
            return Err(Problem::invalid(
                "an interval is 5 minutes to a year",
                "give one between those.",
            ));
        }
        self.next(now, now)
            .ok_or_else(|| Problem::invalid("that time has passed", "give one in the future."))
    }

    /// The first time after `now`. An interval keeps the beat of `last`, so that lateness does not add up.
    fn next(&self, last: DateTime<Utc>, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let (weekday, time, zone) = match self {
            Self::Once { at } => return Some(*at).filter(|at| *at > now),
            Self::Interval { minutes } => {
                let minutes = i64::from(*minutes);
                return Some(
                    last + TimeDelta::minutes(
                        ((now - last).num_minutes().checked_div(minutes)? + 1) * minutes,
                    ),
                );
            }
            Self::Daily { time, zone } => (None, time, zone),
            Self::Weekly {
                weekday,
                time,
                zone,
            } => (Some(*weekday), time, zone),
        };
        let zone: Tz = zone.parse().ok()?;
        let days = now.with_timezone(&zone).date_naive().iter_days().take(22);
        // A time that the clocks jump over is skipped, and one that comes twice counts the first time.
        days.filter(|day| weekday.is_none_or(|weekday| day.weekday() == weekday))
            .filter_map(|day| zone.from_local_datetime(&day.and_time(*time)).earliest())
            .map(|at| at.to_utc())
            .find(|at| *at > now)
    }
}

/// A reminder as it was set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReminderTerms {
    pub short_id: ShortId,
    pub project: ProjectId,
    /// With none, it is only posted.
    pub role: Option<RoleId>,
    pub text: Text,
    pub schedule: Schedule,
    pub first_at: DateTime<Utc>,
}

/// A text that is posted on a schedule, and its next time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reminder {
    pub terms: ReminderTerms,
    /// `None` while it is paused, and once it is over.
    pub next_at: Option<DateTime<Utc>>,
    pub is_over: bool,
    pub times: u32,
    /// The one that it made last.
    pub call: Option<CallId>,
}

pub enum ReminderCommand {
    /// However many times were missed, it fires once.
    Fire {
        now: DateTime<Utc>,
        call: Option<CallId>,
    },
    Skip(DateTime<Utc>),
    Pause,
    Resume(DateTime<Utc>),
    Remove,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum ReminderEvent {
    /// A reminder was set.
    Set(Box<ReminderTerms>),
    /// It was posted for the time `due`. With no `next`, it is over.
    Fired {
        due: DateTime<Utc>,
        next: Option<DateTime<Utc>>,
        call: Option<CallId>,
    },
    /// It was not posted, since its role has yet to answer the one before.
    Skipped {
        due: DateTime<Utc>,
        next: Option<DateTime<Utc>>,
    },
    /// It does not fire until it is resumed.
    Paused {},
    /// It fires again from `next` on.
    Resumed { next: DateTime<Utc> },
    /// It was taken away.
    Removed {},
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReminderError {
    #[error("it is over")]
    Over,
    #[error("it is not due")]
    NotDue,
}

impl Explain for ReminderError {
    fn code(&self) -> Code {
        Code::IllegalTransition
    }

    fn hint(&self) -> String {
        "`flightdeck reminder add` sets another.".into()
    }
}

impl Reminder {
    fn due(
        &self,
        now: DateTime<Utc>,
    ) -> Result<(DateTime<Utc>, Option<DateTime<Utc>>), ReminderError> {
        let due = self
            .next_at
            .filter(|due| *due <= now)
            .ok_or(ReminderError::NotDue)?;
        Ok((due, self.terms.schedule.next(due, now)))
    }
}

impl Entity for Reminder {
    const KIND: &'static str = "reminder";
    type Id = ReminderId;
    type Opening = ReminderTerms;
    type Command = ReminderCommand;
    type Event = ReminderEvent;
    type Error = ReminderError;

    fn opened(terms: ReminderTerms) -> ReminderEvent {
        ReminderEvent::Set(Box::new(terms))
    }

    fn begin(event: ReminderEvent) -> Option<Self> {
        let ReminderEvent::Set(terms) = event else {
            return None;
        };
        Some(Self {
            next_at: Some(terms.first_at),
            terms: *terms,
            is_over: false,
            times: 0,
            call: None,
        })
    }

    fn decide(&self, command: ReminderCommand) -> Result<Vec<ReminderEvent>, ReminderError> {
        use {ReminderCommand::*, ReminderEvent::*};
        Ok(Vec::from_iter(match command {
            Remove => (!self.is_over).then_some(Removed {}),
            _ if self.is_over => return Err(ReminderError::Over),
            Fire { now, call } => self
                .due(now)
                .map(|(due, next)| Some(Fired { due, next, call }))?,
            Skip(now) => self
                .due(now)
                .map(|(due, next)| Some(Skipped { due, next }))?,
            Pause => self.next_at.map(|_| Paused {}),
            // A single time that passed during the pause is due at once.
            Resume(now) => self.next_at.is_none().then(|| Resumed {
                next: self.terms.schedule.next(now, now).unwrap_or(now),
            }),
        }))
    }

    fn evolve(&mut self, event: ReminderEvent) {
        match event {
            ReminderEvent::Set(_) => {}
            ReminderEvent::Fired { next, call, .. } => {
                self.next_at = next;
                self.is_over = next.is_none();
                self.call = call;
                self.times += 1;
            }
            ReminderEvent::Skipped { next, .. } => {
                (self.next_at, self.is_over) = (next, next.is_none())
            }
            ReminderEvent::Paused {} => self.next_at = None,
            ReminderEvent::Resumed { next } => self.next_at = Some(next),
            ReminderEvent::Removed {} => (self.next_at, self.is_over) = (None, true),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The times at which it fires in `days`, on a clock that is read every minute.
    fn firings(schedule: Schedule, from: &str, days: i64) -> Vec<String> {
        let start: DateTime<Utc> = format!("{from}T00:00:00Z").parse().unwrap();
        let first_at = schedule.first(start).unwrap();
        let text = Text::default();
        let terms = ReminderTerms {
            short_id: "T-1".into(),
            project: "p".into(),
            role: None,
            text,
            schedule,
            first_at,
        };
        let mut reminder = Reminder::begin(Reminder::opened(terms)).unwrap();
        let mut fired = Vec::new();
        for now in (0..days * 1440).map(|minutes| start + TimeDelta::minutes(minutes)) {
            for event in reminder
                .decide(ReminderCommand::Fire { now, call: None })
                .unwrap_or_default()
            {
                reminder.evolve(event);
                fired.push(now.format("%d %H:%M").to_string());
            }
        }
        fired
    }

    fn daily(time: &str, zone: &str) -> Schedule {
        Schedule::Daily {
            time: time.parse().unwrap(),
            zone: Schedule::zone(zone).unwrap(),
        }
    }

    #[test]
    fn a_time_of_day_holds_across_both_changes_of_the_clocks() {
        assert_eq!(
            firings(daily("09:00", "europe/berlin"), "2027-03-27", 2),
            ["27 08:00", "28 07:00"]
        );
        assert_eq!(
            firings(daily("09:00", "Europe/Berlin"), "2027-10-30", 2),
            ["30 07:00", "31 08:00"]
        );
        let weekly = Schedule::Weekly {
            weekday: Weekday::Sun,
            time: "02:30".parse().unwrap(),
            zone: "America/New_York".into(),
        };
        assert_eq!(firings(weekly, "2027-03-06", 17), ["07 07:30", "21 06:30"]);
    }

    #[test]
    fn a_time_that_is_jumped_over_is_skipped_and_one_that_comes_twice_fires_once() {
        assert_eq!(
            firings(daily("02:30", "Europe/Berlin"), "2027-03-27", 3),
            ["27 01:30", "29 00:30"]
        );
        assert_eq!(
            firings(daily("02:30", "Europe/Berlin"), "2027-10-30", 3),
            ["30 00:30", "31 00:30", "01 01:30"]
        );
    }

    #[test]
    fn an_interval_ignores_the_clocks_and_keeps_its_beat_after_a_gap() {
        let every = Schedule::Interval { minutes: 720 };
        assert_eq!(
            firings(every.clone(), "2027-03-27", 2),
            ["27 12:00", "28 00:00", "28 12:00"]
        );
        let late = DateTime::UNIX_EPOCH + TimeDelta::hours(100);
        assert_eq!(
            every.next(DateTime::UNIX_EPOCH, late),
            Some(late + TimeDelta::hours(8))
        );
    }
}
