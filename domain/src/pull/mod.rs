//! Draft pull requests. A worktree has at most one, whose id follows from its own.

mod evidence;
mod status;

use std::convert::Infallible;

use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

pub use self::evidence::{CONTEXT, PullEvidence, Status};
pub use self::status::{CiState, HostCheck, PullState, PullStatus, Remark, ReviewState};
use crate::{
    AttemptId, CommitId, Entity, FlightId, ForgeId, HostId, Problem, PullId, TreeId, WorktreeId,
};

/// Anybody may comment on a public pull request, and must not be able to fill the log.
const MOST_REMARKS: usize = 500;

/// A pull request as it was asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub flight: FlightId,
    /// `None` for a cooperative Flight's integration branch.
    pub attempt: Option<AttemptId>,
    pub worktree: WorktreeId,
    pub forge: ForgeId,
    /// The one whose server keeps it up.
    pub host: HostId,
    pub branch: String,
    pub base_branch: String,
}

/// A commit that holds exactly one result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub commit: CommitId,
    pub tree: TreeId,
}

/// Where a pull request is on its forge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Page {
    pub number: u64,
    pub url: String,
}

/// One worktree's pull request: what was pushed, what the forge says, and the comments that wait.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullRequest {
    pub request: Request,
    /// The latest, which may not have reached the forge.
    pub built: Option<Head>,
    pub pushed: Option<Head>,
    pub page: Option<Page>,
    pub standing: PullStatus,
    /// Whether a person has asked for it again since it was closed.
    pub is_reopening: bool,
    /// Whether its work is over here, so that it is no longer followed.
    pub withdrawn: bool,
    /// Those that the agent has not been sent.
    pub remarks: Vec<Remark>,
    heard: Vec<String>,
    pub problem: Option<Problem>,
}

impl PullRequest {
    pub fn is_followed(&self) -> bool {
        !self.withdrawn
    }

    pub fn is_open(&self) -> bool {
        self.standing.state == PullState::Open && !self.withdrawn
    }

    pub fn is_new_to_it(&self, remark: &Remark) -> bool {
        self.heard.len() < MOST_REMARKS && !self.heard.contains(&remark.id)
    }

    /// Whether the forge merged that very commit, and into the branch that the work is for.
    pub fn has_merged(&self, commit: &CommitId) -> bool {
        let PullStatus {
            state, head, base, ..
        } = &self.standing;
        (*state, head.as_ref(), base.as_ref())
            == (
                PullState::Merged,
                Some(commit),
                Some(&self.request.base_branch),
            )
    }

    pub fn has_merged_tree(&self, tree: &TreeId) -> bool {
        self.built
            .iter()
            .chain(&self.pushed)
            .any(|head| head.tree == *tree && self.has_merged(&head.commit))
    }
}

pub enum PullCommand {
    Request(Request),
    RecordBuild(Head),
    RecordPush(Head),
    RecordPage(Page),
    Observe(PullStatus),
    Hear(Remark),
    Relay(Vec<String>),
    Dismiss(Vec<String>),
    RecordLoss,
    Withdraw,
    NoteHealth(Option<Problem>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum PullRequestEvent {
    /// A result is to have a draft pull request, or its closed one is to be reopened.
    Requested(Request),
    /// A commit was made of the result's tree. The forge does not have it yet.
    Built(Head),
    /// The forge's branch is at that commit.
    Pushed(Head),
    /// The pull request was made, or was found by its branch.
    Opened(Page),
    /// Its state, its reviews or the forge's own checks have changed to this.
    Observed(PullStatus),
    /// Somebody commented on it.
    Remarked(Remark),
    /// These comments went to the agent, as one message.
    RemarksSent { ids: Vec<String> },
    /// These comments were read, and need no answer from the agent.
    RemarksDismissed { ids: Vec<String> },
    /// It was deleted on the forge. A new request makes another.
    Lost {},
    /// It is no longer followed: it was merged, or its work was given up or landed here.
    Withdrawn {},
    /// It cannot be pushed, opened or read. It is tried again by itself.
    Failed { problem: Problem },
    /// That is over.
    Recovered {},
}

impl Entity for PullRequest {
    const KIND: &'static str = "pull_request";

    type Id = PullId;
    type Opening = Request;
    type Command = PullCommand;
    type Event = PullRequestEvent;
    type Error = Infallible;

    fn opened(request: Request) -> PullRequestEvent {
        PullRequestEvent::Requested(request)
    }

    fn begin(event: PullRequestEvent) -> Option<Self> {
        let PullRequestEvent::Requested(request) = event else {
            return None;
        };
        let (built, pushed, page, standing, remarks, heard, problem) = Default::default();
        Some(Self {
            request,
            built,
            pushed,
            page,
            standing,
            is_reopening: false,
            withdrawn: false,
            remarks,
            heard,
            problem,
        })
    }

    fn decide(&self, command: PullCommand) -> Result<Vec<PullRequestEvent>, Infallible> {
        use PullCommand::*;
        use PullRequestEvent::*;
        Ok(Vec::from_iter(match command {
            Request(request) => match self.standing.state {
                PullState::Merged => None,
                state => (self.withdrawn || (state == PullState::Closed && !self.is_reopening))
                    .then_some(Requested(request)),
            },
            RecordBuild(head) => (self.built.as_ref() != Some(&head)).then_some(Built(head)),
            RecordPush(head) => (self.pushed.as_ref() != Some(&head)).then_some(Pushed(head)),
            RecordPage(page) => (self.page.as_ref() != Some(&page)).then_some(Opened(page)),
            Observe(standing) => {
                let has_reopened = self.is_reopening && standing.state == PullState::Open;
                (standing != self.standing || has_reopened).then_some(Observed(standing))
            }
            Hear(remark) => self.is_new_to_it(&remark).then_some(Remarked(remark)),
            Relay(ids) => (!ids.is_empty()).then_some(RemarksSent { ids }),
            Dismiss(ids) => (!ids.is_empty()).then_some(RemarksDismissed { ids }),
            RecordLoss => self.page.is_some().then_some(Lost {}),
            Withdraw => self.is_followed().then_some(Withdrawn {}),
            NoteHealth(problem)
                if problem.as_ref().map(|it| it.code)
                    == self.problem.as_ref().map(|it| it.code) =>
            {
                None
            }
            NoteHealth(problem) => Some(problem.map_or(Recovered {}, |problem| Failed { problem })),
        }))
    }

    fn evolve(&mut self, event: PullRequestEvent) {
        use PullRequestEvent::*;
        match event {
            Requested(request) => {
                if request.forge != self.request.forge || self.page.is_none() {
                    (self.pushed, self.page, self.standing) = Default::default();
                }
                self.request = request;
                self.withdrawn = false;
                self.is_reopening = true;
            }
            Built(head) => self.built = Some(head),
            Pushed(head) => self.pushed = Some(head),
            Opened(page) => self.page = Some(page),
            Observed(standing) => {
                self.is_reopening &= standing.state == PullState::Closed;
                self.standing = standing;
            }
            Remarked(remark) => {
                self.heard.push(remark.id.clone());
                self.remarks.push(remark);
            }
            RemarksSent { ids } | RemarksDismissed { ids } => {
                self.remarks.retain(|remark| !ids.contains(&remark.id))
            }
            Lost {} => {
                let state = if self.is_reopening {
                    PullState::Pending
                } else {
                    PullState::Closed
                };
                self.pushed = None;
                self.page = None;
                self.standing = PullStatus {
                    state,
                    ..PullStatus::default()
                };
                self.remarks.clear();
            }
            Withdrawn {} => (self.withdrawn, self.is_reopening, self.problem) = (true, false, None),
            Failed { problem } => self.problem = Some(problem),
            Recovered {} => self.problem = None,
        }
    }
}
