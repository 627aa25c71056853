//! Brings queued messages to their agents.
//!
//! A message joins the running turn, or becomes the next one. Only a person's wakes an agent that is at rest: another
//! agent's waits until it works again, so that agents cannot start paid work on their own.

use flightdeck_domain::attempt::{AttemptStatus, AttemptSummary};
use flightdeck_domain::conversation::{Conversation, ConversationCommand};
use flightdeck_domain::log::Envelope;
use flightdeck_domain::message::{Message, MessageCommand, MessageState, Posting, Receipt, Recipient};
use flightdeck_domain::{Code, ConversationId, FlightId, MessageId, Problem, Text};
use flightdeck_projections::message as inbox;
use futures::FutureExt;

use crate::caller::Origin;
use crate::log::UnitOfWork;
use crate::reconcile::{Reconciler, is_transient};
use crate::{App, Result, Settings};

pub(crate) struct Deliveries;

impl Reconciler for Deliveries {
    const NAME: &'static str = "messages";

    type Item = FlightId;

    fn wakes_on(event: &Envelope) -> bool {
        matches!(&*event.type_name, "conversation.turn_started" | "worktree.removal_requested")
    }

    async fn pending(app: &App) -> Result<Vec<FlightId>> {
        Ok(inbox::flights_with_queued(&mut *app.log.read().await?).await?)
    }

    async fn reconcile(app: &App, flight: &FlightId) -> Result<()> {
        app.deliver_in(flight).await
    }
}

impl App {
    /// In the order in which they were posted.
    pub(super) async fn deliver_in(&self, flight: &FlightId) -> Result<()> {
        let queued = inbox::queued_in(&mut *self.log.read().await?, flight).await?;
        for id in queued {
            self.deliver(&id).await?;
        }
        Ok(())
    }

    pub(super) async fn deliver(&self, id: &MessageId) -> Result<()> {
        let row = self.log.row::<Message>(id).await?;
        let text = self.texts.keep(wording(&row.posting, &self.whole_text(&row.posting.body).await?)).await?;
        let (app, origin, message) = (self.clone(), Origin::following(row.updated), id.clone());
        let push = self.log.submit(origin.clone(), move |decision| {
            async move { decision.deliver(&app.settings, &message, text).await }.boxed()
        });
        let (problem, id) = match push.await {
            Err(problem) if !is_transient(&problem) => (problem, id.clone()),
            pushed => return pushed.map(drop),
        };
        let fail = self.log.submit(origin, move |decision| {
            async move {
                if decision.need::<Message>(&id).await?.state() == MessageState::Queued {
                    decision.change::<Message>(&id, MessageCommand::RecordDelivery(Err(problem))).await?;
                }
                Ok(())
            }
            .boxed()
        });
        fail.await.map(drop)
    }
}

fn wording(Posting { short_id, kind, sender, artifacts, .. }: &Posting, body: &str) -> String {
    let attached = artifacts
        .iter()
        .map(|it| format!("\nArtifact: {} {}", it.label.inline(), it.uri.as_ref().map_or("", Text::inline)));
    format!(
        "[Flight coordination · {kind} · {}]\n{body}{}\n\n(To answer: \"$FLIGHTDECK_PROGRAM\" inbox reply {short_id} TEXT)",
        sender.name,
        attached.collect::<String>(),
    )
}

fn gone(why: &str) -> Problem {
    Problem::new(Code::IllegalTransition, why, "if it is taken up again, run `flightdeck inbox retry <id>`.")
}

impl UnitOfWork {
    /// A refusal is why the delivery fails.
    async fn deliver(&mut self, settings: &Settings, id: &MessageId, text: Text) -> Result<()> {
        let (message, flight) = (self.need::<Message>(id).await?, self.flight_of_stream::<Message>(id).await?);
        let Some(flight) = flight.filter(|_| message.state() == MessageState::Queued) else { return Ok(()) };
        let Some(readers) = self.readers(&flight, &message.posting).await? else { return Ok(()) };
        let mut receipts = Vec::new();
        for conversation in
            readers.into_iter().filter(|reader| Some(reader) != message.posting.sender.conversation.as_ref())
        {
            let before = self.need::<Conversation>(&conversation).await?;
            self.converse(&conversation, ConversationCommand::Steer(text.clone())).await?;
            let mut turn = self.need::<Conversation>(&conversation).await?.last_turn;
            if turn == before.last_turn {
                turn = before.last_ended_turn() + 1;
            } else {
                self.start_if_room(settings, std::slice::from_ref(&conversation)).await?;
            }
            receipts.push(Receipt { conversation, turn });
        }
        self.change::<Message>(id, MessageCommand::RecordDelivery(Ok(receipts))).await
    }

    /// The conversations that get it now. `None` while it must wait.
    async fn readers(&mut self, flight: &FlightId, posting: &Posting) -> Result<Option<Vec<ConversationId>>> {
        let (row, may_wake) = (self.flight_view(flight).await?, posting.sender.conversation.is_none());
        row.flight().ensure_present()?;
        let can_take = |it: &&AttemptSummary| {
            it.status.is_live()
                || (may_wake && matches!(it.status, AttemptStatus::Reviewing | AttemptStatus::Interrupted))
        };
        let attempts: Vec<_> = match &posting.recipient {
            Recipient::User => return Ok(Some(Vec::new())),
            Recipient::Conversation(id) => {
                let conversation = self.need::<Conversation>(id).await?;
                return Ok(
                    (may_wake || conversation.is_running() || conversation.wants_slot()).then(|| vec![id.clone()])
                );
            }
            Recipient::Flight => row.attempts.iter().filter(|attempt| attempt.status.is_live()).collect(),
            Recipient::Task(key) => row.board().open_task(key)?.attempts(&row.attempts).filter(can_take).collect(),
            Recipient::Attempt(id) if self.attempt(id).await?.attempt.verdict.is_some() => {
                return Err(gone("the attempt is closed"));
            }
            Recipient::Attempt(id) => {
                row.attempts.iter().filter(|attempt| attempt.id == *id).filter(can_take).collect()
            }
        };
        let mut readers = Vec::new();
        for attempt in &attempts {
            readers.push(self.attempt(&attempt.id).await?.attempt.launch.conversation);
        }
        Ok((!readers.is_empty() || posting.recipient == Recipient::Flight).then_some(readers))
    }
}
