//! Gathers what may bear on a prompt, for the brief and the hint.

use flightdeck_domain::conversation::{Conversation, ConversationEvent};
use flightdeck_domain::memory::brief::{Brief, Familiar, Line, Recall};
use flightdeck_domain::memory::{Memory, MemoryScope};
use flightdeck_domain::project::Folder;
use flightdeck_domain::search::{Keywords, rarity};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Event, FlightId, Position, ProjectId};
use flightdeck_projections::Shared;
use flightdeck_projections::flight::FlightView;
use flightdeck_projections::memory::{Reach, patterns_in};
use flightdeck_projections::search::{Kind, Search};
use futures::TryStreamExt;

use crate::log::EventFilter;
use crate::{Actor, App, Result};

/// How many of the best hits are asked whether they are related.
const CANDIDATES: usize = 30;

#[derive(Default)]
pub struct Recalled {
    pub brief: Option<Brief>,
    pub familiar: Option<Familiar>,
}

impl App {
    /// What a launch with this prompt would be told now.
    pub async fn preview_recall(&self, actor: &Actor, project: &str, prompt: &str) -> Result<Recalled> {
        actor.grant.require(Scope::Read)?;
        let site = self.site(actor, Some(project)).await?;
        self.recall_from(site.project, &site.folder, prompt, None).await
    }

    /// Memory never stands in the way of a launch, so a failure here gives nothing.
    pub(crate) async fn recall(&self, folder: &Folder, prompt: &str, flight: Option<&FlightId>) -> Recalled {
        let recall = async {
            self.recall_from(self.project_in(folder).await?.map(|row| row.id()), folder, prompt, flight).await
        };
        Box::pin(recall).await.unwrap_or_else(|problem| {
            tracing::warn!(%problem, "nothing is recalled for this launch");
            Recalled::default()
        })
    }

    async fn recall_from(
        &self,
        project: Option<ProjectId>,
        folder: &Folder,
        prompt: &str,
        flight: Option<&FlightId>,
    ) -> Result<Recalled> {
        let (prompt, mut patterns, mut memories) = (Keywords::of(prompt), Vec::new(), Vec::new());
        if project.is_some() {
            self.outwait_captures().await?;
            let scope = self.memory_scope(project, &folder.host).await?;
            patterns = patterns_in(&mut *self.log.read().await?, &scope, false).await?;
            memories = self.memories_like(&prompt, &scope).await?;
        }
        let (project_notes, settings) = (self.shelf_in(folder).await?, self.curator().await?.settings);
        let recall = Recall {
            prompt,
            patterns: patterns.iter().map(|row| (row.id(), &row.view)).collect(),
            memories: memories.iter().map(|row| (row.id(), &row.view)).collect(),
            notes: project_notes.notes().collect(),
        };
        let brief = settings.inject.then(|| recall.brief(settings.budget as usize)).flatten();
        Ok(Recalled { brief, familiar: recall.familiar(flight) })
    }

    /// Newest first. Only those that have a lesson or a summary are looked among.
    async fn memories_like(&self, prompt: &Keywords, scope: &MemoryScope) -> Result<Vec<Shared<Memory>>> {
        let (query, reach) = (prompt.query(), Reach::Only(vec![scope.project().cloned()]));
        let search = Search { query: &query, reach: &reach, kinds: &[Kind::Lesson] };
        let hits = {
            let mut connection = self.log.read().await?;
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
        let mut rows = self.log.views::<Memory>(&Vec::from_iter(hits.iter().map(|(row, _)| &row.subject))).await?;
        rows.retain(|row| row.entry.scope == *scope);
        rows.sort_by_key(|row| std::cmp::Reverse(row.created.position));
        Ok(rows)
    }

    /// What a conversation's agent was told.
    pub async fn brief_of(&self, row: &Shared<Conversation>) -> Result<Option<Brief>> {
        if !row.is_briefed {
            return Ok(None);
        }
        Ok(self.briefs(EventFilter { stream: Some(row.id.clone()), ..EventFilter::default() }).await?.pop())
    }

    /// The lines that a Flight's agents were told, each once.
    pub async fn memory_hits(&self, row: &Shared<FlightView>, through: Option<Position>) -> Result<Vec<Line>> {
        let mut lines = Vec::new();
        if !row.memory_hits.is_empty() {
            let briefs = self.briefs(EventFilter { flight: Some(row.id()), through, ..EventFilter::default() }).await?;
            for line in briefs.into_iter().flat_map(|brief| brief.lines) {
                if !lines.contains(&line) {
                    lines.push(line);
                }
            }
        }
        Ok(lines)
    }

    async fn briefs(&self, filter: EventFilter) -> Result<Vec<Brief>> {
        let (filter, mut briefs) = (EventFilter { types: vec!["conversation.briefed"], ..filter }, Vec::new());
        for stored in self.log.pages(filter).try_concat().await? {
            if let Event::Conversation(ConversationEvent::Briefed(brief)) = stored.read()?.event {
                briefs.push(brief);
            }
        }
        Ok(briefs)
    }
}
