//! Landing only what is proven, through the command line: checks, reviews, plans and supervision.

mod bounds;
mod checks;
mod compare;
mod cooperation;
mod gate;
mod inbox;
mod landing;
mod plans;
mod rework;
mod supervision;

use serde_json::{Value, json};

use crate::fixture::{Deck, Repository, until};
use crate::spoken::*;

/// A script's way to wait for the test.
const UNTIL_GO: &str = "until [ -e $SANDBOX/go ]; do sleep 0.05; done";

fn folder(attempt: &Value) -> Repository {
    Repository::at(text(&attempt["worktreePath"]))
}

fn verdict(verdict: &str, findings: Value) -> String {
    let report = json!({ "schemaVersion": 1, "verdict": verdict, "summary": "As I see it", "findings": findings, "evidence": [] });
    format!("```packetbench-review-gate\n{report}\n```\n")
}

/// Writes `$SANDBOX/pass` and `$SANDBOX/changes`, for a scripted reviewer to print.
fn write_verdicts(deck: &Deck) {
    let finding = json!([{ "severity": "error", "title": "Still a draft", "details": "Finish it", "filePath": "a", "line": 1 }]);
    std::fs::write(deck.path("pass"), verdict("pass", json!([]))).unwrap();
    std::fs::write(deck.path("changes"), verdict("changes_requested", finding)).unwrap();
}

/// It asks for changes as long as any file says DRAFT.
const REVIEWER: [&str; 4] = [
    "--reviewer",
    "cmd:if grep -rqs --exclude=.git DRAFT .; then cat $SANDBOX/changes; else cat $SANDBOX/pass; fi",
    "--criterion",
    "No drafts",
];

/// Each task is its key, what it depends on, and its script. It owns the file that is named for it.
fn plan(tasks: &[(&str, &[&str], &str)]) -> Value {
    let task = |(key, after, script): &(&str, &[&str], &str)| {
        json!({
            "key": key, "title": format!("Do {key}"), "description": format!("Write the file {key}"), "type": "implementation",
            "dependsOn": after, "ownedPaths": [key], "agent": format!("cmd:{script}"),
        })
    };
    let tasks: Vec<_> = tasks.iter().map(task).collect();
    json!({ "milestones": [{ "key": "all", "title": "All", "description": "All of it", "validationCriteria": ["It is tidy"], "tasks": tasks }] })
}

/// A draft with this plan.
async fn planned(deck: &Deck, plan: &Value) -> String {
    let flight = ok(deck, &["create", "Build the thing"]).await;
    let file = deck.path("plan.json");
    std::fs::write(&file, plan.to_string()).unwrap();
    ok(
        deck,
        &[
            "plan",
            "apply",
            id(&flight),
            "--file",
            file.to_str().unwrap(),
        ],
    )
    .await;
    id(&flight).to_owned()
}

/// A rebuild from the log gives what the live views did, and the Flight as of the head is the Flight now.
async fn assert_replays(deck: &Deck, flight: &str) {
    let fields = "status settled plan { tasks { key state attemptIds } } integration { state headCommit checks { tree } landing { state } }
        supervision { state hardStop { cause } actions { kind reason } } attempts { status checks { state } review { state } }";
    let query = format!(
        "query($id: ID!, $at: AsOf) {{ flight(id: $id, asOf: $at) {{ {fields} }} attention {{ id kind }} }}"
    );
    let live = deck.api().query(&query, json!({ "id": flight })).await;
    let at = json!({ "position": deck.api().head().await.to_string() });
    assert_eq!(
        deck.api()
            .query(&query, json!({ "id": flight, "at": at }))
            .await,
        live
    );
    ok(deck, &["log", "rebuild"]).await;
    assert_eq!(
        deck.api().query(&query, json!({ "id": flight })).await,
        live
    );
    ok(deck, &["log", "verify"]).await;
}
