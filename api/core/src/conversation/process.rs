//! Attends a run that is a process: starts it, feeds it, records it and ends it.

use flightdeck_adapters::agent;
use flightdeck_adapters::agent::{Driver, Start};
use flightdeck_adapters::model::Secrets;
use flightdeck_adapters::runner::{Exit, Pace, RunSpec, RunState, RunStatus};
use flightdeck_domain::Problem;
use flightdeck_domain::conversation::{Answer, ConversationCommand, Input, Outcome, Stage};
use flightdeck_kernel::reconcile::is_transient;
use flightdeck_kernel::{Result, clock, internal};

use super::output_reader::OutputReader;
use super::report::Observed;
use super::run_session::RunSession;
use super::watchdog::TurnWatchdog;
use crate::text::whole_text;

pub(super) async fn attend(run_session: RunSession<'_>) -> Result<()> {
    let start = match run_session.start().await {
        Ok(start) => start,
        Err(problem) if is_transient(&problem) => return Err(problem),
        Err(problem) => {
            run_session.host.runs().stop(&run_session.run.id).await?;
            return run_session.end(Outcome::Failed(problem.into())).await;
        }
    };
    let driver = agent::driver(&run_session.row.terms.agent.driver, start.clone());
    let driver = driver.ok_or_else(|| internal("this agent is no process"))?;
    let secrets = run_session.revealing_secrets(&start).await?;
    Process {
        output_reader: OutputReader::new(&run_session.run, secrets.clone()),
        secrets,
        watchdog: TurnWatchdog::new(),
        at: run_session,
        start,
        driver,
    }
    .attend()
    .await
}

struct Process<'a> {
    at: RunSession<'a>,
    start: Start,
    driver: Box<dyn Driver>,
    secrets: Secrets,
    output_reader: OutputReader,
    watchdog: TurnWatchdog,
}

impl Process<'_> {
    async fn attend(mut self) -> Result<()> {
        if self.at.row.stage() == Some(Stage::Starting) && self.is_unfed() {
            let opening = self
                .driver
                .opening()
                .into_iter()
                .map(ConversationCommand::QueueFrame);
            let message = self
                .driver
                .is_ready(&self.at.run.cursor.driver)
                .then_some(ConversationCommand::HandOver);
            self.at.submit(opening.chain(message).collect()).await?;
            self.at.refresh().await?;
        }
        let mut pace = Pace::default();
        loop {
            let status = match self.settle_status().await? {
                Ok(status) => status,
                Err(problem) => return self.at.end(Outcome::Failed(problem.into())).await,
            };
            if status.state == RunState::Running {
                self.send_inputs().await?;
            }
            let observed = self
                .output_reader
                .draw(self.at.host.runs(), &*self.driver, &status)
                .await?;
            if let Some(unfinished) = self.output_reader.take_unfinished() {
                self.watchdog.note_progress();
                self.at.core.live.show(
                    &self.at.id(),
                    self.at
                        .core
                        .log
                        .known
                        .mask(self.secrets.hide_in_unfinished(&unfinished)),
                );
            }
            if self.output_reader.take_pulse() {
                self.watchdog.note_progress();
            }
            if let Some(observed) = observed {
                self.watchdog.note(&observed, &self.at.row);
                self.at
                    .report(self.output_reader.cursor().clone(), observed, &self.start)
                    .await?;
            } else if self.output_reader.has_more(&status) {
                continue;
            } else if status.state != RunState::Running {
                return self.end(&status).await;
            } else if let Some(command) = self.due_command() {
                self.at.submit(vec![command]).await?;
            } else {
                tokio::select! {
                    () = self.at.changed() => {}
                    () = pace.rest() => continue,
                }
            }
            pace = Pace::default();
            if !self.at.refresh().await? {
                return Ok(());
            }
        }
    }

    async fn end(self, status: &RunStatus) -> Result<()> {
        let mut cursor = self.output_reader.cursor().clone();
        let stdout = self.driver.unreported(&mut cursor.driver);
        if !stdout.is_empty() {
            self.at
                .report(
                    cursor,
                    Observed {
                        stdout,
                        ..Observed::default()
                    },
                    &self.start,
                )
                .await?;
        }
        self.at.end(self.outcome(status).await?).await
    }

    fn is_unfed(&self) -> bool {
        self.at.run.cursor.inputs_sent == 0 && self.at.run.unsent().next().is_none()
    }

    /// Starts or stops the process as the conversation wants. The inner error says why it could not be started.
    async fn settle_status(&self) -> Result<std::result::Result<RunStatus, Problem>> {
        let runs = self.at.host.runs();
        let run = &self.at.run;
        let status = runs.status(&run.id).await?;
        match status.state {
            // One that has been sent an input was started once, and its folder was lost. Paid work is never redone.
            RunState::Absent if !run.stopping && run.cursor.inputs_sent == 0 => {
                for (path, content) in self.driver.files() {
                    if let Err(error) = self.at.host.write(&path, content.as_bytes()).await {
                        return Ok(Err(error.into()));
                    }
                }
                if let Err(error) = runs.start(&run.id, &self.spec()).await {
                    return Ok(Err(error.into()));
                }
            }
            RunState::Running if run.stopping => runs.stop(&run.id).await?,
            RunState::Lost => runs.stop(&run.id).await?,
            _ => return Ok(Ok(status)),
        }
        Ok(Ok(runs.status(&run.id).await?))
    }

    fn spec(&self) -> RunSpec {
        let agent::Invocation {
            program,
            args,
            variables,
        } = self.driver.invocation();
        self.start
            .place(self.start.environment.clone().under(&variables))
            .run(&program, args, None)
    }

    async fn send_inputs(&mut self) -> Result<()> {
        let core = self.at.core;
        let sent = self.output_reader.cursor().inputs_sent;
        for (number, input) in self.at.run.unsent().filter(|(number, _)| *number > sent) {
            // An input's own text, and the arguments of the request that it answers, read back whole.
            let (texts, arguments): (Vec<_>, _) = match input {
                Input::Message(text) | Input::Steer(text) => (vec![text], None),
                Input::Recapped { recap, text } => (vec![recap, text], None),
                Input::Answer { prompt, reason, .. } => {
                    (reason.iter().collect(), Some(&prompt.input))
                }
                Input::Replies { prompt, replies } => {
                    (replies.iter().collect(), Some(&prompt.input))
                }
                Input::Interrupt | Input::Frame(_) => (vec![], None),
            };
            let texts = futures::future::try_join_all(
                texts.into_iter().map(|text| whole_text(&core.texts, text)),
            )
            .await?;
            let callers = self.at.callers().await?;
            let texts = Vec::from_iter(texts.iter().map(|text| callers.reveal(text)));
            let text = texts.first().map(String::as_str);
            let arguments =
                self.secrets.unseal(&callers.reveal(
                    &whole_text(&core.texts, arguments.unwrap_or(&Default::default())).await?,
                ));
            let recapped = texts.join("\n\n");
            let input = match input {
                Input::Recapped { .. } => agent::Input::Message { text: &recapped },
                Input::Message(_) => agent::Input::Message {
                    text: text.unwrap_or_default(),
                },
                Input::Steer(_) => agent::Input::Steer {
                    text: text.unwrap_or_default(),
                },
                Input::Interrupt => agent::Input::Interrupt,
                Input::Answer {
                    prompt,
                    answer: Answer::Deny,
                    ..
                } => agent::Input::Deny {
                    request: &prompt.request,
                    reason: text,
                },
                Input::Answer { prompt, .. } => agent::Input::Allow {
                    request: &prompt.request,
                    input: &arguments,
                },
                Input::Replies { prompt, .. } => agent::Input::Replies {
                    request: &prompt.request,
                    input: &arguments,
                    replies: &texts,
                },
                Input::Frame(frame) => agent::Input::Frame(frame),
            };
            let encoded = self.output_reader.encode(&*self.driver, number, &input);
            self.at
                .host
                .runs()
                .send(&self.at.run.id, number, &encoded)
                .await?;
        }
        Ok(())
    }

    /// What a live process with no unread output is due for.
    fn due_command(&mut self) -> Option<ConversationCommand> {
        let row = &self.at.row;
        let run = &self.at.run;
        let limits = &self.at.core.settings.limits;
        let overdue = self
            .watchdog
            .overdue(row, limits.stall_timeout)
            .map(ConversationCommand::Abort);
        let idle_for = (clock::now() - row.updated.at).to_std().unwrap_or_default();
        match row.stage() {
            _ if run.stopping => None,
            None => (idle_for >= limits.idle_timeout).then_some(ConversationCommand::Retire),
            Some(Stage::Waiting) if run.settings != row.settings() => {
                Some(ConversationCommand::Retire)
            }
            Some(Stage::Waiting | Stage::Starting)
                if self.driver.is_ready(&self.output_reader.cursor().driver) =>
            {
                Some(ConversationCommand::HandOver)
            }
            Some(_) => overdue,
        }
    }

    async fn outcome(&self, status: &RunStatus) -> Result<Outcome> {
        let exit = match &status.state {
            RunState::Ended(exit) if *exit != Exit::Stopped => exit,
            _ => return Ok(Outcome::Interrupted),
        };
        let stderr = self
            .output_reader
            .stderr_tail(self.at.host.runs(), status)
            .await?;
        Ok(super::report::outcome(
            self.driver.exited(exit, &self.secrets.hide_in(&stderr)),
            &self.secrets,
        ))
    }
}
