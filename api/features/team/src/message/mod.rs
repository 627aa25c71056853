//! The coordination inbox: what people and agents can do with its messages.

mod address;
mod delivery;

use chrono::SubsecRound;
use flightdeck_core::Core;
use flightdeck_core::attempt::attempt_rows;
use flightdeck_core::flight::{flight_row, flight_view};
use flightdeck_core::text::keep_optional_message;
use flightdeck_domain::conversation::{Conversation, Purpose};
use flightdeck_domain::message::{
    Acknowledgement, Artifact, DEDUPE_WINDOW, Message, MessageCommand, MessageKind, Posting,
    RATE_WINDOW, Recipient, Sender,
};
use flightdeck_domain::token::{Grant, Scope};
use flightdeck_domain::{Code, FlightId, MessageId, Position, Problem, boxed, message};
use flightdeck_kernel::id::{full_id, not_found};
use flightdeck_kernel::log::{Done, Log, UnitOfWork};
use flightdeck_kernel::{Actor, Caller, Origin, Result, clock, id};
use flightdeck_projections::{Shared, message as inbox};
use futures::FutureExt;
use serde::Serialize;

pub use self::address::Address;
use self::address::recipients_of;
pub(crate) use self::delivery::InboxDispatch;
use self::delivery::{deliver, deliver_in};

/// How many of a Flight's latest messages are searched for those that an agent's turn has received.
const LOOKBACK: usize = 200;

/// A message to put in a Flight's inbox.
#[derive(Serialize)]
pub struct NewMessage {
    /// An agent, and a reply, need not name one.
    pub flight: Option<String>,
    /// With none, a reply goes to the sender of what it answers, and any other message to the whole Flight.
    pub to: Vec<Address>,
    pub kind: Option<MessageKind>,
    pub body: String,
    pub artifacts: Vec<Artifact>,
    pub reply_to: Option<String>,
    pub dedupe_key: Option<String>,
}

/// An agent's place in its Flight's inbox.
struct InboxContext {
    conversation: Shared<Conversation>,
    flight: FlightId,
    task: Option<String>,
}

impl InboxContext {
    fn is_addressed(&self, recipient: &Recipient) -> bool {
        match recipient {
            Recipient::Flight => true,
            Recipient::User => false,
            Recipient::Task(key) => self.task.as_ref() == Some(key),
            Recipient::Attempt(id) => self.conversation.terms.attempt() == Some(id),
            Recipient::Conversation(id) => id.as_str() == self.conversation.id,
        }
    }

    fn sees(&self, row: &Shared<Message>) -> bool {
        let is_own = row.posting.sender.conversation == Some(self.conversation.id());
        row.flight.as_ref() == Some(&self.flight)
            && (is_own || self.is_addressed(&row.posting.recipient))
    }
}

fn forbidden(message: &str) -> Problem {
    Problem::new(
        Code::Forbidden,
        message,
        "an agent's token is good only for the inbox of its own Flight.",
    )
}

/// `None` for a person or a program. A reviewer has no place, so that it stays independent.
async fn inbox_context_of(log: &Log, actor: &Actor) -> Result<Option<InboxContext>> {
    let Grant::Conversation(id) = &actor.grant else {
        return Ok(None);
    };
    let conversation = log.row::<Conversation>(id).await?;
    let flight = conversation
        .flight
        .clone()
        .filter(|_| conversation.terms.purpose != Some(Purpose::Review));
    let flight = flight.ok_or_else(|| forbidden("this agent is a reviewer, or is in no Flight"))?;
    let task = match conversation.terms.attempt() {
        Some(attempt) => attempt_rows(log, attempt.as_str())
            .await?
            .launch()
            .task
            .clone(),
        None => None,
    };
    Ok(Some(InboxContext {
        conversation,
        flight,
        task,
    }))
}

async fn inbox_of(
    log: &Log,
    inbox_context: Option<&InboxContext>,
    typed: Option<&str>,
) -> Result<FlightId> {
    match (inbox_context, typed) {
        (Some(inbox_context), Some(typed))
            if full_id(log, typed).await?.as_ref() != Some(&inbox_context.flight) =>
        {
            Err(forbidden("that is another Flight"))
        }
        (Some(inbox_context), _) => Ok(inbox_context.flight.clone()),
        (None, Some(typed)) => Ok(flight_row(log, typed).await?.id()),
        (None, None) => Err(Problem::invalid(
            "no Flight is named",
            "give one. Only an agent has a Flight of its own.",
        )),
    }
}

/// Oldest first. An agent gets what it sent, and what was sent to it or to all.
#[boxed]
pub async fn inbox(
    log: &Log,
    actor: &Actor,
    flight: Option<&str>,
    mut after: Position,
    limit: usize,
) -> Result<Vec<Shared<Message>>> {
    let inbox_context = inbox_context_of(log, actor).await?;
    let flight = inbox_of(log, inbox_context.as_ref(), flight).await?;
    let mut found = Vec::new();
    while found.len() < limit {
        let page = inbox::page(&mut *log.read().await?, &flight, after, limit).await?;
        found.extend(
            page.iter()
                .filter(|row| {
                    inbox_context
                        .as_ref()
                        .is_none_or(|inbox_context| inbox_context.sees(row))
                })
                .cloned(),
        );
        let Some(last) = page.get(limit - 1) else {
            break;
        };
        after = last.created.position;
    }
    Ok(found)
}

#[boxed]
pub async fn inbox_message(log: &Log, actor: &Actor, typed: &str) -> Result<Shared<Message>> {
    let inbox_context = inbox_context_of(log, actor).await?;
    let row = match full_id::<MessageId>(log, typed).await? {
        Some(id) => log.view::<Message>(id.as_str()).await?,
        None => None,
    };
    let row = row.filter(|row| {
        row.posting.chat.is_none()
            && inbox_context
                .as_ref()
                .is_none_or(|inbox_context| inbox_context.sees(row))
    });
    row.ok_or_else(|| not_found("message", typed, "`flightdeck inbox list` shows them."))
}

/// Stores one message for each recipient, and delivers those that can be. A repeat gives the first again.
#[boxed]
pub async fn post(core: &Core, caller: &Caller, new: NewMessage) -> Result<Done<Vec<MessageId>>> {
    let origin = caller.origin_or_agent("postMessage", &new)?;
    Posting::check(&new.body, new.artifacts.len())?;
    let inbox_context = inbox_context_of(&core.log, &caller.actor).await?;
    let answered = match &new.reply_to {
        Some(typed) => Some(inbox_message(&core.log, &caller.actor, typed).await?),
        None => None,
    };
    let its_flight = answered.as_ref().and_then(|row| row.flight.as_ref());
    let flight = inbox_of(
        &core.log,
        inbox_context.as_ref(),
        new.flight.as_deref().or(its_flight.map(AsRef::as_ref)),
    )
    .await?;
    if its_flight.is_some_and(|its| *its != flight) {
        return Err(Problem::invalid(
            "the message that it answers is in another Flight",
            "leave the Flight out.",
        ));
    }
    let recipients = recipients_of(
        &core.log,
        &flight,
        &new.to,
        answered.as_deref().map(|row| &row.posting.sender),
    )
    .await?;
    let is_for_people = recipients
        .iter()
        .all(|(recipient, _)| *recipient == Recipient::User);
    let hops = match inbox_context.as_ref().filter(|_| !is_for_people) {
        Some(inbox_context) => hops_of(&core.log, inbox_context, answered.as_ref()).await?,
        None => 0,
    };
    let sender = Sender {
        name: caller.actor.name.clone(),
        conversation: inbox_context.map(|inbox_context| inbox_context.conversation.id()),
    };
    let kind = new.kind.unwrap_or(if answered.is_some() {
        MessageKind::Answer
    } else {
        MessageKind::Instruction
    });
    let body = core.texts.keep(new.body.trim().to_owned()).await?;
    let posting = |(recipient, role)| Posting {
        short_id: "".into(),
        kind,
        dedupe: Posting::dedupe_of(&sender, &recipient, new.dedupe_key.as_deref()),
        has_key: new.dedupe_key.is_some(),
        sender: sender.clone(),
        recipient,
        role,
        body: body.clone(),
        artifacts: new.artifacts.clone(),
        reply_to: answered.as_ref().map(|row| row.id()),
        hops,
        chat: None,
    };
    let (postings, id): (Vec<_>, _) = (
        recipients.into_iter().map(posting).collect(),
        flight.clone(),
    );
    let done = core
        .log
        .submit(origin, move |unit| {
            async move { record_postings(unit, &id, postings).await }.boxed()
        })
        .await?;
    deliver_in(core, &flight).await?;
    Ok(done)
}

/// An agent need not say what it answers: whatever other agents have told it in this turn counts too.
async fn hops_of(
    log: &Log,
    inbox_context: &InboxContext,
    answered: Option<&Shared<Message>>,
) -> Result<u32> {
    let latest = inbox::latest(&mut *log.read().await?, &inbox_context.flight, LOOKBACK).await?;
    let now = message::Receipt {
        conversation: inbox_context.conversation.id(),
        turn: inbox_context.conversation.last_ended_turn() + 1,
    };
    let causes = latest
        .iter()
        .filter(|row| row.receipts().contains(&now))
        .chain(answered);
    Ok(causes
        .filter(|row| row.posting.sender.conversation.is_some())
        .map(|row| row.posting.hops + 1)
        .max()
        .unwrap_or(0))
}

#[boxed]
pub async fn acknowledge_message(
    core: &Core,
    caller: &Caller,
    typed: &str,
    note: Option<String>,
) -> Result<Done<MessageId>> {
    let origin = caller.origin_or_agent("acknowledgeMessage", &(typed, &note))?;
    let note = keep_optional_message(&core.texts, "note", note).await?;
    change_message(
        &core.log,
        caller,
        origin,
        ("acknowledge", typed),
        acknowledgement(&caller.actor.name, note),
    )
    .await
}

pub async fn archive_message(log: &Log, caller: &Caller, typed: &str) -> Result<Done<MessageId>> {
    let origin = caller.origin(Scope::Operate, "archiveMessage", &typed)?;
    change_message(
        log,
        caller,
        origin,
        ("archive", typed),
        MessageCommand::Archive,
    )
    .await
}

#[boxed]
pub async fn retry_message(core: &Core, caller: &Caller, typed: &str) -> Result<Done<MessageId>> {
    let origin = caller.origin(Scope::Operate, "retryMessage", &typed)?;
    let done = change_message(
        &core.log,
        caller,
        origin,
        ("retry", typed),
        MessageCommand::Retry,
    )
    .await?;
    deliver(core, &done.reply).await.map(|()| done)
}

async fn change_message(
    log: &Log,
    caller: &Caller,
    origin: Origin,
    (verb, typed): (&str, &str),
    command: MessageCommand,
) -> Result<Done<MessageId>> {
    let row = inbox_message(log, &caller.actor, typed).await?;
    let id: MessageId = row.id();
    let changed = log.submit(origin, move |unit| {
        async move { unit.change::<Message>(&id, command).await.map(|()| id) }.boxed()
    });
    changed
        .await
        .map_err(|problem| problem.prevents(verb, &row.posting.short_id))
}

fn acknowledgement(by: &str, note: Option<flightdeck_domain::Text>) -> MessageCommand {
    MessageCommand::Acknowledge(Acknowledgement {
        by: by.into(),
        at: clock::now().trunc_subsecs(6),
        note,
    })
}

/// The postings differ only in their recipients.
async fn record_postings(
    unit: &mut UnitOfWork,
    flight: &FlightId,
    postings: Vec<Posting>,
) -> Result<Vec<MessageId>> {
    flight_view(unit, flight).await?.flight().ensure_present()?;
    let (Some(first), now) = (postings.first().cloned(), clock::now()) else {
        return Ok(Vec::new());
    };
    let earlier = inbox::sent_since(
        unit.connection().await?,
        flight,
        &first.sender.name,
        now - DEDUPE_WINDOW,
    )
    .await?;
    let repeated = |posting: &Posting| {
        earlier
            .iter()
            .find(|row| posting.repeats(row))
            .map(|row| row.id())
    };
    let new = postings
        .iter()
        .filter(|posting| repeated(posting).is_none())
        .count();
    message::admit(
        new,
        earlier
            .iter()
            .filter(|row| row.created.at > now - RATE_WINDOW)
            .count(),
        first.hops,
    )?;
    let mut ids = Vec::new();
    for posting in postings {
        let id = repeated(&posting).unwrap_or_else(id::fresh);
        if repeated(&posting).is_none() {
            let posting = Posting {
                short_id: unit.short_id(&id).await?,
                ..posting
            };
            unit.open::<Message>(&id, Some(flight), posting).await?;
        }
        ids.push(id);
    }
    if let Some(answered) = &first.reply_to {
        unit.change::<Message>(answered, acknowledgement(&first.sender.name, None))
            .await?;
    }
    Ok(ids)
}
