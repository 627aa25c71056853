//! Memory's settings, and the reconciler that has its agent study one topic after another.
//!
//! A study is a conversation like any other, so any agent can do it, and its cost is counted and capped.

mod questions;

use chrono::{NaiveTime, SubsecRound};
use flightdeck_adapters::host::Environment;
use flightdeck_core::Core;
use flightdeck_core::conversation::{
    Hearing, choose_reader, end_conversation, hear_answer, open_curator,
};
use flightdeck_core::project::path_text;
use flightdeck_domain::conversation::Purpose;
use flightdeck_domain::log::Envelope;
use flightdeck_domain::memory::curator::{
    Answer, CurationRun, Curator, CuratorCommand, MemorySettings, Topic,
};
use flightdeck_domain::memory::{Memory, MemoryCommand, MemoryScope, Summary};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, Problem, Text, boxed};
use flightdeck_kernel::log::{Done, Log, UnitOfWork};
use flightdeck_kernel::reconcile::{Reconciler, is_transient};
use flightdeck_kernel::{Caller, Origin, Result, clock};
use futures::FutureExt;
use serde::Serialize;

use crate::capture::outwait_captures;
use crate::keeping::learn;

/// What is left out stays as it is.
#[derive(Serialize)]
pub struct SettingsChange {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<Option<String>>,
    pub inject: Option<bool>,
    pub budget: Option<u32>,
    pub distil_after: Option<u32>,
    pub organise_at: Option<NaiveTime>,
    /// The agent gets it over the server's.
    #[serde(skip)]
    pub environment: Environment,
}

#[boxed]
pub async fn read_curator(log: &Log) -> Result<Curator> {
    Ok(log
        .view::<Curator>(Curator::id().as_str())
        .await?
        .map(|row| row.view.clone())
        .unwrap_or_default())
}

/// Whether the curator has a study under way, or one to come that does not wait for the daily hour.
#[boxed]
pub async fn has_studies(core: &Core, curator: &Curator) -> Result<bool> {
    outwait_captures(core).await?;
    Ok(curator.study.is_some()
        || (curator.settings.agent.is_some()
            && questions::next_topic(&core.log, curator).await?.is_some()))
}

/// An agent that could not start is refused.
#[boxed]
pub async fn configure_memory(
    core: &Core,
    caller: &Caller,
    change: SettingsChange,
) -> Result<Done<()>> {
    let origin = caller.origin(Scope::Admin, "configureMemory", &change)?;
    let id = Curator::id();
    if let Some(Some(spec)) = &change.agent {
        choose_reader(
            core,
            spec.trim(),
            Purpose::Study,
            core.hosts.here(),
            &change.environment,
        )
        .await?;
    }
    let SettingsChange {
        agent,
        inject,
        budget,
        distil_after,
        organise_at,
        environment,
    } = change;
    let changes_agent = agent.as_ref().map(Option::is_some);
    let head = core.log.head().await?.position;
    let changed = move |before: MemorySettings| MemorySettings {
        agent: agent.as_ref().map_or(before.agent, |spec| {
            spec.as_deref().map(str::trim).map(Text::from)
        }),
        inject: inject.unwrap_or(before.inject),
        budget: budget.unwrap_or(before.budget),
        distil_after: distil_after.unwrap_or(before.distil_after),
        organise_at: organise_at.unwrap_or(before.organise_at),
    };
    changed(MemorySettings::default()).check()?;
    if let Some(has_agent) = changes_agent {
        core.environment_store.forget(id.as_str()).await?;
        core.environment_store
            .add(
                id.as_str(),
                &if has_agent {
                    environment
                } else {
                    Environment::default()
                },
            )
            .await?;
    }
    let configure = core.log.submit(origin, move |unit| {
        async move {
            match unit.state::<Curator>(&id).await? {
                Some(before) => {
                    let settings = changed(before.settings);
                    unit.change::<Curator>(&id, CuratorCommand::Configure { settings, head })
                        .await
                }
                None => {
                    unit.open::<Curator>(&id, None, (changed(MemorySettings::default()), head))
                        .await
                }
            }
        }
        .boxed()
    });
    configure.await
}

/// Ends a pause after a failure, and makes all that waits for more summaries, or for the daily hour, due now.
#[boxed]
pub async fn hurry_curator(log: &Log, caller: &Caller) -> Result<Done<()>> {
    let origin = caller.origin(Scope::Operate, "studyMemory", &())?;
    if read_curator(log).await?.settings.agent.is_none() {
        let hint = "choose one with `flightdeck memory settings --agent AGENT`.";
        return Err(Problem::new(
            Code::IllegalTransition,
            "memory has no agent to study it",
            hint,
        ));
    }
    log.submit(origin, |unit| {
        curate(unit, CuratorCommand::Hurry(clock::now().trunc_subsecs(6))).boxed()
    })
    .await
}

/// The reconciler that has a model summarise memories and find patterns.
pub(crate) struct CurationRuns;

impl Reconciler for CurationRuns {
    const NAME: &'static str = "curator";
    type Context = Core;
    type Item = ();

    fn wakes_on(event: &Envelope) -> bool {
        ["curator.", "memory."]
            .iter()
            .any(|kind| event.type_name.starts_with(kind))
    }

    async fn pending(core: &Core) -> Result<Vec<()>> {
        let curator = read_curator(&core.log).await?;
        Ok(Vec::from_iter(
            (curator.study.is_some() || curator.is_ready(clock::now())).then_some(()),
        ))
    }

    async fn reconcile(core: &Core, (): &()) -> Result<()> {
        loop {
            let mut watch = core.log.watch();
            let row = core.log.row::<Curator>(&Curator::id()).await?;
            let origin = Origin::following(row.updated);
            if let Some(study) = row.study.clone() {
                match hear(core, &study).await? {
                    Some(answer) => conclude(&core.log, origin, study, answer).await?,
                    None => watch.until_change_in(&[study.conversation.as_str()]).await,
                }
                continue;
            }
            let topic = if row.is_ready(clock::now()) {
                questions::next_topic(&core.log, &row).await?
            } else {
                None
            };
            let Some(topic) = topic else { return Ok(()) };
            match start(core, origin.clone(), &row, topic.clone())
                .boxed()
                .await
            {
                Err(problem) if !is_transient(&problem) => {
                    let failure = CuratorCommand::Fail {
                        topic,
                        problem,
                        now: clock::now().trunc_subsecs(6),
                    };
                    core.log
                        .submit(origin, |unit| curate(unit, failure).boxed())
                        .await?;
                }
                started => started?,
            }
        }
    }
}

async fn start(core: &Core, origin: Origin, curator: &Curator, topic: Topic) -> Result<()> {
    let spec = curator.settings.agent.clone().unwrap_or_default();
    let host = core.hosts.here().clone();
    let environment = core.environment_store.get(Curator::id().as_str()).await?;
    let reader = choose_reader(core, spec.inline(), Purpose::Study, &host, &environment).await?;
    let question = questions::about(core, curator, &topic).await?;
    let text = core.texts.keep(question.text).await?;
    let folder = core.data.studies();
    core.hosts.get(&host).create_folder(&folder).await?;
    let settings = core.settings.clone();
    let seen = curator.clone();
    let place = (question.project, host, path_text(folder)?);
    let start = core.log.submit(origin, move |unit| {
        async move {
            if unit.need::<Curator>(&Curator::id()).await? != seen {
                return Ok(());
            }
            curate(
                unit,
                CuratorCommand::Start(CurationRun {
                    topic,
                    conversation: reader.id.clone(),
                }),
            )
            .await?;
            open_curator(
                unit,
                &settings,
                reader,
                place,
                Text::short(question.title),
                text,
            )
            .await
        }
        .boxed()
    });
    start.await.map(drop)
}

/// `None` while its agent is at work.
async fn hear(
    core: &Core,
    CurationRun {
        topic,
        conversation,
    }: &CurationRun,
) -> Result<Option<Result<Answer>>> {
    Ok(match hear_answer(core, conversation).await? {
        Hearing::Waiting => None,
        Hearing::Failed(name, why) => Some(Err(Problem::new(
            Code::AgentFailed,
            why,
            format!("`flightdeck logs {name}` shows what happened."),
        ))),
        Hearing::Answered(reply) => Some(Answer::read(topic, &reply.text)),
    })
}

async fn conclude(
    log: &Log,
    origin: Origin,
    study: CurationRun,
    answer: Result<Answer>,
) -> Result<()> {
    let conclude = log.submit(origin, move |unit| {
        async move {
            if unit.need::<Curator>(&Curator::id()).await?.study.as_ref() != Some(&study) {
                return Ok(());
            }
            let command = match answer {
                Ok(answer) => take_in(unit, &study, answer)
                    .await
                    .map(|()| CuratorCommand::Finish(study.topic))?,
                Err(problem) => CuratorCommand::Fail {
                    topic: study.topic,
                    problem,
                    now: clock::now().trunc_subsecs(6),
                },
            };
            curate(unit, command).await?;
            end_conversation(unit, &study.conversation).await
        }
        .boxed()
    });
    conclude.await.map(drop)
}

async fn curate(unit: &mut UnitOfWork, command: CuratorCommand) -> Result<()> {
    unit.change::<Curator>(&Curator::id(), command).await
}

async fn take_in(
    unit: &mut UnitOfWork,
    CurationRun {
        topic,
        conversation,
    }: &CurationRun,
    answer: Answer,
) -> Result<()> {
    match (topic, answer) {
        // One that was revised meanwhile is studied again.
        (
            Topic::Summary {
                memory, position, ..
            },
            Answer::Summary {
                text,
                lessons,
                tags,
            },
        ) => {
            if unit
                .view::<Memory>(memory.as_str())
                .await?
                .is_none_or(|row| row.updated.position != *position)
            {
                return Ok(());
            }
            let summary = Summary {
                conversation: conversation.clone(),
                text,
                lessons,
                tags,
            };
            unit.change::<Memory>(memory, MemoryCommand::Summarise(summary))
                .await
        }
        (Topic::Patterns { scope }, Answer::Patterns(all)) => {
            learn(unit, scope, all, Some(conversation)).await.map(drop)
        }
        (_, Answer::Patterns(all)) => {
            learn(unit, &MemoryScope::of(None, None), all, Some(conversation))
                .await
                .map(drop)
        }
        (_, Answer::Summary { .. }) => Ok(()),
    }
}
