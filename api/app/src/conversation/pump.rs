//! Keeps each conversation in step with its agent's process: starts it, feeds it, records it and ends it.
//!
//! All that it needs is in the log and in the runner's folder, so attaching after a restart is the same code.

use std::path::PathBuf;
use std::sync::Arc;

use chrono::Utc;
use flightdeck_adapters::agent::{self, Driver, Start};
use flightdeck_adapters::host::Host;
use flightdeck_adapters::runner::{Exit, RunSpec, RunState, RunStatus};
use flightdeck_domain::agent::DriverChoice;
use flightdeck_domain::conversation::{Answer, Conversation, ConversationCommand, Input, Outcome, Owner, Run, Turn};
use flightdeck_domain::log::Envelope;
use flightdeck_domain::token::{Grant, Token, TokenCommand};
use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{ConversationId, Problem, RunId, TokenId};
use flightdeck_projections::{Shared, conversation};
use futures::FutureExt;

use super::tap::Tap;
use crate::caller::Origin;
use crate::log::Watch;
use crate::reconcile::{Pace, Reconciler};
use crate::{App, Result, id, token};

pub(crate) struct Pump;

impl Reconciler for Pump {
    const NAME: &'static str = "conversation";
    type Item = ConversationId;

    fn wakes_on(event: &Envelope) -> bool {
        event.type_name == "conversation.turn_started"
    }

    async fn pending(app: &App) -> Result<Vec<ConversationId>> {
        Ok(conversation::attended(&mut *app.log.read().await?, app.this_host()).await?)
    }

    async fn reconcile(app: &App, id: &ConversationId) -> Result<()> {
        loop {
            let mut watch = app.log.watch();
            let row = app.log.row::<Conversation>(id).await?;
            match &row.run {
                Some(run) => Attendant::new(app, row.clone(), run, watch).await?.attend().await?,
                None if !row.is_running() => return Ok(()),
                None if app.log.row::<Worktree>(&row.terms.worktree).await?.is_ready() => {
                    request_run(app, &row).await?
                }
                None => watch.until_change_in(&[id.as_str(), row.terms.worktree.as_str()]).await,
            }
        }
    }
}

/// Records the intent to start a process for the turn, with a token that is good for this run alone.
async fn request_run(app: &App, row: &Shared<Conversation>) -> Result<()> {
    let (id, run, token) = (row.id::<ConversationId>(), id::fresh::<RunId>(), id::fresh::<TokenId>());
    let (Owner::Attempt(attempt), secret) = (row.terms.owner.clone(), app.keys.secret_of(&run));
    let request = app.log.submit(Origin::following(row.updated), move |decision| {
        async move {
            let name = format!("agent:{}", decision.attempt(&attempt).await?.attempt.launch.short_id);
            decision.open::<Token>(&token, None, token::issued(name, Grant::Conversation(id.clone()), &secret)).await?;
            decision.change::<Conversation>(&id, ConversationCommand::StartRun { run, token }).await?;
            decision.change::<Conversation>(&id, ConversationCommand::HandOver).await
        }
        .boxed()
    });
    request.await.map(drop)
}

/// Attends one run until it is over.
struct Attendant<'a> {
    app: &'a App,
    host: Arc<dyn Host>,
    driver: Box<dyn Driver>,
    row: Shared<Conversation>,
    watch: Watch,
    run: Run,
    tap: Tap,
}

impl<'a> Attendant<'a> {
    async fn new(app: &'a App, row: Shared<Conversation>, run: &Run, watch: Watch) -> Result<Self> {
        let choice = &row.terms.agent.driver;
        let runs = match choice {
            DriverChoice::Command { line } => app.whole_text(line).await?,
            DriverChoice::ClaudeCode { program } => program.clone(),
        };
        let (host, driver) = (app.hosts.get(&row.terms.host)?, agent::driver(choice, &runs));
        Ok(Self { app, host, driver, watch, run: run.clone(), tap: Tap::new(run), row })
    }

    async fn attend(mut self) -> Result<()> {
        let mut pace = Pace::new();
        loop {
            let status = match self.settle_status().await? {
                Ok(status) => status,
                Err(problem) => return self.end(Outcome::Failed(problem.into())).await,
            };
            if status.state == RunState::Running {
                self.send_inputs().await?;
            }
            let observed = self.tap.draw(self.host.runs(), &*self.driver, &status).await?;
            if let Some(observed) = observed {
                self.app.report(&self.row, &self.run, self.tap.cursor().clone(), observed).await?;
            } else if self.tap.has_more(&status) {
                continue;
            } else if status.state != RunState::Running {
                let outcome = self.outcome(&status).await?;
                return self.end(outcome).await;
            } else if let Some(command) = self.due_command() {
                self.submit(command).await?;
            } else {
                let stream = [self.row.id.as_str()];
                tokio::select! {
                    () = self.watch.until_change_in(&stream) => {}
                    () = pace.rest() => continue,
                }
            }
            pace = Pace::new();
            self.watch = self.app.log.watch();
            self.row = self.app.log.row::<Conversation>(&self.row.id()).await?;
            let Some(run) = self.row.run.as_ref().filter(|run| run.id == self.run.id) else { return Ok(()) };
            self.run = run.clone();
        }
    }

    /// Starts or stops the process as the conversation wants. The inner error says why it could not be started.
    async fn settle_status(&self) -> Result<std::result::Result<RunStatus, Problem>> {
        let (runs, id) = (self.host.runs(), &self.run.id);
        let status = runs.status(id).await?;
        match status.state {
            // One that has been sent an input was started once, and its folder was lost. Paid work is never redone.
            RunState::Absent if !self.run.stopping && self.run.cursor.inputs_sent == 0 => {
                if let Err(error) = runs.start(id, &self.spec().await?).await {
                    return Ok(Err(error.into()));
                }
            }
            RunState::Running if self.run.stopping => runs.stop(id).await?,
            RunState::Lost => runs.stop(id).await?,
            _ => return Ok(Ok(status)),
        }
        let settled = runs.status(id).await?;
        Ok(Ok(if status.state == RunState::Lost { RunStatus { state: RunState::Lost, ..settled } } else { settled }))
    }

    async fn spec(&self) -> Result<RunSpec> {
        let terms = &self.row.terms;
        let worktree = self.app.log.row::<Worktree>(&terms.worktree).await?;
        let start = Start {
            model: terms.agent.model.as_deref(),
            permissions: terms.permissions,
            session: self.row.session.as_deref(),
        };
        let invocation = self.driver.invocation(&start);
        let place = self.app.place_of(&worktree).await?;
        let environment = place.environment.without_forge_tokens().with("FLIGHTDECK_URL", &self.app.settings.url);
        Ok(RunSpec {
            program: invocation.program,
            args: invocation.args,
            cwd: PathBuf::from(&place.path),
            environment: environment.with("FLIGHTDECK_TOKEN", self.app.keys.secret_of(&self.run.id)),
            timeout: None,
        })
    }

    async fn send_inputs(&mut self) -> Result<()> {
        let sent = self.tap.cursor().inputs_sent;
        for (number, input) in self.run.unsent().filter(|(number, _)| *number > sent) {
            let encoded = match input {
                Input::Message(text) => {
                    self.driver.encode(&agent::Input::Message { text: &self.app.whole_text(text).await? })
                }
                Input::Answer { prompt, answer: Answer::Deny, reason } => {
                    let reason = self.app.whole_text(&reason.clone().unwrap_or_default()).await?;
                    let reason = Some(reason.as_str()).filter(|reason| !reason.is_empty());
                    self.driver.encode(&agent::Input::Deny { request: &prompt.request, reason })
                }
                Input::Answer { prompt, answer: Answer::Allow | Answer::Always, .. } => {
                    let input = self.app.whole_text(&prompt.input).await?;
                    self.driver.encode(&agent::Input::Allow { request: &prompt.request, input: &input })
                }
            };
            self.host.runs().send(&self.run.id, number, &encoded).await?;
            self.tap.note_sent(number);
        }
        Ok(())
    }

    /// What a live process with no unread output is due for: the next turn's message, or its idle timeout.
    fn due_command(&self) -> Option<ConversationCommand> {
        let idle_for = (Utc::now() - self.row.updated.at).to_std().unwrap_or_default();
        match self.row.turn {
            _ if self.run.stopping => None,
            Turn::Running { handed_over, .. } => (!handed_over).then_some(ConversationCommand::HandOver),
            _ => (idle_for >= self.app.settings.limits.idle_timeout).then_some(ConversationCommand::Retire),
        }
    }

    async fn outcome(&self, status: &RunStatus) -> Result<Outcome> {
        let exit = match &status.state {
            RunState::Ended(exit) if *exit != Exit::Stopped => exit,
            _ => return Ok(Outcome::Interrupted),
        };
        let stderr = self.tap.stderr_tail(self.host.runs(), status).await?;
        Ok(self.driver.exited(exit, &stderr).map_or_else(Outcome::Failed, |()| Outcome::Completed))
    }

    async fn submit(&self, command: ConversationCommand) -> Result<()> {
        let id = self.row.id();
        let submitted = self.app.log.submit(Origin::following(self.row.updated), move |decision| {
            async move { decision.converse(&id, command).await }.boxed()
        });
        submitted.await.map(drop)
    }

    async fn end(self, outcome: Outcome) -> Result<()> {
        let (id, token) = (self.row.id(), self.run.token.clone());
        let end = self.app.log.submit(Origin::following(self.row.updated), move |decision| {
            async move {
                decision.converse(&id, ConversationCommand::EndRun(outcome)).await?;
                decision.change::<Token>(&token, TokenCommand::Revoke).await
            }
            .boxed()
        });
        end.await?;
        Ok(self.host.runs().discard(&self.run.id).await?)
    }
}
