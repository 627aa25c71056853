//! Workspaces and terminals.

use async_graphql::{Context, Enum, ID, Object};
use base64::prelude::{BASE64_STANDARD, Engine};
use flightdeck_core::conversation::find_conversation;
use flightdeck_domain::workspace;
use flightdeck_domain::workspace::Content;
use flightdeck_projections::Shared;
use flightdeck_workspace::{
    Shown, file_of_pane, find_workspace, terminal, terminal_part, terminals, workspaces,
};

use crate::conversation::Conversation;
use crate::host::{Host, HostFile};
use crate::scalar::{BigInt, Time, int};
use crate::{Result, actor, app, reader};

#[derive(Default)]
pub struct WorkspaceQueries;

#[Object]
impl WorkspaceQueries {
    /// Those that have not been removed, oldest first.
    async fn workspaces(&self, context: &Context<'_>) -> Result<Vec<Workspace>> {
        Ok(workspaces(reader(context)?.log())
            .await?
            .into_iter()
            .map(Workspace)
            .collect())
    }

    /// A saved layout of panes.
    async fn workspace(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Its id or its name.")] id: ID,
    ) -> Result<Option<Workspace>> {
        Ok(find_workspace(reader(context)?.log(), &id)
            .await?
            .map(Workspace))
    }

    /// Those that have not been removed, oldest first.
    async fn terminals(&self, context: &Context<'_>) -> Result<Vec<Terminal>> {
        Ok(terminals(reader(context)?.log())
            .await?
            .into_iter()
            .map(Terminal)
            .collect())
    }

    /// A program in a pseudo-terminal.
    async fn terminal(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The terminal.")] id: ID,
    ) -> Result<Option<Terminal>> {
        Ok(terminal(reader(context)?.log(), &id).await?.map(Terminal))
    }
}

pub struct Workspace(pub Shared<workspace::Workspace>);

/// A project, a host and a saved layout of panes.
#[Object]
impl Workspace {
    /// The full id.
    async fn id(&self) -> ID {
        self.0.id()
    }

    /// Such as `W-7K2Q`.
    async fn short_id(&self) -> &str {
        self.0.terms.short_id.as_str()
    }

    /// For people.
    async fn name(&self) -> &str {
        self.0.terms.name.inline()
    }

    /// Its project.
    async fn project_id(&self) -> ID {
        (&self.0.terms.project).into()
    }

    /// Where its terminals run.
    async fn host(&self, context: &Context<'_>) -> Result<Host> {
        Host::of(context, &self.0.terms.folder.host).await
    }

    /// Where they start, and what its files are inside of.
    async fn folder(&self) -> &str {
        &self.0.terms.folder.path
    }

    /// False while it is dormant, when it runs nothing.
    async fn open(&self) -> bool {
        self.0.is_open
    }

    /// How many panes stand side by side.
    async fn columns(&self) -> i32 {
        int(self.0.columns)
    }

    /// Row by row.
    async fn panes(&self) -> Vec<Pane> {
        self.0
            .panes
            .iter()
            .map(|pane| Pane(self.0.clone(), pane.clone()))
            .collect()
    }

    /// One of them.
    async fn pane(&self, #[graphql(desc = "Its number.")] number: u32) -> Option<Pane> {
        self.0
            .pane(number)
            .ok()
            .map(|pane| Pane(self.0.clone(), pane.clone()))
    }
}

struct Pane(Shared<workspace::Workspace>, workspace::Pane);

/// One part of a workspace.
#[Object]
impl Pane {
    /// It names the pane within its workspace.
    async fn number(&self) -> i32 {
        int(self.1.number)
    }

    /// What it shows.
    async fn kind(&self) -> PaneKind {
        match self.1.content {
            Content::Terminal { .. } => PaneKind::Terminal,
            Content::Conversation { .. } => PaneKind::Conversation,
            Content::File { .. } => PaneKind::File,
        }
    }

    /// What a terminal pane starts. Null is a shell.
    async fn program(&self) -> Option<&str> {
        if let Content::Terminal { program } = &self.1.content {
            program.name.as_deref()
        } else {
            None
        }
    }

    /// The latest that ran in it.
    async fn terminal(&self, context: &Context<'_>) -> Result<Option<Terminal>> {
        let Some(id) = &self.1.terminal else {
            return Ok(None);
        };
        Ok(Some(Terminal(
            app(context).log().row::<workspace::Terminal>(id).await?,
        )))
    }

    /// That of a conversation pane.
    async fn conversation(&self, context: &Context<'_>) -> Result<Option<Conversation>> {
        let Content::Conversation { conversation } = &self.1.content else {
            return Ok(None);
        };
        Ok(find_conversation(app(context).log(), conversation.as_str())
            .await?
            .map(Into::into))
    }

    /// That of a file pane, from the workspace's folder.
    async fn path(&self) -> Option<&str> {
        if let Content::File { path } = &self.1.content {
            Some(path)
        } else {
            None
        }
    }

    /// That file, as it is now. It takes the `OPERATE` scope.
    async fn file(&self, context: &Context<'_>) -> Result<Option<HostFile>> {
        let Content::File { path } = &self.1.content else {
            return Ok(None);
        };
        Ok(Some(HostFile(
            file_of_pane(
                &app(context).core,
                actor(context)?,
                &self.0.terms.folder,
                path,
            )
            .await?,
        )))
    }
}

/// What a pane shows.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
enum PaneKind {
    /// A program.
    Terminal,
    /// An agent's transcript. If that loses its worktree, the pane is a terminal from the next change on.
    Conversation,
    /// A file, to be read.
    File,
}

pub struct Terminal(pub Shared<workspace::Terminal>);

impl Terminal {
    fn standing(&self) -> TerminalState {
        match (self.0.has_ended, self.0.has_started) {
            (true, _) => TerminalState::Ended,
            (_, true) => TerminalState::Running,
            _ => TerminalState::Starting,
        }
    }
}

/// A program in a pseudo-terminal. It outlives the server.
#[Object]
impl Terminal {
    /// The full id.
    async fn id(&self) -> ID {
        self.0.id()
    }

    /// Such as `S-7K2Q`.
    async fn short_id(&self) -> &str {
        self.0.terms.short_id.as_str()
    }

    /// Where it runs.
    async fn host(&self, context: &Context<'_>) -> Result<Host> {
        Host::of(context, &self.0.terms.folder.host).await
    }

    /// Where it started.
    async fn folder(&self) -> &str {
        &self.0.terms.folder.path
    }

    /// What it runs.
    async fn program(&self) -> &str {
        &self.0.terms.program
    }

    /// Where it stands.
    async fn state(&self) -> TerminalState {
        self.standing()
    }

    /// Null until it has ended, and if it was killed or lost.
    async fn exit_code(&self) -> Option<i32> {
        self.0.code
    }

    /// All of that in one line.
    async fn status_line(&self, context: &Context<'_>) -> Result<String> {
        let terms = &self.0.terms;
        let host = Host::of(context, &self.0.terms.folder.host).await?.0;
        let state = match (self.standing(), self.0.code) {
            (TerminalState::Starting, _) => "starting".into(),
            (TerminalState::Running, _) => "running".into(),
            (TerminalState::Ended, Some(code)) => format!("exited with {code}"),
            (TerminalState::Ended, None) => {
                if self.0.is_stopping { "killed" } else { "lost" }.into()
            }
        };
        Ok(format!(
            "{} · {state} · {}:{}",
            terms.program, host.name, terms.folder.path
        ))
    }

    /// Up to 1 MiB of what it has shown. It is empty at the end.
    async fn transcript(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The default is 0.")] offset: Option<BigInt>,
    ) -> Result<TerminalOutput> {
        Ok(TerminalOutput(
            terminal_part(
                &app(context).core,
                crate::actor(context)?,
                &self.0,
                offset.map_or(0, |it| it.0),
                1 << 20,
            )
            .await?,
        ))
    }

    /// When it was opened.
    async fn created_at(&self) -> Time {
        Time(self.0.created.at)
    }
}

/// Where a terminal stands.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
enum TerminalState {
    /// It has been asked for.
    Starting,
    /// It takes input.
    Running,
    /// Only its transcript is left.
    Ended,
}

pub struct TerminalOutput(pub Shown);

/// Bytes for a terminal emulator. A part may end within a character or an escape sequence.
#[Object]
impl TerminalOutput {
    /// The bytes.
    async fn base64(&self) -> String {
        BASE64_STANDARD.encode(&self.0.bytes)
    }

    /// Where the next part starts.
    async fn next_offset(&self) -> BigInt {
        BigInt(self.0.next_offset)
    }
}
