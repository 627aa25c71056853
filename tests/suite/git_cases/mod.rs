//! Faults that users of tools like this one have met, each run through the real server with a `cmd:` agent.

mod keeping;
mod landing;
mod launching;
mod preparing;
mod processes;
mod provided;
mod scale;

use serde_json::{Value, json};

use crate::fixture::{Deck, Repository};

/// Each way of closing an attempt.
const ROUTES: [&str; 4] = [
    "acceptAttempt",
    "rejectAttempt",
    "cancelAttempt",
    "deleteFlight",
];

async fn close(deck: &Deck, route: &str, attempt: &str) -> Value {
    if route != "deleteFlight" {
        return deck.act(route, attempt).await;
    }
    deck.api()
        .mutate(
            route,
            json!({ "flightId": deck.attempt(attempt).await["flightId"] }),
            "position",
        )
        .await;
    deck.settled(attempt).await
}

async fn restore(deck: &Deck, attempt: &str) -> Repository {
    let path = deck.path(&format!("restored-{attempt}"));
    deck.act_with("restoreAttempt", attempt, json!({ "path": path }))
        .await;
    Repository::at(path)
}

async fn worktree(deck: &Deck, attempt: &str) -> Repository {
    Repository::at(
        deck.attempt(attempt).await["worktreePath"]
            .as_str()
            .unwrap(),
    )
}

async fn accepted(deck: &Deck, script: &str) -> String {
    let attempt = deck.reviewed(script).await;
    deck.act("acceptAttempt", &attempt).await;
    attempt
}

async fn land(deck: &Deck, attempt: &str) {
    let landing = deck.act("landAttempt", attempt).await["landing"].take();
    assert_eq!(landing["state"], "LANDED", "{landing:#}");
}

/// Checks that landing fails with `code` and leaves the base alone. Gives the message and the hint.
async fn refused_landing(deck: &Deck, attempt: &str, code: &str) -> String {
    let before = (
        deck.repo.head(),
        deck.repo.git(&["status", "--porcelain"]),
        deck.repo.worktrees(),
    );
    let landing = deck.act("landAttempt", attempt).await["landing"].take();
    assert_eq!(
        (&landing["state"], &landing["problem"]["code"]),
        (&json!("FAILED"), &json!(code)),
        "{landing:#}"
    );
    assert_eq!(
        (
            deck.repo.head(),
            deck.repo.git(&["status", "--porcelain"]),
            deck.repo.worktrees()
        ),
        before
    );
    format!(
        "{}\n{}",
        landing["problem"]["message"].as_str().unwrap(),
        landing["problem"]["hint"].as_str().unwrap()
    )
}

/// Adds the submodule `lib`, and pins it to a commit that exists only in the user's checkout.
pub fn add_unpushed_submodule(deck: &Deck) {
    let upstream = Repository::new(deck.path("upstream"));
    deck.repo.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        "-q",
        upstream.path.to_str().unwrap(),
        "lib",
    ]);
    let lib = Repository::at(deck.repo.path.join("lib"));
    lib.git(&["config", "user.name", "Test"]);
    lib.git(&["config", "user.email", "test@example.test"]);
    lib.commit("unpushed.txt", "never pushed\n");
    deck.repo.git(&["commit", "-qam", "Add lib"]);
}
