//! Roles, and a manager's proposal of further ones.

use async_graphql::{Context, ID, Object, SimpleObject};
use flightdeck_core::agent::quota_of;
use flightdeck_core::text::whole_text;
use flightdeck_domain::agent::AgentSpec;
use flightdeck_domain::conversation::{Effort, Permissions};
use flightdeck_domain::project::Project;
use flightdeck_domain::team::{RoleKind, Template as RoleTemplate};
use flightdeck_domain::{RoleId, team};
use flightdeck_projections::Shared;
use flightdeck_team::{Availability, availability, conversation_of_role};

use super::Call;
use crate::agent::Quota;
use crate::conversation::Conversation;
use crate::scalar::{Time, Usd};
use crate::text::{Problem, plain};
use crate::{Result, actor, app, require_sight};

pub struct Role(pub Shared<team::Role>);

impl Role {
    pub async fn of(context: &Context<'_>, id: &RoleId) -> Result<Self> {
        Ok(Self(app(context).log().row::<team::Role>(id).await?))
    }
}

/// A named agent of a project, with one conversation that goes on and a queue of calls.
#[Object]
impl Role {
    /// The full id.
    async fn id(&self) -> ID {
        self.0.id()
    }

    /// What follows the `@` of a mention.
    async fn name(&self) -> &str {
        &self.0.name
    }

    /// How it came to be.
    async fn kind(&self) -> RoleKind {
        self.0.kind
    }

    /// Its project.
    async fn project_id(&self) -> ID {
        (&self.0.project).into()
    }

    /// As a launch names one, with any model.
    async fn agent(&self) -> &str {
        self.0.settings.agent.inline()
    }

    /// Where it runs.
    async fn host_id(&self) -> ID {
        (&self.0.settings.host).into()
    }

    /// Null leaves it to the agent.
    async fn effort(&self) -> Option<Effort> {
        self.0.settings.effort
    }

    /// Null is its template's, or else the default.
    async fn profile(&self) -> Option<&str> {
        self.0.settings.profile.as_deref()
    }

    /// Null leaves them to the profile.
    async fn permissions(&self) -> Option<Permissions> {
        self.0.settings.permissions
    }

    /// What it starts from.
    async fn template(&self) -> Option<RoleTemplate> {
        self.0.settings.template
    }

    /// What the others are told that it is for: its own, or else its template's.
    async fn responsibility(&self) -> &str {
        self.0.settings.responsibility()
    }

    /// Its own, which go after its template's and its profile's.
    async fn instructions(&self, context: &Context<'_>) -> Result<Option<String>> {
        let Some(text) = &self.0.settings.instructions else {
            return Ok(None);
        };
        Ok(Some(whole_text(&app(context).core.texts, text).await?))
    }

    /// The name of the repository that it works in. Null is the project's own.
    async fn repository(&self, context: &Context<'_>) -> Result<Option<String>> {
        let project = app(context).log().row::<Project>(&self.0.project).await?;
        Ok(project
            .repositories
            .iter()
            .find(|(_, id)| **id == self.0.settings.repository)
            .map(|(name, _)| name.clone()))
    }

    /// What its worktree starts from. Null is the branch that is checked out.
    async fn base_branch(&self) -> Option<&str> {
        self.0.settings.base_branch.as_deref()
    }

    /// Whether it works in the repository's own checkout, in place of a worktree.
    async fn shared(&self) -> bool {
        self.0.settings.shared
    }

    /// Whether it takes calls.
    async fn enabled(&self) -> bool {
        self.0.enabled
    }

    /// Whether it has left the team, or been stopped.
    async fn removed(&self) -> bool {
        self.0.removed
    }

    /// Whether it has no turn, queue or removal outstanding.
    async fn settled(&self) -> bool {
        !self.0.has_work()
    }

    /// Whether it can take a call now. Unless the token only reads, this may ask its agent whether it is signed in.
    async fn availability(&self, context: &Context<'_>) -> Result<RoleAvailability> {
        let (state, problem) = availability(&app(context).team, actor(context)?, &self.0).await?;
        Ok(RoleAvailability {
            state,
            problem: problem.map(Into::into),
        })
    }

    /// The last that any conversation with its agent reported.
    async fn quota(&self, context: &Context<'_>) -> Result<Option<Quota>> {
        let Ok(AgentSpec::Named { name, .. }) = AgentSpec::parse(self.0.settings.agent.inline())
        else {
            return Ok(None);
        };
        Ok(quota_of(app(context).log(), &name, &self.0.settings.host)
            .await?
            .map(Into::into))
    }

    /// The call whose turn it is taking.
    async fn current_call(&self, context: &Context<'_>) -> Result<Option<Call>> {
        Ok(Call::all(
            context,
            &Vec::from_iter(self.0.shift.iter().map(|shift| shift.call.clone())),
        )
        .await?
        .pop())
    }

    /// The calls that wait for a turn, the next first.
    async fn queue(&self, context: &Context<'_>) -> Result<Vec<Call>> {
        Call::all(context, &Vec::from_iter(self.0.queue().cloned())).await
    }

    /// Null until its first turn. Another role's token cannot read it.
    async fn conversation(&self, context: &Context<'_>) -> Result<Option<Conversation>> {
        let Some(rows) = conversation_of_role(app(context).log(), &self.0).await? else {
            return Ok(None);
        };
        require_sight(context, Some(&rows.conversation.id)).map(|()| Some(rows.into()))
    }

    /// Of all its turns. Null when that is unknown.
    async fn cost_usd(&self, context: &Context<'_>) -> Result<Option<Usd>> {
        Ok(conversation_of_role(app(context).log(), &self.0)
            .await?
            .and_then(|rows| rows.conversation.usage().cost)
            .map(Usd))
    }

    /// When it was added.
    async fn created_at(&self) -> Time {
        Time(self.0.created.at)
    }
}

/// Whether a role can take a call.
#[derive(SimpleObject)]
struct RoleAvailability {
    /// How it stands.
    state: Availability,
    /// Why a call to it would be refused.
    problem: Option<Problem>,
}

pub struct TeamProposal(pub team::Proposal);

/// Roles that a manager wants added.
#[Object]
impl TeamProposal {
    /// The message that gives its reasons. `settleProposal` names it.
    async fn message_id(&self) -> ID {
        (&self.0.message).into()
    }

    /// Each gets the manager's permissions and environment, unless its template has a profile.
    async fn roles(&self, context: &Context<'_>) -> Result<Vec<ProposedRole>> {
        let mut roles = Vec::new();
        for draft in &self.0.roles {
            roles.push(ProposedRole {
                name: draft.name.clone(),
                agent: whole_text(&app(context).core.texts, &draft.agent).await?,
                effort: draft.effort,
                template: draft.template,
                responsibility: draft.responsibility.as_ref().map(plain),
            });
        }
        Ok(roles)
    }
}

/// One role of a proposal.
#[derive(SimpleObject)]
struct ProposedRole {
    /// Its name.
    name: String,
    /// As a launch names one. A `cmd:` line is run as it stands, so read it.
    agent: String,
    /// Its reasoning effort.
    effort: Option<Effort>,
    /// What it starts from.
    template: Option<RoleTemplate>,
    /// What it is for.
    responsibility: Option<String>,
}
