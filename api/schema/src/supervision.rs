//! Supervision: policies, how much of their bounds is left, and what they did.

use async_graphql::{ID, InputObject, SimpleObject};
use chrono::{DateTime, Utc};
use flightdeck_core::flight::SupervisionChange;
use flightdeck_domain::flight::FlightState;
use flightdeck_domain::supervision::{
    ActionKind as PolicyActionKind, Mode as SupervisionMode, Runtime as SupervisionState,
    StopCause, ToolPosture,
};
use flightdeck_domain::{MicroUsd, supervision};

use crate::scalar::{Time, Usd, int};
use crate::text::plain;

/// How far a Flight runs by itself.
#[derive(SimpleObject)]
pub struct Supervision {
    /// What was chosen.
    mode: SupervisionMode,
    /// What the policy is doing.
    state: SupervisionState,
    /// Null when it is assisted.
    policy: Option<Policy>,
    /// Why it is `NEEDS_ATTENTION`.
    hard_stop: Option<HardStop>,
    /// Whether it is `PAUSED` because the server restarted.
    paused_by_restart: bool,
    /// What is left of the bound on cost.
    cost_left_usd: Option<Usd>,
    /// What is left of the bound on time. The clock runs only while the policy does.
    seconds_left: Option<i32>,
    /// How many attempts count towards the bound on concurrency now.
    busy_agents: i32,
    /// The last eight, oldest first. The timeline has them all.
    actions: Vec<PolicyAction>,
}

impl Supervision {
    pub fn of(board: &FlightState<'_>, now: DateTime<Utc>) -> Self {
        let it = &board.flight.supervision;
        let actions = it.recent.iter().map(|record| PolicyAction {
            kind: record.action.kind,
            subject: record.action.subject.clone(),
            attempt_id: record.action.attempt.as_ref().map(ID::from),
            reason: plain(&record.action.reason),
            failed: record.failed,
            at: Time(record.at),
            spent_usd: Usd(record.spent),
        });
        Self {
            mode: it
                .mandate
                .as_ref()
                .map(|mandate| mandate.mode)
                .unwrap_or_default(),
            state: it.runtime,
            policy: it.policy().map(Policy::from),
            hard_stop: it.hard_stop.as_ref().map(|stop| HardStop {
                cause: stop.cause,
                reason: plain(&stop.reason),
                hint: stop
                    .cause
                    .hint()
                    .replace("<id>", board.flight.details.short_id.as_str()),
            }),
            paused_by_restart: it.paused_by_restart,
            cost_left_usd: it.policy().map(|policy| {
                Usd(MicroUsd(
                    policy.max_total_cost.0.saturating_sub(board.spent().0),
                ))
            }),
            seconds_left: it.time_left(now).map(|left| int(left.num_seconds())),
            busy_agents: int(board.busy_agents()),
            actions: actions.collect(),
        }
    }
}

/// Declares a policy, and the input that changes one, with the same fields.
macro_rules! policy {
    ($($(#[$doc:meta])* $field:ident: $kind:ty,)*) => {
        /// What Flightdeck may do by itself in one Flight, and the bounds on that. It never lands on your branch.
        #[derive(SimpleObject)]
        pub struct Policy {
            $($(#[$doc])* $field: $kind,)*
        }

        /// Changes to a policy. What is left out stays as it is.
        #[derive(Default, InputObject)]
        pub struct PolicyInput {
            $($(#[$doc])* $field: Option<$kind>,)*
        }
    };
}

policy! {
    /// Whether it relaunches what failed, resumes what vanished, and hands conflicts back.
    auto_recovery: bool,
    /// Whether it hands failed checks and findings back.
    auto_review_remediation: bool,
    /// Whether it launches the tasks that are ready. That takes a cooperative Flight with a Reviewer Gate.
    auto_run_task_graph: bool,
    /// Whether the Flight may publish draft pull requests by itself.
    allow_draft_pr_publishing: bool,
    /// When its agents must ask.
    tool_posture: ToolPosture,
    /// For the whole Flight, its planner and reviewers included.
    max_total_cost_usd: Usd,
    /// 1 to 10,080.
    max_duration_minutes: u32,
    /// 0 to 20, for each task or line of attempts. Reviewers are retried as often again.
    max_retries_per_task: u32,
    /// 0 to 20, likewise.
    max_review_rounds: u32,
    /// 1 to 16.
    max_concurrent_agents: u32,
    /// The project must lie in one of these folders.
    allowed_roots: Vec<String>,
    /// The attempts must run on one of these hosts. As input, a name or `local` will do.
    allowed_hosts: Vec<ID>,
}

impl From<&supervision::Policy> for Policy {
    fn from(it: &supervision::Policy) -> Self {
        Self {
            auto_recovery: it.auto_recovery,
            auto_review_remediation: it.auto_review_remediation,
            auto_run_task_graph: it.auto_run_task_graph,
            allow_draft_pr_publishing: it.allow_draft_pr_publishing,
            tool_posture: it.tool_posture,
            max_total_cost_usd: Usd(it.max_total_cost),
            max_duration_minutes: it.max_duration_minutes,
            max_retries_per_task: it.max_retries_per_task,
            max_review_rounds: it.max_review_rounds,
            max_concurrent_agents: it.max_concurrent_agents,
            allowed_roots: it.allowed_roots.clone(),
            allowed_hosts: it.allowed_hosts.iter().map(ID::from).collect(),
        }
    }
}

impl From<PolicyInput> for supervision::PolicyChange {
    fn from(given: PolicyInput) -> Self {
        let PolicyInput {
            auto_recovery,
            auto_review_remediation,
            auto_run_task_graph,
            max_duration_minutes,
            ..
        } = given;
        let PolicyInput {
            max_retries_per_task,
            max_review_rounds,
            max_concurrent_agents,
            ..
        } = given;
        Self {
            auto_recovery,
            auto_review_remediation,
            auto_run_task_graph,
            allow_draft_pr_publishing: given.allow_draft_pr_publishing,
            tool_posture: given.tool_posture,
            max_total_cost: given.max_total_cost_usd.map(|usd| usd.0),
            max_duration_minutes,
            max_retries_per_task,
            max_review_rounds,
            max_concurrent_agents,
            allowed_roots: given.allowed_roots,
            allowed_hosts: given
                .allowed_hosts
                .map(|hosts| hosts.into_iter().map(|host| host.0.into()).collect()),
        }
    }
}

/// How a Flight is to be supervised. A policy starts to run at once.
#[derive(InputObject)]
pub struct SupervisionInput {
    /// The mode.
    mode: SupervisionMode,
    /// For `YOLO` only. It changes the Flight's policy, or else the default one with this project and host allowed.
    policy: Option<PolicyInput>,
}

impl From<SupervisionInput> for SupervisionChange {
    fn from(input: SupervisionInput) -> Self {
        Self {
            mode: input.mode,
            change: input.policy.unwrap_or_default().into(),
        }
    }
}

/// What `SETTINGS_DEFAULT` stands for, and where `YOLO` starts from.
#[derive(SimpleObject)]
pub struct SupervisionDefault {
    /// Whether `SETTINGS_DEFAULT` copies the policy. Otherwise it is to be assisted.
    autonomous: bool,
    /// The policy.
    policy: Policy,
}

impl From<supervision::SupervisionDefault> for SupervisionDefault {
    fn from(default: supervision::SupervisionDefault) -> Self {
        Self {
            autonomous: default.autonomous,
            policy: (&default.policy).into(),
        }
    }
}

/// Why a policy ended its own work.
#[derive(SimpleObject)]
struct HardStop {
    /// The sort of reason.
    cause: StopCause,
    /// One line for people to read.
    reason: String,
    /// The next step.
    hint: String,
}

/// Something that a policy did.
#[derive(SimpleObject)]
struct PolicyAction {
    /// What.
    kind: PolicyActionKind,
    /// What its retries and rounds are counted for: a task's key, or else the first attempt of a line of relaunches.
    subject: String,
    /// The attempt that it acted on. Null for a launch.
    attempt_id: Option<ID>,
    /// Why.
    reason: String,
    /// Whether it was refused, which is a hard stop.
    failed: bool,
    /// When.
    at: Time,
    /// What the Flight had cost by then.
    spent_usd: Usd,
}
