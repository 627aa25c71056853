//! Memory, as a user meets it through the command line.

mod benchmark;
mod curator;
mod learning;
mod notes;
mod search;

use flightdeck_scripted_model::{ScriptedModel, Step};
use serde_json::{Value, json};

use crate::conformance::rigs::{Rig, anthropic};
use crate::fixture::{Database, Deck, Repository, on_both_databases, until};
use crate::spoken::{assert_mentions, each, exits, id, ok, refused, text};

const AGENT: &str = "anthropic:claude-sonnet-4-6";
const PROMPT: &str = "Add a migration for the invoices table";
const SIMILAR: &str = "Migrate invoice totals to cents";
const SAID: &str = "column total_cents is missing";
const CHECK: &str = "echo 'error: column total_cents' is missing; exit 3";

async fn with_model(mut deck: Deck) -> (Deck, ScriptedModel) {
    let model = ScriptedModel::start([]).await.unwrap();
    anthropic::Agent::set_up(&mut deck, model.url());
    (deck.started().await, model)
}

/// Runs a script that changes a file, and gives its Flight.
async fn fly(deck: &Deck, prompt: &str, flags: &[&str]) -> Value {
    ok(
        deck,
        &[&["run", prompt, "--agent", "cmd:date +%N >> work"], flags].concat(),
    )
    .await
}

fn attempt(flight: &Value) -> &str {
    id(&flight["attempts"][0])
}

fn other_project(deck: &Deck) -> String {
    Repository::new(deck.path("other"))
        .path
        .to_str()
        .unwrap()
        .to_owned()
}

/// The titles of what a search finds, best first.
async fn found(deck: &Deck, words: &str, flags: &[&str]) -> Vec<String> {
    let hits = ok(deck, &[&["memory", "search", words], flags].concat()).await;
    each(&hits, "/title")
        .into_iter()
        .map(|title| text(title).to_owned())
        .collect()
}

async fn assert_rebuilt_equals_live(deck: &Deck) {
    assert_eq!(
        ok(deck, &["log", "rebuild", "--check"]).await["differing"],
        0
    );
    assert_eq!(
        ok(deck, &["log", "rebuild", "--check", "search"]).await["differing"],
        0
    );
}

/// Built here, so that no scanner takes this file for a leak.
fn private_key() -> String {
    format!(
        "-----BEGIN {0}-----\nb3BlbnNzaC1rZXktdjEAAAAA\n-----END {0}-----",
        "OPENSSH PRIVATE KEY"
    )
}
