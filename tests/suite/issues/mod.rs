//! Issues, through the command line and the API.

mod board;
mod work;

use serde_json::{Value, json};

use crate::fixture::Deck;
use crate::spoken::*;

async fn issue(deck: &Deck, args: &[&str]) -> Value {
    ok(deck, &[&["issue"], args].concat()).await
}

async fn tickets(deck: &Deck, filter: &[&str]) -> String {
    let found = issue(deck, &[&["list"], filter].concat()).await;
    Vec::from_iter(
        each(&found, "/ticket")
            .into_iter()
            .map(|ticket| text(ticket).trim_start_matches("PKT-00")),
    )
    .join(" ")
}
