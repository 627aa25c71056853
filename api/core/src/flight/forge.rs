//! What a Flight's own commands change of its ties to a forge.

use flightdeck_domain::flight::{Flight, FlightCommand};
use flightdeck_domain::forge::{Connection, Forge};
use flightdeck_domain::mirror::{Mirror, MirrorCommand};
use flightdeck_domain::{FlightId, ForgeId, Id, MirrorId, Problem, boxed};
use flightdeck_kernel::Result;
use flightdeck_kernel::id::not_found;
use flightdeck_kernel::log::UnitOfWork;

pub fn no_such_forge(name: &str) -> Problem {
    not_found(
        "forge connection",
        name,
        "`flightdeck forge list` shows them.",
    )
}

/// One that is not removed, so that nothing new is started on it.
#[boxed]
pub async fn connection_to(unit: &mut UnitOfWork, id: &ForgeId) -> Result<Connection> {
    let forge = unit.need::<Forge>(id).await?;
    if forge.removed {
        Err(no_such_forge(&forge.connection.name))
    } else {
        Ok(forge.connection)
    }
}

#[boxed]
pub async fn record_publishing(
    unit: &mut UnitOfWork,
    flight: &FlightId,
    forge: Option<ForgeId>,
) -> Result<()> {
    if let Some(forge) = &forge {
        connection_to(unit, forge).await?;
    }
    unit.change::<Flight>(flight, FlightCommand::Publish(forge))
        .await
}

/// Its issues stay as they are.
pub(crate) async fn stop_any_mirror(unit: &mut UnitOfWork, flight: &FlightId) -> Result<()> {
    match unit.state::<Mirror>(&MirrorId::of(flight)).await? {
        Some(_) => {
            unit.change::<Mirror>(&MirrorId::of(flight), MirrorCommand::Stop)
                .await
        }
        None => Ok(()),
    }
}
