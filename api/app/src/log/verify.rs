//! Checks the whole log against its hash chain and its checkpoints, and signs new ones.

use std::time::Duration;

use chrono::Utc;
use flightdeck_adapters::checkpoint;
use flightdeck_adapters::store::{self, EventFilter, Head, Indexed};
use flightdeck_domain::log::{Checkpoint, Envelope, LogError, Stored, Verified, Verifier};
use flightdeck_domain::{Code, LogId, Position, Problem};
use futures::TryStreamExt;

use super::PAGE;
use crate::reconcile::Reconciler;
use crate::{App, Mode, Result};

/// What a log is held to, besides its own chain.
#[derive(Default)]
pub struct Evidence {
    pub checkpoints: Vec<Checkpoint>,
    /// The public keys, separated by commas, of which one must have signed each checkpoint and each redaction.
    pub key: Option<String>,
    /// Whether a long text whose file is gone is passed over. One that has changed never is.
    pub spares_lost_texts: bool,
}

impl Evidence {
    pub(super) fn verifier(&self, log: &LogId) -> Result<Verifier> {
        let mut verifier = Verifier::new(log, checkpoint::trust(self.key.as_deref()));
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
    /// This server's own.
    pub public_key: String,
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
            let public_key = self.signer.public_key();
            return Ok(Verification { position: head.position, hash: head.hash, public_key, outcome });
        }
    }

    pub(crate) async fn was_redacted_after(&self, after: Position) -> Result<bool> {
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
                self.verify_beside(stored, columns, evidence.spares_lost_texts).await?;
                after = stored.position;
            }
        }
        Ok(verifier.finish(head.position, &head.hash)?)
    }

    /// Checks what an event keeps outside its record: the columns that find it, and its files.
    async fn verify_beside(&self, stored: &Stored, columns: &Indexed, spares_lost: bool) -> Result<()> {
        let altered = |reason: String| Err(LogError::Altered { position: stored.position, reason }.into());
        let event = stored.unfolded()?;
        if *columns != Indexed::from(&event.envelope) {
            return altered("its columns do not match its record".into());
        }
        for (field, text) in &event.content {
            if !spares_lost && self.texts.is_missing(text).await {
                let problem: Problem = LogError::Altered {
                    position: stored.position,
                    reason: format!("the file that holds its `{field}` is missing"),
                }
                .into();
                return Err(Problem {
                    hint: "put it back in `texts/` from a backup. Until then only that text is cut short.".into(),
                    ..problem
                });
            }
            if !(self.texts.is_intact(text).await || (spares_lost && self.texts.is_missing(text).await)) {
                return altered(format!("the file that holds its `{field}` has changed"));
            }
        }
        Ok(())
    }

    fn sign(&self, position: Position, hash: String) -> Checkpoint {
        self.signer.sign(Checkpoint::unsigned(self.log.id().clone(), position, hash, Utc::now()))
    }

    /// A signature must not lend a changed log the server's word, so none leaves before all of the log is verified.
    pub(super) async fn sign_if_whole(&self, position: Position, hash: String) -> Result<Checkpoint> {
        let signed = self.sign(position, hash);
        let verification =
            self.verify_log(Evidence { checkpoints: vec![signed.clone()], key: None, spares_lost_texts: true }).await?;
        verification.outcome.map(|_| signed).map_err(|problem| problem.prevents("sign", "the log"))
    }

    /// Of the head, as it is now.
    pub async fn checkpoint(&self) -> Result<Checkpoint> {
        let head = self.log.head().await?;
        self.sign_if_whole(head.position, head.hash).await
    }

    /// Adds one to the data folder's, if the log has grown. Only the events since the last are checked, so that
    /// stopping takes no longer on a long log.
    pub(crate) async fn keep_checkpoint(&self) -> Result<()> {
        if self.mode() != Mode::Active {
            return Ok(());
        }
        // A redaction would change texts under the check.
        let _alone = self.log.upkeep.lock().await;
        let (last, head, trust) = (self.signer.kept()?.pop(), self.log.head().await?, checkpoint::trust(None));
        let (after, mut verifier) = match &last {
            Some(last) => (last.position(), Verifier::after(last, trust)),
            None => (Position::START, Verifier::new(&head.log, trust)),
        };
        let filter = EventFilter { after, through: Some(head.position), ..EventFilter::default() };
        let mut pages = std::pin::pin!(self.log.pages(filter));
        while let Some(page) = pages.try_next().await? {
            page.iter().try_for_each(|stored| verifier.check(stored))?;
        }
        verifier.finish(head.position, &head.hash)?;
        if head.position > after {
            self.signer.keep(&self.sign(head.position, head.hash))?;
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
