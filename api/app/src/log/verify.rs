//! Checks the whole log against its hash chain and its checkpoints, and signs new ones.

use std::time::Duration;

use chrono::Utc;
use flightdeck_adapters::checkpoint;
use flightdeck_adapters::store::{self, EventFilter, Head, Indexed};
use flightdeck_domain::log::{Checkpoint, Envelope, LogError, Stored, Verified, Verifier};
use flightdeck_domain::{Code, LogId, Position};
use futures::TryStreamExt;

use super::PAGE;
use crate::reconcile::Reconciler;
use crate::{App, Mode, Result};

/// What a log is held to, besides its own chain.
#[derive(Default)]
pub struct Evidence {
    pub checkpoints: Vec<Checkpoint>,
    /// The public key that must have signed them.
    pub key: Option<String>,
}

impl Evidence {
    pub(super) fn verifier(&self, log: &LogId) -> Result<Verifier> {
        let mut verifier = Verifier::new(log);
        for signed in &self.checkpoints {
            checkpoint::check(signed, log, self.key.as_deref())?;
            verifier.expect(signed);
        }
        Ok(verifier)
    }
}

pub struct Verification {
    pub position: Position,
    pub hash: String,
    /// The error is the first thing that is wrong.
    pub outcome: Result<Verified>,
}

impl App {
    /// The checkpoints that this server has kept count too.
    pub async fn verify_log(&self, evidence: Evidence) -> Result<Verification> {
        loop {
            // Read before the head, so that none of them is past it.
            let (kept, head) = (self.signer.kept()?, self.log.head().await?);
            let outcome = match self.verify_through(&head, &evidence, &kept).await {
                Err(problem) if !matches!(problem.code, Code::LogUnreadable | Code::WrongLog) => return Err(problem),
                // What vouches for the texts that it changed lies past this head.
                Err(_) if self.was_redacted_after(head.position).await? => continue,
                outcome => outcome,
            };
            return Ok(Verification { position: head.position, hash: head.hash, outcome });
        }
    }

    pub(super) async fn was_redacted_after(&self, after: Position) -> Result<bool> {
        Ok(!self
            .log
            .events(&EventFilter { after, types: vec!["log.redacted"], ..EventFilter::default() }, 1)
            .await?
            .is_empty())
    }

    async fn verify_through(&self, head: &Head, evidence: &Evidence, kept: &[Checkpoint]) -> Result<Verified> {
        let mut verifier = evidence.verifier(&head.log)?;
        for signed in kept {
            checkpoint::check(signed, &head.log, evidence.key.as_deref())?;
            verifier.expect(signed);
        }
        let filter = EventFilter { through: Some(head.position), ..EventFilter::default() };
        let (mut pages, mut after) = (std::pin::pin!(self.log.pages(filter)), Position::START);
        while let Some(page) = pages.try_next().await? {
            let columns = store::read_indexed(&mut *self.log.read().await?, after, PAGE).await?;
            for (stored, columns) in page.iter().zip(&columns) {
                verifier.check(stored)?;
                self.verify_beside(stored, columns).await?;
                after = stored.position;
            }
        }
        Ok(verifier.finish(head.position, &head.hash)?)
    }

    /// Checks what an event keeps outside its record: the columns that find it, and its files.
    async fn verify_beside(&self, stored: &Stored, columns: &Indexed) -> Result<()> {
        let altered = |reason: String| Err(LogError::Altered { position: stored.position, reason }.into());
        let event = stored.unfolded()?;
        if *columns != Indexed::from(&event.envelope) {
            return altered("its columns do not match its record".into());
        }
        for (field, text) in &event.content {
            if !self.texts.is_intact(text).await {
                return altered(format!("the file that holds its `{field}` is missing or changed"));
            }
        }
        Ok(())
    }

    pub(super) fn sign(&self, position: Position, hash: String) -> Checkpoint {
        self.signer.sign(Checkpoint::unsigned(self.log.id().clone(), position, hash, Utc::now()))
    }

    /// Of the head, as it is now.
    pub async fn checkpoint(&self) -> Result<Checkpoint> {
        let head = self.log.head().await?;
        Ok(self.sign(head.position, head.hash))
    }

    /// Adds one to the data folder's, if the log has grown.
    pub(crate) async fn keep_checkpoint(&self) -> Result<()> {
        let (now, last) = (self.checkpoint().await?, self.signer.kept()?.pop());
        if self.mode() == Mode::Active && last.is_none_or(|last| last.position() < now.position()) {
            self.signer.keep(&now)?;
        }
        Ok(())
    }
}

pub(crate) struct Checkpoints;

impl Reconciler for Checkpoints {
    const NAME: &'static str = "checkpoints";
    const EVERY: Duration = Duration::from_secs(15 * 60);

    type Item = ();

    fn wakes_on(_: &Envelope) -> bool {
        false
    }

    async fn pending(_: &App) -> Result<Vec<()>> {
        Ok(vec![()])
    }

    async fn reconcile(app: &App, (): &()) -> Result<()> {
        app.keep_checkpoint().await
    }
}
