//! The supervision that a Flight gets when it asks for the default. A log has one.

use std::convert::Infallible;

use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

use super::Policy;
use crate::{Entity, Id, Problem, SettingId};

/// The policy that Flights start from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SupervisionDefault {
    /// Otherwise the default is to be assisted, and the policy is only where YOLO starts from.
    pub autonomous: bool,
    pub policy: Policy,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum SupervisionDefaultEvent {
    /// The default was changed. Flights that have copied it keep their copy.
    Set(SupervisionDefault),
}

impl SupervisionDefault {
    pub fn check(&self) -> Result<(), Problem> {
        if self.autonomous
            && (self.policy.allowed_roots.is_empty() || self.policy.allowed_hosts.is_empty())
        {
            let hint = "give `--allow-root DIR` and `--allow-host local`.";
            return Err(Problem::invalid(
                "an autonomous default needs an allowed root and an allowed host",
                hint,
            ));
        }
        Ok(())
    }

    pub fn id() -> SettingId {
        SettingId::compose("supervision")
    }
}

impl Entity for SupervisionDefault {
    const KIND: &'static str = "supervision_default";

    type Id = SettingId;
    type Opening = Self;
    type Command = Self;
    type Event = SupervisionDefaultEvent;
    type Error = Infallible;

    fn opened(default: Self) -> SupervisionDefaultEvent {
        SupervisionDefaultEvent::Set(default)
    }

    fn begin(SupervisionDefaultEvent::Set(default): SupervisionDefaultEvent) -> Option<Self> {
        Some(default)
    }

    fn decide(&self, wanted: Self) -> Result<Vec<SupervisionDefaultEvent>, Infallible> {
        Ok(if wanted == *self {
            vec![]
        } else {
            vec![Self::opened(wanted)]
        })
    }

    fn evolve(&mut self, SupervisionDefaultEvent::Set(default): SupervisionDefaultEvent) {
        *self = default;
    }
}
