//! Workspaces, and the terminals in and outside them.

mod attending;
mod screen;
pub mod sync;
mod terminals;

use std::path::Path;
use std::sync::Arc;

use flightdeck_adapters::host::{Environment, resolve_inside};
use flightdeck_core::Core;
use flightdeck_core::conversation::{conversation_rows, find_conversation};
use flightdeck_core::host::{Hosts, Opened, locate_project, open_file};
use flightdeck_core::project::{path_text, project_at};
use flightdeck_domain::project::Folder;
use flightdeck_domain::token::Scope;
use flightdeck_domain::workspace::{
    Content, Pane, Program, Terminal, TerminalCommand, Workspace, WorkspaceCommand, WorkspaceTerms,
};
use flightdeck_domain::{ConversationId, Problem, TerminalId, WorkspaceId, boxed, flight};
use flightdeck_kernel::id::{full_id, not_found};
use flightdeck_kernel::log::{Done, Log, UnitOfWork};
use flightdeck_kernel::reconcile::Reconcilers;
use flightdeck_kernel::{Actor, Caller, Origin, Result, id};
use flightdeck_projections::{Shared, workspace};
use futures::FutureExt;
use serde::Serialize;

use self::attending::Terminals;
use self::screen::TerminalInputs;
pub use self::screen::{Input, Shown, follow_terminal, terminal_part, type_into};
use self::sync::Rounds;
pub use self::terminals::{
    LocationInput, kill_terminal, open_terminal, terminal, terminal_row, terminals,
};
use self::terminals::{find_whereabouts, prepare_terminal, record_terminal};

/// What this feature works with: the core, and the way into each terminal.
#[derive(Clone)]
pub struct Context {
    pub core: Core,
    terminal_inputs: Arc<TerminalInputs>,
}

impl Context {
    pub fn new(core: Core) -> Self {
        Self {
            core,
            terminal_inputs: Arc::default(),
        }
    }
}

/// What a new pane is to show.
#[derive(Serialize)]
pub enum NewPane {
    Terminal(Program),
    /// A conversation, or the attempt that has it.
    Conversation(String),
    File(String),
}

/// What a person can do to a workspace.
#[derive(Serialize)]
pub enum WorkspaceChange {
    AddPane(NewPane),
    RemovePane(u32),
    Arrange {
        first: Vec<u32>,
        columns: Option<u32>,
    },
    Open,
    Close,
    Remove,
}

#[boxed]
pub async fn workspaces(log: &Log) -> Result<Vec<Shared<Workspace>>> {
    Ok(workspace::present(&mut *log.read().await?).await?)
}

/// By its id, or its name.
#[boxed]
pub async fn find_workspace(log: &Log, typed: &str) -> Result<Option<Shared<Workspace>>> {
    match full_id::<WorkspaceId>(log, typed).await? {
        Some(id) => log.view(id.as_str()).await,
        None => Ok(workspaces(log)
            .await?
            .into_iter()
            .rfind(|row| row.terms.name.inline() == typed)),
    }
}

/// It starts with one pane, for a shell.
#[boxed]
pub async fn create_workspace(
    core: &Core,
    caller: &Caller,
    name: &str,
    project: &str,
    at: LocationInput,
) -> Result<Done<WorkspaceId>> {
    let origin = caller.origin(Scope::Operate, "createWorkspace", &(name, project, &at))?;
    let name = flight::title(name)?;
    let home = locate_project(core, at.host.as_deref(), project).await?;
    let folder = find_whereabouts(core, at, Some(&home)).await?;
    let create = core.log.submit(origin, move |unit| {
        async move {
            let id = id::fresh::<WorkspaceId>();
            let short_id = unit.short_id(&id).await?;
            let project = project_at(unit, home).await?;
            unit.open::<Workspace>(
                &id,
                None,
                WorkspaceTerms {
                    short_id,
                    name,
                    project,
                    folder,
                },
            )
            .await?;
            let shell = Content::Terminal {
                program: Program::default(),
            };
            unit.change::<Workspace>(&id, WorkspaceCommand::AddPane(shell))
                .await
                .map(|()| id)
        }
        .boxed()
    });
    create.await
}

/// `environment` is for the terminals that this starts.
#[boxed]
pub async fn change_workspace(
    core: &Core,
    caller: &Caller,
    typed: &str,
    change: WorkspaceChange,
    environment: &Environment,
) -> Result<Done<WorkspaceId>> {
    let origin = caller.origin(Scope::Operate, "changeWorkspace", &(typed, &change))?;
    let row = find_workspace(&core.log, typed).await?.ok_or_else(|| {
        not_found(
            "workspace",
            typed,
            "`flightdeck workspace list` shows them.",
        )
    })?;
    let id = row.id::<WorkspaceId>();
    let is_opening = matches!(change, WorkspaceChange::Open);
    let command = match change {
        WorkspaceChange::AddPane(pane) => {
            WorkspaceCommand::AddPane(content_of(core, &row.terms.folder, pane).await?)
        }
        WorkspaceChange::RemovePane(number) => WorkspaceCommand::RemovePane(number),
        WorkspaceChange::Arrange { first, columns } => WorkspaceCommand::Arrange { first, columns },
        WorkspaceChange::Open | WorkspaceChange::Close => WorkspaceCommand::Open(is_opening),
        WorkspaceChange::Remove => WorkspaceCommand::Remove,
    };
    let preliminary = origin.preliminary();
    let change = core.log.submit(origin, move |unit| {
        async move {
            let before = unit.need::<Workspace>(&id).await?;
            unit.change::<Workspace>(&id, command).await?;
            end_terminals_left_by(unit, &id, &before).await.map(|()| id)
        }
        .boxed()
    });
    let mut done = change.await?;
    let row = core.log.row::<Workspace>(&done.reply).await?;
    for pane in row.panes.iter().filter(|_| row.is_open) {
        if let Some(filled) =
            fill_pane(core, (&preliminary, environment), &row, pane, is_opening).await?
        {
            done.position = filled.position;
        }
    }
    Ok(done)
}

async fn content_of(core: &Core, folder: &Folder, pane: NewPane) -> Result<Content> {
    Ok(match pane {
        NewPane::Terminal(program) => program
            .require_among(&core.settings.terminal_programs)
            .map(|()| Content::Terminal { program })?,
        NewPane::Conversation(typed) => Content::Conversation {
            conversation: conversation_rows(&core.log, &typed)
                .await?
                .conversation
                .id(),
        },
        NewPane::File(path) => Content::File {
            path: inside(&core.hosts, folder, &path).await?,
        },
    })
}

async fn inside(hosts: &Hosts, folder: &Folder, path: &str) -> Result<String> {
    let found = resolve_inside(
        &*hosts.get(&folder.host),
        folder.path.as_ref(),
        Path::new(path),
    )
    .await?;
    path_text(found.ok_or_else(|| {
        Problem::invalid(
            format!("{path} is outside {}", folder.path),
            "name a file inside it.",
        )
    })?)
}

#[boxed]
pub async fn file_of_pane(
    core: &Core,
    actor: &Actor,
    folder: &Folder,
    path: &str,
) -> Result<Opened> {
    actor.grant.require(Scope::Operate)?;
    let path = format!(
        "{}/{}",
        folder.path,
        inside(&core.hosts, folder, path).await?
    );
    open_file(
        core,
        actor,
        &Folder {
            host: folder.host.clone(),
            path,
        },
    )
    .await
}

/// Whether its Flight was deleted, or its worktree removed.
async fn has_lost(log: &Log, conversation: &ConversationId) -> Result<bool> {
    let Some(rows) = find_conversation(log, conversation.as_str()).await? else {
        return Ok(true);
    };
    Ok(rows.worktree.is_some_and(|it| {
        it.round > 0 && (it.site().is_none() || it.is_being_removed()) && it.fault().is_none()
    }))
}

/// Gives a pane a terminal if it needs one. One that has ended is replaced only on opening.
async fn fill_pane(
    core: &Core,
    (origin, environment): (&Origin, &Environment),
    row: &Shared<Workspace>,
    pane: &Pane,
    is_opening: bool,
) -> Result<Option<Done<()>>> {
    let program = match (&pane.content, &pane.terminal) {
        (Content::Conversation { conversation }, _)
            if has_lost(&core.log, conversation).await? =>
        {
            Program::default()
        }
        (Content::Terminal { program }, None) => program.clone(),
        (Content::Terminal { program }, Some(id)) if is_opening => {
            match core.log.row::<Terminal>(id).await? {
                last if last.has_ended || last.is_stopping => program.clone(),
                _ => return Ok(None),
            }
        }
        _ => return Ok(None),
    };
    let (terminal, terms) =
        prepare_terminal(core, row.terms.folder.clone(), &program, environment).await?;
    let id = row.id::<WorkspaceId>();
    let seen = pane.clone();
    let fill = core.log.submit(origin.clone(), move |unit| {
        async move {
            let before = unit.need::<Workspace>(&id).await?;
            if !before.is_open || before.pane(seen.number) != Ok(&seen) {
                return Ok(());
            }
            record_terminal(unit, &terminal, terms).await?;
            let pane = Pane {
                content: Content::Terminal { program },
                terminal: Some(terminal),
                ..seen
            };
            unit.change::<Workspace>(&id, WorkspaceCommand::Fill(pane))
                .await?;
            end_terminals_left_by(unit, &id, &before).await
        }
        .boxed()
    });
    fill.await.map(Some)
}

/// One whose pane has gone is removed. Those of a dormant workspace, and one that another has replaced, are stopped
/// and keep their transcripts.
async fn end_terminals_left_by(
    unit: &mut UnitOfWork,
    id: &WorkspaceId,
    before: &Workspace,
) -> Result<()> {
    let now = unit.need::<Workspace>(id).await?;
    let has = |terminal: &TerminalId| {
        !now.removed
            && now
                .panes
                .iter()
                .any(|pane| pane.terminal.as_ref() == Some(terminal))
    };
    for (number, terminal) in before
        .panes
        .iter()
        .filter_map(|pane| Some((pane.number, pane.terminal.clone()?)))
    {
        match has(&terminal) {
            false if !now.removed && now.pane(number).is_ok() => {
                unit.change::<Terminal>(&terminal, TerminalCommand::Stop)
                    .await?
            }
            false => {
                unit.change::<Terminal>(&terminal, TerminalCommand::Remove)
                    .await?
            }
            true if !now.is_open => {
                unit.change::<Terminal>(&terminal, TerminalCommand::Stop)
                    .await?
            }
            true => {}
        }
    }
    Ok(())
}

pub fn start_reconcilers(all: &Reconcilers, context: &Context) {
    all.spawn(&context.core, Terminals);
    all.spawn(&context.core, Rounds);
}
