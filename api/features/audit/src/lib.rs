//! What an auditor needs of the log: verification, export, backup, redaction, and the provenance of a commit.

pub mod archive;
mod backup;
mod export;
pub mod provenance;
mod redact;
mod verify;

use std::sync::Arc;

use flightdeck_adapters::checkpoint::Signer;
use flightdeck_core::Core;
use flightdeck_kernel::Result;
use flightdeck_kernel::reconcile::Reconcilers;

pub use self::backup::back_up;
pub use self::export::{ExportPage, export};
pub use self::redact::redact;
use self::verify::Checkpoints;
pub use self::verify::{TrustAnchors, Verification, checkpoint, keep_checkpoint, verify_log};

/// What this feature works with: the core, and the key that signs checkpoints.
#[derive(Clone)]
pub struct Context {
    pub core: Core,
    signer: Arc<Signer>,
}

impl Context {
    pub fn open(core: Core) -> Result<Self> {
        Ok(Self {
            signer: Arc::new(Signer::open(&core.data, core.log.id())?),
            core,
        })
    }
}

pub fn start_reconcilers(all: &Reconcilers, context: &Context) {
    all.spawn(context, Checkpoints);
}
