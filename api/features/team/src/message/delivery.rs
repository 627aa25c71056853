//! Brings queued messages to their agents.
//!
//! A message joins the running turn, or becomes the next one. Only a person's wakes an agent that is at rest: another
//! agent's waits until it works again, so that agents cannot start paid work on their own.

use flightdeck_core::attempt::attempt_state;
use flightdeck_core::conversation::{converse, start_if_room};
use flightdeck_core::flight::flight_view;
use flightdeck_core::text::whole_text;
use flightdeck_core::{Core, Settings};
use flightdeck_domain::attempt::{AttemptStatus, AttemptSummary};
use flightdeck_domain::conversation::{Conversation, ConversationCommand};
use flightdeck_domain::log::Envelope;
use flightdeck_domain::message::{
    Message, MessageCommand, MessageState, Posting, Receipt, Recipient,
};
use flightdeck_domain::{Code, ConversationId, FlightId, MessageId, Problem, Text};
use flightdeck_kernel::log::UnitOfWork;
use flightdeck_kernel::reconcile::{Reconciler, is_transient};
use flightdeck_kernel::{Origin, Result};
use flightdeck_projections::message as inbox;
use futures::FutureExt;

/// The reconciler that hands each message to its agents.
pub(crate) struct InboxDispatch;

impl Reconciler for InboxDispatch {
    const NAME: &'static str = "messages";

    type Context = Core;
    type Item = FlightId;

    fn wakes_on(event: &Envelope) -> bool {
        matches!(
            &*event.type_name,
            "conversation.turn_started" | "worktree.removal_requested"
        )
    }

    async fn pending(core: &Core) -> Result<Vec<FlightId>> {
        Ok(inbox::flights_with_queued(&mut *core.log.read().await?).await?)
    }

    async fn reconcile(core: &Core, flight: &FlightId) -> Result<()> {
        deliver_in(core, flight).await
    }
}

/// In the order in which they were posted.
pub(super) async fn deliver_in(core: &Core, flight: &FlightId) -> Result<()> {
    let queued = inbox::queued_in(&mut *core.log.read().await?, flight).await?;
    for id in queued {
        deliver(core, &id).await?;
    }
    Ok(())
}

pub(super) async fn deliver(core: &Core, id: &MessageId) -> Result<()> {
    let row = core.log.row::<Message>(id).await?;
    let text = core
        .texts
        .keep(wording(
            &row.posting,
            &whole_text(&core.texts, &row.posting.body).await?,
        ))
        .await?;
    let settings = core.settings.clone();
    let origin = Origin::following(row.updated);
    let message = id.clone();
    let push = core.log.submit(origin.clone(), move |unit| {
        async move { record_receipts(unit, &settings, &message, text).await }.boxed()
    });
    let (problem, id) = match push.await {
        Err(problem) if !is_transient(&problem) => (problem, id.clone()),
        pushed => return pushed.map(drop),
    };
    let fail = core.log.submit(origin, move |unit| {
        async move {
            if unit.need::<Message>(&id).await?.state() == MessageState::Queued {
                unit.change::<Message>(&id, MessageCommand::RecordDelivery(Err(problem)))
                    .await?;
            }
            Ok(())
        }
        .boxed()
    });
    fail.await.map(drop)
}

fn wording(
    Posting {
        short_id,
        kind,
        sender,
        artifacts,
        ..
    }: &Posting,
    body: &str,
) -> String {
    let attached = artifacts.iter().map(|it| {
        format!(
            "\nArtifact: {} {}",
            it.label.inline(),
            it.uri.as_ref().map_or("", Text::inline)
        )
    });
    format!(
        "[Flight coordination · {kind} · {}]\n{body}{}\n\n(To answer: \"$FLIGHTDECK_PROGRAM\" inbox reply {short_id} TEXT)",
        sender.name,
        attached.collect::<String>(),
    )
}

fn gone(why: &str) -> Problem {
    Problem::new(
        Code::IllegalTransition,
        why,
        "if it is taken up again, run `flightdeck inbox retry <id>`.",
    )
}

/// A refusal is why the delivery fails.
async fn record_receipts(
    unit: &mut UnitOfWork,
    settings: &Settings,
    id: &MessageId,
    text: Text,
) -> Result<()> {
    let message = unit.need::<Message>(id).await?;
    let flight = unit.flight_of_stream::<Message>(id).await?;
    let Some(flight) = flight.filter(|_| message.state() == MessageState::Queued) else {
        return Ok(());
    };
    let Some(readers) = readers_of(unit, &flight, &message.posting).await? else {
        return Ok(());
    };
    let mut receipts = Vec::new();
    for conversation in readers
        .into_iter()
        .filter(|reader| Some(reader) != message.posting.sender.conversation.as_ref())
    {
        let before = unit.need::<Conversation>(&conversation).await?;
        converse(
            unit,
            &conversation,
            ConversationCommand::Steer(text.clone()),
        )
        .await?;
        let mut turn = unit.need::<Conversation>(&conversation).await?.last_turn;
        if turn == before.last_turn {
            turn = before.last_ended_turn() + 1;
        } else {
            start_if_room(unit, settings, std::slice::from_ref(&conversation)).await?;
        }
        receipts.push(Receipt { conversation, turn });
    }
    unit.change::<Message>(id, MessageCommand::RecordDelivery(Ok(receipts)))
        .await
}

/// The conversations that get it now. `None` while it must wait.
async fn readers_of(
    unit: &mut UnitOfWork,
    flight: &FlightId,
    posting: &Posting,
) -> Result<Option<Vec<ConversationId>>> {
    let row = flight_view(unit, flight).await?;
    let may_wake = posting.sender.conversation.is_none();
    row.flight().ensure_present()?;
    let can_take = |it: &&AttemptSummary| {
        it.status.is_live()
            || (may_wake
                && matches!(
                    it.status,
                    AttemptStatus::Reviewing | AttemptStatus::Interrupted
                ))
    };
    let attempts: Vec<_> = match &posting.recipient {
        Recipient::User => return Ok(Some(Vec::new())),
        Recipient::Conversation(id) => {
            let conversation = unit.need::<Conversation>(id).await?;
            return Ok(
                (may_wake || conversation.is_running() || conversation.wants_slot())
                    .then(|| vec![id.clone()]),
            );
        }
        Recipient::Flight => row
            .attempts
            .iter()
            .filter(|attempt| attempt.status.is_live())
            .collect(),
        Recipient::Task(key) => row
            .board()
            .open_task(key)?
            .attempts(&row.attempts)
            .filter(can_take)
            .collect(),
        Recipient::Attempt(id) if attempt_state(unit, id).await?.attempt.verdict.is_some() => {
            return Err(gone("the attempt is closed"));
        }
        Recipient::Attempt(id) => row
            .attempts
            .iter()
            .filter(|attempt| attempt.id == *id)
            .filter(can_take)
            .collect(),
    };
    let mut readers = Vec::new();
    for attempt in &attempts {
        readers.push(
            attempt_state(unit, &attempt.id)
                .await?
                .attempt
                .launch
                .conversation,
        );
    }
    Ok((!readers.is_empty() || posting.recipient == Recipient::Flight).then_some(readers))
}
