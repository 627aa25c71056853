//! One time that a permitted user put a rule's label on an issue, and what came of it.

use std::convert::Infallible;

use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

use crate::{Entity, FlightId, ForgeId, Id, IssueId, Problem, TriggerId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LabelEvent {
    pub forge: ForgeId,
    pub number: u64,
    /// The account that put the label on.
    pub user: String,
    /// The copy of the issue on the board.
    pub issue: IssueId,
}

/// The comments that the issue gets, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "lowercase")]
pub enum Report {
    Launch,
    Result,
}

/// One labelling that set a rule off, its launch, and its comments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trigger {
    pub sighting: LabelEvent,
    pub outcome: Option<Result<FlightId, Problem>>,
    pub reported: Option<Report>,
}

impl Trigger {
    /// `labelling` is the forge's id for the putting on of the label, so none launches twice.
    pub fn id(forge: &ForgeId, labelling: u64) -> TriggerId {
        format!("{}_{labelling}", TriggerId::of(forge)).into()
    }

    pub fn report_due(&self) -> Option<Report> {
        match (self.outcome.as_ref()?, self.reported) {
            (_, None) => Some(Report::Launch),
            (Ok(_), Some(Report::Launch)) => Some(Report::Result),
            _ => None,
        }
    }

    pub fn is_over(&self) -> bool {
        self.outcome.is_some() && self.report_due().is_none()
    }
}

pub enum TriggerCommand {
    Conclude(Result<FlightId, Problem>),
    Report(Report),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum TriggerEvent {
    /// A permitted user put the label of a forge's rule on an issue.
    Noticed(LabelEvent),
    /// This Flight was launched for that user.
    Launched {
        flight: FlightId,
        user: String,
        number: u64,
    },
    /// No Flight could be launched.
    Refused { problem: Problem },
    /// The issue was given its comment, unless it has gone.
    Reported { report: Report },
}

impl Entity for Trigger {
    const KIND: &'static str = "trigger";

    type Id = TriggerId;
    type Opening = LabelEvent;
    type Command = TriggerCommand;
    type Event = TriggerEvent;
    type Error = Infallible;

    fn opened(sighting: LabelEvent) -> TriggerEvent {
        TriggerEvent::Noticed(sighting)
    }

    fn begin(event: TriggerEvent) -> Option<Self> {
        let TriggerEvent::Noticed(sighting) = event else {
            return None;
        };
        Some(Self {
            sighting,
            outcome: None,
            reported: None,
        })
    }

    fn decide(&self, command: TriggerCommand) -> Result<Vec<TriggerEvent>, Infallible> {
        let LabelEvent { user, number, .. } = self.sighting.clone();
        Ok(Vec::from_iter(match command {
            TriggerCommand::Conclude(_) if self.outcome.is_some() => None,
            TriggerCommand::Conclude(Ok(flight)) => Some(TriggerEvent::Launched {
                flight,
                user,
                number,
            }),
            TriggerCommand::Conclude(Err(problem)) => Some(TriggerEvent::Refused { problem }),
            TriggerCommand::Report(report) => {
                (self.report_due() == Some(report)).then_some(TriggerEvent::Reported { report })
            }
        }))
    }

    fn evolve(&mut self, event: TriggerEvent) {
        match event {
            TriggerEvent::Noticed(_) => {}
            TriggerEvent::Launched { flight, .. } => self.outcome = Some(Ok(flight)),
            TriggerEvent::Refused { problem } => self.outcome = Some(Err(problem)),
            TriggerEvent::Reported { report } => self.reported = Some(report),
        }
    }
}
