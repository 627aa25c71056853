//! The states of a worktree's landing.

use serde::{Deserialize, Serialize};

use super::{LandingRequest, Squash};
use crate::{CommitId, Problem};

/// The latest request to make the result one commit on the base, and what came of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Landing {
    None,
    Pending(PendingLanding),
    Landed(CommitId),
    Failed(Problem),
}

/// A landing that has no outcome yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PendingLanding {
    pub request: LandingRequest,
    pub built: Option<Squash>,
    /// How often the base has moved first.
    pub overtaken: u32,
    pub is_called_off: bool,
}

impl Landing {
    pub(super) fn requested(request: LandingRequest) -> Self {
        Self::Pending(PendingLanding {
            request,
            built: None,
            overtaken: 0,
            is_called_off: false,
        })
    }

    pub(super) fn note_build(&mut self, squash: Squash) {
        if let Self::Pending(landing) = self {
            landing.built = Some(squash);
        }
    }

    pub(super) fn note_overtaking(&mut self) {
        if let Self::Pending(landing) = self {
            landing.built = None;
            landing.overtaken += 1;
        }
    }

    pub(super) fn call_off(&mut self) {
        if let Self::Pending(landing) = self {
            landing.is_called_off = true;
        }
    }
}
