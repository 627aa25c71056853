//! Gives an attempt's agent another turn.

use flightdeck_adapters::host::Environment;
use flightdeck_domain::attempt::{Action, AttemptChange};
use flightdeck_domain::conversation::{Conversation, ConversationCommand};
use flightdeck_domain::worktree::{Worktree, WorktreeCommand};
use flightdeck_domain::{AttemptId, boxed};
use flightdeck_kernel::log::{Done, UnitOfWork};
use flightdeck_kernel::{Caller, Result};
use futures::FutureExt;

use super::attempt_request::request_on;
use super::state::{AttemptState, decide_on};
use crate::conversation::start_if_room;
use crate::text::{keep_message, keep_optional_message};
use crate::worktree::request_checkout;
use crate::{Core, Settings};

/// The turn that a message was queued for, if one was.
pub type QueuedTurn = (AttemptId, Option<u32>);

/// A follow-up. While a turn runs it waits, and becomes the next turn.
#[boxed]
pub async fn send_message(
    core: &Core,
    caller: &Caller,
    attempt: &str,
    text: String,
) -> Result<Done<QueuedTurn>> {
    let attempt_request = request_on(
        core,
        caller,
        ("sendMessage", "send to"),
        attempt,
        text.clone(),
    )
    .await?;
    core.environment_store
        .confide(&attempt_request.rows.worktree.id, &[&text])
        .await?;
    attempt_request
        .follow_up(keep_message(&core.texts, "message", text).await?)
        .await
}

/// With no `text`, a turn that did not end well is asked again, and one that did goes back to review.
#[boxed]
pub async fn resume_attempt(
    core: &Core,
    caller: &Caller,
    attempt: &str,
    text: Option<String>,
    environment: &Environment,
) -> Result<Done<QueuedTurn>> {
    let attempt_request = request_on(
        core,
        caller,
        ("resumeAttempt", "resume"),
        attempt,
        text.clone(),
    )
    .await?;
    if let Some(done) = core.log.previous_reply(&attempt_request.origin).await? {
        return Ok(done);
    }
    attempt_request.allows(Action::Resume)?;
    core.environment_store
        .confide(
            &attempt_request.rows.worktree.id,
            text.as_deref().as_slice(),
        )
        .await?;
    let settings = core.settings.clone();
    let text = keep_optional_message(&core.texts, "message", text).await?;
    core.environment_store
        .add(&attempt_request.rows.worktree.id, environment)
        .await?;
    let resume = attempt_request.submit(move |unit, attempt| {
        async move {
            let worktree = &attempt.attempt.launch.worktree;
            unit.change::<Worktree>(worktree, WorktreeCommand::Reopen)
                .await?;
            let turn = queue_turn(
                unit,
                &settings,
                &attempt,
                text.map_or(ConversationCommand::Repeat, ConversationCommand::Queue),
            )
            .await?;
            if turn.is_none() {
                request_checkout(unit, &settings, worktree).await?;
            }
            decide_on(unit, &attempt, AttemptChange::Resume).await?;
            Ok((attempt.id, turn))
        }
        .boxed()
    });
    resume.await
}

/// Gives the number of the last turn that `command` queued, if it queued any.
#[boxed]
pub async fn queue_turn(
    unit: &mut UnitOfWork,
    settings: &Settings,
    attempt: &AttemptState,
    command: ConversationCommand,
) -> Result<Option<u32>> {
    let conversation = &attempt.attempt.launch.conversation;
    unit.change::<Conversation>(conversation, command).await?;
    start_if_room(unit, settings, std::slice::from_ref(conversation)).await?;
    Ok(
        Some(unit.need::<Conversation>(conversation).await?.last_turn)
            .filter(|turn| *turn > attempt.conversation.last_turn),
    )
}
