//! Creates, edits, links and deletes issues.

mod query;
mod work;

use flightdeck_domain::flight::{self, Flight};
use flightdeck_domain::issue::{Blockers, Card, Issue, IssueChange, IssueColumn, IssueCommand, IssueStatus, Link};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, FlightId, IssueId, Problem, ProjectId, Text};
use flightdeck_projections::Shared;
use flightdeck_projections::issue::{self, IssueView};
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Serialize;

use crate::caller::{Origin, internal};
use crate::log::{Done, UnitOfWork};
use crate::{App, Caller, Result, id};

/// What is left out stays as it is.
#[derive(Default, Serialize)]
pub struct IssueEdit {
    pub title: Option<String>,
    pub description: Option<String>,
    pub status: Option<IssueStatus>,
    pub change: IssueChange,
    pub add_blockers: Vec<String>,
    pub remove_blockers: Vec<String>,
}

/// An edit whose texts are kept, and whose ids are found.
pub(crate) struct Checked {
    title: Option<Text>,
    description: Option<Text>,
    status: Option<IssueStatus>,
    change: IssueChange,
    add_blockers: Vec<IssueId>,
    remove_blockers: Vec<IssueId>,
}

impl App {
    pub(crate) async fn check_edit(&self, edit: IssueEdit) -> Result<Checked> {
        let IssueEdit { title, description, status, change, add_blockers, remove_blockers } = edit;
        let description = match description {
            Some(description) => Some(self.text_or_blank("description", description).await?),
            None => None,
        };
        let (add_blockers, remove_blockers) =
            (self.issue_ids(&add_blockers).await?, self.issue_ids(&remove_blockers).await?);
        Ok(Checked {
            title: title.as_deref().map(flight::title).transpose()?,
            description,
            status,
            change,
            add_blockers,
            remove_blockers,
        })
    }

    async fn issue_ids(&self, typed: &[String]) -> Result<Vec<IssueId>> {
        let mut ids = Vec::new();
        for typed in typed {
            ids.push(self.issue_row(typed).await?.id());
        }
        Ok(ids)
    }

    /// Decides against an issue as it stands under the writer's lock, and names it in a refusal.
    async fn decide_on_issue<F>(&self, origin: Origin, verb: &str, typed: &str, decide: F) -> Result<Done<IssueId>>
    where
        F: for<'a> FnOnce(&'a mut UnitOfWork, Shared<IssueView>) -> BoxFuture<'a, Result<()>> + Send + 'static,
    {
        let row = self.issue_row(typed).await?;
        let id: IssueId = row.id();
        let submitted = self.log.submit(origin, move |decision| {
            async move {
                let row = decision.view(id.as_str()).await?.ok_or_else(|| internal(format!("{id} has no view")))?;
                decide(decision, row).await.map(|()| id)
            }
            .boxed()
        });
        submitted.await.map_err(|problem| problem.prevents(verb, row.issue.card.ticket))
    }

    pub async fn create_issue(&self, caller: &Caller, project_path: &str, edit: IssueEdit) -> Result<Done<IssueId>> {
        let origin = caller.origin(Scope::Operate, "createIssue", &(project_path, &edit))?;
        let (folder, edit) = (self.locate_project(None, project_path).await?, self.check_edit(edit).await?);
        let create = self.log.submit(origin, move |decision| {
            async move {
                let project = decision.project_at(folder).await?;
                decision.create_issue(project, edit).await
            }
            .boxed()
        });
        create.await
    }

    /// With a `revision`, it is refused if the issue has changed since.
    pub async fn edit_issue(
        &self,
        caller: &Caller,
        typed: &str,
        revision: Option<i64>,
        edit: IssueEdit,
    ) -> Result<Done<IssueId>> {
        let origin = caller.origin(Scope::Operate, "editIssue", &(typed, revision, &edit))?;
        let edit = self.check_edit(edit).await?;
        self.decide_on_issue(origin, "edit", typed, move |decision, row| {
            async move {
                if let Some(seen) = revision.filter(|seen| *seen != row.version) {
                    let message = format!("it is at revision {}, not {seen}", row.version);
                    return Err(Problem::new(
                        Code::Overtaken,
                        message,
                        "read it again, then repeat the edit. Nothing was changed.",
                    ));
                }
                decision.edit_issue(&row.id(), edit).await
            }
            .boxed()
        })
        .await
    }

    pub async fn move_issue(&self, caller: &Caller, typed: &str, column: IssueColumn) -> Result<Done<IssueId>> {
        let origin = caller.origin(Scope::Operate, "moveIssue", &(typed, <&str>::from(column)))?;
        self.decide_on_issue(origin, "move", typed, move |decision, row| {
            async move {
                decision.change_issue(&row.id(), IssueCommand::Move(row.issue.card.status.dropped_on(column))).await
            }
            .boxed()
        })
        .await
    }

    pub async fn comment_on_issue(&self, caller: &Caller, typed: &str, body: String) -> Result<Done<IssueId>> {
        let origin = caller.origin(Scope::Operate, "commentOnIssue", &(typed, &body))?;
        let body = self.message("comment", body).await?;
        self.decide_on_issue(origin, "comment on", typed, move |decision, row| {
            async move { decision.change_issue(&row.id(), IssueCommand::Comment(body)).await }.boxed()
        })
        .await
    }

    /// It takes the place of any other link.
    pub async fn link_issue(&self, caller: &Caller, typed: &str, flight: &str) -> Result<Done<IssueId>> {
        let origin = caller.origin(Scope::Operate, "linkIssue", &(typed, flight))?;
        let flight: FlightId = self.flight_row(flight).await?.id();
        self.decide_on_issue(origin, "link", typed, move |decision, row| {
            async move {
                let target = decision.need::<Flight>(&flight).await?;
                target.ensure_present().map_err(|deleted| Problem::from(deleted).about(&target.charter.short_id))?;
                if target.charter.project != row.issue.card.project {
                    return Err(elsewhere(&target.charter.short_id));
                }
                if row.issue.flight() != Some(&flight) {
                    decision.change_issue(&row.id(), IssueCommand::Unlink).await?;
                }
                decision.change_issue(&row.id(), IssueCommand::Link(Link { flight, launched: false })).await
            }
            .boxed()
        })
        .await
    }

    pub async fn unlink_issue(&self, caller: &Caller, typed: &str) -> Result<Done<IssueId>> {
        let origin = caller.origin(Scope::Operate, "unlinkIssue", &typed)?;
        self.decide_on_issue(origin, "unlink", typed, |decision, row| {
            async move { decision.change_issue(&row.id(), IssueCommand::Unlink).await }.boxed()
        })
        .await
    }

    /// Its link and its dependencies, either way, go with it.
    pub async fn delete_issue(&self, caller: &Caller, typed: &str) -> Result<Done<IssueId>> {
        let origin = caller.origin(Scope::Operate, "deleteIssue", &typed)?;
        self.decide_on_issue(origin, "delete", typed, |decision, row| {
            async move {
                let id = row.id();
                for blocked in &row.blocks {
                    decision.unblock(blocked, &id).await?;
                }
                for blocker in &row.issue.blocked_by {
                    decision.unblock(&id, blocker).await?;
                }
                decision.change_issue(&id, IssueCommand::Unlink).await?;
                decision.change_issue(&id, IssueCommand::Delete).await
            }
            .boxed()
        })
        .await
    }
}

fn elsewhere(other: &impl std::fmt::Display) -> Problem {
    Problem::invalid(format!("{other} belongs to another project"), "name one of the issue's own project.")
}

impl UnitOfWork {
    /// The one way to change an issue, so that its events are also its Flight's.
    pub(crate) async fn change_issue(&mut self, id: &IssueId, command: IssueCommand) -> Result<()> {
        let flight = match &command {
            IssueCommand::Link(link) => Some(link.flight.clone()),
            _ => self.need::<Issue>(id).await?.flight().cloned(),
        };
        self.change_within::<Issue>(id, flight, command).await
    }

    pub(crate) async fn create_issue(&mut self, project: ProjectId, edit: Checked) -> Result<IssueId> {
        let (id, ticket) = (id::fresh(), issue::next_ticket(self.connection().await?).await?);
        let card = Card {
            ticket,
            project,
            title: edit.title.clone().map_or_else(|| flight::title(""), Ok)?,
            description: edit.description.clone().unwrap_or_default(),
            status: edit.status.unwrap_or_default(),
            priority: edit.change.priority.unwrap_or_default(),
            source: None,
        };
        self.open::<Issue>(&id, None, card).await?;
        self.edit_issue(&id, edit).await.map(|()| id)
    }

    pub(crate) async fn edit_issue(&mut self, id: &IssueId, edit: Checked) -> Result<()> {
        let Checked { title, description, status, change, add_blockers, remove_blockers } = edit;
        self.change_issue(id, IssueCommand::Edit { title, description }).await?;
        self.change_issue(id, IssueCommand::Change(Box::new(change))).await?;
        if let Some(status) = status {
            self.change_issue(id, IssueCommand::Move(status)).await?;
        }
        for blocker in &remove_blockers {
            self.unblock(id, blocker).await?;
        }
        for blocker in add_blockers {
            self.block(id, blocker).await?;
        }
        Ok(())
    }

    async fn unblock(&mut self, id: &IssueId, blocker: &IssueId) -> Result<()> {
        let ticket = self.need::<Issue>(blocker).await?.card.ticket;
        self.change_issue(id, IssueCommand::RemoveBlocker(blocker.clone(), ticket)).await
    }

    async fn block(&mut self, id: &IssueId, blocker: IssueId) -> Result<()> {
        let (own, other) = (self.need::<Issue>(id).await?, self.need::<Issue>(&blocker).await?);
        let ticket = other.card.ticket;
        if other.deleted {
            return Err(Problem::new(Code::NotFound, format!("{ticket} is deleted"), "leave it out."));
        }
        if other.card.project != own.card.project {
            return Err(elsewhere(&ticket));
        }
        let mut search = Blockers::of((id, &own), blocker.clone());
        while let Some(next) = search.wanted().cloned() {
            search.visit(self.need(&next).await?)?;
        }
        self.change_issue(id, IssueCommand::AddBlocker(blocker, ticket)).await
    }
}
