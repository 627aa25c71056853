//! Reads and writes a project's notes. Every read looks at the files, so an edit made outside needs no watcher.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, PoisonError};

use flightdeck_adapters::notes::NoteFolder;
use flightdeck_core::project::project_at;
use flightdeck_core::project_access::{ProjectFolder, find_site};
use flightdeck_domain::memory::note::{
    FOLDER, Flaw, Links, Note, NoteChange, Notebook, NotebookEvent, Warning, Web,
};
use flightdeck_domain::project::Folder;
use flightdeck_domain::search::Weights;
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, Id, NotebookId, Problem, Text, boxed, headline};
use flightdeck_kernel::id::not_found;
use flightdeck_kernel::log::{Done, Log};
use flightdeck_kernel::{Actor, Caller, Origin, Result, clock, internal};
use futures::FutureExt;
use lru::LruCache;

use crate::Context;
use crate::memory_access::{MemoryFilter, memory_access_of};

const CACHED_PROJECTS: NonZeroUsize = NonZeroUsize::new(8).expect("not zero");

/// One project's notes as they were just read, in the order of their paths.
#[derive(Default)]
pub struct ProjectNotes {
    notes: Vec<Arc<(Note, Weights)>>,
    /// One for each note.
    pub links: Vec<Links>,
    pub warnings: Vec<Warning>,
}

impl ProjectNotes {
    /// Only a file whose bytes have changed since `before` is parsed again.
    fn of(files: Vec<(String, Vec<u8>)>, mut warnings: Vec<Warning>, before: &Self) -> Self {
        let mut notes = Vec::new();
        let mut ids = HashSet::new();
        for (path, bytes) in files {
            let known = before
                .notes
                .binary_search_by(|it| it.0.path.cmp(&path))
                .map(|index| &before.notes[index]);
            let was_renamed = || {
                before
                    .warnings
                    .iter()
                    .any(|it| it.flaw == Flaw::DuplicateId && it.path == path)
            };
            let read = match known
                .ok()
                .filter(|it| it.0.revision == Note::revision_of(&bytes) && !was_renamed())
            {
                Some(known) => Ok(known.clone()),
                None => Note::read(&path, &bytes).map(|note| {
                    let weights = Weights::of(
                        &format!("{} {}", note.title, note.tags.join(" ")),
                        &note.body,
                    );
                    Arc::new((note, weights))
                }),
            };
            match read {
                Ok(it) if ids.insert(it.0.id.to_lowercase()) => notes.push(it),
                Ok(it) => {
                    warnings.push(Warning::new(
                        &path,
                        Flaw::DuplicateId,
                        "has another note's id, so it goes by its path",
                    ));
                    notes.push(Arc::new((it.0.clone().known_by_path(), it.1.clone())));
                }
                Err(warning) => warnings.push(warning),
            }
        }
        let all = Vec::from_iter(notes.iter().map(|it| &it.0));
        let (links, ambiguous) = Web::of(&all).links(&all);
        Self {
            notes,
            links,
            warnings: [warnings, ambiguous].concat(),
        }
    }

    pub fn notes(&self) -> impl Iterator<Item = &Note> {
        self.notes.iter().map(|it| &it.0)
    }

    pub fn note(&self, index: usize) -> &Note {
        &self.notes[index].0
    }

    pub(crate) fn weighed(&self) -> impl Iterator<Item = &(Note, Weights)> {
        self.notes
            .iter()
            .map(|it| &**it)
            .filter(|(note, _)| !note.archived)
    }

    /// By its id, its path, its title or its file's name.
    pub fn find(&self, typed: &str) -> Result<Option<usize>> {
        let name = typed
            .rsplit_once(&format!("{FOLDER}/"))
            .map_or(typed, |(_, path)| path);
        match Web::of(&Vec::from_iter(self.notes())).named(name) {
            [] => match self.warnings.iter().find(|warning| warning.path == name) {
                Some(warning) => Err(Problem::invalid(
                    warning.to_string(),
                    "mend the file in an editor.",
                )),
                None => Ok(None),
            },
            [index] => Ok(Some(*index)),
            several => {
                let paths = Vec::from_iter(
                    several
                        .iter()
                        .take(5)
                        .map(|index| self.note(*index).path.as_str()),
                );
                let message = format!("`{}` names {} notes", headline(typed, 80), several.len());
                Err(Problem::invalid(
                    message,
                    format!("give one's file: {}.", paths.join(", ")),
                ))
            }
        }
    }
}

/// The notes that were last read, for each project.
pub(crate) struct NoteCache {
    last_read: Mutex<LruCache<(String, String), Arc<ProjectNotes>>>,
    /// Held from the look at a revision until the write.
    writing: tokio::sync::Mutex<()>,
}

impl Default for NoteCache {
    fn default() -> Self {
        Self {
            last_read: Mutex::new(LruCache::new(CACHED_PROJECTS)),
            writing: Default::default(),
        }
    }
}

/// A note among its neighbours, after a write.
pub type Written = Done<(Arc<ProjectNotes>, usize)>;

/// The same request gives the same id, so that a repeat after a crash finds its file and makes no second one.
fn id_for(origin: &Origin) -> String {
    let repeated = origin
        .request
        .as_ref()
        .and_then(|request| hex::decode(&request.key).ok()?.first_chunk().copied());
    uuid::Builder::from_random_bytes(repeated.unwrap_or_else(rand::random))
        .into_uuid()
        .to_string()
}

pub(crate) async fn notes_in(context: &Context, folder: &Folder) -> Result<Arc<ProjectNotes>> {
    let (files, warnings) = NoteFolder::of(&*context.core.hosts.get(&folder.host), &folder.path)
        .read()
        .await;
    if files.is_empty() && warnings.is_empty() {
        return Ok(Arc::default());
    }
    let cache = || {
        context
            .note_cache
            .last_read
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    };
    let key = (folder.host.to_string(), folder.path.clone());
    let before = cache().get(&key).cloned().unwrap_or_default();
    let project_notes =
        tokio::task::spawn_blocking(move || Arc::new(ProjectNotes::of(files, warnings, &before)));
    let project_notes = project_notes.await.map_err(internal)?;
    cache().put(key, project_notes.clone());
    Ok(project_notes)
}

#[boxed]
pub async fn notes_of_project(
    context: &Context,
    actor: &Actor,
    project: Option<String>,
) -> Result<Arc<ProjectNotes>> {
    let memory_filter = MemoryFilter {
        project,
        global: Some(false),
    };
    match memory_access_of(&context.core, actor, &memory_filter)
        .await?
        .site
    {
        Some(site) => notes_in(context, &site.folder).await,
        None => {
            notes_in(
                context,
                &find_site(&context.core, actor, None).await?.folder,
            )
            .await
        }
    }
}

#[boxed]
pub async fn create_note(
    context: &Context,
    caller: &Caller,
    project: &str,
    change: NoteChange,
) -> Result<Written> {
    let origin = caller.origin(Scope::Operate, "createNote", &(project, &change))?;
    let site = find_site(&context.core, &caller.actor, Some(project)).await?;
    if let Some(done) = context.core.log.previous_reply(&origin).await? {
        return written(context, &site, done).await;
    }
    let note = Note::blank(
        &id_for(&origin),
        change.title.as_deref().unwrap_or_default(),
    );
    let file = note_file(&context.core.log, &note, change, &origin)?;
    let _alone = context.note_cache.writing.lock().await;
    let project_notes = notes_in(context, &site.folder).await?;
    if let Some(first) = project_notes.notes().find(|known| known.id == note.id) {
        return record_note(
            context,
            origin,
            site,
            first.path.clone(),
            first.revision.clone(),
        )
        .await;
    }
    NoteFolder::of(
        &*context.core.hosts.get(&site.folder.host),
        &site.folder.path,
    )
    .create(&note.path, &file, project_notes.notes.len())
    .await?;
    record_note(
        context,
        origin,
        site,
        note.path,
        Note::revision_of(file.as_bytes()),
    )
    .await
}

/// A change that the note has already is no conflict, whatever its revision.
#[boxed]
pub async fn update_note(
    context: &Context,
    caller: &Caller,
    (project, typed): (&str, &str),
    revision: &str,
    change: NoteChange,
) -> Result<Written> {
    let origin = caller.origin(
        Scope::Operate,
        "updateNote",
        &(project, typed, revision, &change),
    )?;
    let site = find_site(&context.core, &caller.actor, Some(project)).await?;
    if let Some(done) = context.core.log.previous_reply(&origin).await? {
        return written(context, &site, done).await;
    }
    let _alone = context.note_cache.writing.lock().await;
    let project_notes = notes_in(context, &site.folder).await?;
    let index = project_notes
        .find(typed)?
        .ok_or_else(|| not_found("note", typed, "`flightdeck note list` shows them."))?;
    let note = project_notes.note(index);
    if note.has(&change) {
        return Ok(Done {
            position: context.core.log.head().await?.position,
            reply: (project_notes, index),
        });
    }
    note.require_revision(revision, &note.revision)?;
    let file = note_file(&context.core.log, note, change, &origin)?;
    NoteFolder::of(
        &*context.core.hosts.get(&site.folder.host),
        &site.folder.path,
    )
    .replace(note, &file)
    .await?;
    record_note(
        context,
        origin,
        site,
        note.path.clone(),
        Note::revision_of(file.as_bytes()),
    )
    .await
}

fn note_file(log: &Log, note: &Note, change: NoteChange, origin: &Origin) -> Result<String> {
    if log
        .known
        .now()
        .finds(&serde_json::to_string(&change).map_err(internal)?)
    {
        let hint = "say where it is kept instead. Nothing was written.";
        return Err(Problem::invalid(
            "the note holds a credential that Flightdeck knows",
            hint,
        ));
    }
    note.written(change, &id_for(origin), clock::now())
}

async fn record_note(
    context: &Context,
    origin: Origin,
    site: ProjectFolder,
    path: String,
    revision: String,
) -> Result<Written> {
    let folder = site.folder.clone();
    let record = context.core.log.submit(origin, move |unit| {
        async move {
            let project = project_at(unit, folder).await?;
            let id = NotebookId::of(&project);
            let event = NotebookEvent::Written {
                project,
                path: Text::short(&path),
                revision,
            };
            match unit.state::<Notebook>(&id).await? {
                Some(_) => unit.change::<Notebook>(&id, event).await?,
                None => unit.open::<Notebook>(&id, None, event).await?,
            }
            Ok(path)
        }
        .boxed()
    });
    written(context, &site, record.await?).await
}

async fn written(context: &Context, site: &ProjectFolder, done: Done<String>) -> Result<Written> {
    let project_notes = notes_in(context, &site.folder).await?;
    let gone = || {
        Problem::new(
            Code::Overtaken,
            "the note was written, and something else has removed it",
            "look at its folder.",
        )
    };
    let index = project_notes
        .notes()
        .position(|note| note.path == done.reply)
        .ok_or_else(gone)?;
    Ok(done.with((project_notes, index)))
}
