//! Starts, stops and steers a Flight's mirror.

mod milestone;
mod round;
mod send;

use flightdeck_domain::mirror::{Mirror, MirrorCommand, MirrorError, Target};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, FlightId, Id, MirrorId, Problem};
use flightdeck_projections::Shared;
use futures::FutureExt;
use serde::Serialize;

pub(crate) use self::round::Mirrors;
use crate::log::{Done, UnitOfWork};
use crate::{App, Caller, Result};

#[derive(Serialize)]
pub enum MirrorControl {
    Stop,
    /// With none named, it is all.
    Acknowledge(Vec<u32>),
    Recreate,
}

fn not_mirrored() -> Problem {
    Problem::new(Code::NotFound, "it has no mirror", "run `flightdeck mirror start <id>`.")
}

impl UnitOfWork {
    /// Its issues stay as they are.
    pub(crate) async fn stop_any_mirror(&mut self, flight: &FlightId) -> Result<()> {
        match self.state::<Mirror>(&MirrorId::of(flight)).await? {
            Some(_) => self.change::<Mirror>(&MirrorId::of(flight), MirrorCommand::Stop).await,
            None => Ok(()),
        }
    }
}

impl App {
    pub async fn mirror_of(&self, flight: &FlightId) -> Result<Option<Shared<Mirror>>> {
        self.log.view(MirrorId::of(flight).as_str()).await
    }

    /// With no `forge`, it is the one that it had before, or else the one that the project's `origin` leads to.
    pub async fn start_mirror(&self, caller: &Caller, flight: &str, forge: Option<String>) -> Result<Done<FlightId>> {
        let origin = caller.origin(Scope::Operate, "startMirror", &(flight, &forge))?;
        let row = self.flight_row(flight).await?;
        let before = self.mirror_of(&row.id()).await?.map(|mirror| mirror.target.forge.clone());
        let forge = self.forge_of_flight(&row, forge.as_deref(), before).await;
        let forge = forge.map_err(|problem| problem.prevents("mirror", &row.flight().charter.short_id))?;
        self.change_flight(origin, "mirror", &row, move |decision, row| {
            async move {
                let (flight, connection) = (row.id::<FlightId>(), decision.connection_to(&forge).await?);
                let (id, repository, host) = (MirrorId::of(&flight), connection.address.repository, connection.host);
                let target = Target { flight: flight.clone(), forge, repository, host };
                match decision.state::<Mirror>(&id).await? {
                    Some(_) => decision.change::<Mirror>(&id, MirrorCommand::Start(target)).await,
                    None => decision.open::<Mirror>(&id, Some(&flight), target).await,
                }
            }
            .boxed()
        })
        .await
    }

    pub async fn control_mirror(
        &self,
        caller: &Caller,
        flight: &str,
        control: MirrorControl,
    ) -> Result<Done<FlightId>> {
        let origin = caller.origin(Scope::Operate, "controlMirror", &(flight, &control))?;
        let (verb, command) = match control {
            MirrorControl::Stop => ("stop mirroring", MirrorCommand::Stop),
            MirrorControl::Acknowledge(numbers) => ("acknowledge conflicts of", MirrorCommand::Acknowledge(numbers)),
            MirrorControl::Recreate => ("recreate issues of", MirrorCommand::Recreate),
        };
        self.change_flight(origin, verb, &self.flight_row(flight).await?, move |decision, row| {
            async move {
                let id = MirrorId::of(&row.id::<FlightId>());
                decision.state::<Mirror>(&id).await?.ok_or_else(not_mirrored)?;
                decision.change::<Mirror>(&id, command).await
            }
            .boxed()
        })
        .await
    }

    /// Has a round begin now, and waits a while for it. The request itself is no event.
    pub async fn sync_mirror(&self, caller: &Caller, flight: &str) -> Result<Done<FlightId>> {
        caller.origin(Scope::Operate, "syncMirror", &flight)?;
        let row = self.flight_row(flight).await?;
        let refuse = |problem: Problem| Err(problem.prevents("sync", &row.flight().charter.short_id));
        match self.mirror_of(&row.id()).await? {
            None => return refuse(not_mirrored()),
            Some(mirror) if mirror.stopped => return refuse(MirrorError::Stopped.into()),
            Some(mirror) => self.rounds.ask(&mirror.id::<MirrorId>()).await,
        }
        Ok(Done { reply: row.id(), position: self.head().await?.position })
    }
}
