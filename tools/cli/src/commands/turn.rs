//! `send`, `resume` and `answer`: the verbs that speak to an agent.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Target, Waiting, warn_about};
use crate::arguments::{Globals, text_or_stdin};
use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::follow::Answer;
use crate::reply::Attempt;
use crate::{terminal, view};

#[derive(clap::Args)]
pub struct Send {
    #[command(flatten)]
    target: Target,
    /// What to tell the agent. `-` reads it from stdin. While a turn runs, it waits for the next
    #[arg(allow_hyphen_values = true)]
    text: String,
    #[command(flatten)]
    waiting: Waiting,
}

#[derive(clap::Args)]
pub struct Resume {
    #[command(flatten)]
    target: Target,
    /// What to tell the agent. `-` reads it from stdin. Default: a turn that did not end well is asked again
    #[arg(allow_hyphen_values = true)]
    text: Option<String>,
    #[command(flatten)]
    waiting: Waiting,
}

#[derive(clap::Args)]
pub struct Reply {
    /// The request's id, such as P-5T1B, or its attempt's when that has only one open
    id: String,
    /// What the agent may do
    #[arg(ignore_case = true)]
    answer: Answer,
    /// Why. An agent that is denied is told this
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
}

impl Send {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let text = text_or_stdin(self.text)?;
        let (client, attempt) = self.target.find(globals).await?;
        take_turn(globals, &client, "sendMessage", json!({ "attemptId": attempt.id, "text": text }), &self.waiting)
            .await
    }
}

impl Resume {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let text = self.text.map(text_or_stdin).transpose()?;
        let (client, attempt) = self.target.find(globals).await?;
        let input = json!({ "attemptId": attempt.id, "text": text, "environment": client.environment() });
        take_turn(globals, &client, "resumeAttempt", input, &self.waiting).await
    }
}

impl Reply {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let attempt = globals.connect().await?.answer(&self.id, self.answer, self.reason).await?;
        let done = if matches!(self.answer, Answer::Deny) { "Denied" } else { "Allowed" };
        globals.report(&attempt, || format!("{done}. `flightdeck watch {}` follows it.", attempt.short_id))
    }
}

async fn take_turn(globals: &Globals, client: &Client, mutation: &str, input: Value, waiting: &Waiting) -> Outcome {
    #[derive(Deserialize)]
    struct Queued {
        attempt: Attempt,
        turn: Option<u32>,
    }
    let queued: Queued = client.mutate(mutation, input, "attempt { ...AttemptParts } turn").await?;
    see_through(globals, client, queued.attempt, queued.turn, waiting).await
}

/// Waits for `turn` to end, or for the attempt to settle when there is none, and reports how that went.
pub(super) async fn see_through(
    globals: &Globals,
    client: &Client,
    mut attempt: Attempt,
    turn: Option<u32>,
    waiting: &Waiting,
) -> Outcome {
    if !waiting.detach {
        let is_over = |attempt: &Attempt| turn.map_or(attempt.settled, |turn| attempt.has_finished_turn(turn));
        attempt = globals.follower(client).watch(attempt, is_over).await?;
    }
    warn_about([&attempt]);
    let Some(setback) = attempt.setback() else { return globals.report(&attempt, || view::attempt::summary(&attempt)) };
    terminal::refuse(&setback);
    // The turn was not refused, so the attempt is still the result. `error` is where scripts look for a cause.
    let mut printed = json!(attempt);
    printed["error"] = json!(setback);
    globals.report(&printed, String::new)?;
    Err(Failure::Reported)
}
