//! What people and agents put into memory, and take out of it.

use async_graphql::ID;
use flightdeck_core::Core;
use flightdeck_core::project::project_at;
use flightdeck_core::project_access::find_site;
use flightdeck_domain::memory::curator::Proposal;
use flightdeck_domain::memory::{
    Category, Entry, Learning, Memory, MemoryCommand, MemoryScope, Pattern, PatternCommand, Source,
    checked, gist,
};
use flightdeck_domain::project::Folder;
use flightdeck_domain::search::Keywords;
use flightdeck_domain::token::{Grant, Scope};
use flightdeck_domain::{Code, ConversationId, MemoryId, PatternId, Problem, ShortId, Text, boxed};
use flightdeck_kernel::id::not_found;
use flightdeck_kernel::log::{Done, UnitOfWork};
use flightdeck_kernel::{Actor, Caller, Origin, Result, id, input, internal, or_default};
use flightdeck_projections::memory::patterns_in;
use futures::FutureExt;

use crate::capture::record_entry;
use crate::memory_access::memory_access_of;
use crate::{memory, memory_scope, pattern};

/// Each in characters.
const LONGEST_BODY: usize = 4000;
const LONGEST_TITLE: usize = 200;
const DERIVED_TITLE: usize = 80;
const LONGEST_TAG: usize = 40;
const MOST_TAGS: usize = 32;

input! {
    /// A manual note.
    pub struct RememberInput {
        /// A project's id, or a folder in it. With none it is global, or for an agent in its own project.
        pub project: Option<String>,
        /// 1 to 4,000 characters, with no credential.
        pub text: String,
        /// The default is the start of the text.
        pub title: Option<String>,
        /// Up to 32, of up to 40 characters each.
        #[serde(serialize_with = "or_default")]
        pub tags: Option<Vec<String>>,
    }
}

input! {
    /// A change to a pattern. A field that is left out is kept.
    pub struct ChangePatternInput {
        /// The pattern.
        #[serde(skip)]
        pub pattern_id: ID,
        /// What it says.
        pub text: Option<String>,
        /// What sort of thing that is.
        pub category: Option<Category>,
        /// Whether it comes first in every brief.
        pub pinned: Option<bool>,
        /// Whether it is no longer found or told to agents.
        pub retired: Option<bool>,
    }
}

/// Where a write goes, before its project is sure to be registered.
enum Filing {
    Known(MemoryScope),
    New(Folder),
}

async fn filing_for(core: &Core, actor: &Actor, project: Option<&str>) -> Result<Filing> {
    if project.is_none() && !matches!(actor.grant, Grant::Conversation(_)) {
        return Ok(Filing::Known(MemoryScope::of(None, None)));
    }
    let site = find_site(core, actor, project).await?;
    Ok(match site.project {
        Some(project) => {
            Filing::Known(memory_scope(&core.log, Some(project), &site.folder.host).await?)
        }
        None => Filing::New(site.folder),
    })
}

/// It can be searched for, and is never put in a brief.
#[boxed]
pub async fn remember(core: &Core, caller: &Caller, new: RememberInput) -> Result<Done<MemoryId>> {
    let origin = caller.origin_or_agent("remember", &new)?;
    // Whoever may not read memory does not write to it either.
    memory_access_of(core, &caller.actor, &Default::default()).await?;
    file_words(core, origin, &caller.actor, Source::Manual, new).await
}

#[boxed]
pub async fn leave_feedback(
    core: &Core,
    caller: &Caller,
    tool: Option<String>,
    text: String,
) -> Result<Done<MemoryId>> {
    let origin = caller.origin_or_agent("leaveFeedback", &(&tool, &text))?;
    let new = RememberInput {
        text,
        tags: Some(Vec::from_iter(tool)),
        ..Default::default()
    };
    file_words(core, origin, &caller.actor, Source::Feedback, new).await
}

async fn file_words(
    core: &Core,
    origin: Origin,
    actor: &Actor,
    source: Source,
    new: RememberInput,
) -> Result<Done<MemoryId>> {
    let body = checked("text", &new.text, LONGEST_BODY)?;
    let title = new
        .title
        .map(|title| checked("title", &title, LONGEST_TITLE))
        .transpose()?;
    let title = title.unwrap_or_else(|| gist(&core.log.known.mask(new.text), DERIVED_TITLE));
    let tags = new.tags.unwrap_or_default();
    if tags.len() > MOST_TAGS {
        return Err(Problem::invalid(
            format!("there are over {MOST_TAGS} tags"),
            "leave some out.",
        ));
    }
    let tags = tags
        .iter()
        .map(|tag| checked("tag", tag, LONGEST_TAG))
        .collect::<Result<_>>()?;
    let filing = filing_for(core, actor, new.project.as_deref()).await?;
    let author = actor.name.clone();
    let file = core.log.submit(origin, move |unit| {
        async move {
            let id = id::fresh::<MemoryId>();
            let scope = scope_for(unit, filing).await?;
            let asked = Text::default();
            let entry = Entry {
                short_id: "".into(),
                scope,
                source,
                origin: author,
                title,
                asked,
                body,
                lessons: Vec::new(),
                tags,
            };
            record_entry(unit, &id, None, entry).await.map(|_| id)
        }
        .boxed()
    });
    file.await
}

#[boxed]
pub async fn forget(core: &Core, caller: &Caller, typed: &str) -> Result<Done<MemoryId>> {
    let origin = caller.origin(Scope::Operate, "forgetMemory", &typed)?;
    let row = memory(core, &caller.actor, typed).await?;
    let id: MemoryId = row
        .ok_or_else(|| not_found("memory", typed, "`flightdeck memory list` shows them."))?
        .id();
    let forget = core.log.submit(origin, move |unit| {
        async move {
            unit.change::<Memory>(&id, MemoryCommand::Forget)
                .await
                .map(|()| id)
        }
        .boxed()
    });
    forget.await
}

/// One that only repeats another is merged into it, and brings it back if it was retired.
#[boxed]
pub async fn add_pattern(
    core: &Core,
    caller: &Caller,
    project: Option<String>,
    (text, category): (String, Option<Category>),
    pinned: bool,
) -> Result<Done<PatternId>> {
    let origin = caller.origin(
        Scope::Operate,
        "addPattern",
        &(&project, &text, category, pinned),
    )?;
    let text = checked("pattern", &text, Pattern::LONGEST)?;
    let confidence = Pattern::BY_A_PERSON;
    let usual = if project.is_some() {
        Category::Convention
    } else {
        Category::Other
    };
    let proposal = Proposal {
        text,
        category: category.unwrap_or(usual),
        confidence,
        repeats: None,
        replaces: Vec::new(),
    };
    let filing = filing_for(core, &caller.actor, project.as_deref()).await?;
    let add = core.log.submit(origin, move |unit| {
        async move {
            let scope = scope_for(unit, filing).await?;
            let text = Some(proposal.text.clone());
            let learned = learn(unit, &scope, vec![proposal], None).await?.pop();
            let id = learned.ok_or_else(|| internal("no pattern was learned"))?;
            let change = (text, category, pinned.then_some(true), Some(false));
            record_pattern_change(unit, &id, change).await.map(|()| id)
        }
        .boxed()
    });
    add.await
}

#[boxed]
pub async fn change_pattern(
    core: &Core,
    caller: &Caller,
    change: ChangePatternInput,
) -> Result<Done<PatternId>> {
    let typed = change.pattern_id.as_str();
    let origin = caller.origin(Scope::Operate, "changePattern", &(typed, &change))?;
    let text = change
        .text
        .map(|text| checked("pattern", &text, Pattern::LONGEST))
        .transpose()?;
    let row = pattern(core, &caller.actor, typed).await?;
    let row =
        row.ok_or_else(|| not_found("pattern", typed, "`flightdeck pattern list` shows them."))?;
    if change.pinned == Some(true) && change.retired.unwrap_or(row.retired) {
        let problem = Problem::new(
            Code::IllegalTransition,
            "it is retired",
            "run `flightdeck pattern restore <id>` first.",
        );
        return Err(problem.prevents("pin", &row.learning.short_id));
    }
    let id = row.id();
    let change = (text, change.category, change.pinned, change.retired);
    core.log
        .submit(origin, move |unit| {
            async move { record_pattern_change(unit, &id, change).await.map(|()| id) }.boxed()
        })
        .await
}

async fn scope_for(unit: &mut UnitOfWork, filing: Filing) -> Result<MemoryScope> {
    match filing {
        Filing::Known(scope) => Ok(scope),
        Filing::New(folder) => Ok(MemoryScope::of(Some(project_at(unit, folder).await?), None)),
    }
}

async fn record_pattern_change(
    unit: &mut UnitOfWork,
    id: &PatternId,
    (text, category, pinned, retired): (Option<Text>, Option<Category>, Option<bool>, Option<bool>),
) -> Result<()> {
    let commands = [
        Some(PatternCommand::Edit { text, category }),
        pinned.map(PatternCommand::Pin),
        retired.map(PatternCommand::Retire),
    ];
    for command in commands.into_iter().flatten() {
        unit.change::<Pattern>(id, command).await?;
    }
    Ok(())
}

/// Gives the pattern that each proposal became. A proposal can name only those of its own scope.
pub(crate) async fn learn(
    unit: &mut UnitOfWork,
    scope: &MemoryScope,
    proposals: Vec<Proposal>,
    conversation: Option<&ConversationId>,
) -> Result<Vec<PatternId>> {
    let rows = patterns_in(unit.connection().await?, scope, true).await?;
    let mut known = Vec::from_iter(
        rows.iter()
            .map(|row| (row.id::<PatternId>(), row.learning.clone())),
    );
    let mut learned = Vec::<PatternId>::new();
    for Proposal {
        text,
        category,
        confidence,
        repeats,
        replaces,
    } in proposals
    {
        let named = |typed: &String| {
            known
                .iter()
                .find(|(_, it)| it.short_id == ShortId::typed::<PatternId>(typed))
                .map(|(id, _)| id.clone())
        };
        let replaced = Vec::from_iter(replaces.iter().filter_map(named));
        let is_same = |(id, it): &&(PatternId, Learning)| {
            if replaced.contains(id) {
                it.text == text
            } else {
                Keywords::say_the_same(it.text.inline(), text.inline())
            }
        };
        let id = match repeats
            .as_ref()
            .and_then(named)
            .or(known.iter().find(is_same).map(|(id, _)| id.clone()))
        {
            // To say it twice in one answer is no further evidence.
            Some(id) if learned.contains(&id) => id,
            Some(id) => unit
                .change::<Pattern>(&id, PatternCommand::Repeat)
                .await
                .map(|()| id)?,
            None => {
                let id = id::fresh::<PatternId>();
                let scope = scope.clone();
                let conversation = conversation.cloned();
                let learning = Learning {
                    short_id: unit.short_id(&id).await?,
                    scope,
                    text,
                    category,
                    confidence,
                    conversation,
                };
                known.push((id.clone(), learning.clone()));
                unit.open::<Pattern>(&id, None, learning)
                    .await
                    .map(|()| id)?
            }
        };
        let stands = !unit.need::<Pattern>(&id).await?.retired;
        for old in replaced.iter().filter(|old| stands && **old != id) {
            unit.change::<Pattern>(old, PatternCommand::ReplaceBy(id.clone()))
                .await?;
        }
        learned.push(id);
    }
    Ok(learned)
}
