//! One running Flightdeck: the core, the features above it, and the little that spans them all.
//!
//! This crate is internal, like those under it. The stable interfaces are the GraphQL API and the command line.

mod activation;
mod environments;
pub mod garbage;

use std::ops::Deref;
use std::sync::Arc;

use async_trait::async_trait;
use flightdeck_adapters::host::Environment;
use flightdeck_audit::keep_checkpoint;
use flightdeck_core::conversation::Recalled;
use flightdeck_core::node::leave;
use flightdeck_core::{Core, Features, Settings};
use flightdeck_domain::project::Folder;
use flightdeck_domain::{FlightId, ForgeId, boxed};
use flightdeck_integrations::forge::{default_publishing, forge_for, without_forge_secrets};
use flightdeck_kernel::Result;
use flightdeck_kernel::log::{Log, Mode};
use flightdeck_kernel::reconcile::Reconcilers;
use flightdeck_memory::recall;
use futures::future::LocalBoxFuture;

pub use self::activation::activate;
use self::activation::take_charge;
use self::environments::StrayEnvironments;

/// A handle to one running server.
#[derive(Clone)]
pub struct App(Arc<Layers>);

/// The core, and each feature that keeps state of its own.
pub struct Layers {
    pub core: Core,
    pub audit: flightdeck_audit::Context,
    pub evidence: flightdeck_evidence::Context,
    pub integrations: flightdeck_integrations::Context,
    pub memory: flightdeck_memory::Context,
    pub team: flightdeck_team::Context,
    pub workspace: flightdeck_workspace::Context,
}

impl Deref for App {
    type Target = Layers;

    fn deref(&self) -> &Layers {
        &self.0
    }
}

impl App {
    /// Opens the log, brings its views up to date, and takes up whatever an earlier server left unfinished.
    pub fn start(settings: Settings) -> LocalBoxFuture<'static, Result<Self>> {
        // Boxed here, or the calling crate would compile all of it again.
        Box::pin(async {
            let core = Core::open(settings).await?;
            let layers = Arc::new(Layers {
                audit: flightdeck_audit::Context::open(core.clone())?,
                evidence: flightdeck_evidence::Context::new(core.clone()),
                integrations: flightdeck_integrations::Context::new(core.clone()),
                memory: flightdeck_memory::Context::new(core.clone()),
                team: flightdeck_team::Context::new(core.clone()),
                workspace: flightdeck_workspace::Context::new(core.clone()),
                core,
            });
            layers.core.attach(Arc::<Layers>::downgrade(&layers));
            if layers.core.log.mode() == Mode::Active {
                take_charge(&layers.core).await?;
            }
            Ok(Self(layers))
        })
    }

    /// Agents are left running, for the next server to attach to.
    #[boxed]
    pub async fn shut_down(&self) {
        if leave(&self.core).await
            && let Err(problem) = keep_checkpoint(&self.audit).await
        {
            tracing::warn!(%problem, "no last checkpoint was kept");
        }
        self.log().close().await;
    }

    pub fn log(&self) -> &Log {
        &self.core.log
    }
}

#[async_trait]
impl Features for Layers {
    async fn recall(&self, folder: &Folder, prompt: &str, flight: Option<&FlightId>) -> Recalled {
        recall(&self.memory, folder, prompt, flight).await
    }

    async fn forge_for(&self, project: &Folder, name: Option<&str>) -> Result<ForgeId> {
        Ok(forge_for(&self.core, project, name).await?.id())
    }

    async fn default_publishing(&self, project: &Folder) -> Result<Option<ForgeId>> {
        default_publishing(&self.core, project).await
    }

    async fn without_forge_secrets(&self, environment: &Environment) -> Result<Environment> {
        without_forge_secrets(&self.core, environment).await
    }

    fn start_reconcilers(&self, epoch: u64) -> Reconcilers {
        let all = Reconcilers::of(self.core.log.clone(), epoch);
        flightdeck_core::start_reconcilers(&all, &self.core);
        flightdeck_audit::start_reconcilers(&all, &self.audit);
        flightdeck_evidence::start_reconcilers(&all, &self.evidence);
        flightdeck_integrations::start_reconcilers(&all, &self.integrations);
        flightdeck_memory::start_reconcilers(&all, &self.memory);
        flightdeck_supervision::start_reconcilers(&all, &self.core);
        flightdeck_team::start_reconcilers(&all, &self.team);
        flightdeck_workspace::start_reconcilers(&all, &self.workspace);
        all.spawn(&self.core, StrayEnvironments);
        all
    }
}
