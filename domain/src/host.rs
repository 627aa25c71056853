//! Hosts: the machines on which agents and git run. Events name one by its id, never as "local".

use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

use crate::{Code, Credential, Entity, Explain, HostId, Problem, TokenId, headline};

/// What a launch takes for the project's own machine, and for any that has room.
pub const LOCAL: &str = "local";
pub const ANY: &str = "any";

/// A machine on which worktrees lie and programs run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Host {
    pub name: String,
    pub kind: HostKind,
    /// `None` until it has been reached once.
    #[serde(default)]
    pub facts: Option<Facts>,
    #[serde(default)]
    pub ssh: Option<SshAddress>,
    /// An SSH host's pinned key, in OpenSSH's format.
    #[serde(default)]
    pub key: Option<String>,
    /// A worker's.
    #[serde(default)]
    pub token: Option<TokenId>,
    #[serde(default)]
    pub removed: bool,
}

/// How Flightdeck reaches a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, async_graphql::Enum)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum HostKind {
    /// It is the machine of a Flightdeck server.
    Server,
    /// The server signs in to it.
    Ssh,
    /// It dials the server.
    Worker,
}

impl HostKind {
    /// Whether what is learned there has a scope of its own.
    pub fn is_ssh(self) -> bool {
        self == Self::Ssh
    }
}

/// What a host has said of itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    /// Where Flightdeck keeps its things there.
    pub folder: String,
    /// How many turns it runs at once.
    pub capacity: u32,
    /// As `uname -sm` prints it.
    pub platform: String,
    /// The folders that a worker keeps to.
    pub roots: Vec<String>,
}

/// How the server reaches a host over SSH.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SshAddress {
    pub host: String,
    pub port: u16,
    pub user: String,
    pub login: Login,
    /// The program and the arguments whose stdin and stdout lead to it, for `ProxyJump` or `ProxyCommand`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub proxy: Vec<crate::Text>,
    /// `None` is `.flightdeck` in the user's home.
    pub folder: Option<String>,
    pub capacity: u32,
}

/// How the server signs in to an SSH host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Login {
    Agent,
    Key {
        path: String,
        passphrase: Option<Credential>,
    },
    Password {
        password: Credential,
    },
    /// As `ssh` does: the agent's keys, and then each of these.
    Configured {
        identities: Identities,
        passphrase: Option<Credential>,
    },
}

/// What the user's SSH settings give to sign in with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Identities {
    pub keys: Vec<String>,
    pub certificates: Vec<String>,
    /// The agent's socket, or `none`. `None` is the one in `SSH_AUTH_SOCK`.
    pub agent: Option<String>,
    /// Whether the agent may offer only `keys`.
    pub only: bool,
}

impl Login {
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Agent => "agent's keys",
            Self::Key { .. } => "key",
            Self::Configured { .. } => "agent's keys and the configured keys",
            Self::Password { .. } => "password",
        }
    }

    pub fn secret(&self) -> Option<&Credential> {
        match self {
            Self::Agent => None,
            Self::Key { passphrase, .. } | Self::Configured { passphrase, .. } => {
                passphrase.as_ref()
            }
            Self::Password { password } => Some(password),
        }
    }
}

pub fn check_name(name: &str) -> Result<(), Problem> {
    let is_plain = name
        .bytes()
        .all(|it| it.is_ascii_alphanumeric() || b"._-".contains(&it))
        && !name.starts_with(['.', '-']);
    if is_plain
        && (1..=64).contains(&name.len())
        && ![LOCAL, ANY].iter().any(|it| it.eq_ignore_ascii_case(name))
    {
        return Ok(());
    }
    let hint =
        format!("use 1 to 64 letters, digits, `.`, `_` and `-`. `{LOCAL}` and `{ANY}` are taken.");
    Err(Problem::invalid(
        format!("`{}` is no name for a host", headline(name, 80)),
        hint,
    ))
}

pub fn check_capacity(capacity: u32) -> Result<u32, Problem> {
    Some(capacity)
        .filter(|it| (1..=10_000).contains(it))
        .ok_or_else(|| Problem::invalid("a capacity is 1 to 10,000", "give one between those."))
}

pub enum HostCommand {
    Describe(Facts),
    Address(SshAddress),
    Pin(String),
    Entrust(TokenId),
    Remove,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum HostEvent {
    /// A machine became known.
    Registered {
        name: String,
        kind: HostKind,
        #[serde(default)]
        facts: Option<Facts>,
    },
    /// It has this folder, capacity and platform now.
    Described(Facts),
    /// It is reached by SSH at this address. Another machine or port there is no longer pinned.
    Addressed(SshAddress),
    /// It must show this key.
    Pinned { key: String },
    /// A worker with this token stands for it.
    Entrusted { token: TokenId },
    /// It takes no more work, and its name is free.
    Removed {},
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum HostError {
    #[error("it has been removed")]
    Removed,
    #[error("it is another kind of host")]
    OtherKind,
}

impl Explain for HostError {
    fn code(&self) -> Code {
        Code::IllegalTransition
    }

    fn hint(&self) -> String {
        "`flightdeck host list` shows the hosts and their kinds.".into()
    }
}

impl Host {
    pub fn capacity(&self) -> usize {
        self.facts
            .as_ref()
            .map_or(0, |facts| facts.capacity as usize)
    }

    /// Refuses one that could never start any work.
    pub fn require_usable(&self) -> Result<&Facts, Problem> {
        let name = &self.name;
        let (why, hint) = match (&self.facts, self.kind) {
            _ if self.removed => ("has been removed", "choose another.".into()),
            (_, HostKind::Ssh) if self.key.is_none() => (
                "has no pinned key",
                format!("run `flightdeck host pin {name}`."),
            ),
            (Some(facts), _) => return Ok(facts),
            (None, _) => (
                "has never connected",
                format!("run `flightdeck worker --name {name}` there."),
            ),
        };
        Err(Problem::new(
            Code::HostFailed,
            format!("host {name} {why}"),
            hint,
        ))
    }
}

impl Entity for Host {
    const KIND: &'static str = "host";
    type Id = HostId;
    type Opening = (String, HostKind, Option<Facts>);
    type Command = HostCommand;
    type Event = HostEvent;
    type Error = HostError;

    fn opened((name, kind, facts): Self::Opening) -> HostEvent {
        HostEvent::Registered { name, kind, facts }
    }

    fn begin(event: HostEvent) -> Option<Self> {
        let HostEvent::Registered { name, kind, facts } = event else {
            return None;
        };
        Some(Self {
            name,
            kind,
            facts,
            ssh: None,
            key: None,
            token: None,
            removed: false,
        })
    }

    fn decide(&self, command: HostCommand) -> Result<Vec<HostEvent>, HostError> {
        use {HostCommand::*, HostEvent::*};
        Ok(Vec::from_iter(match (command, self.kind) {
            (Remove, _) => (!self.removed).then_some(Removed {}),
            // A server that starts again is a host again.
            (Describe(facts), HostKind::Server) if self.removed => Some(Described(facts)),
            _ if self.removed => return Err(HostError::Removed),
            (Describe(facts), _) => {
                (self.facts.as_ref() != Some(&facts)).then_some(Described(facts))
            }
            (Address(address), HostKind::Ssh) => {
                (self.ssh.as_ref() != Some(&address)).then_some(Addressed(address))
            }
            (Pin(key), HostKind::Ssh) => {
                (self.key.as_ref() != Some(&key)).then_some(Pinned { key })
            }
            (Entrust(token), HostKind::Worker) => Some(Entrusted { token }),
            (Address(_) | Pin(_) | Entrust(_), _) => return Err(HostError::OtherKind),
        }))
    }

    fn evolve(&mut self, event: HostEvent) {
        match event {
            HostEvent::Registered { .. } => {}
            HostEvent::Described(facts) => (self.facts, self.removed) = (Some(facts), false),
            HostEvent::Addressed(new) => {
                let place = |it: &SshAddress| {
                    (it.host.clone(), it.port, it.user.clone(), it.folder.clone())
                };
                self.key
                    .take_if(|_| self.ssh.as_ref().map(place) != Some(place(&new)));
                self.facts
                    .iter_mut()
                    .for_each(|facts| facts.capacity = new.capacity);
                self.ssh = Some(new);
            }
            HostEvent::Pinned { key } => self.key = Some(key),
            HostEvent::Entrusted { token } => self.token = Some(token),
            HostEvent::Removed {} => self.removed = true,
        }
    }
}
