//! Deliveries: a commit that never moves, with what its author says of it and the files that go with it.

use std::convert::Infallible;

use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

use super::StoredFile;
use crate::{DeliveryId, Entity, FlightId, HostId, ProjectId, RoleId, ShortId, Snapshot, Text};

/// A delivery as it was made. It never changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeliveryDetails {
    pub short_id: ShortId,
    pub project: ProjectId,
    /// The project of the repository that holds it, and where that is.
    pub repository: ProjectId,
    pub host: HostId,
    /// `None` for a commit that a person named.
    pub role: Option<RoleId>,
    /// The call that the role was working on.
    pub call: Option<crate::CallId>,
    /// The name of that role, or of the token.
    pub author: String,
    /// It stands for a plain commit.
    pub result: Snapshot,
    pub base_branch: String,
    pub summary: Text,
    pub artifacts: Vec<StoredFile>,
}

/// A fixed commit that a role hands on, and the Flights that have adopted it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub details: DeliveryDetails,
    pub flights: Vec<FlightId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum DeliveryEvent {
    /// A commit was fixed, so that it can be handed on.
    Made(Box<DeliveryDetails>),
    /// A person made it the attempt of a new Flight, to be checked, accepted and landed.
    Adopted { flight: FlightId },
}

impl Entity for Delivery {
    const KIND: &'static str = "delivery";
    type Id = DeliveryId;
    type Opening = DeliveryDetails;
    /// The Flight that adopts it.
    type Command = FlightId;
    type Event = DeliveryEvent;
    type Error = Infallible;

    fn opened(details: DeliveryDetails) -> DeliveryEvent {
        DeliveryEvent::Made(Box::new(details))
    }

    fn begin(event: DeliveryEvent) -> Option<Self> {
        let DeliveryEvent::Made(details) = event else {
            return None;
        };
        Some(Self {
            details: *details,
            flights: Vec::new(),
        })
    }

    fn decide(&self, flight: FlightId) -> Result<Vec<DeliveryEvent>, Infallible> {
        Ok(vec![DeliveryEvent::Adopted { flight }])
    }

    fn evolve(&mut self, event: DeliveryEvent) {
        if let DeliveryEvent::Adopted { flight } = event {
            self.flights.push(flight);
        }
    }
}
