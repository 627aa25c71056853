//! A Flight's status and sidebar group. Both are computed from what it holds, and neither is ever an event.

use serde::{Deserialize, Serialize};

use crate::attempt::AttemptStatus;
use crate::issue::IssueStatus;
use crate::plan::TaskState;

/// Where a Flight stands. It is computed from its attempts, and never set.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    async_graphql::Enum,
)]
pub enum FlightStatus {
    /// Nothing has been launched.
    #[default]
    Draft,
    /// Its plan is being worked out.
    Planning,
    /// It has a plan, and nothing is under way.
    Ready,
    /// An attempt is queued, provisioning or running.
    Active,
    /// It waits for a person: an attempt was interrupted, all were cancelled, a task conflicts, or its policy is held up.
    Paused,
    /// A result waits to be accepted or rejected, and no attempt is live.
    Review,
    /// Every attempt is over, and at least one was accepted. A cooperative Flight is done once it has landed.
    Done,
    /// Every attempt is over, none was accepted, and at least one failed or was rejected.
    Failed,
    /// The Flight itself was called off.
    Cancelled,
}

/// What a status is computed from. The first source that has something to say decides.
#[derive(Clone, Copy, Debug, Default)]
pub struct StatusSources<'a> {
    pub attempts: &'a [AttemptStatus],
    pub tasks: &'a [TaskState],
    pub issues: &'a [IssueStatus],
    /// How far the Flight's own preparation has come.
    pub own: FlightStatus,
}

/// One line of a precedence: when all, or any, of a source's items are among these.
enum Precedence<T: 'static> {
    All(T, FlightStatus),
    Any(&'static [T], FlightStatus),
}

const BY_ATTEMPTS: &[Precedence<AttemptStatus>] = {
    use AttemptStatus::*;
    &[
        Precedence::All(Cancelled, FlightStatus::Paused),
        Precedence::Any(&[Queued, Provisioning, Running], FlightStatus::Active),
        Precedence::Any(&[Reviewing], FlightStatus::Review),
        Precedence::Any(&[Interrupted], FlightStatus::Paused),
        // Rejecting the other attempts is how a race ends, so one accepted result outweighs any failures.
        Precedence::Any(&[Completed], FlightStatus::Done),
        Precedence::Any(&[Failed], FlightStatus::Failed),
    ]
};

const BY_TASKS: &[Precedence<TaskState>] = {
    use TaskState::*;
    &[
        Precedence::Any(&[Running, Integrating], FlightStatus::Active),
        Precedence::Any(&[Review], FlightStatus::Review),
        Precedence::Any(&[Conflicted, Interrupted], FlightStatus::Paused),
        Precedence::Any(&[Failed], FlightStatus::Failed),
        Precedence::All(Integrated, FlightStatus::Review),
        Precedence::All(Closed, FlightStatus::Done),
    ]
};

const BY_ISSUES: &[Precedence<IssueStatus>] = {
    use IssueStatus::*;
    &[
        Precedence::Any(&[NeedsHuman, Blocked], FlightStatus::Paused),
        Precedence::All(Done, FlightStatus::Done),
        Precedence::Any(&[InProgress, Qa], FlightStatus::Active),
    ]
};

fn first_match<T: PartialEq>(lines: &[Precedence<T>], items: &[T]) -> Option<FlightStatus> {
    lines.iter().find_map(|line| match line {
        Precedence::All(wanted, status) => {
            (!items.is_empty() && items.iter().all(|item| item == wanted)).then_some(*status)
        }
        Precedence::Any(wanted, status) => items
            .iter()
            .any(|item| wanted.contains(item))
            .then_some(*status),
    })
}

impl FlightStatus {
    pub fn of(sources: StatusSources<'_>) -> Self {
        first_match(BY_ATTEMPTS, sources.attempts)
            .or_else(|| first_match(BY_TASKS, sources.tasks))
            .or_else(|| first_match(BY_ISSUES, sources.issues))
            .unwrap_or(sources.own)
    }
}

/// A section of the sidebar.
// They are shown in this order.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    strum::IntoStaticStr,
    strum::VariantArray,
    async_graphql::Enum,
)]
pub enum FlightGroup {
    /// Failed, paused, or held up by a permission request.
    Attention,
    /// Active or in review.
    Active,
    /// Not launched yet.
    Drafting,
    /// Over.
    Recent,
}

impl FlightGroup {
    /// `awaits_approval` says that an agent is held up until a person answers.
    pub fn of(status: FlightStatus, awaits_approval: bool) -> Self {
        match status {
            _ if awaits_approval => Self::Attention,
            FlightStatus::Failed | FlightStatus::Paused => Self::Attention,
            FlightStatus::Active | FlightStatus::Review => Self::Active,
            FlightStatus::Draft | FlightStatus::Planning | FlightStatus::Ready => Self::Drafting,
            FlightStatus::Done | FlightStatus::Cancelled => Self::Recent,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{AttemptStatus as A, FlightStatus as F, IssueStatus as I, TaskState as T, *};

    #[test]
    fn every_line_of_the_precedence() {
        type Case = (&'static [A], &'static [T], &'static [I], F);
        let table: &[Case] = &[
            (&[A::Cancelled, A::Cancelled], &[], &[], F::Paused),
            (&[A::Failed, A::Failed], &[], &[], F::Failed),
            (&[A::Completed, A::Completed], &[], &[], F::Done),
            (
                &[A::Queued, A::Reviewing, A::Completed],
                &[],
                &[],
                F::Active,
            ),
            (&[A::Provisioning, A::Failed], &[], &[], F::Active),
            (&[A::Running, A::Interrupted], &[], &[], F::Active),
            (
                &[A::Reviewing, A::Interrupted, A::Completed, A::Failed],
                &[],
                &[],
                F::Review,
            ),
            (&[A::Interrupted], &[], &[], F::Paused),
            (&[A::Interrupted, A::Completed], &[], &[], F::Paused),
            (&[A::Completed, A::Failed, A::Cancelled], &[], &[], F::Done),
            (&[A::Failed, A::Cancelled], &[], &[], F::Failed),
            (&[A::Completed], &[T::Failed], &[I::Blocked], F::Done),
            (&[], &[T::Failed, T::Integrating, T::Review], &[], F::Active),
            (&[], &[T::Review, T::Conflicted], &[], F::Review),
            (&[], &[T::Conflicted, T::Failed], &[], F::Paused),
            (&[], &[T::Failed, T::Ready], &[], F::Failed),
            (
                &[],
                &[T::Integrated, T::Integrated],
                &[I::Blocked],
                F::Review,
            ),
            (
                &[],
                &[T::Integrated, T::Ready, T::Blocked],
                &[I::Done],
                F::Done,
            ),
            (&[], &[], &[I::NeedsHuman, I::InProgress], F::Paused),
            (&[], &[], &[I::Blocked, I::Done], F::Paused),
            (&[], &[], &[I::Done, I::Done], F::Done),
            (&[], &[], &[I::InProgress, I::Done], F::Active),
            (&[], &[], &[I::Qa, I::Todo], F::Active),
            (
                &[],
                &[T::Ready],
                &[I::Backlog, I::UpNext, I::InReview],
                F::Ready,
            ),
            (&[], &[], &[], F::Ready),
        ];
        for &(attempts, tasks, issues, expected) in table {
            let sources = StatusSources {
                attempts,
                tasks,
                issues,
                own: F::Ready,
            };
            assert_eq!(F::of(sources), expected, "{sources:?}");
        }
    }

    #[test]
    fn whatever_waits_for_a_person_is_grouped_under_attention() {
        use FlightGroup::*;
        let groups = [
            F::Draft,
            F::Active,
            F::Review,
            F::Paused,
            F::Failed,
            F::Done,
        ]
        .map(|s| FlightGroup::of(s, false));
        assert_eq!(
            groups,
            [Drafting, Active, Active, Attention, Attention, Recent]
        );
        assert_eq!(FlightGroup::of(F::Active, true), Attention);
    }
}
