//! The rules of a worktree.

use super::WorktreeEvent::{self, *};
use super::{
    EvidenceCommand, ExaminationCommand, Landing, LandingRequest, Override, Owner, Phase,
    PortRange, Recipe, ReworkCommand, Squash, Worktree,
};
use crate::attempt::Action;
use crate::check::{CheckRun, CheckState};
use crate::{Code, CommitId, ConversationId, Explain, Problem, Snapshot, Text, TreeId};

/// How often a landing is built before it gives way to a base that keeps moving.
const MOST_BUILDS: u32 = 5;

pub enum WorktreeCommand {
    RequestCheckout {
        path: String,
        ports: PortRange,
    },
    RecordCheckout,
    RecordPreparation {
        result: Result<(), Problem>,
        output: Option<Text>,
    },
    Claim(ConversationId),
    Release {
        conversation: ConversationId,
        turn: u32,
        completed: bool,
    },
    RecordSnapshot(Result<Snapshot, Problem>),
    RecordRestore {
        commit: CommitId,
        path: String,
    },
    RecordLoss,
    Evidence(EvidenceCommand),
    Examination(ExaminationCommand),
    Rework(ReworkCommand),
    RecordDutyFailure(Problem),
    AddChecks(Vec<Text>),
    UpdateRecipe(Recipe),
    RecordHookFailure(Problem),
    RecordCheckoutChange(Vec<String>),
    Accept {
        tree: TreeId,
        override_reason: Option<Text>,
    },
    /// Takes the tip of an integration branch as the result.
    AcceptIntegration(Snapshot),
    Reopen,
    RequestRemoval,
    ClearForRemoval,
    RecordRemoval {
        problem: Option<Problem>,
        output: Option<Text>,
    },
    RequestLanding(LandingRequest),
    /// With the checks that ran on its tree, if any had to.
    RecordBuild(Squash, Option<CheckRun>),
    RecordOvertaking,
    CallOffLanding,
    AllowSecrets(Text),
    RecordHold(Problem),
    RecordLanding(Result<CommitId, Problem>),
    RecordMerge(CommitId),
    RecordConflict {
        problem: Problem,
        files: Vec<String>,
    },
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum WorktreeError {
    #[error("an agent is writing to its worktree")]
    StillBeingWritten,
    #[error("its checks are running")]
    BeingChecked,
    #[error("it has no worktree to work in")]
    NoFolder,
    #[error("conflict markers remain in {0}")]
    Unresolved(String),
    #[error("it has no reviewer")]
    NoGate,
    /// What is missing, and the way to get it.
    #[error("{0}")]
    Unproven(String, &'static str),
    #[error("its worktree is being removed")]
    BeingRemoved,
    #[error("it is not being landed")]
    NotBeingLanded,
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
            Self::Unproven(..) => Code::Unproven,
            Self::OutOfStep => Code::Overtaken,
            Self::TreeChanged { .. } => Code::TreeChanged,
            _ => Code::IllegalTransition,
        }
    }

    fn remedy(&self) -> Option<Action> {
        match self {
            Self::NoFolder => Some(Action::Resume),
            Self::NoGate => Some(Action::Review),
            Self::NotAccepted => Some(Action::Accept),
            _ => None,
        }
    }

    fn hint(&self) -> String {
        match self {
            Self::StillBeingWritten => "wait for its turn to end.",
            Self::BeingChecked => "`flightdeck watch <id>` waits for them.",
            Self::NotBeingLanded => "`flightdeck show <id>` says where it stands.",
            Self::NoFolder => "`flightdeck resume <id>` makes it again.",
            Self::Unresolved(_) => {
                "`flightdeck fix <id>` hands that to the agent. If it was accepted, `resume` it first."
            }
            Self::NoGate => "name one: `flightdeck review <id> --reviewer AGENT --criterion TEXT`.",
            Self::Unproven(_, way) => return format!("{way}, or run `flightdeck accept <id> --override REASON`."),
            Self::BeingRemoved | Self::BeingLanded | Self::OutOfStep => "wait a moment, then try again.",
            Self::AlreadyLanded(_) | Self::LandedForGood(_) => "start a new Flight for further changes.",
            Self::NoSnapshot => "one is taken after each turn, and before the worktree is removed.",
            Self::TreeChanged { .. } => "review it again with `flightdeck diff <id>`.",
            Self::NotAccepted => "run `flightdeck accept <id>` first.",
        }
        .into()
    }
}

pub(super) type Decided = Result<Vec<WorktreeEvent>, WorktreeError>;

/// A reconciler's report counts only while the worktree is still in the state that it acted on.
pub(super) fn in_step(still_so: bool, event: WorktreeEvent) -> Decided {
    if still_so {
        Ok(vec![event])
    } else {
        Err(WorktreeError::OutOfStep)
    }
}

impl Worktree {
    pub(super) fn handle(&self, command: WorktreeCommand) -> Decided {
        use WorktreeCommand::*;
        let phase = self.phase();
        let landing = self.pending_landing();
        match command {
            RequestCheckout { path, ports } => self.request_checkout(path, ports),
            RecordCheckout => in_step(phase == Some(&Phase::CheckingOut), CheckedOut {}),
            RecordPreparation {
                result: Ok(()),
                output,
            } => in_step(phase == Some(&Phase::SettingUp), Prepared { output }),
            RecordPreparation {
                result: Err(problem),
                output,
            } => in_step(
                self.is_being_prepared(),
                PreparationFailed { problem, output },
            ),
            Claim(conversation) if self.can_be_claimed() => Ok(vec![Claimed { conversation }]),
            Claim(_) => Err(WorktreeError::StillBeingWritten),
            Release {
                conversation,
                turn,
                completed,
            } if self.writer.as_ref() == Some(&conversation) => {
                Ok(vec![Released { turn, completed }])
            }
            Release { .. } => Ok(vec![]),
            RecordSnapshot(result) => self.record_snapshot(result),
            RecordRestore { commit, path } => Ok(vec![Restored { commit, path }]),
            RecordLoss => self.record_loss(),
            Evidence(command) => self.gather(command),
            Examination(command) => self.examine(command),
            Rework(command) => self.rework(command),
            AddChecks(mut checks) => {
                checks.retain(|check| !self.plan.recipe.checks.contains(check));
                Ok(if checks.is_empty() {
                    vec![]
                } else {
                    vec![ChecksAdded { checks }]
                })
            }
            RecordDutyFailure(problem) => in_step(
                self.job.is_some() || self.is_being_checked(),
                DutyFailed { problem },
            ),
            UpdateRecipe(recipe) => Ok(Vec::from_iter(
                (recipe != self.plan.recipe).then_some(RecipeUpdated(recipe)),
            )),
            RecordHookFailure(problem) => Ok(vec![HookFailed { problem }]),
            RecordCheckoutChange(changes) => Ok(self.record_checkout_change(changes)),
            Accept {
                tree,
                override_reason,
            } => self.accept(tree, override_reason),
            AcceptIntegration(tip) => self.accept_integration(tip),
            Reopen => self.reopen(),
            RequestRemoval if phase.is_none() || self.is_being_removed() => Ok(vec![]),
            RequestRemoval => Ok(vec![RemovalRequested {}]),
            ClearForRemoval => in_step(
                matches!(phase, Some(Phase::Closing | Phase::Abandoned)),
                RemovalCleared {},
            ),
            RecordRemoval { problem, output } => {
                in_step(phase == Some(&Phase::Clearing), Removed { problem, output })
            }
            RequestLanding(request) => self.request_landing(request),
            RecordBuild(squash, run) => self.record_build(squash, run),
            CallOffLanding => match landing {
                Some(landing) => Ok(Vec::from_iter(
                    (!landing.is_called_off).then_some(LandingCalledOff {}),
                )),
                None => Err(WorktreeError::NotBeingLanded),
            },
            AllowSecrets(reason) => {
                let result = self.result().filter(|result| !result.secrets.is_empty());
                Ok(Vec::from_iter(result.map(|result| SecretsAllowed {
                    tree: result.tree.clone(),
                    reason,
                })))
            }
            RecordHold(problem) => Ok(Vec::from_iter(
                self.held.is_none().then_some(Held { problem }),
            )),
            RecordOvertaking => self.record_overtaking(),
            RecordLanding(Ok(commit)) => in_step(landing.is_some(), Landed { commit }),
            RecordLanding(Err(problem)) => in_step(
                landing.is_some(),
                LandingFailed {
                    problem,
                    conflicts: Vec::new(),
                },
            ),
            RecordMerge(_) if matches!(self.landing, Landing::Pending(_) | Landing::Landed(_)) => {
                Ok(vec![])
            }
            RecordMerge(commit) => Ok(vec![Merged { commit }]),
            RecordConflict { problem, files } => in_step(
                landing.is_some(),
                LandingFailed {
                    problem,
                    conflicts: files,
                },
            ),
        }
    }

    fn request_checkout(&self, path: String, ports: PortRange) -> Decided {
        if self.is_being_removed() {
            return Err(WorktreeError::BeingRemoved);
        }
        Ok(if self.needs_checkout() {
            vec![CheckoutRequested { path, ports }]
        } else {
            vec![]
        })
    }

    /// A snapshot that tells nothing new is recorded only when one was due.
    fn record_snapshot(&self, result: Result<Snapshot, Problem>) -> Decided {
        match result {
            Ok(snapshot)
                if self.snapshot.as_ref() == Some(&snapshot)
                    && self.warning.is_none()
                    && !self.is_unsaved() =>
            {
                Ok(vec![])
            }
            Ok(snapshot) => {
                let proof = self
                    .is_unsaved()
                    .then(|| self.proof_due(&snapshot.tree))
                    .flatten();
                Ok(in_step(self.site().is_some(), SnapshotTaken(snapshot))?
                    .into_iter()
                    .chain(proof)
                    .collect())
            }
            Err(problem) => in_step(self.site().is_some(), SnapshotFailed { problem }),
        }
    }

    /// An earlier turn's changes are taken back first, so that having acknowledged those does not hide these.
    fn record_checkout_change(&self, changes: Vec<String>) -> Vec<WorktreeEvent> {
        let earlier = (!self.checkout_changes.is_empty()).then(Vec::new);
        earlier
            .into_iter()
            .chain([changes])
            .map(|changes| CheckoutChanged { changes })
            .collect()
    }

    fn record_loss(&self) -> Decided {
        let Some(site) = self
            .site()
            .filter(|site| matches!(site.phase, Phase::Ready | Phase::Unsaved))
        else {
            return Err(WorktreeError::OutOfStep);
        };
        let message = format!(
            "the worktree {} was removed by something other than Flightdeck",
            site.path
        );
        let hint = "`flightdeck resume <id>` makes it again, from its latest snapshot.";
        Ok(vec![Lost {
            problem: Problem::new(Code::WorktreeLost, message, hint),
        }])
    }

    /// The latest snapshot, provided that nobody is changing the files.
    pub(super) fn unwritten(&self) -> Result<&Snapshot, WorktreeError> {
        if self.writer.is_some() || self.is_unsaved() || self.is_being_reworked() {
            return Err(WorktreeError::StillBeingWritten);
        }
        self.snapshot.as_ref().ok_or(WorktreeError::NoSnapshot)
    }

    /// The latest snapshot, provided that nobody is changing the files, and that no check is yet to report.
    pub fn at_rest(&self) -> Result<&Snapshot, WorktreeError> {
        self.unwritten().and_then(|latest| {
            if self.is_being_checked() {
                Err(WorktreeError::BeingChecked)
            } else {
                Ok(latest)
            }
        })
    }

    /// Accepts `tree` as the result. It must be what the worktree holds, and evidence about any other does not count.
    fn accept(&self, tree: TreeId, override_reason: Option<Text>) -> Decided {
        let found = &self.at_rest()?.tree;
        if *found != tree {
            return Err(WorktreeError::TreeChanged {
                expected: tree,
                found: found.clone(),
            });
        }
        let r#override = match (self.require_proof(), override_reason) {
            (Ok(()), _) => None,
            (Err(_), Some(reason)) => {
                let set_aside = self
                    .marks()
                    .into_iter()
                    .filter(|mark| mark.remedy.is_some())
                    .collect();
                Some(Override {
                    reason,
                    checks: self.check_state(),
                    gate: self.gate_state(),
                    set_aside,
                })
            }
            (Err(unproven), None) => return Err(unproven),
        };
        Ok(vec![Accepted { tree, r#override }])
    }

    fn accept_integration(&self, tip: Snapshot) -> Decided {
        match &self.landing {
            Landing::Landed(commit) => Err(WorktreeError::AlreadyLanded(commit.clone())),
            Landing::Pending(_) => Ok(vec![]),
            _ => Ok(vec![
                SnapshotTaken(tip.clone()),
                Accepted {
                    tree: tip.tree,
                    r#override: None,
                },
            ]),
        }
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

    /// A tree that needs checks cannot be recorded as built without them.
    fn record_build(&self, squash: Squash, run: Option<CheckRun>) -> Decided {
        let landing = self
            .pending_landing()
            .filter(|it| it.built.is_none() && !it.is_called_off)
            .ok_or(WorktreeError::OutOfStep)?;
        let Some(run) = run.filter(|run| run.tree == squash.tree) else {
            let is_settled = self
                .checks_before_landing(&squash.tree, &self.plan.recipe.checks)
                .is_empty();
            return in_step(is_settled, LandingBuilt(squash));
        };
        if run.state() == CheckState::Passed || landing.request.override_reason.is_some() {
            return Ok(vec![LandingChecked(run), LandingBuilt(squash)]);
        }
        let message = format!(
            "on the tree that would land on {}, {}",
            self.plan.base_branch,
            run.describe()
        );
        let is_as_accepted = self
            .result()
            .is_some_and(|result| result.tree == squash.tree);
        let fix = match self.plan.owner {
            Owner::Attempt { .. } if is_as_accepted => {
                "`flightdeck update <id>` reopens it for the agent to fix".into()
            }
            Owner::Attempt { .. } => {
                "`flightdeck update <id>` brings the base in, so that the agent can fix it".into()
            }
            Owner::Conversation { .. } => {
                "`flightdeck send <id> TEXT` asks the agent to fix it".into()
            }
            Owner::Integration { .. } if is_as_accepted => "add a task that fixes it".into(),
            Owner::Integration { .. } => {
                format!(
                    "merge {} into {} with git, and add a task that fixes it",
                    self.plan.base_branch, self.plan.branch
                )
            }
        };
        let hint =
            format!("{fix}. Or run `flightdeck land <id> --override REASON`. Nothing was changed.");
        let problem = Problem::new(Code::ChecksFailed, message, hint);
        Ok(vec![
            LandingChecked(run),
            LandingFailed {
                problem,
                conflicts: Vec::new(),
            },
        ])
    }

    fn record_overtaking(&self) -> Decided {
        let landing = self.pending_landing().ok_or(WorktreeError::OutOfStep)?;
        if landing.overtaken + 1 < MOST_BUILDS {
            return Ok(vec![LandingOvertaken {}]);
        }
        let message = format!(
            "{} moved each of the {MOST_BUILDS} times that the landing was built",
            self.plan.base_branch
        );
        let hint =
            "run `flightdeck land <id>` again when the branch is quiet. Nothing was changed.";
        Ok(vec![LandingFailed {
            problem: Problem::new(Code::BaseMoved, message, hint),
            conflicts: Vec::new(),
        }])
    }
}
