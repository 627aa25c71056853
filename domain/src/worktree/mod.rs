//! Worktrees: a checkout with its snapshots and its landing.
//!
//! The folder comes and goes. The snapshots outlive it, and they are what is reviewed, accepted and landed.

mod decide;
mod event;
mod evidence;
mod examining;
mod fold;
mod folder;
mod landing;
mod ports;
mod proof;
mod recipe;
mod rework;

use serde::{Deserialize, Serialize};

pub use self::decide::{WorktreeCommand, WorktreeError};
pub use self::event::{
    Away, LandingRequest, Override, Owner, Rework, Squash, WorktreeEvent, WorktreePlan,
};
pub use self::evidence::{Checking, Evidence, EvidenceCommand};
pub use self::examining::{BaseCheck, ExaminationCommand, Examining};
pub use self::folder::{FolderState, Phase, Site};
pub use self::landing::{Landing, PendingLanding};
pub use self::ports::{PortPool, PortRange};
pub use self::proof::{Proof, ProofKind, ProofMark, ProofState, Remedy, refuse_secrets};
pub use self::recipe::Recipe;
pub use self::rework::ReworkCommand;
use crate::check::CheckResult;
use crate::{ConversationId, Entity, Problem, Snapshot, TreeId, WorktreeId};

/// One agent's files: where they are, what has been saved of them, the evidence about that, and its landing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Worktree {
    pub plan: WorktreePlan,
    pub folder: FolderState,
    pub writer: Option<ConversationId>,
    pub job: Option<WorktreeJob>,
    pub snapshot: Option<Snapshot>,
    pub evidence: Evidence,
    pub examining: Examining,
    /// The files that its latest update or landing found in conflict with the base.
    pub conflicts: Vec<String>,
    /// Whether an update has ever left conflict markers, which a rewind can bring back.
    pub has_had_conflicts: bool,
    pub accepted: Option<Snapshot>,
    pub landing: Landing,
    /// Something that went wrong without stopping the work: a snapshot that failed, a job, or a teardown.
    pub warning: Option<Problem>,
    /// Why its snapshot or its landing cannot go on for now.
    pub held: Option<Problem>,
    /// The tree that may be pushed although it adds a secret.
    pub secrets_allowed: Option<TreeId>,
    /// Why the `post-checkout` hook failed when the folder was last made, if it did.
    pub hook_failure: Option<Problem>,
    /// What changed in the user's checkout during its latest turn that had no guard and changed anything.
    pub checkout_changes: Vec<String>,
    /// Counts checkouts and removals, to give each one's commands run ids of their own.
    pub round: u32,
    /// Counts the builds of its landings, for the same reason.
    pub builds: u32,
    /// How often setup has begun since the folder was last removed. Each time calls for a teardown.
    pub setups: u32,
}

/// Work of Flightdeck's own in the folder. It holds the writer's lock, as an agent's turn does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorktreeJob {
    pub rework: Rework,
    pub is_started: bool,
    /// After a stop it is finished, and nothing follows from it.
    pub is_called_off: bool,
}

impl Worktree {
    pub fn site(&self) -> Option<&Site> {
        if let FolderState::Sited(site) = &self.folder {
            Some(site)
        } else {
            None
        }
    }

    pub fn phase(&self) -> Option<&Phase> {
        self.site().map(|site| &site.phase)
    }

    /// The folder, while there is one on disk.
    pub fn path(&self) -> Option<&str> {
        let site = self.site()?;
        (!matches!(
            site.phase,
            Phase::CheckingOut | Phase::Abandoned | Phase::Lost(_)
        ))
        .then_some(&site.path)
    }

    /// Those of its folder, or else of its landing.
    pub fn own_ports(&self) -> Option<PortRange> {
        self.site()
            .map(|site| site.ports)
            .or(self.pending_landing().map(|landing| landing.request.ports))
    }

    /// It is in use for as long as it holds any.
    pub fn ports(&self) -> Option<PortRange> {
        self.own_ports().or(self.evidence.stage)
    }

    /// Those of the stage of its checks, or of a landing that goes on beside its folder.
    pub fn stage_ports(&self) -> Option<PortRange> {
        self.evidence
            .stage
            .or(self.pending_landing().map(|landing| landing.request.ports))
    }

    pub fn awaits_landing(&self) -> bool {
        self.accepted.is_some() && !matches!(self.landing, Landing::Landed(_))
    }

    pub fn pending_landing(&self) -> Option<&PendingLanding> {
        if let Landing::Pending(landing) = &self.landing {
            Some(landing)
        } else {
            None
        }
    }

    /// Why no agent can work here.
    pub fn fault(&self) -> Option<&Problem> {
        match &self.folder {
            FolderState::Unmade(problem)
            | FolderState::Sited(Site {
                phase: Phase::SetupFailed(problem) | Phase::Lost(problem),
                ..
            }) => Some(problem),
            _ => None,
        }
    }

    /// Why a check cannot run on the base, until it has run on a result.
    pub fn base_problem(&self) -> Option<&Problem> {
        let has_run = self
            .evidence
            .checked
            .as_ref()
            .is_some_and(|run| !run.results.iter().any(CheckResult::could_not_run));
        self.examining
            .base
            .as_ref()?
            .problem
            .as_ref()
            .filter(|_| !has_run)
    }

    pub fn latest_warning(&self) -> Option<&Problem> {
        self.held
            .as_ref()
            .or(self.warning.as_ref())
            .or(self.base_problem().filter(|_| self.site().is_some()))
            .or(self.hook_failure.as_ref())
    }

    pub fn is_being_prepared(&self) -> bool {
        matches!(self.phase(), Some(Phase::CheckingOut | Phase::SettingUp))
    }

    /// Whether the folder is set up, and its files are the agent's own.
    pub fn is_ready(&self) -> bool {
        self.phase() == Some(&Phase::Ready) && self.job.is_none()
    }

    pub fn is_being_checked(&self) -> bool {
        self.evidence.checking.is_some()
    }

    pub fn is_being_reworked(&self) -> bool {
        self.job.is_some()
    }

    pub fn is_rework_called_off(&self) -> bool {
        matches!(
            self.job,
            Some(WorktreeJob {
                is_called_off: true,
                ..
            })
        )
    }

    /// What was accepted, or else the latest snapshot.
    pub fn result(&self) -> Option<&Snapshot> {
        self.accepted.as_ref().or(self.snapshot.as_ref())
    }

    pub fn is_unsaved(&self) -> bool {
        self.phase() == Some(&Phase::Unsaved)
    }

    pub fn is_being_removed(&self) -> bool {
        matches!(
            self.phase(),
            Some(Phase::Abandoned | Phase::Closing | Phase::Clearing)
        )
    }

    /// Whether the folder waits for a reconciler.
    pub fn folder_has_work(&self) -> bool {
        self.is_being_prepared()
            || self.is_unsaved()
            || self.is_being_removed()
            || self.job.is_some()
    }

    pub fn has_work(&self) -> bool {
        let has_proof_to_do = self.evidence.stage_has_work()
            || self.is_examination_due()
            || self.evidence.review_has_work();
        self.folder_has_work() || self.pending_landing().is_some() || has_proof_to_do
    }

    /// Whether an agent would have to wait for a checkout and setup first.
    pub fn needs_checkout(&self) -> bool {
        self.fault().is_some() || matches!(self.phase(), None | Some(Phase::Kept))
    }

    /// A worktree has one writer, and each turn's work is saved before the next begins.
    pub fn can_be_claimed(&self) -> bool {
        self.writer.is_none()
            && self.job.is_none()
            && self.accepted.is_none()
            && !self.is_unsaved()
            && !self.is_being_removed()
    }

    /// Whether it holds changes that are in no commit on the base, as far as its snapshots know.
    pub fn has_unlanded_work(&self) -> bool {
        let changed = self
            .snapshot
            .as_ref()
            .is_some_and(|snapshot| snapshot.changes.files > 0);
        changed && !matches!(self.landing, Landing::Landed(_))
    }

    /// The snapshots that it must keep once it is over. `None` if it needs them all.
    pub fn commits_to_spare(&self, may_lose_work: bool) -> Option<Vec<String>> {
        let results = self
            .snapshot
            .iter()
            .chain(&self.accepted)
            .map(|it| it.commit.to_string());
        match self.landing {
            _ if self.site().is_some() || self.has_work() => None,
            Landing::Landed(_) => Some(results.collect()),
            _ => (may_lose_work && self.accepted.is_none()).then(Vec::new),
        }
    }
}

impl Entity for Worktree {
    const KIND: &'static str = "worktree";
    type Id = WorktreeId;
    type Opening = WorktreePlan;
    type Command = WorktreeCommand;
    type Event = WorktreeEvent;
    type Error = WorktreeError;

    fn opened(plan: WorktreePlan) -> WorktreeEvent {
        WorktreeEvent::Planned(Box::new(plan))
    }

    fn begin(event: WorktreeEvent) -> Option<Self> {
        let WorktreeEvent::Planned(plan) = event else {
            return None;
        };
        Some(Self {
            snapshot: plan.seed.clone(),
            has_had_conflicts: plan
                .seed
                .as_ref()
                .is_some_and(|seed| !seed.unresolved.is_empty()),
            evidence: Evidence::under(plan.gate.clone()),
            examining: Examining::default(),
            plan: *plan,
            folder: FolderState::Absent,
            writer: None,
            job: None,
            conflicts: Vec::new(),
            accepted: None,
            landing: Landing::None,
            warning: None,
            held: None,
            secrets_allowed: None,
            hook_failure: None,
            checkout_changes: Vec::new(),
            round: 0,
            builds: 0,
            setups: 0,
        })
    }

    fn decide(&self, command: WorktreeCommand) -> Result<Vec<WorktreeEvent>, WorktreeError> {
        self.handle(command)
    }

    fn evolve(&mut self, event: WorktreeEvent) {
        self.fold(event);
    }
}

#[cfg(test)]
mod proof_tests;
#[cfg(test)]
pub(crate) mod samples;
#[cfg(test)]
mod tests;
