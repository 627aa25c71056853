//! Supervision: how far a Flight runs by itself. [`crate::flight::Board::next_step`] is the whole policy.

mod default;
mod policy;
mod step;

use std::collections::{BTreeMap, VecDeque};

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

pub use self::default::{SupervisionDefault, SupervisionDefaultEvent};
pub use self::policy::{Policy, PolicyChange, ToolPosture};
pub use self::step::Step;
use crate::flight::FlightEvent::{self, *};
use crate::{AttemptId, Code, HostId, MicroUsd, Problem, Text};

/// The timeline has them all.
const RECENT_ACTIONS: usize = 8;

/// How a Flight is supervised.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[graphql(name = "SupervisionMode")]
pub enum Mode {
    /// Flightdeck checks, reviews and advises. You launch, retry and accept.
    #[default]
    Assisted,
    /// A copy of the default, as it was when this was chosen.
    SettingsDefault,
    /// A policy of the Flight's own.
    Yolo,
}

/// What a policy is doing.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, async_graphql::Enum,
)]
#[graphql(name = "SupervisionState")]
pub enum Runtime {
    /// There is none.
    #[default]
    Idle,
    /// It acts when there is something to do.
    Running,
    /// It starts nothing. Agents that are at work go on, within the bound on cost.
    Paused,
    /// A person stopped it, and the agents.
    Stopped,
    /// It came to a hard stop, which ended the agents' turns too.
    NeedsAttention,
    /// It has done all that it may do.
    Completed,
}

/// What a person has allowed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SupervisionPolicy {
    pub mode: Mode,
    /// `None` is to be assisted.
    pub policy: Option<Policy>,
    /// Where the Flight's attempts run. That host's server carries the policy out.
    pub host: HostId,
}

impl SupervisionPolicy {
    /// `before` is the Flight's policy so far, and `root` is its project's folder on `host`.
    pub fn new(
        mode: Mode,
        change: &PolicyChange,
        before: Option<&Self>,
        default: &SupervisionDefault,
        (root, host): (&str, &HostId),
    ) -> Result<Self, Problem> {
        let policy = match mode {
            Mode::Yolo => Some(change.apply(
                &match before.and_then(|before| before.policy.clone()) {
                    Some(policy) => policy,
                    None => Policy {
                        allowed_roots: vec![root.into()],
                        allowed_hosts: vec![host.clone()],
                        ..default.policy.clone()
                    },
                },
            )?),
            _ if *change != PolicyChange::default() => {
                return Err(Problem::invalid(
                    "only YOLO takes bounds of its own",
                    "add `--supervision yolo`.",
                ));
            }
            Mode::SettingsDefault => default.autonomous.then(|| default.policy.clone()),
            Mode::Assisted => None,
        };
        policy
            .iter()
            .try_for_each(|policy| policy.require_place(root, host))?;
        Ok(Self {
            mode,
            policy,
            host: host.clone(),
        })
    }
}

/// What a policy can do.
// None of them lands on a person's branch.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, async_graphql::Enum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "snake_case")]
#[graphql(name = "PolicyActionKind")]
pub enum ActionKind {
    /// Take up a turn that a stop ended.
    Continue,
    /// Launch a failed attempt afresh, or resume one whose process vanished.
    RecoverAttempt,
    /// Update an attempt from the integration branch.
    ResolveConflict,
    /// Send failed checks and findings to the builder.
    ReviewRemediation,
    /// Check a tree that has changed since its checks.
    RunChecks,
    /// Ask again for a verdict.
    RetryReview,
    /// Accept what has passed its checks and its review. A task is then integrated.
    AcceptReviewPass,
    /// Launch a task.
    LaunchReadyTask,
}

/// One thing that a policy does, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PolicyAction {
    pub kind: ActionKind,
    /// What its retries and rounds are counted for: a task's key, or else the first attempt of a line of relaunches.
    pub subject: String,
    /// `None` for a launch.
    pub attempt: Option<AttemptId>,
    pub reason: Text,
}

/// An action that a policy has taken or tried.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActionRecord {
    pub action: PolicyAction,
    pub at: DateTime<Utc>,
    /// What the Flight had cost by then.
    pub spent: MicroUsd,
    pub failed: bool,
}

/// The sorts of hard stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, async_graphql::Enum)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum StopCause {
    /// The bound on cost is reached.
    Cost,
    /// The bound on time is reached.
    Time,
    /// The project or the host is not on its allow-list.
    NotAllowed,
    /// Something failed, and its retries are used up.
    Retries,
    /// Something is not proven, and its review rounds are used up.
    Rounds,
    /// Something has no verdict, and its reviewer's retries are used up.
    ReviewerRetries,
    /// An action was refused.
    ActionFailed,
    /// All that is left is something that a policy never does, such as mending a login.
    NeedsPerson,
}

impl StopCause {
    pub fn hint(self) -> String {
        let flag = match self {
            Self::Cost => "--max-cost USD",
            Self::Time => "--max-minutes N",
            Self::NotAllowed => "--allow-root DIR",
            Self::Retries | Self::ReviewerRetries => "--max-retries N",
            Self::Rounds => "--max-rounds N",
            Self::ActionFailed | Self::NeedsPerson => {
                return "deal with that, then run `flightdeck supervise play <id>`.".into();
            }
        };
        format!("`flightdeck supervise set <id> {flag}` allows more, and goes on.")
    }
}

/// Why a policy has stopped by itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HardStop {
    pub cause: StopCause,
    pub reason: Text,
}

/// What the policy has used on one subject.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Used {
    pub retries: u32,
    pub rounds: u32,
    pub reviews: u32,
    last_review: Option<DateTime<Utc>>,
}

/// A Flight's policy, whether it is running, and how much of its bounds it has used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Supervision {
    pub mandate: Option<SupervisionPolicy>,
    pub runtime: Runtime,
    pub hard_stop: Option<HardStop>,
    pub paused_by_restart: bool,
    /// The time that it ran for before `since`.
    milliseconds: i64,
    since: Option<DateTime<Utc>>,
    used: BTreeMap<String, Used>,
    /// The attempts whose turns a stop ended.
    halted: Vec<AttemptId>,
    pub recent: VecDeque<ActionRecord>,
}

pub enum SupervisionCommand {
    Set {
        mandate: SupervisionPolicy,
        at: DateTime<Utc>,
    },
    Play {
        at: DateTime<Utc>,
    },
    Pause {
        at: DateTime<Utc>,
        by_restart: bool,
    },
    Stop {
        at: DateTime<Utc>,
        hard_stop: Option<HardStop>,
        halted: Vec<AttemptId>,
    },
    Complete {
        at: DateTime<Utc>,
    },
    Act(ActionRecord),
}

impl Supervision {
    pub fn policy(&self) -> Option<&Policy> {
        self.mandate.as_ref()?.policy.as_ref()
    }

    pub fn used_on(&self, subject: &str) -> Used {
        self.used.get(subject).copied().unwrap_or_default()
    }

    /// The clock runs only while the policy does.
    pub fn time_left(&self, now: DateTime<Utc>) -> Option<TimeDelta> {
        let elapsed = TimeDelta::milliseconds(self.milliseconds)
            + self.since.map_or(TimeDelta::zero(), |since| now - since);
        Some(
            (TimeDelta::minutes(self.policy()?.max_duration_minutes.into()) - elapsed)
                .max(TimeDelta::zero()),
        )
    }

    /// Whether the bound on cost holds agents back. After a stop, whatever runs was started by a person.
    pub fn is_in_force(&self) -> bool {
        matches!(
            self.runtime,
            Runtime::Running | Runtime::Paused | Runtime::Completed
        )
    }

    pub(crate) fn decide(&self, command: SupervisionCommand) -> Result<Vec<FlightEvent>, Problem> {
        use SupervisionCommand::*;
        let is_running = self.runtime == Runtime::Running;
        let event = match command {
            Set { mandate, at } => {
                (self.mandate.as_ref() != Some(&mandate)).then_some(SupervisionSet { mandate, at })
            }
            _ if self.policy().is_none() => {
                let hint = "`flightdeck supervise set <id> --supervision yolo` gives it one.";
                return Err(Problem::new(
                    Code::IllegalTransition,
                    "it is assisted, so it has no policy",
                    hint,
                ));
            }
            Play { at } => (!is_running).then_some(SupervisionPlayed { at }),
            Pause { at, by_restart } => is_running.then_some(SupervisionPaused { at, by_restart }),
            Stop { halted, .. } if self.runtime == Runtime::Stopped && halted.is_empty() => None,
            Stop {
                at,
                hard_stop,
                halted,
            } => Some(SupervisionStopped {
                at,
                hard_stop,
                halted,
            }),
            Complete { at } => is_running.then_some(SupervisionCompleted { at }),
            Act(record) => Some(ActionTaken(record)),
        };
        Ok(event.into_iter().collect())
    }

    pub(crate) fn evolve(&mut self, event: &FlightEvent) {
        match event {
            SupervisionSet { mandate, at } => {
                self.mandate = Some(mandate.clone());
                if mandate.policy.is_none() {
                    self.enter(Runtime::Idle, *at);
                }
            }
            SupervisionPlayed { at } => self.enter(Runtime::Running, *at),
            SupervisionPaused { at, by_restart } => {
                self.enter(Runtime::Paused, *at);
                self.paused_by_restart = *by_restart;
            }
            SupervisionStopped {
                at,
                hard_stop,
                halted,
            } => {
                self.enter(
                    if hard_stop.is_some() {
                        Runtime::NeedsAttention
                    } else {
                        Runtime::Stopped
                    },
                    *at,
                );
                self.hard_stop = hard_stop.clone();
                self.halted.extend(halted.iter().cloned());
            }
            SupervisionCompleted { at } => self.enter(Runtime::Completed, *at),
            ActionTaken(record) => self.count(record),
            _ => {}
        }
    }

    fn enter(&mut self, runtime: Runtime, at: DateTime<Utc>) {
        self.milliseconds += self
            .since
            .map_or(0, |since| (at - since).num_milliseconds().max(0));
        self.since = (runtime == Runtime::Running).then_some(at);
        self.runtime = runtime;
        self.hard_stop = None;
        self.paused_by_restart = false;
    }

    fn count(&mut self, record: &ActionRecord) {
        self.recent.push_back(record.clone());
        if self.recent.len() > RECENT_ACTIONS {
            self.recent.pop_front();
        }
        if record.failed {
            return;
        }
        self.halted
            .retain(|halted| Some(halted) != record.action.attempt.as_ref());
        let used = self.used.entry(record.action.subject.clone()).or_default();
        match record.action.kind {
            ActionKind::RecoverAttempt | ActionKind::ResolveConflict => used.retries += 1,
            ActionKind::ReviewRemediation => used.rounds += 1,
            ActionKind::RunChecks | ActionKind::RetryReview => {
                used.reviews += 1;
                used.last_review = Some(record.at);
            }
            ActionKind::Continue | ActionKind::AcceptReviewPass | ActionKind::LaunchReadyTask => {}
        }
    }
}

#[cfg(test)]
mod tests;
