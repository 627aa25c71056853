//! Starts, stops and steers a Flight's mirror.

mod milestone;
mod round;
mod send;

use flightdeck_core::Core;
use flightdeck_core::flight::{change_flight, connection_to, flight_row};
use flightdeck_domain::mirror::{Mirror, MirrorCommand, MirrorError, Target};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, FlightId, Id, MirrorId, Problem, boxed};
use flightdeck_kernel::log::{Done, Log};
use flightdeck_kernel::{Caller, Result};
use flightdeck_projections::Shared;
use futures::FutureExt;
use serde::Serialize;

pub(crate) use self::round::Mirrors;
use crate::Context;
use crate::forge::forge_of_flight;

/// What a person can tell a mirror to do.
#[derive(Serialize)]
pub enum MirrorControl {
    Stop,
    /// With none named, it is all.
    Acknowledge(Vec<u32>),
    Recreate,
}

fn not_mirrored() -> Problem {
    Problem::new(
        Code::NotFound,
        "it has no mirror",
        "run `flightdeck mirror start <id>`.",
    )
}

#[boxed]
pub async fn mirror_of(log: &Log, flight: &FlightId) -> Result<Option<Shared<Mirror>>> {
    log.view(MirrorId::of(flight).as_str()).await
}

/// With no `forge`, it is the one that it had before, or else the one that the project's `origin` leads to.
#[boxed]
pub async fn start_mirror(
    core: &Core,
    caller: &Caller,
    flight: &str,
    forge: Option<String>,
) -> Result<Done<FlightId>> {
    let origin = caller.origin(Scope::Operate, "startMirror", &(flight, &forge))?;
    let row = flight_row(&core.log, flight).await?;
    let before = mirror_of(&core.log, &row.id())
        .await?
        .map(|mirror| mirror.target.forge.clone());
    let forge = forge_of_flight(core, &row, forge.as_deref(), before).await;
    let forge =
        forge.map_err(|problem| problem.prevents("mirror", &row.flight().details.short_id))?;
    change_flight(&core.log, origin, "mirror", &row, move |unit, row| {
        async move {
            let flight = row.id::<FlightId>();
            let connection = connection_to(unit, &forge).await?;
            let id = MirrorId::of(&flight);
            let repository = connection.address.repository;
            let host = connection.host;
            let target = Target {
                flight: flight.clone(),
                forge,
                repository,
                host,
            };
            match unit.state::<Mirror>(&id).await? {
                Some(_) => {
                    unit.change::<Mirror>(&id, MirrorCommand::Start(target))
                        .await
                }
                None => unit.open::<Mirror>(&id, Some(&flight), target).await,
            }
        }
        .boxed()
    })
    .await
}

#[boxed]
pub async fn control_mirror(
    log: &Log,
    caller: &Caller,
    flight: &str,
    control: MirrorControl,
) -> Result<Done<FlightId>> {
    let origin = caller.origin(Scope::Operate, "controlMirror", &(flight, &control))?;
    let (verb, command) = match control {
        MirrorControl::Stop => ("stop mirroring", MirrorCommand::Stop),
        MirrorControl::Acknowledge(numbers) => (
            "acknowledge conflicts of",
            MirrorCommand::Acknowledge(numbers),
        ),
        MirrorControl::Recreate => ("recreate issues of", MirrorCommand::Recreate),
    };
    change_flight(
        log,
        origin,
        verb,
        &flight_row(log, flight).await?,
        move |unit, row| {
            async move {
                let id = MirrorId::of(&row.id::<FlightId>());
                unit.state::<Mirror>(&id).await?.ok_or_else(not_mirrored)?;
                unit.change::<Mirror>(&id, command).await
            }
            .boxed()
        },
    )
    .await
}

/// Has a round begin now, and waits a while for it. The request itself is no event.
#[boxed]
pub async fn sync_mirror(
    context: &Context,
    caller: &Caller,
    flight: &str,
) -> Result<Done<FlightId>> {
    caller.origin(Scope::Operate, "syncMirror", &flight)?;
    let row = flight_row(&context.core.log, flight).await?;
    let refuse = |problem: Problem| Err(problem.prevents("sync", &row.flight().details.short_id));
    match mirror_of(&context.core.log, &row.id()).await? {
        None => return refuse(not_mirrored()),
        Some(mirror) if mirror.stopped => return refuse(MirrorError::Stopped.into()),
        Some(mirror) => context.rounds.ask(&mirror.id::<MirrorId>()).await,
    }
    Ok(Done {
        reply: row.id(),
        position: context.core.log.head().await?.position,
    })
}
