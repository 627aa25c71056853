//! `accept`, `reject`, `cancel`, `land`, `restore` and `clean`: what becomes of an attempt's work.

use std::path::PathBuf;

use flightdeck_domain::Code;
use serde_json::{Value, json};

use super::{Either, Target, warn_about, warn_about_work};
use crate::arguments::{Globals, api_path, text_or_stdin};
use crate::client::Client;
use crate::failure::{Outcome, Refusal};
use crate::follow::Follower;
use crate::reply::{Attempt, Conversation, Landing, LandingState, Work};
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
    target: Either,
    /// The commit's message. `-` reads it from stdin. Default: the title of the Flight or the conversation
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
    /// Once it has landed, close the Flight's other attempts
    #[arg(long)]
    reject_others: bool,
}

#[derive(clap::Args)]
pub struct Restore {
    #[command(flatten)]
    target: Either,
    /// A folder that does not exist yet, on the host where the work was done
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
        let (client, work) = self.target.find(globals).await?;
        let work: Work = match work {
            Work::Attempt(attempt) => {
                land(&globals.follower(&client), &attempt, message, self.reject_others).await?.into()
            }
            Work::Conversation(it) if self.reject_others => {
                let message = format!("{} is a conversation, so it has no others to reject", it.short_id);
                return Err(Refusal::new(Code::InvalidInput, message, "leave `--reject-others` out.").into());
            }
            Work::Conversation(it) => land_conversation(&client, &it, message).await?.into(),
        };
        globals.report(&work, || landed(&work))
    }
}

async fn land_conversation(client: &Client, it: &Conversation, message: Option<String>) -> Outcome<Conversation> {
    let input = json!({ "conversationId": it.id, "message": message, "environment": client.environment() });
    client.change_conversation("landConversation", input).await?;
    let it = client.conversation_when(&it.id, |it| it.settled).await?;
    warn_about_work(&it.clone().into());
    require_landed(&it.short_id, it.landing.as_ref())?;
    Ok(it)
}

fn require_landed(id: &str, landing: Option<&Landing>) -> Result<(), Refusal> {
    if landing.is_some_and(|landing| landing.state == LandingState::Landed) {
        return Ok(());
    }
    let cause = landing.and_then(|landing| landing.problem.clone()).unwrap_or_else(|| {
        Refusal::new(Code::IllegalTransition, "it was reopened meanwhile", format!("see `flightdeck show {id}`."))
    });
    let message = Inert::from(&*format!("cannot land {id}: {}", cause.message.raw()));
    Err(Refusal { message, ..cause })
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
    require_landed(&attempt.short_id, attempt.landing.as_ref())?;
    if reject_others && let Some(flight) = client.find_flight(&attempt.flight_id).await? {
        for other in flight.attempts.into_iter().filter(|other| other.id != attempt.id) {
            warn_about([&follower.settle(other).await?]);
        }
    }
    Ok(attempt)
}

pub(super) fn landed(work: &Work) -> String {
    let commit = work.landing().and_then(|landing| landing.commit.as_deref()).unwrap_or_default();
    let (base, changes) = (work.base_branch().cloned().unwrap_or_default(), view::attempt::changes_in(work.snapshot()));
    format!("Landed {} on {base} as {commit:.12}: {changes}", work.short_id())
}

impl Restore {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let path = api_path(&self.to)?;
        let (client, work) = self.target.find(globals).await?;
        let work =
            client.change_work("restoreConversation", json!({ "conversationId": work.id(), "path": path })).await?;
        globals.report(&work, || format!("Restored {} to {}", work.short_id(), Inert::from(&*path)))
    }
}
