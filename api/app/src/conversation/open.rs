//! Opens conversations that belong to no attempt.

use std::path::Path;

use flightdeck_adapters::host::{Environment, FileKind};
use flightdeck_domain::agent::Capability;
use flightdeck_domain::conversation::{
    AgentPolicy, Conversation, ConversationCommand, ConversationConfig, Home, Lineage, Permissions, Workplace,
    check_message,
};
use flightdeck_domain::flight::{self, Flight};
use flightdeck_domain::memory::brief::Brief;
use flightdeck_domain::token::Scope;
use flightdeck_domain::worktree::{Owner, Worktree};
use flightdeck_domain::{Code, ConversationId, FlightId, IssueId, Problem, Text, WorktreeId};
use futures::FutureExt;
use serde::Serialize;

use crate::caller::Origin;
use crate::flight::LaunchOptions;
use crate::log::{Done, UnitOfWork};
use crate::{App, Caller, Result, Settings, id};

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
    pub crew: LaunchOptions,
}

fn unsupported(agent: &str, what: &str) -> Problem {
    Problem::new(
        Code::Unsupported,
        format!("`{agent}` cannot {what}"),
        "`flightdeck agent list` shows what each can do.",
    )
}

impl App {
    /// Also gives warnings, as a launch does.
    pub async fn start_conversation(
        &self,
        caller: &Caller,
        new: NewConversation,
    ) -> Result<(Done<ConversationId>, Vec<String>)> {
        let origin = caller.origin(Scope::Operate, "startConversation", &new)?;
        if let Some(done) = self.log.recall(&origin).await? {
            return Ok((done, Vec::new()));
        }
        self.open_conversation(origin, new, None).await
    }

    pub(crate) async fn open_conversation(
        &self,
        origin: Origin,
        new: NewConversation,
        issue: Option<IssueId>,
    ) -> Result<(Done<ConversationId>, Vec<String>)> {
        check_message("message", &new.text)?;
        let project = self.locate_project(new.crew.host.as_deref(), &new.project_path).await?;
        self.learn_copied_secrets(&project).await;
        let title = new.title.as_deref().map_or_else(|| Ok(self.title_from(&new.text)), flight::title)?;
        let flight: Option<FlightId> = match &new.flight {
            Some(typed) => Some(self.flight_row(typed).await?.id()),
            None => None,
        };
        let mut resolved = self.resolve_agents(&project, &new.crew, flight.as_ref()).await?;
        let seat =
            resolved.seats.pop().ok_or_else(|| Problem::invalid("a conversation takes one agent", "name one."))?;
        if new.session.is_some() && !seat.agent.driver.can(Capability::Resume) {
            return Err(unsupported(&seat.agent.name, "take up a session"));
        }
        let lineage = new.session.as_deref().map(native_session).transpose()?;

        let (id, worktree) = (id::fresh::<ConversationId>(), id::fresh::<WorktreeId>());
        let (base, workplace, vault_name) = if new.worktree {
            let base = self.base(&project, Path::new(&new.project_path), &new.crew).await?;
            resolved.warnings.extend(base.warnings().await);
            (Some(base), Workplace::Worktree(worktree.clone()), worktree.as_str())
        } else {
            self.require_folder(&seat.placement.host, &new.project_path).await?;
            (None, Workplace::Folder(new.project_path), id.as_str())
        };
        let recipe_lines = base.as_ref().map(|base| base.recipe.lines()).unwrap_or_default();
        let typed = new.crew.agents.iter().chain([&new.text, &recipe_lines]).map(String::as_str);
        self.environment_store
            .add(vault_name, &self.log.known.confide_from(new.crew.environment.clone(), typed))
            .await?;
        let brief =
            if resolved.has_memory { self.recall(&project, &new.text, flight.as_ref()).await.brief } else { None };
        let (app, text) = (self.clone(), self.texts.keep(new.text).await?);
        let open = self.log.submit(origin, move |decision| {
            async move {
                if let Some(flight) = &flight {
                    decision.need::<Flight>(flight).await?.ensure_present()?;
                }
                let project = decision.project_at(project).await?;
                if let Some(base) = base {
                    decision
                        .open::<Worktree>(
                            &worktree,
                            flight.as_ref(),
                            base.plan(&project, &seat.placement, Owner::Conversation { conversation: id.clone() })?,
                        )
                        .await?;
                }
                let home = Home::Own { short_id: decision.short_id(&id).await?, title, workplace };
                if let Some(issue) = issue {
                    decision.converse_from(&issue, id.clone()).await?;
                }
                let terms = ConversationConfig { lineage, ..seat.terms(home, project) };
                decision.open_with_message(&app.settings, &id, flight.as_ref(), terms, (brief, text)).await.map(|()| id)
            }
            .boxed()
        });
        Ok((open.await?, resolved.warnings))
    }

    /// Asks a read-only copy of a conversation's session, so that the conversation itself stays as it was.
    pub async fn ask_aside(
        &self,
        caller: &Caller,
        typed: &str,
        text: String,
        environment: &Environment,
    ) -> Result<Done<ConversationId>> {
        let origin = caller.origin(Scope::Operate, "askAside", &(typed, &text))?;
        let rows = self.conversation_rows(typed).await?;
        let (of, terms) = (&rows.conversation, &rows.conversation.terms);
        let name = self.name_of(of).await?;
        if !terms.agent.driver.can(Capability::SideQuestions) {
            return Err(unsupported(&terms.agent.name, "take a side question"));
        }
        let not_now = |why, hint| Problem::new(Code::IllegalTransition, why, hint).prevents("ask", &name);
        let session = of
            .session
            .clone()
            .ok_or_else(|| not_now("its agent has no session yet", "wait for its first turn to start."))?;

        let workplace = Workplace::Folder(
            rows.folder().ok_or_else(|| not_now("its worktree is gone", "resume it first."))?.to_owned(),
        );

        let (id, title, flight) = (id::fresh::<ConversationId>(), self.title_from(&text), of.flight.clone());
        let environment = &self.log.known.confide_from(environment.clone(), [&*text]);
        let text = self.message("question", text).await?;
        let inherited =
            self.environment_store.get(rows.worktree.as_ref().map_or(&of.id, |worktree| &worktree.id)).await?;
        self.environment_store.add(id.as_str(), &inherited.under(environment)).await?;
        let conduct = AgentPolicy { permissions: Permissions::Plan, ..terms.conduct.clone() };
        let (app, mut terms) = (
            self.clone(),
            ConversationConfig {
                conduct,
                purpose: None,
                lineage: Some(Lineage::Aside { of: of.id(), session }),
                ..terms.clone()
            },
        );
        terms.mcp.clear();
        let open = self.log.submit(origin, move |decision| {
            async move {
                terms.home = Home::Own { short_id: decision.short_id(&id).await?, title, workplace };
                decision.open_with_message(&app.settings, &id, flight.as_ref(), terms, (None, text)).await.map(|()| id)
            }
            .boxed()
        });
        open.await
    }

    pub(crate) async fn require_folder(&self, host: &flightdeck_domain::HostId, path: &str) -> Result<()> {
        let host = self.hosts.get(host);
        let found = match host.canonicalize(Path::new(path)).await? {
            Some(real) => host.stat(&real).await?,
            None => None,
        };
        if found.is_none_or(|info| info.kind != FileKind::Folder) {
            return Err(Problem::invalid(format!("{path} is not a folder"), "check the path, then try again."));
        }
        Ok(())
    }
}

/// The id goes into a program's arguments.
fn native_session(session: &str) -> Result<Lineage> {
    let is_plain = session.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if !is_plain || session.starts_with('-') || !(1..=200).contains(&session.len()) {
        return Err(Problem::invalid("that is not the id of a session", "`flightdeck session list` shows them."));
    }
    Ok(Lineage::Native { session: session.to_owned() })
}

impl UnitOfWork {
    pub(super) async fn open_with_message(
        &mut self,
        settings: &Settings,
        id: &ConversationId,
        flight: Option<&FlightId>,
        terms: ConversationConfig,
        (brief, text): (Option<Brief>, Text),
    ) -> Result<()> {
        self.open::<Conversation>(id, flight, terms).await?;
        for command in brief.map(ConversationCommand::Brief).into_iter().chain([ConversationCommand::Queue(text)]) {
            self.change::<Conversation>(id, command).await?;
        }
        self.start_if_room(settings, std::slice::from_ref(id)).await
    }
}
