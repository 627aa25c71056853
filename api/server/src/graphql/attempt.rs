//! The `Attempt` type.

use async_graphql::{Context, Enum, ID, Object, SimpleObject};
use flightdeck_app::App;
use flightdeck_domain::attempt::{Progress, Verdict};
use flightdeck_domain::{ShortId, worktree};
use flightdeck_projections::attempt::AttemptRows;

use super::conversation::Conversation;
use super::diff::{Diff, Snapshot};
use super::enums::{AttemptStatus, FailureCategory};
use super::flight::{Flight, Past};
use super::loader::Loaders;
use super::permission::PermissionRequest;
use super::scalar::{BigInt, Time, Usd, int};
use super::text::Problem;
use super::{Result, app, reader};

#[derive(Clone)]
pub struct Attempt {
    rows: AttemptRows,
    progress: Progress,
    past: Past,
}

impl From<AttemptRows> for Attempt {
    fn from(rows: AttemptRows) -> Self {
        Self::new(rows, None)
    }
}

impl Attempt {
    pub fn new(rows: AttemptRows, past: Past) -> Self {
        Self { progress: rows.progress(), rows, past }
    }

    fn problem(&self, problem: &flightdeck_domain::Problem) -> Problem {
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
            return Ok(Some(past.clone().into()));
        }
        let row = Loaders::of(context).flights.load_one(self.rows.launch().flight.to_string()).await?;
        Ok(row.filter(|row| !row.flight().deleted).map(Flight::from))
    }

    /// Where it stands.
    async fn status(&self) -> AttemptStatus {
        self.progress.status.into()
    }

    /// Whether no turn, snapshot, removal or landing is outstanding. Mutations record what is wanted and return;
    /// follow the attempt until this is true to know that it has happened.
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
        self.rows.worktree.ports().map(|ports| PortRange { first: ports.first.into(), last: ports.last.into() })
    }

    /// Set when it failed by itself. A rejected attempt has none.
    async fn failure_category(&self) -> Option<FailureCategory> {
        self.progress.failure.as_ref().map(|failure| failure.category.into())
    }

    /// Why it failed, and what to do.
    async fn failure(&self) -> Option<Problem> {
        self.progress.failure.as_ref().map(|failure| self.problem(&failure.problem))
    }

    /// Whether it is `FAILED` because it was rejected.
    async fn rejected(&self) -> bool {
        self.rows.attempt.attempt.verdict == Some(Verdict::Rejected)
    }

    /// The reason that was given for rejecting it.
    async fn rejection_reason(&self, context: &Context<'_>) -> Result<Option<String>> {
        let Some(reason) = &self.rows.attempt.attempt.rejection_reason else { return Ok(None) };
        Ok(Some(app(context).whole_text(reason).await?))
    }

    /// A snapshot that failed, a worktree that was kept for that reason, or a teardown that failed.
    async fn warning(&self) -> Option<Problem> {
        self.rows.worktree.warning.as_ref().map(|warning| self.problem(warning))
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
        BigInt(self.rows.conversation.unpriced_tokens)
    }

    /// Whether the agent is paid by subscription, so that `costUsd` is only what it would have cost.
    async fn cost_is_estimate(&self) -> bool {
        self.rows.conversation.terms.agent.subscription
    }

    /// When a turn that failed at a rate limit will be asked again. Null if it will not.
    async fn resumes_at(&self) -> Option<Time> {
        self.rows.conversation.resumes_at(self.rows.conversation.updated.at).map(Time)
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
        self.rows.conversation.activity.as_ref().map(|activity| activity.inline())
    }

    /// The latest snapshot of its worktree.
    async fn snapshot(&self) -> Option<Snapshot> {
        self.rows.worktree.snapshot.as_ref().map(Snapshot::from)
    }

    /// The tree that was accepted, which is what a landing lands.
    async fn accepted_tree(&self) -> Option<&str> {
        self.rows.worktree.accepted.as_ref().map(|accepted| accepted.tree.as_str())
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
        Conversation { rows: self.rows.conversation_rows(), through: self.past.as_ref().map(|past| past.position) }
    }

    /// The change that was accepted, or else the one in the latest snapshot. Null before the first snapshot.
    async fn diff(&self, context: &Context<'_>) -> Result<Option<Diff>> {
        Ok(app(context).diff(&self.rows.worktree).await?.map(Diff::from))
    }

    /// What accepting, rejecting or cancelling it would take away. This cannot be asked of the past.
    async fn removal_preview(&self, context: &Context<'_>) -> Result<RemovalPreview> {
        RemovalPreview::of(app(context), self.clone()).await
    }
}

/// Ports that no other attempt on the host is given.
#[derive(SimpleObject)]
struct PortRange {
    /// The lowest.
    first: i32,
    /// The highest.
    last: i32,
}

/// How a landing went.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
enum LandingState {
    /// It is under way, or waits for another on the same base.
    Pending,
    /// The base holds the commit.
    Landed,
    /// It was refused or failed, and the base is as it was. It can be asked for again.
    Failed,
}

/// The making of one commit on the base from an accepted result.
#[derive(SimpleObject)]
pub struct Landing {
    /// How it went.
    state: LandingState,
    /// The commit, once it has landed.
    commit: Option<String>,
    /// Why it failed.
    problem: Option<Problem>,
}

impl Landing {
    pub fn of(worktree: &worktree::Worktree, name: &ShortId) -> Option<Self> {
        let (state, commit, problem) = match &worktree.landing {
            worktree::Landing::None => return None,
            worktree::Landing::Pending(_) => (LandingState::Pending, None, None),
            worktree::Landing::Landed(commit) => (LandingState::Landed, Some(commit.to_string()), None),
            worktree::Landing::Failed(problem) => (LandingState::Failed, None, Some(Problem::about(problem, name))),
        };
        Some(Self { state, commit, problem })
    }
}

/// What removing an attempt's worktree would mean.
#[derive(SimpleObject)]
pub struct RemovalPreview {
    /// The attempt.
    attempt: Attempt,
    /// Whether its agent is still at work or queued, and would be stopped.
    will_be_cancelled: bool,
    /// The folder that would be removed. Null when there is none, or when it would be kept.
    worktree_path: Option<String>,
    /// Why no snapshot could be taken. The folder would then be kept as it is, with all the files listed here, and
    /// `restoreAttempt` would give only an earlier snapshot.
    kept_because: Option<Problem>,
    /// Whether it holds, or may hold, changes that are not on the base. `restoreAttempt` can still bring them back.
    unlanded_work: bool,
    /// The first 100 paths that are in no commit. The last snapshot keeps them.
    uncommitted_files: Vec<String>,
    /// How many such paths there are.
    uncommitted_count: i32,
    /// The first 100 ignored paths. No snapshot keeps these, so they would be gone for good.
    ignored_files: Vec<String>,
    /// How many such paths there are.
    ignored_count: i32,
}

impl RemovalPreview {
    pub async fn of(app: &App, attempt: Attempt) -> Result<Self> {
        if attempt.past.is_some() {
            let message = "a preview looks at the worktree as it is now, so there is none for the past";
            return Err(flightdeck_domain::Problem::invalid(message, "ask for it without `asOf`.").into());
        }
        let preview = app.removal_preview(&attempt.rows).await?;
        let kept_because = preview.survey.unsavable.as_ref().map(|problem| attempt.problem(problem));
        Ok(Self {
            will_be_cancelled: preview.stops_agent,
            worktree_path: attempt.rows.worktree.path().filter(|_| kept_because.is_none()).map(str::to_owned),
            kept_because,
            unlanded_work: preview.unlanded_work,
            uncommitted_files: preview.survey.uncommitted,
            uncommitted_count: int(preview.survey.uncommitted_count),
            ignored_files: preview.survey.ignored,
            ignored_count: int(preview.survey.ignored_count),
            attempt,
        })
    }
}
