//! What was stored, or promised to a program, goes on working. `tests/released` holds both.

use std::fs;

use flightdeck_domain::log::Stored;
use flightdeck_domain::{Event, Position};
use serde_json::{Value, json};

use crate::component;
use crate::fixture::{Deck, assert_current, samples, workspace};
use crate::spoken::text;

const PROMISED: &str = "tests/released/schema.graphql";

/// Whether `whole` has all that `part` has.
fn holds(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(_), Value::Object(part)) => {
            part.iter().all(|(key, part)| holds(&whole[key], part))
        }
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len()
                && whole
                    .iter()
                    .zip(part)
                    .all(|(whole, part)| holds(whole, part))
        }
        _ => whole == part,
    }
}

#[test]
fn every_version_of_every_event_has_a_sample() {
    let names = Event::types()
        .into_iter()
        .flat_map(|it| (1..=it.version).map(move |n| samples::file_name(&it.name, n)));
    let missing = Vec::from_iter(names.filter(|name| !samples::folder().join(name).exists()));
    assert!(
        missing.is_empty(),
        "run a test that appends these with FLIGHTDECK_UPDATE_DOCS=1: {missing:#?}"
    );
}

#[test]
fn every_sample_is_read_and_loses_nothing() {
    let files = Vec::from_iter(
        fs::read_dir(samples::folder())
            .unwrap()
            .map(|entry| entry.unwrap().path()),
    );
    assert!(!files.is_empty());
    for file in files {
        let sample: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        let record = sample["record"].to_string();
        let content = sample["content"].to_string();
        let stored = Stored {
            position: Position(1),
            record,
            content,
            hash: String::new(),
        };
        let read = stored
            .read()
            .unwrap_or_else(|error| panic!("{file:?}: {error}"));
        let then = stored.unfolded().unwrap();
        let now = read.seal("", || [0; 16]).unwrap().unfolded().unwrap();
        // What an older version becomes is for its upcaster's test to say.
        if then.envelope.type_version
            == flightdeck_domain::log::Recorded::current_version(&then.envelope.type_name)
        {
            assert!(holds(&now.data, &then.data), "{file:?} became {}", now.data);
            assert!(
                then.content
                    .iter()
                    .all(|(field, text)| now.content.get(field) == Some(text)),
                "{file:?}"
            );
        }
    }
}

async fn compare(promised: &str, present: &str) -> Value {
    let deck = Deck::new();
    let mut node = std::process::Command::new(component::node());
    fs::write(
        deck.path("schemas"),
        json!({ "promised": promised, "present": present }).to_string(),
    )
    .unwrap();
    node.arg(workspace().join("tests/node/breaking.mjs"))
        .stdin(fs::File::open(deck.path("schemas")).unwrap());
    Deck::run(node).await.exits(0).json()
}

/// The promise is brought up to date only by a change that breaks nothing.
#[tokio::test]
async fn the_promised_schema_is_kept_and_current() {
    let promised = fs::read_to_string(workspace().join(PROMISED)).unwrap();
    let compared = compare(&promised, &flightdeck_server::graphql::sdl()).await;
    assert_eq!(compared["breaking"], json!([]));
    assert_current(PROMISED, &format!("{}\n", text(&compared["bare"])));
}

#[tokio::test]
async fn a_removed_field_a_new_null_and_a_new_demand_are_each_a_break() {
    let before = "type Query { a: ID b: ID! c: ID }";
    let after = "type Query { b: ID c(x: ID!): ID d: ID }";
    let compared = compare(before, after).await;
    assert_eq!(
        compared["breaking"].as_array().unwrap().len(),
        3,
        "{compared}"
    );
}
