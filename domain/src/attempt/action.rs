//! What may be done to an attempt.

use strum::VariantArray;

use super::{Attempt, AttemptChange, AttemptError, AttemptStatus, Verdict};
use crate::Entity;
use crate::ShortId;
use crate::memory::lesson::OUTRUN;
use crate::worktree::{EvidenceCommand, Landing, Worktree, WorktreeCommand};

/// Something that a person can do to an attempt. Each is named after its command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray, async_graphql::Enum)]
#[graphql(name = "AttemptAction")]
pub enum Action {
    /// `sendMessage`: give its agent another turn.
    Send,
    /// `acceptAttempt`. While `Attempt.unproven` is set, that takes a reason.
    Accept,
    /// `rejectAttempt`.
    Reject,
    /// `cancelAttempt`: close it, or call its landing off.
    Cancel,
    /// `resumeAttempt`.
    Resume,
    /// `reassignAttempt`.
    Reassign,
    /// `checkAttempt`: run its checks again.
    Check,
    /// `reviewAttempt`, and `overrideReview`.
    Review,
    /// `rewindAttempt`.
    Rewind,
    /// `forkAttempt`.
    Fork,
    /// `updateAttempt`: merge its base in.
    Update,
    /// `landAttempt`.
    Land,
    /// `openPullRequest`.
    PrOpen,
    /// `restoreAttempt`: write its latest snapshot to a folder.
    Restore,
    /// `removeWorktree`: try again to remove a folder that was kept.
    Clean,
}

impl Action {
    /// Whether it still applies once the attempt's Flight is deleted.
    pub fn outlives_the_flight(self) -> bool {
        matches!(self, Self::Restore | Self::Clean)
    }
}

impl Attempt {
    /// What its status allows. Its worktree has a say too.
    pub fn allows(&self, action: Action, status: AttemptStatus) -> Result<(), AttemptError> {
        use AttemptStatus::*;
        let is_open = self.verdict.is_none();
        let allowed = match action {
            Action::Send => status.is_live() || matches!(status, Reviewing | Interrupted),
            Action::Accept => status == Reviewing,
            Action::Reject | Action::Check | Action::Review | Action::Rewind => {
                is_open && !status.is_live()
            }
            Action::Update => {
                !status.is_live() && matches!(self.verdict, None | Some(Verdict::Accepted))
            }
            Action::Cancel => is_open,
            Action::Resume => matches!(status, Interrupted | Failed | Completed),
            Action::Reassign => matches!(status, Interrupted | Failed | Cancelled),
            Action::Land => status == Completed,
            Action::PrOpen => matches!(status, Reviewing | Completed),
            Action::Fork | Action::Restore => true,
            Action::Clean => !is_open,
        };
        match self.verdict {
            _ if allowed => Ok(()),
            Some(verdict) => Err(AttemptError::Decided(verdict)),
            None => Err(AttemptError::NotNow(status)),
        }
    }

    /// The actions that both it and its worktree would take now, and that would change something.
    pub fn allowed_actions(&self, status: AttemptStatus, worktree: &Worktree) -> Vec<Action> {
        let is_allowed = |action: &Action| match action {
            Action::Cancel if worktree.pending_landing().is_some() => {
                has_effect(worktree, WorktreeCommand::CallOffLanding)
            }
            _ => self.allows(*action, status).is_ok() && self.worktree_allows(*action, worktree),
        };
        Action::VARIANTS
            .iter()
            .copied()
            .filter(is_allowed)
            .collect()
    }

    /// How it is closed when a rival has landed: cancelled if it is still at work, and else rejected.
    pub fn closing_when_outrun(
        &self,
        status: AttemptStatus,
        winner: &ShortId,
    ) -> Option<AttemptChange> {
        self.verdict.is_none().then(|| match status.is_live() {
            true => AttemptChange::Cancel,
            false => AttemptChange::Reject {
                reason: Some(format!("{winner}{OUTRUN}").as_str().into()),
            },
        })
    }

    fn worktree_allows(&self, action: Action, worktree: &Worktree) -> bool {
        let reopens = || worktree.decide(WorktreeCommand::Reopen).is_ok();
        let can_be_reworked = || reopens() && worktree.at_rest().is_ok();
        match action {
            Action::Send | Action::Reject | Action::Cancel | Action::Reassign | Action::Fork => {
                true
            }
            Action::Accept => worktree.at_rest().is_ok(),
            Action::Resume => reopens(),
            Action::Check => {
                !worktree.plan.recipe.checks.is_empty()
                    && has_effect(worktree, WorktreeCommand::Evidence(EvidenceCommand::Prove))
            }
            Action::Review => worktree.tree_to_prove().is_ok(),
            Action::Rewind => can_be_reworked(),
            Action::Update => can_be_reworked() && worktree.unresolved().is_empty(),
            Action::Land => matches!(worktree.landing, Landing::None | Landing::Failed(_)),
            Action::PrOpen => self.launch.task.is_none() && worktree.has_unlanded_work(),
            Action::Restore => worktree.snapshot.is_some(),
            Action::Clean => has_effect(worktree, WorktreeCommand::RequestRemoval),
        }
    }
}

fn has_effect(worktree: &Worktree, command: WorktreeCommand) -> bool {
    worktree
        .decide(command)
        .is_ok_and(|events| !events.is_empty())
}

#[cfg(test)]
mod tests {
    use super::Action::*;
    use super::AttemptStatus::*;

    use crate::attempt::status::tests::attempt;
    use crate::attempt::{AttemptChange, AttemptEvent};
    use crate::stream::testing::after;
    use crate::worktree::{LandingRequest, PortRange, Squash, WorktreeEvent, samples};

    fn accepted() -> Option<AttemptEvent> {
        Some(AttemptEvent::Accepted { tree: "t".into() })
    }

    #[test]
    fn a_landing_cancels_rivals_at_work_rejects_finished_ones_and_leaves_decided_ones() {
        let closing = |verdict, status| attempt(verdict).closing_when_outrun(status, &"A-1".into());
        assert!(matches!(
            closing(None, Running),
            Some(AttemptChange::Cancel)
        ));
        assert!(matches!(
            closing(None, Reviewing),
            Some(AttemptChange::Reject { reason: Some(reason) }) if reason.inline().starts_with("A-1")
        ));
        assert!(closing(accepted(), Completed).is_none());
    }

    #[test]
    fn what_each_status_allows() {
        for (status, verdict, expected) in [
            (Queued, None, &[Send, Cancel][..]),
            (Provisioning, None, &[Send, Cancel]),
            (Running, None, &[Send, Cancel]),
            (Reviewing, None, &[Send, Accept, Reject, Cancel]),
            (Interrupted, None, &[Send, Reject, Cancel, Resume, Reassign]),
            (Failed, None, &[Reject, Cancel, Resume, Reassign]),
            (
                Failed,
                Some(AttemptEvent::Rejected { reason: None }),
                &[Resume, Reassign],
            ),
            (Cancelled, Some(AttemptEvent::Cancelled {}), &[Reassign]),
            (Completed, accepted(), &[Resume, Land]),
        ] {
            let attempt = attempt(verdict);
            let mut allowed = vec![Send, Accept, Reject, Cancel, Resume, Reassign, Land];
            allowed.retain(|action| attempt.allows(*action, status).is_ok());
            assert_eq!(allowed, expected, "{status}");
        }
    }

    #[test]
    fn a_landing_can_be_called_off_until_it_has_ended_and_nothing_reopens_it() {
        let request = LandingRequest {
            message: "Fix".into(),
            ports: PortRange { first: 1, last: 2 },
            reject_others: false,
            override_reason: None,
            integrates: false,
        };
        let mut events = samples::saved();
        for (event, expected) in [
            (
                WorktreeEvent::Accepted {
                    tree: "t".into(),
                    r#override: None,
                },
                &[Resume, Update, Land][..],
            ),
            (WorktreeEvent::LandingRequested(request), &[Cancel]),
            (
                WorktreeEvent::LandingBuilt(Squash {
                    onto: "a".into(),
                    commit: "b".into(),
                    tree: "t".into(),
                }),
                &[Cancel],
            ),
            (WorktreeEvent::Landed { commit: "b".into() }, &[]),
        ] {
            events.push(event);
            let mut allowed =
                attempt(accepted()).allowed_actions(Completed, &after(events.clone()));
            allowed.retain(|action| [Cancel, Resume, Update, Land].contains(action));
            assert_eq!(allowed, expected, "{:?}", events.last());
        }
    }
}
