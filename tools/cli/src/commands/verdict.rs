//! `accept`, `reject`, `cancel`, `land`, `restore` and `clean`: what becomes of an attempt's work.

use std::path::PathBuf;

use flightdeck_domain::Code;
use serde_json::{Value, json};

use super::{Target, warn_about};
use crate::arguments::{Globals, api_path, text_or_stdin};
use crate::failure::{Outcome, Refusal};
use crate::follow::Follower;
use crate::reply::{Attempt, LandingState};
use crate::terminal::Inert;
use crate::view;

#[derive(clap::Args)]
pub struct Accept {
    #[command(flatten)]
    target: Target,
    /// Refuse unless the worktree still holds this tree, which `diff` names
    #[arg(long)]
    tree: Option<String>,
}

#[derive(clap::Args)]
pub struct Reject {
    #[command(flatten)]
    target: Target,
    /// Why, for the timeline
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
}

#[derive(clap::Args)]
pub struct Land {
    #[command(flatten)]
    target: Target,
    /// The commit's message. `-` reads it from stdin. Default: the Flight's title
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
    /// Once it has landed, close the Flight's other attempts
    #[arg(long)]
    reject_others: bool,
}

#[derive(clap::Args)]
pub struct Restore {
    #[command(flatten)]
    target: Target,
    /// A folder that does not exist yet, on the attempt's host
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    to: PathBuf,
}

impl Accept {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let attempt = decide(&self.target, globals, "acceptAttempt", json!({ "expectedTree": self.tree })).await?;
        globals.report(&attempt, || view::attempt::summary(&attempt))
    }
}

impl Reject {
    pub async fn run(self, globals: &Globals) -> Outcome {
        report_closed(&decide(&self.target, globals, "rejectAttempt", json!({ "reason": self.reason })).await?, globals)
    }
}

pub async fn cancel(target: &Target, globals: &Globals) -> Outcome {
    report_closed(&decide(target, globals, "cancelAttempt", json!({})).await?, globals)
}

fn report_closed(attempt: &Attempt, globals: &Globals) -> Outcome {
    let has_work = attempt.snapshot.as_ref().is_some_and(|snapshot| snapshot.files > 0);
    let restore = has_work.then(|| (format!("restore {} --to DIR", attempt.short_id), "bring its work back"));
    let steps = view::next_steps(restore.into_iter().collect());
    globals.report(attempt, || view::sections([view::attempt::summary(attempt), steps]))
}

async fn decide(target: &Target, globals: &Globals, mutation: &str, input: Value) -> Outcome<Attempt> {
    let (client, attempt) = target.find(globals).await?;
    let attempt = carry_out(&globals.follower(&client), &attempt, mutation, input).await?;
    warn_about([&attempt]);
    Ok(attempt)
}

/// Records an intent about `attempt`, and waits for its outcome.
pub(super) async fn carry_out(
    follower: &Follower<'_>,
    attempt: &Attempt,
    mutation: &str,
    mut input: Value,
) -> Outcome<Attempt> {
    input["attemptId"] = json!(attempt.id);
    follower.settle(follower.client.change_attempt(mutation, input).await?).await
}

pub async fn clean(target: &Target, globals: &Globals) -> Outcome {
    let (client, attempt) = target.find(globals).await?;
    let attempt = carry_out(&globals.follower(&client), &attempt, "removeWorktree", json!({})).await?;
    if let (Some(_), Some(cause)) = (&attempt.worktree_path, &attempt.warning) {
        return Err(cause.clone().into());
    }
    warn_about([&attempt]);
    globals.report(&attempt, || format!("{} has no worktree now.", attempt.short_id))
}

impl Land {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let message = self.message.map(text_or_stdin).transpose()?;
        let (client, attempt) = self.target.find(globals).await?;
        let attempt = land(&globals.follower(&client), &attempt, message, self.reject_others).await?;
        globals.report(&attempt, || landed(&attempt))
    }
}

pub(super) async fn land(
    follower: &Follower<'_>,
    attempt: &Attempt,
    message: Option<String>,
    reject_others: bool,
) -> Outcome<Attempt> {
    let client = follower.client;
    let input = json!({ "message": message, "rejectOthers": reject_others, "environment": client.environment() });
    let attempt = carry_out(follower, attempt, "landAttempt", input).await?;
    warn_about([&attempt]);
    if attempt.landing_state() != Some(LandingState::Landed) {
        let id = &attempt.short_id;
        let cause = attempt.landing.and_then(|landing| landing.problem).unwrap_or_else(|| {
            Refusal::new(Code::IllegalTransition, "it was reopened meanwhile", format!("see `flightdeck show {id}`."))
        });
        let message = Inert::from(&*format!("cannot land {id}: {}", cause.message.raw()));
        return Err(Refusal { message, ..cause }.into());
    }
    if reject_others && let Some(flight) = client.find_flight(&attempt.flight_id).await? {
        for other in flight.attempts.into_iter().filter(|other| other.id != attempt.id) {
            warn_about([&follower.settle(other).await?]);
        }
    }
    Ok(attempt)
}

pub(super) fn landed(attempt: &Attempt) -> String {
    let commit = attempt.landing.as_ref().and_then(|landing| landing.commit.as_deref()).unwrap_or_default();
    let changes = view::attempt::changes(attempt);
    format!("Landed {} on {} as {commit:.12}: {changes}", attempt.short_id, attempt.base_branch)
}

impl Restore {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let path = api_path(&self.to)?;
        let (client, attempt) = self.target.find(globals).await?;
        let attempt = client.change_attempt("restoreAttempt", json!({ "attemptId": attempt.id, "path": path })).await?;
        globals.report(&attempt, || format!("Restored {} to {}", attempt.short_id, Inert::from(&*path)))
    }
}
