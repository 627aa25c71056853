//! `ask`, and how any call is waited for.

use flightdeck_domain::Code;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Content, ids_of, warned};
use crate::arguments::Globals;
use crate::client::{Client, unreadable};
use crate::commands::printing::here;
use crate::commands::turn::report_setback;
use crate::failure::{Failure, Outcome, Refusal};
use crate::follow::{Questions, interrupts};
use crate::reply::team::Call;
use crate::terminal::{self, paint};
use crate::view::team as view;

#[derive(clap::Args)]
pub struct Ask {
    /// The name of a role or a peer
    role: String,
    #[command(flatten)]
    content: Content,
}

impl Ask {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        print_one(globals, &client, &self.send(globals, &client).await?).await
    }

    /// Gives its one call, in a list.
    pub(super) async fn send(self, globals: &Globals, client: &Client) -> Outcome<Value> {
        let input = self.content.added_to(globals, json!({ "roles": [self.role] }))?;
        warned(client, "callRoles", input, ("calls", "...CallParts")).await
    }
}

/// The call once it has ended. Its requests are asked or printed meanwhile, and its answer then counts as told.
async fn outwait(globals: &Globals, client: &Client, id: &str) -> Outcome<(Value, Call)> {
    let subscription = "subscription($id: ID!) { call(id: $id) { ...CallParts } }";
    let mut changes = client.subscribe::<Value>(subscription, json!({ "id": id }), |_, _| {});
    let (mut questions, mut interrupts) = (Questions::default(), interrupts()?);
    let ended = loop {
        tokio::select! {
            changed = changes.next() => {
                let printed = changed?;
                let call = Call::deserialize(&printed).map_err(unreadable)?;
                questions.update(&call.permission_requests);
                if let Some(why) = call.blocked_by.as_ref().filter(|_| call.brief.state == "QUEUED") {
                    terminal::note(format!("{id} waits: {why}."));
                }
                if call.settled {
                    break (printed, call);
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
    match client.mutate::<Value>("takeUpdates", json!({ "project": here(globals)?, "callIds": [id] }), "position").await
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
    call.problem.clone().or_else(|| (call.brief.state == "CANCELLED").then(cancelled))
}

/// stdout holds the reply and nothing else.
pub(super) async fn print_one(globals: &Globals, client: &Client, calls: &Value) -> Outcome {
    let (mut printed, call) = outwait(globals, client, &ids_of(calls).concat()).await?;
    if let Some(setback) = setback_of(&call) {
        return report_setback(globals, printed, &setback);
    }
    printed["reply"] = printed["answer"]["text"].clone();
    globals.report(&printed, || call.answer.as_ref().map(|answer| answer.text.to_string()).unwrap_or_default())?;
    if let Some(delivery) = call.answer.and_then(|answer| answer.delivery).filter(|_| !globals.json) {
        terminal::note(paint::faint(format!("\nIts work is {}.", view::fixed(&delivery))));
    }
    Ok(())
}

pub(super) async fn print_all(globals: &Globals, client: &Client, ids: &[String]) -> Outcome {
    let ended = futures::future::try_join_all(ids.iter().map(|id| outwait(globals, client, id))).await?;
    let (printed, calls): (Vec<_>, Vec<_>) = ended.into_iter().unzip();
    let has_failed = calls.iter().any(|call| setback_of(call).is_some());
    let updates =
        Vec::from_iter(calls.into_iter().map(|call| crate::reply::team::Update { news: "ENDED".into(), call }));
    globals.report(&printed, || view::updates(&updates))?;
    if has_failed { Err(Failure::Reported) } else { Ok(()) }
}
