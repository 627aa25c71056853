//! Tells a person of a Flight that is stuck, and of an agent that has fallen silent. It changes nothing else.

use chrono::Utc;
use flightdeck_domain::conversation::{Conversation, ConversationCommand};
use flightdeck_domain::flight::{Flight, FlightCommand, Stuck};
use flightdeck_domain::log::Envelope;
use flightdeck_domain::{ConversationId, FlightId};
use flightdeck_projections::{Shared, cost, flight};
use futures::FutureExt;

use crate::caller::Origin;
use crate::reconcile::Reconciler;
use crate::{App, Result};

pub(crate) struct Escalations;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Cause {
    Stuck(FlightId),
    Silent(ConversationId),
}

/// One that waits for an answer is listed for that already.
fn has_fallen_silent(app: &App, row: &Shared<Conversation>) -> bool {
    let is_quiet = (Utc::now() - row.updated.at).to_std().is_ok_and(|quiet| quiet >= app.settings.limits.silence);
    is_quiet && row.agent_has_turn() && row.prompts.is_empty() && !row.is_silent
}

impl Reconciler for Escalations {
    const NAME: &'static str = "escalations";

    type Item = Cause;

    fn wakes_on(_: &Envelope) -> bool {
        false
    }

    async fn pending(app: &App) -> Result<Vec<Cause>> {
        let connection = &mut *app.log.read().await?;
        let (stuck, under_way) = (flight::stuck(connection).await?, cost::under_way(connection).await?);
        let silent = under_way.iter().filter(|row| has_fallen_silent(app, row)).map(|row| Cause::Silent(row.id()));
        Ok(stuck.into_iter().map(Cause::Stuck).chain(silent).collect())
    }

    async fn reconcile(app: &App, cause: &Cause) -> Result<()> {
        match cause {
            Cause::Stuck(id) => note_stuck(app, id.clone()).await,
            Cause::Silent(id) => note_silence(app, app.log.row::<Conversation>(id).await?).await,
        }
    }
}

async fn note_silence(app: &App, row: Shared<Conversation>) -> Result<()> {
    let is_silent = has_fallen_silent(app, &row);
    let note = app.log.submit(Origin::following(row.updated), move |decision| {
        async move {
            if is_silent && decision.is_current::<Conversation>(&row).await? {
                decision.change::<Conversation>(&row.id(), ConversationCommand::NoteSilence).await?;
            }
            Ok(())
        }
        .boxed()
    });
    note.await.map(drop)
}

async fn note_stuck(app: &App, id: FlightId) -> Result<()> {
    let (row, suggested_agent) = (app.log.row::<Flight>(&id).await?, untried_agent(app, &id).await?);
    let note = app.log.submit(Origin::following(row.updated), move |decision| {
        async move {
            let Some(turns) = decision.flight_view(&id).await?.board().escalation_due() else { return Ok(()) };
            decision.change::<Flight>(&id, FlightCommand::NoteStuck(Stuck { turns, suggested_agent })).await
        }
        .boxed()
    });
    note.await.map(drop)
}

/// The first that could be launched as the last attempt was. None is run to find that out.
async fn untried_agent(app: &App, flight: &FlightId) -> Result<Option<String>> {
    let attempts = app.attempts_of(std::slice::from_ref(flight)).await?;
    let environment =
        app.environment_store.get(attempts.last().map_or(flight.as_str(), |last| &last.worktree.id)).await?;
    let host = attempts.last().map_or(app.this_host(), |last| &last.worktree.plan.host);
    for name in app.agents(&environment).await?.into_iter().map(|info| info.agent.name) {
        let is_tried = attempts.iter().any(|rows| rows.conversation.terms.agent.name == name);
        if !is_tried && app.choose_agent(&name, host, &environment).await.is_ok() {
            return Ok(Some(name));
        }
    }
    Ok(None)
}
