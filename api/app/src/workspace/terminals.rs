//! Opens, kills and removes terminals.

use flightdeck_adapters::host::Environment;
use flightdeck_domain::host::{Host, HostKind};
use flightdeck_domain::project::Folder;
use flightdeck_domain::token::Scope;
use flightdeck_domain::workspace::{Program, Terminal, TerminalCommand, TerminalTerms};
use flightdeck_domain::{Code, Problem, TerminalId};
use flightdeck_projections::{Shared, workspace};
use futures::FutureExt;
use serde::Serialize;

use crate::id::{self, not_found};
use crate::log::{Done, UnitOfWork};
use crate::project::check_path;
use crate::{App, Caller, Result};

const MOST_TERMINALS: usize = 500;
const SHELLS: [&str; 2] = ["bash", "sh"];

/// Where a terminal or a workspace is to be.
#[derive(Default, Serialize)]
pub struct Whereabouts {
    pub host: Option<String>,
    pub folder: Option<String>,
    /// An attempt or a conversation, whose host and folder it takes.
    pub beside: Option<String>,
}

impl App {
    /// Oldest first. One that has ended stays until it is removed.
    pub async fn terminals(&self) -> Result<Vec<Shared<Terminal>>> {
        let all = workspace::present::<Terminal>(&mut *self.log.read().await?).await?;
        Ok(all.into_iter().filter(|row| !row.removed).collect())
    }

    pub async fn terminal(&self, typed: &str) -> Result<Option<Shared<Terminal>>> {
        let Some(id) = self.full_id::<TerminalId>(typed).await? else { return Ok(None) };
        self.log.view(id.as_str()).await
    }

    pub async fn terminal_row(&self, typed: &str) -> Result<Shared<Terminal>> {
        self.terminal(typed)
            .await?
            .ok_or_else(|| not_found("terminal", typed, "`flightdeck terminal list` shows them."))
    }

    /// With no folder it is the project's, or on another host a worker's first root or an SSH user's home.
    pub(super) async fn find_whereabouts(&self, at: Whereabouts, project: Option<&Folder>) -> Result<Folder> {
        if let Some(typed) = &at.beside {
            let rows = self.conversation_rows(typed).await?;
            let gone = || {
                Problem::new(
                    Code::WorktreeLost,
                    format!("{typed} has no folder now"),
                    "`flightdeck restore` writes its work to one.",
                )
            };
            return Ok(Folder {
                host: rows.conversation.terms.host.clone(),
                path: rows.folder().ok_or_else(gone)?.into(),
            });
        }
        let host = match &at.host {
            Some(name) => self.host_row(name).await?,
            None => self.log.row::<Host>(project.map_or(self.this_host(), |project| &project.host)).await?,
        };
        let facts = host.require_usable()?;
        let home = facts.folder.rsplit_once("/.flightdeck/").map(|(home, _)| home.to_owned());
        let own = project.filter(|project| project.host == host.id()).map(|project| project.path.clone());
        let path = at.folder.or(own).or(facts.roots.first().cloned()).or(home);
        let path = path.ok_or_else(|| Problem::invalid("no folder is named", "give one on that host."))?;
        check_path("folder", &path)?;
        self.require_folder(&host.id(), &path).await.map(|()| Folder { host: host.id(), path })
    }

    pub(super) async fn prepare_terminal(
        &self,
        folder: Folder,
        program: &Program,
        callers: &Environment,
    ) -> Result<(TerminalId, TerminalTerms)> {
        let allowed = &self.settings.terminal_programs;
        program.require_among(allowed)?;
        let (machine, mut found) = (self.hosts.get(&folder.host), None);
        let shells = SHELLS.iter().map(|shell| shell.to_string()).filter(|shell| allowed.contains(shell));
        for name in program.name.clone().map_or(shells.collect(), |name| vec![name]) {
            if found.is_none() && machine.find_program(&name, &machine.environment_for(callers)).await?.is_some() {
                found = Some(name);
            }
        }
        let name = found.ok_or_else(|| {
            let message = format!("{} is not installed there", program.name.as_deref().unwrap_or("an allowed shell"));
            Problem::new(Code::NotInstalled, message, "install it, or name another program.")
        })?;
        let is_ssh = self.log.row::<Host>(&folder.host).await?.kind == HostKind::Ssh;
        let (id, carrier) = (id::fresh::<TerminalId>(), if is_ssh { self.this_host() } else { &folder.host }.clone());
        self.environment_store.add(id.as_str(), callers).await?;
        Ok((id, TerminalTerms { short_id: "".into(), folder, carrier, program: name, args: program.args.clone() }))
    }

    pub async fn open_terminal(
        &self,
        caller: &Caller,
        at: Whereabouts,
        program: Program,
        environment: &Environment,
    ) -> Result<Done<TerminalId>> {
        let origin = caller.origin(Scope::Operate, "openTerminal", &(&at, &program))?;
        if let Some(done) = self.log.recall(&origin).await? {
            return Ok(done);
        }
        let (id, terms) = self.prepare_terminal(self.find_whereabouts(at, None).await?, &program, environment).await?;
        self.log
            .submit(origin, move |decision| {
                async move { decision.open_terminal(&id, terms).await.map(|()| id) }.boxed()
            })
            .await
    }

    /// With `removes`, its transcript goes too.
    pub async fn kill_terminal(&self, caller: &Caller, typed: &str, removes: bool) -> Result<Done<TerminalId>> {
        let origin = caller.origin(Scope::Operate, "killTerminal", &(typed, removes))?;
        let (id, command) = (
            self.terminal_row(typed).await?.id(),
            if removes { TerminalCommand::Remove } else { TerminalCommand::Stop },
        );
        self.log
            .submit(origin, move |decision| {
                async move { decision.change::<Terminal>(&id, command).await.map(|()| id) }.boxed()
            })
            .await
    }
}

impl UnitOfWork {
    pub(super) async fn open_terminal(&mut self, id: &TerminalId, terms: TerminalTerms) -> Result<()> {
        if workspace::present::<Terminal>(self.connection().await?).await?.len() >= MOST_TERMINALS {
            let message = format!("there are {MOST_TERMINALS} terminals already");
            return Err(Problem::invalid(message, "`flightdeck terminal remove` takes one away."));
        }
        let short_id = self.short_id(id).await?;
        self.open::<Terminal>(id, None, TerminalTerms { short_id, ..terms }).await
    }
}
