//! Memory's settings, and the reconciler that has its agent study one topic after another.
//!
//! A study is a conversation like any other, so any agent can do it, and its cost is counted and capped.

mod questions;

use chrono::{NaiveTime, SubsecRound, Utc};
use flightdeck_adapters::host::Environment;
use flightdeck_domain::conversation::{Purpose, Standing};
use flightdeck_domain::log::Envelope;
use flightdeck_domain::memory::curator::{Answer, Curator, CuratorCommand, MemorySettings, Study, Topic};
use flightdeck_domain::memory::{Memory, MemoryCommand, MemoryScope, Summary};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Code, Problem, Text};
use futures::FutureExt;
use serde::Serialize;

use crate::caller::Origin;
use crate::log::{Done, UnitOfWork};
use crate::reconcile::{Reconciler, is_transient};
use crate::{App, Caller, Result};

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

impl App {
    pub async fn curator(&self) -> Result<Curator> {
        Ok(self.log.view::<Curator>(Curator::id().as_str()).await?.map(|row| row.view.clone()).unwrap_or_default())
    }

    /// Whether the curator has a study under way, or one to come that does not wait for the daily hour.
    pub async fn has_studies(&self, curator: &Curator) -> Result<bool> {
        self.outwait_captures().await?;
        Ok(curator.study.is_some()
            || (curator.settings.agent.is_some() && questions::next_topic(self, curator).await?.is_some()))
    }

    /// An agent that could not start is refused.
    pub async fn configure_memory(&self, caller: &Caller, change: SettingsChange) -> Result<Done<()>> {
        let (origin, id) = (caller.origin(Scope::Admin, "configureMemory", &change)?, Curator::id());
        if let Some(Some(spec)) = &change.agent {
            self.choose_reader(spec.trim(), Purpose::Study, self.this_host(), &change.environment).await?;
        }
        let SettingsChange { agent, inject, budget, distil_after, organise_at, environment } = change;
        let (changes_agent, head) = (agent.as_ref().map(Option::is_some), self.log.head().await?.position);
        let changed = move |before: MemorySettings| MemorySettings {
            agent: agent.as_ref().map_or(before.agent, |spec| spec.as_deref().map(str::trim).map(Text::from)),
            inject: inject.unwrap_or(before.inject),
            budget: budget.unwrap_or(before.budget),
            distil_after: distil_after.unwrap_or(before.distil_after),
            organise_at: organise_at.unwrap_or(before.organise_at),
        };
        changed(MemorySettings::default()).check()?;
        if let Some(has_agent) = changes_agent {
            self.environment_store.forget(id.as_str()).await?;
            self.environment_store
                .add(id.as_str(), &if has_agent { environment } else { Environment::default() })
                .await?;
        }
        let configure = self.log.submit(origin, move |decision| {
            async move {
                match decision.state::<Curator>(&id).await? {
                    Some(before) => {
                        let settings = changed(before.settings);
                        decision.change::<Curator>(&id, CuratorCommand::Configure { settings, head }).await
                    }
                    None => decision.open::<Curator>(&id, None, (changed(MemorySettings::default()), head)).await,
                }
            }
            .boxed()
        });
        configure.await
    }

    /// Ends a pause after a failure, and makes all that waits for more summaries, or for the daily hour, due now.
    pub async fn hurry_curator(&self, caller: &Caller) -> Result<Done<()>> {
        let origin = caller.origin(Scope::Operate, "studyMemory", &())?;
        if self.curator().await?.settings.agent.is_none() {
            let hint = "choose one with `flightdeck memory settings --agent AGENT`.";
            return Err(Problem::new(Code::IllegalTransition, "memory has no agent to study it", hint));
        }
        self.log
            .submit(origin, |decision| decision.curate(CuratorCommand::Hurry(Utc::now().trunc_subsecs(6))).boxed())
            .await
    }
}

pub(crate) struct Studies;

impl Reconciler for Studies {
    const NAME: &'static str = "curator";
    type Item = ();

    fn wakes_on(event: &Envelope) -> bool {
        ["curator.", "memory."].iter().any(|kind| event.type_name.starts_with(kind))
    }

    async fn pending(app: &App) -> Result<Vec<()>> {
        let curator = app.curator().await?;
        Ok(Vec::from_iter((curator.study.is_some() || curator.is_ready(Utc::now())).then_some(())))
    }

    async fn reconcile(app: &App, (): &()) -> Result<()> {
        loop {
            let mut watch = app.log.watch();
            let row = app.log.row::<Curator>(&Curator::id()).await?;
            let origin = Origin::following(row.updated);
            if let Some(study) = row.study.clone() {
                match hear(app, &study).await? {
                    Some(answer) => conclude(app, origin, study, answer).await?,
                    None => watch.until_change_in(&[study.conversation.as_str()]).await,
                }
                continue;
            }
            let topic = if row.is_ready(Utc::now()) { questions::next_topic(app, &row).await? } else { None };
            let Some(topic) = topic else { return Ok(()) };
            match start(app, origin.clone(), &row, topic.clone()).boxed().await {
                Err(problem) if !is_transient(&problem) => {
                    let failure = CuratorCommand::Fail { topic, problem, now: Utc::now().trunc_subsecs(6) };
                    app.log.submit(origin, |decision| decision.curate(failure).boxed()).await?;
                }
                started => started?,
            }
        }
    }
}

async fn start(app: &App, origin: Origin, curator: &Curator, topic: Topic) -> Result<()> {
    let (spec, host) = (curator.settings.agent.clone().unwrap_or_default(), app.this_host().clone());
    let environment = app.environment_store.get(Curator::id().as_str()).await?;
    let reader = app.choose_reader(spec.inline(), Purpose::Study, &host, &environment).await?;
    let question = questions::about(app, curator, &topic).await?;
    let (text, folder) = (app.texts.keep(question.text).await?, app.data.studies());
    app.hosts.get(&host).create_folder(&folder).await?;
    let (inner, seen, place) =
        (app.clone(), curator.clone(), (question.project, host, crate::project::path_text(folder)?));
    let start = app.log.submit(origin, move |decision| {
        async move {
            if decision.need::<Curator>(&Curator::id()).await? != seen {
                return Ok(());
            }
            decision.curate(CuratorCommand::Start(Study { topic, conversation: reader.id.clone() })).await?;
            decision.open_student(&inner.settings, reader, place, Text::short(question.title), text).await
        }
        .boxed()
    });
    start.await.map(drop)
}

/// `None` while its agent is at work.
async fn hear(app: &App, Study { topic, conversation }: &Study) -> Result<Option<Result<Answer>>> {
    let row = app.conversation_rows(conversation.as_str()).await?.conversation;
    let name = app.name_of(&row).await?;
    let failed =
        |why: String| Problem::new(Code::AgentFailed, why, format!("`flightdeck logs {name}` shows what happened."));
    Ok(match row.standing(None) {
        Standing::Queued | Standing::Provisioning | Standing::Running => None,
        Standing::Failed(_) if row.rate_limits.recourse_due => None,
        Standing::Failed(failure) => Some(Err(failed(failure.problem.to_string()))),
        Standing::Interrupted => Some(Err(failed("its agent was interrupted".into()))),
        Standing::Idle => match app.exchanges(conversation).await?.turns.last() {
            Some(last) => Some(app.reply_in(last).await.and_then(|reply| Answer::read(topic, &reply))),
            None => None,
        },
    })
}

async fn conclude(app: &App, origin: Origin, study: Study, answer: Result<Answer>) -> Result<()> {
    let conclude = app.log.submit(origin, move |decision| {
        async move {
            if decision.need::<Curator>(&Curator::id()).await?.study.as_ref() != Some(&study) {
                return Ok(());
            }
            let command = match answer {
                Ok(answer) => decision.take_in(&study, answer).await.map(|()| CuratorCommand::Finish(study.topic))?,
                Err(problem) => CuratorCommand::Fail { topic: study.topic, problem, now: Utc::now().trunc_subsecs(6) },
            };
            decision.curate(command).await?;
            decision.wind_up(&study.conversation).await
        }
        .boxed()
    });
    conclude.await.map(drop)
}

impl UnitOfWork {
    async fn curate(&mut self, command: CuratorCommand) -> Result<()> {
        self.change::<Curator>(&Curator::id(), command).await
    }

    async fn take_in(&mut self, Study { topic, conversation }: &Study, answer: Answer) -> Result<()> {
        match (topic, answer) {
            // One that was revised meanwhile is studied again.
            (Topic::Summary { memory, position, .. }, Answer::Summary { text, lessons, tags }) => {
                if self.view::<Memory>(memory.as_str()).await?.is_none_or(|row| row.updated.position != *position) {
                    return Ok(());
                }
                let summary = Summary { conversation: conversation.clone(), text, lessons, tags };
                self.change::<Memory>(memory, MemoryCommand::Summarise(summary)).await
            }
            (Topic::Patterns { scope }, Answer::Patterns(all)) => {
                self.learn(scope, all, Some(conversation)).await.map(drop)
            }
            (_, Answer::Patterns(all)) => {
                self.learn(&MemoryScope::of(None, None), all, Some(conversation)).await.map(drop)
            }
            (_, Answer::Summary { .. }) => Ok(()),
        }
    }
}
