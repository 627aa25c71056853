//! Makes, ends and cancels calls.

use flightdeck_core::Core;
use flightdeck_core::conversation::converse;
use flightdeck_domain::conversation::{Conversation, ConversationCommand, Outcome};
use flightdeck_domain::message::{MessageKind, Posting};
use flightdeck_domain::team::{
    Call, CallCommand, CallKind, CallUpdate, Chain, Ending, Request, Role, RoleCommand, RoleKind,
    Wait,
};
use flightdeck_domain::{
    CallId, Code, ConversationId, Id, IssueId, MessageId, Position, Problem, RoleId, Text, boxed,
};
use flightdeck_kernel::id::not_found;
use flightdeck_kernel::log::{Done, Log, UnitOfWork};
use flightdeck_kernel::{Actor, Caller, Result, id, internal};
use flightdeck_projections::team::CallFilter;
use flightdeck_projections::{Shared, team};
use futures::{FutureExt, Stream, StreamExt};

use crate::chat::{Posted, announce, notice, record_chat_message};
use crate::tasks::{assign_task, return_task};
use crate::{Team, in_sight, own_role, team_of};

/// The calls that one message makes.
pub(crate) struct CallRequest {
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
        Self {
            kind,
            roles,
            parent: None,
            follows: None,
            task: None,
            timeout_seconds: 0,
        }
    }
}

#[boxed]
pub async fn call(log: &Log, actor: &Actor, typed: &str) -> Result<Option<Shared<Call>>> {
    in_sight::<Call>(log, actor, typed, |call| Some(&call.request.project)).await
}

#[boxed]
pub async fn call_row(log: &Log, actor: &Actor, typed: &str) -> Result<Shared<Call>> {
    call(log, actor, typed)
        .await?
        .ok_or_else(|| not_found("call", typed, "`flightdeck team calls` shows them."))
}

/// Newest first.
#[boxed]
pub async fn calls(
    log: &Log,
    team: &Team,
    filter: CallFilter,
    before: Option<Position>,
    limit: usize,
) -> Result<Vec<Shared<Call>>> {
    let Some(project) = team.project.clone() else {
        return Ok(Vec::new());
    };
    Ok(CallFilter {
        project: Some(project),
        ..filter
    }
    .page(&mut *log.read().await?, before, limit)
    .await?)
}

/// The call now, and then after each change to it or to the requests of any agent, since it may wait on those.
pub fn follow_call(log: &Log, id: CallId) -> impl Stream<Item = Result<Shared<Call>>> + use<> {
    let log = log.clone();
    let stream = id.to_string();
    let ticks = log
        .watch()
        .ticks(move |event| event.stream == stream || event.type_name == "call.blocked");
    ticks.then(move |()| {
        let log = log.clone();
        let id = id.clone();
        async move { log.row::<Call>(&id).await }
    })
}

/// The calls that it waits for are cancelled too. A role can cancel only those that it made.
#[boxed]
pub async fn cancel_call(log: &Log, caller: &Caller, typed: &str) -> Result<Done<CallId>> {
    let origin = caller.origin_or_agent("cancelCall", &typed)?;
    let call = call_row(log, &caller.actor, typed).await?;
    let own = own_role(log, &caller.actor).await?;
    let is_its_asker = is_asker(&caller.actor, own.as_ref(), &call);
    if own.is_some() && !is_its_asker {
        return Err(Problem::new(
            Code::Forbidden,
            "that call was not made in this work",
            "leave it to whoever made it.",
        ));
    }
    let cancel = log.submit(origin, move |unit| {
        async move {
            let id = call.id();
            if !unit.need::<Call>(&id).await?.is_open() {
                return Err(Problem::new(
                    Code::IllegalTransition,
                    "it has ended",
                    "`flightdeck team show <id>` says how.",
                ));
            }
            record_cancellation(unit, &id).await?;
            if is_its_asker && call.request.kind.returns() {
                unit.change::<Call>(&id, CallCommand::Relay(CallUpdate::Ended))
                    .await?;
            }
            Ok(id)
        }
        .boxed()
    });
    cancel
        .await
        .map_err(|problem| problem.prevents("cancel", typed))
}

pub(crate) fn is_asker(actor: &Actor, own: Option<&Shared<Role>>, call: &Call) -> bool {
    match own {
        Some(role) => role
            .shift
            .as_ref()
            .is_some_and(|shift| Some(&shift.call) == call.request.parent.as_ref()),
        None => call.request.parent.is_none() && call.request.asker == actor.name,
    }
}

/// For a role: which answers it wants before its next turn, and a note to itself. By default it waits for all.
#[boxed]
pub async fn await_calls(
    core: &Core,
    caller: &Caller,
    calls: &[String],
    note: Option<String>,
) -> Result<Done<CallId>> {
    let origin = caller.origin_or_agent("awaitCalls", &(calls, &note))?;
    let refusal = || {
        Problem::new(
            Code::Forbidden,
            "only a role waits in this way",
            "use `flightdeck peer updates --wait`.",
        )
    };
    own_role(&core.log, &caller.actor)
        .await?
        .ok_or_else(refusal)?;
    let own = team_of(core, &caller.actor, None)
        .await?
        .current_call()?
        .ok_or_else(refusal)?;
    let mut wait = Wait {
        calls: Vec::new(),
        note: note.map(Text::short),
    };
    for typed in calls {
        wait.calls
            .push(call_row(&core.log, &caller.actor, typed).await?.id());
    }
    core.log
        .submit(origin, move |unit| {
            async move {
                unit.change::<Call>(&own, CallCommand::Await(wait))
                    .await
                    .map(|()| own)
            }
            .boxed()
        })
        .await
}

/// Posts a message of the chat, and queues a call with it for each role.
pub(crate) async fn request_call(
    unit: &mut UnitOfWork,
    mut posting: Posting,
    call_request: CallRequest,
) -> Result<Posted> {
    let message = id::fresh::<MessageId>();
    let calls = Vec::from_iter(call_request.roles.iter().map(|_| id::fresh::<CallId>()));
    let chat = posting
        .chat
        .as_mut()
        .ok_or_else(|| internal("a call's message is in no chat"))?;
    chat.calls.clone_from(&calls);
    let project = chat.project.clone();
    let delivery = chat.delivery.clone();
    let asker = posting.sender.name.clone();
    let mut from = None;
    let mut made = 0;
    if let Some(id) = &call_request.follows {
        let call = from.insert(unit.need::<Call>(id).await?);
        made = team::calls_under(unit.connection().await?, &call.request.chain.root).await?;
    }
    let task = call_request
        .task
        .clone()
        .or(from.as_ref().and_then(|call| call.request.task.clone()));
    record_chat_message(unit, &message, posting).await?;
    for (index, (id, role)) in calls.iter().zip(&call_request.roles).enumerate() {
        let name = format!("@{}", unit.need::<Role>(role).await?.name);
        let chain = match &from {
            Some(from) => Chain::onward(from, call_request.kind, role, made + index)
                .map_err(|it| it.prevents("call", &name))?,
            None => Chain::starting_at(id.clone()),
        };
        let request = Request {
            short_id: unit.short_id(id).await?,
            project: project.clone(),
            role: role.clone(),
            kind: call_request.kind,
            asker: asker.clone(),
            parent: call_request.parent.clone(),
            message: message.clone(),
            delivery: delivery.clone(),
            task: task.clone(),
            chain,
            timeout_seconds: call_request.timeout_seconds,
        };
        unit.open::<Call>(id, None, request).await?;
        let enqueue = RoleCommand::Enqueue {
            call: id.clone(),
            gives_way: call_request.kind.gives_way(),
        };
        unit.change::<Role>(role, enqueue)
            .await
            .map_err(|problem| problem.prevents("call", name))?;
        if let Some(parent) = &call_request.parent {
            unit.change::<Call>(parent, CallCommand::Branch(id.clone()))
                .await?;
        }
    }
    if let (Some(task), [role]) = (&task, &call_request.roles[..]) {
        assign_task(unit, task, role, &call_request).await?;
    }
    Ok((message, calls))
}

pub(crate) async fn children_of(unit: &mut UnitOfWork, call: &Call) -> Result<Vec<Call>> {
    let mut children = Vec::new();
    for id in &call.children {
        children.push(unit.need::<Call>(id).await?);
    }
    Ok(children)
}

pub(crate) async fn end_call(unit: &mut UnitOfWork, id: &CallId, ending: Ending) -> Result<()> {
    let role = unit.need::<Call>(id).await?.request.role;
    let is_cancelled = ending == Ending::Cancelled;
    unit.change::<Role>(&role, RoleCommand::Dequeue(id.clone()))
        .await?;
    unit.change::<Call>(id, CallCommand::End(ending)).await?;
    let now = unit.need::<Role>(&role).await?;
    if now.kind == RoleKind::OneOff && now.queue().next().is_none() {
        let open = CallFilter {
            role: Some(role.clone()),
            only_open: true,
            ..CallFilter::default()
        };
        if open
            .page(unit.connection().await?, None, 2)
            .await?
            .iter()
            .all(|call| call.id == id.as_str())
        {
            unit.change::<Role>(&role, RoleCommand::Remove).await?;
        }
    }
    if is_cancelled {
        Ok(())
    } else {
        return_task(unit, id).await
    }
}

/// With every call that it waits for. One that has ended is left as it is.
pub(crate) async fn record_cancellation(unit: &mut UnitOfWork, id: &CallId) -> Result<()> {
    let mut doomed = vec![id.clone()];
    while let Some(next) = doomed.pop() {
        let call = unit.need::<Call>(&next).await?;
        if !call.is_open() || (next != *id && !call.request.kind.returns()) {
            continue;
        }
        if unit
            .need::<Role>(&call.request.role)
            .await?
            .shift
            .is_some_and(|shift| shift.call == next)
        {
            let conversation = ConversationId::of(&call.request.role);
            let command = match unit.need::<Conversation>(&conversation).await?.is_running() {
                true => ConversationCommand::Interrupt,
                false => ConversationCommand::Halt(Outcome::Stopped),
            };
            converse(unit, &conversation, command).await?;
        }
        end_call(unit, &next, Ending::Cancelled).await?;
        doomed.extend(call.children);
    }
    Ok(())
}

/// Tells a person, once for all that one message has set off.
pub(crate) async fn escalate(unit: &mut UnitOfWork, at: &CallId, why: &str) -> Result<()> {
    let request = unit.need::<Call>(at).await?.request;
    if unit.need::<Call>(&request.chain.root).await?.escalated {
        return Ok(());
    }
    let name = unit.need::<Role>(&request.role).await?.name;
    let body = Text::short(format!(
        "{name} was stopped in {}: {why}.",
        request.short_id
    ));
    announce(unit, notice(&request.project, MessageKind::Blocker, body)).await?;
    unit.change::<Call>(&request.chain.root, CallCommand::Escalate)
        .await
}
