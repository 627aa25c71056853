//! The built-in loop: attends a run that is no process, by calling a model's API and running its tools.
//!
//! Each step is chosen from the log and ends in one commit. So carrying on after a restart is the same code.

mod asking;
mod briefing;
mod calling;
mod compaction;
mod history;
mod servers;
mod subagent;

use std::sync::atomic::Ordering;
use std::time::Duration;

use flightdeck_adapters::agent::{Observation, Start};
use flightdeck_adapters::credential;
use flightdeck_adapters::model::{Model, Request, Secret};
use flightdeck_adapters::tools::Workbench;
use flightdeck_domain::agent::Endpoint;
use flightdeck_domain::conversation::{
    Conversation, ConversationCommand, Cursor, Input, Outcome, Stage,
};
use flightdeck_domain::{Failure, RunId, Usage};
use flightdeck_kernel::reconcile::is_transient;
use flightdeck_kernel::{Result, clock, internal};

use self::history::History;
use self::servers::Servers;
use super::report::Observed;
use super::run_session::RunSession;
use crate::cost::with_prices;

/// In tokens, for a model that neither its agent's settings nor the price table know.
const USUAL_WINDOW: u64 = 128_000;
/// In tokens. In a smaller window, the descriptions of Flightdeck's own tools would crowd out the work.
const ROOM_FOR_OWN_TOOLS: u64 = 16_000;

pub(super) async fn attend(at: RunSession<'_>, endpoint: &Endpoint) -> Result<()> {
    let (mut start, mut model) = match prepare(&at, endpoint).await {
        Ok(prepared) => prepared,
        Err(failure) if is_transient(&failure.problem) => return Err(failure.problem),
        Err(failure) => {
            discard_commands(&at).await?;
            return at.end(Outcome::Failed(failure)).await;
        }
    };
    let environment = model
        .key
        .expose()
        .into_iter()
        .fold(start.environment.clone(), |it, key| it.without_value(key));
    let bench = Workbench {
        host: at.host.clone(),
        place: start.place(environment),
    };
    let known = endpoint.context_window;
    let provider = at.row.terms.agent.provider.clone();
    let name = model.name.clone();
    let loaded = model.loaded_window().await;
    let listed = with_prices(at.core, move |_, table| {
        known
            .or(loaded)
            .or_else(|| table.context_window(&provider, &name))
    });
    let window = listed.await?.into_iter().chain(loaded).min();
    model.window = window;
    start
        .own_server
        .take_if(|_| window.is_some_and(|window| window < ROOM_FOR_OWN_TOOLS));
    let system = briefing::system_prompt(&bench, &start).await;
    let history = History::of(at.id());
    let mut it = Loop {
        at,
        start,
        model,
        bench,
        system,
        history,
        servers: None,
    };
    if let Some(tokens) = loaded
        .filter(|tokens| *tokens < ROOM_FOR_OWN_TOOLS && it.at.run.cursor == Cursor::default())
    {
        let notice = format!(
            "Ollama gives this model only {tokens} tokens of context, which is too few for most tasks. Start Ollama with OLLAMA_CONTEXT_LENGTH=32768 or more."
        );
        it.report(vec![Observation::Notice(notice)]).await?;
    }
    it.count_lost_call().await?;
    it.attend().await
}

async fn prepare(
    at: &RunSession<'_>,
    endpoint: &Endpoint,
) -> std::result::Result<(Start, Model), Failure> {
    let start = at.start().await?;
    let key = match &endpoint.key {
        Some(key) => {
            Some(credential::resolve(key, &at.keyring().await?.under(&start.environment)).await?)
        }
        None => None,
    };
    let name = start
        .model
        .clone()
        .ok_or_else(|| internal("the built-in loop was given no model"))?;
    let patience = at.core.settings.limits.stall_timeout;
    let mut model = Model::new(
        (at.row.terms.agent.provider.clone(), name),
        endpoint.protocol,
        endpoint.base_url.inline(),
        Secret::new(key),
        patience,
    )?;
    model.effort = start.conduct.effort;
    Ok((start, model))
}

/// Whether `command` is one of the shell commands that the loop started for `run`.
pub(crate) fn is_command_of(run: &RunId, command: &RunId) -> bool {
    command
        .as_str()
        .strip_prefix(run.as_str())
        .is_some_and(|rest| rest.starts_with('-'))
}

async fn discard_commands(at: &RunSession<'_>) -> Result<()> {
    for command in at
        .host
        .runs()
        .list()
        .await?
        .iter()
        .filter(|command| is_command_of(&at.run.id, command))
    {
        at.host.runs().discard(command).await?;
    }
    Ok(())
}

struct Loop<'a> {
    at: RunSession<'a>,
    start: Start,
    model: Model,
    bench: Workbench,
    /// It is fixed for the run, so that the endpoint's cache stays good.
    system: String,
    history: History,
    /// `None` until they have been connected.
    servers: Option<Servers>,
}

impl Loop<'_> {
    async fn attend(mut self) -> Result<()> {
        loop {
            self.history.callers = self.at.callers().await?;
            self.history
                .catch_up(self.at.core, self.at.row.updated.position)
                .await?;
            let row = &self.at.row;
            let run = &self.at.run;
            match row.stage() {
                _ if run.stopping => {
                    discard_commands(&self.at).await?;
                    return self.at.end(Outcome::Interrupted).await;
                }
                None => self.idle().await?,
                Some(Stage::Waiting) if run.settings != row.settings() => {
                    self.submit(ConversationCommand::Retire).await?
                }
                Some(Stage::Waiting | Stage::Starting) => {
                    self.submit(ConversationCommand::HandOver).await?
                }
                Some(Stage::Interrupting) => self.give_up_turn().await?,
                Some(Stage::Working) => self.step().await?,
            }
            if !self.at.refresh().await? {
                return Ok(());
            }
        }
    }

    /// An earlier server may have been waiting for the model. That call is paid for, and is now made again.
    async fn count_lost_call(&mut self) -> Result<()> {
        self.history.callers = self.at.callers().await?;
        self.history
            .catch_up(self.at.core, self.at.row.updated.position)
            .await?;
        let was_asking =
            self.at.row.stage() == Some(Stage::Working) && self.history.open.is_empty();
        // Otherwise each further try of this server's would count it again.
        let is_inherited =
            self.at.row.updated.position.0 <= self.at.core.node.leads_after.load(Ordering::Relaxed);
        if !was_asking || !is_inherited || self.at.run.unsent().next().is_some() {
            return Ok(());
        }
        let request = Request {
            system: &self.system,
            messages: &self.history.messages,
            tools: &[],
        };
        let guess = Some(Usage {
            uncached_input_tokens: request.estimate(),
            ..Usage::default()
        });
        self.report(vec![Observation::Uncounted {
            model: self.model.name.clone(),
            guess,
        }])
        .await?;
        self.at.refresh().await.map(drop)
    }

    /// The run is kept for a while between turns, for the sake of its MCP servers.
    async fn idle(&mut self) -> Result<()> {
        let idle_for = (clock::now() - self.at.row.updated.at)
            .to_std()
            .unwrap_or(Duration::ZERO);
        let left = self
            .at
            .core
            .settings
            .limits
            .idle_timeout
            .saturating_sub(idle_for);
        match tokio::time::timeout(left, self.at.changed()).await {
            Ok(()) => Ok(()),
            Err(_) => self.submit(ConversationCommand::Retire).await,
        }
    }

    async fn step(&mut self) -> Result<()> {
        let has = |kind: fn(&Input) -> bool| self.at.run.unsent().any(|(_, input)| kind(input));
        // A steer waits for the open calls, since their results must follow them at once.
        let has_open_calls = !self.history.open.is_empty();
        if has(|it| matches!(it, Input::Message(_)))
            || (has(|it| matches!(it, Input::Steer(_))) && !has_open_calls)
        {
            return self
                .take_inputs(vec![Observation::SessionOpened {
                    session: self.at.id().to_string(),
                }])
                .await;
        }
        if self.servers.is_none() {
            let connect = async { Ok(Servers::connect(&self.start, &self.bench).await) };
            let Some((servers, notices)) = self.unless_disturbed(connect).await? else {
                return Ok(());
            };
            self.servers = Some(servers);
            return self.report(notices).await;
        }
        if has_open_calls {
            return self.attend_calls().await;
        }
        let observations = self.unless_disturbed(self.next_reply()).await?;
        self.report(observations.unwrap_or_else(|| self.unfinished_usage()))
            .await?;
        self.at.core.live.show(&self.at.id(), String::new());
        Ok(())
    }

    async fn give_up_turn(&self) -> Result<()> {
        discard_commands(&self.at).await?;
        let results = self
            .history
            .open
            .iter()
            .map(|open| Observation::ToolReturned {
                call: open.call.id.clone(),
                output: history::ABANDONED.into(),
                failed: true,
            });
        self.take_inputs(results.chain([Observation::TurnEnded(Ok(()))]).collect())
            .await
    }

    /// Drops `work` as soon as the turn is interrupted or ended from outside.
    async fn unless_disturbed<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<Option<T>> {
        let log = &self.at.core.log;
        let id = self.at.id();
        let disturbed = async {
            loop {
                let mut watch = log.watch();
                if log.row::<Conversation>(&id).await?.stage() != Some(Stage::Working) {
                    return Ok(None);
                }
                watch.until_change_in(&[id.as_str()]).await;
            }
        };
        tokio::select! {
            done = Box::pin(work) => done.map(Some),
            disturbed = disturbed => disturbed,
        }
    }

    fn room(&self) -> u64 {
        self.model.window.unwrap_or(USUAL_WINDOW)
    }

    async fn submit(&self, command: ConversationCommand) -> Result<()> {
        self.at.submit(vec![command]).await
    }

    /// Empties the outbox. Its messages join the history here, after the `observations` of earlier commits.
    async fn take_inputs(&self, observations: Vec<Observation>) -> Result<()> {
        let cursor = &self.at.run.cursor;
        let inputs_sent = self
            .at
            .run
            .unsent()
            .last()
            .map_or(cursor.inputs_sent, |(number, _)| number);
        self.report_at(
            Cursor {
                inputs_sent,
                ..cursor.clone()
            },
            observations,
        )
        .await
    }

    async fn report(&self, observations: Vec<Observation>) -> Result<()> {
        if observations.is_empty() {
            return Ok(());
        }
        self.report_at(self.at.run.cursor.clone(), observations)
            .await
    }

    async fn report_at(&self, cursor: Cursor, stdout: Vec<Observation>) -> Result<()> {
        self.at
            .report(
                cursor,
                Observed {
                    stdout,
                    ..Observed::default()
                },
                &self.start,
            )
            .await
    }
}
