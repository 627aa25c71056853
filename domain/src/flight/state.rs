//! A Flight together with its attempts and its integration branch, and what follows from them.

use std::collections::BTreeSet;

use super::{Flight, FlightStatus, StatusSources, Stuck};
use crate::attempt::{AttemptStatus, AttemptSummary, LandingProgress};
use crate::issue::LinkedIssue;
use crate::plan::{Task, TaskState};
use crate::supervision::Runtime;
use crate::{AttemptId, Code, CommitId, MicroUsd, Problem, Usage};

/// A Flight with the summaries of its attempts, from which its statuses and its next step follow.
#[derive(Clone, Copy, Debug)]
pub struct FlightState<'a> {
    pub flight: &'a Flight,
    /// In launch order.
    pub attempts: &'a [AttemptSummary],
    /// The landing of the integration branch.
    pub delivery: &'a LandingProgress,
    /// What was used by the conversations that are linked to it, its planner and its reviewers among them.
    pub linked: Usage,
    pub issues: &'a [LinkedIssue],
}

/// Where an integration branch stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, async_graphql::Enum)]
pub enum IntegrationState {
    /// Tasks are still to come.
    Open,
    /// An accepted task is being merged and checked.
    Integrating,
    /// A task, or the Flight itself, could not be landed.
    NeedsAttention,
    /// Every task is integrated.
    Ready,
    /// The Flight is being landed.
    Landing,
    /// It has landed.
    Landed,
}

impl<'a> FlightState<'a> {
    /// A task that is still to be integrated, in a cooperative Flight that is not landing.
    pub fn open_task(&self, key: &str) -> Result<&'a Task, Problem> {
        let task = self.flight.require_graph()?.0.task(key)?;
        self.require_open()?;
        if task.attempts(self.attempts).any(AttemptSummary::has_landed) {
            let hint = "add a task for further changes, with `flightdeck task set`.";
            return Err(Problem::new(
                Code::IllegalTransition,
                format!("task `{key}` is integrated already"),
                hint,
            ));
        }
        Ok(task)
    }

    /// Of a task's attempts only one is integrated, so none may set out while another is on its way.
    pub fn task_to_integrate(&self, key: &str, attempt: &AttemptId) -> Result<&'a Task, Problem> {
        let task = self.open_task(key)?;
        match task
            .attempts(self.attempts)
            .find(|other| other.id != *attempt && other.delivery == LandingProgress::Pending)
        {
            Some(other) => Err(Problem::new(
                Code::IllegalTransition,
                format!("{} is being integrated for task `{key}`", other.short_id),
                format!("`flightdeck watch {}` shows how that ends.", other.short_id),
            )),
            None => Ok(task),
        }
    }

    pub fn require_open(&self) -> Result<(), Problem> {
        match self.delivery {
            LandingProgress::Pending | LandingProgress::Landed(_) => Err(Problem::new(
                Code::IllegalTransition,
                "the Flight has landed, or is landing",
                "start a new Flight.",
            )),
            LandingProgress::None | LandingProgress::Failed(_) => Ok(()),
        }
    }

    /// The attempt that a launch of this task takes over from, if it has had one.
    pub fn launchable(&self, key: &str) -> Result<Option<&'a AttemptSummary>, Problem> {
        let task = self.open_task(key)?;
        let plan = self.flight.require_plan()?;
        let not_now = |why| {
            Problem::new(
                Code::IllegalTransition,
                format!("task `{key}` {why}"),
                "`flightdeck plan show <id>` shows where each stands.",
            )
        };
        match plan.state_of(task, self.attempts) {
            TaskState::Ready | TaskState::Failed | TaskState::Interrupted => {
                Ok(task.attempts(self.attempts).next_back())
            }
            TaskState::Closed => Err(not_now("is closed")),
            TaskState::Blocked => Err(not_now("waits for another that is not integrated yet")),
            _ => Err(not_now("has an attempt that is still open")),
        }
    }

    /// The commits of its branch that no task put there. An agent can move a branch.
    pub fn foreign<'c>(&self, commits: &'c [CommitId]) -> Vec<&'c CommitId> {
        let is_ours = |commit: &&CommitId| {
            self.attempts
                .iter()
                .any(|it| it.delivery == LandingProgress::Landed((*commit).clone()))
        };
        commits.iter().filter(|commit| !is_ours(commit)).collect()
    }

    pub fn usage(&self) -> Usage {
        self.attempts
            .iter()
            .map(|attempt| attempt.usage)
            .sum::<Usage>()
            + self.linked
    }

    pub fn spent(&self) -> MicroUsd {
        self.usage().cost.unwrap_or_default()
    }

    /// `None` unless the Flight is cooperative.
    pub fn integration(&self) -> Option<IntegrationState> {
        let tasks = self.flight.graph()?.states(self.attempts);
        Some(match self.delivery {
            LandingProgress::Landed(_) => IntegrationState::Landed,
            LandingProgress::Pending => IntegrationState::Landing,
            _ if tasks.contains(&TaskState::Conflicted) => IntegrationState::NeedsAttention,
            _ if tasks.contains(&TaskState::Integrating) => IntegrationState::Integrating,
            _ if !tasks.iter().all(|state| state.is_done())
                || !tasks.contains(&TaskState::Integrated) =>
            {
                IntegrationState::Open
            }
            LandingProgress::Failed(_) => IntegrationState::NeedsAttention,
            LandingProgress::None => IntegrationState::Ready,
        })
    }

    pub fn status(&self) -> FlightStatus {
        let own = match (&self.flight.plan, &self.flight.planner) {
            (Some(_), _) => FlightStatus::Ready,
            (None, Some(_)) => FlightStatus::Planning,
            (None, None) => FlightStatus::Draft,
        };
        // In a cooperative Flight an attempt that is over speaks through its task.
        let mut tasks = self
            .flight
            .graph()
            .map(|plan| plan.states(self.attempts))
            .unwrap_or_default();
        if tasks.contains(&TaskState::Integrated) {
            tasks.retain(|state| *state != TaskState::Closed);
        }
        let counts = |status: &AttemptStatus| tasks.is_empty() || status.is_live();
        let attempts: Vec<_> = self
            .attempts
            .iter()
            .map(|attempt| attempt.status)
            .filter(counts)
            .collect();
        let issues: Vec<_> = self.issues.iter().map(|issue| issue.status).collect();
        match FlightStatus::of(StatusSources {
            attempts: &attempts,
            tasks: &tasks,
            issues: &issues,
            own,
        }) {
            _ if matches!(self.delivery, LandingProgress::Landed(_)) => FlightStatus::Done,
            status @ (FlightStatus::Done | FlightStatus::Active) => status,
            _ if self.flight.supervision.runtime == Runtime::NeedsAttention => FlightStatus::Paused,
            _ if self.policy_has_work() => FlightStatus::Active,
            _ if self.policy_is_held_up() => FlightStatus::Paused,
            status => status,
        }
    }

    /// Whether nothing more will happen until someone acts.
    pub fn is_settled(&self) -> bool {
        let is_landing = *self.delivery == LandingProgress::Pending;
        let has_work = is_landing || self.policy_has_work() || self.ranking_has_work();
        self.attempts.iter().all(|attempt| attempt.settled) && !has_work
    }

    /// The attempts that are at the same work. In a Flight with no tasks, that is all of them.
    pub fn race(
        &self,
        task: Option<&'a str>,
    ) -> impl Iterator<Item = &'a AttemptSummary> + use<'a> {
        self.attempts
            .iter()
            .filter(move |attempt| attempt.task.as_deref() == task)
    }

    /// The tasks of the races in which there is still a choice, and evidence that their ranking has not taken in.
    pub fn races_to_rank(&self) -> BTreeSet<Option<&'a str>> {
        let unranked = self
            .attempts
            .iter()
            .filter(|it| it.has_result() && it.is_unranked && !self.flight.deleted);
        let mut tasks = BTreeSet::from_iter(unranked.map(|attempt| attempt.task.as_deref()));
        tasks.retain(|task| {
            let results = || self.race(*task).filter(|attempt| attempt.has_result());
            results().nth(1).is_some()
                && results().any(|attempt| attempt.status == AttemptStatus::Reviewing)
        });
        tasks
    }

    pub fn ranking_has_work(&self) -> bool {
        (self.flight.judging.is_some() && !self.flight.deleted) || !self.races_to_rank().is_empty()
    }

    /// Whether a ranking is on its way that waits for no agent.
    pub fn is_being_ranked(&self) -> bool {
        self.races_to_rank()
            .into_iter()
            .any(|task| self.race(task).all(|attempt| !attempt.status.is_live()))
    }

    /// The number that [`Stuck::turns`] would have, if no attempt is left that could succeed. A Flight whose attempts
    /// were all turned down or called off is not stuck: a person chose that.
    fn stuck_at(&self) -> Option<u32> {
        let has_failed = self
            .attempts
            .iter()
            .any(|attempt| attempt.failure.is_some());
        let is_stuck = has_failed
            && self.attempts.iter().all(AttemptSummary::is_given_up)
            && !self.policy_has_work();
        is_stuck.then(|| self.attempts.iter().map(|attempt| attempt.turns).sum())
    }

    /// Set once it has been escalated, and for as long as it stays stuck.
    pub fn stuck(&self) -> Option<&Stuck> {
        self.flight
            .stuck
            .as_ref()
            .filter(|stuck| Some(stuck.turns) == self.stuck_at())
    }

    pub fn escalation_due(&self) -> Option<u32> {
        self.stuck_at()
            .filter(|_| self.stuck().is_none() && !self.flight.deleted)
    }
}
