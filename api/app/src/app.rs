//! One running Flightdeck: its log, its host and its reconcilers.

use std::ops::Deref;
use std::sync::Arc;

use flightdeck_adapters::data_folder::DataFolder;
use flightdeck_adapters::host::{Environment, LocalHost};
use flightdeck_adapters::runner::LocalRuns;
use flightdeck_adapters::store::{DatabaseUrl, Head};
use flightdeck_adapters::texts::{TextPart, Texts};
use flightdeck_adapters::vault::Vault;
use flightdeck_domain::{HostId, Text};
use tokio::sync::Semaphore;

use crate::attempt::DiffCache;
use crate::conversation::{Live, Pump, Queue};
use crate::host::{Hosts, StrayRuns};
use crate::log::Log;
use crate::reconcile::Reconcilers;
use crate::token::Keys;
use crate::worktree::{Folders, Landings, Presence, StrayEnvironments};
use crate::{Result, Settings, id};

#[derive(Clone)]
pub struct App(Arc<Parts>);

pub struct Parts {
    pub(crate) settings: Settings,
    pub(crate) log: Log,
    pub(crate) hosts: Hosts,
    pub(crate) texts: Texts,
    pub(crate) vault: Vault,
    pub(crate) keys: Keys,
    pub(crate) diffs: DiffCache,
    pub(crate) live: Live,
    /// Setup and checks have caps of their own, apart from the one on turns.
    pub(crate) setup_slots: Semaphore,
    pub(crate) check_slots: Semaphore,
    pub(crate) forecasts: crate::compare::Forecasts,
    pub(crate) lines: crate::forge::Lines,
    pub(crate) rounds: crate::forge::Rounds,
    reconcilers: Reconcilers,
}

impl Deref for App {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl App {
    /// Opens the log, brings its views up to date, and takes up whatever an earlier server left unfinished.
    pub async fn start(settings: Settings) -> Result<Self> {
        let data = DataFolder::create(&settings.data_dir)?;
        let database = settings.database_url.clone().unwrap_or_else(|| DatabaseUrl::sqlite(&data.database()));
        let log = Log::open(&database).await?;

        let here = HostId::from(data.remembered("host-id", || id::fresh::<HostId>().to_string())?);
        let runs = LocalRuns::new(data.runs(log.id()), settings.program.clone());
        let host = LocalHost::new(Arc::new(runs), Environment::of_this_process()).taking_over(data.commands()).await?;
        let app = Self(Arc::new(Parts {
            hosts: Hosts::new(here, Arc::new(host)),
            texts: Texts::new(data.texts()),
            vault: Vault::open(&data, log.id())?,
            keys: Keys::open(&data)?,
            diffs: DiffCache::default(),
            live: Live::default(),
            setup_slots: Semaphore::new(settings.limits.max_running_setups.clamp(1, Semaphore::MAX_PERMITS)),
            check_slots: Semaphore::new(settings.limits.max_running_checks.clamp(1, Semaphore::MAX_PERMITS)),
            forecasts: Default::default(),
            lines: Default::default(),
            rounds: Default::default(),
            reconcilers: Reconcilers::default(),
            log,
            settings,
        }));
        app.register_this_host().await?;
        app.register_owner().await?;
        app.pause_after_restart().await?;

        app.reconcilers.spawn(&app, Queue);
        app.reconcilers.spawn(&app, Pump);
        app.reconcilers.spawn(&app, Folders);
        app.reconcilers.spawn(&app, Presence);
        app.reconcilers.spawn(&app, Landings);
        app.reconcilers.spawn(&app, crate::cost::RateLimits);
        app.reconcilers.spawn(&app, crate::review::Reviews);
        app.reconcilers.spawn(&app, crate::supervision::Supervisor);
        app.reconcilers.spawn(&app, crate::supervision::Escalations);
        app.reconcilers.spawn(&app, crate::message::Deliveries);
        app.reconcilers.spawn(&app, crate::compare::Collisions);
        app.reconcilers.spawn(&app, crate::webhook::Dispatch);
        app.reconcilers.spawn(&app, crate::mirror::Mirrors);
        app.reconcilers.spawn(&app, crate::pull::Publisher);
        app.reconcilers.spawn(&app, crate::pull::PullRequests);
        app.reconcilers.spawn(&app, crate::forge::Labels);
        app.reconcilers.spawn(&app, crate::forge::Triggers);
        app.reconcilers.spawn(&app, StrayRuns);
        app.reconcilers.spawn(&app, StrayEnvironments);
        tracing::info!(%database, log = %app.log.id(), "started");
        Ok(app)
    }

    /// Agents are left running, for the next server to attach to.
    pub async fn shut_down(&self) {
        self.reconcilers.stop().await;
        self.log.close().await;
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    pub async fn head(&self) -> Result<Head> {
        self.log.head().await
    }

    pub async fn whole_text(&self, text: &Text) -> Result<String> {
        Ok(self.texts.whole(text).await?)
    }

    pub async fn text_part(&self, text: &Text, offset: u64, limit: usize) -> Result<TextPart> {
        Ok(self.texts.part(text, offset, limit).await?)
    }
}
