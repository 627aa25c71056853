//! A policy: what Flightdeck may do by itself in one Flight, and the bounds on that.

use serde::{Deserialize, Serialize};

use crate::conversation::Permissions;
use crate::flight::Flight;
use crate::{Code, HostId, MicroUsd, Problem};

const MOST_ALLOWED: usize = 50;

/// When a policy's agents must ask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, async_graphql::Enum)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ToolPosture {
    /// They get the permissions `ASK`.
    ApprovalGated,
    /// They get `AUTO`.
    AllowInProject,
}

/// What Flightdeck may do in a Flight without a person, and within which bounds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Policy {
    /// Relaunch what failed, resume what vanished, and hand conflicts back.
    pub auto_recovery: bool,
    /// Hand failed checks and findings back.
    pub auto_review_remediation: bool,
    /// Launch the tasks that are ready.
    pub auto_run_task_graph: bool,
    #[serde(default)]
    pub allow_draft_pr_publishing: bool,
    pub tool_posture: ToolPosture,
    pub max_total_cost: MicroUsd,
    pub max_duration_minutes: u32,
    pub max_retries_per_task: u32,
    pub max_review_rounds: u32,
    pub max_concurrent_agents: u32,
    pub allowed_roots: Vec<String>,
    pub allowed_hosts: Vec<HostId>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            auto_recovery: true,
            auto_review_remediation: true,
            auto_run_task_graph: true,
            allow_draft_pr_publishing: false,
            tool_posture: ToolPosture::ApprovalGated,
            max_total_cost: MicroUsd(25_000_000),
            max_duration_minutes: 120,
            max_retries_per_task: 2,
            max_review_rounds: 2,
            max_concurrent_agents: 3,
            allowed_roots: Vec::new(),
            allowed_hosts: Vec::new(),
        }
    }
}

/// What is left out stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct PolicyChange {
    pub auto_recovery: Option<bool>,
    pub auto_review_remediation: Option<bool>,
    pub auto_run_task_graph: Option<bool>,
    pub allow_draft_pr_publishing: Option<bool>,
    pub tool_posture: Option<ToolPosture>,
    pub max_total_cost: Option<MicroUsd>,
    pub max_duration_minutes: Option<u32>,
    pub max_retries_per_task: Option<u32>,
    pub max_review_rounds: Option<u32>,
    pub max_concurrent_agents: Option<u32>,
    pub allowed_roots: Option<Vec<String>>,
    pub allowed_hosts: Option<Vec<HostId>>,
}

pub(super) fn refused(message: impl Into<String>, hint: &str) -> Problem {
    Problem::new(Code::PolicyRefused, message, hint)
}

impl PolicyChange {
    pub fn apply(&self, old: &Policy) -> Result<Policy, Problem> {
        let within = |what: &str, given: Option<u32>, kept, low, high| match given.unwrap_or(kept) {
            value if (low..=high).contains(&value) => Ok(value),
            value => Err(Problem::invalid(
                format!("the bound on {what} is {value}"),
                format!("give {low} to {high}."),
            )),
        };
        let policy = Policy {
            auto_recovery: self.auto_recovery.unwrap_or(old.auto_recovery),
            auto_review_remediation: self
                .auto_review_remediation
                .unwrap_or(old.auto_review_remediation),
            auto_run_task_graph: self.auto_run_task_graph.unwrap_or(old.auto_run_task_graph),
            allow_draft_pr_publishing: self
                .allow_draft_pr_publishing
                .unwrap_or(old.allow_draft_pr_publishing),
            tool_posture: self.tool_posture.unwrap_or(old.tool_posture),
            max_total_cost: self.max_total_cost.unwrap_or(old.max_total_cost),
            max_duration_minutes: within(
                "minutes",
                self.max_duration_minutes,
                old.max_duration_minutes,
                1,
                10_080,
            )?,
            max_retries_per_task: within(
                "retries",
                self.max_retries_per_task,
                old.max_retries_per_task,
                0,
                20,
            )?,
            max_review_rounds: within(
                "rounds",
                self.max_review_rounds,
                old.max_review_rounds,
                0,
                20,
            )?,
            max_concurrent_agents: within(
                "agents",
                self.max_concurrent_agents,
                old.max_concurrent_agents,
                1,
                16,
            )?,
            allowed_roots: self
                .allowed_roots
                .clone()
                .unwrap_or_else(|| old.allowed_roots.clone()),
            allowed_hosts: self
                .allowed_hosts
                .clone()
                .unwrap_or_else(|| old.allowed_hosts.clone()),
        };
        let asks_for = |switch: Option<bool>, bound| switch == Some(true) && bound == 0;
        let wrong = [
            (
                policy.max_total_cost.0 == 0,
                "the bound on cost is 0",
                "give an amount above 0.",
            ),
            (
                asks_for(self.auto_recovery, policy.max_retries_per_task),
                "recovery needs retries",
                "allow at least 1.",
            ),
            (
                asks_for(self.auto_review_remediation, policy.max_review_rounds),
                "remediation needs rounds",
                "allow at least 1.",
            ),
            (
                policy.allowed_roots.len().max(policy.allowed_hosts.len()) > MOST_ALLOWED,
                "an allow-list is too long",
                "name at most 50.",
            ),
        ];
        match wrong.into_iter().find(|(is_wrong, ..)| *is_wrong) {
            Some((_, message, hint)) => Err(Problem::invalid(message, hint)),
            None => Ok(policy),
        }
    }
}

impl Policy {
    /// `Auto` becomes `Sandbox` for each agent whose host allows that.
    pub fn permissions(&self) -> Permissions {
        match self.tool_posture {
            ToolPosture::ApprovalGated => Permissions::Ask,
            ToolPosture::AllowInProject => Permissions::Auto,
        }
    }

    /// Refuses a project or a host that is not on its allow-list. Paths are compared by whole names.
    pub fn require_place(&self, root: &str, host: &HostId) -> Result<(), Problem> {
        if !self
            .allowed_roots
            .iter()
            .any(|allowed| std::path::Path::new(root).starts_with(allowed))
        {
            return Err(refused(
                format!("{root} is outside the policy's allowed roots"),
                "add it with `--allow-root`.",
            ));
        }
        if !self.allowed_hosts.contains(host) {
            return Err(refused(
                format!("host {host} is not among the policy's allowed hosts"),
                "give `--allow-host` once for each, and for the project's own, which is `local`.",
            ));
        }
        Ok(())
    }

    /// `agents` is how many would be at work in all.
    pub fn require_room(&self, agents: usize) -> Result<(), Problem> {
        if agents <= self.max_concurrent_agents as usize {
            return Ok(());
        }
        let message = format!(
            "{agents} agents would work at once, and the policy allows {}",
            self.max_concurrent_agents
        );
        Err(refused(message, "launch fewer, or raise `--max-agents`."))
    }

    /// The task graph is run only in a cooperative Flight, so elsewhere that switch matters only if it was asked for.
    pub fn require_fit(&self, flight: Option<&Flight>, is_asked_for: bool) -> Result<(), Problem> {
        match flight.and_then(Flight::graph) {
            None if is_asked_for => Err(refused(
                "running the task graph needs a cooperative Flight",
                "run `flightdeck cooperate <id>` first.",
            )),
            Some(_)
                if self.auto_run_task_graph
                    && flight.is_some_and(|it| it.standards.gate.is_none()) =>
            {
                Err(refused(
                    "running the task graph needs the Reviewer Gate",
                    "run `flightdeck cooperate <id> --reviewer AGENT --criterion TEXT`, or pass `--task-graph off`.",
                ))
            }
            Some(plan) if self.auto_run_task_graph => plan.require_launchable(),
            _ => Ok(()),
        }
    }
}
