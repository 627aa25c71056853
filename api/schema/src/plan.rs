//! Plans, their tasks, and a cooperative Flight's integration branch.

use async_graphql::{ID, SimpleObject};
use flightdeck_domain::attempt::AttemptSummary;
use flightdeck_domain::flight::IntegrationState;
use flightdeck_domain::plan;
use flightdeck_domain::plan::{
    FlawKind as PlanFlawKind, MilestoneState, TaskKind as TaskType, TaskRole, TaskState,
};
use flightdeck_domain::worktree::Worktree;
use flightdeck_projections::attempt::AttemptRows;
use flightdeck_projections::flight::FlightView;

use crate::check::CheckRun;
use crate::landing::Landing;
use crate::text::{plain, plain_list};

/// Milestones, and tasks that depend on each other. It never has a cycle or a missing dependency.
#[derive(SimpleObject)]
pub struct Plan {
    /// In order.
    milestones: Vec<Milestone>,
    /// All of them, in order.
    tasks: Vec<Task>,
    /// What keeps its tasks from being launched.
    flaws: Vec<PlanFlaw>,
}

impl Plan {
    pub fn of(plan: &plan::Plan, attempts: &[AttemptSummary]) -> Self {
        let milestones = plan.milestones.iter().map(|it| Milestone {
            key: it.key.clone(),
            title: plain(&it.title),
            description: plain(&it.description),
            validation_criteria: plain_list(&it.criteria),
            state: plan.milestone_state(it, attempts),
        });
        let tasks = plan.tasks.iter().map(|it| Task {
            key: it.key.clone(),
            milestone_key: it.milestone.clone(),
            title: plain(&it.title),
            description: plain(&it.description),
            r#type: it.kind,
            role: it.role,
            depends_on: it.depends_on.clone(),
            owned_paths: it.owned_paths.clone(),
            agent: it.agent.as_ref().map(plain),
            state: plan.state_of(it, attempts),
            labels: plain_list(&it.tracking.labels),
            closed: it.is_closed(attempts),
            attempt_ids: it
                .attempts(attempts)
                .map(|attempt| (&attempt.id).into())
                .collect(),
        });
        let flaws = plan.flaws().into_iter().map(|it| PlanFlaw {
            kind: it.kind,
            task_key: it.task,
            related_task_key: it.related_task,
            message: it.message,
        });
        Self {
            milestones: milestones.collect(),
            tasks: tasks.collect(),
            flaws: flaws.collect(),
        }
    }
}

/// A group of tasks.
#[derive(SimpleObject)]
struct Milestone {
    /// Unique among the milestones.
    key: String,
    /// One line.
    title: String,
    /// What is true once it is reached.
    description: String,
    /// The reviewers of its tasks get these as well as the Flight's criteria.
    validation_criteria: Vec<String>,
    /// Where its tasks stand.
    state: MilestoneState,
}

/// A part of the work that one agent can do alone.
#[derive(SimpleObject)]
struct Task {
    /// Unique in the plan.
    key: String,
    /// Its milestone.
    milestone_key: String,
    /// One line, and the message of its commit on the integration branch.
    title: String,
    /// What its agent is told.
    description: String,
    /// What sort of work it is.
    r#type: TaskType,
    /// The part that its agent plays.
    role: TaskRole,
    /// The keys of the tasks that must be integrated first.
    depends_on: Vec<String>,
    /// The files and folders that are its to change. `.` is all of them.
    owned_paths: Vec<String>,
    /// In the form that a launch takes.
    agent: Option<String>,
    /// Where its furthest attempt stands.
    state: TaskState,
    /// Those of its issue, if the Flight is mirrored.
    labels: Vec<String>,
    /// Whether it is integrated, or was closed. Other tasks then no longer wait for it.
    closed: bool,
    /// In launch order, since it was last reopened.
    attempt_ids: Vec<ID>,
}

/// Something that keeps a plan from being carried out cooperatively.
#[derive(SimpleObject)]
struct PlanFlaw {
    /// What it is.
    kind: PlanFlawKind,
    /// The task.
    task_key: String,
    /// The other task, for a conflict.
    related_task_key: Option<String>,
    /// One line for people to read.
    message: String,
}

/// The branch on which a cooperative Flight's tasks meet.
#[derive(SimpleObject)]
pub struct Integration {
    /// Where it stands.
    state: IntegrationState,
    /// Its name.
    branch: String,
    /// The branch that the Flight lands on.
    base_branch: String,
    /// Where it started.
    base_commit: String,
    /// Where the tasks have left it.
    head_commit: String,
    /// The checks on the combined result, as the last task was integrated. Null if there are none, or no task is yet.
    checks: Option<CheckRun>,
    /// The Flight's latest landing.
    landing: Option<Landing>,
}

impl Integration {
    pub fn of(view: &FlightView, worktree: &Worktree, attempts: &[AttemptRows]) -> Option<Self> {
        let last = view
            .last_integrated
            .as_ref()
            .and_then(|(id, _)| attempts.iter().find(|rows| rows.id() == *id));
        let evidence = last.map(|rows| &rows.worktree.evidence);
        Some(Self {
            state: view.board().integration()?,
            branch: worktree.plan.branch.clone(),
            base_branch: worktree.plan.base_branch.clone(),
            base_commit: worktree.plan.base.to_string(),
            head_commit: view.integration_head(worktree).to_string(),
            checks: evidence
                .and_then(|it| it.landing_checked.clone().or_else(|| it.checked.clone()))
                .map(CheckRun),
            landing: Landing::of(worktree, &view.flight.details.short_id),
        })
    }
}
