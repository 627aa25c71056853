//! Agents: the kinds that there are, what a user has set for each, and how one is named at launch.

mod alias;
mod capability;
mod choice;
mod kind;
mod settings;
mod spec;

use std::convert::Infallible;

use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

pub use self::alias::{aliases, is_alias_of};
pub use self::capability::Capability;
pub use self::choice::{
    AcpDialect, AgentChoice, DriverChoice, Endpoint, OnRateLimit, Protocol, Variable,
};
pub use self::kind::{Cli, Form, KINDS, Kind};
pub use self::settings::{AgentSettings, NamedAgent};
pub use self::spec::{AgentSpec, canonical_name, check_model, unknown_agent};
use crate::{AgentId, Entity};

/// An agent that has been given settings. Its stream's id is made from its name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub name: String,
    /// `None` once they have been removed.
    pub settings: Option<AgentSettings>,
}

pub enum AgentCommand {
    Configure(Box<AgentSettings>),
    Remove,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum AgentEvent {
    /// The agent has these settings, for later launches. Null means its kind's default.
    Configured {
        name: String,
        settings: Box<AgentSettings>,
    },
    /// Its settings were removed. One that is named after its kind goes back to the defaults; any other is gone.
    Removed {},
}

impl Entity for Agent {
    const KIND: &'static str = "agent";
    type Id = AgentId;
    type Opening = NamedAgent;
    type Command = AgentCommand;
    type Event = AgentEvent;
    type Error = Infallible;

    fn opened(NamedAgent { name, settings, .. }: NamedAgent) -> AgentEvent {
        AgentEvent::Configured {
            name,
            settings: Box::new(settings),
        }
    }

    fn begin(event: AgentEvent) -> Option<Self> {
        let AgentEvent::Configured { name, settings } = event else {
            return None;
        };
        Some(Self {
            name,
            settings: Some(*settings),
        })
    }

    fn decide(&self, command: AgentCommand) -> Result<Vec<AgentEvent>, Infallible> {
        Ok(match command {
            AgentCommand::Configure(settings) if self.settings.as_ref() != Some(&*settings) => {
                vec![AgentEvent::Configured {
                    name: self.name.clone(),
                    settings,
                }]
            }
            AgentCommand::Remove if self.settings.is_some() => vec![AgentEvent::Removed {}],
            AgentCommand::Configure(_) | AgentCommand::Remove => vec![],
        })
    }

    fn evolve(&mut self, event: AgentEvent) {
        self.settings = Self::begin(event).and_then(|agent| agent.settings);
    }
}
