//! Mutations on one attempt.

use async_graphql::{Context, Object};
use flightdeck_adapters::host::Environment;
use flightdeck_app::App;
use flightdeck_core::attempt::{
    AcceptAttemptInput, QueuedTurn, accept_attempt, attempt_rows, cancel_attempt, land_attempt,
    reject_attempt, remove_worktree, restore, resume_attempt, send_message, snapshot,
};
use flightdeck_core::worktree::LandingInput;
use flightdeck_domain::AttemptId;
use flightdeck_kernel::log::Done;
use flightdeck_schema::attempt::Attempt;
use flightdeck_schema::scalar::{Position, int};
use flightdeck_schema::{Result, app};

use crate::{caller, inputs_on, payload};

inputs_on! {
    attempt_id: "The attempt.";

    /// A follow-up.
    struct SendMessageInput {
        /// What the agent is told, in up to 1 MiB.
        text: String,
    }

    /// An attempt to take up again.
    struct ResumeAttemptInput {
        /// What the agent is told. Without it, a turn that did not end well is asked again, and one that did goes
        /// back to review.
        text: Option<String>,
        /// Laid over what the attempt had, as for a corrected key.
        environment: Environment,
    }

    /// An attempt to reject.
    struct RejectAttemptInput {
        /// Why, for the record.
        reason: Option<String>,
    }

    /// An attempt to cancel.
    struct CancelAttemptInput {}

    /// An attempt to land.
    struct LandAttemptInput {
        /// The commit message. The default is the Flight's title. A `Flightdeck-Attempt` trailer is added.
        message: Option<String>,
        /// Whether to close the Flight's other open attempts, once this one has landed.
        reject_others: Option<bool>,
        /// Why it is to land even if checks fail on the tree that would land, in 3 to 2,000 characters.
        override_reason: Option<String>,
        /// Laid over the server's own, for the setup commands, the commit hooks and signing.
        environment: Environment,
    }

    /// An attempt to save.
    struct SnapshotAttemptInput {}

    /// An attempt to restore.
    struct RestoreAttemptInput {
        /// An absolute path on the attempt's host, where there is nothing yet, or an empty folder.
        path: String,
    }

    /// An attempt whose worktree was kept.
    struct RemoveWorktreeInput {}
}

payload! {
    /// An attempt after a change.
    struct AttemptPayload {
        /// The attempt.
        attempt: Attempt,
    }
}

payload! {
    /// An attempt that may have been given a turn.
    struct TurnPayload {
        /// The attempt.
        attempt: Attempt,
        /// The turn's number, to compare with `Attempt.lastEndedTurn`. Null when no turn was needed.
        turn: Option<i32>,
    }
}

impl AttemptPayload {
    pub(crate) async fn of(app: &App, done: Done<AttemptId>) -> Result<Self> {
        Ok(Self {
            attempt: attempt_rows(app.log(), done.reply.as_str()).await?.into(),
            position: Position(done.position),
        })
    }
}

impl TurnPayload {
    pub(crate) async fn of(
        app: &App,
        Done {
            reply: (attempt, turn),
            position,
        }: Done<QueuedTurn>,
    ) -> Result<Self> {
        let attempt = attempt_rows(app.log(), attempt.as_str()).await?.into();
        Ok(Self {
            attempt,
            turn: turn.map(int),
            position: Position(position),
        })
    }
}

#[derive(Default)]
pub struct AttemptMutations;

#[Object]
impl AttemptMutations {
    /// Gives a live attempt, or one in review, another turn. While one runs, the message waits and becomes the next.
    async fn send_message(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The attempt and the text.")] input: SendMessageInput,
    ) -> Result<TurnPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        TurnPayload::of(
            app,
            send_message(&app.core, &caller, &input.attempt_id, input.text).await?,
        )
        .await
    }

    /// Takes up an attempt that was interrupted, failed, was rejected, or was accepted and has not landed. Its
    /// worktree is made again from its snapshot if need be.
    async fn resume_attempt(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The attempt.")] input: ResumeAttemptInput,
    ) -> Result<TurnPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        TurnPayload::of(
            app,
            resume_attempt(
                &app.core,
                &caller,
                &input.attempt_id,
                input.text,
                &input.environment,
            )
            .await?,
        )
        .await
    }

    /// Accepts what the worktree of an attempt in review holds now, uncommitted work included, and has it removed.
    /// That tree must have passed its checks and its review, or else the answer is `UNPROVEN`. A task is then integrated.
    async fn accept_attempt(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The attempt.")] input: AcceptAttemptInput,
    ) -> Result<AttemptPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key.clone())?;
        AttemptPayload::of(app, accept_attempt(&app.core, &caller, input).await?).await
    }

    /// Turns down an attempt that is not live, and has its worktree saved and removed.
    async fn reject_attempt(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The attempt.")] input: RejectAttemptInput,
    ) -> Result<AttemptPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        AttemptPayload::of(
            app,
            reject_attempt(&app.core, &caller, &input.attempt_id, input.reason).await?,
        )
        .await
    }

    /// Calls off an open attempt: its processes are ended, and its worktree is saved and removed. For one that is
    /// being landed, it calls the landing off, and the attempt stays accepted.
    async fn cancel_attempt(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The attempt.")] input: CancelAttemptInput,
    ) -> Result<AttemptPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        AttemptPayload::of(
            app,
            cancel_attempt(&app.core, &caller, &input.attempt_id).await?,
        )
        .await
    }

    /// Asks for an accepted result to become one commit on its base. `Attempt.landing` tells how that went, also
    /// when the base refuses it.
    async fn land_attempt(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The attempt.")] input: LandAttemptInput,
    ) -> Result<AttemptPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let reject_others = input.reject_others.unwrap_or_default();
        let asked = LandingInput {
            message: input.message,
            reject_others,
            override_reason: input.override_reason,
            environment: input.environment,
        };
        AttemptPayload::of(
            app,
            land_attempt(&app.core, &caller, &input.attempt_id, asked).await?,
        )
        .await
    }

    /// Saves an attempt's worktree now, so that its diff shows edits by hand and work under way. It does nothing
    /// when there is no worktree, or nothing has changed.
    async fn snapshot_attempt(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The attempt.")] input: SnapshotAttemptInput,
    ) -> Result<AttemptPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let Done { position, .. } = snapshot(&app.core, &caller, &input.attempt_id).await?;
        Ok(AttemptPayload {
            attempt: attempt_rows(app.log(), &input.attempt_id).await?.into(),
            position: Position(position),
        })
    }

    /// Writes an attempt's latest snapshot to a new folder, even after its Flight was deleted. The files are there
    /// when it returns.
    async fn restore_attempt(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The attempt and the folder.")] input: RestoreAttemptInput,
    ) -> Result<AttemptPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        let Done { position, .. } =
            restore(&app.core, &caller, &input.attempt_id, input.path).await?;
        Ok(AttemptPayload {
            attempt: attempt_rows(app.log(), &input.attempt_id).await?.into(),
            position: Position(position),
        })
    }

    /// Tries again to save and remove a closed attempt's worktree, which was kept because it could not be saved.
    async fn remove_worktree(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The attempt.")] input: RemoveWorktreeInput,
    ) -> Result<AttemptPayload> {
        let app = app(context);
        let caller = caller(context, input.idempotency_key)?;
        AttemptPayload::of(
            app,
            remove_worktree(&app.core, &caller, &input.attempt_id).await?,
        )
        .await
    }
}
