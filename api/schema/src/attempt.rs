//! The `Attempt` type.

use async_graphql::{Context, ID, Object, SimpleObject};
use flightdeck_core::attempt::turn_snapshots;
use flightdeck_core::text::whole_text;
use flightdeck_core::worktree::waits_for;
use flightdeck_domain::attempt::{Action, AttemptStatus, Progress, Verdict};
use flightdeck_domain::examination::RivalOutcome;
use flightdeck_domain::{FailureCategory, Id, PullId};
use flightdeck_projections::attempt::AttemptRows;

use crate::check::Checks;
use crate::compare::Collision;
use crate::conversation::Conversation;
use crate::diff::{Diff, Snapshot};
use crate::evidence::Evidence;
use crate::examination::Examination;
use crate::flight::{Flight, Past};
use crate::landing::Landing;
use crate::loader::Loaders;
use crate::permission::PermissionRequest;
use crate::pull::PullRequest;
use crate::removal::RemovalPreview;
use crate::review::{Comment, Override, Review};
use crate::scalar::{BigInt, Time, Usd, int};
use crate::text::Problem;
use crate::{Result, app, reader};

#[derive(Clone)]
pub struct Attempt {
    pub rows: AttemptRows,
    progress: Progress,
    pub past: Past,
}

impl From<AttemptRows> for Attempt {
    fn from(rows: AttemptRows) -> Self {
        Self::new(rows, None)
    }
}

impl Attempt {
    pub fn new(rows: AttemptRows, past: Past) -> Self {
        Self {
            progress: rows.progress(),
            rows,
            past,
        }
    }

    pub fn problem(&self, problem: &flightdeck_domain::Problem) -> Problem {
        Problem::about(problem, &self.rows.launch().short_id)
    }
}

/// One agent's try at a Flight: a conversation in a git worktree of its own.
#[Object]
impl Attempt {
    /// The full id.
    async fn id(&self) -> ID {
        self.rows.attempt.id()
    }

    /// Such as `A-7K2Q`. It is never given out twice, and works wherever the id does.
    async fn short_id(&self) -> &str {
        self.rows.launch().short_id.as_str()
    }

    /// The id of its Flight.
    async fn flight_id(&self) -> ID {
        (&self.rows.launch().flight).into()
    }

    /// Null once the Flight is deleted.
    async fn flight(&self, context: &Context<'_>) -> Result<Option<Flight>> {
        reader(context)?;
        if let Some(past) = &self.past {
            return Ok((!past.flight.flight().deleted).then(|| past.clone().into()));
        }
        let row = Loaders::of(context)
            .flights
            .load_one(self.rows.launch().flight.to_string())
            .await?;
        Ok(row.filter(|row| !row.flight().deleted).map(Flight::from))
    }

    /// Null unless one was asked for.
    async fn pull_request(&self, context: &Context<'_>) -> Result<Option<PullRequest>> {
        let launch = self.rows.launch();
        PullRequest::load(
            context,
            &self.past,
            &PullId::of(&launch.worktree),
            &launch.short_id,
        )
        .await
    }

    /// Where it stands.
    async fn status(&self) -> AttemptStatus {
        self.progress.status
    }

    /// What can be done to it now, by the rules that the mutations apply. One may still be refused for its input, the
    /// token's scope, a cap or a policy.
    async fn allowed_actions(&self, context: &Context<'_>) -> Result<Vec<Action>> {
        let flight = match &self.past {
            Some(past) => Some(past.flight.clone()),
            None => {
                Loaders::of(context)
                    .flights
                    .load_one(self.rows.launch().flight.to_string())
                    .await?
            }
        };
        let is_present = flight.is_some_and(|row| !row.flight().deleted);
        let mut actions = self
            .rows
            .attempt
            .attempt
            .allowed_actions(self.progress.status, &self.rows.worktree);
        actions.retain(|action| is_present || action.outlives_the_flight());
        Ok(actions)
    }

    /// Whether no turn, snapshot, evidence, removal or landing is outstanding. Mutations record what is wanted and
    /// return; follow the attempt until this is true to know that it has happened.
    async fn settled(&self) -> bool {
        self.progress.settled
    }

    /// The agent, in the form that a launch takes: `claude`, `claude:sonnet` or `cmd:` and its first line.
    async fn agent(&self) -> String {
        self.rows.conversation.terms.agent.label()
    }

    /// The model that was asked for. Null leaves it to the agent; `conversation.usage` names those that it used.
    async fn model(&self) -> Option<&str> {
        self.rows.conversation.terms.agent.model.as_deref()
    }

    /// The host that it runs on.
    async fn host_id(&self) -> ID {
        (&self.rows.worktree.plan.host).into()
    }

    /// The branch that its worktree has checked out. What is reviewed and landed is a snapshot, never this branch.
    async fn branch(&self) -> &str {
        &self.rows.worktree.plan.branch
    }

    /// The branch that it started from, and lands on.
    async fn base_branch(&self) -> &str {
        &self.rows.worktree.plan.base_branch
    }

    /// The tip of the base branch at launch.
    async fn base_commit(&self) -> &str {
        self.rows.worktree.plan.base.as_str()
    }

    /// Null while it is queued for the first time, and once the worktree has been removed.
    async fn worktree_path(&self) -> Option<&str> {
        self.rows.worktree.path()
    }

    /// The ports that are its own while it has a worktree.
    async fn ports(&self) -> Option<PortRange> {
        self.rows.worktree.ports().map(|ports| PortRange {
            first: ports.first.into(),
            last: ports.last.into(),
        })
    }

    /// Set when it failed by itself. A rejected attempt has none.
    async fn failure_category(&self) -> Option<FailureCategory> {
        self.progress
            .failure
            .as_ref()
            .map(|failure| failure.category)
    }

    /// Why it failed, and what to do.
    async fn failure(&self) -> Option<Problem> {
        self.progress
            .failure
            .as_ref()
            .map(|failure| self.problem(&failure.problem))
    }

    /// Whether it is `FAILED` because it was rejected.
    async fn rejected(&self) -> bool {
        self.rows.attempt.attempt.verdict == Some(Verdict::Rejected)
    }

    /// The reason that was given for rejecting it.
    async fn rejection_reason(&self, context: &Context<'_>) -> Result<Option<String>> {
        let Some(reason) = &self.rows.attempt.attempt.rejection_reason else {
            return Ok(None);
        };
        Ok(Some(whole_text(&app(context).core.texts, reason).await?))
    }

    /// A snapshot, a teardown, a `post-checkout` hook, a rewind or an update that failed, checks that could not be
    /// run here or on the base, or a worktree that was kept.
    async fn warning(&self) -> Option<Problem> {
        self.rows
            .worktree
            .latest_warning()
            .map(|warning| self.problem(warning))
    }

    /// What holds it up, other than its own work: a slot for its checks, another landing, or room on a disk. It completes
    /// "it waits for …", and is null in the past.
    async fn waits_for(&self, context: &Context<'_>) -> Result<Option<String>> {
        if self.past.is_some() {
            Ok(None)
        } else {
            Ok(waits_for(&app(context).core, &self.rows.worktree).await?)
        }
    }

    /// All input, cached or not.
    async fn input_tokens(&self) -> BigInt {
        BigInt(self.rows.conversation.usage().input_tokens())
    }

    /// All output.
    async fn output_tokens(&self) -> BigInt {
        BigInt(self.rows.conversation.usage().output_tokens)
    }

    /// The tokens that had no price, and so are missing from `costUsd`.
    async fn unpriced_tokens(&self) -> BigInt {
        BigInt(self.rows.conversation.meter.unpriced_tokens)
    }

    /// Whether `costUsd` is an estimate: a subscription pays, a model has no price, or a call reported nothing.
    async fn cost_is_estimate(&self) -> bool {
        self.rows.conversation.cost_is_estimate()
    }

    /// When a turn that failed at a rate limit will be asked again. Null if it will not.
    async fn resumes_at(&self) -> Option<Time> {
        self.rows
            .conversation
            .resumes_at(self.rows.conversation.updated.at)
            .map(Time)
    }

    /// Null when the price is unknown.
    async fn cost_usd(&self) -> Option<Usd> {
        self.rows.conversation.usage().cost.map(Usd)
    }

    /// When it was launched.
    async fn created_at(&self) -> Time {
        Time(self.rows.attempt.created.at)
    }

    /// When it first left the queue.
    async fn started_at(&self) -> Option<Time> {
        self.rows.attempt.span.started.map(Time)
    }

    /// When its agent last stopped. Null while it is live.
    async fn ended_at(&self) -> Option<Time> {
        self.rows.attempt.span.ended.map(Time)
    }

    /// The attempt that it was reassigned from.
    async fn replaces_id(&self) -> Option<ID> {
        self.rows.launch().replaces.as_ref().map(ID::from)
    }

    /// The number of the last turn that ended, or 0. Turns count from 1, in the order in which they were queued.
    async fn last_ended_turn(&self) -> i32 {
        int(self.rows.conversation.last_ended_turn())
    }

    /// Whether the work of that turn has yet to be saved.
    async fn snapshot_due(&self) -> bool {
        self.rows.worktree.is_unsaved()
    }

    /// One line on what the agent last did in its latest turn.
    async fn activity(&self) -> Option<&str> {
        self.rows
            .conversation
            .activity
            .as_ref()
            .map(|activity| activity.inline())
    }

    /// The latest snapshot of its worktree.
    async fn snapshot(&self) -> Option<Snapshot> {
        self.rows.worktree.snapshot.as_ref().map(Snapshot::from)
    }

    /// The tree that was accepted, which is what a landing lands.
    async fn accepted_tree(&self) -> Option<&str> {
        self.rows
            .worktree
            .accepted
            .as_ref()
            .map(|accepted| accepted.tree.as_str())
    }

    /// Its latest landing. Null until one is asked for.
    async fn landing(&self) -> Option<Landing> {
        Landing::of(&self.rows.worktree, &self.rows.launch().short_id)
    }

    /// The requests that wait for an answer.
    async fn permission_requests(&self) -> Vec<PermissionRequest> {
        PermissionRequest::all_of(&self.rows.conversation).collect()
    }

    /// The exchange with its agent.
    async fn conversation(&self) -> Conversation {
        Conversation {
            rows: self.rows.conversation_rows(),
            through: self.past.as_ref().map(|past| past.position),
        }
    }

    /// The change that was accepted, or else the one in the latest snapshot. Null before the first snapshot.
    async fn diff(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Another attempt or conversation, whose result it then starts from.")]
        against: Option<ID>,
    ) -> Result<Option<Diff>> {
        Diff::of(context, &self.rows.worktree, against).await
    }

    /// All that is known or still wanted about the tree that it holds, in the order in which it is to be dealt with.
    async fn evidence(&self) -> Vec<Evidence> {
        Evidence::all_of(&self.rows.worktree)
    }

    /// One line on that, and on its recorded place among its rivals. Null before its first snapshot.
    async fn standing(&self) -> Option<String> {
        self.rows.worktree.standing()
    }

    /// That place, from 1. Null with no rival, and until that tree has been ranked.
    async fn rank(&self) -> Option<i32> {
        self.rows
            .worktree
            .placing()
            .map(|placing| int(placing.rank))
    }

    /// What became of each test between the base and that tree. Null until both have been checked.
    async fn examination(&self) -> Option<Examination> {
        Examination::of(&self.rows.worktree)
    }

    /// How many of its rivals' tests that tree fails. `sendFindings` hands them to its agent.
    async fn failed_rival_tests(&self) -> i32 {
        int(self
            .rows
            .worktree
            .rival_runs()
            .map(|run| run.with(RivalOutcome::Failed).count())
            .sum::<usize>())
    }

    /// What its checks say of the tree that it holds.
    async fn checks(&self) -> Checks {
        Checks(self.rows.worktree.clone())
    }

    /// What its Reviewer Gate says of that tree.
    async fn review(&self) -> Review {
        Review::of(&self.rows)
    }

    /// Set while it is accepted without proof.
    async fn r#override(&self) -> Option<Override> {
        self.rows
            .worktree
            .evidence
            .accept_override
            .as_ref()
            .map(Override::from)
    }

    /// Why `acceptAttempt` would need an override. Null when the evidence is enough.
    async fn unproven(&self) -> Option<Problem> {
        self.rows
            .worktree
            .require_proof()
            .err()
            .map(|error| self.problem(&error.into()))
    }

    /// A person's comments that have not been sent yet.
    async fn comments(&self) -> Vec<Comment> {
        self.rows
            .attempt
            .attempt
            .comments
            .iter()
            .map(Comment::from)
            .collect()
    }

    /// The open attempts of other Flights or tasks that change files which it changes too.
    async fn collisions(&self) -> Vec<Collision> {
        self.rows
            .attempt
            .attempt
            .collisions
            .iter()
            .cloned()
            .map(Collision::from)
            .collect()
    }

    /// The key of its task, in a cooperative Flight.
    async fn task_key(&self) -> Option<&str> {
        self.rows.launch().task.as_deref()
    }

    /// Where it was forked from.
    async fn forked_from(&self) -> Option<Fork> {
        self.rows.launch().forked_from.as_ref().map(|fork| Fork {
            attempt_id: (&fork.attempt).into(),
            turn: int(fork.turn),
        })
    }

    /// The files as each turn left them, oldest first. It can be rewound to any of these, or forked there.
    async fn turn_snapshots(&self, context: &Context<'_>) -> Result<Vec<TurnSnapshot>> {
        let all = turn_snapshots(
            app(context).log(),
            &self.rows.worktree,
            self.past.as_ref().map(|past| past.position),
        )
        .await?;
        Ok(all
            .iter()
            .map(|it| TurnSnapshot {
                turn: int(it.turn),
                snapshot: (&it.snapshot).into(),
            })
            .collect())
    }

    /// What accepting, rejecting or cancelling it would take away. This cannot be asked of the past.
    async fn removal_preview(&self, context: &Context<'_>) -> Result<RemovalPreview> {
        RemovalPreview::of(app(context), self.clone()).await
    }
}

/// The point from which an attempt was forked.
#[derive(SimpleObject)]
struct Fork {
    /// The original.
    attempt_id: ID,
    /// Its turn, or 0 for its start.
    turn: i32,
}

/// The files as one turn left them.
#[derive(SimpleObject)]
struct TurnSnapshot {
    /// The turn's number.
    turn: i32,
    /// The files.
    snapshot: Snapshot,
}

/// Ports that no other attempt on the host is given.
#[derive(SimpleObject)]
struct PortRange {
    /// The lowest.
    first: i32,
    /// The highest.
    last: i32,
}
