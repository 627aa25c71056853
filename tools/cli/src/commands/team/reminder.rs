//! `reminder`: messages that Flightdeck posts in the project's chat, at set times.

use chrono::{DateTime, Utc};
use flightdeck_domain::Problem;

use crate::arguments::{Globals, text_or_stdin};
use crate::client::{Mutation, mutations, query};
use crate::commands::printing::{here, report, report_list};
use crate::failure::Outcome;
use crate::moment;
use crate::reply::enums::Weekday;
use crate::reply::team;
use crate::view::team as view;

#[derive(clap::Subcommand)]
pub enum Reminder {
    /// List the project's reminders, the next to fire first
    List,
    /// Set one
    Add(Add),
    /// Hold one back
    Pause(OneReminder),
    /// Let one go on from now
    Resume(OneReminder),
    /// Take one away
    Remove(OneReminder),
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("when").required(true))]
pub struct Add {
    /// What it says. `-` reads it from stdin
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// The role that gets it as a call. Without one, it is only posted
    #[arg(long)]
    role: Option<String>,
    /// Once: at a time, or after a length of time such as `2h`
    #[arg(long, value_name = "TIME", group = "when", value_parser = moment::expiry)]
    at: Option<DateTime<Utc>>,
    /// At an interval of whole minutes, from `5m` to a year
    #[arg(long, value_name = "LENGTH", group = "when", value_parser = minutes)]
    every: Option<u32>,
    /// Each day
    #[arg(long, value_name = "HH:MM", group = "when")]
    daily: Option<String>,
    /// Each week, as in `--weekly mon 09:00`
    #[arg(long, value_names = ["DAY", "HH:MM"], group = "when", action = clap::ArgAction::Set)]
    weekly: Option<Vec<String>>,
    /// The IANA zone of `--daily` or `--weekly`. Default: this machine's
    #[arg(long, conflicts_with_all = ["at", "every"])]
    zone: Option<String>,
}

#[derive(clap::Args)]
pub struct OneReminder {
    /// A reminder's id, such as T-7K2Q
    reminder: String,
}

query!(RemindersQuery { project: String } => team(project: $project) on "Team" { reminders: Vec<team::Reminder> });
mutations! {
    #[derive(cynic::InputObject)]
    add_reminder(AddReminderInput {
        project: String, text: String, role: Option<String>, at: Option<DateTime<Utc>>, every_minutes: Option<u32>,
        time: Option<String>, weekday: Option<Weekday>, zone: Option<String>,
    }),
    pause_reminder(PauseReminderInput { reminder_id: String, paused: bool }),
    remove_reminder(RemoveReminderInput { reminder_id: String }) -> "ReminderPayload" { reminder: team::Reminder };
}

fn minutes(typed: &str) -> Result<u32, String> {
    let seconds = humantime::parse_duration(typed)
        .map_err(|error| error.to_string())?
        .as_secs();
    u32::try_from(seconds / 60)
        .ok()
        .filter(|_| seconds % 60 == 0)
        .ok_or("give whole minutes, as in `30m` or `2h`".into())
}

impl Add {
    fn input(self, globals: &Globals) -> Outcome<AddReminderInput> {
        let mut time = self.daily;
        let mut weekday = None;
        if let Some([day, at]) = self.weekly.as_deref() {
            let refuse = |_| {
                Problem::invalid(
                    "that is no day of the week",
                    "write it as in `--weekly mon 09:00`.",
                )
            };
            time = Some(at.clone());
            weekday = Some(
                day.parse::<chrono::Weekday>()
                    .map_err(refuse)?
                    .to_string()
                    .to_uppercase()
                    .into(),
            );
        }
        let own = || {
            std::env::var("TZ")
                .ok()
                .filter(|zone| !zone.is_empty())
                .or_else(|| iana_time_zone::get_timezone().ok())
        };
        let unknown = || {
            Problem::invalid(
                "this machine's time zone is not known",
                "name one with `--zone`.",
            )
        };
        let zone = time
            .as_ref()
            .map(|_| self.zone.or_else(own).ok_or_else(unknown))
            .transpose()?;
        Ok(AddReminderInput {
            project: here(globals)?,
            text: text_or_stdin(self.text)?,
            role: self.role,
            at: self.at,
            every_minutes: self.every,
            time,
            weekday,
            zone,
        })
    }
}

impl Reminder {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let mutation: Mutation<_> = match self {
            Self::List => {
                let all = client
                    .query(RemindersQuery {
                        project: here(globals)?,
                    })
                    .await?;
                return report_list(globals, all, view::reminders, "No reminders.");
            }
            Self::Add(add) => add.input(globals)?.into(),
            Self::Pause(it) => PauseReminderInput {
                reminder_id: it.reminder,
                paused: true,
            }
            .into(),
            Self::Resume(it) => PauseReminderInput {
                reminder_id: it.reminder,
                paused: false,
            }
            .into(),
            Self::Remove(it) => RemoveReminderInput {
                reminder_id: it.reminder,
            }
            .into(),
        };
        let reminder = client.mutate(mutation).await?;
        report(globals, &reminder, |it| {
            view::reminders(std::slice::from_ref(it))
        })
    }
}
