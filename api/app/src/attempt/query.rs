//! Reads attempts, and what removing one would cost.

use std::path::Path;

use flightdeck_adapters::git::Survey;
use flightdeck_domain::{AttemptId, FlightId};
use flightdeck_projections::attempt::AttemptRows;
use futures::{Stream, StreamExt};

use crate::id::not_found;
use crate::{App, Result};

/// What closing an attempt, or deleting its Flight, would do.
pub struct RemovalPreview {
    /// Whether its agent is still at work, or waits for a slot.
    pub stops_agent: bool,
    /// Whether it holds changes that are not on the base. `restore` can still bring them back, unless the survey
    /// finds that the worktree cannot be saved.
    pub unlanded_work: bool,
    pub survey: Survey,
}

impl App {
    /// Also finds the attempts of a deleted Flight, since their work can still be restored.
    pub async fn attempt(&self, typed: &str) -> Result<Option<AttemptRows>> {
        let Some(id) = self.full_id::<AttemptId>(typed).await? else { return Ok(None) };
        Ok(AttemptRows::by_ids(&mut *self.log.read().await?, &[id]).await?.pop())
    }

    /// An attempt that must exist.
    pub async fn attempt_rows(&self, typed: &str) -> Result<AttemptRows> {
        let hint = "`flightdeck show FLIGHT` lists a Flight's attempts, whose ids look like A-7K2Q.";
        self.attempt(typed).await?.ok_or_else(|| not_found("attempt", typed, hint))
    }

    /// In launch order.
    pub async fn attempts_of(&self, flights: &[FlightId]) -> Result<Vec<AttemptRows>> {
        Ok(AttemptRows::of_flights(&mut *self.log.read().await?, flights).await?)
    }

    /// The attempt now, and then its latest state after each change.
    pub fn follow_attempt(&self, rows: &AttemptRows) -> impl Stream<Item = Result<AttemptRows>> + Send + use<> {
        let streams = [&rows.attempt.id, &rows.conversation.id, &rows.worktree.id].map(String::clone);
        let (app, id) = (self.clone(), rows.id());
        self.log.watch().ticks(move |envelope| streams.contains(&envelope.stream)).then(move |()| {
            let (app, id) = (app.clone(), id.clone());
            async move { app.attempt_rows(id.as_str()).await }
        })
    }

    /// Looks at the worktree as it is now.
    pub async fn removal_preview(&self, rows: &AttemptRows) -> Result<RemovalPreview> {
        let worktree = &rows.worktree;
        let mut survey = Survey::default();
        if let Some(path) = worktree.path().map(Path::new).filter(|_| !worktree.is_being_removed()) {
            let repo = self.site_repo(worktree).await?;
            if repo.worktree_exists(path).await {
                survey = repo.survey(&self.snapshot_request(worktree)?).await?;
            }
        }
        let stops_agent = rows.progress().status.is_live();
        // An agent at work may have committed since the last snapshot.
        let unsaved = !survey.uncommitted.is_empty() || (worktree.writer.is_some() && worktree.is_ready());
        let unlanded_work = worktree.has_unlanded_work() || unsaved;
        Ok(RemovalPreview { stops_agent, unlanded_work, survey })
    }
}
