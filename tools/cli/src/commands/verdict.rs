//! `accept`, `reject`, `cancel`, `restore` and `clean`: what becomes of an attempt's work.

use std::path::PathBuf;

use cynic::QueryFragment;
use serde::Serialize;

use super::{Either, Target, warn_about};
use crate::arguments::{Globals, api_path};
use crate::client::{Mutation, mutations};
use crate::failure::Outcome;
use crate::follow::Follower;
use crate::reply::enums::CheckState;
use crate::reply::{Attempt, AttemptStatus, ChangedWork, LandingState};
use crate::terminal::TerminalSafe;
use crate::{schema, view};

#[derive(clap::Args)]
pub struct Accept {
    #[command(flatten)]
    target: Target,
    /// Refuse unless the worktree still holds this tree, which `diff` names
    #[arg(long)]
    tree: Option<String>,
    /// Accept it although its evidence is against it or missing, or confirm what needs a person. The reason is recorded
    #[arg(long = "override", value_name = "REASON", allow_hyphen_values = true)]
    override_reason: Option<String>,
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
pub struct Restore {
    #[command(flatten)]
    target: Either,
    /// A folder that does not exist yet, on the host where the work was done
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    to: PathBuf,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "CallOffLandingPayload")]
#[serde(rename_all = "camelCase")]
struct CalledOff {
    subject_id: String,
    position: String,
}

mutations! {
    #[derive(cynic::InputObject)]
    accept_attempt(AcceptAttemptInput {
        attempt_id: String, expected_tree: Option<String>, override_reason: Option<String>,
    }),
    reject_attempt(RejectAttemptInput { attempt_id: String, reason: Option<String> }),
    cancel_attempt(CancelAttemptInput { attempt_id: String }),
    remove_worktree(RemoveWorktreeInput { attempt_id: String }) -> "AttemptPayload" { attempt: Attempt };
    call_off_landing(CallOffLandingInput { subject_id: String }) -> CalledOff;
    restore_conversation(RestoreConversationInput { conversation_id: String, path: String }) -> ChangedWork;
}

pub(super) fn acceptance(
    attempt: &Attempt,
    expected_tree: Option<String>,
    override_reason: Option<String>,
) -> Mutation<Attempt> {
    AcceptAttemptInput {
        attempt_id: attempt.id.clone(),
        expected_tree,
        override_reason,
    }
    .into()
}

pub(super) fn cancellation(attempt: &Attempt) -> Mutation<Attempt> {
    CancelAttemptInput {
        attempt_id: attempt.id.clone(),
    }
    .into()
}

impl Accept {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let (client, attempt) = self.target.find(globals).await?;
        let follower = globals.follower(&client);
        let overrides = self.override_reason.is_some();
        // The evidence that is on its way decides. An override waits only for the checks, which hold the files.
        let can_decide = |it: &Attempt| {
            !it.is_being_proven() || (overrides && it.checks.state != CheckState::Running)
        };
        let attempt = follower.watch_quietly(attempt, can_decide).await?;
        let attempt = carry_out(
            &follower,
            acceptance(&attempt, self.tree, self.override_reason),
        )
        .await?;
        warn_about([&attempt]);
        if attempt.task_key.is_some() {
            super::land::require_landed(&attempt.short_id, attempt.landing.as_ref())?;
        }
        globals.report(&attempt, || view::attempt::summary(&attempt))
    }
}

impl Reject {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let rejection = |it: &Attempt| {
            RejectAttemptInput {
                attempt_id: it.id.clone(),
                reason: self.reason,
            }
            .into()
        };
        report_closed(&decide(&self.target, globals, rejection).await?, globals)
    }
}

pub async fn cancel(target: &Target, globals: &Globals) -> Outcome {
    let client = globals.connect().await?;
    let id = &target.attempt;
    let landing = match client.find_flight(id).await? {
        Some(flight) => flight.integration.and_then(|it| it.landing),
        None => client
            .find_conversation(id)
            .await?
            .filter(|it| it.attempt_id.is_none())
            .and_then(|it| it.landing),
    };
    if landing.is_some_and(|landing| landing.state == LandingState::Pending) {
        let reply = client
            .mutate(CallOffLandingInput {
                subject_id: id.clone(),
            })
            .await?;
        return globals.report(&reply, || "Its landing is called off.".into());
    }
    let attempt = decide(target, globals, cancellation).await?;
    // Only its landing was called off.
    if attempt.status == AttemptStatus::Completed {
        return globals.report(&attempt, || view::attempt::summary(&attempt));
    }
    report_closed(&attempt, globals)
}

fn report_closed(attempt: &Attempt, globals: &Globals) -> Outcome {
    let has_work = attempt
        .snapshot
        .as_ref()
        .is_some_and(|snapshot| snapshot.files > 0);
    let restore = has_work.then(|| {
        (
            format!("restore {} --to DIR", attempt.short_id),
            "bring its work back",
        )
    });
    let steps = view::next_steps(restore.into_iter().collect());
    globals.report(attempt, || {
        view::sections([view::attempt::summary(attempt), steps])
    })
}

async fn decide(
    target: &Target,
    globals: &Globals,
    decision: impl FnOnce(&Attempt) -> Mutation<Attempt>,
) -> Outcome<Attempt> {
    let (client, attempt) = target.find(globals).await?;
    let attempt = carry_out(&globals.follower(&client), decision(&attempt)).await?;
    warn_about([&attempt]);
    super::subject::warn_of_loss(attempt.snapshot.as_ref());
    Ok(attempt)
}

/// Records an intent about an attempt, and waits for its outcome.
pub(super) async fn carry_out(
    follower: &Follower<'_>,
    mutation: impl Into<Mutation<Attempt>>,
) -> Outcome<Attempt> {
    follower
        .settle(follower.client.mutate(mutation).await?)
        .await
}

pub async fn clean(target: &Target, globals: &Globals) -> Outcome {
    let (client, attempt) = target.find(globals).await?;
    let attempt = carry_out(
        &globals.follower(&client),
        RemoveWorktreeInput {
            attempt_id: attempt.id,
        },
    )
    .await?;
    if let (Some(_), Some(cause)) = (&attempt.worktree_path, &attempt.warning) {
        return Err(cause.clone().into());
    }
    warn_about([&attempt]);
    globals.report(&attempt, || {
        format!("{} has no worktree now.", attempt.short_id)
    })
}

impl Restore {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let path = api_path(&self.to)?;
        let (client, work) = self.target.find(globals).await?;
        let work = client
            .change_work(RestoreConversationInput {
                conversation_id: work.id().into(),
                path: path.clone(),
            })
            .await?;
        globals.report(&work, || {
            format!(
                "Restored {} to {}",
                work.short_id(),
                TerminalSafe::from(&*path)
            )
        })
    }
}
