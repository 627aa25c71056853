//! Saves, restores and removes an attempt's files on request.

use std::path::Path;

use flightdeck_domain::attempt::Action;
use flightdeck_domain::token::Scope;
use flightdeck_domain::worktree::{Worktree, WorktreeCommand, WorktreeError};
use flightdeck_domain::{AttemptId, Code, ConversationId, Problem, boxed};
use flightdeck_kernel::log::Done;
use flightdeck_kernel::{Caller, Result};
use futures::FutureExt;

use super::attempt_request::request_on;
use super::state::{attempt_state, request_removal};
use crate::Core;
use crate::conversation::{conversation_rows, name_of};
use crate::project::check_path;
use crate::worktree::{holder_of, record_fresh_snapshot, saved_checkout, take_snapshot};

/// Saves the worktree now, so that a diff shows edits by hand and work under way.
#[boxed]
pub async fn snapshot(core: &Core, caller: &Caller, typed: &str) -> Result<Done<ConversationId>> {
    let origin = caller.origin(Scope::Operate, "snapshot", &typed)?;
    let rows = conversation_rows(&core.log, typed).await?;
    let id = rows.conversation.id();
    let name = name_of(&core.log, &rows.conversation).await?;
    let fresh = match rows.worktree.filter(|seen| seen.is_ready()) {
        Some(seen) => Some((
            take_snapshot(core, &seen)
                .await
                .map_err(|problem| problem.prevents("snapshot", name))?,
            seen,
        )),
        None => None,
    };
    let record = core.log.submit(origin, move |unit| {
        async move {
            // If the worktree has moved on meanwhile, a reconciler is about to take a newer one.
            if let Some((snapshot, seen)) = fresh
                && unit.is_current::<Worktree>(&seen).await?
            {
                record_fresh_snapshot(unit, &seen, snapshot).await?;
            }
            Ok(id)
        }
        .boxed()
    });
    record.await
}

/// Writes the latest snapshot of an attempt, or of a conversation on its own, to a new folder on its host.
/// It works after the Flight was deleted. With no worktree, that is its checkout before its latest turn.
#[boxed]
pub async fn restore(
    core: &Core,
    caller: &Caller,
    typed: &str,
    path: String,
) -> Result<Done<ConversationId>> {
    let origin = caller.origin(Scope::Operate, "restore", &(typed, &path))?;
    if let Some(done) = core.log.previous_reply(&origin).await? {
        return Ok(done);
    }
    let rows = conversation_rows(&core.log, typed).await?;
    let id = rows.conversation.id();
    let name = name_of(&core.log, &rows.conversation).await?;
    let write = async {
        check_path("folder", &path)?;
        let Some(worktree) = &rows.worktree else {
            let (repo, snapshot) = saved_checkout(core, &rows.conversation)
                .await?
                .ok_or(WorktreeError::NoSnapshot)?;
            return Ok(repo
                .restore(&snapshot, Path::new(&path))
                .await
                .map(|()| None)?);
        };
        let snapshot = worktree
            .snapshot
            .as_ref()
            .ok_or(WorktreeError::NoSnapshot)?;
        holder_of(core, worktree, snapshot)
            .await?
            .restore(snapshot, Path::new(&path))
            .await?;
        Ok(Some((worktree.id(), snapshot.commit.clone())))
    };
    let Some((worktree, commit)) = write
        .await
        .map_err(|problem: Problem| problem.prevents("restore", name))?
    else {
        return Ok(Done {
            reply: id,
            position: core.log.head().await?.position,
        });
    };
    let command = WorktreeCommand::RecordRestore { commit, path };
    let record = core.log.submit(origin, move |unit| {
        async move {
            unit.change::<Worktree>(&worktree, command)
                .await
                .map(|()| id)
        }
        .boxed()
    });
    record.await
}

/// Tries again to remove a closed attempt's worktree, which was kept because it could not be saved.
#[boxed]
pub async fn remove_worktree(
    core: &Core,
    caller: &Caller,
    attempt: &str,
) -> Result<Done<AttemptId>> {
    let attempt_request = request_on(
        core,
        caller,
        ("removeWorktree", "remove the worktree of"),
        attempt,
        (),
    )
    .await?;
    let id = attempt_request.rows.id();
    let remove = core
        .log
        .submit(attempt_request.origin.clone(), move |unit| {
            async move {
                let attempt = attempt_state(unit, &id).await?;
                if attempt.allows(Action::Clean).is_err() {
                    let hint = "accept, reject or cancel it, and its worktree goes too.";
                    return Err(Problem::new(
                        Code::IllegalTransition,
                        "it is still open",
                        hint,
                    ));
                }
                request_removal(unit, &attempt).await.map(|()| id)
            }
            .boxed()
        });
    remove
        .await
        .map_err(|problem| attempt_request.refusal(problem))
}
