//! The `spawn_subagent` tool: a short loop of its own that can only read. Just its report and its usage are recorded.

use flightdeck_adapters::model::{Message, Request};
use flightdeck_adapters::tools;
use flightdeck_adapters::tools::{Told, ToolError};
use flightdeck_domain::conversation::Tool;
use flightdeck_kernel::Result;

use super::Loop;
use super::calling::Job;

const MOST_ROUNDS: u32 = 20;
const TOOLS: [Tool; 3] = [Tool::ReadFile, Tool::ListDirectory, Tool::Grep];
const INSTRUCTIONS: &str = "You investigate a code base for another agent. You can read and search the working \
    folder, and change nothing. End with a short report that names the files and lines it rests on.";

impl Loop<'_> {
    pub(super) async fn delegate(&self, task: String) -> Result<Told> {
        let tools: Vec<_> = TOOLS
            .into_iter()
            .filter(|tool| self.start.conduct.allows(*tool))
            .map(tools::spec)
            .collect();
        let mut messages = vec![Message::User(task)];
        for round in 1..=MOST_ROUNDS {
            if round == MOST_ROUNDS {
                messages.push(Message::User(
                    "Call no more tools. Report what you have found.".into(),
                ));
            }
            let reply = match self
                .ask(
                    &Request {
                        system: INSTRUCTIONS,
                        messages: &messages,
                        tools: &tools,
                    },
                    &drop,
                )
                .await?
            {
                Ok(reply) => reply,
                Err(error) => {
                    return Ok(Err(ToolError(format!(
                        "The sub-agent failed: {}",
                        error.message
                    ))));
                }
            };
            self.report(self.used(&reply)).await?;
            if reply.calls.is_empty() {
                return Ok(Ok(reply.text));
            }
            messages.push(Message::Assistant {
                thinking: reply.thinking,
                text: reply.text,
                calls: reply.calls.clone(),
            });
            for call in reply.calls {
                let (output, failed) = self.tell(match self.job(&call).await {
                    Ok(Job::Own(action)) => self.bench.look(&action).await,
                    Ok(_) => Err(ToolError::only_looking()),
                    Err(refusal) => Err(refusal),
                });
                messages.push(Message::ToolResult {
                    call: call.id,
                    output,
                    failed,
                });
            }
        }
        Ok(Err(ToolError(format!(
            "The sub-agent had no report after {MOST_ROUNDS} rounds. Give it a narrower task."
        ))))
    }
}
