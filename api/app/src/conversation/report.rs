//! Turns what a driver observed into events. They commit together with the driver's state and offsets.

use flightdeck_adapters::agent::Observation;
use flightdeck_domain::conversation::{Conversation, ConversationCommand, Cursor, Outcome, Output, Prompt, Run};
use flightdeck_domain::{PromptId, Text, headline};
use flightdeck_projections::Shared;
use futures::FutureExt;

use super::tap::Observed;
use crate::caller::Origin;
use crate::{App, Result, id};

/// An agent chooses these names, and they are stored as data, so they are held to the size of one.
fn name(name: &str) -> String {
    headline(name, 200)
}

enum Report {
    Command(ConversationCommand),
    /// It gets its short id from the writer.
    Prompt {
        request: String,
        tool: String,
        summary: Text,
        input: Text,
    },
}

impl App {
    pub(super) async fn report(
        &self,
        row: &Shared<Conversation>,
        run: &Run,
        to: Cursor,
        observed: Observed,
    ) -> Result<()> {
        let advance = ConversationCommand::Advance { run: run.id.clone(), from: run.cursor.clone(), to };
        let mut reports = vec![Report::Command(advance)];
        if !observed.stderr.is_empty() {
            let text = self.texts.keep(observed.stderr).await?;
            reports.push(Report::Command(ConversationCommand::Record(Output::Stderr { text })));
        }
        for observation in observed.stdout {
            reports.push(self.translate(observation).await?);
        }

        let id = row.id();
        let record = self.log.submit(Origin::following(row.updated), move |decision| {
            async move {
                for report in reports {
                    let command = match report {
                        Report::Command(command) => command,
                        Report::Prompt { request, tool, summary, input } => {
                            let id = id::fresh::<PromptId>();
                            let short_id = decision.short_id(&id).await?;
                            ConversationCommand::RequestPermission(Prompt {
                                id,
                                short_id,
                                request,
                                tool,
                                summary,
                                input,
                            })
                        }
                    };
                    decision.converse(&id, command).await?;
                }
                Ok(())
            }
            .boxed()
        });
        record.await.map(drop)
    }

    async fn translate(&self, observation: Observation) -> Result<Report> {
        use ConversationCommand::*;
        let keep = |text| self.texts.keep(text);
        Ok(Report::Command(match observation {
            Observation::Said(text) => Record(Output::Message { text: keep(text).await? }),
            Observation::Wrote(text) => Record(Output::Stdout { text: keep(text).await? }),
            Observation::Thought(text) => Record(Output::Thought { text: keep(text).await? }),
            Observation::Notice(text) => Record(Output::Notice { text: keep(text).await? }),
            Observation::ToolCalled { call, tool, summary, input } => {
                let (summary, input) = (keep(summary).await?, keep(input).await?);
                Record(Output::ToolCall { call: name(&call), tool: name(&tool), summary, input })
            }
            Observation::ToolReturned { call, output, failed } => {
                Record(Output::ToolResult { call: name(&call), text: keep(output).await?, failed })
            }
            Observation::PermissionRequested { request, tool, summary, input } => {
                let (summary, input) = (keep(summary).await?, keep(input).await?);
                return Ok(Report::Prompt { request, tool: name(&tool), summary, input });
            }
            Observation::PermissionWithdrawn { request } => WithdrawPermission { request },
            Observation::SessionOpened { session } => NoteSession(Some(name(&session))),
            Observation::SessionLost => NoteSession(None),
            Observation::Used { model, usage } => ReportUsage { model: name(&model), usage },
            Observation::TurnEnded(result) => FinishTurn(result.map_or_else(Outcome::Failed, |()| Outcome::Completed)),
        }))
    }
}
