//! One running Flightdeck: its log, its host and its reconcilers.

use std::ops::Deref;
use std::sync::Arc;

use flightdeck_adapters::checkpoint::Signer;
use flightdeck_adapters::data_folder::DataFolder;
use flightdeck_adapters::host::{Environment, LocalHost};
use flightdeck_adapters::runner::LocalRuns;
use flightdeck_adapters::store::{DatabaseUrl, Head};
use flightdeck_adapters::texts::{TextPart, Texts};
use flightdeck_adapters::vault::Vault;
use flightdeck_domain::{Code, HostId, Problem, Text};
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Active,
    /// Its log was imported, and waits to be activated.
    Dormant,
    ReadOnly,
}

pub struct Parts {
    pub(crate) settings: Settings,
    pub(crate) log: Log,
    pub(crate) hosts: Hosts,
    pub(crate) texts: Texts,
    pub(crate) data: DataFolder,
    pub(crate) signer: Signer,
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
    pub(crate) shelves: crate::memory::Shelves,
    pub(crate) sign_ins: crate::team::SignIns,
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
        let texts = Texts::new(data.texts());
        let log = Log::open(&database, texts.known.clone(), settings.read_only).await?;

        let here = HostId::from(data.remembered("host-id", || id::fresh::<HostId>().to_string())?);
        let runs = LocalRuns::new(data.runs(log.id()), settings.program.clone());
        let mut host = LocalHost::new(Arc::new(runs), Environment::of_this_process());
        if !settings.read_only {
            host = host.taking_over(data.commands()).await?;
        }
        let app = Self(Arc::new(Parts {
            hosts: Hosts::new(here, Arc::new(host)),
            texts,
            signer: Signer::open(&data, log.id())?,
            vault: Vault::open(&data, log.id())?,
            keys: Keys::open(&data)?,
            diffs: DiffCache::default(),
            live: Live::default(),
            setup_slots: Semaphore::new(settings.limits.max_running_setups.clamp(1, Semaphore::MAX_PERMITS)),
            check_slots: Semaphore::new(settings.limits.max_running_checks.clamp(1, Semaphore::MAX_PERMITS)),
            forecasts: Default::default(),
            lines: Default::default(),
            rounds: Default::default(),
            shelves: Default::default(),
            sign_ins: Default::default(),
            reconcilers: Reconcilers::default(),
            log,
            data,
            settings,
        }));
        app.log.known.learn(app.owner_token());
        if app.mode() == Mode::Active {
            app.take_charge().await?;
        }
        tracing::info!(%database, log = %app.log.id(), mode = ?app.mode(), "started");
        Ok(app)
    }

    /// Begins to act on the log.
    pub(crate) async fn take_charge(&self) -> Result<()> {
        self.register_this_host().await?;
        self.register_owner().await?;
        self.pause_after_restart().await?;
        self.learn_secrets().await?;

        self.reconcilers.spawn(self, Queue);
        self.reconcilers.spawn(self, Pump);
        self.reconcilers.spawn(self, Folders);
        self.reconcilers.spawn(self, Presence);
        self.reconcilers.spawn(self, Landings);
        self.reconcilers.spawn(self, crate::cost::RateLimits);
        self.reconcilers.spawn(self, crate::review::Reviews);
        self.reconcilers.spawn(self, crate::supervision::Supervisor);
        self.reconcilers.spawn(self, crate::supervision::Escalations);
        self.reconcilers.spawn(self, crate::message::Deliveries);
        self.reconcilers.spawn(self, crate::compare::Collisions);
        self.reconcilers.spawn(self, crate::webhook::Dispatch);
        self.reconcilers.spawn(self, crate::mirror::Mirrors);
        self.reconcilers.spawn(self, crate::pull::Publisher);
        self.reconcilers.spawn(self, crate::pull::PullRequests);
        self.reconcilers.spawn(self, crate::forge::Labels);
        self.reconcilers.spawn(self, crate::forge::Triggers);
        self.reconcilers.spawn(self, crate::memory::Captures);
        self.reconcilers.spawn(self, crate::memory::Studies);
        self.reconcilers.spawn(self, crate::team::Shifts);
        self.reconcilers.spawn(self, crate::team::Waits);
        self.reconcilers.spawn(self, crate::team::Reminders);
        self.reconcilers.spawn(self, StrayRuns);
        self.reconcilers.spawn(self, StrayEnvironments);
        self.reconcilers.spawn(self, crate::log::Checkpoints);
        Ok(())
    }

    pub fn mode(&self) -> Mode {
        match self.log.is_dormant() {
            _ if self.settings.read_only => Mode::ReadOnly,
            true => Mode::Dormant,
            false => Mode::Active,
        }
    }

    /// For whatever would have an effect, in the log or outside it.
    pub fn require_active(&self) -> Result<()> {
        let (why, hint) = match self.mode() {
            Mode::Active => return Ok(()),
            Mode::ReadOnly => ("the server is read-only", "start it without `--read-only`."),
            Mode::Dormant => (
                "this log is a copy that has not been activated",
                "stop the server of the original, then run `flightdeck log activate`.",
            ),
        };
        Err(Problem::new(Code::ReadOnly, why, hint))
    }

    /// Agents are left running, for the next server to attach to.
    pub async fn shut_down(&self) {
        self.reconcilers.stop().await;
        if let Err(problem) = self.keep_checkpoint().await {
            tracing::warn!(%problem, "no last checkpoint was kept");
        }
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
