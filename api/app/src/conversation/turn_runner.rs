//! Gives each turn that holds a slot a run, and attends that run until it is over.
//!
//! All that it needs is in the log and in the runner's folder, so attaching after a restart is the same code.

use flightdeck_domain::agent::DriverChoice;
use flightdeck_domain::conversation::{Conversation, ConversationCommand};
use flightdeck_domain::log::Envelope;
use flightdeck_domain::token::{Grant, Token};
use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{ConversationId, RunId, TokenId};
use flightdeck_projections::{Shared, conversation};
use futures::FutureExt;

use super::run_session::RunSession;
use super::{builtin, process};
use crate::caller::Origin;
use crate::reconcile::Reconciler;
use crate::{App, Result, id, token};

pub(crate) struct TurnRunner;

impl Reconciler for TurnRunner {
    const NAME: &'static str = "conversation";
    type Item = ConversationId;

    fn wakes_on(event: &Envelope) -> bool {
        event.type_name == "conversation.turn_started"
    }

    async fn pending(app: &App) -> Result<Vec<ConversationId>> {
        Ok(conversation::attended(&mut *app.log.read().await?).await?)
    }

    async fn reconcile(app: &App, id: &ConversationId) -> Result<()> {
        loop {
            let mut watch = app.log.watch();
            let row = app.log.row::<Conversation>(id).await?;
            match (row.run.clone(), row.terms.worktree()) {
                (Some(run), _) => {
                    let run_session = RunSession::new(app, row.clone(), run, watch);
                    match &row.terms.agent.driver {
                        DriverChoice::Api(endpoint) => builtin::attend(run_session, endpoint).boxed().await?,
                        _ => process::attend(run_session).await?,
                    }
                }
                (None, _) if !row.is_running() => return Ok(()),
                (None, Some(worktree)) if !app.log.row::<Worktree>(worktree).await?.is_ready() => {
                    watch.until_change_in(&[id.as_str(), worktree.as_str()]).await;
                }
                (None, _) => request_run(app, &row).await?,
            }
        }
    }
}

/// Records the intent to start a run for the turn, with a token that is good for this run alone.
async fn request_run(app: &App, row: &Shared<Conversation>) -> Result<()> {
    let (id, run, token) = (row.id::<ConversationId>(), id::fresh::<RunId>(), id::fresh::<TokenId>());
    let name = format!("agent:{}", app.name_of(row).await?);
    let issued = token::issued(name, Grant::Conversation(id.clone()), &app.keys.secret_of(&run));
    let request = app.log.submit(Origin::following(row.updated), move |decision| {
        async move {
            decision.open::<Token>(&token, None, issued).await?;
            decision.change::<Conversation>(&id, ConversationCommand::StartRun { run, token }).await
        }
        .boxed()
    });
    request.await.map(drop)
}
