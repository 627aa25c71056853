//! Mutations that prove an attempt, comment on it, and take it back or forward.

use async_graphql::{Context, Object};
use flightdeck_adapters::host::Environment;
use flightdeck_core::attempt::{
    AddCommentInput, add_comment, override_review, remove_comment, review_attempt, rewind,
    run_checks, send_comments, send_findings, update_attempt,
};
use flightdeck_core::flight::{ForkAttemptInput, fork_attempt};
use flightdeck_schema::{Result, app};

use crate::attempt::{AttemptPayload, TurnPayload};
use crate::launch::{LaunchPayload, gate_input};
use crate::{caller, inputs_on};

inputs_on! {
    attempt_id: "The attempt.";

    /// An attempt to check.
    struct CheckAttemptInput {}
    /// An attempt to review.
    struct ReviewAttemptInput {
        /// The agents that must each pass a result. They replace those before.
        reviewers: Option<Vec<String>>,
        /// What they hold it to. These replace those before.
        criteria: Option<Vec<String>>,
        /// Laid over what it had, for the programs that this starts.
        environment: Environment,
    }
    /// A review to set aside.
    struct OverrideReviewInput {
        /// Why, in 3 to 2,000 characters.
        reason: String,
    }
    /// An attempt whose agent is to hear what was found.
    struct SendFindingsInput {}
    /// A comment to take back.
    struct RemoveCommentInput {
        /// Its number.
        number: u32,
    }
    /// An attempt whose comments are to be sent.
    struct SendCommentsInput {
        /// It goes in front of them.
        note: Option<String>,
    }
    /// An attempt to rewind.
    struct RewindAttemptInput {
        /// The turn to go back to the end of. 0 is the start.
        turn: u32,
    }
    /// An attempt to update from its base.
    struct UpdateAttemptInput {
        /// Laid over what it had, for the programs that this starts.
        environment: Environment,
    }
}

#[derive(Default)]
pub struct ReviewMutations;

#[Object]
impl ReviewMutations {
    /// Runs the checks on what the worktree holds now. A review follows, unless that tree has one.
    async fn check_attempt(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The attempt.")] input: CheckAttemptInput,
    ) -> Result<AttemptPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        AttemptPayload::of(
            app,
            run_checks(&app.core, &caller, &input.attempt_id).await?,
        )
        .await
    }

    /// Starts the review of what the worktree holds now, or retries it with the reviewers who have not passed it.
    /// Naming reviewers gives a Reviewer Gate to an attempt that had none.
    async fn review_attempt(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The attempt.")] input: ReviewAttemptInput,
    ) -> Result<AttemptPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let asked = gate_input(input.reviewers, input.criteria);
        AttemptPayload::of(
            app,
            review_attempt(
                &app.core,
                &caller,
                &input.attempt_id,
                asked,
                &input.environment,
            )
            .await?,
        )
        .await
    }

    /// Lets the present tree through the Reviewer Gate. Its checks must still pass. It does nothing after a pass.
    async fn override_review(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The attempt and the reason.")] input: OverrideReviewInput,
    ) -> Result<AttemptPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        AttemptPayload::of(
            app,
            override_review(&app.core, &caller, &input.attempt_id, &input.reason).await?,
        )
        .await
    }

    /// Gives the agent one turn, with the checks that failed and the reviewers' findings on its present tree.
    async fn send_findings(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The attempt.")] input: SendFindingsInput,
    ) -> Result<TurnPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        TurnPayload::of(
            app,
            send_findings(&app.core, &caller, &input.attempt_id).await?,
        )
        .await
    }

    /// Adds a comment on a line. The agent is not told until `sendComments`.
    async fn add_comment(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The comment.")] input: AddCommentInput,
    ) -> Result<AttemptPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key.clone())?;
        AttemptPayload::of(app, add_comment(&app.core, &caller, input).await?).await
    }

    /// Takes back a comment that has not been sent.
    async fn remove_comment(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The comment.")] input: RemoveCommentInput,
    ) -> Result<AttemptPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        AttemptPayload::of(
            app,
            remove_comment(&app.core, &caller, &input.attempt_id, input.number).await?,
        )
        .await
    }

    /// Gives the agent one turn, with all the comments that wait.
    async fn send_comments(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The attempt.")] input: SendCommentsInput,
    ) -> Result<TurnPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        TurnPayload::of(
            app,
            send_comments(&app.core, &caller, &input.attempt_id, input.note).await?,
        )
        .await
    }

    /// Takes the files and the agent's memory back to the end of a turn. The later turns stay on record, and can be
    /// returned to.
    async fn rewind_attempt(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The attempt and the turn.")] input: RewindAttemptInput,
    ) -> Result<AttemptPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        AttemptPayload::of(
            app,
            rewind(&app.core, &caller, &input.attempt_id, input.turn).await?,
        )
        .await
    }

    /// Launches a new attempt from the files of one turn. Its agent is told what led up to them.
    async fn fork_attempt(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The attempt and the turn.")] input: ForkAttemptInput,
    ) -> Result<LaunchPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key.clone())?;
        LaunchPayload::of(app, fork_attempt(&app.core, &caller, input).await?).await
    }

    /// Merges the tip of the base into an attempt, and gives its agent a turn to resolve any conflicts. One that was
    /// accepted and has not landed is reopened.
    async fn update_attempt(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The attempt.")] input: UpdateAttemptInput,
    ) -> Result<AttemptPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        AttemptPayload::of(
            app,
            update_attempt(&app.core, &caller, &input.attempt_id, &input.environment).await?,
        )
        .await
    }
}
