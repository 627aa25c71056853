//! No work is lost, no secret leaks and nothing wedges, under the default settings. Every secret here is a dummy.

mod disk;
mod full_disk;
mod power_cut;
mod secrets;
mod wedges;
mod work;

use serde_json::{Value, json};

use crate::fixture::{Deck, Repository, until};
use crate::hosts::{Kind, on_every_host};
use crate::sealed::{Site, folder};
use crate::spoken::*;

const UNTIL_GO: &str = "until [ -e $SANDBOX/go ]; do sleep 0.05; done";

/// The latest snapshot, in a new folder.
async fn restored(deck: &Deck, id: &str) -> Repository {
    let to = deck.path(&format!("restored-{:x}", rand::random::<u64>()));
    ok(deck, &["restore", id, "--to", to.to_str().unwrap()]).await;
    Repository::at(to)
}

async fn export(deck: &Deck) -> String {
    deck.cli(&["log", "export"]).await.exits(0).stdout
}
