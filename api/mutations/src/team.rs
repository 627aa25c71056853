//! Mutations on a team as a whole.

use async_graphql::{Context, ID, InputObject, Object};
use flightdeck_adapters::host::Environment;
use flightdeck_domain::conversation::Effort;
use flightdeck_domain::team::Template as RoleTemplate;
use flightdeck_schema::scalar::Position;
use flightdeck_schema::team::Team;
use flightdeck_schema::{Result, actor, app};
use flightdeck_team::{ProposedRole, propose_team, set_repository, settle_proposal, team_of};

use crate::call::MessagePosted;
use crate::role::RolesPayload;
use crate::{caller, input, payload};

/// One role of a proposal.
#[derive(InputObject)]
struct ProposedRoleInput {
    /// Its name.
    name: String,
    /// `NAME`, `NAME:MODEL` or `cmd:SHELL LINE`.
    agent: String,
    /// Its reasoning effort.
    effort: Option<Effort>,
    /// What it starts from.
    template: Option<RoleTemplate>,
    /// What it is for.
    responsibility: Option<String>,
}

input! {
    /// Roles that a manager wants added.
    struct ProposeTeamInput {
        /// 1 to 12.
        roles: Vec<ProposedRoleInput>,
        /// Why, for the user.
        reason: String,
    }
}

input! {
    /// A person's answer to a proposal.
    struct SettleProposalInput {
        /// The project's id, or a folder in it.
        project: String,
        /// That of the proposal which was read. If another has taken its place, this is refused.
        message_id: ID,
        /// Whether its roles are added.
        confirm: bool,
        /// Laid over the manager's, for those roles. They are never logged.
        #[graphql(secret)]
        environment: Environment,
    }
}

input! {
    /// A further repository of a project.
    struct SetRepositoryInput {
        /// The project's id, or a folder in it.
        project: String,
        /// What roles call it.
        name: String,
        /// A folder in it. Null takes the name away.
        path: Option<String>,
    }
}

payload! {
    /// A team after a change.
    struct TeamPayload {
        /// The team.
        team: Team,
    }
}

#[derive(Default)]
pub struct TeamMutations;

#[Object]
impl TeamMutations {
    /// For a manager's own token: asks the user to add these roles.
    async fn propose_team(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The proposal.")] input: ProposeTeamInput,
    ) -> Result<MessagePosted> {
        let roles = input.roles.into_iter().map(|it| ProposedRole {
            name: it.name,
            agent: it.agent,
            effort: it.effort,
            template: it.template,
            responsibility: it.responsibility,
        });
        let done = propose_team(
            &app(context).core,
            &caller(context, input.idempotency_key)?,
            roles.collect(),
            input.reason,
        )
        .await?;
        MessagePosted::of(context, &done.reply, done.position, Vec::new()).await
    }

    /// Adds all the roles that the manager has proposed, or none.
    async fn settle_proposal(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The answer.")] input: SettleProposalInput,
    ) -> Result<RolesPayload> {
        let caller = caller(context, input.idempotency_key)?;
        let environment = input.environment;
        let done = settle_proposal(
            &app(context).core,
            &caller,
            (&input.project, &input.message_id),
            input.confirm,
            &environment,
        )
        .await?;
        RolesPayload::of(context, done).await
    }

    /// Gives a project a further repository that its roles can work in, or takes one away.
    async fn set_repository(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The repository.")] input: SetRepositoryInput,
    ) -> Result<TeamPayload> {
        let caller = caller(context, input.idempotency_key)?;
        let done = set_repository(
            &app(context).core,
            &caller,
            &input.project,
            input.name,
            input.path.as_deref(),
        )
        .await?;
        let team = Team(
            team_of(
                &app(context).core,
                actor(context)?,
                Some(done.reply.as_str()),
            )
            .await?,
        );
        Ok(TeamPayload {
            team,
            position: Position(done.position),
        })
    }
}
