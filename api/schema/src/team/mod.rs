//! A project's team. A role's token reads its own project's, and no other role's conversation.

mod call;
mod chat;
mod delivery;
mod reminder;
mod role;
mod task;

use async_graphql::{Context, ID, Object, SimpleObject};
use flightdeck_core::agent::list_models;
use flightdeck_core::issue::issues;
use flightdeck_domain::Position;
use flightdeck_domain::project::Project;
use flightdeck_domain::team::{Template, Template as RoleTemplate};
use flightdeck_projections::issue::IssueFilter;
use flightdeck_projections::team::CallFilter;
use flightdeck_team::{
    call, calls, chat, delivery, reminders, role_row, roles_of, team_deliveries, team_of,
};
use strum::VariantArray;

use self::call::CallConnection;
pub use self::call::{Call, Update};
pub use self::chat::ChatMessage;
use self::chat::ChatMessageConnection;
pub use self::delivery::Delivery;
use self::delivery::DeliveryConnection;
pub use self::reminder::{Reminder, Weekday};
pub use self::role::Role;
use self::role::TeamProposal;
pub use self::task::TaskRecord;
use self::task::TaskRecordConnection;
use crate::page::Page;
use crate::scalar::BigInt;
use crate::{Result, actor, app, reader};

#[derive(Default)]
pub struct TeamQueries;

#[Object]
impl TeamQueries {
    /// A project's roles, chat, calls, deliveries, tasks and reminders.
    async fn team(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Its id, or a folder in it. A role leaves it out.")] project: Option<
            String,
        >,
    ) -> Result<Team> {
        Ok(Team(
            team_of(&app(context).core, actor(context)?, project.as_deref()).await?,
        ))
    }

    /// A call to a role.
    async fn call(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The call.")] id: ID,
    ) -> Result<Option<Call>> {
        Ok(call(app(context).log(), actor(context)?, &id)
            .await?
            .map(Call))
    }

    /// A message of a project's chat.
    async fn chat_message(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The message.")] id: ID,
    ) -> Result<Option<ChatMessage>> {
        ChatMessage::find(context, &id).await
    }

    /// A fixed commit.
    async fn delivery(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: ID,
    ) -> Result<Option<Delivery>> {
        Ok(delivery(app(context).log(), actor(context)?, &id)
            .await?
            .map(Delivery))
    }

    /// What a role can start from.
    async fn role_templates(&self) -> Vec<TemplateInfo> {
        let info = |it: &Template| TemplateInfo {
            template: (*it),
            responsibility: it.responsibility(),
            instructions: it.instructions(),
            profile: it.profile(),
        };
        Template::VARIANTS.iter().map(info).collect()
    }

    /// The models that the price table lists. It is advice: an account may lack one, and any other name is passed on.
    async fn models(
        &self,
        context: &Context<'_>,
        #[graphql(
            desc = "Those of this agent's provider. The default is Anthropic's and OpenAI's."
        )]
        agent: Option<String>,
        #[graphql(desc = "Also those that have no alias.")] all: Option<bool>,
    ) -> Result<Vec<ModelInfo>> {
        let models = list_models(&reader(context)?.core, agent.as_deref())
            .await?
            .into_iter();
        let models = models.filter(|(_, model)| all == Some(true) || !model.aliases.is_empty());
        Ok(Vec::from_iter(models.map(|(provider, it)| ModelInfo {
            provider,
            id: it.id,
            name: it.name,
            aliases: it.aliases,
            context_window: it.context_window.map(BigInt),
        })))
    }
}

/// What a template gives a role.
#[derive(SimpleObject)]
struct TemplateInfo {
    /// Which it is.
    template: RoleTemplate,
    /// What the others are told that the role is for.
    responsibility: &'static str,
    /// What is added to its system prompt.
    instructions: &'static str,
    /// Its profile, unless it names another.
    profile: Option<&'static str>,
}

/// A model of the price table.
#[derive(SimpleObject)]
struct ModelInfo {
    /// Who offers it.
    provider: String,
    /// What goes after the colon in `NAME:MODEL`.
    id: String,
    /// For people.
    name: Option<String>,
    /// Short names that stand for it there. Claude Code reads those itself.
    aliases: Vec<&'static str>,
    /// In tokens.
    context_window: Option<BigInt>,
}

/// A further repository that a project's roles can work in.
#[derive(SimpleObject)]
struct TeamRepository {
    /// What a role's `repository` calls it.
    name: String,
    /// It is a project too.
    project_id: ID,
}

pub struct Team(pub flightdeck_team::Team);

/// The roles of one project, and what goes on between them.
#[Object]
impl Team {
    /// Null for a folder that is no project yet.
    async fn project_id(&self) -> Option<ID> {
        self.0.project.as_ref().map(ID::from)
    }

    /// Its members and its peers, oldest first.
    async fn roles(&self, context: &Context<'_>) -> Result<Vec<Role>> {
        Ok(roles_of(app(context).log(), &self.0)
            .await?
            .into_iter()
            .map(Role)
            .collect())
    }

    /// The latest to have that name, even if it has been removed. An unknown name is an error.
    async fn role(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "In any letter case.")] name: String,
    ) -> Result<Role> {
        Ok(Role(role_row(app(context).log(), &self.0, &name).await?))
    }

    /// The roles that its manager has proposed, until a person confirms or declines them.
    async fn proposal(&self, context: &Context<'_>) -> Result<Option<TeamProposal>> {
        Ok(roles_of(app(context).log(), &self.0)
            .await?
            .iter()
            .find_map(|role| role.proposal.clone())
            .map(TeamProposal))
    }

    /// Those besides its own.
    async fn repositories(&self, context: &Context<'_>) -> Result<Vec<TeamRepository>> {
        let Some(project) = &self.0.project else {
            return Ok(Vec::new());
        };
        let all = app(context)
            .log()
            .row::<Project>(project)
            .await?
            .repositories
            .clone();
        Ok(all
            .into_iter()
            .map(|(name, id)| TeamRepository {
                name,
                project_id: (&id).into(),
            })
            .collect())
    }

    /// Newest first. A role is not shown the others' answers to the message that it is working on.
    async fn chat(
        &self,
        context: &Context<'_>,
        #[graphql(
            desc = "Words that must each be in its text, its author's name or an attachment's."
        )]
        search: Option<String>,
        #[graphql(desc = "How many to give.")] first: Option<i32>,
        #[graphql(desc = "The cursor to go on from.")] after: Option<String>,
    ) -> Result<ChatMessageConnection> {
        let page = Page::new(first, after)?;
        let rows = chat(
            app(context).log(),
            &self.0,
            &search.unwrap_or_default(),
            page.after.map(Position),
            page.limit(),
        )
        .await?;
        Ok(ChatMessageConnection(
            page.fill(
                rows.into_iter()
                    .map(|row| (row.created.position.0, ChatMessage(row))),
            ),
        ))
    }

    /// Newest first.
    async fn calls(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Only those to the role with this name.")] role: Option<String>,
        #[graphql(desc = "Only those that have not ended.")] open: Option<bool>,
        #[graphql(desc = "How many to give.")] first: Option<i32>,
        #[graphql(desc = "The cursor to go on from.")] after: Option<String>,
    ) -> Result<CallConnection> {
        let page = Page::new(first, after)?;
        let mut filter = CallFilter {
            only_open: open == Some(true),
            ..CallFilter::default()
        };
        if let Some(name) = role {
            filter.role = Some(role_row(app(context).log(), &self.0, &name).await?.id());
        }
        let rows = calls(
            app(context).log(),
            &self.0,
            filter,
            page.after.map(Position),
            page.limit(),
        )
        .await?;
        Ok(CallConnection(
            page.fill(
                rows.into_iter()
                    .map(|row| (row.created.position.0, Call(row))),
            ),
        ))
    }

    /// Newest first.
    async fn deliveries(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "How many to give.")] first: Option<i32>,
        #[graphql(desc = "The cursor to go on from.")] after: Option<String>,
    ) -> Result<DeliveryConnection> {
        let page = Page::new(first, after)?;
        let rows = team_deliveries(
            app(context).log(),
            &self.0,
            page.after.map(Position),
            page.limit(),
        )
        .await?;
        Ok(DeliveryConnection(
            page.fill(
                rows.into_iter()
                    .map(|row| (row.created.position.0, Delivery(row))),
            ),
        ))
    }

    /// The project's issues, newest first.
    async fn tasks(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Only those of this owner.")] owner: Option<String>,
        #[graphql(desc = "How many to give.")] first: Option<i32>,
        #[graphql(desc = "The cursor to go on from.")] after: Option<String>,
    ) -> Result<TaskRecordConnection> {
        let page = Page::new(first, after)?;
        let filter = IssueFilter {
            project: Some(self.0.project.clone().unwrap_or("".into())),
            owner,
            ..IssueFilter::default()
        };
        let rows = issues(
            app(context).log(),
            &filter,
            page.after.map(Position),
            page.limit(),
        )
        .await?;
        Ok(TaskRecordConnection(
            page.fill(
                rows.into_iter()
                    .map(|row| (row.created.position.0, TaskRecord(row))),
            ),
        ))
    }

    /// Those that are not over, the next to fire first.
    async fn reminders(&self, context: &Context<'_>) -> Result<Vec<Reminder>> {
        Ok(reminders(app(context).log(), &self.0)
            .await?
            .into_iter()
            .map(Reminder)
            .collect())
    }
}
