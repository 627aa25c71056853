//! Creates, edits and deletes Flights.

mod agents;
mod forge;
mod gate;
mod launch;
mod launch_record;
mod launch_request;
mod policy;
mod query;
mod standards;

use async_graphql::ID;
use flightdeck_domain::attempt::AttemptChange;
use flightdeck_domain::flight::{Flight, FlightCommand, FlightDetails, Priority};
use flightdeck_domain::issue::IssueCommand;
use flightdeck_domain::project::Folder;
use flightdeck_domain::token::Scope;
use flightdeck_domain::{FlightId, IssueId, Text, boxed, flight};
use flightdeck_kernel::log::{Done, Log, UnitOfWork};
use flightdeck_kernel::{Caller, Origin, Result, id, input, internal};
use flightdeck_projections::Shared;
use flightdeck_projections::flight::FlightView;
use futures::FutureExt;
use futures::future::BoxFuture;

pub use self::agents::{
    Base, LaunchOptions, ResolvedAgent, ResolvedAgents, checks_given_in, home_of, resolve_agents,
    resolve_base,
};
use self::forge::stop_any_mirror;
pub use self::forge::{connection_to, no_such_forge, record_publishing};
pub use self::gate::GateInput;
pub(crate) use self::gate::changed_gate;
pub use self::launch::{
    FlightLaunch, ForkAttemptInput, Launched, fork_attempt, launch_attempts, launch_flight,
    launch_seeded, reassign_attempt, spec_of,
};
pub(crate) use self::launch::{launch_new, take_over};
pub use self::launch_record::previous_launch;
pub(crate) use self::launch_request::{Assignment, LaunchRequest, launch_on};
pub use self::launch_request::{Forking, LaunchChecks, Source};
pub use self::policy::{
    SupervisionChange, command_supervision, play, read_supervision_default, resolve_places,
    set_policy, stop_policy, supervision_policy,
};
pub(crate) use self::policy::{enforce_policy, pause_after_restart};
pub use self::query::{
    PastFlight, count_flights, find_flight, flight_as_of, flight_at, flight_row, follow_flight,
    list_flights, narrow_to_flight, timeline_of,
};
pub use self::standards::replace_check;
use crate::Core;
use crate::attempt::{attempt_state, close_attempt, request_removal};
use crate::host::locate_project;
use crate::issue::{change_issue, link_launch};
use crate::plan::dismiss_planner;
use crate::project::{project_at, project_in};
use crate::text::text_or_blank;

input! {
    /// A Flight to record.
    pub struct CreateFlightInput {
        /// Up to 1,000 characters.
        pub title: String,
        /// What is to be done, in up to 1 MiB.
        pub objective: String,
        /// An absolute path in the repository, on the server's machine.
        pub project_path: String,
        /// The default is `MEDIUM`.
        pub priority: Option<Priority>,
    }
}

input! {
    /// Changes to a Flight. What is left out stays as it is.
    pub struct EditFlightInput {
        /// The Flight.
        #[serde(rename = "flight")]
        pub flight_id: ID,
        /// A new title.
        pub title: Option<String>,
        /// A new objective, for attempts that are launched later.
        pub objective: Option<String>,
        /// A new priority.
        pub priority: Option<Priority>,
    }
}

/// A Flight that has been checked, and not yet recorded.
struct Draft {
    id: FlightId,
    project: Folder,
    folder: String,
    title: Text,
    objective: Text,
    priority: Priority,
    /// The one that it is launched from.
    issue: Option<IssueId>,
}

/// A Flight with the summaries of its attempts, as it was before this command.
#[boxed]
pub async fn flight_view(unit: &mut UnitOfWork, id: &FlightId) -> Result<Shared<FlightView>> {
    unit.view(id.as_str())
        .await?
        .ok_or_else(|| internal(format!("{id} has no view")))
}

async fn record_flight(
    unit: &mut UnitOfWork,
    Draft {
        id,
        project,
        folder,
        title,
        objective,
        priority,
        issue,
    }: Draft,
) -> Result<FlightId> {
    let project = project_at(unit, project).await?;
    let short_id = unit.short_id(&id).await?;
    unit.open::<Flight>(
        &id,
        Some(&id),
        FlightDetails {
            short_id,
            project,
            folder,
            title,
            objective,
            priority,
        },
    )
    .await?;
    if let Some(issue) = issue {
        link_launch(unit, &issue, id.clone()).await?;
    }
    Ok(id)
}

/// Decides against a Flight as it stands under the writer's lock, and names it in a refusal.
pub async fn change_flight<F>(
    log: &Log,
    origin: Origin,
    verb: &str,
    row: &Shared<FlightView>,
    decide: F,
) -> Result<Done<FlightId>>
where
    F: for<'a> FnOnce(&'a mut UnitOfWork, Shared<FlightView>) -> BoxFuture<'a, Result<()>>
        + Send
        + 'static,
{
    let id: FlightId = row.id();
    let submitted = log.submit(origin, move |unit| {
        async move {
            let row = flight_view(unit, &id).await?;
            row.flight().ensure_present()?;
            decide(unit, row).await.map(|()| id)
        }
        .boxed()
    });
    submitted
        .await
        .map_err(|problem| problem.prevents(verb, &row.flight().details.short_id))
}

/// Nothing is launched, and the repository is not checked yet.
#[boxed]
pub async fn create_flight(
    core: &Core,
    caller: &Caller,
    new: CreateFlightInput,
) -> Result<Done<FlightId>> {
    let origin = caller.origin(Scope::Operate, "createFlight", &new)?;
    let title = flight::title(&new.title)?;
    let typed = &new.project_path;
    let as_typed = Folder {
        host: core.hosts.here().clone(),
        path: typed.clone(),
    };
    let draft = Draft {
        id: id::fresh(),
        title,
        // A project's own folder needs no look at the disk.
        project: match project_in(&core.log, &as_typed).await? {
            Some(_) => as_typed,
            None => locate_project(core, None, typed).await?,
        },
        objective: text_or_blank(&core.texts, "objective", new.objective).await?,
        folder: new.project_path,
        priority: new.priority.unwrap_or_default(),
        issue: None,
    };
    core.log
        .submit(origin, move |unit| record_flight(unit, draft).boxed())
        .await
}

#[boxed]
pub async fn edit_flight(
    core: &Core,
    caller: &Caller,
    edit: EditFlightInput,
) -> Result<Done<FlightId>> {
    let origin = caller.origin(Scope::Operate, "editFlight", &edit)?;
    let id = flight_row(&core.log, &edit.flight_id).await?.id();
    let title = edit.title.as_deref().map(flight::title).transpose()?;
    let objective = match edit.objective {
        Some(objective) => Some(text_or_blank(&core.texts, "objective", objective).await?),
        None => None,
    };
    let apply = core.log.submit(origin, move |unit| {
        async move {
            unit.change::<Flight>(&id, FlightCommand::Edit { title, objective })
                .await?;
            if let Some(priority) = edit.priority {
                unit.change::<Flight>(&id, FlightCommand::Prioritise(priority))
                    .await?;
            }
            Ok(id)
        }
        .boxed()
    });
    apply.await
}

/// Cancels the open attempts, and has every worktree saved and removed. A landing under way goes on.
#[boxed]
pub async fn delete_flight(log: &Log, caller: &Caller, flight: &str) -> Result<Done<FlightId>> {
    let origin = caller.origin(Scope::Operate, "deleteFlight", &flight)?;
    let id: FlightId = flight_row(log, flight).await?.id();
    let delete = log.submit(origin, move |unit| {
        async move {
            let row = flight_view(unit, &id).await?;
            row.flight().ensure_present()?;
            dismiss_planner(unit, row.flight()).await?;
            stop_any_mirror(unit, &id).await?;
            for attempt in &row.attempts {
                let attempt = attempt_state(unit, &attempt.id).await?;
                match attempt.attempt.verdict {
                    None => close_attempt(unit, &attempt, AttemptChange::Cancel).await?,
                    Some(_) => request_removal(unit, &attempt).await?,
                }
            }
            for issue in &row.issues {
                change_issue(unit, &issue.id, IssueCommand::Unlink).await?;
            }
            unit.change::<Flight>(&id, FlightCommand::Delete)
                .await
                .map(|()| id)
        }
        .boxed()
    });
    delete.await
}
