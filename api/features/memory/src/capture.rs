//! Remembers each Flight and conversation that has come to rest, from its facts alone.

use std::time::Duration;

use flightdeck_adapters::host::without_colour;
use flightdeck_adapters::store::EventFilter;
use flightdeck_adapters::texts::Texts;
use flightdeck_core::Core;
use flightdeck_core::attempt::attempts_of;
use flightdeck_core::conversation::{exchanges_of, reply_in};
use flightdeck_core::flight::flight_view;
use flightdeck_core::text::text_part;
use flightdeck_domain::attempt::AttemptEvent;
use flightdeck_domain::check::{CheckOutcome, CheckResult};
use flightdeck_domain::conversation::{Conversation, ConversationCommand, Home};
use flightdeck_domain::flight::Flight;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::memory::lesson::Lessons;
use flightdeck_domain::memory::{
    Entry, FlightProgress, Memory, MemoryCommand, Pattern, PatternCommand, Source, gist,
};
use flightdeck_domain::worktree::WorktreeEvent;
use flightdeck_domain::{ConversationId, Event, FlightId, Id, MemoryId, PatternId, Text};
use flightdeck_kernel::log::{Mode, UnitOfWork};
use flightdeck_kernel::reconcile::Reconciler;
use flightdeck_kernel::{Origin, Result, id};
use flightdeck_projections::attempt::AttemptRows;
use flightdeck_projections::memory::unremembered;
use futures::{FutureExt, TryStreamExt};

use crate::memory_scope;

const AT_ONCE: usize = 16;
/// How long a reader waits for what has just ended to be remembered.
const PATIENCE: Duration = Duration::from_secs(1);
const TEACHING: [&str; 4] = [
    "attempt.rejected",
    "worktree.check_ended",
    "worktree.landing_checked",
    "worktree.reviewer_reported",
];
/// Each in characters, or for the output in bytes.
const LONGEST_ASKED: usize = 1000;
const LONGEST_TITLE: usize = 200;
const OUTPUT_READ: u64 = 8 * 1024;
const MOST_ATTEMPTS_TOLD: usize = 12;

/// The reconciler that records a memory of each Flight and conversation at rest.
pub(crate) struct Captures;

impl Reconciler for Captures {
    const NAME: &'static str = "memory";
    type Context = Core;
    type Item = String;

    fn wakes_on(event: &Envelope) -> bool {
        !event.is_output()
            && event.type_name != "flight.created"
            && (event.flight.is_some() || event.stream.starts_with(ConversationId::PREFIX))
    }

    async fn pending(core: &Core) -> Result<Vec<String>> {
        Ok(unremembered(&mut *core.log.read().await?, AT_ONCE).await?)
    }

    async fn reconcile(core: &Core, id: &String) -> Result<()> {
        match id::full(id) {
            Some(flight) => remember_flight(core, flight).await,
            None => remember_conversation(core, id.as_str().into()).await,
        }
    }
}

/// So that whoever has just seen a Flight end finds its memory.
pub(crate) async fn outwait_captures(core: &Core) -> Result<()> {
    let mut watch = core.log.watch();
    let mut waiting = Captures::pending(core).await?;
    let wait = async {
        while !waiting.is_empty() && core.log.mode() == Mode::Active {
            watch
                .until(|event| event.stream.starts_with(MemoryId::PREFIX))
                .await;
            let due = Captures::pending(core).await?;
            waiting.retain(|id| due.contains(id));
        }
        Ok(())
    };
    tokio::time::timeout(PATIENCE, wait).await.unwrap_or(Ok(()))
}

async fn lessons_of(core: &Core, flight: &FlightId) -> Result<Vec<Text>> {
    let filter = EventFilter {
        flight: Some(flight.clone()),
        types: TEACHING.to_vec(),
        ..EventFilter::default()
    };
    let mut pages = std::pin::pin!(core.log.pages(filter));
    let mut lessons = Lessons::default();
    while let Some(page) = pages.try_next().await? {
        for stored in page {
            match stored.read()?.event {
                Event::Attempt(AttemptEvent::Rejected {
                    reason: Some(reason),
                }) => lessons.rejected(reason.inline()),
                Event::Worktree(WorktreeEvent::ReviewerReported { report, .. }) => {
                    report
                        .findings
                        .iter()
                        .rev()
                        .for_each(|finding| lessons.found(finding));
                }
                Event::Worktree(WorktreeEvent::CheckEnded(check)) => {
                    learn_from(&core.texts, &[check], &mut lessons).await
                }
                Event::Worktree(WorktreeEvent::LandingChecked(run)) => {
                    learn_from(&core.texts, &run.results, &mut lessons).await
                }
                _ => {}
            }
        }
    }
    Ok(lessons.all())
}

/// A check that was ended from outside says nothing of the work. One whose output is lost still failed.
async fn learn_from(texts: &Texts, checks: &[CheckResult], lessons: &mut Lessons) {
    for check in checks
        .iter()
        .filter(|check| !check.passed() && check.outcome != CheckOutcome::Error)
    {
        let end = text_part(
            texts,
            &check.output,
            check.output.bytes().saturating_sub(OUTPUT_READ),
            usize::MAX,
        )
        .await;
        lessons.failed(
            check,
            &without_colour(&end.map(|part| part.text).unwrap_or_default()),
        );
    }
}

fn account_of(rows: &AttemptRows) -> String {
    let progress = rows.progress();
    let agent = gist(&rows.conversation.terms.agent.label(), 60);
    let fate = match (rows.attempt.attempt.verdict, progress.failure) {
        (Some(verdict), _) => format!("was {verdict:?}").to_lowercase(),
        (None, Some(failure)) => format!(
            "failed: {}",
            gist(failure.problem.message.inline(), 160).inline()
        ),
        (None, None) => "was left open".into(),
    };
    format!("{} ({}) {fate}.", rows.launch().short_id, agent.inline())
}

async fn remember_flight(core: &Core, id: FlightId) -> Result<()> {
    let row = core.log.row::<Flight>(&id).await?;
    let Some(milepost) = row.unremembered() else {
        return Ok(());
    };
    let details = &row.flight().details;
    let attempts = attempts_of(&core.log, std::slice::from_ref(&id)).await?;
    let host = attempts
        .first()
        .map_or(core.hosts.here(), |first| &first.conversation.terms.host);
    let told = row
        .memory_hits
        .iter()
        .filter_map(|hit| id::full::<PatternId>(hit));
    let entry = Entry {
        short_id: "".into(),
        scope: memory_scope(&core.log, Some(details.project.clone()), host).await?,
        source: Source::Flight {
            flight: id.clone(),
            milepost,
            weighed: told.collect(),
        },
        origin: details.short_id.to_string(),
        title: gist(details.title.inline(), LONGEST_TITLE),
        asked: gist(details.objective.inline(), LONGEST_ASKED),
        body: Text::short(
            Vec::from_iter(
                attempts
                    .iter()
                    .rev()
                    .take(MOST_ATTEMPTS_TOLD)
                    .rev()
                    .map(account_of),
            )
            .join("\n"),
        ),
        lessons: lessons_of(core, &id).await?,
        tags: Vec::new(),
    };
    let record = core
        .log
        .submit(Origin::following(row.updated), move |unit| {
            async move {
                if flight_view(unit, &id).await?.unremembered() != Some(milepost) {
                    return Ok(());
                }
                let memory = MemoryId::of(&id);
                let source = entry.source.clone();
                let before = record_entry(unit, &memory, Some(&id), entry).await?;
                weigh(unit, before.as_ref(), &source).await
            }
            .boxed()
        });
    record.await.map(drop)
}

async fn remember_conversation(core: &Core, id: ConversationId) -> Result<()> {
    let row = core.log.row::<Conversation>(&id).await?;
    let (
        Home::Own {
            short_id, title, ..
        },
        true,
    ) = (&row.terms.home, row.wants_remembering())
    else {
        return Ok(());
    };
    let turns = exchanges_of(&core.log, &id).await?.turns;
    let reply = match turns.last() {
        Some(last) => reply_in(&core.texts, last).await.unwrap_or_default(),
        None => String::new(),
    };
    let entry = Entry {
        short_id: "".into(),
        scope: memory_scope(&core.log, Some(row.terms.project.clone()), &row.terms.host).await?,
        source: Source::Conversation {
            conversation: id.clone(),
            turn: row.last_turn,
        },
        origin: short_id.to_string(),
        title: gist(title.inline(), LONGEST_TITLE),
        asked: gist(
            turns
                .iter()
                .flat_map(|turn| &turn.asked)
                .next()
                .map_or("", Text::inline),
            LONGEST_ASKED,
        ),
        body: gist(&without_colour(&reply), LONGEST_ASKED),
        lessons: Vec::new(),
        tags: Vec::new(),
    };
    let record = core
        .log
        .submit(Origin::following(row.updated), move |unit| {
            async move {
                let now = unit.need::<Conversation>(&id).await?;
                if !now.wants_remembering() || now.last_turn != row.last_turn {
                    return Ok(());
                }
                record_entry(unit, &MemoryId::of(&id), None, entry).await?;
                unit.change::<Conversation>(&id, ConversationCommand::NoteRemembered)
                    .await
            }
            .boxed()
        });
    record.await.map(drop)
}

/// Records an entry, or revises the one with this id and gives what its source was. The short id is given here.
pub(crate) async fn record_entry(
    unit: &mut UnitOfWork,
    id: &MemoryId,
    flight: Option<&FlightId>,
    entry: Entry,
) -> Result<Option<Source>> {
    let Some(Memory { entry: before, .. }) = unit.state::<Memory>(id).await? else {
        let entry = Entry {
            short_id: unit.short_id(id).await?,
            ..entry
        };
        return unit.open::<Memory>(id, flight, entry).await.map(|()| None);
    };
    unit.change::<Memory>(
        id,
        MemoryCommand::Revise(Entry {
            short_id: before.short_id,
            ..entry
        }),
    )
    .await?;
    Ok(Some(before.source))
}

/// A Flight counts once for each pattern, so what an earlier outcome did is taken back.
async fn weigh(unit: &mut UnitOfWork, before: Option<&Source>, now: &Source) -> Result<()> {
    let Source::Flight {
        flight, weighed, ..
    } = now
    else {
        return Ok(());
    };
    for pattern in weighed {
        let shift = |source: &Source| match source {
            Source::Flight {
                milepost: FlightProgress { outcome, .. },
                weighed,
                ..
            } if weighed.contains(pattern) => outcome.shift(),
            _ => 0,
        };
        let by = shift(now) - before.map_or(0, shift);
        unit.change::<Pattern>(
            pattern,
            PatternCommand::Weigh {
                flight: flight.clone(),
                by,
            },
        )
        .await?;
    }
    Ok(())
}
