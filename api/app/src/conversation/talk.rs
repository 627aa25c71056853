//! What can be done to any conversation, an attempt's or one on its own.

use flightdeck_adapters::host::Environment;
use flightdeck_domain::agent::{AgentChoice, check_model};
use flightdeck_domain::attempt::Action;
use flightdeck_domain::conversation::{
    Conversation, ConversationCommand, Home, Outcome, Output, Permissions, Purpose, RunSettings,
};
use flightdeck_domain::token::{Grant, Scope};
use flightdeck_domain::worktree::{Worktree, WorktreeCommand};
use flightdeck_domain::{Code, ConversationId, Problem};
use flightdeck_projections::conversation::ConversationRows;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::caller::Origin;
use crate::log::{Done, UnitOfWork};
use crate::worktree::LandingInput;
use crate::{App, Caller, Result};

/// The conversation, the turn that takes the message, and whether that is the one which was already running.
pub type Said = (ConversationId, u32, bool);

/// What is left out stays as it is.
#[derive(Serialize)]
pub struct SettingsChange {
    pub model: Option<String>,
    pub permissions: Option<Permissions>,
}

/// Its turns come from its role's queue alone, so that each answer reaches the right caller.
fn refuse_for_a_role(rows: &ConversationRows, hint: &str) -> Result<()> {
    match rows.conversation.terms.purpose {
        Some(Purpose::Role) => Err(Problem::new(Code::IllegalTransition, "that conversation is a role's", hint)),
        _ => Ok(()),
    }
}

impl App {
    /// Decides under the writer's lock, and names the conversation in a refusal.
    async fn talk<T, F>(&self, origin: Origin, verb: &str, rows: &ConversationRows, decide: F) -> Result<Done<T>>
    where
        T: Serialize + DeserializeOwned + 'static,
        F: for<'a> FnOnce(&'a mut UnitOfWork, ConversationId) -> BoxFuture<'a, Result<T>> + Send + 'static,
    {
        let (id, name) = (rows.conversation.id(), self.name_of(&rows.conversation).await?);
        self.log
            .submit(origin, move |decision| decide(decision, id))
            .await
            .map_err(|problem| problem.prevents(verb, name))
    }

    /// With `steer`, the message joins the running turn if there is one and the driver can. Otherwise it is queued.
    pub async fn say(
        &self,
        caller: &Caller,
        typed: &str,
        text: String,
        steer: bool,
        environment: &Environment,
    ) -> Result<Done<Said>> {
        let origin = caller.origin(Scope::Operate, "sendToConversation", &(typed, &text, steer))?;
        let environment = &self.log.known.confide_from(environment.clone(), [&*text]);
        let (rows, text) = (self.conversation_rows(typed).await?, self.message("message", text).await?);
        refuse_for_a_role(&rows, "`flightdeck ask ROLE TEXT` gives it a turn.")?;
        self.lay_over(&rows, environment).await?;
        let app = self.clone();
        let say = self.talk(origin, "send to", &rows, move |decision, id| {
            async move {
                let before = decision.need::<Conversation>(&id).await?;
                match (before.terms.attempt(), before.terms.worktree()) {
                    (Some(attempt), _) => decision.attempt(attempt).await?.allows(Action::Send)?,
                    (None, Some(worktree)) => decision.change::<Worktree>(worktree, WorktreeCommand::Reopen).await?,
                    (None, None) => {}
                }
                let command = if steer { ConversationCommand::Steer(text) } else { ConversationCommand::Queue(text) };
                decision.converse(&id, command).await?;
                let turn = decision.need::<Conversation>(&id).await?.last_turn;
                if turn == before.last_turn {
                    return Ok((id, before.last_ended_turn() + 1, true));
                }
                decision.start_if_room(&app.settings, std::slice::from_ref(&id)).await?;
                Ok((id, turn, false))
            }
            .boxed()
        });
        say.await
    }

    /// With no `text`, a turn that did not end well is asked again, and otherwise only the worktree is brought back.
    pub async fn resume_conversation(
        &self,
        caller: &Caller,
        typed: &str,
        text: Option<String>,
        environment: &Environment,
    ) -> Result<Done<(ConversationId, Option<u32>)>> {
        let origin = caller.origin(Scope::Operate, "resumeConversation", &(typed, &text))?;
        let environment = &self.log.known.confide_from(environment.clone(), text.as_deref());
        let (rows, text) =
            (self.own_conversation(typed, "resume").await?, self.optional_message("message", text).await?);
        refuse_for_a_role(&rows, "`flightdeck ask ROLE TEXT` gives it another turn.")?;
        self.lay_over(&rows, environment).await?;
        let app = self.clone();
        let resume = self.talk(origin, "resume", &rows, move |decision, id| {
            async move {
                let before = decision.need::<Conversation>(&id).await?;
                let not_now = |why, hint| Err(Problem::new(Code::IllegalTransition, why, hint));
                if before.is_running() || before.wants_slot() {
                    return not_now("it is still at work", "`flightdeck watch <id>` follows it.");
                }
                if let Some(worktree) = before.terms.worktree() {
                    decision.change::<Worktree>(worktree, WorktreeCommand::Reopen).await?;
                }
                decision.converse(&id, text.map_or(ConversationCommand::Repeat, ConversationCommand::Queue)).await?;
                let turn = decision.need::<Conversation>(&id).await?.last_turn;
                if turn > before.last_turn {
                    decision.start_if_room(&app.settings, std::slice::from_ref(&id)).await?;
                    return Ok((id, Some(turn)));
                }
                match before.terms.worktree() {
                    Some(worktree) => decision.request_checkout(&app.settings, worktree).await.map(|()| (id, None)),
                    None => not_now("its last turn ended well", "`flightdeck send <id> TEXT` starts another."),
                }
            }
            .boxed()
        });
        resume.await
    }

    /// The agent's next process gets these variables over those that it had.
    async fn lay_over(&self, rows: &ConversationRows, environment: &Environment) -> Result<()> {
        let holder = rows.worktree.as_ref().map_or(&rows.conversation.id, |worktree| &worktree.id);
        Ok(self.environment_store.add(holder, environment).await?)
    }

    /// One line from an agent on how its work goes. It becomes its conversation's activity.
    pub async fn report_progress(&self, caller: &Caller, text: &str) -> Result<Done<ConversationId>> {
        let Grant::Conversation(id) = caller.actor.grant.clone() else {
            let hint = "to tell an agent something, use `flightdeck send`.";
            return Err(Problem::new(Code::Forbidden, "only an agent reports progress, with its own token", hint));
        };
        let origin = caller.origin_or_agent("reportProgress", &text)?;
        let notice = Output::Notice { text: flightdeck_domain::conversation::progress(text)? };
        let report = self.log.submit(origin, move |decision| {
            async move { decision.converse(&id, ConversationCommand::Record(notice)).await.map(|()| id) }.boxed()
        });
        report.await
    }

    pub async fn interrupt(&self, caller: &Caller, typed: &str) -> Result<Done<ConversationId>> {
        let origin = caller.origin(Scope::Operate, "interruptConversation", &typed)?;
        let rows = self.conversation_rows(typed).await?;
        self.talk(origin, "interrupt", &rows, |decision, id| {
            async move { decision.converse(&id, ConversationCommand::Interrupt).await.map(|()| id) }.boxed()
        })
        .await
    }

    /// It takes effect from the next turn. A new model gets the warnings that a launch with it would.
    pub async fn change_conversation(
        &self,
        caller: &Caller,
        typed: &str,
        change: SettingsChange,
    ) -> Result<(Done<ConversationId>, Vec<String>)> {
        let origin = caller.origin(Scope::Operate, "changeConversation", &(typed, &change))?;
        let rows = self.conversation_rows(typed).await?;
        refuse_for_a_role(&rows, "`flightdeck role set` changes the role.")?;
        change.model.as_deref().map(check_model).transpose()?;
        let (terms, mut change) = (&rows.conversation.terms, change);
        let agent = &terms.agent;
        if let Some(typed) = &change.model {
            change.model = Some(self.resolve_model(agent, typed).await?);
        }
        if change.permissions == Some(Permissions::Sandbox) {
            let project = self.log.row::<flightdeck_domain::project::Project>(&terms.project).await?.home();
            self.require_sandbox(&project, &terms.host).await?;
        }
        let changed = change.model.iter().map(|model| AgentChoice { model: Some(model.clone()), ..agent.clone() });
        let warnings = self.cost_warnings(changed.collect(), rows.conversation.flight.clone()).await?;
        let changed = self.talk(origin, "change", &rows, move |decision, id| {
            async move {
                let RunSettings { model, permissions } = decision.need::<Conversation>(&id).await?.settings();
                let settings = RunSettings {
                    model: change.model.or(model),
                    permissions: change.permissions.unwrap_or(permissions),
                };
                decision.converse(&id, ConversationCommand::Change(settings)).await.map(|()| id)
            }
            .boxed()
        });
        Ok((changed.await?, warnings))
    }

    /// Ends its turn and its process, and has its worktree saved and removed. A later message takes it up again.
    pub async fn discard_conversation(&self, caller: &Caller, typed: &str) -> Result<Done<ConversationId>> {
        let origin = caller.origin(Scope::Operate, "discardConversation", &typed)?;
        let rows = self.own_conversation(typed, "cancel").await?;
        let done = self
            .talk(origin, "discard", &rows, |decision, id| {
                async move {
                    decision.acknowledge_ending(&id).await?;
                    decision.wind_up(&id).await.map(|()| id)
                }
                .boxed()
            })
            .await?;
        self.environment_store.forget(&rows.conversation.id).await?;
        Ok(done)
    }

    /// Accepts what its worktree holds now, and asks for the landing. The worktree stays until it has landed.
    pub async fn land_conversation(
        &self,
        caller: &Caller,
        typed: &str,
        wish: LandingInput,
    ) -> Result<Done<ConversationId>> {
        let origin = caller.origin(Scope::Operate, "landConversation", &(typed, &wish))?;
        if let Some(done) = self.log.recall(&origin).await? {
            return Ok(done);
        }
        let rows = self.own_conversation(typed, "land").await?;
        refuse_for_a_role(&rows, "`flightdeck delivery adopt` has its work checked, so that it can be landed.")?;
        let (Some(seen), Home::Own { title, short_id, .. }) = (rows.worktree.clone(), &rows.conversation.terms.home)
        else {
            let hint = "its changes are already in the folder that it worked in. Commit them with git.";
            return Err(Problem::new(Code::IllegalTransition, "the conversation has no worktree", hint));
        };
        if rows.conversation.terms.purpose.is_some() {
            let message = format!("{short_id} is a planner or a reviewer, and its folder is only a copy to read");
            return Err(Problem::new(Code::IllegalTransition, message, "land an attempt instead."));
        }
        let terms = self.prepare_landing(&seen, &wish).await?;
        let title = title.clone();
        let is_removed = self.log.row::<flightdeck_domain::host::Host>(&seen.plan.host).await?.removed;
        let fresh = match seen.is_ready() && !is_removed && seen.pending_landing().is_none() {
            true => match self.take_snapshot(&seen).await {
                // Its last snapshot is at home.
                Err(problem) if problem.code == Code::HostUnreachable && seen.plan.away.is_some() => None,
                taken => Some(taken.map_err(|problem| problem.prevents("land", short_id))?),
            },
            false => None,
        };
        let app = self.clone();
        self.talk(origin, "land", &rows, move |decision, id| {
            async move {
                if let Some(snapshot) = fresh {
                    decision.record_fresh_snapshot(&seen, snapshot).await?;
                    // A landing that was refused has left it accepted, and it may have been edited since.
                    decision.change::<Worktree>(&seen.id(), WorktreeCommand::Reopen).await?;
                }
                let (worktree_id, worktree) = (seen.id(), decision.need::<Worktree>(&seen.id()).await?);
                if worktree.accepted.is_none() {
                    let tree = worktree.snapshot.as_ref().map_or_else(|| "".into(), |snapshot| snapshot.tree.clone());
                    decision
                        .change::<Worktree>(&worktree_id, WorktreeCommand::Accept { tree, override_reason: None })
                        .await?;
                }
                decision.converse(&id, ConversationCommand::Halt(Outcome::Stopped)).await?;
                decision.request_landing(&app.settings, &worktree_id, terms, title).await.map(|()| id)
            }
            .boxed()
        })
        .await
    }

    async fn own_conversation(&self, typed: &str, verb_for_attempts: &str) -> Result<ConversationRows> {
        let rows = self.conversation_rows(typed).await?;
        if rows.conversation.terms.attempt().is_some() {
            let hint = format!("run `flightdeck {verb_for_attempts} {}`.", self.name_of(&rows.conversation).await?);
            return Err(Problem::new(Code::IllegalTransition, "that conversation belongs to an attempt", hint));
        }
        Ok(rows)
    }
}

impl UnitOfWork {
    /// Ends a conversation's turn and process, and has its worktree saved and removed.
    pub(crate) async fn wind_up(&mut self, id: &ConversationId) -> Result<()> {
        self.converse(id, ConversationCommand::Halt(Outcome::Stopped)).await?;
        match self.need::<Conversation>(id).await?.terms.worktree() {
            Some(worktree) => self.change::<Worktree>(worktree, WorktreeCommand::RequestRemoval).await,
            None => Ok(()),
        }
    }
}
