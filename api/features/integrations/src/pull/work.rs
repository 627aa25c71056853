//! Our side of a pull request: the result that it should hold, and the evidence for that.

use flightdeck_core::attempt::attempt_rows;
use flightdeck_domain::attempt::{Action, Verdict};
use flightdeck_domain::flight::Flight;
use flightdeck_domain::forge::Forge;
use flightdeck_domain::issue::Issue;
use flightdeck_domain::plan::TaskState;
use flightdeck_domain::pull::{Head, PullEvidence, PullRequest};
use flightdeck_domain::worktree::{Landing, Worktree};
use flightdeck_domain::{CommitId, Snapshot};
use flightdeck_kernel::Result;
use flightdeck_kernel::log::Log;
use flightdeck_projections::Shared;
use flightdeck_projections::attempt::AttemptRows;
use flightdeck_projections::flight::FlightView;
use flightdeck_projections::issue::IssueView;
use serde_json::{Value, json};

/// The attempt or the integration branch that a pull request is of.
pub(super) struct Work {
    pub flight: Shared<FlightView>,
    pub worktree: Shared<Worktree>,
    /// Its own attempt. For an integration branch, the one that was integrated last.
    attempt: Option<AttemptRows>,
}

pub(super) enum Outcome<'a> {
    Attempt(&'a Snapshot),
    /// Its commits are pushed as they are.
    Integration(&'a CommitId),
}

pub(super) enum Ending {
    /// The pull request is closed, with this comment.
    Close(String),
    /// The pull request is left to its reviewers.
    LetGo,
}

impl Work {
    pub async fn of(log: &Log, pull: &PullRequest) -> Result<Self> {
        let flight = log.row::<Flight>(&pull.request.flight).await?;
        let attempt = match pull
            .request
            .attempt
            .as_ref()
            .or(flight.last_integrated.as_ref().map(|(id, _)| id))
        {
            Some(id) => Some(attempt_rows(log, id.as_str()).await?),
            None => None,
        };
        let worktree = match attempt.as_ref().filter(|_| pull.request.attempt.is_some()) {
            Some(rows) => rows.worktree.clone(),
            None => log.row::<Worktree>(&pull.request.worktree).await?,
        };
        Ok(Self {
            flight,
            worktree,
            attempt,
        })
    }

    fn own_attempt(&self) -> Option<&AttemptRows> {
        self.attempt
            .as_ref()
            .filter(|rows| rows.worktree.id == self.worktree.id)
    }

    pub fn is_settled(&self) -> bool {
        self.own_attempt()
            .is_some_and(|rows| rows.progress().settled)
    }

    pub fn can_be_sent_to(&self) -> bool {
        self.own_attempt().is_some_and(|rows| {
            rows.attempt
                .attempt
                .allows(Action::Send, rows.progress().status)
                .is_ok()
        })
    }

    pub fn ending(&self) -> Option<Ending> {
        let verdict = self
            .own_attempt()
            .and_then(|rows| rows.attempt.attempt.verdict);
        Some(match (&self.worktree.landing, verdict) {
            _ if self.flight.flight().deleted => Ending::LetGo,
            (Landing::Landed(commit), _) => Ending::Close(format!(
                "Closed, since Flightdeck has landed this work as {commit}."
            )),
            (_, Some(Verdict::Rejected)) => {
                Ending::Close("Closed, since its attempt was rejected.".into())
            }
            (_, Some(Verdict::Cancelled)) => {
                Ending::Close("Closed, since its attempt was cancelled.".into())
            }
            _ => return None,
        })
    }

    /// `None` while it is being written or proven, and after a turn that did not end well.
    pub fn outcome(&self) -> Option<Outcome<'_>> {
        let Some(rows) = self.own_attempt() else {
            return Some(Outcome::Integration(
                self.flight.integration_head(&self.worktree),
            ));
        };
        let progress = rows.progress();
        let is_result = progress.settled
            && rows
                .attempt
                .attempt
                .allows(Action::PrOpen, progress.status)
                .is_ok();
        self.worktree
            .result()
            .filter(|_| is_result)
            .map(Outcome::Attempt)
    }

    pub fn gist(&self) -> Value {
        let result = self.outcome().map(|outcome| match outcome {
            Outcome::Attempt(snapshot) => json!([snapshot.tree, self.worktree.evidence]),
            Outcome::Integration(commit) => json!(commit),
        });
        json!([
            self.ending().is_some(),
            result,
            self.can_be_sent_to(),
            self.is_settled()
        ])
    }

    /// The issues of this forge that the Flight was launched from.
    pub async fn fixes(&self, log: &Log, pull: &PullRequest) -> Result<Vec<u64>> {
        let place = log
            .row::<Forge>(&pull.request.forge)
            .await?
            .connection
            .address
            .place();
        let cards = log
            .views::<IssueView>(&Vec::from_iter(
                self.flight.issues.iter().map(|issue| &issue.id),
            ))
            .await?;
        let number = |issue: &Issue| {
            let source = issue
                .card
                .source
                .as_ref()
                .filter(|source| source.place == place)?;
            issue.link.as_ref()?.launched.then_some(source.number)
        };
        let mut numbers = Vec::from_iter(cards.iter().filter_map(|card| number(&card.issue)));
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// The attempts whose work an integration branch holds.
    pub async fn integrated(&self, log: &Log) -> Result<Vec<AttemptRows>> {
        let mut rows = Vec::new();
        for attempt in self
            .flight
            .attempts
            .iter()
            .filter(|it| it.has_landed() && self.own_attempt().is_none())
        {
            rows.push(attempt_rows(log, attempt.id.as_str()).await?);
        }
        Ok(rows)
    }

    pub fn evidence<'a>(
        &'a self,
        head: &'a Head,
        integrated: &'a [AttemptRows],
        fixes: Vec<u64>,
    ) -> PullEvidence<'a> {
        let flight = self.flight.flight();
        let own = self.own_attempt();
        let name = &flight.details.short_id;
        let tasks = flight.graph().map_or(0, |plan| plan.tasks.len());
        let (origin, cost) = match own {
            Some(rows) => {
                let agent = rows.conversation.terms.agent.public_name();
                (
                    format!(
                        "Attempt {} of Flight {name}, by `{agent}`.",
                        rows.launch().short_id
                    ),
                    rows.conversation.usage().cost,
                )
            }
            None => {
                let states = flight
                    .graph()
                    .map(|plan| plan.states(&self.flight.attempts))
                    .unwrap_or_default();
                let integrated = states
                    .iter()
                    .filter(|state| **state == TaskState::Integrated)
                    .count();
                (
                    format!("Flight {name}, with {integrated} of its {tasks} tasks integrated."),
                    self.flight.usage().cost,
                )
            }
        };
        let proof = self
            .attempt
            .as_ref()
            .map_or(&self.worktree, |rows| &rows.worktree);
        let parts = own
            .into_iter()
            .chain(integrated)
            .map(|rows| (rows.launch().task.as_deref(), &**rows.worktree));
        PullEvidence {
            origin,
            head,
            proof,
            parts: parts.collect(),
            cost,
            fixes,
        }
    }
}
