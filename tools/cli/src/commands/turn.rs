//! `send`, `resume`, `answer` and `reply`: the verbs that speak to an agent.

use cynic::QueryFragment;
use serde_json::{Value, json};

use super::chat::Said;
use super::{Either, Waiting, warn_about};
use crate::arguments::{Globals, text_or_stdin};
use crate::client::{Client, Mutation, VariableInput, mutations};
use crate::failure::{Failure, Outcome, Refusal};
use crate::follow::{Answer, Response};
use crate::reply::{Attempt, Work};
use crate::{schema, terminal, view};

#[derive(clap::Args)]
pub struct Send {
    #[command(flatten)]
    target: Either,
    /// What to tell the agent. `-` reads it from stdin. While a turn runs, it waits for the next
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// Have it join the running turn, if the agent can take that
    #[arg(long)]
    steer: bool,
    #[command(flatten)]
    waiting: Waiting,
}

#[derive(clap::Args)]
pub struct Resume {
    #[command(flatten)]
    target: Either,
    /// What to tell the agent. `-` reads it from stdin. Default: a turn that did not end well is asked again
    #[arg(allow_hyphen_values = true)]
    text: Option<String>,
    #[command(flatten)]
    waiting: Waiting,
}

#[derive(clap::Args)]
pub struct Reply {
    /// The request's id, such as P-5T1B, or that of an attempt or a conversation with only one open
    id: String,
    /// What the agent may do
    #[arg(ignore_case = true)]
    answer: Answer,
    /// With `always`: make a rule for commands that begin so, or for the host
    #[arg(
        long = "for",
        value_name = "SCOPE",
        ignore_case = true,
        conflicts_with = "reason"
    )]
    scope: Option<crate::reply::enums::RuleScope>,
    /// With `always`: the first words of those commands, if not the suggested ones
    #[arg(long, value_name = "WORDS", conflicts_with = "reason")]
    prefix: Option<String>,
    /// Why. An agent that is denied is told this
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
}

#[derive(clap::Args)]
pub struct Replies {
    /// The request's id, such as P-5T1B, or that of an attempt or a conversation with only one open
    id: String,
    /// One for each question, in order: a suggested reply, or your own. Put `--` before one that starts with a dash
    #[arg(value_name = "TEXT", required = true)]
    replies: Vec<String>,
}

/// An attempt, and the turn that a mutation gave it.
#[derive(QueryFragment)]
#[cynic(graphql_type = "TurnPayload")]
pub(super) struct Queued {
    attempt: Attempt,
    turn: Option<u32>,
}

mutations! {
    #[derive(cynic::InputObject)]
    resume_attempt(ResumeAttemptInput {
        attempt_id: String, text: Option<String>, environment: Option<Vec<VariableInput>>,
    }) -> Queued;
    resume_conversation(ResumeConversationInput {
        conversation_id: String, text: Option<String>, environment: Option<Vec<VariableInput>>,
    }) -> Said;
}

impl Send {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let text = text_or_stdin(self.text)?;
        let (client, work) = self.target.find(globals).await?;
        if let Work::Attempt(attempt) = work {
            // An attempt keeps the environment of its launch until it is resumed.
            let quoted = client.secrets_quoted_in(&text);
            let turn = Said::to(&client, &attempt.id, text, self.steer, quoted)
                .await?
                .turn;
            return see_through(
                globals,
                &client,
                client.attempt(&attempt.id).await?,
                turn,
                &self.waiting,
            )
            .await;
        }
        let said = Said::to(&client, work.id(), text, self.steer, client.environment()).await?;
        said.see_through(globals, &client, &self.waiting).await
    }
}

impl Resume {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let text = self.text.map(text_or_stdin).transpose()?;
        let (client, work) = self.target.find(globals).await?;
        let environment = client.environment();
        if let Work::Attempt(attempt) = work {
            let input = ResumeAttemptInput {
                attempt_id: attempt.id,
                text,
                environment,
            };
            return queue(globals, &client, input.into(), &self.waiting).await;
        }
        let said = client
            .mutate(ResumeConversationInput {
                conversation_id: work.id().into(),
                text,
                environment,
            })
            .await?;
        said.see_through(globals, &client, &self.waiting).await
    }
}

impl Reply {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let done = if matches!(self.answer, Answer::Deny) {
            "Denied"
        } else {
            "Allowed"
        };
        let response = match self.scope.is_some() || self.prefix.is_some() {
            true => Response::Rule(self.answer, self.scope, self.prefix),
            false => Response::Permission(self.answer, self.reason),
        };
        respond(globals, &self.id, response, done).await
    }
}

impl Replies {
    pub async fn run(self, globals: &Globals) -> Outcome {
        respond(
            globals,
            &self.id,
            Response::Replies(self.replies),
            "Replied",
        )
        .await
    }
}

async fn respond(globals: &Globals, id: &str, response: Response, done: &str) -> Outcome {
    let work = globals.connect().await?.respond(id, response).await?;
    globals.report(&work, || {
        format!("{done}. `flightdeck watch {}` follows it.", work.short_id())
    })
}

/// Runs a mutation that may give an attempt a turn, and sees that through.
pub(super) async fn queue(
    globals: &Globals,
    client: &Client,
    mutation: Mutation<Queued>,
    waiting: &Waiting,
) -> Outcome {
    let queued = client.mutate(mutation).await?;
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
        let is_over = |attempt: &Attempt| {
            turn.map_or(attempt.settled, |turn| attempt.has_finished_turn(turn))
        };
        attempt = globals.follower(client).watch(attempt, is_over).await?;
    }
    warn_about([&attempt]);
    // A message behind this one may have moved the attempt on, for better or worse.
    let is_latest = turn.is_none_or(|turn| turn >= attempt.last_ended_turn);
    let setback = match (attempt.setback().filter(|_| is_latest), turn) {
        (None, Some(turn)) if !waiting.detach => {
            client.setback_of_turn(&attempt.short_id, turn).await?
        }
        (setback, _) => setback,
    };
    match setback {
        Some(setback) => report_setback(globals, json!(attempt), &setback),
        None => globals.report(&attempt, || view::attempt::summary(&attempt)),
    }
}

/// The turn was not refused, so `result` is still printed. `error` is where scripts look for a cause.
pub(super) fn report_setback(globals: &Globals, mut result: Value, setback: &Refusal) -> Outcome {
    terminal::refuse(setback);
    result["error"] = json!(setback);
    globals.report(&result, String::new)?;
    Err(Failure::Reported)
}
