//! Creates, edits and deletes Flights.

mod crew;
mod launch;
mod order;
mod query;
mod standards;

use flightdeck_domain::attempt::Decision as Verdict;
use flightdeck_domain::conversation::check_message;
use flightdeck_domain::flight::{self, Flight, FlightCommand, FlightDetails, Priority};
use flightdeck_domain::issue::IssueCommand;
use flightdeck_domain::project::Folder;
use flightdeck_domain::token::Scope;
use flightdeck_domain::{FlightId, IssueId, Text};
use flightdeck_projections::Shared;
use flightdeck_projections::flight::FlightView;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Serialize;

pub use self::crew::LaunchOptions;
pub(crate) use self::crew::{Base, ResolvedAgents, Seat};
pub use self::launch::{FlightLaunch, ForkInput, Launched};
pub use self::order::LaunchChecks;
pub(crate) use self::order::{Assignment, Order};
pub(crate) use self::order::{Forking, Source};
pub use self::query::PastFlight;
use crate::caller::{Origin, internal};
use crate::log::{Done, UnitOfWork};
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
    id: FlightId,
    project: Folder,
    folder: String,
    title: Text,
    objective: Text,
    priority: Priority,
    /// The one that it is launched from.
    issue: Option<IssueId>,
}

impl UnitOfWork {
    /// A Flight with the tallies of its attempts, as it was before this command.
    pub(crate) async fn flight_view(&mut self, id: &FlightId) -> Result<Shared<FlightView>> {
        self.view(id.as_str()).await?.ok_or_else(|| internal(format!("{id} has no view")))
    }

    async fn create_flight(
        &mut self,
        Draft { id, project, folder, title, objective, priority, issue }: Draft,
    ) -> Result<FlightId> {
        let (project, short_id) = (self.project_at(project).await?, self.short_id(&id).await?);
        self.open::<Flight>(&id, Some(&id), FlightDetails { short_id, project, folder, title, objective, priority })
            .await?;
        if let Some(issue) = issue {
            self.launch_from(&issue, id.clone()).await?;
        }
        Ok(id)
    }
}

impl App {
    /// Decides against a Flight as it stands under the writer's lock, and names it in a refusal.
    pub(crate) async fn change_flight<F>(
        &self,
        origin: Origin,
        verb: &str,
        row: &Shared<FlightView>,
        decide: F,
    ) -> Result<Done<FlightId>>
    where
        F: for<'a> FnOnce(&'a mut UnitOfWork, Shared<FlightView>) -> BoxFuture<'a, Result<()>> + Send + 'static,
    {
        let id: FlightId = row.id();
        let submitted = self.log.submit(origin, move |decision| {
            async move {
                let row = decision.flight_view(&id).await?;
                row.flight().ensure_present()?;
                decide(decision, row).await.map(|()| id)
            }
            .boxed()
        });
        submitted.await.map_err(|problem| problem.prevents(verb, &row.flight().charter.short_id))
    }

    /// Nothing is launched, and the repository is not checked yet.
    pub async fn create_flight(&self, caller: &Caller, new: NewFlight) -> Result<Done<FlightId>> {
        let origin = caller.origin(Scope::Operate, "createFlight", &new)?;
        let (title, typed) = (flight::title(&new.title)?, &new.project_path);
        let as_typed = Folder { host: self.this_host().clone(), path: typed.clone() };
        let draft = Draft {
            id: id::fresh(),
            title,
            // A project's own folder needs no look at the disk.
            project: match self.project_in(&as_typed).await? {
                Some(_) => as_typed,
                None => self.locate_project(None, typed).await?,
            },
            objective: self.text_or_blank("objective", new.objective).await?,
            folder: new.project_path,
            priority: new.priority.unwrap_or_default(),
            issue: None,
        };
        self.log.submit(origin, move |decision| decision.create_flight(draft).boxed()).await
    }

    pub async fn edit_flight(&self, caller: &Caller, edit: FlightEdit) -> Result<Done<FlightId>> {
        let origin = caller.origin(Scope::Operate, "editFlight", &edit)?;
        let id = self.flight_row(&edit.flight).await?.id();
        let title = edit.title.as_deref().map(flight::title).transpose()?;
        let objective = match edit.objective {
            Some(objective) => Some(self.text_or_blank("objective", objective).await?),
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
                let row = decision.flight_view(&id).await?;
                row.flight().ensure_present()?;
                decision.dismiss_planner(row.flight()).await?;
                decision.stop_any_mirror(&id).await?;
                for attempt in &row.attempts {
                    let attempt = decision.attempt(&attempt.id).await?;
                    match attempt.attempt.verdict {
                        None => decision.close_attempt(&attempt, Verdict::Cancel).await?,
                        Some(_) => decision.request_removal(&attempt).await?,
                    }
                }
                for issue in &row.issues {
                    decision.change_issue(&issue.id, IssueCommand::Unlink).await?;
                }
                decision.change::<Flight>(&id, FlightCommand::Delete).await.map(|()| id)
            }
            .boxed()
        });
        delete.await
    }

    /// For what may be filled in later, such as a draft's objective.
    pub(crate) async fn text_or_blank(&self, what: &str, text: String) -> Result<Text> {
        if !text.trim().is_empty() {
            check_message(what, &text)?;
        }
        Ok(self.texts.keep(text).await?)
    }
}
