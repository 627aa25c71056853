//! Supervision: what people may do to a Flight's policy, the reconciler that carries it out, and what needs a person.

pub mod attention;
mod escalations;
mod supervisor;

use flightdeck_adapters::host::Environment;
use flightdeck_core::Core;
use flightdeck_core::agent::choose_agent;
use flightdeck_core::cost::unbounded_costs;
use flightdeck_core::flight::{
    SupervisionChange, change_flight, command_supervision, flight_row, home_of, play,
    resolve_places, set_policy, stop_policy, supervision_policy,
};
use flightdeck_domain::supervision::{PolicyChange, SupervisionCommand, SupervisionDefault};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{FlightId, boxed};
use flightdeck_kernel::log::Done;
use flightdeck_kernel::reconcile::Reconcilers;
use flightdeck_kernel::{Caller, Result, clock};
use futures::FutureExt;
use serde::Serialize;

use self::escalations::Escalations;
use self::supervisor::Supervisor;

/// What a person can do to a policy.
#[derive(Clone, Copy, Serialize)]
pub enum Control {
    Play,
    Pause,
    Stop,
}

#[boxed]
pub async fn set_supervision_default(
    core: &Core,
    caller: &Caller,
    autonomous: Option<bool>,
    change: PolicyChange,
) -> Result<Done<()>> {
    let origin = caller.origin(
        Scope::Admin,
        "setSupervisionDefault",
        &(autonomous, &change),
    )?;
    let change = resolve_places(core, &change).await?;
    let set = core.log.submit(origin, move |unit| {
        async move {
            let id = SupervisionDefault::id();
            let before = unit.state::<SupervisionDefault>(&id).await?;
            let old = before.clone().unwrap_or_default();
            let new = SupervisionDefault {
                autonomous: autonomous.unwrap_or(old.autonomous),
                policy: change.apply(&old.policy)?,
            };
            new.check()?;
            match before {
                Some(_) => unit.change::<SupervisionDefault>(&id, new).await,
                None => unit.open::<SupervisionDefault>(&id, None, new).await,
            }
        }
        .boxed()
    });
    set.await
}

/// Sets a Flight's supervision, and plays its policy if it has one. Also gives warnings, as a launch does.
#[boxed]
pub async fn supervise(
    core: &Core,
    caller: &Caller,
    flight: &str,
    input: SupervisionChange,
    environment: &Environment,
) -> Result<(Done<FlightId>, Vec<String>)> {
    let origin = caller.origin(Scope::Operate, "superviseFlight", &(flight, &input))?;
    let row = flight_row(&core.log, flight).await?;
    let check = async {
        let (project, _) = home_of(core, &row.flight().details).await?;
        let mandate = supervision_policy(core, &input, Some(row.flight()), &project).await?;
        let tasks = row
            .flight()
            .graph()
            .filter(|_| mandate.policy.is_some())
            .into_iter()
            .flat_map(|plan| &plan.tasks);
        let mut agents = Vec::new();
        for spec in tasks
            .filter_map(|task| task.agent.as_ref())
            .collect::<Vec<_>>()
        {
            agents.push(choose_agent(core, spec.inline(), &project.host, environment).await?);
        }
        Result::Ok((mandate, unbounded_costs(core, agents).await?))
    };
    let (mandate, warnings) = check
        .await
        .map_err(|problem| problem.prevents("supervise", &row.flight().details.short_id))?;
    core.environment_store.add(&row.id, environment).await?;
    let set = change_flight(&core.log, origin, "supervise", &row, move |unit, row| {
        async move { set_policy(unit, &row.id(), mandate).await }.boxed()
    });
    Ok((set.await?, warnings.into_iter().collect()))
}

#[boxed]
pub async fn control_supervision(
    core: &Core,
    caller: &Caller,
    flight: &str,
    control: Control,
    environment: &Environment,
) -> Result<Done<FlightId>> {
    let origin = caller.origin(Scope::Operate, "controlSupervision", &(flight, control))?;
    let row = flight_row(&core.log, flight).await?;
    let verb = match control {
        Control::Play => core
            .environment_store
            .add(&row.id, environment)
            .await
            .map(|()| "play")?,
        Control::Pause => "pause",
        Control::Stop => "stop",
    };
    change_flight(&core.log, origin, verb, &row, move |unit, row| {
        async move {
            match control {
                Control::Play => play(unit, &row.id()).await,
                Control::Pause => {
                    command_supervision(
                        unit,
                        &row.id(),
                        SupervisionCommand::Pause {
                            at: clock::now(),
                            by_restart: false,
                        },
                    )
                    .await
                }
                Control::Stop => stop_policy(unit, &row.id(), None).await,
            }
        }
        .boxed()
    })
    .await
}

pub fn start_reconcilers(all: &Reconcilers, core: &Core) {
    all.spawn(core, Escalations);
    all.spawn(core, Supervisor);
}
