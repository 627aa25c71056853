//! Memory's settings, and how its agent is getting on.

use async_graphql::{Context, ID, Object};
use flightdeck_domain::memory::curator::Curator;
use flightdeck_memory::has_studies;

use crate::scalar::{Time, int};
use crate::text::{Problem, plain};
use crate::{Result, app};

pub struct MemorySettings(pub Curator);

/// How memory is kept and told, in every project.
#[Object]
impl MemorySettings {
    /// The curator, which writes summaries, distils patterns and organises global memory. With none, no model is asked.
    async fn agent(&self) -> Option<String> {
        self.0.settings.agent.as_ref().map(plain)
    }

    /// Whether agents get a brief.
    async fn inject(&self) -> bool {
        self.0.settings.inject
    }

    /// The most characters in a brief.
    async fn budget(&self) -> i32 {
        int(self.0.settings.budget)
    }

    /// How many new summaries in a project make the curator distil them.
    async fn distil_after(&self) -> i32 {
        int(self.0.settings.distil_after)
    }

    /// When global memory is organised each day, as `HH:MM` in UTC.
    async fn organise_at(&self) -> String {
        self.0.settings.organise_at.format("%H:%M").to_string()
    }

    /// Whether the curator has a study under way, or one that is due.
    async fn has_work(&self, context: &Context<'_>) -> Result<bool> {
        Ok(has_studies(&app(context).core, &self.0).await?)
    }

    /// The conversation of the study that is under way.
    async fn conversation_id(&self) -> Option<ID> {
        self.0
            .study
            .as_ref()
            .map(|study| (&study.conversation).into())
    }

    /// Why the last study failed, until one succeeds.
    async fn problem(&self) -> Option<Problem> {
        self.0.problem.clone().map(Into::into)
    }

    /// When the curator goes on after that.
    async fn retries_at(&self) -> Option<Time> {
        self.0.rests_until.map(Time)
    }
}
