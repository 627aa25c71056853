//! What the core asks of the features above it, which it cannot import.

use async_trait::async_trait;
use flightdeck_adapters::host::Environment;
use flightdeck_domain::project::Folder;
use flightdeck_domain::{FlightId, ForgeId};
use flightdeck_kernel::Result;
use flightdeck_kernel::reconcile::Reconcilers;

use crate::conversation::Recalled;

/// The features of one server, as the core sees them.
#[async_trait]
pub trait Features: Send + Sync {
    /// What memory has to say about a prompt.
    async fn recall(&self, folder: &Folder, prompt: &str, flight: Option<&FlightId>) -> Recalled;

    /// The connection with this `name`, or else the one that the project's `origin` leads to.
    async fn forge_for(&self, project: &Folder, name: Option<&str>) -> Result<ForgeId>;

    /// Where a new Flight publishes, if it does not say.
    async fn default_publishing(&self, project: &Folder) -> Result<Option<ForgeId>>;

    /// What is left of an environment for an agent, and for whatever runs an agent's code.
    async fn without_forge_secrets(&self, environment: &Environment) -> Result<Environment>;

    /// Starts every reconciler, for one term as the leader.
    fn start_reconcilers(&self, epoch: u64) -> Reconcilers;
}
