//! Keeps a Flight's title and the name of its milestone the same.
//!
//! A milestone that was there already may hold other work, so only one with the Flight's marker is ever renamed.

use flightdeck_adapters::forge::{Issue, Milestone};
use flightdeck_domain::mirror;
use flightdeck_domain::mirror::{MirrorCommand, Subject, fitted};
use flightdeck_kernel::Result;

use super::round::{Round, clock};

fn agreed(milestone: &Milestone) -> mirror::Milestone {
    mirror::Milestone {
        id: milestone.key(),
        title: fitted(&milestone.title),
    }
}

impl Round<'_> {
    fn owns(&self, milestone: &Milestone) -> bool {
        milestone.marker() == Some(self.marker(&None))
    }

    /// Two Flights with one title share a milestone, and renaming one must not rename the other.
    fn is_anothers(&self, milestone: &Milestone) -> bool {
        milestone.marker().is_some() && !self.owns(milestone)
    }

    async fn take_in_milestone(&mut self, milestone: &Milestone) -> Result<()> {
        let reading = agreed(milestone);
        let at = milestone.updated_at;
        self.decide(move |mirror, flight| {
            vec![mirror.take_in_milestone(&flight.board(), reading, clock(flight, &None, at))]
        })
        .await
    }

    /// Gives the one that the issues belong in.
    pub(super) async fn settle_milestone(&mut self) -> Result<u64> {
        let all = self.client.milestones().await?;
        let known = self.mirror.milestone.as_ref().map(|it| it.id);
        let current = all
            .iter()
            .find(|it| Some(it.key()) == known)
            .or_else(|| all.iter().find(|it| self.owns(it)));
        if let Some(current) = current.filter(|it| !self.is_anothers(it)) {
            self.take_in_milestone(current).await?;
        }
        let title = fitted(self.flight.flight().details.title.inline());
        let is_named = |milestone: &Milestone| fitted(&milestone.title) == title;
        let settled = match current {
            Some(current) if is_named(current) => current.clone(),
            Some(current) if self.owns(current) && !all.iter().any(is_named) => {
                self.client
                    .rename_milestone(current.key(), title.inline())
                    .await?
            }
            _ => {
                let about = format!(
                    "The tasks of Flight {}.",
                    self.flight.flight().details.short_id
                );
                self.client
                    .milestone_named(title.inline(), &self.marker(&None).put_on(&about))
                    .await?
            }
        };
        self.record(vec![MirrorCommand::AgreeOnMilestone(agreed(&settled))])
            .await
            .map(|()| settled.key())
    }

    /// One that is in none, or in one that the mirror has left. One that a person moved to another stays there.
    pub(super) fn new_home(&self, task: &Subject, issue: &Issue) -> Option<u64> {
        let ours = self.mirror.milestone.as_ref()?.id;
        let its = issue.milestone.as_ref().map(Milestone::key);
        let was_left = its != Some(ours)
            && self
                .mirror
                .agreed(task)
                .is_some_and(|agreed| agreed.milestone == its);
        (its.is_none() || was_left).then_some(ours)
    }

    /// Once people have moved every issue to one other milestone, that is the Flight's, and gives it its name. To move a
    /// lone issue is only to sort it.
    pub(super) async fn follow_issues_elsewhere(
        &mut self,
        found: &[(Subject, Issue)],
    ) -> Result<()> {
        let Some(first) = found
            .first()
            .and_then(|(_, issue)| issue.milestone.as_ref())
        else {
            return Ok(());
        };
        let is_there = |(task, issue): &(Subject, Issue)| {
            issue
                .milestone
                .as_ref()
                .is_some_and(|it| it.key() == first.key())
                && self.new_home(task, issue).is_none()
        };
        let is_new = self
            .mirror
            .milestone
            .as_ref()
            .is_some_and(|ours| ours.id != first.key());
        if is_new && found.len() > 1 && !self.is_anothers(first) && found.iter().all(is_there) {
            self.take_in_milestone(first).await?;
            self.take_in(found).await?;
        }
        Ok(())
    }
}
