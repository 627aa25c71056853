//! Forges: a connection to one repository on GitHub or Gitea, and what may be done there unasked.

mod address;
mod delivery;
pub mod marker;
mod trigger;

use std::convert::Infallible;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

pub use self::address::{Address, ForgeKind, Remote};
pub use self::delivery::{InboundDelivery, Topic};
pub use self::trigger::{LabelEvent, Report, Trigger, TriggerCommand, TriggerEvent};
use crate::conversation::Permissions;
use crate::{Credential, Entity, ForgeId, HostId, Problem, Text, headline};

const MOST_USERS: usize = 200;

/// How Flightdeck reaches one repository on a forge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Connection {
    pub name: String,
    /// It never changes, since the numbers of issues and pull requests mean nothing elsewhere.
    pub address: Address,
    pub token: Credential,
    /// Without one, no delivery is accepted.
    pub webhook_secret: Option<Credential>,
    /// The one whose server calls the forge, and looks the secrets up.
    pub host: HostId,
    /// Whether new Flights publish their attempts unless they say otherwise.
    pub publishes: bool,
    /// Their review comments go to the agent with nobody's say.
    pub relay_from: Users,
}

/// Names of accounts on a forge, where letter case does not count.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Users(pub Vec<String>);

impl Users {
    /// Blank names are dropped, so that one can be given to mean nobody.
    pub fn typed(names: &[String]) -> Result<Self, Problem> {
        let names = names
            .iter()
            .map(|name| name.trim().trim_start_matches('@'))
            .filter(|name| !name.is_empty());
        let names: Vec<_> = names.map(str::to_owned).collect();
        let is_name = |name: &str| {
            name.len() <= 100
                && name
                    .chars()
                    .all(|c| c.is_alphanumeric() || "-_.[]".contains(c))
        };
        match names.iter().find(|name| !is_name(name)) {
            Some(name) => Err(Problem::invalid(
                format!("`{}` is not the name of an account", headline(name, 80)),
                "give each name by itself, with no wildcards.",
            )),
            None if names.len() > MOST_USERS => Err(Problem::invalid(
                format!("there are over {MOST_USERS} users"),
                "name fewer.",
            )),
            None => Ok(Self(names)),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|known| known.eq_ignore_ascii_case(name))
    }
}

/// Launches a Flight when one of `users` puts `label` on an issue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    pub label: Text,
    pub users: Users,
    /// Labels that were put on before this launch nothing.
    pub since: DateTime<Utc>,
    pub project_path: String,
    pub agents: Vec<Text>,
    pub checks: Vec<Text>,
    pub profile: Option<String>,
    pub permissions: Option<Permissions>,
    pub publishes: bool,
}

impl Rule {
    pub fn label(typed: &str) -> Result<Text, Problem> {
        let refuse = |why: &str| {
            Problem::invalid(
                format!("the label {why}"),
                "name one, as in `--label flightdeck`.",
            )
        };
        match crate::text::bounded(typed, 50).map_err(|why| refuse(&why))? {
            // Forges take a list of labels with commas between them.
            label
                if label
                    .inline()
                    .contains(|c: char| c == ',' || c.is_control()) =>
            {
                Err(refuse("holds a comma or a control character"))
            }
            label => Ok(label),
        }
    }

    pub fn is_about(&self, label: &str) -> bool {
        self.label.inline().to_lowercase() == label.to_lowercase()
    }

    /// A forge tells the time in whole seconds.
    pub fn is_set_off_by(&self, user: &str, at: DateTime<Utc>) -> bool {
        self.users.has(user) && at.timestamp() >= self.since.timestamp()
    }
}

/// A connection, with the rule by which its labels launch Flights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Forge {
    pub connection: Connection,
    pub rule: Option<Rule>,
    pub removed: bool,
}

pub enum ForgeCommand {
    /// It is recorded even if it is the same, since a secret behind a reference may be new.
    Change(Box<Connection>),
    SetRule(Option<Box<Rule>>),
    Remove,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum ForgeEvent {
    /// A repository on a forge was connected.
    Added(Connection),
    /// The connection has these secrets and settings from now on.
    Changed(Connection),
    /// A label on one of its issues launches a Flight, if one of these users puts it there.
    RuleSet(Rule),
    /// No label does any more.
    RuleRemoved {},
    /// The forge is no longer called. What was made there stays.
    Removed {},
}

impl Entity for Forge {
    const KIND: &'static str = "forge";

    type Id = ForgeId;
    type Opening = Connection;
    type Command = ForgeCommand;
    type Event = ForgeEvent;
    type Error = Infallible;

    fn opened(connection: Connection) -> ForgeEvent {
        ForgeEvent::Added(connection)
    }

    fn begin(event: ForgeEvent) -> Option<Self> {
        let ForgeEvent::Added(connection) = event else {
            return None;
        };
        Some(Self {
            connection,
            rule: None,
            removed: false,
        })
    }

    fn decide(&self, command: ForgeCommand) -> Result<Vec<ForgeEvent>, Infallible> {
        Ok(Vec::from_iter(match command {
            _ if self.removed => None,
            ForgeCommand::Change(connection) => Some(ForgeEvent::Changed(*connection)),
            ForgeCommand::SetRule(None) => self.rule.as_ref().map(|_| ForgeEvent::RuleRemoved {}),
            ForgeCommand::SetRule(Some(rule)) => {
                // A label that waits for the next poll still counts after a change of agents.
                let before = self
                    .rule
                    .as_ref()
                    .filter(|old| old.label == rule.label && old.users == rule.users);
                Some(ForgeEvent::RuleSet(Rule {
                    since: before.map_or(rule.since, |old| old.since),
                    ..*rule
                }))
            }
            ForgeCommand::Remove => Some(ForgeEvent::Removed {}),
        }))
    }

    fn evolve(&mut self, event: ForgeEvent) {
        match event {
            ForgeEvent::Added(_) => {}
            ForgeEvent::Changed(connection) => self.connection = connection,
            ForgeEvent::RuleSet(rule) => self.rule = Some(rule),
            ForgeEvent::RuleRemoved {} => self.rule = None,
            ForgeEvent::Removed {} => (self.rule, self.removed) = (None, true),
        }
    }
}
