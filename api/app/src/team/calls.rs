//! Makes, ends and cancels calls.

use flightdeck_domain::conversation::{Conversation, ConversationCommand, Outcome};
use flightdeck_domain::message::{MessageKind, Posting};
use flightdeck_domain::team::{
    Call, CallCommand, CallKind, Chain, Ending, News, Request, Role, RoleCommand, RoleKind, Wait,
};
use flightdeck_domain::{CallId, Code, ConversationId, Id, IssueId, MessageId, Position, Problem, RoleId, Text};
use flightdeck_projections::Shared;
use flightdeck_projections::team::{self, CallFilter};
use futures::{FutureExt, Stream, StreamExt};

use super::chat::notice;
use super::{Posted, Team};
use crate::caller::internal;
use crate::id::{self, not_found};
use crate::log::{Done, UnitOfWork};
use crate::{Actor, App, Caller, Result};

/// The calls that one message makes.
pub(super) struct CallRequest {
    pub kind: CallKind,
    pub roles: Vec<RoleId>,
    /// The call that the asking role is working on.
    pub parent: Option<CallId>,
    /// The call whose chain they go on with.
    pub follows: Option<CallId>,
    pub task: Option<IssueId>,
    pub timeout_seconds: u32,
}

impl CallRequest {
    /// For calls whose answers nobody waits for.
    pub fn of(kind: CallKind, roles: Vec<RoleId>) -> Self {
        Self { kind, roles, parent: None, follows: None, task: None, timeout_seconds: 0 }
    }
}

impl App {
    pub async fn call(&self, actor: &Actor, typed: &str) -> Result<Option<Shared<Call>>> {
        self.in_sight::<Call>(actor, typed, |call| Some(&call.request.project)).await
    }

    pub async fn call_row(&self, actor: &Actor, typed: &str) -> Result<Shared<Call>> {
        self.call(actor, typed).await?.ok_or_else(|| not_found("call", typed, "`flightdeck team calls` shows them."))
    }

    /// Newest first.
    pub async fn calls(
        &self,
        team: &Team,
        filter: CallFilter,
        before: Option<Position>,
        limit: usize,
    ) -> Result<Vec<Shared<Call>>> {
        let Some(project) = team.project.clone() else { return Ok(Vec::new()) };
        Ok(CallFilter { project: Some(project), ..filter }.page(&mut *self.log.read().await?, before, limit).await?)
    }

    /// The call now, and then after each change to it or to the requests of any agent, since it may wait on those.
    pub fn follow_call(&self, id: CallId) -> impl Stream<Item = Result<Shared<Call>>> + use<> {
        let (app, stream) = (self.clone(), id.to_string());
        let ticks = self.log.watch().ticks(move |event| event.stream == stream || event.type_name == "call.blocked");
        ticks.then(move |()| {
            let (app, id) = (app.clone(), id.clone());
            async move { app.log.row::<Call>(&id).await }
        })
    }

    /// The calls that it waits for are cancelled too. A role can cancel only those that it made.
    pub async fn cancel_call(&self, caller: &Caller, typed: &str) -> Result<Done<CallId>> {
        let origin = caller.origin_or_agent("cancelCall", &typed)?;
        let (call, own) = (self.call_row(&caller.actor, typed).await?, self.own_role(&caller.actor).await?);
        let is_its_asker = Self::is_asker(&caller.actor, own.as_ref(), &call);
        if own.is_some() && !is_its_asker {
            return Err(Problem::new(
                Code::Forbidden,
                "that call was not made in this work",
                "leave it to whoever made it.",
            ));
        }
        let cancel = self.log.submit(origin, move |decision| {
            async move {
                let id = call.id();
                if !decision.need::<Call>(&id).await?.is_open() {
                    return Err(Problem::new(
                        Code::IllegalTransition,
                        "it has ended",
                        "`flightdeck team show <id>` says how.",
                    ));
                }
                decision.cancel_call(&id).await?;
                if is_its_asker && call.request.kind.returns() {
                    decision.change::<Call>(&id, CallCommand::Relay(News::Ended)).await?;
                }
                Ok(id)
            }
            .boxed()
        });
        cancel.await.map_err(|problem| problem.prevents("cancel", typed))
    }

    pub(super) fn is_asker(actor: &Actor, own: Option<&Shared<Role>>, call: &Call) -> bool {
        match own {
            Some(role) => role.shift.as_ref().is_some_and(|shift| Some(&shift.call) == call.request.parent.as_ref()),
            None => call.request.parent.is_none() && call.request.asker == actor.name,
        }
    }

    /// For a role: which answers it wants before its next turn, and a note to itself. By default it waits for all.
    pub async fn await_calls(&self, caller: &Caller, calls: &[String], note: Option<String>) -> Result<Done<CallId>> {
        let origin = caller.origin_or_agent("awaitCalls", &(calls, &note))?;
        let refusal =
            || Problem::new(Code::Forbidden, "only a role waits in this way", "use `flightdeck peer updates --wait`.");
        self.own_role(&caller.actor).await?.ok_or_else(refusal)?;
        let own = self.team(&caller.actor, None).await?.current_call()?.ok_or_else(refusal)?;
        let mut wait = Wait { calls: Vec::new(), note: note.map(Text::short) };
        for typed in calls {
            wait.calls.push(self.call_row(&caller.actor, typed).await?.id());
        }
        self.log
            .submit(origin, move |decision| {
                async move { decision.change::<Call>(&own, CallCommand::Await(wait)).await.map(|()| own) }.boxed()
            })
            .await
    }
}

impl UnitOfWork {
    /// Posts a message of the chat, and queues a call with it for each role.
    pub(super) async fn summon(&mut self, mut posting: Posting, summons: CallRequest) -> Result<Posted> {
        let (message, calls) =
            (id::fresh::<MessageId>(), Vec::from_iter(summons.roles.iter().map(|_| id::fresh::<CallId>())));
        let chat = posting.chat.as_mut().ok_or_else(|| internal("a call's message is in no chat"))?;
        chat.calls.clone_from(&calls);
        let (project, delivery, asker) = (chat.project.clone(), chat.delivery.clone(), posting.sender.name.clone());
        let (mut from, mut made) = (None, 0);
        if let Some(id) = &summons.follows {
            let call = from.insert(self.need::<Call>(id).await?);
            made = team::calls_under(self.connection().await?, &call.request.chain.root).await?;
        }
        let task = summons.task.clone().or(from.as_ref().and_then(|call| call.request.task.clone()));
        self.say(&message, posting).await?;
        for (index, (id, role)) in calls.iter().zip(&summons.roles).enumerate() {
            let name = format!("@{}", self.need::<Role>(role).await?.name);
            let chain = match &from {
                Some(from) => {
                    Chain::onward(from, summons.kind, role, made + index).map_err(|it| it.prevents("call", &name))?
                }
                None => Chain::starting_at(id.clone()),
            };
            let request = Request {
                short_id: self.short_id(id).await?,
                project: project.clone(),
                role: role.clone(),
                kind: summons.kind,
                asker: asker.clone(),
                parent: summons.parent.clone(),
                message: message.clone(),
                delivery: delivery.clone(),
                task: task.clone(),
                chain,
                timeout_seconds: summons.timeout_seconds,
            };
            self.open::<Call>(id, None, request).await?;
            let enqueue = RoleCommand::Enqueue { call: id.clone(), gives_way: summons.kind.gives_way() };
            self.change::<Role>(role, enqueue).await.map_err(|problem| problem.prevents("call", name))?;
            if let Some(parent) = &summons.parent {
                self.change::<Call>(parent, CallCommand::Branch(id.clone())).await?;
            }
        }
        if let (Some(task), [role]) = (&task, &summons.roles[..]) {
            self.assign_task(task, role, &summons).await?;
        }
        Ok((message, calls))
    }

    pub(super) async fn children_of(&mut self, call: &Call) -> Result<Vec<Call>> {
        let mut children = Vec::new();
        for id in &call.children {
            children.push(self.need::<Call>(id).await?);
        }
        Ok(children)
    }

    pub(super) async fn end_call(&mut self, id: &CallId, ending: Ending) -> Result<()> {
        let (role, is_cancelled) = (self.need::<Call>(id).await?.request.role, ending == Ending::Cancelled);
        self.change::<Role>(&role, RoleCommand::Dequeue(id.clone())).await?;
        self.change::<Call>(id, CallCommand::End(ending)).await?;
        let now = self.need::<Role>(&role).await?;
        if now.kind == RoleKind::OneOff && now.queue().next().is_none() {
            let open = CallFilter { role: Some(role.clone()), only_open: true, ..CallFilter::default() };
            if open.page(self.connection().await?, None, 2).await?.iter().all(|call| call.id == id.as_str()) {
                self.change::<Role>(&role, RoleCommand::Remove).await?;
            }
        }
        if is_cancelled { Ok(()) } else { self.return_task(id).await }
    }

    /// With every call that it waits for. One that has ended is left as it is.
    pub(super) async fn cancel_call(&mut self, id: &CallId) -> Result<()> {
        let mut doomed = vec![id.clone()];
        while let Some(next) = doomed.pop() {
            let call = self.need::<Call>(&next).await?;
            if !call.is_open() || (next != *id && !call.request.kind.returns()) {
                continue;
            }
            if self.need::<Role>(&call.request.role).await?.shift.is_some_and(|shift| shift.call == next) {
                let conversation = ConversationId::of(&call.request.role);
                let command = match self.need::<Conversation>(&conversation).await?.is_running() {
                    true => ConversationCommand::Interrupt,
                    false => ConversationCommand::Halt(Outcome::Stopped),
                };
                self.converse(&conversation, command).await?;
            }
            self.end_call(&next, Ending::Cancelled).await?;
            doomed.extend(call.children);
        }
        Ok(())
    }

    /// Tells a person, once for all that one message has set off.
    pub(super) async fn escalate(&mut self, at: &CallId, why: &str) -> Result<()> {
        let request = self.need::<Call>(at).await?.request;
        if self.need::<Call>(&request.chain.root).await?.escalated {
            return Ok(());
        }
        let name = self.need::<Role>(&request.role).await?.name;
        let body = Text::short(format!("{name} was stopped in {}: {why}.", request.short_id));
        self.announce(notice(&request.project, MessageKind::Blocker, body)).await?;
        self.change::<Call>(&request.chain.root, CallCommand::Escalate).await
    }
}
