//! Roles, their chat and their calls, through the real program.

mod calls;
mod chat;
mod deliveries;
mod example;
mod peers;
mod reminders;
mod roles;
mod tasks;

use serde_json::{Value, json};

use crate::fixture::{Deck, until};
use crate::spoken::{id, ok, text};

/// An agent that runs each line of a call which starts with `$ `, up to any heading, and repeats any answers that it is brought.
pub const OBEDIENT: &str = r#"cmd:asked=$(cat)
fd() { "$FLIGHTDECK_PROGRAM" "$@"; }
pass() { until [ -e "$SANDBOX/$1" ]; do sleep 0.05; done; }
case $asked in
'[Team · answers'*) printf %s "$asked" ;;
*) eval "$(printf '%s\n' "$asked" | sed -n '/^## /q; s/^\$ //p')" ;;
esac"#;

/// Names the file whose text is the time, for the server's reminders and timeouts.
const CLOCK: &str = "FLIGHTDECK_TEST_CLOCK";

fn with_clock(deck: Deck) -> Deck {
    let file = deck.path("clock");
    deck.with(CLOCK, file.to_str().unwrap())
}

fn set_clock(deck: &Deck, time: &str) {
    std::fs::write(deck.path("clock.new"), time).unwrap();
    std::fs::rename(deck.path("clock.new"), deck.path("clock")).unwrap();
}

async fn add(deck: &Deck, name: &str, flags: &[&str]) -> Value {
    ok(
        deck,
        &[&["role", "add", name, "--agent", OBEDIENT], flags].concat(),
    )
    .await
}

async fn team_of(deck: Deck, names: &[&str]) -> Deck {
    let deck = deck.started().await;
    for name in names {
        add(&deck, name, &[]).await;
    }
    deck
}

/// Has a role run a line, and gives the call once it has succeeded.
async fn ask(deck: &Deck, role: &str, line: &str) -> Value {
    ok(deck, &["ask", role, &format!("$ {line}")]).await
}

/// Gives the id of the call at once.
async fn send(deck: &Deck, role: &str, line: &str) -> String {
    id(&ok(
        deck,
        &["team", "call", "--role", role, &format!("$ {line}")],
    )
    .await[0])
    .to_owned()
}

async fn answer_to(deck: &Deck, call: &str) -> String {
    text(&ok(deck, &["team", "wait", call]).await[0]["answer"]["text"]).to_owned()
}

/// `selection` of the repository's team.
async fn read(deck: &Deck, selection: &str) -> Value {
    let query = format!("query($project: String) {{ team(project: $project) {{ {selection} }} }}");
    deck.api()
        .query(&query, json!({ "project": deck.repo.path }))
        .await["team"]
        .take()
}

/// Oldest first.
async fn all(deck: &Deck, list: &str, selection: &str) -> Value {
    let mut nodes = read(
        deck,
        &format!("{list}(first: 100) {{ nodes {{ {selection} }} }}"),
    )
    .await[list]["nodes"]
        .take();
    nodes.as_array_mut().unwrap().reverse();
    nodes
}

async fn until_quiet(deck: &Deck) {
    let query = "roles { settled } calls(open: true) { nodes { id } }";
    until("the team is quiet", async || {
        let team = read(deck, query).await;
        team["calls"]["nodes"] == json!([])
            && team["roles"]
                .as_array()
                .unwrap()
                .iter()
                .all(|it| it["settled"] == true)
    })
    .await;
}

async fn assert_replays(deck: &Deck) {
    deck.cli(&["log", "rebuild", "--check"]).await.exits(0);
}
