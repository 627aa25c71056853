//! The `Conversation` type.

use async_graphql::{Context, Enum, ID, Object, SimpleObject};
use flightdeck_adapters::store::EventFilter;
use flightdeck_core::conversation::{brief_of, file, name_of, outcome_of, transcript};
use flightdeck_domain::conversation::{ConversationState, Home, Lineage, Outcome, Permissions};
use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{ConversationId, FailureCategory, Id, RoleId, conversation};
use flightdeck_projections::Shared;
use flightdeck_projections::conversation::ConversationRows;

use crate::diff::{Diff, Snapshot};
use crate::file::File;
use crate::landing::Landing;
use crate::page::{Page, connection};
use crate::permission::PermissionRequest;
use crate::scalar::{BigInt, Position, Time, Usd, int};
use crate::team::Role;
use crate::text::Problem;
use crate::transcript::{TranscriptConnection, TranscriptEntry};
use crate::{Result, actor, app};

pub struct Conversation {
    pub rows: ConversationRows,
    /// The position that it answers for. `None` is the present.
    pub through: Option<flightdeck_domain::Position>,
}

impl From<ConversationRows> for Conversation {
    fn from(rows: ConversationRows) -> Self {
        Self {
            rows,
            through: None,
        }
    }
}

impl Conversation {
    fn row(&self) -> &Shared<conversation::Conversation> {
        &self.rows.conversation
    }

    fn worktree(&self) -> Option<&Worktree> {
        self.rows.worktree.as_ref().map(|row| &row.view)
    }

    fn own_failure(&self) -> Option<flightdeck_domain::Failure> {
        if let ConversationState::Failed(failure) = self.row().standing(self.worktree()) {
            Some(failure)
        } else {
            None
        }
    }

    async fn problem(
        &self,
        context: &Context<'_>,
        problem: Option<&flightdeck_domain::Problem>,
    ) -> Result<Option<Problem>> {
        let Some(problem) = problem else {
            return Ok(None);
        };
        Ok(Some(Problem::about(
            problem,
            &name_of(app(context).log(), self.row()).await?,
        )))
    }
}

/// A durable exchange with one agent: an attempt's, or one on its own.
#[Object]
impl Conversation {
    /// The full id.
    async fn id(&self) -> ID {
        self.row().id()
    }

    /// Such as `C-7K2Q` for one on its own. An attempt's conversation goes by the attempt's short id.
    async fn short_id(&self, context: &Context<'_>) -> Result<String> {
        Ok(name_of(app(context).log(), self.row()).await?.to_string())
    }

    /// Null for an attempt's.
    async fn title(&self) -> Option<&str> {
        if let Home::Own { title, .. } = &self.row().terms.home {
            Some(title.inline())
        } else {
            None
        }
    }

    /// The attempt that it belongs to, if any.
    async fn attempt_id(&self) -> Option<ID> {
        self.row().terms.attempt().map(ID::from)
    }

    /// The role whose conversation it is. That one's calls are its only messages.
    async fn role(&self, context: &Context<'_>) -> Result<Option<Role>> {
        let id = RoleId::of(&self.row().id::<ConversationId>());
        Ok(app(context)
            .log()
            .view::<flightdeck_domain::team::Role>(id.as_str())
            .await?
            .map(Role))
    }

    /// The Flight that it is linked to, if any.
    async fn flight_id(&self) -> Option<ID> {
        self.row().flight.as_ref().map(ID::from)
    }

    /// Its project.
    async fn project_id(&self) -> ID {
        (&self.row().terms.project).into()
    }

    /// The MCP servers that it was given when it opened. None is ever added.
    async fn mcp_servers(&self) -> Vec<crate::mcp::McpGrant> {
        crate::mcp::grants(&self.row().terms.mcp)
    }

    /// What its agent was told from memory.
    async fn brief(&self, context: &Context<'_>) -> Result<Option<crate::memory::Brief>> {
        Ok(brief_of(app(context).log(), self.row())
            .await?
            .map(Into::into))
    }

    /// For a side question, the conversation that it was asked of.
    async fn aside_of_id(&self) -> Option<ID> {
        if let Some(Lineage::Aside { of, .. }) = &self.row().terms.lineage {
            Some(of.into())
        } else {
            None
        }
    }

    /// Where it stands.
    async fn status(&self) -> ConversationStatus {
        match self.row().standing(self.worktree()) {
            ConversationState::Queued => ConversationStatus::Queued,
            ConversationState::Provisioning => ConversationStatus::Provisioning,
            ConversationState::Running => ConversationStatus::Running,
            ConversationState::Idle => ConversationStatus::Idle,
            ConversationState::Interrupted => ConversationStatus::Interrupted,
            ConversationState::Failed(_) => ConversationStatus::Failed,
        }
    }

    /// Whether no turn, snapshot, removal or landing is outstanding.
    async fn settled(&self) -> bool {
        self.row().is_settled(self.worktree())
    }

    /// Set while it is `FAILED`.
    async fn failure_category(&self) -> Option<FailureCategory> {
        self.own_failure().map(|failure| failure.category)
    }

    /// Why it failed, and what to do.
    async fn failure(&self, context: &Context<'_>) -> Result<Option<Problem>> {
        self.problem(
            context,
            self.own_failure().map(|failure| failure.problem).as_ref(),
        )
        .await
    }

    /// A snapshot that failed, a worktree that was kept for that reason, or a teardown that failed.
    async fn warning(&self, context: &Context<'_>) -> Result<Option<Problem>> {
        self.problem(
            context,
            self.worktree()
                .and_then(|worktree| worktree.latest_warning()),
        )
        .await
    }

    /// The agent, in the form that a launch takes.
    async fn agent(&self) -> String {
        self.row().terms.agent.label()
    }

    /// The model for its next turn. Null leaves it to the agent.
    async fn model(&self) -> Option<&str> {
        self.row().terms.agent.model.as_deref()
    }

    /// The profile that it was started with.
    async fn profile(&self) -> Option<&str> {
        self.row().terms.conduct.profile.as_deref()
    }

    /// When the agent must ask, from its next turn on.
    async fn permissions(&self) -> Permissions {
        self.row().terms.conduct.permissions
    }

    /// The agent's own id for the session, with which its CLI can take it up.
    async fn session_id(&self) -> Option<&str> {
        self.row().session.as_deref()
    }

    /// Where the agent works. Null while its worktree has no folder.
    async fn folder(&self) -> Option<&str> {
        self.rows.folder()
    }

    /// A file in that folder. With the `OPERATE` scope it is as it is now, if the folder is there. Otherwise, and in
    /// the past, it comes from the snapshot, which has no ignored files. Null for whatever is no file in it.
    async fn file(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "From the top of the folder, or absolute.")] path: String,
    ) -> Result<Option<File>> {
        let present = self.through.is_none().then_some(actor(context)?);
        Ok(file(&app(context).core, &self.rows, &path, present)
            .await?
            .map(File))
    }

    /// The branch that its worktree lands on. Null when it has no worktree.
    async fn base_branch(&self) -> Option<&str> {
        Some(&self.worktree()?.plan.base_branch)
    }

    /// The latest snapshot of its worktree.
    async fn snapshot(&self) -> Option<Snapshot> {
        self.worktree()?.snapshot.as_ref().map(Snapshot::from)
    }

    /// The change in its worktree. Null before the first snapshot.
    async fn diff(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "As for `Attempt.diff`.")] against: Option<ID>,
    ) -> Result<Option<Diff>> {
        let Some(worktree) = &self.rows.worktree else {
            return Ok(None);
        };
        Diff::of(context, worktree, against).await
    }

    /// Its worktree's latest landing.
    async fn landing(&self, context: &Context<'_>) -> Result<Option<Landing>> {
        let Some(worktree) = self.worktree() else {
            return Ok(None);
        };
        Ok(Landing::of(
            worktree,
            &name_of(app(context).log(), self.row()).await?,
        ))
    }

    /// When it was opened.
    async fn created_at(&self) -> Time {
        Time(self.row().created.at)
    }

    /// When something last happened in it.
    async fn updated_at(&self) -> Time {
        Time(self.row().updated.at)
    }

    /// How many messages wait for their turn.
    async fn waiting_messages(&self) -> i32 {
        int(self.row().queue.len())
    }

    /// The number of the last turn that ended, or 0.
    async fn last_ended_turn(&self) -> i32 {
        int(self.row().last_ended_turn())
    }

    /// Whether the work of that turn has yet to be saved.
    async fn snapshot_due(&self) -> bool {
        self.worktree().is_some_and(Worktree::is_unsaved)
    }

    /// How one turn ended. Null until it has, and for a message that was dropped before its turn.
    async fn turn(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Turns count from 1.")] number: u32,
    ) -> Result<Option<TurnResult>> {
        let (outcome, problem) =
            match outcome_of(app(context).log(), &self.row().id(), number, self.through).await? {
                None => return Ok(None),
                Some(Outcome::Completed) => (TurnOutcome::Completed, None),
                Some(Outcome::Interrupted) => (TurnOutcome::Interrupted, None),
                Some(Outcome::Stopped) => (TurnOutcome::Stopped, None),
                Some(Outcome::Failed(failure)) => (TurnOutcome::Failed, Some(failure.problem)),
            };
        Ok(Some(TurnResult {
            outcome,
            problem: self.problem(context, problem.as_ref()).await?,
        }))
    }

    /// One line on what the agent last did in its latest turn.
    async fn activity(&self) -> Option<&str> {
        self.row()
            .activity
            .as_ref()
            .map(|activity| activity.inline())
    }

    /// The requests and questions that wait for an answer.
    async fn permission_requests(&self) -> Vec<PermissionRequest> {
        PermissionRequest::all_of(self.row()).collect()
    }

    /// How full the model's context window was at the last report. Null if the agent gives none.
    async fn context_window(&self) -> Option<ContextWindow> {
        self.row().context.map(|fill| ContextWindow {
            used_tokens: BigInt(fill.used),
            size_tokens: fill.size.map(BigInt),
        })
    }

    /// All input, cached or not.
    async fn input_tokens(&self) -> BigInt {
        BigInt(self.row().usage().input_tokens())
    }

    /// All output.
    async fn output_tokens(&self) -> BigInt {
        BigInt(self.row().usage().output_tokens)
    }

    /// Whether the agent reports only some of its tokens, or none, so that the true counts may be higher.
    async fn tokens_are_partial(&self) -> bool {
        self.row().tokens_are_partial()
    }

    /// The tokens that had no price, and so are missing from `costUsd`.
    async fn unpriced_tokens(&self) -> BigInt {
        BigInt(self.row().meter.unpriced_tokens)
    }

    /// Whether `costUsd` is an estimate: a subscription pays, a model has no price, or a call reported nothing.
    async fn cost_is_estimate(&self) -> bool {
        self.row().cost_is_estimate()
    }

    /// When a turn that failed at a rate limit will be asked again. Null if it will not.
    async fn resumes_at(&self) -> Option<Time> {
        self.row().resumes_at(self.row().updated.at).map(Time)
    }

    /// Null when the price is unknown.
    async fn cost_usd(&self) -> Option<Usd> {
        self.row().usage().cost.map(Usd)
    }

    /// What the agent has reported using, for each model.
    async fn usage(&self) -> Vec<ModelUsage> {
        let usage = self
            .row()
            .meter
            .usage_by_model
            .iter()
            .map(|(model, usage)| ModelUsage {
                model: model.clone(),
                input_tokens: BigInt(usage.input_tokens()),
                cache_read_tokens: BigInt(usage.cache_read_tokens),
                cache_write_tokens: BigInt(usage.cache_write_tokens),
                output_tokens: BigInt(usage.output_tokens),
                cost_usd: usage.cost.map(Usd),
            });
        usage.collect()
    }

    /// What was said and done, oldest first. An entry's cursor is its position.
    async fn transcript(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "How many to give.")] first: Option<i32>,
        #[graphql(desc = "The cursor to go on from.")] after: Option<String>,
        #[graphql(desc = "How many to give from the end, in place of `first`.")] last: Option<i32>,
        #[graphql(desc = "The cursor to go back from, in place of `after`.")] before: Option<
            String,
        >,
    ) -> Result<TranscriptConnection> {
        let page = Page::either_way((first, after), (last, before))?;
        let entries = transcript(
            app(context).log(),
            &self.row().id(),
            page.window(self.through),
            page.limit(),
        )
        .await?;
        Ok(TranscriptConnection(
            page.fill(
                entries
                    .into_iter()
                    .map(|entry| (entry.position.0, TranscriptEntry(entry))),
            ),
        ))
    }

    /// One entry of the transcript, to read on in a long one.
    async fn entry(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The entry's position.")] position: Position,
    ) -> Result<Option<TranscriptEntry>> {
        let through = self
            .through
            .map_or(position.0, |through| through.min(position.0));
        let window = EventFilter {
            through: Some(through),
            ..EventFilter::at(position.0)
        };
        Ok(transcript(app(context).log(), &self.row().id(), window, 1)
            .await?
            .pop()
            .map(TranscriptEntry))
    }
}

/// What a conversation has used of one model.
#[derive(SimpleObject)]
struct ModelUsage {
    /// As the agent names it.
    model: String,
    /// All input, cached or not.
    input_tokens: BigInt,
    /// The part of the input that was read from the provider's cache.
    cache_read_tokens: BigInt,
    /// The part of the input that was written to it.
    cache_write_tokens: BigInt,
    /// All output.
    output_tokens: BigInt,
    /// Null when the price is unknown.
    cost_usd: Option<Usd>,
}

connection!(ConversationConnection, ConversationEdge, Conversation);

/// Where a conversation stands.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
enum ConversationStatus {
    /// A message waits for a slot.
    Queued,
    /// Its worktree is being made and set up.
    Provisioning,
    /// The agent is working, or that work is being saved.
    Running,
    /// Its last turn ended well.
    Idle,
    /// Its last turn was stopped, or its process vanished.
    Interrupted,
    /// Its last turn, or its worktree, failed.
    Failed,
}

/// How a turn ended.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
enum TurnOutcome {
    /// The agent finished.
    Completed,
    /// It failed.
    Failed,
    /// Its process vanished.
    Interrupted,
    /// Someone interrupted or cancelled it.
    Stopped,
}

/// A turn that is over.
#[derive(SimpleObject)]
struct TurnResult {
    /// How it ended.
    outcome: TurnOutcome,
    /// Why it failed.
    problem: Option<Problem>,
}

/// How much a model has been given to read.
#[derive(SimpleObject)]
struct ContextWindow {
    /// What the last model call held.
    used_tokens: BigInt,
    /// What the model can hold. Null when that is not known.
    size_tokens: Option<BigInt>,
}
