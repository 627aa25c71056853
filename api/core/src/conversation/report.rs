//! Turns what a driver observed into events. They commit together with the driver's state and offsets.

use std::path::{Component, Path, PathBuf};

use flightdeck_adapters::agent::{Asked, Observation, Request, Start};
use flightdeck_adapters::model::Secrets;
use flightdeck_adapters::shell;
use flightdeck_domain::agent::{DriverChoice, Variable};
use flightdeck_domain::conversation::{
    Basis, Conversation, ConversationCommand, Cursor, Outcome, Output, Prompt, Subject, UsageReport,
};
use flightdeck_domain::cost::Price;
use flightdeck_domain::{Failure, MicroUsd, PromptId, Text, Usage, headline};
use flightdeck_kernel::{Origin, Result, id};
use futures::FutureExt;

use super::converse;
use super::run_session::RunSession;
use crate::cost::{AT_DEAREST, enforce_caps, price_of};
use crate::flight::enforce_policy;
use crate::project::repo_at;
use crate::rule::apply_rules;
use crate::worktree::carry_on;

/// In tokens: about what a CLI's instructions and tools come to, for a first call that reported nothing.
const FIRST_CONTEXT: u64 = 10_000;
/// An edit in one of these could make git or a CLI run anything.
const GRANTING: [&str; 4] = [".git", ".claude", ".codex", ".gemini"];

/// What was read between two cursors.
#[derive(Default)]
pub(super) struct Observed {
    pub stdout: Vec<Observation>,
    pub stderr: String,
}

/// An agent chooses these names, and they are stored as data, so they are held to the size of one.
fn name(name: &str) -> String {
    headline(name, 200)
}

/// A failure quotes the agent's last words.
pub(super) fn outcome(result: std::result::Result<(), Failure>, secrets: &Secrets) -> Outcome {
    let Err(mut failure) = result else {
        return Outcome::Completed;
    };
    failure.problem.message = Text::short(secrets.hide_in(failure.problem.message.inline()));
    Outcome::Failed(failure)
}

impl RunSession<'_> {
    /// An agent or its tools can print its environment, which may hold the keys of several providers.
    pub fn secrets(&self, start: &Start) -> Secrets {
        let variables = &self.row.terms.agent.variables;
        Secrets::of(&start.environment, |name| {
            matches!(variables.get(name), Some(Variable::Secret(_)))
        })
    }

    /// With those that it can be given back, as they are now.
    pub async fn revealing_secrets(&self, start: &Start) -> Result<Secrets> {
        Ok(self.secrets(start).revealing(self.callers().await?))
    }

    /// For a text that goes back to the agent, or to its tools, as it was.
    async fn keep_for_return(&self, text: &str, secrets: &Secrets) -> Result<Text> {
        let sealed = secrets.seal(text);
        self.core
            .environment_store
            .confide(&self.holder(), &[&sealed])
            .await?;
        Ok(self.core.texts.keep(sealed).await?)
    }

    pub async fn report(&self, to: Cursor, observed: Observed, start: &Start) -> Result<()> {
        // A turn that is on record as done must not lose its files to a power cut before its snapshot.
        if observed.stdout.contains(&Observation::TurnEnded(Ok(())))
            && !start.conduct.is_read_only()
        {
            let folder = repo_at(
                &self.core.hosts,
                &self.row.terms.host,
                &start.folder,
                &Default::default(),
            );
            carry_on(
                folder.flush_folder().await.map_err(Into::into),
                "its files are flushed with its snapshot",
            )?;
        }
        let secrets = self.secrets(start);
        let mut commands = vec![ConversationCommand::Advance {
            run: self.run.id.clone(),
            from: self.run.cursor.clone(),
            to,
        }];
        if !observed.stderr.is_empty() {
            commands.push(ConversationCommand::Record(Output::Stderr {
                text: self
                    .core
                    .texts
                    .keep(secrets.hide_in(&observed.stderr))
                    .await?,
            }));
        }
        for observation in observed.stdout {
            commands.extend(self.translate(observation, start, &secrets).await?);
        }
        commands.extend(self.word_on_prices(&commands));

        let id = self.id();
        let row = self.row.clone();
        let record = self
            .core
            .log
            .submit(Origin::following(self.row.updated), move |unit| {
                async move {
                    let mut used = Usage::default();
                    let mut advanced = Usage::default();
                    let mut asks = false;
                    for mut command in commands {
                        if let ConversationCommand::ReportUsage(report) = &mut command {
                            if report.basis == Basis::Reported {
                                let whole = report.usage;
                                advanced =
                                    advanced + unit.need::<Conversation>(&id).await?.meter.advanced;
                                report.usage = whole.beyond(&advanced);
                                advanced = advanced.beyond(&whole);
                            }
                            used = used + report.usage;
                        }
                        if let ConversationCommand::RequestPermission(prompt) = &mut command {
                            prompt.short_id = unit.short_id(&prompt.id).await?;
                            asks = true;
                        }
                        converse(unit, &id, command).await?;
                    }
                    if asks {
                        apply_rules(unit, &row, Vec::new()).await?;
                    }
                    // Last, so that a turn which ends with this report keeps its own outcome.
                    if let Some(cost) = used.cost {
                        enforce_caps(unit, &id, cost).await?;
                        enforce_policy(unit, &id, cost).await?;
                    }
                    Ok(())
                }
                .boxed()
            });
        record.await.map(drop)
    }

    /// For the first report of a model that has no price.
    fn word_on_prices(&self, commands: &[ConversationCommand]) -> Option<ConversationCommand> {
        commands.iter().find_map(|command| match command {
            ConversationCommand::ReportUsage(UsageReport {
                model,
                price: Price::Dearest(_),
                ..
            }) if !self.row.meter.usage_by_model.contains_key(model) => {
                let text = Text::short(format!("`{model}` has no price, so {AT_DEAREST}."));
                Some(ConversationCommand::Record(Output::Notice { text }))
            }
            _ => None,
        })
    }

    async fn translate(
        &self,
        observation: Observation,
        start: &Start,
        secrets: &Secrets,
    ) -> Result<Vec<ConversationCommand>> {
        use ConversationCommand::*;
        let keep = |text: String| self.core.texts.keep(secrets.hide_in(&text));
        let price = |model: String, usage, basis| {
            price_of(self.core, &self.row.terms.agent, name(&model), usage, basis)
        };
        Ok(vec![match observation {
            Observation::ThinkingDropped => DropThinking,
            Observation::Said(text) => Record(Output::Message {
                text: keep(text).await?,
            }),
            Observation::Wrote(text) => Record(Output::Stdout {
                text: keep(text).await?,
            }),
            Observation::Thought(text) => Record(Output::Thought {
                text: keep(text).await?,
            }),
            Observation::ThinkingKept(block) => {
                KeepThinking(self.keep_for_return(&block, secrets).await?)
            }
            Observation::Compacted(summary) => Compact(keep(summary).await?),
            Observation::Notice(text) | Observation::Retrying { notice: text, .. } => {
                Record(Output::Notice {
                    text: keep(text).await?,
                })
            }
            Observation::ToolCalled {
                call,
                tool,
                summary,
                input,
            } => {
                let (summary, input) = (
                    keep(summary).await?,
                    self.keep_for_return(&input, secrets).await?,
                );
                Record(Output::ToolCall {
                    call: name(&call),
                    tool: name(&tool),
                    summary,
                    input,
                })
            }
            Observation::ToolReturned {
                call,
                output,
                failed,
            } => {
                // The built-in loop's model reads this from the log, and may write a mask in it back to a file.
                if let DriverChoice::Api(_) = self.row.terms.agent.driver {
                    self.core
                        .environment_store
                        .confide(&self.holder(), &[&output])
                        .await?;
                }
                Record(Output::ToolResult {
                    call: name(&call),
                    text: keep(output).await?,
                    failed,
                })
            }
            Observation::Requested(request) => {
                RequestPermission(self.prompt(request, start, secrets).await?)
            }
            Observation::RequestWithdrawn { request } => WithdrawPermission { request },
            Observation::SessionOpened { session } => NoteSession(Some(name(&session))),
            Observation::SessionLost => NoteSession(None),
            Observation::Used { model, usage } => {
                ReportUsage(price(model, usage, Basis::Reported).await?)
            }
            Observation::UsedSoFar { model, usage } => {
                ReportUsage(price(model, usage, Basis::Advance).await?)
            }
            Observation::Uncounted { model, guess } => {
                let context = self.row.context.map_or(FIRST_CONTEXT, |fill| fill.used);
                let guess = guess.unwrap_or(Usage {
                    uncached_input_tokens: context,
                    ..Usage::default()
                });
                let report = Some(price(model, guess, Basis::Estimate).await?)
                    .filter(|it| it.usage.cost > Some(MicroUsd(0)));
                return Ok([NoteUncounted]
                    .into_iter()
                    .chain(report.map(ReportUsage))
                    .collect());
            }
            Observation::Context(fill) => NoteContext(fill),
            Observation::Quota(quota) => NoteQuota(quota),
            Observation::Send(frame) => QueueFrame(frame),
            Observation::TurnEnded(result) => FinishTurn(outcome(result, secrets)),
        }])
    }

    /// Its short id is left for the writer to give.
    async fn prompt(
        &self,
        Request {
            request,
            tool,
            summary,
            input,
            asked,
        }: Request,
        start: &Start,
        secrets: &Secrets,
    ) -> Result<Prompt> {
        let keep = |text: String| self.core.texts.keep(secrets.hide_in(&text));
        let hide = |text: &mut Text| *text = Text::short(secrets.hide_in(text.inline()));
        let subject = match asked {
            Asked::Tool => Subject::Tool,
            Asked::Command { line, .. } if start.is_held_by_user(&*self.host, &line).await => {
                Subject::Tool
            }
            Asked::Command { line, folder } => {
                match shell::parts_that_act(&*self.host, &start.folder, &folder, &line).await {
                    None => Subject::Tool,
                    Some(all) => {
                        let mut parts = Vec::new();
                        for mut part in all {
                            if !start.is_allowed_by_user(&*self.host, &part).await {
                                part.words.iter_mut().for_each(hide);
                                parts.push(part);
                            }
                        }
                        Subject::Command { parts }
                    }
                }
            }
            Asked::Edit { patch, paths } => Subject::Edit {
                patch: keep(patch).await?,
                routine: self.are_routine(&paths, &start.folder).await?,
            },
            Asked::Questions(mut questions) => {
                questions
                    .iter_mut()
                    .flat_map(|it| it.options.iter_mut().chain([&mut it.text]))
                    .for_each(hide);
                Subject::Questions { questions }
            }
        };
        let summary = keep(summary).await?;
        let input = self.keep_for_return(&input, secrets).await?;
        Ok(Prompt {
            id: id::fresh::<PromptId>(),
            short_id: "".into(),
            request,
            tool: name(&tool),
            summary,
            input,
            subject,
        })
    }

    pub async fn are_routine(&self, paths: &[PathBuf], folder: &Path) -> Result<bool> {
        for path in paths {
            let inside =
                flightdeck_adapters::host::resolve_inside(&*self.host, folder, path).await?;
            let is_granting = |part: Component<'_>| {
                GRANTING
                    .iter()
                    .any(|name| part.as_os_str().eq_ignore_ascii_case(name))
            };
            if inside.is_none_or(|relative| relative.components().any(is_granting)) {
                return Ok(false);
            }
        }
        Ok(!paths.is_empty())
    }
}
