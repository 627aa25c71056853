//! Resumes a turn that failed at a rate limit, or hands its attempt to the fallback agent.

use std::time::Duration;

use flightdeck_adapters::host::Environment;
use flightdeck_domain::agent::OnRateLimit;
use flightdeck_domain::attempt::Attempt;
use flightdeck_domain::conversation::{Conversation, ConversationCommand, Outcome, Output, Turn};
use flightdeck_domain::log::Envelope;
use flightdeck_domain::{AttemptId, ConversationId, FailureCategory, Text};
use flightdeck_kernel::log::Log;
use flightdeck_kernel::reconcile::{Reconciler, is_transient};
use flightdeck_kernel::{Caller, Origin, Result, clock};
use flightdeck_projections::{Shared, cost};
use futures::FutureExt;

use crate::Core;
use crate::attempt::attempt_rows;
use crate::conversation::{conversation_rows, converse, start_if_room};
use crate::flight::take_over;
use crate::text::whole_text;

/// A timer stands still while the machine sleeps, so the clock is read again this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);

/// The reconciler that resumes a turn after a rate limit, or hands it over.
pub(crate) struct RateLimits;

impl Reconciler for RateLimits {
    const NAME: &'static str = "rate limits";
    type Context = Core;
    type Item = ConversationId;

    fn wakes_on(event: &Envelope) -> bool {
        event.type_name == "conversation.turn_ended"
    }

    async fn pending(core: &Core) -> Result<Vec<ConversationId>> {
        Ok(cost::rate_limited(&mut *core.log.read().await?).await?)
    }

    async fn reconcile(core: &Core, id: &ConversationId) -> Result<()> {
        loop {
            let mut watch = core.log.watch();
            let row = core.log.row::<Conversation>(id).await?;
            if !row.rate_limits.recourse_due {
                return Ok(());
            }
            let left = row
                .resumes_at(row.updated.at)
                .and_then(|at| (at - clock::now()).to_std().ok());
            let rows = conversation_rows(&core.log, id.as_str()).await?;
            if left.is_some()
                || !row.is_settled(rows.worktree.as_ref().map(|worktree| &worktree.view))
            {
                let streams = [id.as_str(), row.terms.worktree().map_or("", AsRef::as_ref)];
                let sleep = left.map_or(LONGEST_SLEEP, |left| left.min(LONGEST_SLEEP));
                let _ = tokio::time::timeout(sleep, watch.until_change_in(&streams)).await;
                continue;
            }
            let done = match (&row.terms.agent.on_rate_limit, row.terms.attempt()) {
                (OnRateLimit::Fallback { agent }, Some(attempt)) => {
                    hand_over(core, &row, attempt, agent).await
                }
                _ => resume(core, &row).await,
            };
            return match done {
                Err(problem) if !is_transient(&problem) => {
                    conclude(
                        &core.log,
                        &row,
                        format!("Could not go on after the rate limit: {problem}"),
                    )
                    .await
                }
                done => done,
            };
        }
    }
}

async fn resume(core: &Core, row: &Shared<Conversation>) -> Result<()> {
    let settings = core.settings.clone();
    let seen = row.clone();
    let resumed = core
        .log
        .submit(Origin::following(row.updated), move |unit| {
            async move {
                if !unit.is_current::<Conversation>(&seen).await? {
                    return Ok(());
                }
                let id = seen.id();
                converse(unit, &id, ConversationCommand::Repeat).await?;
                start_if_room(unit, &settings, &[id]).await
            }
            .boxed()
        });
    resumed.await.map(drop)
}

async fn hand_over(
    core: &Core,
    row: &Shared<Conversation>,
    attempt: &AttemptId,
    agent: &Text,
) -> Result<()> {
    if let Some(earlier) = &core
        .log
        .row::<Attempt>(attempt)
        .await?
        .attempt
        .launch
        .replaces
        && let Turn::Ended {
            outcome: Outcome::Failed(failure),
            ..
        } = &attempt_rows(&core.log, earlier.as_str())
            .await?
            .conversation
            .turn
        && failure.category == FailureCategory::RateLimit
    {
        return conclude(
            &core.log,
            row,
            "Not handed over: this attempt itself took over after a rate limit.".into(),
        )
        .await;
    }
    // The key makes it happen once, even if the server ends before it has been noted.
    let caller = Caller::system(Some(format!("fallback of {attempt}")), None);
    take_over(
        core,
        &caller,
        attempt.as_str(),
        (whole_text(&core.texts, agent).await?, None),
        Environment::default(),
        true,
    )
    .await?;
    conclude(
        &core.log,
        row,
        "Handed over to the fallback agent, because of the rate limit.".into(),
    )
    .await
}

async fn conclude(log: &Log, row: &Shared<Conversation>, notice: String) -> Result<()> {
    let id = row.id();
    let concluded = log.submit(Origin::following(row.updated), move |unit| {
        async move {
            converse(
                unit,
                &id,
                ConversationCommand::Record(Output::Notice {
                    text: Text::short(notice),
                }),
            )
            .await?;
            converse(unit, &id, ConversationCommand::EndRecourse).await
        }
        .boxed()
    });
    concluded.await.map(drop)
}
