//! Opens conversations that belong to no attempt.

use std::path::Path;

use flightdeck_adapters::host::{Environment, FileKind};
use flightdeck_domain::agent::Capability;
use flightdeck_domain::conversation::{
    AgentPolicy, Conversation, ConversationCommand, ConversationConfig, Home, Lineage, Permissions,
    Workplace, check_message,
};
use flightdeck_domain::flight::Flight;
use flightdeck_domain::memory::brief::Brief;
use flightdeck_domain::token::Scope;
use flightdeck_domain::worktree::{Owner, Worktree};
use flightdeck_domain::{
    Code, ConversationId, FlightId, IssueId, Problem, Text, WorktreeId, boxed, flight,
};
use flightdeck_kernel::log::{Done, UnitOfWork};
use flightdeck_kernel::{Caller, Origin, Result, id};
use futures::FutureExt;
use serde::Serialize;

use super::query::{conversation_rows, name_of};
use super::queue::start_if_room;
use crate::flight::{LaunchOptions, flight_row, resolve_agents, resolve_base};
use crate::host::{Hosts, locate_project};
use crate::issue::link_conversation;
use crate::project::project_at;
use crate::text::{keep_message, title_from};
use crate::worktree::learn_copied_secrets;
use crate::{Core, Settings};

/// A conversation to open.
#[derive(Serialize)]
pub struct NewConversation {
    /// The first message.
    pub text: String,
    pub title: Option<String>,
    pub project_path: String,
    /// Whether it gets a worktree. Otherwise it works in `project_path` itself.
    pub worktree: bool,
    pub flight: Option<String>,
    /// A session that was begun in the agent's own CLI, to go on with.
    pub session: Option<String>,
    /// With one agent.
    #[serde(rename = "crew")] // It is part of stored digests of requests.
    pub launch_options: LaunchOptions,
}

fn unsupported(agent: &str, what: &str) -> Problem {
    Problem::new(
        Code::Unsupported,
        format!("`{agent}` cannot {what}"),
        "`flightdeck agent list` shows what each can do.",
    )
}

/// Also gives warnings, as a launch does.
#[boxed]
pub async fn start_conversation(
    core: &Core,
    caller: &Caller,
    new: NewConversation,
) -> Result<(Done<ConversationId>, Vec<String>)> {
    let origin = caller.origin(Scope::Operate, "startConversation", &new)?;
    if let Some(done) = core.log.previous_reply(&origin).await? {
        return Ok((done, Vec::new()));
    }
    open_conversation(core, origin, new, None).await
}

pub(crate) async fn open_conversation(
    core: &Core,
    origin: Origin,
    new: NewConversation,
    issue: Option<IssueId>,
) -> Result<(Done<ConversationId>, Vec<String>)> {
    check_message("message", &new.text)?;
    let project =
        locate_project(core, new.launch_options.host.as_deref(), &new.project_path).await?;
    learn_copied_secrets(core, &project).await;
    let title = new
        .title
        .as_deref()
        .map_or_else(|| Ok(title_from(&core.log, &new.text)), flight::title)?;
    let flight: Option<FlightId> = match &new.flight {
        Some(typed) => Some(flight_row(&core.log, typed).await?.id()),
        None => None,
    };
    let mut resolved = resolve_agents(core, &project, &new.launch_options, flight.as_ref()).await?;
    let seat = resolved
        .seats
        .pop()
        .ok_or_else(|| Problem::invalid("a conversation takes one agent", "name one."))?;
    if new.session.is_some() && !seat.agent.driver.can(Capability::Resume) {
        return Err(unsupported(&seat.agent.name, "take up a session"));
    }
    let lineage = new.session.as_deref().map(native_session).transpose()?;

    let id = id::fresh::<ConversationId>();
    let worktree = id::fresh::<WorktreeId>();
    let (base, workplace, vault_name) = if new.worktree {
        let base = resolve_base(
            &core.hosts,
            &project,
            Path::new(&new.project_path),
            &new.launch_options,
        )
        .await?;
        resolved.warnings.extend(base.warnings().await);
        (
            Some(base),
            Workplace::Worktree(worktree.clone()),
            worktree.as_str(),
        )
    } else {
        require_folder(&core.hosts, &seat.placement.host, &new.project_path).await?;
        (None, Workplace::Folder(new.project_path), id.as_str())
    };
    let recipe_lines = base
        .as_ref()
        .map(|base| base.recipe.lines())
        .unwrap_or_default();
    let typed = new
        .launch_options
        .agents
        .iter()
        .chain([&new.text, &recipe_lines])
        .map(String::as_str);
    core.environment_store
        .add(
            vault_name,
            &core
                .log
                .known
                .confide_from(new.launch_options.environment.clone(), typed),
        )
        .await?;
    let brief = if resolved.has_memory {
        core.features()?
            .recall(&project, &new.text, flight.as_ref())
            .await
            .brief
    } else {
        None
    };
    let settings = core.settings.clone();
    let text = core.texts.keep(new.text).await?;
    let open = core.log.submit(origin, move |unit| {
        async move {
            if let Some(flight) = &flight {
                unit.need::<Flight>(flight).await?.ensure_present()?;
            }
            let project = project_at(unit, project).await?;
            if let Some(base) = base {
                unit.open::<Worktree>(
                    &worktree,
                    flight.as_ref(),
                    base.plan(
                        &project,
                        &seat.placement,
                        Owner::Conversation {
                            conversation: id.clone(),
                        },
                    )?,
                )
                .await?;
            }
            let home = Home::Own {
                short_id: unit.short_id(&id).await?,
                title,
                workplace,
            };
            if let Some(issue) = issue {
                link_conversation(unit, &issue, id.clone()).await?;
            }
            let terms = ConversationConfig {
                lineage,
                ..seat.terms(home, project)
            };
            open_with_message(unit, &settings, &id, flight.as_ref(), terms, (brief, text))
                .await
                .map(|()| id)
        }
        .boxed()
    });
    Ok((open.await?, resolved.warnings))
}

/// Asks a read-only copy of a conversation's session, so that the conversation itself stays as it was.
#[boxed]
pub async fn ask_aside(
    core: &Core,
    caller: &Caller,
    typed: &str,
    text: String,
    environment: &Environment,
) -> Result<Done<ConversationId>> {
    let origin = caller.origin(Scope::Operate, "askAside", &(typed, &text))?;
    let rows = conversation_rows(&core.log, typed).await?;
    let of = &rows.conversation;
    let terms = &rows.conversation.terms;
    let name = name_of(&core.log, of).await?;
    if !terms.agent.driver.can(Capability::SideQuestions) {
        return Err(unsupported(&terms.agent.name, "take a side question"));
    }
    let not_now =
        |why, hint| Problem::new(Code::IllegalTransition, why, hint).prevents("ask", &name);
    let session = of.session.clone().ok_or_else(|| {
        not_now(
            "its agent has no session yet",
            "wait for its first turn to start.",
        )
    })?;

    let workplace = Workplace::Folder(
        rows.folder()
            .ok_or_else(|| not_now("its worktree is gone", "resume it first."))?
            .to_owned(),
    );

    let id = id::fresh::<ConversationId>();
    let title = title_from(&core.log, &text);
    let flight = of.flight.clone();
    let environment = &core.log.known.confide_from(environment.clone(), [&*text]);
    let text = keep_message(&core.texts, "question", text).await?;
    let inherited = core
        .environment_store
        .get(
            rows.worktree
                .as_ref()
                .map_or(&of.id, |worktree| &worktree.id),
        )
        .await?;
    core.environment_store
        .add(id.as_str(), &inherited.under(environment))
        .await?;
    let conduct = AgentPolicy {
        permissions: Permissions::Plan,
        ..terms.conduct.clone()
    };
    let settings = core.settings.clone();
    let mut terms = ConversationConfig {
        conduct,
        purpose: None,
        lineage: Some(Lineage::Aside {
            of: of.id(),
            session,
        }),
        ..terms.clone()
    };
    terms.mcp.clear();
    let open = core.log.submit(origin, move |unit| {
        async move {
            terms.home = Home::Own {
                short_id: unit.short_id(&id).await?,
                title,
                workplace,
            };
            open_with_message(unit, &settings, &id, flight.as_ref(), terms, (None, text))
                .await
                .map(|()| id)
        }
        .boxed()
    });
    open.await
}

#[boxed]
pub async fn require_folder(
    hosts: &Hosts,
    host: &flightdeck_domain::HostId,
    path: &str,
) -> Result<()> {
    let host = hosts.get(host);
    let found = match host.canonicalize(Path::new(path)).await? {
        Some(real) => host.stat(&real).await?,
        None => None,
    };
    if found.is_none_or(|info| info.kind != FileKind::Folder) {
        return Err(Problem::invalid(
            format!("{path} is not a folder"),
            "check the path, then try again.",
        ));
    }
    Ok(())
}

/// The id goes into a program's arguments.
fn native_session(session: &str) -> Result<Lineage> {
    let is_plain = session
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if !is_plain || session.starts_with('-') || !(1..=200).contains(&session.len()) {
        return Err(Problem::invalid(
            "that is not the id of a session",
            "`flightdeck session list` shows them.",
        ));
    }
    Ok(Lineage::Native {
        session: session.to_owned(),
    })
}

pub(super) async fn open_with_message(
    unit: &mut UnitOfWork,
    settings: &Settings,
    id: &ConversationId,
    flight: Option<&FlightId>,
    terms: ConversationConfig,
    (brief, text): (Option<Brief>, Text),
) -> Result<()> {
    unit.open::<Conversation>(id, flight, terms).await?;
    for command in brief
        .map(ConversationCommand::Brief)
        .into_iter()
        .chain([ConversationCommand::Queue(text)])
    {
        unit.change::<Conversation>(id, command).await?;
    }
    start_if_room(unit, settings, std::slice::from_ref(id)).await
}
