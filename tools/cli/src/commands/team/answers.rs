//! `ask`, and how any call is waited for.

use flightdeck_domain::Code;
use serde_json::json;

use super::content::{Content, call_roles, one_call};
use crate::arguments::Globals;
use crate::client::{Client, Id, mutations, subscription};
use crate::commands::printing::here;
use crate::commands::turn::report_setback;
use crate::failure::{Failure, Outcome, Refusal};
use crate::follow::{Questions, interrupts};
use crate::reply::enums::{CallNews, CallState};
use crate::reply::team::{Call, Update};
use crate::terminal::{self, paint};
use crate::view::team as view;

#[derive(clap::Args)]
pub struct Ask {
    /// The name of a role or a peer
    role: String,
    #[command(flatten)]
    content: Content,
}

subscription!(CallSubscription { id: Id } => call(id: $id): Call);
mutations! {
    #[derive(cynic::InputObject)]
    take_updates(TakeUpdatesInput { project: String, call_ids: Vec<String> }) -> "UpdatesPayload" { position: String };
}

impl Ask {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        print_one(globals, &client, &self.send(globals, &client).await?).await
    }

    pub(super) async fn send(self, globals: &Globals, client: &Client) -> Outcome<Call> {
        one_call(
            call_roles(
                client,
                self.content
                    .call(globals, vec![self.role], None, None, None)?,
            )
            .await?,
        )
    }
}

/// The call once it has ended. Its requests are asked or printed meanwhile, and its answer then counts as told.
async fn outwait(globals: &Globals, client: &Client, id: &str) -> Outcome<Call> {
    let mut changes = client.subscribe(CallSubscription { id: id.into() }, |_, _| {});
    let mut questions = Questions::default();
    let mut interrupts = interrupts()?;
    let ended = loop {
        tokio::select! {
            changed = changes.next() => {
                let call = changed?;
                questions.update(&call.permission_requests);
                if let Some(why) = call.blocked_by.as_ref().filter(|_| call.brief.state == CallState::Queued) {
                    terminal::note(format!("{id} waits: {why}."));
                }
                if call.settled {
                    break call;
                }
            }
            (request, response) = questions.answer() => {
                if let Err(refusal) = client.respond(&request, response).await {
                    terminal::warn_of(&refusal);
                }
            }
            _ = interrupts.recv() => {
                terminal::note(format!("\nDetached, and the work goes on. `flightdeck team wait {id}` waits for it again."));
                return Err(Failure::Interrupted);
            }
        }
    };
    // A token that only reads can wait, and has nothing to be told.
    match client
        .mutate(TakeUpdatesInput {
            project: here(globals)?,
            call_ids: vec![id.into()],
        })
        .await
    {
        Err(refusal) if !refusal.is(Code::Forbidden) => Err(refusal.into()),
        _ => Ok(ended),
    }
}

fn setback_of(call: &Call) -> Option<Refusal> {
    let cancelled = || {
        Refusal::new(
            Code::AgentFailed,
            format!("{} was cancelled", call.brief.short_id),
            "ask again, if it is still wanted.",
        )
    };
    call.problem
        .clone()
        .or_else(|| (call.brief.state == CallState::Cancelled).then(cancelled))
}

/// stdout holds the reply and nothing else.
pub(super) async fn print_one(globals: &Globals, client: &Client, call: &Call) -> Outcome {
    let call = outwait(globals, client, &call.brief.short_id).await?;
    let mut printed = json!(call);
    if let Some(setback) = setback_of(&call) {
        return report_setback(globals, printed, &setback);
    }
    printed["reply"] = json!(call.answer.as_ref().map(|answer| &answer.text));
    globals.report(&printed, || {
        call.answer
            .as_ref()
            .map(|answer| answer.text.to_string())
            .unwrap_or_default()
    })?;
    if let Some(delivery) = call
        .answer
        .and_then(|answer| answer.delivery)
        .filter(|_| !globals.json)
    {
        terminal::note(paint::faint(format!(
            "\nIts work is {}.",
            view::fixed(&delivery)
        )));
    }
    Ok(())
}

pub(super) async fn print_all(globals: &Globals, client: &Client, ids: &[String]) -> Outcome {
    let calls =
        futures::future::try_join_all(ids.iter().map(|id| outwait(globals, client, id))).await?;
    let printed = json!(calls);
    let has_failed = calls.iter().any(|call| setback_of(call).is_some());
    let updates = Vec::from_iter(calls.into_iter().map(|call| Update {
        news: CallNews::Ended,
        call,
    }));
    globals.report(&printed, || view::updates(&updates))?;
    if has_failed {
        Err(Failure::Reported)
    } else {
        Ok(())
    }
}
