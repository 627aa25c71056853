//! One running Flightdeck: its log, its host and its reconcilers.

use std::ops::Deref;
use std::sync::Arc;

use flightdeck_adapters::checkpoint::Signer;
use flightdeck_adapters::data_folder::DataFolder;
use flightdeck_adapters::environment_store::EnvironmentStore;
use flightdeck_adapters::host::{Contact, Environment, LocalHost};
use flightdeck_adapters::runner::LocalRuns;
use flightdeck_adapters::store::{DatabaseUrl, Head};
use flightdeck_adapters::texts::{TextPart, Texts};
use flightdeck_domain::{Code, HostId, Problem, Text};
use futures::future::LocalBoxFuture;
use tokio::sync::Semaphore;

use crate::attempt::DiffCache;
use crate::conversation::{Live, Queue, TurnRunner};
use crate::host::{Hosts, StrayRuns};
use crate::log::Log;
use crate::reconcile::Reconcilers;
use crate::token::Keys;
use crate::worktree::{Checks, Folders, Landings, Presence, StrayEnvironments};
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
    /// Those of this server's own machine.
    pub(crate) runs: Arc<LocalRuns>,
    pub(crate) texts: Texts,
    pub(crate) data: DataFolder,
    pub(crate) signer: Signer,
    pub(crate) environment_store: EnvironmentStore,
    pub(crate) keys: Keys,
    pub(crate) diffs: DiffCache,
    pub(crate) live: Live,
    pub(crate) tables: crate::cost::Tables,
    /// Setup and checks have caps of their own, apart from the one on turns.
    pub(crate) setup_slots: Semaphore,
    pub(crate) check_slots: crate::slots::Slots,
    pub(crate) trial_turns: crate::examination::TrialTurns,
    pub(crate) forecasts: crate::compare::Forecasts,
    pub(crate) lines: crate::forge::Lines,
    pub(crate) rounds: crate::forge::Rounds,
    pub(crate) note_cache: crate::memory::NoteCache,
    pub(crate) sign_ins: crate::team::SignIns,
    pub(crate) terminal_inputs: crate::workspace::TerminalInputs,
    pub(crate) node: crate::node::Node,
}

impl Deref for App {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl App {
    /// Opens the log, brings its views up to date, and takes up whatever an earlier server left unfinished.
    pub fn start(settings: Settings) -> LocalBoxFuture<'static, Result<Self>> {
        // Boxed here, or the calling crate would compile every reconciler again.
        Box::pin(Self::open(settings))
    }

    async fn open(settings: Settings) -> Result<Self> {
        let data = DataFolder::create(&settings.data_dir)?.sharing(settings.shared_dir.as_deref())?;
        let database = settings.database_url.clone().unwrap_or_else(|| DatabaseUrl::sqlite(&data.database()));
        let texts = Texts::new(data.texts());
        let log = Log::open(&database, texts.known.clone(), &settings).await?;

        let here = HostId::from(data.remembered("host-id", || id::fresh::<HostId>().to_string())?);
        let runs = Arc::new(LocalRuns::new(data.runs(log.id()), settings.program.clone()));
        let mut host = LocalHost::new(runs.clone(), Environment::of_this_process());
        host.contact = Contact { url: settings.url.clone(), program: settings.program.to_string_lossy().into() };
        host.private = data.folders().into_iter().chain(settings.worktrees_dir.clone()).collect();
        if !settings.read_only {
            host = host.taking_over(data.commands()).await?;
        }
        let app = Self(Arc::new(Parts {
            hosts: Hosts::new(here, Arc::new(host)),
            runs,
            signer: Signer::open(&data, log.id())?,
            environment_store: EnvironmentStore::open(&data, log.id(), texts.known.clone())?,
            texts,
            keys: Keys::open(&data)?,
            diffs: DiffCache::default(),
            live: Live::default(),
            tables: Default::default(),
            setup_slots: Semaphore::new(settings.limits.max_running_setups.clamp(1, Semaphore::MAX_PERMITS)),
            check_slots: crate::slots::Slots::new(settings.limits.max_running_checks),
            trial_turns: Default::default(),
            forecasts: Default::default(),
            lines: Default::default(),
            rounds: Default::default(),
            note_cache: Default::default(),
            sign_ins: Default::default(),
            terminal_inputs: Default::default(),
            node: Default::default(),
            log,
            data,
            settings,
        }));
        app.hosts.app.get_or_init(|| Arc::downgrade(&app.0));
        app.log.known.learn(app.owner_token());
        app.note_secrets_of(app.hosts.machine.environment());
        app.environment_store.learn_all().await?;
        if app.mode() == Mode::Active {
            app.take_charge().await?;
        }
        tracing::info!(%database, log = %app.log.id(), mode = ?app.mode(), "started");
        Ok(app)
    }

    /// Begins to act on the log.
    pub(crate) async fn take_charge(&self) -> Result<()> {
        self.refuse_strange_company().await?;
        self.register_this_host().await?;
        self.register_owner().await?;
        self.learn_secrets().await?;
        self.join().await
    }

    pub(crate) fn start_reconcilers(&self, epoch: u64) -> Reconcilers {
        let all = Reconcilers::of(epoch);
        all.spawn(self, Queue);
        all.spawn(self, TurnRunner);
        all.spawn(self, Folders);
        all.spawn(self, Checks);
        all.spawn(self, crate::worktree::TurnSnapshots);
        all.spawn(self, crate::examination::Examinations);
        all.spawn(self, crate::examination::DroppedTrials);
        all.spawn(self, crate::compare::Rankings);
        all.spawn(self, Presence);
        all.spawn(self, Landings);
        all.spawn(self, crate::cost::RateLimits);
        all.spawn(self, crate::review::Reviews);
        all.spawn(self, crate::supervision::Supervisor);
        all.spawn(self, crate::supervision::Escalations);
        all.spawn(self, crate::message::Deliveries);
        all.spawn(self, crate::compare::Collisions);
        all.spawn(self, crate::webhook::Dispatch);
        all.spawn(self, crate::mirror::Mirrors);
        all.spawn(self, crate::pull::Publisher);
        all.spawn(self, crate::pull::PullRequests);
        all.spawn(self, crate::forge::Labels);
        all.spawn(self, crate::forge::Triggers);
        all.spawn(self, crate::memory::Captures);
        all.spawn(self, crate::memory::Studies);
        all.spawn(self, crate::team::Shifts);
        all.spawn(self, crate::team::Waits);
        all.spawn(self, crate::team::Reminders);
        all.spawn(self, StrayRuns);
        all.spawn(self, StrayEnvironments);
        all.spawn(self, crate::log::Checkpoints);
        all.spawn(self, crate::host::Absences);
        all.spawn(self, crate::workspace::Terminals);
        all.spawn(self, crate::sync::Rounds);
        all
    }

    pub(crate) fn of(parts: &std::sync::Weak<Parts>) -> Option<Self> {
        parts.upgrade().map(Self)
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
        if self.leave().await
            && let Err(problem) = self.keep_checkpoint().await
        {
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

    /// Has a caller's secrets masked from now on. It must come before any of their texts is kept.
    pub fn note_secrets_of(&self, environment: &Environment) {
        self.log.known.learn_from(environment);
    }

    pub async fn whole_text(&self, text: &Text) -> Result<String> {
        Ok(self.texts.whole(text).await?)
    }

    pub async fn text_part(&self, text: &Text, offset: u64, limit: usize) -> Result<TextPart> {
        Ok(self.texts.part(text, offset, limit).await?)
    }
}
