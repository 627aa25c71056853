//! Forges: a real Gitea, and a stand-in for GitHub that holds every request and reply to GitHub's description.

mod connections;
mod crashes;
mod dashboard;
mod github;
mod import;
mod inbound;
mod manual;
mod merges;
mod mirror;
mod pulls;
mod rule;
mod scale;
mod secrets;
mod site;
mod tap;
mod troubles;

use serde_json::{Value, json};

use self::site::{Site, User::*};
use self::tap::Tap;
use crate::fixture::{Deck, until};
use crate::spoken::*;

const SECRET: &str = "the-secret-of-the-webhook";

/// Makes two tests of each `async fn name(site: &Site)`.
macro_rules! on_both_forges {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            use $crate::forge::Site;

            #[tokio::test(flavor = "multi_thread")]
            async fn gitea() {
                let site = Site::gitea().await;
                super::$name(&site).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn github() {
                let site = Site::github().await;
                super::$name(&site).await;
                site.assert_conforms().await;
            }
        }
    )*};
}
use on_both_forges;

/// It polls only when it is told to, so whatever else it learns came by a webhook.
fn quiet_deck() -> Deck {
    Deck::new().with("FLIGHTDECK_FORGE_POLL_SECONDS", "3600")
}

fn eager_deck() -> Deck {
    Deck::new().with("FLIGHTDECK_FORGE_POLL_SECONDS", "1")
}

/// A draft whose tasks are `t1`, `t2` and so on. Each writes the file of its name.
async fn planned(deck: &Deck, title: &str, tasks: usize) -> String {
    let task = |n| {
        let key = format!("t{n}");
        json!({
            "key": key, "title": format!("Task {n}"), "description": format!("Write {key}"), "type": "implementation",
            "ownedPaths": [key], "agent": format!("cmd:date +%N >> {key}"),
        })
    };
    let milestone = json!({ "key": "all", "title": "All", "description": "All", "tasks": Vec::from_iter((1..=tasks).map(task)) });
    let flight = id(&ok(deck, &["create", title]).await).to_owned();
    let input =
        json!({ "flightId": flight, "text": json!({ "milestones": [milestone] }).to_string() });
    deck.api().mutate("applyPlan", input, "position").await;
    flight
}

/// The Flight's title, and each task's title, labels and whether it is closed.
async fn our_side(deck: &Deck, flight: &str) -> (String, Vec<Value>) {
    let query =
        "query($id: ID!) { flight(id: $id) { title plan { tasks { title closed labels } } } }";
    let flight = deck.api().query(query, json!({ "id": flight })).await["flight"].take();
    (
        text(&flight["title"]).to_owned(),
        flight["plan"]["tasks"].as_array().unwrap().clone(),
    )
}

/// The same of an issue.
fn as_task(issue: &Value) -> Value {
    let mut labels: Vec<_> = each(&issue["labels"], "/name")
        .into_iter()
        .map(text)
        .collect();
    labels.sort_unstable();
    json!({ "title": issue["title"], "closed": issue["state"] == "closed", "labels": labels })
}

/// What a command prints, once `holds` is true of it.
async fn when(deck: &Deck, args: &[&str], holds: impl Fn(&Value) -> bool) -> Value {
    let mut printed = Value::Null;
    until(&args.join(" "), async || {
        printed = deck.cli(&[&["--json"], args].concat()).await.json();
        holds(&printed) || {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            false
        }
    })
    .await;
    printed
}

/// A forge tells the time in whole seconds, so an edit is newer only in a later one.
async fn next_second() {
    let now = chrono::Utc::now().timestamp();
    until("the next second", async || {
        chrono::Utc::now().timestamp_millis() > now * 1000 + 1020
    })
    .await;
}
