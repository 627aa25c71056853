//! Queries on memory. An agent's token may run those that read its own project's, or the global.

use async_graphql::{Context, ID, Object};
use flightdeck_domain::Position;
use flightdeck_memory::{
    MemoryAccess, MemoryFilter, memories, memory, memory_access_of, notes_of_project, pattern,
    patterns, preview_recall, read_curator, search_memory, track_record,
};
use flightdeck_projections::search::Kind as SearchKind;

use super::brief::Recall;
use super::note::{NoteConnection, NoteWarning};
use super::record::TrackRecord;
use super::search::SearchHitConnection;
use super::{
    Memory, MemoryConnection, MemoryKind, MemorySettings, Note, Pattern, PatternConnection,
};
use crate::page::Page;
use crate::{Result, actor, app, reader};

async fn memory_access(
    context: &Context<'_>,
    filter: Option<MemoryFilter>,
) -> Result<MemoryAccess> {
    Ok(memory_access_of(
        &app(context).core,
        actor(context)?,
        &filter.unwrap_or_default(),
    )
    .await?)
}

/// For a list whose cursor counts its items.
fn numbered<T>(page: &Page, all: impl IntoIterator<Item = T>) -> impl Iterator<Item = (i64, T)> {
    (1..).zip(all).skip(page.after.unwrap_or_default() as usize)
}

#[derive(Default)]
pub struct MemoryQueries;

#[Object]
impl MemoryQueries {
    /// Searches memories, patterns, notes and history. Best first, as far as the best 1,000.
    async fn search_memory(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "A text is found if it has any of them. There are no operators.")]
        words: String,
        #[graphql(desc = "Whose memory to search.")] filter: Option<MemoryFilter>,
        #[graphql(desc = "Only these. The default is all.")] kinds: Option<Vec<SearchKind>>,
        #[graphql(desc = "How many to give.")] first: Option<i32>,
        #[graphql(desc = "The cursor to go on from.")] after: Option<String>,
    ) -> Result<SearchHitConnection> {
        let memory_access = memory_access(context, filter).await?;
        let page = Page::new(first, after)?;
        let kinds = Vec::from_iter(kinds.into_iter().flatten());
        let depth = page
            .limit()
            .saturating_add(page.after.unwrap_or_default() as usize);
        let found =
            search_memory(&app(context).memory, &memory_access, &words, &kinds, depth).await?;
        let hits = page.fill(numbered(&page, found.hits).map(|(number, hit)| (number, hit.into())));
        Ok(SearchHitConnection(hits, NoteWarning::all(&found.warnings)))
    }

    /// Newest first, without the forgotten.
    async fn memories(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Whose to list.")] filter: Option<MemoryFilter>,
        #[graphql(desc = "Only those of this kind.")] kind: Option<MemoryKind>,
        #[graphql(desc = "How many to give.")] first: Option<i32>,
        #[graphql(desc = "The cursor to go on from.")] after: Option<String>,
    ) -> Result<MemoryConnection> {
        let memory_access = memory_access(context, filter).await?;
        let page = Page::new(first, after)?;
        let rows = memories(
            &app(context).core,
            &memory_access,
            kind.map(Into::into),
            page.after.map(Position),
            page.limit(),
        )
        .await?;
        Ok(MemoryConnection(
            page.fill(
                rows.into_iter()
                    .map(|row| (row.created.position.0, Memory(row))),
            ),
        ))
    }

    /// A memory, also one that is forgotten.
    async fn memory(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The memory, or its Flight or conversation.")] id: ID,
    ) -> Result<Option<Memory>> {
        Ok(memory(&app(context).core, actor(context)?, &id)
            .await?
            .map(Memory))
    }

    /// Newest first.
    async fn patterns(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Whose to list.")] filter: Option<MemoryFilter>,
        #[graphql(desc = "Whether to give the retired too.")] all: Option<bool>,
        #[graphql(desc = "How many to give.")] first: Option<i32>,
        #[graphql(desc = "The cursor to go on from.")] after: Option<String>,
    ) -> Result<PatternConnection> {
        let memory_access = memory_access(context, filter).await?;
        let page = Page::new(first, after)?;
        let rows = patterns(
            &app(context).core,
            &memory_access,
            all == Some(true),
            page.after.map(Position),
            page.limit(),
        )
        .await?;
        Ok(PatternConnection(
            page.fill(
                rows.into_iter()
                    .map(|row| (row.created.position.0, Pattern(row))),
            ),
        ))
    }

    /// A pattern, also one that is retired.
    async fn pattern(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The pattern.")] id: ID,
    ) -> Result<Option<Pattern>> {
        Ok(pattern(&app(context).core, actor(context)?, &id)
            .await?
            .map(Pattern))
    }

    /// A project's notes as its files are now, in the order of their paths.
    async fn notes(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Its id, or a folder in it. An agent leaves it out.")] project: Option<
            String,
        >,
        #[graphql(desc = "Whether to give the archived too.")] all: Option<bool>,
        #[graphql(desc = "How many to give.")] first: Option<i32>,
        #[graphql(desc = "The cursor to go on from.")] after: Option<String>,
    ) -> Result<NoteConnection> {
        let project_notes =
            notes_of_project(&app(context).memory, actor(context)?, project).await?;
        let page = Page::new(first, after)?;
        let listed = numbered(&page, project_notes.notes())
            .filter(|(_, note)| all == Some(true) || !note.archived);
        let notes = page.fill(
            listed.map(|(number, _)| (number, Note(project_notes.clone(), number as usize - 1))),
        );
        Ok(NoteConnection(
            notes,
            NoteWarning::all(&project_notes.warnings),
        ))
    }

    /// A note. For a file that cannot be read as one, the error says why.
    async fn note(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Its project's id, or a folder in that. An agent leaves it out.")] project: Option<String>,
        #[graphql(desc = "Its id, its path, its title or its file's name.")] id: ID,
    ) -> Result<Option<Note>> {
        let project_notes =
            notes_of_project(&app(context).memory, actor(context)?, project).await?;
        Ok(project_notes
            .find(&id)?
            .map(|index| Note(project_notes, index)))
    }

    /// What a launch with this prompt would be told now.
    async fn recall(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The project's id, or a folder in it.")] project: String,
        #[graphql(desc = "The prompt.")] prompt: String,
    ) -> Result<Recall> {
        Ok(
            preview_recall(&app(context).memory, actor(context)?, &project, &prompt)
                .await?
                .into(),
        )
    }

    /// How each agent and model has done in a project's latest 1,000 attempts. Those with the most decided come first.
    async fn track_record(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The project's id, or a folder in it.")] project: String,
    ) -> Result<Vec<TrackRecord>> {
        Ok(track_record(&app(context).core, actor(context)?, &project)
            .await?
            .into_iter()
            .map(Into::into)
            .collect())
    }

    /// How memory is kept and told.
    async fn memory_settings(&self, context: &Context<'_>) -> Result<MemorySettings> {
        Ok(MemorySettings(read_curator(reader(context)?.log()).await?))
    }
}
