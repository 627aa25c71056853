//! Calls.

use async_graphql::{Context, ID, Object, SimpleObject};
use flightdeck_domain::issue::Issue;
use flightdeck_domain::team::{CallKind, CallState, CallUpdate as CallNews, Ending};
use flightdeck_domain::{CallId, message, team};
use flightdeck_projections::Shared;
use flightdeck_team::conversation_of_role;

use super::{ChatMessage, Delivery, Role, TaskRecord};
use crate::page::connection;
use crate::permission::PermissionRequest;
use crate::scalar::{Position, Time, int};
use crate::text::{Problem, plain};
use crate::{Result, app, reader};

pub struct Call(pub Shared<team::Call>);

impl Call {
    /// In the order of their ids.
    pub async fn all(context: &Context<'_>, ids: &[CallId]) -> Result<Vec<Self>> {
        let mut rows = if ids.is_empty() {
            Vec::new()
        } else {
            app(context).log().views::<team::Call>(ids).await?
        };
        rows.sort_by_key(|row| ids.iter().position(|id| id.as_str() == row.id));
        Ok(rows.into_iter().map(Self).collect())
    }

    pub async fn of(context: &Context<'_>, id: &CallId) -> Result<Self> {
        Ok(Self(app(context).log().row::<team::Call>(id).await?))
    }
}

/// One request to one role. It takes one turn, and another each time that answers to calls of its own come back.
#[Object]
impl Call {
    /// The full id.
    async fn id(&self) -> ID {
        self.0.id()
    }

    /// Such as `K-7K2Q`.
    async fn short_id(&self) -> &str {
        self.0.request.short_id.as_str()
    }

    /// What sort of request it is.
    async fn kind(&self) -> CallKind {
        self.0.request.kind
    }

    /// Where it stands.
    async fn state(&self) -> CallState {
        self.0.state
    }

    /// Whether it has ended.
    async fn settled(&self) -> bool {
        !self.0.is_open()
    }

    /// The role that is asked.
    async fn role(&self, context: &Context<'_>) -> Result<Role> {
        Role::of(context, &self.0.request.role).await
    }

    /// The name of the role or the token that asked, or `flightdeck`.
    async fn asker(&self) -> &str {
        &self.0.request.asker
    }

    /// The message that holds its text.
    async fn message(&self, context: &Context<'_>) -> Result<ChatMessage> {
        Ok(ChatMessage(
            app(context)
                .log()
                .row::<message::Message>(&self.0.request.message)
                .await?,
        ))
    }

    /// The message with its answer or its failure.
    async fn answer(&self, context: &Context<'_>) -> Result<Option<ChatMessage>> {
        let Some(id) = self.0.answer() else {
            return Ok(None);
        };
        ChatMessage::find(context, id.as_str()).await
    }

    /// Why it failed.
    async fn problem(&self) -> Option<Problem> {
        if let Some(Ending::Failed { problem, .. }) = &self.0.ending {
            Some(problem.clone().into())
        } else {
            None
        }
    }

    /// What it needs, or last needed, a person for.
    async fn blocked_by(&self, context: &Context<'_>) -> Result<Option<String>> {
        if self.0.state == team::CallState::Queued {
            let role = Role::of(context, &self.0.request.role).await?.0;
            if !role.enabled {
                return Ok(Some(format!(
                    "{0} is disabled, until `flightdeck role enable {0}`",
                    role.name
                )));
            }
        }
        Ok(self.0.block.as_ref().map(|block| plain(&block.why)))
    }

    /// The open requests of its turn, and of those that it waits for. A role's token gets none.
    async fn permission_requests(&self, context: &Context<'_>) -> Result<Vec<PermissionRequest>> {
        let Ok(app) = reader(context) else {
            return Ok(Vec::new());
        };
        let mut calls = vec![self.0.clone()];
        let mut requests = Vec::new();
        while let Some(call) = calls.pop() {
            calls.extend(
                Self::all(context, &call.children)
                    .await?
                    .into_iter()
                    .map(|it| it.0)
                    .filter(|it| it.is_open()),
            );
            if call.state == team::CallState::Running
                && let Some(rows) =
                    conversation_of_role(app.log(), &Role::of(context, &call.request.role).await?.0)
                        .await?
            {
                requests.extend(
                    rows.conversation
                        .requests
                        .prompts
                        .iter()
                        .map(|prompt| PermissionRequest::new(&rows.conversation, prompt)),
                );
            }
        }
        Ok(requests)
    }

    /// The commit that its role's folder is set to.
    async fn delivery(&self, context: &Context<'_>) -> Result<Option<Delivery>> {
        Delivery::find(context, self.0.request.delivery.as_ref()).await
    }

    /// The task that it is about.
    async fn task(&self, context: &Context<'_>) -> Result<Option<TaskRecord>> {
        let Some(id) = &self.0.request.task else {
            return Ok(None);
        };
        Ok(Some(TaskRecord(app(context).log().row::<Issue>(id).await?)))
    }

    /// The call that its asker was working on, if that is a role.
    async fn parent_id(&self) -> Option<ID> {
        self.0.request.parent.as_ref().map(ID::from)
    }

    /// The first call of its chain, which may be itself.
    async fn root_id(&self) -> ID {
        (&self.0.request.chain.root).into()
    }

    /// Those that its role made for it, in order.
    async fn calls(&self, context: &Context<'_>) -> Result<Vec<Call>> {
        Self::all(context, &self.0.children).await
    }

    /// The numbers of its turns, in its role's conversation.
    async fn turns(&self) -> Vec<i32> {
        self.0.turns.iter().copied().map(int).collect()
    }

    /// Its entries in that transcript come after this position.
    async fn transcript_after(&self) -> Option<Position> {
        self.0.after.map(Position)
    }

    /// Whether it has outlasted its timeout, which cancels nothing.
    async fn overdue(&self) -> bool {
        self.0.is_overdue
    }

    /// When it was made.
    async fn created_at(&self) -> Time {
        Time(self.0.created.at)
    }

    /// When its first turn got a slot. Its timeout runs from then.
    async fn started_at(&self) -> Option<Time> {
        self.0.started.map(Time)
    }
}

connection!(CallConnection, CallEdge, Call);

/// Something that whoever made a call is told once.
#[derive(SimpleObject)]
#[graphql(name = "CallUpdate")]
pub struct Update {
    /// What has happened.
    news: CallNews,
    /// The call, as it is now.
    call: Call,
}

impl Update {
    pub async fn all(
        context: &Context<'_>,
        taken: Vec<(CallId, team::CallUpdate)>,
    ) -> Result<Vec<Self>> {
        let mut updates = Vec::new();
        for (id, news) in taken {
            updates.push(Self {
                news,
                call: Call::of(context, &id).await?,
            });
        }
        Ok(updates)
    }
}
