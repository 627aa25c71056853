//! Mutations on memories, patterns and memory's settings.

use async_graphql::{Context, ID, MaybeUndefined, Object};
use chrono::NaiveTime;
use flightdeck_adapters::host::Environment;
use flightdeck_domain::memory::Category as PatternCategory;
use flightdeck_domain::{MemoryId, PatternId, Problem, memory};
use flightdeck_kernel::log::Done;
use flightdeck_memory::{
    ChangePatternInput, RememberInput, SettingsChange, add_pattern, change_pattern,
    configure_memory, forget, hurry_curator, leave_feedback, read_curator, remember,
};
use flightdeck_schema::memory::{Memory, MemorySettings, Pattern};
use flightdeck_schema::scalar::Position;
use flightdeck_schema::{Result, app};

use crate::{caller, input, payload};

input! {
    /// A remark on Flightdeck's own tools.
    struct LeaveFeedbackInput {
        /// The tool that it is about.
        tool: Option<String>,
        /// 1 to 4,000 characters.
        text: String,
    }
}

input! {
    /// A memory to forget.
    struct ForgetMemoryInput {
        /// The memory, or its Flight or conversation.
        memory_id: ID,
    }
}

input! {
    /// A pattern of a person's own.
    struct AddPatternInput {
        /// A project's id, or a folder in it. With none it is global.
        project: Option<String>,
        /// 1 to 800 characters, with no credential. A brief quotes the first 260.
        text: String,
        /// The default is `CONVENTION` in a project, and else `OTHER`.
        category: Option<PatternCategory>,
        /// Whether it comes first in every brief.
        pinned: Option<bool>,
    }
}

input! {
    /// A change to memory's settings. A field that is left out is kept.
    struct ConfigureMemoryInput {
        /// The curator, as a launch names an agent. It spends money by itself, on what ends from now on. Null is none.
        agent: MaybeUndefined<String>,
        /// Whether agents get a brief.
        inject: Option<bool>,
        /// The most characters in a brief: 400 to 4,000.
        budget: Option<u32>,
        /// How many new summaries in a project make the curator distil them: 1 to 20.
        distil_after: Option<u32>,
        /// When global memory is organised each day, as `HH:MM` in UTC.
        organise_at: Option<String>,
        /// With an `agent`, the variables that it gets over the server's. They are never logged.
        #[graphql(secret)]
        environment: Environment,
    }
}

input! {
    /// A request for the curator not to wait.
    struct StudyMemoryInput {}
}

payload! {
    /// A memory after a change.
    struct MemoryPayload {
        /// The memory.
        memory: Memory,
    }
}

payload! {
    /// A pattern after a change.
    struct PatternPayload {
        /// The pattern.
        pattern: Pattern,
    }
}

payload! {
    /// Memory's settings after a change.
    struct MemorySettingsPayload {
        /// The settings.
        settings: MemorySettings,
    }
}

impl MemoryPayload {
    async fn of(context: &Context<'_>, Done { reply, position }: Done<MemoryId>) -> Result<Self> {
        Ok(Self {
            memory: Memory(app(context).log().row::<memory::Memory>(&reply).await?),
            position: Position(position),
        })
    }
}

impl PatternPayload {
    async fn of(context: &Context<'_>, Done { reply, position }: Done<PatternId>) -> Result<Self> {
        Ok(Self {
            pattern: Pattern(app(context).log().row::<memory::Pattern>(&reply).await?),
            position: Position(position),
        })
    }
}

impl MemorySettingsPayload {
    async fn of(context: &Context<'_>, done: Done<()>) -> Result<Self> {
        Ok(Self {
            settings: MemorySettings(read_curator(app(context).log()).await?),
            position: Position(done.position),
        })
    }
}

fn time_of_day(typed: String) -> flightdeck_kernel::Result<NaiveTime> {
    let refuse = |_| {
        Problem::invalid(
            "the time to organise at is no time of day",
            "write it as `03:00`, in UTC.",
        )
    };
    NaiveTime::parse_from_str(typed.trim(), "%H:%M").map_err(refuse)
}

#[derive(Default)]
pub struct MemoryMutations;

#[Object]
impl MemoryMutations {
    /// Keeps a manual note, which can be searched for and is never put in a brief. An agent may do this.
    async fn remember(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The note.")] input: RememberInput,
    ) -> Result<MemoryPayload> {
        MemoryPayload::of(
            context,
            remember(
                &app(context).core,
                &caller(context, input.idempotency_key.clone())?,
                input,
            )
            .await?,
        )
        .await
    }

    /// Keeps a remark on Flightdeck's own tools, as a memory on this server. An agent may do this.
    async fn leave_feedback(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The remark.")] input: LeaveFeedbackInput,
    ) -> Result<MemoryPayload> {
        let caller = caller(context, input.idempotency_key)?;
        MemoryPayload::of(
            context,
            leave_feedback(&app(context).core, &caller, input.tool, input.text).await?,
        )
        .await
    }

    /// Takes a memory out of lists, searches and briefs, for good. The log still has it: `redact` takes a text out of that.
    async fn forget_memory(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The memory.")] input: ForgetMemoryInput,
    ) -> Result<MemoryPayload> {
        let caller = caller(context, input.idempotency_key)?;
        MemoryPayload::of(
            context,
            forget(&app(context).core, &caller, &input.memory_id).await?,
        )
        .await
    }

    /// Adds a pattern. One that repeats another of its scope is merged into that, which takes its words.
    async fn add_pattern(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The pattern.")] input: AddPatternInput,
    ) -> Result<PatternPayload> {
        let caller = caller(context, input.idempotency_key)?;
        let category = input.category;
        let add = add_pattern(
            &app(context).core,
            &caller,
            input.project,
            (input.text, category),
            input.pinned == Some(true),
        );
        PatternPayload::of(context, add.await?).await
    }

    /// Edits, pins, retires or restores a pattern.
    async fn change_pattern(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The change.")] input: ChangePatternInput,
    ) -> Result<PatternPayload> {
        let caller = caller(context, input.idempotency_key.clone())?;
        PatternPayload::of(
            context,
            change_pattern(&app(context).core, &caller, input).await?,
        )
        .await
    }

    /// Changes memory's settings. It takes the `admin` scope.
    async fn configure_memory(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The change.")] input: ConfigureMemoryInput,
    ) -> Result<MemorySettingsPayload> {
        let caller = caller(context, input.idempotency_key)?;
        let change = SettingsChange {
            agent: input.agent.into(),
            inject: input.inject,
            budget: input.budget,
            distil_after: input.distil_after,
            organise_at: input.organise_at.map(time_of_day).transpose()?,
            environment: input.environment,
        };
        MemorySettingsPayload::of(
            context,
            configure_memory(&app(context).core, &caller, change).await?,
        )
        .await
    }

    /// Has the curator try again, distil what it has summed up, and organise global memory, now. Follow `hasWork`.
    async fn study_memory(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The request.")] input: StudyMemoryInput,
    ) -> Result<MemorySettingsPayload> {
        MemorySettingsPayload::of(
            context,
            hurry_curator(app(context).log(), &caller(context, input.idempotency_key)?).await?,
        )
        .await
    }
}
