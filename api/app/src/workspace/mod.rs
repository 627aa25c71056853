//! Workspaces, and the terminals in and outside them.

mod attending;
mod screen;
mod terminals;

use std::path::Path;

use flightdeck_adapters::host::{Environment, resolve_inside};
use flightdeck_domain::project::Folder;
use flightdeck_domain::token::Scope;
use flightdeck_domain::workspace::{
    Content, Pane, Program, Terminal, TerminalCommand, Workspace, WorkspaceCommand, WorkspaceTerms,
};
use flightdeck_domain::{ConversationId, Problem, TerminalId, WorkspaceId, flight};
use flightdeck_projections::{Shared, workspace};
use futures::FutureExt;
use serde::Serialize;

pub(crate) use self::attending::Terminals;
pub(crate) use self::screen::TerminalInputs;
pub use self::screen::{Input, Shown};
pub use self::terminals::Whereabouts;
use crate::caller::Origin;
use crate::host::Opened;
use crate::id::{self, not_found};
use crate::log::{Done, UnitOfWork};
use crate::project::path_text;
use crate::{Actor, App, Caller, Result};

#[derive(Serialize)]
pub enum NewPane {
    Terminal(Program),
    /// A conversation, or the attempt that has it.
    Conversation(String),
    File(String),
}

#[derive(Serialize)]
pub enum WorkspaceChange {
    AddPane(NewPane),
    RemovePane(u32),
    Arrange { first: Vec<u32>, columns: Option<u32> },
    Open,
    Close,
    Remove,
}

impl App {
    pub async fn workspaces(&self) -> Result<Vec<Shared<Workspace>>> {
        Ok(workspace::present(&mut *self.log.read().await?).await?)
    }

    /// By its id, or its name.
    pub async fn workspace(&self, typed: &str) -> Result<Option<Shared<Workspace>>> {
        match self.full_id::<WorkspaceId>(typed).await? {
            Some(id) => self.log.view(id.as_str()).await,
            None => Ok(self.workspaces().await?.into_iter().rfind(|row| row.terms.name.inline() == typed)),
        }
    }

    /// It starts with one pane, for a shell.
    pub async fn create_workspace(
        &self,
        caller: &Caller,
        name: &str,
        project: &str,
        at: Whereabouts,
    ) -> Result<Done<WorkspaceId>> {
        let origin = caller.origin(Scope::Operate, "createWorkspace", &(name, project, &at))?;
        let (name, home) = (flight::title(name)?, self.locate_project(at.host.as_deref(), project).await?);
        let folder = self.find_whereabouts(at, Some(&home)).await?;
        let create = self.log.submit(origin, move |decision| {
            async move {
                let id = id::fresh::<WorkspaceId>();
                let (short_id, project) = (decision.short_id(&id).await?, decision.project_at(home).await?);
                decision.open::<Workspace>(&id, None, WorkspaceTerms { short_id, name, project, folder }).await?;
                let shell = Content::Terminal { program: Program::default() };
                decision.change::<Workspace>(&id, WorkspaceCommand::AddPane(shell)).await.map(|()| id)
            }
            .boxed()
        });
        create.await
    }

    /// `environment` is for the terminals that this starts.
    pub async fn change_workspace(
        &self,
        caller: &Caller,
        typed: &str,
        change: WorkspaceChange,
        environment: &Environment,
    ) -> Result<Done<WorkspaceId>> {
        let origin = caller.origin(Scope::Operate, "changeWorkspace", &(typed, &change))?;
        let row = self
            .workspace(typed)
            .await?
            .ok_or_else(|| not_found("workspace", typed, "`flightdeck workspace list` shows them."))?;
        let (id, is_opening) = (row.id::<WorkspaceId>(), matches!(change, WorkspaceChange::Open));
        let command = match change {
            WorkspaceChange::AddPane(pane) => {
                WorkspaceCommand::AddPane(self.content_of(&row.terms.folder, pane).await?)
            }
            WorkspaceChange::RemovePane(number) => WorkspaceCommand::RemovePane(number),
            WorkspaceChange::Arrange { first, columns } => WorkspaceCommand::Arrange { first, columns },
            WorkspaceChange::Open | WorkspaceChange::Close => WorkspaceCommand::Open(is_opening),
            WorkspaceChange::Remove => WorkspaceCommand::Remove,
        };
        let preliminary = origin.preliminary();
        let change = self.log.submit(origin, move |decision| {
            async move {
                let before = decision.need::<Workspace>(&id).await?;
                decision.change::<Workspace>(&id, command).await?;
                decision.end_terminals_left_by(&id, &before).await.map(|()| id)
            }
            .boxed()
        });
        let mut done = change.await?;
        let row = self.log.row::<Workspace>(&done.reply).await?;
        for pane in row.panes.iter().filter(|_| row.is_open) {
            if let Some(filled) = self.fill_pane((&preliminary, environment), &row, pane, is_opening).await? {
                done.position = filled.position;
            }
        }
        Ok(done)
    }

    async fn content_of(&self, folder: &Folder, pane: NewPane) -> Result<Content> {
        Ok(match pane {
            NewPane::Terminal(program) => {
                program.require_among(&self.settings.terminal_programs).map(|()| Content::Terminal { program })?
            }
            NewPane::Conversation(typed) => {
                Content::Conversation { conversation: self.conversation_rows(&typed).await?.conversation.id() }
            }
            NewPane::File(path) => Content::File { path: self.inside(folder, &path).await? },
        })
    }

    async fn inside(&self, folder: &Folder, path: &str) -> Result<String> {
        let found = resolve_inside(&*self.hosts.get(&folder.host), folder.path.as_ref(), Path::new(path)).await?;
        path_text(
            found.ok_or_else(|| {
                Problem::invalid(format!("{path} is outside {}", folder.path), "name a file inside it.")
            })?,
        )
    }

    pub async fn file_of_pane(&self, actor: &Actor, folder: &Folder, path: &str) -> Result<Opened> {
        actor.grant.require(Scope::Operate)?;
        let path = format!("{}/{}", folder.path, self.inside(folder, path).await?);
        self.open_file(actor, &Folder { host: folder.host.clone(), path }).await
    }

    /// Whether its Flight was deleted, or its worktree removed.
    async fn has_lost(&self, conversation: &ConversationId) -> Result<bool> {
        let Some(rows) = self.conversation(conversation.as_str()).await? else { return Ok(true) };
        Ok(rows
            .worktree
            .is_some_and(|it| it.round > 0 && (it.site().is_none() || it.is_being_removed()) && it.fault().is_none()))
    }

    /// Gives a pane a terminal if it needs one. One that has ended is replaced only on opening.
    async fn fill_pane(
        &self,
        (origin, environment): (&Origin, &Environment),
        row: &Shared<Workspace>,
        pane: &Pane,
        is_opening: bool,
    ) -> Result<Option<Done<()>>> {
        let program = match (&pane.content, &pane.terminal) {
            (Content::Conversation { conversation }, _) if self.has_lost(conversation).await? => Program::default(),
            (Content::Terminal { program }, None) => program.clone(),
            (Content::Terminal { program }, Some(id)) if is_opening => match self.log.row::<Terminal>(id).await? {
                last if last.has_ended || last.is_stopping => program.clone(),
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        let (terminal, terms) = self.prepare_terminal(row.terms.folder.clone(), &program, environment).await?;
        let (id, seen) = (row.id::<WorkspaceId>(), pane.clone());
        let fill = self.log.submit(origin.clone(), move |decision| {
            async move {
                let before = decision.need::<Workspace>(&id).await?;
                if !before.is_open || before.pane(seen.number) != Ok(&seen) {
                    return Ok(());
                }
                decision.open_terminal(&terminal, terms).await?;
                let pane = Pane { content: Content::Terminal { program }, terminal: Some(terminal), ..seen };
                decision.change::<Workspace>(&id, WorkspaceCommand::Fill(pane)).await?;
                decision.end_terminals_left_by(&id, &before).await
            }
            .boxed()
        });
        fill.await.map(Some)
    }
}

impl UnitOfWork {
    /// One whose pane has gone is removed. Those of a dormant workspace, and one that another has replaced, are stopped
    /// and keep their transcripts.
    async fn end_terminals_left_by(&mut self, id: &WorkspaceId, before: &Workspace) -> Result<()> {
        let now = self.need::<Workspace>(id).await?;
        let has = |terminal: &TerminalId| {
            !now.removed && now.panes.iter().any(|pane| pane.terminal.as_ref() == Some(terminal))
        };
        for (number, terminal) in before.panes.iter().filter_map(|pane| Some((pane.number, pane.terminal.clone()?))) {
            match has(&terminal) {
                false if !now.removed && now.pane(number).is_ok() => {
                    self.change::<Terminal>(&terminal, TerminalCommand::Stop).await?
                }
                false => self.change::<Terminal>(&terminal, TerminalCommand::Remove).await?,
                true if !now.is_open => self.change::<Terminal>(&terminal, TerminalCommand::Stop).await?,
                true => {}
            }
        }
        Ok(())
    }
}
