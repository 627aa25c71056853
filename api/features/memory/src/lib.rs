//! Memory: what is kept of earlier work, how it is found, and what a launch is told of it.

mod capture;
mod curator;
mod keeping;
mod memory_access;
mod notes;
mod recall;
mod search;

use std::sync::Arc;

use flightdeck_core::Core;
use flightdeck_core::project_access::find_site;
use flightdeck_domain::host::Host;
use flightdeck_domain::memory::record::{Run, TrackRecord};
use flightdeck_domain::memory::{Memory, MemoryKind, MemoryScope, Pattern};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{
    ConversationId, FlightId, HostId, Id, MemoryId, PatternId, Position, ProjectId, boxed,
};
use flightdeck_kernel::id::full_id;
use flightdeck_kernel::log::Log;
use flightdeck_kernel::reconcile::Reconcilers;
use flightdeck_kernel::{Actor, Result, clock};
use flightdeck_projections::Shared;
use flightdeck_projections::attempt::AttemptRows;
pub use flightdeck_projections::memory::Reach;

use self::capture::{Captures, outwait_captures};
use self::curator::CurationRuns;
pub use self::curator::{
    SettingsChange, configure_memory, has_studies, hurry_curator, read_curator,
};
pub use self::keeping::{
    ChangePatternInput, RememberInput, add_pattern, change_pattern, forget, leave_feedback,
    remember,
};
pub use self::memory_access::{MemoryAccess, MemoryFilter, memory_access_of};
use self::notes::NoteCache;
pub use self::notes::{ProjectNotes, Written, create_note, notes_of_project, update_note};
pub use self::recall::{memory_hits, preview_recall, recall};
pub use self::search::{Hit, search_memory};

/// What this feature works with: the core, and the notes that it has read.
#[derive(Clone)]
pub struct Context {
    pub core: Core,
    note_cache: Arc<NoteCache>,
}

impl Context {
    pub fn new(core: Core) -> Self {
        Self {
            core,
            note_cache: Arc::default(),
        }
    }
}

/// A track record is of a project's latest attempts, since agents and models change.
const RECORDED_ATTEMPTS: usize = 1000;

pub(crate) async fn memory_scope(
    log: &Log,
    project: Option<ProjectId>,
    host: &HostId,
) -> Result<MemoryScope> {
    let is_ssh = log
        .view::<Host>(host.as_str())
        .await?
        .is_some_and(|row| row.kind.is_ssh());
    Ok(MemoryScope::of(project, is_ssh.then(|| host.clone())))
}

/// Newest first, without the forgotten.
#[boxed]
pub async fn memories(
    core: &Core,
    memory_access: &MemoryAccess,
    kind: Option<MemoryKind>,
    before: Option<Position>,
    limit: usize,
) -> Result<Vec<Shared<Memory>>> {
    outwait_captures(core).await?;
    Ok(memory_access
        .reach
        .memories(&mut *core.log.read().await?, kind, before, limit)
        .await?)
}

/// Newest first.
#[boxed]
pub async fn patterns(
    core: &Core,
    memory_access: &MemoryAccess,
    retired_too: bool,
    before: Option<Position>,
    limit: usize,
) -> Result<Vec<Shared<Pattern>>> {
    outwait_captures(core).await?;
    Ok(memory_access
        .reach
        .patterns(
            &mut *core.log.read().await?,
            retired_too && !memory_access.is_an_agents,
            before,
            limit,
        )
        .await?)
}

/// By its own id, or that of its Flight or conversation. An agent finds none that is forgotten, or another project's.
#[boxed]
pub async fn memory(core: &Core, actor: &Actor, typed: &str) -> Result<Option<Shared<Memory>>> {
    let memory_access = memory_access_of(core, actor, &MemoryFilter::default()).await?;
    outwait_captures(core).await?;
    let of_flight = full_id::<FlightId>(&core.log, typed)
        .await?
        .map(|id| MemoryId::of(&id));
    let of_conversation = full_id::<ConversationId>(&core.log, typed)
        .await?
        .map(|id| MemoryId::of(&id));
    let Some(id) = full_id(&core.log, typed)
        .await?
        .or(of_flight)
        .or(of_conversation)
    else {
        return Ok(None);
    };
    let row = core.log.view::<Memory>(id.as_str()).await?;
    Ok(row.filter(|row| memory_access.shows(&row.entry.scope, row.forgotten)))
}

#[boxed]
pub async fn pattern(core: &Core, actor: &Actor, typed: &str) -> Result<Option<Shared<Pattern>>> {
    let memory_access = memory_access_of(core, actor, &MemoryFilter::default()).await?;
    let Some(id) = full_id::<PatternId>(&core.log, typed).await? else {
        return Ok(None);
    };
    let row = core.log.view::<Pattern>(id.as_str()).await?;
    Ok(row.filter(|row| memory_access.shows(&row.learning.scope, row.retired)))
}

#[boxed]
pub async fn track_record(core: &Core, actor: &Actor, project: &str) -> Result<Vec<TrackRecord>> {
    actor.grant.require(Scope::Read)?;
    let Some(project) = find_site(core, actor, Some(project)).await?.project else {
        return Ok(Vec::new());
    };
    let attempts =
        AttemptRows::latest_in(&mut *core.log.read().await?, &project, RECORDED_ATTEMPTS).await?;
    Ok(TrackRecord::of(attempts.iter().map(|rows| {
        let agent = &rows.conversation.terms.agent;
        let span = rows.attempt.span;
        let most_used = rows
            .conversation
            .meter
            .usage_by_model
            .iter()
            .max_by_key(|(_, usage)| usage.output_tokens);
        let ended = span.ended.unwrap_or_else(clock::now);
        Run {
            // Two `cmd:` agents are told apart by their lines.
            agent: if agent.model.is_some() {
                agent.name.clone()
            } else {
                agent.label()
            },
            model: agent
                .model
                .clone()
                .or(most_used.map(|(model, _)| model.clone())),
            summary: rows.summary(),
            seconds: span
                .started
                .map(|started| (ended - started).num_seconds().unsigned_abs()),
        }
    })))
}

pub fn start_reconcilers(all: &Reconcilers, context: &Context) {
    all.spawn(&context.core, Captures);
    all.spawn(&context.core, CurationRuns);
}
