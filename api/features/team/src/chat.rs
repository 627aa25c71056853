//! Reads the project chat, and posts to it. A post and the calls that it makes are recorded together, or not at all.

use flightdeck_adapters::store::EventFilter;
use flightdeck_domain::message::{
    Acknowledgement, Message, MessageCommand, MessageKind, Posting, Sender,
};
use flightdeck_domain::team::{
    Author, Block, Call, CallCommand, CallKind, ChatPart, REPLY_WINDOW, Request, Role, Route,
    StoredFile, check_text,
};
use flightdeck_domain::{
    CallId, Code, DeliveryId, MessageId, Position, Problem, ProjectId, Text, boxed,
};
use flightdeck_kernel::id::not_found;
use flightdeck_kernel::log::{Done, Log, UnitOfWork};
use flightdeck_kernel::{Actor, Caller, Origin, Result, clock, id};
use flightdeck_projections::{Shared, team};
use futures::{FutureExt, Stream, TryStreamExt};
use serde::Serialize;

use crate::availability::require_available;
use crate::calls::{CallRequest, escalate, request_call};
use crate::deliveries::delivery_to_hand;
use crate::files::store_attachments;
use crate::roles::register;
use crate::tasks::task_named;
use crate::{Context, Team, in_sight, own_role, role_row, roles_of, team_of};

const PLATFORM: &str = "flightdeck";

/// A file that comes with a post.
#[derive(Serialize)]
pub struct Attachment {
    pub name: String,
    #[serde(skip)]
    pub content: Vec<u8>,
}

/// A post to make in the project chat.
#[derive(Default, Serialize)]
pub struct NewPost {
    pub project: Option<String>,
    pub text: String,
    /// With none, it is routed by its mentions and its quote.
    pub to: Vec<String>,
    /// `None` is a post in the chat, in which a role's mention is a consultation.
    pub kind: Option<CallKind>,
    pub quote: Option<String>,
    pub attachments: Vec<Attachment>,
    pub delivery: Option<String>,
    pub task: Option<String>,
    pub timeout_seconds: Option<u32>,
    /// From a role: it cannot go on without a person.
    pub is_blocker: bool,
}

/// The message, and its calls in the order of their roles.
pub type Posted = (MessageId, Vec<CallId>);

fn chat_of(message: &Message) -> Option<&ChatPart> {
    message.posting.chat.as_ref()
}

/// What Flightdeck itself says in a chat. A blocker waits for a person.
pub(crate) fn notice(project: &ProjectId, kind: MessageKind, body: Text) -> Posting {
    let sender = Sender {
        name: PLATFORM.into(),
        conversation: None,
    };
    Posting::in_chat(
        ChatPart::by(Author::Platform, project.clone()),
        sender,
        kind,
        body,
        None,
    )
}

/// The message that holds the call which a role is working on. It is not shown the others' answers to that, so
/// that reviews of one commit stay independent.
async fn blind_spot(log: &Log, own: Option<&Shared<Role>>) -> Result<Option<MessageId>> {
    match own.and_then(|role| role.shift.as_ref()) {
        Some(shift) => Ok(Some(
            log.row::<Call>(&shift.call).await?.request.message.clone(),
        )),
        None => Ok(None),
    }
}

/// Newest first.
#[boxed]
pub async fn chat(
    log: &Log,
    team: &Team,
    words: &str,
    mut before: Option<Position>,
    limit: usize,
) -> Result<Vec<Shared<Message>>> {
    let hidden = blind_spot(log, team.own.as_ref()).await?;
    let mut found = Vec::new();
    while let Some(project) = team.project.as_ref().filter(|_| found.len() < limit) {
        let page = team::chat(&mut *log.read().await?, (project, words), before, limit).await?;
        found.extend(
            page.iter()
                .filter(|row| hidden.is_none() || row.posting.reply_to != hidden)
                .cloned(),
        );
        let Some(last) = page.get(limit - 1) else {
            break;
        };
        before = Some(last.created.position);
    }
    Ok(found)
}

#[boxed]
pub async fn chat_message(
    log: &Log,
    actor: &Actor,
    typed: &str,
) -> Result<Option<Shared<Message>>> {
    let row = in_sight::<Message>(log, actor, typed, |it| {
        chat_of(it).map(|chat| &chat.project)
    })
    .await?;
    let hidden = blind_spot(log, own_role(log, actor).await?.as_ref()).await?;
    Ok(row.filter(|row| hidden.is_none() || row.posting.reply_to != hidden))
}

/// Each message of the chat after `after`.
pub fn follow_chat(
    log: &Log,
    project: ProjectId,
    after: Position,
) -> impl Stream<Item = Result<Shared<Message>>> + use<> {
    let log = log.clone();
    let posted = EventFilter {
        after,
        types: vec!["message.posted"],
        ..EventFilter::default()
    };
    let rows = log.follow(posted).and_then(move |stored| {
        let log = log.clone();
        async move {
            log.row::<Message>(&stored.read()?.envelope.stream.into())
                .await
        }
    });
    rows.try_filter(move |row| {
        std::future::ready(chat_of(row).is_some_and(|chat| chat.project == project))
    })
}

/// Also gives a warning if nobody is called who might have been expected to be.
#[boxed]
pub async fn post_to_chat(
    context: &Context,
    caller: &Caller,
    new: NewPost,
) -> Result<(Done<Posted>, Vec<String>)> {
    let origin = caller.origin_or_agent(
        if new.kind.is_some() {
            "callRoles"
        } else {
            "postToChat"
        },
        &new,
    )?;
    if let Some(done) = context.core.log.previous_reply(&origin).await? {
        return Ok((done, Vec::new()));
    }
    check_text(&new.text)?;
    StoredFile::check_names(new.attachments.iter().map(|file| file.name.as_str()))?;
    let actor = &caller.actor;
    let timeout_seconds = Request::timeout(new.timeout_seconds)?;
    let team = team_of(&context.core, actor, new.project.as_deref()).await?;
    let parent = team.current_call()?;
    let quoted = find_quoted(&context.core.log, actor, &team, new.quote.as_deref()).await?;
    let route = Route::of(&new.text, &new.to, &team.author(), quoted.is_some())?;
    let roles = addressees(&context.core.log, &team, &route, quoted.as_ref()).await?;
    let kind = new.kind.unwrap_or(if parent.is_some() {
        CallKind::Consult
    } else {
        CallKind::Post
    });
    if new.kind.is_some() && (new.to.is_empty() || (kind == CallKind::Transfer && roles.len() > 1))
    {
        return Err(Problem::invalid(
            "a call names a role, and a transfer only one",
            "`flightdeck role list` shows them.",
        ));
    }
    futures::future::try_join_all(
        roles
            .iter()
            .map(|role| require_available(context, actor, role)),
    )
    .await?;
    let project = register(&context.core, &origin, &team).await?;
    let task = task_named(&context.core.log, &project, new.task.as_deref()).await?;
    let delivery = delivery_to_hand(
        &context.core,
        &origin,
        actor,
        &team,
        (kind, new.delivery.as_deref()),
        &new.text,
    )
    .await?;
    let call_request = CallRequest {
        kind,
        roles: roles.iter().map(|role| role.id()).collect(),
        parent: parent.clone(),
        follows: parent,
        task,
        timeout_seconds,
    };
    let body = context
        .core
        .texts
        .keep(new.text.trim_end().to_owned())
        .await?;
    if let Some(first) =
        first_sending(&context.core.log, &call_request, &body, delivery.as_ref()).await?
    {
        return Ok((
            Done {
                reply: first,
                position: context.core.log.head().await?.position,
            },
            Vec::new(),
        ));
    }

    let warning = roles.is_empty() && matches!(route, Route::Unaddressed | Route::Quoted);
    let warning = warning.then(|| {
        "no role was called. Mention one as @NAME, or give the project a manager".to_owned()
    });
    let attachments = store_attachments(&context.core, &project, new.attachments).await?;
    let chat = ChatPart {
        attachments,
        delivery,
        ..ChatPart::by(team.author(), project)
    };
    let message_kind = match kind {
        _ if new.is_blocker && team.own.is_some() => MessageKind::Blocker,
        CallKind::Handoff => MessageKind::Handoff,
        _ => MessageKind::Instruction,
    };
    let posting = Posting::in_chat(
        chat,
        team.sender(actor),
        message_kind,
        body,
        quoted.map(|row| row.id()),
    );
    Ok((
        record_post(&context.core.log, origin, posting, call_request).await?,
        Vec::from_iter(warning),
    ))
}

/// A call that meets a bound is refused, and a person is told of that.
async fn record_post(
    log: &Log,
    origin: Origin,
    posting: Posting,
    call_request: CallRequest,
) -> Result<Done<Posted>> {
    let parent = call_request.parent.clone();
    let preliminary = origin.preliminary();
    let sent = log
        .submit(origin, move |unit| {
            post_in_chat(unit, posting, call_request).boxed()
        })
        .await;
    if let (Err(problem), Some(parent)) = (&sent, parent)
        && problem.code == Code::CallBound
    {
        let why = problem.to_string();
        log.submit(preliminary, move |unit| {
            async move { escalate(unit, &parent, &why).await }.boxed()
        })
        .await?;
    }
    sent
}

async fn find_quoted(
    log: &Log,
    actor: &Actor,
    team: &Team,
    typed: Option<&str>,
) -> Result<Option<Shared<Message>>> {
    let Some(typed) = typed else { return Ok(None) };
    let row = chat_message(log, actor, typed).await?;
    let row = row.filter(|row| chat_of(row).map(|chat| &chat.project) == team.project.as_ref());
    row.map(Some).ok_or_else(|| {
        not_found(
            "message",
            typed,
            "`flightdeck team chat` shows this project's.",
        )
    })
}

async fn addressees(
    log: &Log,
    team: &Team,
    route: &Route<'_>,
    quoted: Option<&Shared<Message>>,
) -> Result<Vec<Shared<Role>>> {
    let mut roles = Vec::<Shared<Role>>::new();
    let author = |row: &Shared<Message>| chat_of(row).map(|chat| chat.author.clone());
    match (route, quoted.and_then(author), &team.project) {
        (Route::Named(names), ..) => {
            for name in names {
                let role = role_row(log, team, name).await?;
                if team.own.as_ref().is_some_and(|own| own.id == role.id) {
                    return Err(Problem::invalid(
                        format!("`{name}` is yourself"),
                        "do the work, or call another role.",
                    ));
                }
                roles.extend(
                    roles
                        .iter()
                        .all(|known| known.id != role.id)
                        .then_some(role),
                );
            }
        }
        (Route::Quoted, Some(Author::Role(id)), _) => roles.push(log.row::<Role>(&id).await?),
        (Route::Unaddressed, _, Some(project)) => {
            let all = roles_of(log, team).await?;
            let answers = team::answers_since(
                &mut *log.read().await?,
                project,
                clock::now() - REPLY_WINDOW,
            )
            .await?;
            let eligible = |author| {
                all.iter()
                    .find(|role| role.enabled && author == Author::Role(role.id()))
            };
            let manager = all.iter().find(|role| role.is_manager());
            roles.extend(
                answers
                    .iter()
                    .filter_map(author)
                    .find_map(eligible)
                    .or(manager)
                    .cloned(),
            );
        }
        _ => {}
    }
    Ok(roles)
}

/// An agent whose request got no reply sends it again. While its calls are open, that makes no second ones.
async fn first_sending(
    log: &Log,
    call_request: &CallRequest,
    body: &Text,
    delivery: Option<&DeliveryId>,
) -> Result<Option<Posted>> {
    let Some(parent) = &call_request.parent else {
        return Ok(None);
    };
    let made = log
        .views::<Call>(&log.row::<Call>(parent).await?.children)
        .await?;
    let is_alike = |it: &&Shared<Call>| {
        (it.request.kind, it.request.delivery.as_ref()) == (call_request.kind, delivery)
    };
    for call in made
        .iter()
        .filter(is_alike)
        .filter(|call| call.is_outstanding() || call.is_open())
    {
        let message = log.row::<Message>(&call.request.message).await?;
        let calls = chat_of(&message)
            .map(|chat| chat.calls.clone())
            .unwrap_or_default();
        let roles = calls
            .iter()
            .filter_map(|id| made.iter().find(|it| it.id == id.as_str()))
            .map(|it| &it.request.role);
        if message.posting.body == *body && roles.eq(&call_request.roles) {
            return Ok(Some((message.id(), calls)));
        }
    }
    Ok(None)
}

pub(crate) async fn record_chat_message(
    unit: &mut UnitOfWork,
    id: &MessageId,
    posting: Posting,
) -> Result<()> {
    let posting = Posting {
        short_id: unit.short_id(id).await?,
        ..posting
    };
    unit.open::<Message>(id, None, posting).await
}

pub(crate) async fn announce(unit: &mut UnitOfWork, posting: Posting) -> Result<MessageId> {
    let id = id::fresh();
    record_chat_message(unit, &id, posting).await.map(|()| id)
}

/// To quote what waits for a person is to answer it.
async fn post_in_chat(
    unit: &mut UnitOfWork,
    posting: Posting,
    call_request: CallRequest,
) -> Result<Posted> {
    if let Some(quoted) = posting
        .reply_to
        .as_ref()
        .filter(|_| posting.sender.conversation.is_none())
        && unit.need::<Message>(quoted).await?.awaits_person()
    {
        let seen = Acknowledgement {
            by: posting.sender.name.clone(),
            at: clock::now(),
            note: None,
        };
        unit.change::<Message>(quoted, MessageCommand::Acknowledge(seen))
            .await?;
    }
    let blocked = call_request
        .parent
        .clone()
        .filter(|_| posting.kind == MessageKind::Blocker)
        .map(|call| (call, posting.body.clone()));
    let posted = request_call(unit, posting, call_request).await?;
    if let Some((call, why)) = blocked {
        unit.change::<Call>(
            &call,
            CallCommand::Block(Some(Block {
                by: posted.0.to_string(),
                why,
            })),
        )
        .await?;
    }
    Ok(posted)
}
