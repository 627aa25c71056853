//! Replaces the model's history with a summary, when its context window is nearly full or has overflowed.

use flightdeck_adapters::agent::Observation;
use flightdeck_adapters::model::{BYTES_PER_TOKEN, Message, Request};
use flightdeck_adapters::tools::clip;
use flightdeck_domain::conversation::ContextFill;
use flightdeck_domain::{Failure, FailureCategory};
use flightdeck_kernel::Result;

use super::{Loop, asking};

const FULL_PERCENT: u64 = 80;
/// The transcript is halved this many times at most, for a model whose window is smaller than was thought.
const MOST_HALVINGS: u32 = 4;
const LONGEST_QUOTED_RESULT: usize = 2000;
const INSTRUCTIONS: &str = "You are given the transcript of a coding agent's work. Summarise it so that the agent can \
    carry on from your summary alone: what the user wants, with every constraint; what was done, with the paths; what \
    was learned; what failed; and what is left. Write only the summary.";

/// In tokens, roughly.
pub(super) fn estimate(messages: &[Message]) -> u64 {
    messages
        .iter()
        .map(|message| quote(message, usize::MAX).len() as u64)
        .sum::<u64>()
        / BYTES_PER_TOKEN
}

fn quote(message: &Message, longest_result: usize) -> String {
    match message {
        Message::User(text) => format!("User: {text}\n\n"),
        Message::ToolResult { output, .. } => {
            format!("Result: {}\n\n", clip(output, longest_result))
        }
        Message::Assistant { text, calls, .. } => {
            let calls = calls
                .iter()
                .map(|call| format!("\n{} {}", call.tool, clip(&call.arguments, longest_result)));
            format!("Agent: {text}{}\n\n", calls.collect::<String>())
        }
    }
}

impl Loop<'_> {
    /// The endpoint's count at the last reply, and an estimate of what has been added since.
    pub(super) fn is_nearly_full(&self) -> bool {
        let added = self
            .history
            .messages
            .rsplit(|message| matches!(message, Message::Assistant { .. }))
            .next();
        let used = self
            .at
            .row
            .context
            .map_or(0, |fill| fill.used)
            .saturating_add(estimate(added.unwrap_or_default()));
        used >= self.room().saturating_mul(FULL_PERCENT) / 100
    }

    /// The history goes as one plain text, so that it can be cut anywhere to fit.
    pub(super) async fn compact(&self) -> Result<Vec<Observation>> {
        let whole: String = self
            .history
            .messages
            .iter()
            .map(|message| quote(message, LONGEST_QUOTED_RESULT))
            .collect();
        let half_the_window = (self.room() / 2).saturating_mul(BYTES_PER_TOKEN) as usize;
        let mut halvings = 0;
        let reply = loop {
            let messages = [Message::User(clip(
                &whole,
                half_the_window.min(whole.len()) >> halvings,
            ))];
            match self
                .ask(
                    &Request {
                        system: INSTRUCTIONS,
                        messages: &messages,
                        tools: &[],
                    },
                    &drop,
                )
                .await?
            {
                Ok(reply) => break reply,
                Err(error)
                    if error.category == FailureCategory::ContextOverflow
                        && halvings < MOST_HALVINGS =>
                {
                    halvings += 1;
                }
                Err(error) => return Ok(asking::fail(error)),
            }
        };
        if reply.text.trim().is_empty() {
            let why = "the model's context is full, and it gave no summary to go on from";
            let failure = Failure::of_agent(FailureCategory::ContextOverflow, why);
            return Ok([
                self.used(&reply),
                vec![Observation::TurnEnded(Err(failure))],
            ]
            .concat());
        }
        let summary = format!(
            "This conversation grew too long, so here is a summary of it.\n\n{}\n\n\
            Carry on with the user's latest request, which was:\n\n{}",
            reply.text,
            self.history.asked.join("\n\n")
        );
        let fill = ContextFill {
            used: summary.len() as u64 / BYTES_PER_TOKEN,
            size: self.model.window,
        };
        let notice = Observation::Notice(
            "The history was replaced with a summary, to fit the model's context.".into(),
        );
        Ok([
            vec![
                Observation::Compacted(summary),
                notice,
                Observation::Context(fill),
            ],
            self.used(&reply),
        ]
        .concat())
    }
}
