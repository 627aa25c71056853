//! `review` and `fix`: the Reviewer Gate, and handing what was found back to the builder.

use super::turn::Queued;
use super::{Target, Waiting, turn, warn_about};
use crate::arguments::Globals;
use crate::client::{Mutation, VariableInput, mutations};
use crate::failure::{Failure, Outcome};
use crate::reply::Attempt;
use crate::reply::enums::{CheckState, GateState};
use crate::view;

#[derive(clap::Args)]
#[command(next_help_heading = "The Reviewer Gate")]
pub struct Gate {
    /// An agent that must pass a result before it can be accepted. Give it once for each
    #[arg(long = "reviewer", value_name = "AGENT")]
    pub reviewers: Vec<String>,
    /// What the reviewers hold a result to. Give it once for each
    #[arg(long = "criterion", value_name = "TEXT", allow_hyphen_values = true)]
    pub criteria: Vec<String>,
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

mutations! {
    #[derive(cynic::InputObject)]
    review_attempt(ReviewAttemptInput {
        attempt_id: String, reviewers: Vec<String>, criteria: Vec<String>, environment: Option<Vec<VariableInput>>,
    }),
    override_review(OverrideReviewInput { attempt_id: String, reason: String })
        -> "AttemptPayload" { attempt: Attempt };
    send_findings(SendFindingsInput { attempt_id: String }) -> Queued;
}

impl Review {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let (client, mut attempt) = self.target.find(globals).await?;
        let follower = globals.follower(&client);
        if !self.last {
            let attempt_id = attempt.id.clone();
            follower
                .watch_quietly(attempt, |it| it.checks.state != CheckState::Running)
                .await?;
            let Gate {
                reviewers,
                criteria,
            } = self.gate;
            let mutation: Mutation<_> = match self.override_reason {
                Some(reason) => OverrideReviewInput { attempt_id, reason }.into(),
                None => ReviewAttemptInput {
                    attempt_id,
                    reviewers,
                    criteria,
                    environment: client.environment(),
                }
                .into(),
            };
            attempt = follower.settle(client.mutate(mutation).await?).await?;
        }
        warn_about([&attempt]);
        globals.report(&attempt, || {
            view::sections([
                view::evidence::review(&attempt.review),
                view::attempt::summary(&attempt),
            ])
        })?;
        if matches!(
            attempt.review.state,
            GateState::Passed | GateState::Overridden
        ) {
            Ok(())
        } else {
            Err(Failure::Reported)
        }
    }
}

impl Fix {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let (client, attempt) = self.target.find(globals).await?;
        let attempt = globals
            .follower(&client)
            .watch_quietly(attempt, |it| !it.is_being_proven())
            .await?;
        turn::queue(
            globals,
            &client,
            SendFindingsInput {
                attempt_id: attempt.id,
            }
            .into(),
            &self.waiting,
        )
        .await
    }
}
