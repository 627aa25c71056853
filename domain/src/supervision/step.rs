//! The policy itself: from a Flight as it stands, and the time, to the one thing that happens next.

use std::time::Duration;

use chrono::{DateTime, Utc};

use super::{ActionKind, HardStop, Policy, PolicyAction, Runtime, StopCause, Supervision};
use crate::Backoff;
use crate::attempt::{AttemptStatus, AttemptSummary, LandingProgress};
use crate::flight::FlightState;
use crate::worktree::{ProofKind, ProofMark, ProofState, Remedy};
use crate::{Code, FailureCategory, MicroUsd, Text};

const BETWEEN_REVIEWS: Backoff = Backoff {
    first: Duration::from_secs(1),
    longest: Duration::from_secs(60),
};

/// What a policy is to do next.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Nothing, until the Flight changes or else until this time.
    Wait(Option<DateTime<Utc>>),
    Act(PolicyAction),
    Stop(HardStop),
    Complete,
}

/// What there is to do, whatever the time, the cost and the free slots.
#[derive(Default)]
struct OpenWork {
    actions: Vec<PolicyAction>,
    /// Why some part cannot go on. It stops the Flight only when no other part can either.
    dead_ends: Vec<HardStop>,
    has_reached_goal: bool,
}

enum Need {
    Action(ActionKind, &'static str),
    Person(&'static str),
    Nothing,
}

fn stop(cause: StopCause, reason: impl Into<String>) -> HardStop {
    HardStop {
        cause,
        reason: Text::short(reason),
    }
}

impl FlightState<'_> {
    fn supervision(&self) -> &Supervision {
        &self.flight.supervision
    }

    /// Each attempt stands for one agent, since a supervised Flight's reviewers take turns after its builder.
    pub fn busy_agents(&self) -> usize {
        self.attempts
            .iter()
            .filter(|attempt| attempt.is_busy())
            .count()
    }

    /// `root` is the project's folder on the Flight's host.
    pub fn next_step(&self, root: &str, now: DateTime<Utc>) -> Step {
        let supervision = self.supervision();
        let busy = self.busy_agents();
        let (Some(policy), Some(mandate)) = (supervision.policy(), &supervision.mandate) else {
            return Step::Wait(None);
        };
        if supervision.runtime != Runtime::Running || self.flight.deleted {
            return Step::Wait(None);
        }
        let OpenWork {
            actions,
            mut dead_ends,
            has_reached_goal,
        } = self.survey(policy);
        if actions.is_empty() && busy == 0 {
            dead_ends.truncate(1);
            return if has_reached_goal {
                Step::Complete
            } else {
                dead_ends.pop().map_or(Step::Wait(None), Step::Stop)
            };
        }
        let outside = policy.require_place(root, &mandate.host).err();
        if let Some(stop) = self
            .spent_bound(now)
            .or(outside.map(|it| stop(StopCause::NotAllowed, it.to_string())))
        {
            return Step::Stop(stop);
        }
        let mut wake = supervision.time_left(now).map(|left| now + left);
        for action in actions {
            let used = supervision.used_on(&action.subject);
            let backoff = BETWEEN_REVIEWS.after(used.reviews.saturating_sub(1));
            match (action.kind, used.last_review.map(|last| last + backoff)) {
                (ActionKind::RetryReview, Some(due)) if now < due => wake = wake.min(Some(due)),
                _ if policy.require_room(busy + 1).is_ok() => return Step::Act(action),
                _ => {}
            }
        }
        Step::Wait(wake)
    }

    /// The bound on cost or on time, if either is used up.
    pub fn spent_bound(&self, now: DateTime<Utc>) -> Option<HardStop> {
        let minutes = self.supervision().policy()?.max_duration_minutes;
        let is_late = self.supervision().time_left(now)?.is_zero();
        let late = is_late.then(|| {
            stop(
                StopCause::Time,
                format!("the policy's time ({minutes} min) is used up"),
            )
        });
        self.spent_cost(MicroUsd(0)).or(late)
    }

    /// `more` has been spent, and is not on the board yet.
    pub fn spent_cost(&self, more: MicroUsd) -> Option<HardStop> {
        let spent = MicroUsd(self.spent().0.saturating_add(more.0));
        let most = self.supervision().policy()?.max_total_cost;
        (spent >= most).then(|| {
            stop(
                StopCause::Cost,
                format!("${spent} is spent, and the policy allows ${most}"),
            )
        })
    }

    fn has_steps_left(&self) -> bool {
        let survey = self
            .supervision()
            .policy()
            .map(|policy| self.survey(policy))
            .unwrap_or_default();
        !survey.actions.is_empty() || !survey.dead_ends.is_empty() || survey.has_reached_goal
    }

    /// Whether the policy has a step to take, now or once a slot is free.
    pub fn policy_has_work(&self) -> bool {
        self.supervision().runtime == Runtime::Running
            && !self.flight.deleted
            && self.has_steps_left()
    }

    /// Whether the policy would act if it were played.
    pub fn policy_is_held_up(&self) -> bool {
        let policy = self
            .supervision()
            .policy()
            .filter(|_| self.supervision().runtime == Runtime::Paused);
        policy.is_some_and(|policy| !self.survey(policy).actions.is_empty())
    }

    fn survey(&self, policy: &Policy) -> OpenWork {
        let mut survey = OpenWork::default();
        let graph = self.flight.graph();
        for attempt in self
            .attempts
            .iter()
            .filter(|attempt| self.is_current(attempt) && !attempt.is_busy())
        {
            let name = attempt
                .task
                .as_ref()
                .map_or(attempt.short_id.to_string(), |key| {
                    format!("{} (task `{key}`)", attempt.short_id)
                });
            match self.need_of(attempt, policy) {
                Need::Action(kind, why) => {
                    let subject = self.subject_of(attempt);
                    let reason = Text::short(format!("{name} {why}"));
                    survey.add(
                        PolicyAction {
                            kind,
                            subject,
                            attempt: Some(attempt.id.clone()),
                            reason,
                        },
                        policy,
                        self.supervision(),
                    );
                }
                Need::Person(why) => survey
                    .dead_ends
                    .push(stop(StopCause::NeedsPerson, format!("{name} {why}"))),
                Need::Nothing => {}
            }
        }
        let ready: Vec<_> = graph
            .iter()
            .filter(|_| policy.auto_run_task_graph)
            .flat_map(|it| it.ready(self.attempts))
            .collect();
        match (!ready.is_empty()).then(|| policy.require_fit(Some(self.flight), true)) {
            Some(Err(problem)) => survey
                .dead_ends
                .push(stop(StopCause::NeedsPerson, problem.to_string())),
            _ => survey
                .actions
                .extend(ready.into_iter().map(|task| PolicyAction {
                    kind: ActionKind::LaunchReadyTask,
                    subject: task.key.clone(),
                    attempt: None,
                    reason: Text::short(format!("task `{}` waits for no other", task.key)),
                })),
        }
        survey.has_reached_goal = match graph {
            Some(plan) => plan.is_done(self.attempts),
            None => self.attempts.iter().any(|attempt| match attempt.status {
                AttemptStatus::Reviewing => attempt.obstacle().is_none() && !attempt.is_empty,
                status => status == AttemptStatus::Completed,
            }),
        };
        survey
    }

    /// Of a task's attempts only the latest is looked after, and none once the task is integrated or closed.
    fn is_current(&self, attempt: &AttemptSummary) -> bool {
        match (&attempt.task, self.flight.graph()) {
            (Some(key), Some(plan)) => plan.task(key).is_ok_and(|task| {
                let is_latest = task
                    .attempts(self.attempts)
                    .next_back()
                    .is_some_and(|last| last.id == attempt.id);
                is_latest && !task.is_closed(self.attempts)
            }),
            _ => self
                .attempts
                .iter()
                .all(|other| other.replaces.as_ref() != Some(&attempt.id)),
        }
    }

    pub fn subject_of(&self, attempt: &AttemptSummary) -> String {
        let earlier = |attempt: &&AttemptSummary| {
            self.attempts
                .iter()
                .find(|it| Some(&it.id) == attempt.replaces.as_ref())
        };
        let first = std::iter::successors(Some(attempt), earlier)
            .last()
            .unwrap_or(attempt);
        attempt.task.clone().unwrap_or_else(|| first.id.to_string())
    }

    fn need_of(&self, attempt: &AttemptSummary, policy: &Policy) -> Need {
        use {ActionKind::*, AttemptStatus::*, FailureCategory::*};
        let is_task = attempt.task.is_some();
        let when = |is_on, kind, why| {
            if is_on {
                Need::Action(kind, why)
            } else {
                Need::Nothing
            }
        };
        let recovers = policy.auto_recovery;
        let remedies = policy.auto_review_remediation;
        let obstacle = attempt.obstacle();
        let review = attempt.state_of(ProofKind::Review);
        let is_run_clear = obstacle.is_none_or(|mark| mark.kind == ProofKind::Review);
        match (attempt.status, obstacle) {
            (
                Reviewing,
                Some(ProofMark {
                    remedy: Some(Remedy::ResolveConflicts),
                    ..
                }),
            ) => when(recovers, ResolveConflict, "has left conflict markers"),
            (Reviewing, _) if is_run_clear && attempt.is_empty && !is_task => {
                Need::Person("changed nothing")
            }
            (Reviewing, None) if review.is_none() && is_task && policy.auto_run_task_graph => {
                Need::Person("has no reviewer")
            }
            (Reviewing, None) if review == Some(ProofState::Passed) => {
                Need::Action(AcceptReviewPass, "passed its review")
            }
            // A race that has a winner is not worth more money.
            _ if !is_task && self.attempts.iter().any(|other| other.status == Completed) => {
                Need::Nothing
            }
            (Reviewing, Some(mark)) => need_for(mark, remedies),
            (Reviewing, None) if is_task && review == Some(ProofState::Overridden) => {
                Need::Person("has its review overridden, and waits to be accepted")
            }
            (Interrupted, ..) if self.supervision().halted.contains(&attempt.id) => {
                Need::Action(Continue, "was halted by a stop")
            }
            (Interrupted, ..) if attempt.was_stopped => Need::Nothing,
            (Interrupted, ..) => when(recovers, RecoverAttempt, "lost its process"),
            (Failed | Cancelled, ..) => match attempt.failure {
                Some(Auth | Billing | NotInstalled) => {
                    Need::Person("failed for want of a login, credit or a program")
                }
                Some(_) => when(recovers, RecoverAttempt, "failed"),
                None if is_task => Need::Person("was rejected or cancelled"),
                None => Need::Nothing,
            },
            (Completed, ..) => match attempt.delivery {
                LandingProgress::Failed(Code::MergeConflict) => when(
                    recovers,
                    ResolveConflict,
                    "conflicts with the integration branch",
                ),
                LandingProgress::Failed(Code::ChecksFailed) => when(
                    recovers,
                    ResolveConflict,
                    "fails a check together with the integration branch",
                ),
                _ => Need::Person("could not be integrated"),
            },
            _ => Need::Nothing,
        }
    }
}

/// `remedies` is whether the policy may hand findings back to the agent.
fn need_for(obstacle: ProofMark, remedies: bool) -> Need {
    match (obstacle.remedy, obstacle.state, obstacle.kind) {
        (_, ProofState::NeedsPerson, ProofKind::Review) => {
            Need::Person("has a review that is blocked for want of evidence")
        }
        (_, ProofState::NeedsPerson, _) => {
            Need::Person("changes what a result is held to, which a person must confirm")
        }
        (Some(Remedy::Fix), _, kind) if remedies => {
            let why = match kind {
                ProofKind::Checks => "failed its checks",
                ProofKind::Review => "was asked for changes",
                _ => "has evidence against it",
            };
            Need::Action(ActionKind::ReviewRemediation, why)
        }
        (Some(Remedy::Check), ..) => {
            Need::Action(ActionKind::RunChecks, "has no checks on its present tree")
        }
        (Some(Remedy::Review), ..) => Need::Action(
            ActionKind::RetryReview,
            "has no verdict on its present tree",
        ),
        _ => Need::Nothing,
    }
}

impl OpenWork {
    /// An action whose bound is used up is a dead end instead.
    fn add(&mut self, action: PolicyAction, policy: &Policy, supervision: &Supervision) {
        use ActionKind::*;
        let used = supervision.used_on(&action.subject);
        let (cause, count, most, what) = match action.kind {
            RecoverAttempt | ResolveConflict => (
                StopCause::Retries,
                used.retries,
                policy.max_retries_per_task,
                "retries",
            ),
            ReviewRemediation => (
                StopCause::Rounds,
                used.rounds,
                policy.max_review_rounds,
                "review rounds",
            ),
            RunChecks | RetryReview => (
                StopCause::ReviewerRetries,
                used.reviews,
                policy.max_retries_per_task,
                "reviewer retries",
            ),
            Continue | AcceptReviewPass | LaunchReadyTask => return self.actions.push(action),
        };
        if count < most {
            self.actions.push(action);
        } else {
            self.dead_ends.push(stop(
                cause,
                format!(
                    "{}, and its {what} ({most}) are used up",
                    action.reason.inline()
                ),
            ));
        }
    }
}
