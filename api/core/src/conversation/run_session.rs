//! What attending a run takes, whether a process or the built-in loop is behind it.

use std::sync::Arc;

use flightdeck_adapters::agent::{Start, UsersSettings};
use flightdeck_adapters::host::{Contact, Environment, Host};
use flightdeck_adapters::mcp::{McpServer, OwnServer};
use flightdeck_adapters::place::Place;
use flightdeck_domain::agent::DriverChoice;
use flightdeck_domain::conversation::{
    Conversation, ConversationCommand, Cursor, Home, Lineage, Outcome, Output, Permissions,
    Purpose, Run, Workplace,
};
use flightdeck_domain::memory::curator::Curator;
use flightdeck_domain::project::Project;
use flightdeck_domain::token::{Token, TokenCommand};
use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{ConversationId, Text, boxed};
use flightdeck_kernel::log::Watch;
use flightdeck_kernel::{Origin, Result};
use flightdeck_projections::Shared;
use futures::FutureExt;

use super::brief::brief_of;
use super::converse;
use crate::Core;
use crate::agent::with_variables;
use crate::mcp::granted_mcp;
use crate::project::repo_at;
use crate::text::whole_text;
use crate::worktree::{before_turn, briefing, place_in, place_of, save_folder};

/// A conversation and its run, as last read.
pub(super) struct RunSession<'a> {
    pub core: &'a Core,
    pub host: Arc<dyn Host>,
    pub row: Shared<Conversation>,
    pub run: Run,
    watch: Watch,
}

impl<'a> RunSession<'a> {
    /// `watch` was taken before `row` was read.
    pub fn new(core: &'a Core, row: Shared<Conversation>, run: Run, watch: Watch) -> Self {
        Self {
            core,
            host: core.hosts.get(&row.terms.host),
            row,
            run,
            watch,
        }
    }

    pub fn id(&self) -> ConversationId {
        self.row.id()
    }

    /// Returns once the conversation may have changed since it was last read. Dropping the future loses nothing.
    #[boxed]
    pub async fn changed(&mut self) {
        self.watch.until_change_in(&[&self.row.id]).await;
    }

    /// Reads the conversation again. False when this run is no longer its run.
    pub async fn refresh(&mut self) -> Result<bool> {
        self.watch = self.core.log.watch();
        self.row = self.core.log.row::<Conversation>(&self.id()).await?;
        let Some(run) = self.row.run.as_ref().filter(|run| run.id == self.run.id) else {
            return Ok(false);
        };
        self.run = run.clone();
        Ok(true)
    }

    pub async fn submit(&self, commands: Vec<ConversationCommand>) -> Result<()> {
        if commands
            .iter()
            .any(|command| matches!(command, ConversationCommand::HandOver))
        {
            match self.worktree().await? {
                Some(worktree) => before_turn(self.core, &worktree).boxed().await?,
                None => save_folder(self.core, &self.row).boxed().await?,
            }
        }
        let id = self.id();
        let submitted = self
            .core
            .log
            .submit(Origin::following(self.row.updated), move |unit| {
                async move {
                    for command in commands {
                        converse(unit, &id, command).await?;
                    }
                    Ok(())
                }
                .boxed()
            });
        submitted.await.map(drop)
    }

    /// `outcome` is that of the turn that the run was working on, if any.
    pub async fn end(&self, outcome: Outcome) -> Result<()> {
        let id = self.id();
        let token = self.run.token.clone();
        let end = self
            .core
            .log
            .submit(Origin::following(self.row.updated), move |unit| {
                async move {
                    converse(unit, &id, ConversationCommand::EndRun(outcome)).await?;
                    unit.change::<Token>(&token, TokenCommand::Revoke).await
                }
                .boxed()
            });
        end.await?;
        self.core.live.show(&self.id(), String::new());
        Ok(self.host.runs().discard(&self.run.id).await?)
    }

    /// What the run is started with. It looks up secrets, so it can fail for want of one.
    pub async fn start(&self) -> Result<Start> {
        let core = self.core;
        let terms = &self.row.terms;
        let confided = self.callers().await?;
        let (program, args): (_, &[Text]) = match &terms.agent.driver {
            DriverChoice::Command { line } => {
                (confided.reveal(&whole_text(&core.texts, line).await?), &[])
            }
            DriverChoice::ClaudeCode { program }
            | DriverChoice::Codex { program }
            | DriverChoice::Antigravity { program } => (program.clone(), &[]),
            DriverChoice::Acp { program, args, .. } => (program.clone(), args),
            DriverChoice::Api(_) => (String::new(), &[]),
        };
        let Place {
            path: folder,
            environment: callers,
            guard,
        } = self.place().boxed().await?;
        let brief = brief_of(&core.log, &self.row)
            .await?
            .map(|brief| brief.text.inline().to_owned());
        let contact = self.host.contact().await?;
        let mut environment = self.agents_environment(&callers, &contact).await?;
        // A command has no system prompt, and its stdin is the turn's text alone.
        if let DriverChoice::Command { .. } = terms.agent.driver {
            environment = environment.with("FLIGHTDECK_MEMORY", brief.clone().unwrap_or_default());
        }
        let profiles = match &terms.conduct.instructions {
            Some(instructions) => Some(whole_text(&core.texts, instructions).await?),
            None => None,
        };
        let conduct = self.row.conduct_of_run();
        let worktrees = self
            .worktree()
            .await?
            .filter(|_| !conduct.is_read_only())
            .and_then(|row| briefing(&row));
        let instructions = [worktrees, profiles, brief]
            .into_iter()
            .flatten()
            .reduce(|a, b| format!("{a}\n\n{b}"));
        let is_original = |session: &String| self.run.session.as_ref() == Some(session);
        let project = core.log.row::<Project>(&terms.project).await?.home();
        let mut checkout = repo_at(
            &core.hosts,
            &project.host,
            project.path.as_ref(),
            &Environment::default(),
        );
        if let Some(worktree) = self.worktree().await? {
            checkout = checkout.launched_from(worktree.plan.source.clone().into());
        }
        let users =
            UsersSettings::read(&*self.host, &terms.agent.driver, &environment, &checkout).await?;
        let is_sandboxed = conduct.permissions == Permissions::Sandbox;
        let start = Start {
            program,
            args: args
                .iter()
                .map(|arg| confided.reveal(arg.inline()))
                .collect(),
            git_folders: flightdeck_adapters::git::git_folders(&*self.host, &folder).await,
            model: self.run.settings.model.clone(),
            conduct,
            instructions: instructions.map(|text| confided.reveal(&text)),
            session: self.run.session.clone(),
            fork: matches!(&terms.lineage, Some(Lineage::Aside { session, .. }) if is_original(session)),
            mcp: self.mcp(&callers, &users).await?,
            users,
            own_server: (terms.purpose != Some(Purpose::Study)).then(|| OwnServer {
                // The built-in loop runs in the server, wherever its tools do.
                url: if let DriverChoice::Api(_) = terms.agent.driver {
                    core.settings.url.clone()
                } else {
                    contact.url
                },
                token: core.keys.secret_of(&self.run.id),
                program: contact.program,
            }),
            folder,
            environment,
            guard,
        };
        if is_sandboxed {
            self.sandboxed(start).boxed().await
        } else {
            Ok(start)
        }
    }

    /// Says in the transcript which servers a new run goes without.
    async fn mcp(&self, callers: &Environment, users: &UsersSettings) -> Result<Vec<McpServer>> {
        let (servers, mut notices) = granted_mcp(
            self.core,
            &self.row.terms,
            &self.row.conduct_of_run(),
            callers,
        )
        .await?;
        if users.has_managed_mcp {
            notices.push("Claude Code takes only the MCP servers of your company's managed-mcp.json, so it has none from Flightdeck.".into());
        }
        if !notices.is_empty()
            && self.run.cursor == Cursor::default()
            && self.run.unsent().next().is_none()
        {
            let notice = |text| {
                ConversationCommand::Record(Output::Notice {
                    text: Text::short(text),
                })
            };
            self.submit(notices.into_iter().map(notice).collect())
                .await?;
        }
        Ok(servers)
    }

    async fn worktree(&self) -> Result<Option<Shared<Worktree>>> {
        let Some(id) = self.row.terms.worktree() else {
            return Ok(None);
        };
        self.core.log.row::<Worktree>(id).await.map(Some)
    }

    async fn place(&self) -> Result<Place> {
        let core = self.core;
        let terms = &self.row.terms;
        Ok(match &terms.home {
            Home::Own {
                workplace: Workplace::Folder(folder),
                ..
            } => {
                let environment = self
                    .host
                    .environment_for(&core.environment_store.get(&self.holder()).await?);
                place_in(core, &terms.host, folder.as_ref(), environment).await?
            }
            Home::Attempt { worktree, .. }
            | Home::Own {
                workplace: Workplace::Worktree(worktree),
                ..
            } => place_of(core, &core.log.row::<Worktree>(worktree).await?).await?,
        })
    }

    /// Where references to secrets are looked up. That is on the server, whichever host the run is on.
    pub async fn keyring(&self) -> Result<Environment> {
        Ok(self
            .core
            .hosts
            .machine
            .environment_for(&self.callers().await?))
    }

    /// The environment that it was given, with the secrets that its texts have masks for.
    pub async fn callers(&self) -> Result<Environment> {
        Ok(self.core.environment_store.get(&self.holder()).await?)
    }

    pub fn holder(&self) -> String {
        match self.row.terms.worktree() {
            Some(worktree) => worktree.to_string(),
            None if self.row.terms.purpose == Some(Purpose::Study) => Curator::id().to_string(),
            None => self.row.id.clone(),
        }
    }

    async fn agents_environment(
        &self,
        callers: &Environment,
        contact: &Contact,
    ) -> Result<Environment> {
        let core = self.core;
        let agent = &self.row.terms.agent;
        let mut inherited = core.features()?.without_forge_secrets(callers).await?;
        // Claude Code would spend an exported key in place of the subscription, and not say so.
        if agent.subscription && matches!(agent.driver, DriverChoice::ClaudeCode { .. }) {
            inherited = inherited.without("ANTHROPIC_API_KEY");
        }
        let environment = with_variables(
            inherited,
            &self.keyring().await?.under(callers),
            &agent.variables,
        )
        .await?;
        let environment = environment.with("FLIGHTDECK_URL", &contact.url);
        let environment = environment.with("FLIGHTDECK_PROGRAM", &contact.program);
        Ok(environment.with("FLIGHTDECK_TOKEN", core.keys.secret_of(&self.run.id)))
    }
}
