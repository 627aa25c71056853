//! Saves, restores and removes an attempt's files on request.

use std::path::Path;

use flightdeck_domain::token::Scope;
use flightdeck_domain::worktree::{Worktree, WorktreeCommand, WorktreeError};
use flightdeck_domain::{AttemptId, Code, ConversationId, Problem};
use futures::FutureExt;

use crate::log::Done;
use crate::project::check_path;
use crate::{App, Caller, Result};

impl App {
    /// Saves the worktree now, so that a diff shows edits by hand and work under way.
    pub async fn snapshot(&self, caller: &Caller, typed: &str) -> Result<Done<ConversationId>> {
        let origin = caller.origin(Scope::Operate, "snapshot", &typed)?;
        let rows = self.conversation_rows(typed).await?;
        let (id, name) = (rows.conversation.id(), self.name_of(&rows.conversation).await?);
        let fresh = match rows.worktree.filter(|seen| seen.is_ready()) {
            Some(seen) => {
                Some((self.take_snapshot(&seen).await.map_err(|problem| problem.prevents("snapshot", name))?, seen))
            }
            None => None,
        };
        let record = self.log.submit(origin, move |decision| {
            async move {
                // If the worktree has moved on meanwhile, a reconciler is about to take a newer one.
                if let Some((snapshot, seen)) = fresh
                    && decision.is_current::<Worktree>(&seen).await?
                {
                    decision.record_fresh_snapshot(&seen, snapshot).await?;
                }
                Ok(id)
            }
            .boxed()
        });
        record.await
    }

    /// Writes the latest snapshot of an attempt, or of a conversation on its own, to a new folder on its host.
    /// It works after the Flight was deleted. With no worktree, that is its checkout before its latest turn.
    pub async fn restore(&self, caller: &Caller, typed: &str, path: String) -> Result<Done<ConversationId>> {
        let origin = caller.origin(Scope::Operate, "restore", &(typed, &path))?;
        if let Some(done) = self.log.recall(&origin).await? {
            return Ok(done);
        }
        let rows = self.conversation_rows(typed).await?;
        let (id, name) = (rows.conversation.id(), self.name_of(&rows.conversation).await?);
        let write = async {
            check_path("folder", &path)?;
            let Some(worktree) = &rows.worktree else {
                let (repo, snapshot) =
                    self.saved_checkout(&rows.conversation).await?.ok_or(WorktreeError::NoSnapshot)?;
                return Ok(repo.restore(&snapshot, Path::new(&path)).await.map(|()| None)?);
            };
            let snapshot = worktree.snapshot.as_ref().ok_or(WorktreeError::NoSnapshot)?;
            self.holder_of(worktree, snapshot).await?.restore(snapshot, Path::new(&path)).await?;
            Ok(Some((worktree.id(), snapshot.commit.clone())))
        };
        let Some((worktree, commit)) = write.await.map_err(|problem: Problem| problem.prevents("restore", name))?
        else {
            return Ok(Done { reply: id, position: self.log.head().await?.position });
        };
        let command = WorktreeCommand::RecordRestore { commit, path };
        let record = self.log.submit(origin, move |decision| {
            async move { decision.change::<Worktree>(&worktree, command).await.map(|()| id) }.boxed()
        });
        record.await
    }

    /// Tries again to remove a closed attempt's worktree, which was kept because it could not be saved.
    pub async fn remove_worktree(&self, caller: &Caller, attempt: &str) -> Result<Done<AttemptId>> {
        let attempt_request =
            self.attempt_request(caller, ("removeWorktree", "remove the worktree of"), attempt, ()).await?;
        let id = attempt_request.rows.id();
        let remove = self.log.submit(attempt_request.origin.clone(), move |decision| {
            async move {
                let attempt = decision.attempt(&id).await?;
                if attempt.attempt.verdict.is_none() {
                    let hint = "accept, reject or cancel it, and its worktree goes too.";
                    return Err(Problem::new(Code::IllegalTransition, "it is still open", hint));
                }
                decision.request_removal(&attempt).await.map(|()| id)
            }
            .boxed()
        });
        remove.await.map_err(|problem| attempt_request.refusal(problem))
    }
}
