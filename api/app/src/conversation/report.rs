//! Turns what a driver observed into events. They commit together with the driver's state and offsets.

use std::path::{Component, Path, PathBuf};

use flightdeck_adapters::agent::{Asked, Observation, Request, Start};
use flightdeck_adapters::model::Secret;
use flightdeck_domain::conversation::{ConversationCommand, Cursor, Outcome, Output, Prompt, Subject};
use flightdeck_domain::{PromptId, Usage, headline};
use futures::FutureExt;

use super::attendance::Attendance;
use crate::caller::Origin;
use crate::{Result, id};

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

/// A tool can print its environment, which may hold the keys of several providers.
fn without_keys(output: String, start: &Start) -> String {
    let keys = start.environment.iter().filter(|(name, _)| name.ends_with("_API_KEY"));
    keys.fold(output, |output, (_, key)| Secret::new(Some(key.into())).hide_in(&output))
}

impl Attendance<'_> {
    pub async fn report(&self, to: Cursor, observed: Observed, start: &Start) -> Result<()> {
        let mut commands =
            vec![ConversationCommand::Advance { run: self.run.id.clone(), from: self.run.cursor.clone(), to }];
        if !observed.stderr.is_empty() {
            commands.push(ConversationCommand::Record(Output::Stderr {
                text: self.app.texts.keep(observed.stderr).await?,
            }));
        }
        for observation in observed.stdout {
            commands.push(self.translate(observation, start).await?);
        }

        let id = self.id();
        let record = self.app.log.submit(Origin::following(self.row.updated), move |decision| {
            async move {
                let mut used = Usage::default();
                for mut command in commands {
                    if let ConversationCommand::ReportUsage(report) = &command {
                        used = used + report.usage;
                    }
                    if let ConversationCommand::RequestPermission(prompt) = &mut command {
                        prompt.short_id = decision.short_id(&prompt.id).await?;
                    }
                    decision.converse(&id, command).await?;
                }
                // Last, so that a turn which ends with this report keeps its own outcome.
                if let Some(cost) = used.cost {
                    decision.enforce_caps(&id, cost).await?;
                }
                Ok(())
            }
            .boxed()
        });
        record.await.map(drop)
    }

    async fn translate(&self, observation: Observation, start: &Start) -> Result<ConversationCommand> {
        use ConversationCommand::*;
        let keep = |text| self.app.texts.keep(text);
        Ok(match observation {
            Observation::Said(text) => Record(Output::Message { text: keep(text).await? }),
            Observation::Wrote(text) => Record(Output::Stdout { text: keep(text).await? }),
            Observation::Thought(text) => Record(Output::Thought { text: keep(text).await? }),
            Observation::ThinkingKept(block) => KeepThinking(keep(block).await?),
            Observation::Compacted(summary) => Compact(keep(summary).await?),
            Observation::Notice(text) | Observation::Retrying { notice: text, .. } => {
                Record(Output::Notice { text: keep(text).await? })
            }
            Observation::ToolCalled { call, tool, summary, input } => {
                let (summary, input) = (keep(summary).await?, keep(input).await?);
                Record(Output::ToolCall { call: name(&call), tool: name(&tool), summary, input })
            }
            Observation::ToolReturned { call, output, failed } => {
                Record(Output::ToolResult { call: name(&call), text: keep(without_keys(output, start)).await?, failed })
            }
            Observation::Requested(request) => RequestPermission(self.prompt(request, &start.folder).await?),
            Observation::RequestWithdrawn { request } => WithdrawPermission { request },
            Observation::SessionOpened { session } => NoteSession(Some(name(&session))),
            Observation::SessionLost => NoteSession(None),
            Observation::Used { model, usage } => {
                ReportUsage(self.app.price(&self.row.terms.agent, name(&model), usage).await?)
            }
            Observation::Context(fill) => NoteContext(fill),
            Observation::Quota(quota) => NoteQuota(quota),
            Observation::Send(frame) => QueueFrame(frame),
            Observation::TurnEnded(result) => FinishTurn(result.map_or_else(Outcome::Failed, |()| Outcome::Completed)),
        })
    }

    /// Its short id is left for the writer to give.
    async fn prompt(&self, Request { request, tool, summary, input, asked }: Request, folder: &Path) -> Result<Prompt> {
        let keep = |text| self.app.texts.keep(text);
        let subject = match asked {
            Asked::Tool => Subject::Tool,
            Asked::Edit { patch, paths } => {
                Subject::Edit { patch: keep(patch).await?, routine: self.are_routine(&paths, folder).await? }
            }
            Asked::Questions(questions) => Subject::Questions { questions },
        };
        let (summary, input) = (keep(summary).await?, keep(input).await?);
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
            let inside = flightdeck_adapters::host::resolve_inside(&*self.host, folder, path).await?;
            // An edit to git's own files could make it run anything.
            let is_gits = |part: Component<'_>| part.as_os_str().eq_ignore_ascii_case(".git");
            if inside.is_none_or(|relative| relative.components().any(is_gits)) {
                return Ok(false);
            }
        }
        Ok(!paths.is_empty())
    }
}
