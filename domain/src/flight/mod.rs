//! Flights: an objective, and the attempts at it.

mod status;

use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

pub use self::status::{FlightGroup, FlightStatus, IssueStatus, StatusSources, TaskStatus};
use crate::{Code, Entity, Explain, FlightId, Problem, ProjectId, ShortId, Text, headline};

const LONGEST_TITLE: usize = 1000;
const DERIVED_TITLE: usize = 60;

/// Checks a title that a person gave, and trims it.
pub fn title(title: &str) -> Result<Text, Problem> {
    match title.trim() {
        "" => Err(Problem::invalid("the title is empty", "give the Flight a title.")),
        title if title.chars().count() > LONGEST_TITLE => Err(Problem::invalid(
            format!("the title is over {LONGEST_TITLE} characters"),
            "shorten it, and put the detail in the objective.",
        )),
        title => Ok(title.into()),
    }
}

/// The title of a Flight that was given none.
pub fn title_from(objective: &str) -> Text {
    Text::short(headline(objective, DERIVED_TITLE))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "lowercase")]
pub enum Priority {
    Low,
    #[default]
    Medium,
    High,
    Critical,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Charter {
    pub short_id: ShortId,
    pub project: ProjectId,
    /// Where the Flight was made: the project's root, a subfolder or a linked worktree. Its branch is the base.
    pub folder: String,
    pub title: Text,
    pub objective: Text,
    pub priority: Priority,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flight {
    pub charter: Charter,
    pub deleted: bool,
}

pub enum FlightCommand {
    Edit { title: Option<Text>, objective: Option<Text> },
    Prioritise(Priority),
    Delete,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(derive(EnumIter, EnumMessage, IntoStaticStr), strum(serialize_all = "snake_case"))]
pub enum FlightEvent {
    /// A Flight was recorded.
    Created(Charter),
    /// Its title, its objective or both were changed. Attempts that were already launched keep their prompt.
    Edited { title: Option<Text>, objective: Option<Text> },
    /// Its priority was changed.
    Prioritised { priority: Priority },
    /// It was deleted. Its events and snapshots remain.
    Deleted {},
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum FlightError {
    #[error("Flight {0} was deleted")]
    Deleted(ShortId),
}

impl Explain for FlightError {
    fn code(&self) -> Code {
        Code::NotFound
    }

    fn hint(&self) -> String {
        "`flightdeck restore ATTEMPT --to DIR` still brings back the work of its attempts.".into()
    }
}

impl Flight {
    /// Nothing can be done to a deleted Flight, or to its attempts.
    pub fn ensure_present(&self) -> Result<(), FlightError> {
        if self.deleted { Err(FlightError::Deleted(self.charter.short_id.clone())) } else { Ok(()) }
    }

    fn edit(&self, title: Option<Text>, objective: Option<Text>) -> Option<FlightEvent> {
        let title = title.filter(|title| *title != self.charter.title);
        let objective = objective.filter(|objective| *objective != self.charter.objective);
        (title.is_some() || objective.is_some()).then_some(FlightEvent::Edited { title, objective })
    }
}

impl Entity for Flight {
    const KIND: &'static str = "flight";
    type Id = FlightId;
    type Opening = Charter;
    type Command = FlightCommand;
    type Event = FlightEvent;
    type Error = FlightError;

    fn opened(charter: Charter) -> FlightEvent {
        FlightEvent::Created(charter)
    }

    fn begin(event: FlightEvent) -> Option<Self> {
        let FlightEvent::Created(charter) = event else { return None };
        Some(Self { charter, deleted: false })
    }

    fn decide(&self, command: FlightCommand) -> Result<Vec<FlightEvent>, FlightError> {
        self.ensure_present()?;
        let event = match command {
            FlightCommand::Edit { title, objective } => self.edit(title, objective),
            FlightCommand::Prioritise(priority) if priority == self.charter.priority => None,
            FlightCommand::Prioritise(priority) => Some(FlightEvent::Prioritised { priority }),
            FlightCommand::Delete => Some(FlightEvent::Deleted {}),
        };
        Ok(event.into_iter().collect())
    }

    fn evolve(&mut self, event: FlightEvent) {
        match event {
            FlightEvent::Created(_) => {}
            FlightEvent::Edited { title, objective } => {
                if let Some(title) = title {
                    self.charter.title = title;
                }
                if let Some(objective) = objective {
                    self.charter.objective = objective;
                }
            }
            FlightEvent::Prioritised { priority } => self.charter.priority = priority,
            FlightEvent::Deleted {} => self.deleted = true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::StreamError;
    use crate::stream::testing::when;

    fn created() -> FlightEvent {
        FlightEvent::Created(Charter {
            short_id: "F-0001".into(),
            project: "prj_1".into(),
            folder: "/repo".into(),
            title: "Title".into(),
            objective: "Objective".into(),
            priority: Priority::Medium,
        })
    }

    #[test]
    fn an_edit_records_only_what_changed() {
        let edit =
            |objective: &str| FlightCommand::Edit { title: Some("Title".into()), objective: Some(objective.into()) };
        when::<Flight>(vec![created()], edit("Objective")).then_expect_events(vec![]);
        when::<Flight>(vec![created()], edit("New"))
            .then_expect_events(vec![FlightEvent::Edited { title: None, objective: Some("New".into()) }]);
    }

    #[test]
    fn a_deleted_flight_cannot_be_changed() {
        when::<Flight>(vec![created(), FlightEvent::Deleted {}], FlightCommand::Prioritise(Priority::High))
            .then_expect_error(StreamError::Refused(FlightError::Deleted("F-0001".into())));
    }
}
