//! Mutations on the log itself. Each needs the `ADMIN` scope.

use async_graphql::{Context, Object};
use flightdeck_app::activate;
use flightdeck_audit::{back_up, redact};
use flightdeck_kernel::Caller;
use flightdeck_kernel::log::Done;
use flightdeck_kernel::log::rebuild::rebuild_views;
use flightdeck_projections::Projection;
use flightdeck_schema::scalar::{Position, int};
use flightdeck_schema::{Result, actor, app};

use crate::{caller, input, payload};

input! {
    /// A rebuild. It appends no event, so a repeat simply runs again.
    struct RebuildViewsInput {
        /// The default is all.
        projections: Option<Vec<Projection>>,
        /// Only compares what the log gives with the live views, and leaves those as they are. A dormant or a
        /// read-only server does that too.
        check: Option<bool>,
    }
}

input! {
    /// A secret to scrub.
    struct RedactInput {
        /// At least 8 bytes. It is stored nowhere.
        secret: String,
        /// It is recorded.
        reason: String,
        /// Only counts.
        dry_run: Option<bool>,
    }
}

input! {
    /// A backup. It appends no event.
    struct BackUpInput {
        /// A new or empty folder, by its absolute path on the server's machine.
        path: String,
    }
}

input! {
    /// An activation.
    struct ActivateLogInput {}
}

payload! {
    /// A finished rebuild.
    struct RebuildPayload {
        /// For a check, how many rows differ.
        differing: i32,
        /// The first 20 of them, each as its table and its id.
        examples: Vec<String>,
    }
}

payload! {
    /// Where a secret was found.
    struct RedactPayload {
        /// How many events held it.
        events: i32,
        /// How many of their texts did.
        texts: i32,
        /// How many files of the data folder did.
        files: i32,
        /// The first 100 events that hold it in their hashed part, as in a path. It cannot be scrubbed from there.
        unreachable: Vec<Position>,
    }
}

payload! {
    /// Where the log stood.
    struct LogPayload {
        /// What a backup could not carry.
        warnings: Vec<String>,
    }
}

#[derive(Default)]
pub struct LogMutations;

#[Object]
impl LogMutations {
    /// Makes views again from the log. Reads go on meanwhile, and other mutations wait. It needs the `ADMIN` scope.
    async fn rebuild_views(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Nothing is required.")] input: Option<RebuildViewsInput>,
    ) -> Result<RebuildPayload> {
        let (projections, check, key) = input
            .map(|it| (it.projections, it.check, it.idempotency_key))
            .unwrap_or_default();
        // The use case knows when the log must be one that is acted on.
        let caller = Caller::new(actor(context)?.clone(), key);
        let projections = projections.into_iter().flatten().collect();
        let Done { reply, position } = rebuild_views(
            app(context).log(),
            &caller,
            projections,
            check.unwrap_or_default(),
        )
        .await?;
        Ok(RebuildPayload {
            differing: int(reply.differing),
            examples: reply.examples,
            position: Position(position),
        })
    }

    /// Scrubs a secret from every text of the log, and from the data folder, for good. It needs the `ADMIN` scope.
    async fn redact(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The secret and the reason.")] input: RedactInput,
    ) -> Result<RedactPayload> {
        let caller = caller(context, input.idempotency_key)?;
        let dry_run = input.dry_run.unwrap_or_default();
        let Done { reply, position } = redact(
            &app(context).audit,
            &caller,
            &input.secret,
            &input.reason,
            dry_run,
        )
        .await?;
        let unreachable = reply.unreachable.into_iter().map(Position).collect();
        let position = Position(position);
        Ok(RedactPayload {
            events: int(reply.events),
            texts: int(reply.texts),
            files: int(reply.files),
            unreachable,
            position,
        })
    }

    /// Writes the log, its files, unlanded work and the server's keys to a folder, while work goes on. It needs the `ADMIN` scope.
    async fn back_up(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The folder.")] input: BackUpInput,
    ) -> Result<LogPayload> {
        let (position, warnings) = back_up(
            &app(context).audit,
            &caller(context, input.idempotency_key)?,
            &input.path,
        )
        .await?;
        Ok(LogPayload {
            warnings,
            position: Position(position),
        })
    }

    /// Has an imported or restored log acted on: agents, forges and webhooks among the rest. It needs the `ADMIN` scope.
    async fn activate_log(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Nothing is required.")] input: Option<ActivateLogInput>,
    ) -> Result<LogPayload> {
        let caller = Caller::new(
            actor(context)?.clone(),
            input.and_then(|input| input.idempotency_key),
        );
        Ok(LogPayload {
            warnings: Vec::new(),
            position: Position(activate(&app(context).core, &caller).await?),
        })
    }
}
