//! Checks the whole log against its hash chain.

use flightdeck_adapters::store::{self, EventFilter, Head, Indexed};
use flightdeck_domain::log::{LogError, Stored, Verifier};
use flightdeck_domain::{Code, Position, Problem};
use futures::TryStreamExt;

use super::PAGE;
use crate::{App, Result};

pub struct Verification {
    pub position: Position,
    pub hash: String,
    /// The first thing that is wrong, if anything is.
    pub problem: Option<Problem>,
}

impl App {
    pub async fn verify_log(&self) -> Result<Verification> {
        let head = self.log.head().await?;
        let problem = match self.verify_through(&head).await {
            Ok(()) => None,
            Err(problem) if problem.code == Code::LogUnreadable => Some(problem),
            Err(other) => return Err(other),
        };
        Ok(Verification { position: head.position, hash: head.hash, problem })
    }

    async fn verify_through(&self, head: &Head) -> Result<()> {
        let mut verifier = Verifier::new(&head.log);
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
}
