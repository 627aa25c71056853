//! Creates, edits and deletes Flights.

mod crew;
mod launch;
mod query;

use flightdeck_domain::attempt::Decision as Verdict;
use flightdeck_domain::conversation::check_message;
use flightdeck_domain::flight::{self, Charter, Flight, FlightCommand, Priority};
use flightdeck_domain::project::Folder;
use flightdeck_domain::token::Scope;
use flightdeck_domain::{FlightId, Text};
use flightdeck_projections::flight::FlightView;
use futures::FutureExt;
use serde::Serialize;

pub use self::crew::Crew;
pub(crate) use self::crew::Muster;
pub use self::launch::{FlightLaunch, Launched};
pub use self::query::PastFlight;
use crate::log::{Decision, Done};
use crate::{App, Caller, Result, id};

#[derive(Serialize)]
pub struct NewFlight {
    pub title: String,
    pub objective: String,
    pub project_path: String,
    pub priority: Option<Priority>,
}

/// What is left out stays as it is.
#[derive(Serialize)]
pub struct FlightEdit {
    pub flight: String,
    pub title: Option<String>,
    pub objective: Option<String>,
    pub priority: Option<Priority>,
}

/// A Flight that has been checked, and not yet recorded.
struct Draft {
    project: Folder,
    folder: String,
    title: Text,
    objective: Text,
    priority: Priority,
}

impl Decision {
    async fn create_flight(
        &mut self,
        Draft { project, folder, title, objective, priority }: Draft,
    ) -> Result<FlightId> {
        let id = id::fresh();
        let (project, short_id) = (self.project_at(project).await?, self.short_id(&id).await?);
        self.open::<Flight>(&id, Some(&id), Charter { short_id, project, folder, title, objective, priority }).await?;
        Ok(id)
    }
}

impl App {
    /// Nothing is launched, and the repository is not checked yet.
    pub async fn create_flight(&self, caller: &Caller, new: NewFlight) -> Result<Done<FlightId>> {
        let origin = caller.origin(Scope::Operate, "createFlight", &new)?;
        let draft = Draft {
            title: flight::title(&new.title)?,
            project: self.project_folder(self.this_host(), &new.project_path).await?,
            objective: self.objective(new.objective).await?,
            folder: new.project_path,
            priority: new.priority.unwrap_or_default(),
        };
        self.log.submit(origin, move |decision| decision.create_flight(draft).boxed()).await
    }

    pub async fn edit_flight(&self, caller: &Caller, edit: FlightEdit) -> Result<Done<FlightId>> {
        let origin = caller.origin(Scope::Operate, "editFlight", &edit)?;
        let id = self.flight_row(&edit.flight).await?.id();
        let title = edit.title.as_deref().map(flight::title).transpose()?;
        let objective = match edit.objective {
            Some(objective) => Some(self.objective(objective).await?),
            None => None,
        };
        let apply = self.log.submit(origin, move |decision| {
            async move {
                decision.change::<Flight>(&id, FlightCommand::Edit { title, objective }).await?;
                if let Some(priority) = edit.priority {
                    decision.change::<Flight>(&id, FlightCommand::Prioritise(priority)).await?;
                }
                Ok(id)
            }
            .boxed()
        });
        apply.await
    }

    /// Cancels the open attempts, and has every worktree saved and removed. A landing under way goes on.
    pub async fn delete_flight(&self, caller: &Caller, flight: &str) -> Result<Done<FlightId>> {
        let origin = caller.origin(Scope::Operate, "deleteFlight", &flight)?;
        let id: FlightId = self.flight_row(flight).await?.id();
        let delete = self.log.submit(origin, move |decision| {
            async move {
                decision.need::<Flight>(&id).await?.ensure_present()?;
                let attempts = decision.view::<FlightView>(id.as_str()).await?.map(|row| row.attempts.clone());
                for attempt in attempts.unwrap_or_default() {
                    let attempt = decision.attempt(&attempt.id).await?;
                    match attempt.attempt.verdict {
                        None => decision.close_attempt(&attempt, Verdict::Cancel).await?,
                        Some(_) => decision.request_removal(&attempt).await?,
                    }
                }
                decision.change::<Flight>(&id, FlightCommand::Delete).await.map(|()| id)
            }
            .boxed()
        });
        delete.await
    }

    /// A draft may have no objective yet. It cannot be launched until it has one.
    async fn objective(&self, objective: String) -> Result<Text> {
        if !objective.trim().is_empty() {
            check_message("objective", &objective)?;
        }
        Ok(self.texts.keep(objective).await?)
    }
}
