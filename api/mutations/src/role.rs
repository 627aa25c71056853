//! Mutations on roles, peers, proposals and a project's repositories.

use async_graphql::{Context, ID, MaybeUndefined, Object};
use flightdeck_adapters::host::Environment;
use flightdeck_domain::RoleId;
use flightdeck_domain::conversation::{Effort, Permissions};
use flightdeck_domain::team::Template as RoleTemplate;
use flightdeck_kernel::log::Done;
use flightdeck_schema::scalar::Position;
use flightdeck_schema::team::Role;
use flightdeck_schema::{Result, app};
use flightdeck_team::{
    NewPeer, RoleChange, add_role, change_role, enable_role, interrupt_role, remove_role,
    reorder_queue, reset_role, start_peer, stop_peers,
};

use crate::call::CallsPayload;
use crate::{caller, input, payload};

/// Declares an input that has a role's settings.
macro_rules! with_settings {
    ($($(#[$doc:meta])* struct $name:ident { $($fields:tt)* })*) => {$(
        input! {
            $(#[$doc])*
            struct $name {
                /// The project's id, or a folder in it.
                project: String,
                $($fields)*
                /// A host's name or id, or `any` for the one that has most room now. The default, `local`, is the project's.
                host: Option<String>,
                /// Null leaves it to the agent.
                effort: MaybeUndefined<Effort>,
                /// Null is its template's, or else the default.
                profile: MaybeUndefined<String>,
                /// Null leaves them to the profile.
                permissions: MaybeUndefined<Permissions>,
                /// What it starts from.
                template: MaybeUndefined<RoleTemplate>,
                /// What the others are told that it is for, in up to 500 characters. Null is its template's.
                responsibility: MaybeUndefined<String>,
                /// Added to its system prompt.
                instructions: MaybeUndefined<String>,
                /// The name of one of the project's further repositories. Null is the project's own.
                repository: MaybeUndefined<String>,
                /// What its worktree starts from. Null is the branch that is checked out.
                base_branch: MaybeUndefined<String>,
                /// Whether it works in the repository's own checkout, where nothing is saved in snapshots.
                shared: Option<bool>,
                /// Laid over what it had, for its agent and its commands. They are never logged.
                #[graphql(secret)]
                environment: Environment,
            }
        }

        impl $name {
            fn take_settings(&mut self) -> RoleChange {
                use std::mem::take;
                RoleChange {
                    agent: self.agent.clone().into(),
                    host: self.host.take(),
                    effort: self.effort.map_value(Into::into).into(),
                    profile: take(&mut self.profile).into(),
                    permissions: self.permissions.map_value(Into::into).into(),
                    template: self.template.map_value(Into::into).into(),
                    responsibility: take(&mut self.responsibility).into(),
                    instructions: take(&mut self.instructions).into(),
                    repository: take(&mut self.repository).into(),
                    base_branch: take(&mut self.base_branch).into(),
                    shared: self.shared,
                    environment: std::mem::take(&mut self.environment),
                }
            }
        }
    )*};
}

with_settings! {
    /// A new member of a project's team.
    struct AddRoleInput {
        /// 1 to 32 letters and digits, with `_` or `-` between them.
        name: String,
        /// `NAME`, `NAME:MODEL` or `cmd:SHELL LINE`.
        agent: String,
    }

    /// A change to a role. A field that is left out is kept.
    struct ChangeRoleInput {
        /// The role.
        name: String,
        /// `NAME`, `NAME:MODEL` or `cmd:SHELL LINE`.
        agent: Option<String>,
    }

    /// A peer to start.
    struct StartPeerInput {
        /// Its first call, in up to 12,000 characters.
        prompt: String,
        /// `NAME`, `NAME:MODEL` or `cmd:SHELL LINE`.
        agent: String,
        /// The default is one after what the prompt asks for, such as `reviewer` or `fixer-2`.
        name: Option<String>,
        /// Whether it is stopped once it has answered.
        one_off: Option<bool>,
        /// As for `callRoles`.
        wait_seconds: Option<u32>,
    }
}

/// Declares inputs that each name a role.
macro_rules! on_a_role {
    ($($(#[$doc:meta])* struct $name:ident { $($fields:tt)* })*) => {$(
        input! {
            $(#[$doc])*
            struct $name {
                /// The project's id, or a folder in it.
                project: String,
                /// The role.
                name: String,
                $($fields)*
            }
        }
    )*};
}

on_a_role! {
    /// A role to enable or disable.
    struct EnableRoleInput {
        /// Whether it takes calls.
        enabled: bool,
    }
    /// A role whose files are to start afresh.
    struct ResetRoleInput {}
    /// A role whose turn is to end.
    struct InterruptRoleInput {}
    /// A new order for a role's queue.
    struct ReorderQueueInput {
        /// The calls that go to the front, in this order.
        first: Vec<ID>,
    }
    /// A role to remove.
    struct RemoveRoleInput {
        /// Whether its open calls are cancelled. Otherwise one refuses the removal.
        cancel: Option<bool>,
    }
}

input! {
    /// Peers to stop.
    struct StopPeersInput {
        /// The project's id, or a folder in it.
        project: String,
        /// Their names.
        names: Option<Vec<String>>,
        /// Whether it is every peer of the project, in place of `names`.
        all: Option<bool>,
    }
}

payload! {
    /// A role after a change.
    struct RolePayload {
        /// The role.
        role: Role,
        /// What the caller should know, as for a launch.
        warnings: Vec<String>,
    }
}

payload! {
    /// Roles after a change.
    struct RolesPayload {
        /// The roles.
        roles: Vec<Role>,
    }
}

impl RolePayload {
    async fn of(
        context: &Context<'_>,
        (done, warnings): (Done<RoleId>, Vec<String>),
    ) -> Result<Self> {
        Ok(Self {
            role: Role::of(context, &done.reply).await?,
            warnings,
            position: Position(done.position),
        })
    }
}

impl RolesPayload {
    pub(crate) async fn of(context: &Context<'_>, done: Done<Vec<RoleId>>) -> Result<Self> {
        let roles =
            futures::future::try_join_all(done.reply.iter().map(|id| Role::of(context, id)))
                .await?;
        Ok(Self {
            roles,
            position: Position(done.position),
        })
    }
}

#[derive(Default)]
pub struct RoleMutations;

#[Object]
impl RoleMutations {
    /// Adds a role to a project's team. Nothing runs until it is called.
    async fn add_role(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The role.")] mut input: AddRoleInput,
    ) -> Result<RolePayload> {
        let settings = input.take_settings();
        let caller = caller(context, input.idempotency_key)?;
        RolePayload::of(
            context,
            add_role(
                &app(context).core,
                &caller,
                &input.project,
                &input.name,
                settings,
            )
            .await?,
        )
        .await
    }

    /// Changes a role, for the calls in its queue too. A running turn keeps its settings.
    async fn change_role(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The change.")] mut input: ChangeRoleInput,
    ) -> Result<RolePayload> {
        let settings = input.take_settings();
        let caller = caller(context, input.idempotency_key)?;
        RolePayload::of(
            context,
            change_role(
                &app(context).team,
                &caller,
                (&input.project, &input.name),
                settings,
            )
            .await?,
        )
        .await
    }

    /// A disabled role refuses new calls, finishes its turn, and keeps its queue.
    async fn enable_role(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The role.")] input: EnableRoleInput,
    ) -> Result<RolePayload> {
        let caller = caller(context, input.idempotency_key)?;
        let done = enable_role(
            &app(context).core,
            &caller,
            (&input.project, &input.name),
            input.enabled,
        )
        .await?;
        RolePayload::of(context, (done, Vec::new())).await
    }

    /// Has a role's next call start from the tip of its base. Its work stays in a delivery, and its conversation goes on.
    async fn reset_role(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The role.")] input: ResetRoleInput,
    ) -> Result<RolePayload> {
        let caller = caller(context, input.idempotency_key)?;
        RolePayload::of(
            context,
            (
                reset_role(&app(context).core, &caller, (&input.project, &input.name)).await?,
                Vec::new(),
            ),
        )
        .await
    }

    /// Cancels the call that a role is working on. It goes on with its queue.
    async fn interrupt_role(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The role.")] input: InterruptRoleInput,
    ) -> Result<RolePayload> {
        let caller = caller(context, input.idempotency_key)?;
        RolePayload::of(
            context,
            (
                interrupt_role(&app(context).core, &caller, (&input.project, &input.name)).await?,
                Vec::new(),
            ),
        )
        .await
    }

    /// Moves calls to the front of a role's queue.
    async fn reorder_queue(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The order.")] input: ReorderQueueInput,
    ) -> Result<RolePayload> {
        let caller = caller(context, input.idempotency_key)?;
        let first = Vec::from_iter(input.first.into_iter().map(|id| id.0));
        let done = reorder_queue(
            &app(context).core,
            &caller,
            (&input.project, &input.name),
            &first,
        )
        .await?;
        RolePayload::of(context, (done, Vec::new())).await
    }

    /// Takes a role and its reminders off the team. Its work stays in a delivery, and its worktree is removed.
    async fn remove_role(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The role.")] input: RemoveRoleInput,
    ) -> Result<RolePayload> {
        let caller = caller(context, input.idempotency_key)?;
        let done = remove_role(
            &app(context).core,
            &caller,
            (&input.project, &input.name),
            input.cancel == Some(true),
        )
        .await?;
        RolePayload::of(context, (done, Vec::new())).await
    }

    /// Adds a peer, and calls it with its prompt. `takeUpdates` tells of the outcome.
    async fn start_peer(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The peer.")] mut input: StartPeerInput,
    ) -> Result<CallsPayload> {
        let settings = input.take_settings();
        let caller = caller(context, input.idempotency_key)?;
        let is_one_off = input.one_off == Some(true);
        let new = NewPeer {
            project: input.project,
            prompt: input.prompt,
            name: input.name,
            is_one_off,
            settings,
        };
        let (done, warnings) = start_peer(&app(context).core, &caller, new).await?;
        CallsPayload::of(
            context,
            (vec![done.reply], done.position),
            warnings,
            input.wait_seconds,
        )
        .await
    }

    /// Cancels the calls of peers, and removes them. The work of each stays in a delivery.
    async fn stop_peers(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The peers.")] input: StopPeersInput,
    ) -> Result<RolesPayload> {
        let caller = crate::writer(context, input.idempotency_key)?;
        if input.names.is_some() == (input.all == Some(true)) {
            return Err(flightdeck_domain::Problem::invalid(
                "it is not clear which peers are to stop",
                "give their names, or `all`.",
            )
            .into());
        }
        RolesPayload::of(
            context,
            stop_peers(&app(context).core, &caller, &input.project, input.names).await?,
        )
        .await
    }
}
