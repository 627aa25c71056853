//! Gives each turn that holds a slot a run, and attends that run until it is over.
//!
//! All that it needs is in the log and in the runner's folder, so attaching after a restart is the same code.

use flightdeck_domain::agent::DriverChoice;
use flightdeck_domain::conversation::{Conversation, ConversationCommand};
use flightdeck_domain::log::Envelope;
use flightdeck_domain::token::{Grant, Token};
use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{ConversationId, RunId, TokenId};
use flightdeck_kernel::reconcile::Reconciler;
use flightdeck_kernel::{Origin, Result, id};
use flightdeck_projections::{Shared, conversation};
use futures::FutureExt;

use super::query::name_of;
use super::run_session::RunSession;
use super::{builtin, process};
use crate::{Core, token};

/// The reconciler that gives each turn a run, and records what the run does.
pub(crate) struct TurnRunner;

impl Reconciler for TurnRunner {
    const NAME: &'static str = "conversation";
    type Context = Core;
    type Item = ConversationId;

    fn wakes_on(event: &Envelope) -> bool {
        event.type_name == "conversation.turn_started"
    }

    async fn pending(core: &Core) -> Result<Vec<ConversationId>> {
        Ok(conversation::attended(&mut *core.log.read().await?).await?)
    }

    async fn reconcile(core: &Core, id: &ConversationId) -> Result<()> {
        loop {
            let mut watch = core.log.watch();
            let row = core.log.row::<Conversation>(id).await?;
            match (row.run.clone(), row.terms.worktree()) {
                (Some(run), _) => {
                    let run_session = RunSession::new(core, row.clone(), run, watch);
                    match &row.terms.agent.driver {
                        DriverChoice::Api(endpoint) => {
                            builtin::attend(run_session, endpoint).boxed().await?
                        }
                        _ => process::attend(run_session).await?,
                    }
                }
                (None, _) if !row.is_running() => return Ok(()),
                (None, Some(worktree)) if !core.log.row::<Worktree>(worktree).await?.is_ready() => {
                    watch
                        .until_change_in(&[id.as_str(), worktree.as_str()])
                        .await;
                }
                (None, _) => request_run(core, &row).await?,
            }
        }
    }
}

/// Records the intent to start a run for the turn, with a token that is good for this run alone.
async fn request_run(core: &Core, row: &Shared<Conversation>) -> Result<()> {
    let id = row.id::<ConversationId>();
    let run = id::fresh::<RunId>();
    let token = id::fresh::<TokenId>();
    let name = format!("agent:{}", name_of(&core.log, row).await?);
    let issued = token::issued(
        name,
        Grant::Conversation(id.clone()),
        &core.keys.secret_of(&run),
    );
    let request = core
        .log
        .submit(Origin::following(row.updated), move |unit| {
            async move {
                unit.open::<Token>(&token, None, issued).await?;
                unit.change::<Conversation>(&id, ConversationCommand::StartRun { run, token })
                    .await
            }
            .boxed()
        });
    request.await.map(drop)
}
