//! The long-lived parts of one server that the core and the features share.

use std::ops::Deref;
use std::sync::{Arc, OnceLock, Weak};

use flightdeck_adapters::data_folder::DataFolder;
use flightdeck_adapters::environment_store::EnvironmentStore;
use flightdeck_adapters::host::{Contact, Environment, LocalHost};
use flightdeck_adapters::runner::LocalRuns;
use flightdeck_adapters::store::DatabaseUrl;
use flightdeck_adapters::texts::Texts;
use flightdeck_domain::{Code, HostId, Problem};
use flightdeck_kernel::log::{Log, LogOptions};
use flightdeck_kernel::{Result, id};
use tokio::sync::Semaphore;

use crate::attempt::DiffCache;
use crate::conversation::Live;
use crate::cost::Tables;
use crate::host::Hosts;
use crate::node::Node;
use crate::slots::Slots;
use crate::token::{Keys, owner_token};
use crate::{Features, Settings};

/// A handle to the [`Parts`] of one server.
#[derive(Clone)]
pub struct Core(Arc<Parts>);

/// A server's log, its hosts, its files, and what it holds in memory of work under way.
pub struct Parts {
    pub settings: Arc<Settings>,
    pub log: Log,
    pub hosts: Hosts,
    /// Those of this server's own machine.
    pub runs: Arc<LocalRuns>,
    pub texts: Texts,
    pub data: DataFolder,
    pub environment_store: EnvironmentStore,
    pub keys: Keys,
    pub(crate) diffs: DiffCache,
    pub(crate) live: Live,
    pub(crate) tables: Tables,
    /// Setup and checks have caps of their own, apart from the one on turns.
    pub(crate) setup_slots: Semaphore,
    pub check_slots: Slots,
    pub(crate) node: Node,
    features: OnceLock<Weak<dyn Features>>,
}

impl Deref for Core {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Core {
    /// Opens the data folder and the log, and brings the views up to date. Nothing acts yet.
    pub async fn open(settings: Settings) -> Result<Self> {
        let data =
            DataFolder::create(&settings.data_dir)?.sharing(settings.shared_dir.as_deref())?;
        let database = settings
            .database_url
            .clone()
            .unwrap_or_else(|| DatabaseUrl::sqlite(&data.database()));
        let texts = Texts::new(data.texts());
        let options = LogOptions {
            is_read_only: settings.read_only,
            is_only_writer: settings.database_url.is_none(),
            largest_batch: settings.limits.largest_batch,
        };
        let log = Log::open(&database, texts.known.clone(), options).await?;

        let here = HostId::from(data.remembered("host-id", || id::fresh::<HostId>().to_string())?);
        let runs = Arc::new(LocalRuns::new(
            data.runs(log.id()),
            settings.program.clone(),
        ));
        let mut host = LocalHost::new(runs.clone(), Environment::of_this_process());
        host.contact = Contact {
            url: settings.url.clone(),
            program: settings.program.to_string_lossy().into(),
        };
        host.private = data
            .folders()
            .into_iter()
            .chain(settings.worktrees_dir.clone())
            .collect();
        if !settings.read_only {
            host = host.taking_over(data.commands()).await?;
        }
        let core = Self(Arc::new(Parts {
            hosts: Hosts::new(here, Arc::new(host)),
            runs,
            environment_store: EnvironmentStore::open(&data, log.id(), texts.known.clone())?,
            texts,
            keys: Keys::open(&data)?,
            diffs: DiffCache::default(),
            live: Live::default(),
            tables: Tables::default(),
            setup_slots: Semaphore::new(
                settings
                    .limits
                    .max_running_setups
                    .clamp(1, Semaphore::MAX_PERMITS),
            ),
            check_slots: Slots::new(settings.limits.max_running_checks),
            node: Node::default(),
            features: OnceLock::new(),
            log,
            data,
            settings: Arc::new(settings),
        }));
        core.hosts.core.get_or_init(|| Arc::downgrade(&core.0));
        core.log.known.learn(owner_token(&core.keys));
        core.log.known.learn_from(core.hosts.machine.environment());
        core.environment_store.learn_all().await?;
        tracing::info!(%database, log = %core.log.id(), mode = ?core.log.mode(), "started");
        Ok(core)
    }

    /// The features hold the core, so it holds them only weakly.
    pub fn attach(&self, features: Weak<dyn Features>) {
        self.features.get_or_init(|| features);
    }

    pub fn features(&self) -> Result<Arc<dyn Features>> {
        let stopped = || {
            Problem::new(
                Code::ServerUnavailable,
                "the server is stopping",
                "start it, then try again.",
            )
        };
        self.features
            .get()
            .and_then(Weak::upgrade)
            .ok_or_else(stopped)
    }

    pub fn of(parts: &Weak<Parts>) -> Option<Self> {
        parts.upgrade().map(Self)
    }
}
