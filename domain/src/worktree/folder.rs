//! The states of a worktree's folder, from its checkout to its removal.

use serde::{Deserialize, Serialize};

use super::PortRange;
use crate::Problem;

/// Whether a worktree has a place on the disk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FolderState {
    Absent,
    /// It could not be made.
    Unmade(Problem),
    Sited(Site),
}

/// A path and the ports that go with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    pub path: String,
    pub ports: PortRange,
    pub phase: Phase,
}

/// How far a folder has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    CheckingOut,
    SettingUp,
    SetupFailed(Problem),
    Ready,
    /// A turn has ended, and its snapshot is due.
    Unsaved,
    Lost(Problem),
    /// Like `Closing`, but its checkout was cut short: there may be no folder, or half of one.
    Abandoned,
    /// To be removed, once its processes have ended and it has been saved.
    Closing,
    /// Saved, and being removed.
    Clearing,
    /// It was to be removed, but could not be saved.
    Kept,
}

impl FolderState {
    pub(super) fn enter(&mut self, phase: Phase) {
        if let Self::Sited(site) = self {
            site.phase = phase;
        }
    }

    fn is_in(&self, phase: &Phase) -> bool {
        matches!(self, Self::Sited(site) if site.phase == *phase)
    }

    fn go(&mut self, from: &Phase, to: Phase) {
        if self.is_in(from) {
            self.enter(to);
        }
    }

    pub(super) fn fail_preparation(&mut self, problem: Problem) {
        match self.is_in(&Phase::CheckingOut) {
            true => *self = Self::Unmade(problem),
            false => self.enter(Phase::SetupFailed(problem)),
        }
    }

    pub(super) fn await_snapshot(&mut self) {
        self.go(&Phase::Ready, Phase::Unsaved);
    }

    pub(super) fn note_snapshot(&mut self) {
        self.go(&Phase::Unsaved, Phase::Ready);
    }

    /// A removal that waited for the snapshot is called off.
    pub(super) fn note_failed_snapshot(&mut self) {
        self.go(&Phase::Unsaved, Phase::Ready);
        self.go(&Phase::Closing, Phase::Kept);
        self.go(&Phase::Abandoned, Phase::Kept);
    }

    pub(super) fn close(&mut self) {
        self.enter(if self.is_in(&Phase::CheckingOut) {
            Phase::Abandoned
        } else {
            Phase::Closing
        });
    }
}
