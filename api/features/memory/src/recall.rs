//! Gathers what may bear on a prompt, for the brief and the hint.

use flightdeck_adapters::store::EventFilter;
use flightdeck_core::conversation::{Recalled, briefs_in};
use flightdeck_core::project::project_in;
use flightdeck_core::project_access::find_site;
use flightdeck_domain::memory::brief::{BriefLine, Recall};
use flightdeck_domain::memory::{Memory, MemoryScope};
use flightdeck_domain::project::Folder;
use flightdeck_domain::search::{Keywords, rarity};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{FlightId, Position, ProjectId, boxed};
use flightdeck_kernel::log::Log;
use flightdeck_kernel::{Actor, Result};
use flightdeck_projections::Shared;
use flightdeck_projections::flight::FlightView;
use flightdeck_projections::memory::{Reach, patterns_in};
use flightdeck_projections::search::{Kind, Search};

use crate::capture::outwait_captures;
use crate::curator::read_curator;
use crate::notes::notes_in;
use crate::{Context, memory_scope};

/// How many of the best hits are asked whether they are related.
const CANDIDATES: usize = 30;

/// What a launch with this prompt would be told now.
#[boxed]
pub async fn preview_recall(
    context: &Context,
    actor: &Actor,
    project: &str,
    prompt: &str,
) -> Result<Recalled> {
    actor.grant.require(Scope::Read)?;
    let site = find_site(&context.core, actor, Some(project)).await?;
    recall_from(context, site.project, &site.folder, prompt, None).await
}

/// Memory never stands in the way of a launch, so a failure here gives nothing.
#[boxed]
pub async fn recall(
    context: &Context,
    folder: &Folder,
    prompt: &str,
    flight: Option<&FlightId>,
) -> Recalled {
    let recall = async {
        recall_from(
            context,
            project_in(&context.core.log, folder)
                .await?
                .map(|row| row.id()),
            folder,
            prompt,
            flight,
        )
        .await
    };
    Box::pin(recall).await.unwrap_or_else(|problem| {
        tracing::warn!(%problem, "nothing is recalled for this launch");
        Recalled::default()
    })
}

async fn recall_from(
    context: &Context,
    project: Option<ProjectId>,
    folder: &Folder,
    prompt: &str,
    flight: Option<&FlightId>,
) -> Result<Recalled> {
    let prompt = Keywords::of(prompt);
    let mut patterns = Vec::new();
    let mut memories = Vec::new();
    if project.is_some() {
        outwait_captures(&context.core).await?;
        let scope = memory_scope(&context.core.log, project, &folder.host).await?;
        patterns = patterns_in(&mut *context.core.log.read().await?, &scope, false).await?;
        memories = memories_like(&context.core.log, &prompt, &scope).await?;
    }
    let project_notes = notes_in(context, folder).await?;
    let settings = read_curator(&context.core.log).await?.settings;
    let recall = Recall {
        prompt,
        patterns: patterns.iter().map(|row| (row.id(), &row.view)).collect(),
        memories: memories.iter().map(|row| (row.id(), &row.view)).collect(),
        notes: project_notes.notes().collect(),
    };
    let brief = settings
        .inject
        .then(|| recall.brief(settings.budget as usize))
        .flatten();
    Ok(Recalled {
        brief,
        familiar: recall.familiar(flight),
    })
}

/// Newest first. Only those that have a lesson or a summary are looked among.
async fn memories_like(
    log: &Log,
    prompt: &Keywords,
    scope: &MemoryScope,
) -> Result<Vec<Shared<Memory>>> {
    let query = prompt.query();
    let reach = Reach::Only(vec![scope.project().cloned()]);
    let search = Search {
        query: &query,
        reach: &reach,
        kinds: &[Kind::Lesson],
    };
    let hits = {
        let mut connection = log.read().await?;
        let (all, matching) = search.counts(&mut connection).await?;
        if matching.iter().all(|count| *count == 0) {
            return Ok(Vec::new());
        }
        search
            .best(
                &mut connection,
                &Vec::from_iter(matching.into_iter().map(|count| rarity(count, all))),
                CANDIDATES,
            )
            .await?
    };
    let mut rows = log
        .views::<Memory>(&Vec::from_iter(hits.iter().map(|(row, _)| &row.subject)))
        .await?;
    rows.retain(|row| row.entry.scope == *scope);
    rows.sort_by_key(|row| std::cmp::Reverse(row.created.position));
    Ok(rows)
}

/// The lines that a Flight's agents were told, each once.
#[boxed]
pub async fn memory_hits(
    log: &Log,
    row: &Shared<FlightView>,
    through: Option<Position>,
) -> Result<Vec<BriefLine>> {
    let mut lines = Vec::new();
    if !row.memory_hits.is_empty() {
        let briefs = briefs_in(
            log,
            EventFilter {
                flight: Some(row.id()),
                through,
                ..EventFilter::default()
            },
        )
        .await?;
        for line in briefs.into_iter().flat_map(|brief| brief.lines) {
            if !lines.contains(&line) {
                lines.push(line);
            }
        }
    }
    Ok(lines)
}
