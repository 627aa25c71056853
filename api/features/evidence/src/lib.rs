//! Finds out which result is right: examines its tests, has it reviewed, and ranks it among its rivals.

pub mod compare;
pub mod examination;
pub mod review;

use std::sync::Arc;

use flightdeck_core::Core;
use flightdeck_kernel::reconcile::Reconcilers;

use self::compare::{Collisions, Forecasts, Rankings};
use self::examination::{DroppedTrials, Examinations, TrialTurns};
use self::review::Reviews;

/// What this feature works with: the core, and what it knows of the runs and merges under way.
#[derive(Clone)]
pub struct Context {
    pub core: Core,
    trial_turns: Arc<TrialTurns>,
    forecasts: Arc<Forecasts>,
}

impl Context {
    pub fn new(core: Core) -> Self {
        Self {
            core,
            trial_turns: Arc::default(),
            forecasts: Arc::default(),
        }
    }
}

pub fn start_reconcilers(all: &Reconcilers, context: &Context) {
    all.spawn(&context.core, Reviews);
    all.spawn(context, Examinations);
    all.spawn(context, DroppedTrials);
    all.spawn(context, Collisions);
    all.spawn(context, Rankings);
}
