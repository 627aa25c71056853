//! What a user with a real account meets: today's models, their providers' ways, and bills for calls that went wrong.

mod caps;
mod clis;
mod endpoints;
mod models;

use flightdeck_scripted_model::{ScriptedModel, Step, Usage};
use serde_json::{Value, json};

use crate::conformance::bench::{Bench, say};
use crate::conformance::for_every_agent;
use crate::conformance::rigs::{self, KEY, Rig};
use crate::fixture::{Deck, Repository};
use crate::spoken::*;

/// A server whose `anthropic` and `openai` both lead to one scripted model.
async fn serve(steps: impl IntoIterator<Item = Step>) -> (Deck, ScriptedModel) {
    let mut deck = Deck::new();
    let model = ScriptedModel::start(steps).await.unwrap();
    rigs::anthropic::Agent::set_up(&mut deck, model.url());
    rigs::openai::Agent::set_up(&mut deck, model.url());
    (deck.started().await, model)
}

async fn tried(deck: &Deck, agent: &str) -> Value {
    deck.settled(&deck.launch("Go", &[agent]).await[0]).await
}

async fn told(deck: &Deck, attempt: &Value) -> String {
    json!(deck.transcript(text(&attempt["id"])).await).to_string()
}

fn look() -> Step {
    rigs::anthropic::Agent::shell("ls")
}
