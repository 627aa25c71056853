//! `review` and `fix`: the Reviewer Gate, and handing what was found back to the builder.

use serde_json::{Value, json};

use super::{Target, Waiting, turn, warn_about};
use crate::arguments::Globals;
use crate::failure::{Failure, Outcome};
use crate::view;

#[derive(clap::Args)]
#[command(next_help_heading = "The Reviewer Gate")]
pub struct Gate {
    /// An agent that must pass a result before it can be accepted. Give it once for each
    #[arg(long = "reviewer", value_name = "AGENT")]
    reviewers: Vec<String>,
    /// What the reviewers hold a result to. Give it once for each
    #[arg(long = "criterion", value_name = "TEXT", allow_hyphen_values = true)]
    criteria: Vec<String>,
}

impl Gate {
    pub fn add_to(&self, input: &mut Value) {
        (input["reviewers"], input["criteria"]) = (json!(self.reviewers), json!(self.criteria));
    }
}

#[derive(clap::Args)]
pub struct Review {
    #[command(flatten)]
    target: Target,
    /// Show the latest review, and start none
    #[arg(long, conflicts_with_all = ["reviewers", "criteria", "override_reason"])]
    last: bool,
    /// Let the present tree through the gate, for this reason. Its checks must still pass
    #[arg(long = "override", value_name = "REASON", allow_hyphen_values = true, conflicts_with_all = ["reviewers", "criteria"])]
    override_reason: Option<String>,
    #[command(flatten)]
    gate: Gate,
}

#[derive(clap::Args)]
pub struct Fix {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    waiting: Waiting,
}

impl Review {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let (client, mut attempt) = self.target.find(globals).await?;
        let follower = globals.follower(&client);
        if !self.last {
            let mut input = json!({ "attemptId": attempt.id });
            follower.watch_quietly(attempt, |it| it.checks.state != "RUNNING").await?;
            let mutation = if let Some(reason) = self.override_reason {
                input["reason"] = json!(reason);
                "overrideReview"
            } else {
                self.gate.add_to(&mut input);
                input["environment"] = client.environment();
                "reviewAttempt"
            };
            attempt = follower.settle(client.change_attempt(mutation, input).await?).await?;
        }
        warn_about([&attempt]);
        globals.report(&attempt, || {
            view::sections([view::evidence::review(&attempt.review), view::attempt::summary(&attempt)])
        })?;
        if matches!(attempt.review.state.as_str(), "PASSED" | "OVERRIDDEN") { Ok(()) } else { Err(Failure::Reported) }
    }
}

impl Fix {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let (client, attempt) = self.target.find(globals).await?;
        let attempt = globals.follower(&client).watch_quietly(attempt, |it| !it.is_being_proven()).await?;
        turn::queue(globals, &client, "sendFindings", json!({ "attemptId": attempt.id }), &self.waiting).await
    }
}
