//! The rules of a worktree.

use super::WorktreeEvent::{self, *};
use super::{Landing, LandingRequest, Phase, PortRange, Squash, Worktree};
use crate::{Code, CommitId, ConversationId, Explain, Problem, Snapshot, Text, TreeId};

/// How often a landing is built before it gives way to a base that keeps moving.
const MOST_BUILDS: u32 = 5;

pub enum WorktreeCommand {
    RequestCheckout { path: String, ports: PortRange },
    RecordCheckout,
    RecordPreparation { result: Result<(), Problem>, output: Option<Text> },
    Claim(ConversationId),
    Release(ConversationId),
    RecordSnapshot(Result<Snapshot, Problem>),
    RecordRestore { commit: CommitId, path: String },
    RecordLoss,
    Accept { tree: TreeId },
    Reopen,
    RequestRemoval,
    ClearForRemoval,
    RecordRemoval { problem: Option<Problem>, output: Option<Text> },
    RequestLanding(LandingRequest),
    RecordBuild(Squash),
    RecordOvertaking,
    RecordLanding(Result<CommitId, Problem>),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum WorktreeError {
    #[error("an agent is writing to its worktree")]
    StillBeingWritten,
    #[error("its worktree is being removed")]
    BeingRemoved,
    #[error("it is being landed")]
    BeingLanded,
    #[error("it has landed already, as {0}, so there is nothing to land")]
    AlreadyLanded(CommitId),
    #[error("it has landed, as {0}")]
    LandedForGood(CommitId),
    #[error("it has no snapshot yet")]
    NoSnapshot,
    #[error("its worktree holds tree {found}, not {expected}")]
    TreeChanged { expected: TreeId, found: TreeId },
    #[error("it has not been accepted")]
    NotAccepted,
    #[error("the worktree has moved on")]
    OutOfStep,
}

impl Explain for WorktreeError {
    fn code(&self) -> Code {
        match self {
            Self::AlreadyLanded(_) => Code::NothingToLand,
            Self::NoSnapshot => Code::NoSnapshot,
            Self::TreeChanged { .. } => Code::TreeChanged,
            _ => Code::IllegalTransition,
        }
    }

    fn hint(&self) -> String {
        match self {
            Self::StillBeingWritten => "wait for its turn to end.",
            Self::BeingRemoved | Self::BeingLanded | Self::OutOfStep => "wait a moment, then try again.",
            Self::AlreadyLanded(_) | Self::LandedForGood(_) => "start a new Flight for further changes.",
            Self::NoSnapshot => "one is taken after each turn, and before the worktree is removed.",
            Self::TreeChanged { .. } => "review it again with `flightdeck diff <id>`.",
            Self::NotAccepted => "run `flightdeck accept <id>` first.",
        }
        .into()
    }
}

type Decided = Result<Vec<WorktreeEvent>, WorktreeError>;

/// A reconciler's report counts only while the worktree is still in the state that it acted on.
fn in_step(still_so: bool, event: WorktreeEvent) -> Decided {
    if still_so { Ok(vec![event]) } else { Err(WorktreeError::OutOfStep) }
}

impl Worktree {
    pub(super) fn handle(&self, command: WorktreeCommand) -> Decided {
        use WorktreeCommand::*;
        let (phase, landing) = (self.phase(), self.pending_landing());
        match command {
            RequestCheckout { path, ports } => self.request_checkout(path, ports),
            RecordCheckout => in_step(phase == Some(&Phase::CheckingOut), CheckedOut {}),
            RecordPreparation { result: Ok(()), output } => {
                in_step(phase == Some(&Phase::SettingUp), Prepared { output })
            }
            RecordPreparation { result: Err(problem), output } => {
                in_step(self.is_being_prepared(), PreparationFailed { problem, output })
            }
            Claim(conversation) if self.can_be_claimed() => Ok(vec![Claimed { conversation }]),
            Claim(_) => Err(WorktreeError::StillBeingWritten),
            Release(conversation) if self.writer.as_ref() == Some(&conversation) => Ok(vec![Released {}]),
            Release(_) => Ok(vec![]),
            RecordSnapshot(result) => self.record_snapshot(result),
            RecordRestore { commit, path } => Ok(vec![Restored { commit, path }]),
            RecordLoss => self.record_loss(),
            Accept { tree } => self.accept(tree),
            Reopen => self.reopen(),
            RequestRemoval if phase.is_none() || self.is_being_removed() => Ok(vec![]),
            RequestRemoval => Ok(vec![RemovalRequested {}]),
            ClearForRemoval => in_step(matches!(phase, Some(Phase::Closing | Phase::Abandoned)), RemovalCleared {}),
            RecordRemoval { problem, output } => in_step(phase == Some(&Phase::Clearing), Removed { problem, output }),
            RequestLanding(request) => self.request_landing(request),
            RecordBuild(squash) => in_step(landing.is_some_and(|it| it.built.is_none()), LandingBuilt(squash)),
            RecordOvertaking => self.record_overtaking(),
            RecordLanding(Ok(commit)) => in_step(landing.is_some(), Landed { commit }),
            RecordLanding(Err(problem)) => in_step(landing.is_some(), LandingFailed { problem }),
        }
    }

    fn request_checkout(&self, path: String, ports: PortRange) -> Decided {
        if self.is_being_removed() {
            return Err(WorktreeError::BeingRemoved);
        }
        Ok(if self.needs_checkout() { vec![CheckoutRequested { path, ports }] } else { vec![] })
    }

    /// A snapshot that tells nothing new is recorded only when one was due.
    fn record_snapshot(&self, result: Result<Snapshot, Problem>) -> Decided {
        match result {
            Ok(snapshot)
                if self.snapshot.as_ref() == Some(&snapshot) && self.warning.is_none() && !self.is_unsaved() =>
            {
                Ok(vec![])
            }
            Ok(snapshot) => in_step(self.site().is_some(), SnapshotTaken(snapshot)),
            Err(problem) => in_step(self.site().is_some(), SnapshotFailed { problem }),
        }
    }

    fn record_loss(&self) -> Decided {
        let Some(site) = self.site().filter(|site| matches!(site.phase, Phase::Ready | Phase::Unsaved)) else {
            return Err(WorktreeError::OutOfStep);
        };
        let message = format!("the worktree {} was removed by something other than Flightdeck", site.path);
        let hint = "`flightdeck resume <id>` makes it again, from its latest snapshot.";
        Ok(vec![Lost { problem: Problem::new(Code::WorktreeLost, message, hint) }])
    }

    /// Accepts `tree` as the result. It must be what the worktree holds, with nobody writing to it.
    fn accept(&self, tree: TreeId) -> Decided {
        if self.writer.is_some() || self.is_unsaved() {
            return Err(WorktreeError::StillBeingWritten);
        }
        let found = &self.snapshot.as_ref().ok_or(WorktreeError::NoSnapshot)?.tree;
        if *found != tree {
            return Err(WorktreeError::TreeChanged { expected: tree, found: found.clone() });
        }
        Ok(vec![Accepted { tree }])
    }

    fn reopen(&self) -> Decided {
        match &self.landing {
            Landing::Landed(commit) => Err(WorktreeError::LandedForGood(commit.clone())),
            Landing::Pending(_) => Err(WorktreeError::BeingLanded),
            _ if self.is_being_removed() => Err(WorktreeError::BeingRemoved),
            _ => Ok(self.accepted.iter().map(|_| Reopened {}).collect()),
        }
    }

    fn request_landing(&self, request: LandingRequest) -> Decided {
        match &self.landing {
            _ if self.accepted.is_none() => Err(WorktreeError::NotAccepted),
            Landing::Landed(commit) => Err(WorktreeError::AlreadyLanded(commit.clone())),
            Landing::Pending(_) => Ok(vec![]),
            Landing::None | Landing::Failed(_) => Ok(vec![LandingRequested(request)]),
        }
    }

    fn record_overtaking(&self) -> Decided {
        let landing = self.pending_landing().ok_or(WorktreeError::OutOfStep)?;
        if landing.overtaken + 1 < MOST_BUILDS {
            return Ok(vec![LandingOvertaken {}]);
        }
        let message =
            format!("{} moved each of the {MOST_BUILDS} times that the landing was built", self.plan.base_branch);
        let hint = "run `flightdeck land <id>` again when the branch is quiet. Nothing was changed.";
        Ok(vec![LandingFailed { problem: Problem::new(Code::BaseMoved, message, hint) }])
    }
}
