//! Tells a person of a Flight that is stuck, and of an agent that has fallen silent. It changes nothing else.

use flightdeck_core::agent::{agents, choose_agent};
use flightdeck_core::attempt::attempts_of;
use flightdeck_core::flight::flight_view;
use flightdeck_core::{Core, Settings};
use flightdeck_domain::conversation::{Conversation, ConversationCommand};
use flightdeck_domain::flight::{Flight, FlightCommand, Stuck};
use flightdeck_domain::log::Envelope;
use flightdeck_domain::{ConversationId, FlightId};
use flightdeck_kernel::reconcile::Reconciler;
use flightdeck_kernel::{Origin, Result, clock};
use flightdeck_projections::{Shared, cost, flight};
use futures::FutureExt;

/// The reconciler that warns of stuck Flights and silent agents.
pub(crate) struct Escalations;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Cause {
    Stuck(FlightId),
    Silent(ConversationId),
}

/// One that waits for an answer is listed for that already.
fn has_fallen_silent(settings: &Settings, row: &Shared<Conversation>) -> bool {
    let is_quiet = (clock::now() - row.updated.at)
        .to_std()
        .is_ok_and(|quiet| quiet >= settings.limits.silence);
    is_quiet && row.agent_has_turn() && row.requests.prompts.is_empty() && !row.is_silent
}

impl Reconciler for Escalations {
    const NAME: &'static str = "escalations";

    type Context = Core;
    type Item = Cause;

    fn wakes_on(_: &Envelope) -> bool {
        false
    }

    async fn pending(core: &Core) -> Result<Vec<Cause>> {
        let connection = &mut *core.log.read().await?;
        let stuck = flight::stuck(connection).await?;
        let under_way = cost::under_way(connection).await?;
        let silent = under_way
            .iter()
            .filter(|row| has_fallen_silent(&core.settings, row))
            .map(|row| Cause::Silent(row.id()));
        Ok(stuck.into_iter().map(Cause::Stuck).chain(silent).collect())
    }

    async fn reconcile(core: &Core, cause: &Cause) -> Result<()> {
        match cause {
            Cause::Stuck(id) => note_stuck(core, id.clone()).await,
            Cause::Silent(id) => note_silence(core, core.log.row::<Conversation>(id).await?).await,
        }
    }
}

async fn note_silence(core: &Core, row: Shared<Conversation>) -> Result<()> {
    let is_silent = has_fallen_silent(&core.settings, &row);
    let note = core
        .log
        .submit(Origin::following(row.updated), move |unit| {
            async move {
                if is_silent && unit.is_current::<Conversation>(&row).await? {
                    unit.change::<Conversation>(&row.id(), ConversationCommand::NoteSilence)
                        .await?;
                }
                Ok(())
            }
            .boxed()
        });
    note.await.map(drop)
}

async fn note_stuck(core: &Core, id: FlightId) -> Result<()> {
    let row = core.log.row::<Flight>(&id).await?;
    let suggested_agent = untried_agent(core, &id).await?;
    let note = core
        .log
        .submit(Origin::following(row.updated), move |unit| {
            async move {
                let Some(turns) = flight_view(unit, &id).await?.board().escalation_due() else {
                    return Ok(());
                };
                unit.change::<Flight>(
                    &id,
                    FlightCommand::NoteStuck(Stuck {
                        turns,
                        suggested_agent,
                    }),
                )
                .await
            }
            .boxed()
        });
    note.await.map(drop)
}

/// The first that could be launched as the last attempt was. None is run to find that out.
async fn untried_agent(core: &Core, flight: &FlightId) -> Result<Option<String>> {
    let attempts = attempts_of(&core.log, std::slice::from_ref(flight)).await?;
    let environment = core
        .environment_store
        .get(
            attempts
                .last()
                .map_or(flight.as_str(), |last| &last.worktree.id),
        )
        .await?;
    let host = attempts
        .last()
        .map_or(core.hosts.here(), |last| &last.worktree.plan.host);
    for name in agents(core, &environment)
        .await?
        .into_iter()
        .map(|info| info.agent.name)
    {
        let is_tried = attempts
            .iter()
            .any(|rows| rows.conversation.terms.agent.name == name);
        if !is_tried && choose_agent(core, &name, host, &environment).await.is_ok() {
            return Ok(Some(name));
        }
    }
    Ok(None)
}
