//! Memory: what is kept of earlier work, how it is found, and what a launch is told of it.

mod capture;
mod curator;
mod keeping;
mod memory_access;
mod notes;
mod recall;
mod search;

use chrono::Utc;
use flightdeck_domain::host::Host;
use flightdeck_domain::memory::record::{Run, TrackRecord};
use flightdeck_domain::memory::{Memory, MemoryKind, MemoryScope, Pattern};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{ConversationId, FlightId, HostId, Id, MemoryId, PatternId, Position, ProjectId};
use flightdeck_projections::Shared;
use flightdeck_projections::attempt::AttemptRows;
pub use flightdeck_projections::memory::Reach;

pub(crate) use self::capture::Captures;
pub use self::curator::SettingsChange;
pub(crate) use self::curator::Studies;
pub use self::keeping::{NewMemory, PatternChange};
pub use self::memory_access::{MemoryAccess, Whose};
pub(crate) use self::notes::NoteCache;
pub use self::notes::{ProjectNotes, Written};
pub use self::recall::Recalled;
pub use self::search::{Found, Hit};
use crate::{Actor, App, Result};

/// A track record is of a project's latest attempts, since agents and models change.
const RECORDED_ATTEMPTS: usize = 1000;

impl App {
    pub(crate) async fn memory_scope(&self, project: Option<ProjectId>, host: &HostId) -> Result<MemoryScope> {
        let is_ssh = self.log.view::<Host>(host.as_str()).await?.is_some_and(|row| row.kind.is_ssh());
        Ok(MemoryScope::of(project, is_ssh.then(|| host.clone())))
    }

    /// Newest first, without the forgotten.
    pub async fn memories(
        &self,
        memory_access: &MemoryAccess,
        kind: Option<MemoryKind>,
        before: Option<Position>,
        limit: usize,
    ) -> Result<Vec<Shared<Memory>>> {
        self.outwait_captures().await?;
        Ok(memory_access.reach.memories(&mut *self.log.read().await?, kind, before, limit).await?)
    }

    /// Newest first.
    pub async fn patterns(
        &self,
        memory_access: &MemoryAccess,
        retired_too: bool,
        before: Option<Position>,
        limit: usize,
    ) -> Result<Vec<Shared<Pattern>>> {
        self.outwait_captures().await?;
        Ok(memory_access
            .reach
            .patterns(&mut *self.log.read().await?, retired_too && !memory_access.is_an_agents, before, limit)
            .await?)
    }

    /// By its own id, or that of its Flight or conversation. An agent finds none that is forgotten, or another project's.
    pub async fn memory(&self, actor: &Actor, typed: &str) -> Result<Option<Shared<Memory>>> {
        let memory_access = self.memory_access(actor, &Whose::default()).await?;
        self.outwait_captures().await?;
        let of_flight = self.full_id::<FlightId>(typed).await?.map(|id| MemoryId::of(&id));
        let of_conversation = self.full_id::<ConversationId>(typed).await?.map(|id| MemoryId::of(&id));
        let Some(id) = self.full_id(typed).await?.or(of_flight).or(of_conversation) else { return Ok(None) };
        let row = self.log.view::<Memory>(id.as_str()).await?;
        Ok(row.filter(|row| memory_access.shows(&row.entry.scope, row.forgotten)))
    }

    pub async fn pattern(&self, actor: &Actor, typed: &str) -> Result<Option<Shared<Pattern>>> {
        let memory_access = self.memory_access(actor, &Whose::default()).await?;
        let Some(id) = self.full_id::<PatternId>(typed).await? else { return Ok(None) };
        let row = self.log.view::<Pattern>(id.as_str()).await?;
        Ok(row.filter(|row| memory_access.shows(&row.learning.scope, row.retired)))
    }

    pub async fn track_record(&self, actor: &Actor, project: &str) -> Result<Vec<TrackRecord>> {
        actor.grant.require(Scope::Read)?;
        let Some(project) = self.site(actor, Some(project)).await?.project else { return Ok(Vec::new()) };
        let attempts = AttemptRows::latest_in(&mut *self.log.read().await?, &project, RECORDED_ATTEMPTS).await?;
        Ok(TrackRecord::of(attempts.iter().map(|rows| {
            let (agent, span) = (&rows.conversation.terms.agent, rows.attempt.span);
            let most_used = rows.conversation.usage_by_model.iter().max_by_key(|(_, usage)| usage.output_tokens);
            let ended = span.ended.unwrap_or_else(Utc::now);
            Run {
                // Two `cmd:` agents are told apart by their lines.
                agent: if agent.model.is_some() { agent.name.clone() } else { agent.label() },
                model: agent.model.clone().or(most_used.map(|(model, _)| model.clone())),
                tally: rows.tally(),
                seconds: span.started.map(|started| (ended - started).num_seconds().unsigned_abs()),
            }
        })))
    }
}
