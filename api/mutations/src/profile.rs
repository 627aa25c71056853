//! Mutations on profiles.

use async_graphql::{Context, MaybeUndefined, Object};
use flightdeck_core::profile::{ProfileChange, delete_profile, find_profile, set_profile};
use flightdeck_domain::conversation::{Permissions, Tool as AgentTool};
use flightdeck_kernel::log::Done;
use flightdeck_schema::profile::Profile;
use flightdeck_schema::scalar::Position;
use flightdeck_schema::{Result, app};

use crate::{caller, input, payload};

input! {
    /// A profile to make or change. A field that is left out is kept.
    struct SetProfileInput {
        /// Up to 40 letters, digits, `-` and `_`.
        name: String,
        /// A profile to copy first. Without it, a new one starts as the default does.
        from: Option<String>,
        /// What it is for, in up to 200 characters.
        description: Option<String>,
        /// Added to the agent's system prompt. Null is none.
        instructions: MaybeUndefined<String>,
        /// The tools that the agent may use. Null is all of them.
        tools: MaybeUndefined<Vec<AgentTool>>,
        /// When the agent must ask, unless the launch says otherwise.
        permissions: Option<Permissions>,
        /// A model that beats the one that a launch chooses. Null leaves it to the launch.
        model: MaybeUndefined<String>,
        /// Whether its agents get a brief from the project's memory.
        memory: Option<bool>,
    }
}

input! {
    /// A profile to delete.
    struct DeleteProfileInput {
        /// Its name.
        name: String,
    }
}

payload! {
    /// A profile after a change.
    struct ProfilePayload {
        /// The profile. Null once it is deleted.
        profile: Option<Profile>,
    }
}

impl ProfilePayload {
    async fn of(context: &Context<'_>, Done { reply, position }: Done<String>) -> Result<Self> {
        Ok(Self {
            profile: find_profile(app(context).log(), &reply).await?.map(Profile),
            position: Position(position),
        })
    }
}

#[derive(Default)]
pub struct ProfileMutations;

#[Object]
impl ProfileMutations {
    /// Makes or changes a profile, for the conversations that start from now on. A built-in one can only be cloned.
    async fn set_profile(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The name and the settings.")] input: SetProfileInput,
    ) -> Result<ProfilePayload> {
        let change = ProfileChange {
            name: input.name,
            from: input.from,
            description: input.description,
            permissions: input.permissions,
            instructions: input.instructions.into(),
            tools: input
                .tools
                .map_value(|tools| tools.into_iter().collect())
                .into(),
            model: input.model.into(),
            memory: input.memory,
        };
        let done = set_profile(
            &app(context).core,
            &caller(context, input.idempotency_key)?,
            change,
        )
        .await?;
        ProfilePayload::of(context, done).await
    }

    /// Deletes a profile. The conversations that started with it keep its settings.
    async fn delete_profile(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The profile.")] input: DeleteProfileInput,
    ) -> Result<ProfilePayload> {
        let done = delete_profile(
            app(context).log(),
            &caller(context, input.idempotency_key)?,
            &input.name,
        )
        .await?;
        ProfilePayload::of(context, done).await
    }
}
