//! Trials: runs of the checks on a tree that is no attempt's own, such as a base, or one result with another's tests.
//!
//! A trial's id is a digest of its tree, its recipe and its host. So it runs once, and all who need it share it.

use std::convert::Infallible;

use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

use crate::check::CheckRun;
use crate::worktree::PortRange;
use crate::{Entity, TreeId, TrialId, WorktreeId};

/// The tree that a trial runs on, and the worktree whose set-up it borrows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrialStart {
    pub tree: TreeId,
    /// The one that it is run for, whose host, recipe and environment it has.
    pub worktree: WorktreeId,
    pub ports: PortRange,
}

/// One run of the checks that is no attempt's own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// Set for as long as it may have a stage.
    pub under_way: Option<TrialStart>,
    pub run: Option<CheckRun>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum TrialEvent {
    /// The checks got a stage for a base, or for a tree that joins one side's code to another's tests.
    Started(TrialStart),
    /// They ran, and the stage is gone.
    Ended(CheckRun),
    /// Nothing needed it any more, or it could not be run. The stage is gone.
    CalledOff {},
}

impl Entity for Trial {
    const KIND: &'static str = "trial";
    type Id = TrialId;
    type Opening = TrialStart;
    type Command = TrialEvent;
    type Event = TrialEvent;
    type Error = Infallible;

    fn opened(start: TrialStart) -> TrialEvent {
        TrialEvent::Started(start)
    }

    fn begin(event: TrialEvent) -> Option<Self> {
        let TrialEvent::Started(start) = event else {
            return None;
        };
        Some(Self {
            under_way: Some(start),
            run: None,
        })
    }

    fn decide(&self, event: TrialEvent) -> Result<Vec<TrialEvent>, Infallible> {
        let fits = matches!(event, TrialEvent::Started(_)) || self.under_way.is_some();
        Ok(Vec::from_iter(fits.then_some(event)))
    }

    fn evolve(&mut self, event: TrialEvent) {
        *self = match event {
            TrialEvent::Started(start) => Self {
                under_way: Some(start),
                run: None,
            },
            TrialEvent::Ended(run) => Self {
                under_way: None,
                run: Some(run),
            },
            TrialEvent::CalledOff {} => Self {
                under_way: None,
                run: None,
            },
        };
    }
}
