//! Ties Flightdeck to other systems: forges, with their issues and pull requests, and the endpoints of webhooks.

pub mod forge;
pub mod mirror;
pub mod pull;
pub mod webhook;

use std::sync::Arc;

use flightdeck_core::Core;
use flightdeck_kernel::reconcile::Reconcilers;

use self::forge::{ForgeConnections, Labels, Rounds, Triggers};
use self::mirror::Mirrors;
use self::pull::{Publisher, PullRequests};
use self::webhook::Dispatch;

/// What this feature works with: the core, and the state of each connection.
#[derive(Clone)]
pub struct Context {
    pub core: Core,
    lines: Arc<ForgeConnections>,
    rounds: Arc<Rounds>,
}

impl Context {
    pub fn new(core: Core) -> Self {
        Self {
            core,
            lines: Arc::default(),
            rounds: Arc::default(),
        }
    }
}

pub fn start_reconcilers(all: &Reconcilers, context: &Context) {
    all.spawn(&context.core, Dispatch);
    all.spawn(&context.core.log, Publisher);
    all.spawn(context, PullRequests);
    all.spawn(context, Labels);
    all.spawn(context, Triggers);
    all.spawn(context, Mirrors);
}
