//! Takes a conversation's concerns off the attention list.

use flightdeck_domain::attention::{ConcernKind, Deferral};
use flightdeck_domain::{ConversationId, boxed};
use flightdeck_kernel::Result;
use flightdeck_kernel::log::UnitOfWork;
use flightdeck_projections::attention::{Concerns, Item};

/// For a conversation that is put away: how its work ended no longer waits for anybody.
#[boxed]
pub async fn acknowledge_ending(
    unit: &mut UnitOfWork,
    conversation: &ConversationId,
) -> Result<()> {
    let Some(concerns) = unit.view::<Concerns>(conversation.as_str()).await? else {
        return Ok(());
    };
    for item in &concerns.items {
        if matches!(
            item.concern.kind,
            ConcernKind::Failed | ConcernKind::Interrupted | ConcernKind::LandingFailed
        ) {
            record_deferral(
                unit,
                item,
                Deferral {
                    about: conversation.to_string(),
                    until: None,
                },
            )
            .await?;
        }
    }
    Ok(())
}

#[boxed]
pub async fn record_deferral(unit: &mut UnitOfWork, item: &Item, deferral: Deferral) -> Result<()> {
    match unit.state::<Deferral>(&item.stream()).await? {
        Some(_) => unit.change::<Deferral>(&item.stream(), deferral).await,
        None => unit.open::<Deferral>(&item.stream(), None, deferral).await,
    }
}
