//! Resumes a turn that failed at a rate limit, or hands its attempt to the fallback agent.

use std::time::Duration;

use chrono::Utc;
use flightdeck_adapters::host::Environment;
use flightdeck_domain::agent::OnRateLimit;
use flightdeck_domain::attempt::Attempt;
use flightdeck_domain::conversation::{Conversation, ConversationCommand, Outcome, Output, Turn};
use flightdeck_domain::log::Envelope;
use flightdeck_domain::{AttemptId, ConversationId, FailureCategory, Text};
use flightdeck_projections::{Shared, cost};
use futures::FutureExt;

use crate::caller::Origin;
use crate::reconcile::{Reconciler, is_transient};
use crate::{App, Caller, Result};

/// A timer stands still while the machine sleeps, so the clock is read again this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);

pub(crate) struct RateLimits;

impl Reconciler for RateLimits {
    const NAME: &'static str = "rate limits";
    type Item = ConversationId;

    fn wakes_on(event: &Envelope) -> bool {
        event.type_name == "conversation.turn_ended"
    }

    async fn pending(app: &App) -> Result<Vec<ConversationId>> {
        Ok(cost::rate_limited(&mut *app.log.read().await?).await?)
    }

    async fn reconcile(app: &App, id: &ConversationId) -> Result<()> {
        loop {
            let mut watch = app.log.watch();
            let row = app.log.row::<Conversation>(id).await?;
            if !row.rate_limits.recourse_due {
                return Ok(());
            }
            let left = row.resumes_at(row.updated.at).and_then(|at| (at - Utc::now()).to_std().ok());
            let rows = app.conversation_rows(id.as_str()).await?;
            if left.is_some() || !row.is_settled(rows.worktree.as_ref().map(|worktree| &worktree.view)) {
                let streams = [id.as_str(), row.terms.worktree().map_or("", AsRef::as_ref)];
                let sleep = left.map_or(LONGEST_SLEEP, |left| left.min(LONGEST_SLEEP));
                let _ = tokio::time::timeout(sleep, watch.until_change_in(&streams)).await;
                continue;
            }
            let done = match (&row.terms.agent.on_rate_limit, row.terms.attempt()) {
                (OnRateLimit::Fallback { agent }, Some(attempt)) => hand_over(app, &row, attempt, agent).await,
                _ => resume(app, &row).await,
            };
            return match done {
                Err(problem) if !is_transient(&problem) => {
                    conclude(app, &row, format!("Could not go on after the rate limit: {problem}")).await
                }
                done => done,
            };
        }
    }
}

async fn resume(app: &App, row: &Shared<Conversation>) -> Result<()> {
    let (inner, seen) = (app.clone(), row.clone());
    let resumed = app.log.submit(Origin::following(row.updated), move |decision| {
        async move {
            if !decision.is_current::<Conversation>(&seen).await? {
                return Ok(());
            }
            let id = seen.id();
            decision.converse(&id, ConversationCommand::Repeat).await?;
            decision.start_if_room(&inner.settings, &[id]).await
        }
        .boxed()
    });
    resumed.await.map(drop)
}

async fn hand_over(app: &App, row: &Shared<Conversation>, attempt: &AttemptId, agent: &Text) -> Result<()> {
    if let Some(earlier) = &app.log.row::<Attempt>(attempt).await?.attempt.launch.replaces
        && let Turn::Ended { outcome: Outcome::Failed(failure), .. } =
            &app.attempt_rows(earlier.as_str()).await?.conversation.turn
        && failure.category == FailureCategory::RateLimit
    {
        return conclude(app, row, "Not handed over: this attempt itself took over after a rate limit.".into()).await;
    }
    // The key makes it happen once, even if the server ends before it has been noted.
    let caller = Caller::system(Some(format!("fallback of {attempt}")), None);
    app.take_over(&caller, attempt.as_str(), (app.whole_text(agent).await?, None), Environment::default(), true)
        .await?;
    conclude(app, row, "Handed over to the fallback agent, because of the rate limit.".into()).await
}

async fn conclude(app: &App, row: &Shared<Conversation>, notice: String) -> Result<()> {
    let id = row.id();
    let concluded = app.log.submit(Origin::following(row.updated), move |decision| {
        async move {
            decision.converse(&id, ConversationCommand::Record(Output::Notice { text: Text::short(notice) })).await?;
            decision.converse(&id, ConversationCommand::EndRecourse).await
        }
        .boxed()
    });
    concluded.await.map(drop)
}
