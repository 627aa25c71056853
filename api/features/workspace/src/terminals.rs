//! Opens, kills and removes terminals.

use flightdeck_adapters::host::Environment;
use flightdeck_core::Core;
use flightdeck_core::conversation::{conversation_rows, require_folder};
use flightdeck_core::host::host_row;
use flightdeck_core::project::check_path;
use flightdeck_domain::host::{Host, HostKind};
use flightdeck_domain::project::Folder;
use flightdeck_domain::token::Scope;
use flightdeck_domain::workspace::{Program, Terminal, TerminalCommand, TerminalTerms};
use flightdeck_domain::{Code, Problem, TerminalId, boxed};
use flightdeck_kernel::id::{full_id, not_found};
use flightdeck_kernel::log::{Done, Log, UnitOfWork};
use flightdeck_kernel::{Caller, Result, id};
use flightdeck_projections::{Shared, workspace};
use futures::FutureExt;
use serde::Serialize;

const MOST_TERMINALS: usize = 500;
const SHELLS: [&str; 2] = ["bash", "sh"];

/// Where a terminal or a workspace is to be.
#[derive(Default, Serialize)]
pub struct LocationInput {
    pub host: Option<String>,
    pub folder: Option<String>,
    /// An attempt or a conversation, whose host and folder it takes.
    pub beside: Option<String>,
}

/// Oldest first. One that has ended stays until it is removed.
#[boxed]
pub async fn terminals(log: &Log) -> Result<Vec<Shared<Terminal>>> {
    let all = workspace::present::<Terminal>(&mut *log.read().await?).await?;
    Ok(all.into_iter().filter(|row| !row.removed).collect())
}

#[boxed]
pub async fn terminal(log: &Log, typed: &str) -> Result<Option<Shared<Terminal>>> {
    let Some(id) = full_id::<TerminalId>(log, typed).await? else {
        return Ok(None);
    };
    log.view(id.as_str()).await
}

pub async fn terminal_row(log: &Log, typed: &str) -> Result<Shared<Terminal>> {
    terminal(log, typed)
        .await?
        .ok_or_else(|| not_found("terminal", typed, "`flightdeck terminal list` shows them."))
}

/// With no folder it is the project's, or on another host a worker's first root or an SSH user's home.
pub(crate) async fn find_whereabouts(
    core: &Core,
    at: LocationInput,
    project: Option<&Folder>,
) -> Result<Folder> {
    if let Some(typed) = &at.beside {
        let rows = conversation_rows(&core.log, typed).await?;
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
        Some(name) => host_row(core, name).await?,
        None => {
            core.log
                .row::<Host>(project.map_or(core.hosts.here(), |project| &project.host))
                .await?
        }
    };
    let facts = host.require_usable()?;
    let home = facts
        .folder
        .rsplit_once("/.flightdeck/")
        .map(|(home, _)| home.to_owned());
    let own = project
        .filter(|project| project.host == host.id())
        .map(|project| project.path.clone());
    let path = at.folder.or(own).or(facts.roots.first().cloned()).or(home);
    let path =
        path.ok_or_else(|| Problem::invalid("no folder is named", "give one on that host."))?;
    check_path("folder", &path)?;
    require_folder(&core.hosts, &host.id(), &path)
        .await
        .map(|()| Folder {
            host: host.id(),
            path,
        })
}

pub(crate) async fn prepare_terminal(
    core: &Core,
    folder: Folder,
    program: &Program,
    callers: &Environment,
) -> Result<(TerminalId, TerminalTerms)> {
    let allowed = &core.settings.terminal_programs;
    program.require_among(allowed)?;
    let machine = core.hosts.get(&folder.host);
    let mut found = None;
    let shells = SHELLS
        .iter()
        .map(|shell| shell.to_string())
        .filter(|shell| allowed.contains(shell));
    for name in program
        .name
        .clone()
        .map_or(shells.collect(), |name| vec![name])
    {
        if found.is_none()
            && machine
                .find_program(&name, &machine.environment_for(callers))
                .await?
                .is_some()
        {
            found = Some(name);
        }
    }
    let name = found.ok_or_else(|| {
        let message = format!(
            "{} is not installed there",
            program.name.as_deref().unwrap_or("an allowed shell")
        );
        Problem::new(
            Code::NotInstalled,
            message,
            "install it, or name another program.",
        )
    })?;
    let is_ssh = core.log.row::<Host>(&folder.host).await?.kind == HostKind::Ssh;
    let id = id::fresh::<TerminalId>();
    let carrier = if is_ssh {
        core.hosts.here()
    } else {
        &folder.host
    }
    .clone();
    core.environment_store.add(id.as_str(), callers).await?;
    Ok((
        id,
        TerminalTerms {
            short_id: "".into(),
            folder,
            carrier,
            program: name,
            args: program.args.clone(),
        },
    ))
}

#[boxed]
pub async fn open_terminal(
    core: &Core,
    caller: &Caller,
    at: LocationInput,
    program: Program,
    environment: &Environment,
) -> Result<Done<TerminalId>> {
    let origin = caller.origin(Scope::Operate, "openTerminal", &(&at, &program))?;
    if let Some(done) = core.log.previous_reply(&origin).await? {
        return Ok(done);
    }
    let (id, terms) = prepare_terminal(
        core,
        find_whereabouts(core, at, None).await?,
        &program,
        environment,
    )
    .await?;
    core.log
        .submit(origin, move |unit| {
            async move { record_terminal(unit, &id, terms).await.map(|()| id) }.boxed()
        })
        .await
}

/// With `removes`, its transcript goes too.
#[boxed]
pub async fn kill_terminal(
    log: &Log,
    caller: &Caller,
    typed: &str,
    removes: bool,
) -> Result<Done<TerminalId>> {
    let origin = caller.origin(Scope::Operate, "killTerminal", &(typed, removes))?;
    let id = terminal_row(log, typed).await?.id();
    let command = if removes {
        TerminalCommand::Remove
    } else {
        TerminalCommand::Stop
    };
    log.submit(origin, move |unit| {
        async move { unit.change::<Terminal>(&id, command).await.map(|()| id) }.boxed()
    })
    .await
}

pub(crate) async fn record_terminal(
    unit: &mut UnitOfWork,
    id: &TerminalId,
    terms: TerminalTerms,
) -> Result<()> {
    if workspace::present::<Terminal>(unit.connection().await?)
        .await?
        .len()
        >= MOST_TERMINALS
    {
        let message = format!("there are {MOST_TERMINALS} terminals already");
        return Err(Problem::invalid(
            message,
            "`flightdeck terminal remove` takes one away.",
        ));
    }
    let short_id = unit.short_id(id).await?;
    unit.open::<Terminal>(id, None, TerminalTerms { short_id, ..terms })
        .await
}
