//! Hosts: the machines on which agents and git run. Events name one by its id, never as "local".

use std::convert::Infallible;

use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

use crate::{Entity, HostId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Host {
    pub name: String,
    pub kind: HostKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum HostKind {
    /// The machine of a Flightdeck server.
    Server,
}

impl HostKind {
    /// Whether what is learned there has a scope of its own.
    pub fn is_ssh(self) -> bool {
        match self {
            Self::Server => false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(derive(EnumIter, EnumMessage, IntoStaticStr), strum(serialize_all = "snake_case"))]
pub enum HostEvent {
    /// A machine became known.
    Registered(Host),
}

impl Entity for Host {
    const KIND: &'static str = "host";
    type Id = HostId;
    type Opening = Self;
    type Command = Infallible;
    type Event = HostEvent;
    type Error = Infallible;

    fn opened(host: Self) -> HostEvent {
        HostEvent::Registered(host)
    }

    fn begin(HostEvent::Registered(host): HostEvent) -> Option<Self> {
        Some(host)
    }

    fn decide(&self, command: Infallible) -> Result<Vec<HostEvent>, Infallible> {
        match command {}
    }

    fn evolve(&mut self, _: HostEvent) {}
}
