//! What a verb acts on, as many verbs take it and warn of it.

use crate::arguments::Globals;
use crate::client::Client;
use crate::failure::Outcome;
use crate::reply::{Attempt, Work};
use crate::terminal;

#[derive(clap::Args)]
pub struct Target {
    /// An attempt's id, such as A-7K2Q
    pub attempt: String,
}

impl Target {
    pub async fn find(&self, globals: &Globals) -> Outcome<(Client, Attempt)> {
        let client = globals.connect().await?;
        let attempt = client.attempt(&self.attempt).await?;
        Ok((client, attempt))
    }
}

#[derive(clap::Args)]
pub struct Either {
    /// An attempt's id, such as A-7K2Q, or a conversation's, such as C-5T1B
    pub id: String,
}

impl Either {
    pub async fn find(&self, globals: &Globals) -> Outcome<(Client, Work)> {
        let client = globals.connect().await?;
        let work = client.work(&self.id).await?;
        Ok((client, work))
    }
}

#[derive(clap::Args)]
pub struct OneFlight {
    /// A Flight's id, such as F-3M9X
    pub flight: String,
}

#[derive(clap::Args)]
pub struct Waiting {
    /// Return at once, and leave the agents at work
    #[arg(long, short)]
    pub detach: bool,
}

pub fn warn_about<'a>(attempts: impl IntoIterator<Item = &'a Attempt>) {
    for attempt in attempts {
        warn_about_work(&attempt.clone().into());
    }
}

/// For whatever removes a worktree.
pub fn warn_of_loss(snapshot: Option<&crate::reply::Snapshot>) {
    if let Some(snapshot) = snapshot.filter(|it| !it.too_large.is_empty()) {
        terminal::warn(format!(
            "ignored by git and too large to keep: {}",
            crate::view::listed(&snapshot.too_large)
        ));
    }
}

pub fn warn_about_work(work: &Work) {
    if let Some(warning) = work.warning() {
        terminal::warn(format!(
            "{}: {}",
            work.short_id(),
            terminal::with_hint(warning)
        ));
    }
}
