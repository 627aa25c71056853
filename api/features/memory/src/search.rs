//! One ranking over the index and the notes.

use std::cmp::Reverse;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use flightdeck_core::project::projects;
use flightdeck_domain::memory::note::Warning;
use flightdeck_domain::project::Folder;
use flightdeck_domain::search::{Query, rarity};
use flightdeck_domain::{Position, Problem, ProjectId, boxed, headline};
use flightdeck_kernel::Result;
use flightdeck_projections::Shared;
use flightdeck_projections::memory::Reach;
use flightdeck_projections::search::{Document, Kind, Search};
use strum::VariantArray;

use crate::Context;
use crate::capture::outwait_captures;
use crate::memory_access::MemoryAccess;
use crate::notes::{ProjectNotes, notes_in};

/// How far down a ranking can be paged.
const DEEPEST: usize = 1000;
const MOST_PROJECTS: usize = 1000;
const DERIVED_TITLE: usize = 80;
/// An agent's token reads no conversation but its own, and no message that was not for it.
const NOT_FOR_AGENTS: [Kind; 3] = [Kind::Prompt, Kind::Reply, Kind::Message];

/// One text that a search has found.
pub struct Hit {
    pub kind: Kind,
    pub project: Option<ProjectId>,
    pub subject: String,
    pub name: String,
    pub title: String,
    pub excerpt: String,
    pub at: Option<DateTime<Utc>>,
    pub score: i64,
}

/// The hits of a search, and what it could not read.
pub struct Found {
    pub hits: Vec<Hit>,
    pub warnings: Vec<Warning>,
}

impl Hit {
    fn of(row: &Shared<Document>, score: i64, query: &Query) -> Self {
        Self {
            kind: row.kind,
            project: row.project.clone(),
            subject: row.subject.clone(),
            name: row.name.clone(),
            title: if row.title.is_empty() {
                headline(&row.body, DERIVED_TITLE)
            } else {
                row.title.clone()
            },
            excerpt: query.excerpt(&row.body),
            at: Some(row.created.at),
            score,
        }
    }
}

/// The best `limit` hits, best first. With no `kinds`, it is all.
#[boxed]
pub async fn search_memory(
    context: &Context,
    memory_access: &MemoryAccess,
    words: &str,
    kinds: &[Kind],
    limit: usize,
) -> Result<Found> {
    let query = Query::typed(words)?;
    if limit > DEEPEST + 1 {
        return Err(Problem::invalid(
            format!("a search gives its best {DEEPEST} hits, and no more"),
            "use other words, or name a kind.",
        ));
    }
    let mut kinds = if kinds.is_empty() {
        Kind::VARIANTS
    } else {
        kinds
    }
    .to_vec();
    kinds.retain(|kind| !(memory_access.is_an_agents && NOT_FOR_AGENTS.contains(kind)));
    outwait_captures(&context.core).await?;
    let note_cache = if kinds.contains(&Kind::Note) {
        shelves_in(context, memory_access).await?
    } else {
        Vec::new()
    };
    let notes =
        Vec::from_iter(note_cache.iter().flat_map(|(project, project_notes)| {
            project_notes.weighed().map(move |it| (project, it))
        }));

    let search = Search {
        query: &query,
        reach: &memory_access.reach,
        kinds: &kinds,
    };
    let mut connection = context.core.log.read().await?;
    let (all, matching) = search.counts(&mut connection).await?;
    let rarities = Vec::from_iter(query.0.iter().zip(matching).map(|(sought, matching)| {
        let among_notes = notes
            .iter()
            .filter(|(_, (_, weights))| weights.score(sought) > 0)
            .count();
        rarity(matching + among_notes as i64, all + notes.len() as i64)
    }));
    let documents = search.best(&mut connection, &rarities, limit).await?;
    drop(connection);

    let mut scored = Vec::from_iter(notes.iter().map(|(project, (note, weights))| {
        (
            query
                .0
                .iter()
                .zip(&rarities)
                .map(|(sought, rarity)| weights.score(sought) * rarity)
                .sum::<i64>(),
            project,
            note,
        )
    }));
    scored.sort_by_key(|(score, ..)| Reverse(*score));
    let notes = scored
        .into_iter()
        .filter(|(score, ..)| *score > 0)
        .take(limit)
        .map(|(score, project, note)| Hit {
            kind: Kind::Note,
            project: (*project).clone(),
            subject: note.id.clone(),
            name: note.path.clone(),
            title: note.title.clone(),
            excerpt: query.excerpt(&note.body),
            at: note.updated.or(note.created),
            score,
        });
    let mut hits = Vec::from_iter(
        notes.chain(
            documents
                .iter()
                .map(|(row, score)| Hit::of(row, *score, &query)),
        ),
    );
    hits.sort_by_key(|hit| Reverse(hit.score));
    hits.truncate(limit.min(DEEPEST));
    Ok(Found {
        hits,
        warnings: note_cache
            .iter()
            .flat_map(|(_, project_notes)| project_notes.warnings.clone())
            .collect(),
    })
}

async fn shelves_in(
    context: &Context,
    memory_access: &MemoryAccess,
) -> Result<Vec<(Option<ProjectId>, Arc<ProjectNotes>)>> {
    let mut folders = Vec::from_iter(
        memory_access
            .site
            .iter()
            .map(|site| (site.project.clone(), site.folder.clone())),
    );
    if !matches!(memory_access.reach, Reach::Only(_)) {
        for project in projects(&context.core.log, Position::START, MOST_PROJECTS).await? {
            let here = project.folders.get_key_value(context.core.hosts.here());
            folders.extend(here.map(|(host, path)| {
                (
                    Some(project.id()),
                    Folder {
                        host: host.clone(),
                        path: path.clone(),
                    },
                )
            }));
        }
    }
    let mut note_cache = Vec::new();
    for (project, folder) in folders {
        note_cache.push((project, notes_in(context, &folder).await?));
    }
    Ok(note_cache)
}
