//! Outbound webhooks, against endpoints on loopback.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use crate::component;
use crate::fixture::{Database, Deck, examples, on_both_databases, until};
use crate::spoken::*;

on_both_databases!(events_arrive_in_order_through_failures_and_a_crash);

pub const SECRET: &str = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";
/// A status that stands for never answering.
const HANG: u16 = 0;

#[derive(Default)]
struct Script {
    statuses: VecDeque<u16>,
    heard: Vec<(Instant, String, Value)>,
}

/// It answers with these statuses, and then with 204.
pub struct Endpoint(pub String, Arc<Mutex<Script>>);

impl Endpoint {
    pub async fn start(statuses: &[u16]) -> Self {
        let script = Arc::new(Mutex::new(Script {
            statuses: statuses.iter().copied().collect(),
            heard: Vec::new(),
        }));
        let shared = script.clone();
        let answer = async move |headers: HeaderMap, body: String| {
            let status = {
                let mut script = shared.lock().unwrap();
                let id = headers["webhook-id"].to_str().unwrap().to_owned();
                script
                    .heard
                    .push((Instant::now(), id, serde_json::from_str(&body).unwrap()));
                script.statuses.pop_front().unwrap_or(204)
            };
            if status == HANG {
                std::future::pending::<()>().await;
            }
            (
                StatusCode::from_u16(status).unwrap(),
                [
                    ("retry-after", if status == 429 { "3" } else { "0" }),
                    ("location", "/"),
                ],
            )
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        Self(url, script)
    }

    async fn register(&self, deck: &Deck, name: &str, flags: &[&str]) -> Value {
        ok(
            deck,
            &[
                &[
                    "webhook", "add", name, "--url", &self.0, "--secret", "env:HOOK",
                ],
                flags,
            ]
            .concat(),
        )
        .await
    }

    pub fn all_heard(&self) -> String {
        self.1
            .lock()
            .unwrap()
            .heard
            .iter()
            .map(|(.., body)| body.to_string())
            .collect()
    }

    /// The first `count` bodies.
    async fn bodies(&self, count: usize) -> Value {
        until("it has heard enough", async || {
            self.1.lock().unwrap().heard.len() >= count
        })
        .await;
        self.1.lock().unwrap().heard[..count]
            .iter()
            .map(|(.., body)| body.clone())
            .collect()
    }

    async fn titles(&self, count: usize) -> String {
        each(&self.bodies(count).await, "/data/content/title")
            .into_iter()
            .map(text)
            .collect()
    }
}

async fn create(deck: &Deck, titles: &str) {
    for title in titles.chars() {
        ok(
            deck,
            &["issue", "create", &title.to_string(), "--label", "unwanted"],
        )
        .await;
    }
}

async fn state_becomes(deck: &Deck, state: &str) {
    until(state, async || {
        ok(deck, &["webhook", "list"]).await[0]["state"] == state
    })
    .await;
}

async fn events_arrive_in_order_through_failures_and_a_crash(database: Database) {
    let mut deck = Deck::new()
        .on(&database)
        .with("HOOK", SECRET)
        .started()
        .await;
    create(&deck, "0").await;
    let dead = Endpoint::start(&[HANG; 9]).await;
    let endpoint = Endpoint::start(&[302, 429, 204, HANG]).await;
    endpoint
        .register(&deck, "ci", &["--type", "issue.created"])
        .await;
    dead.register(&deck, "dead", &[]).await;
    create(&deck, "abc").await;
    assert_eq!(endpoint.titles(4).await, "aaab");
    deck.crash_and_restart().await;
    assert_eq!(endpoint.titles(6).await, "aaabbc");

    let heard = endpoint.1.lock().unwrap().heard.clone();
    assert!(
        heard[1].0 - heard[0].0 >= Duration::from_secs(1)
            && heard[2].0 - heard[1].0 >= Duration::from_secs(3)
    );
    assert!(heard[0].1 == heard[2].1 && heard[3].1 == heard[4].1 && heard[4].1 != heard[5].1);
    let mut sent = heard[5].2["data"].clone();
    sent.as_object_mut().unwrap().remove("logId").unwrap();
    let fields = Vec::from_iter(sent.as_object().unwrap().keys().cloned()).join(" ");
    let query = format!("query($at: Position!) {{ event(position: $at) {{ {fields} }} }}");
    assert_eq!(
        deck.api()
            .query(&query, json!({ "at": sent["position"] }))
            .await["event"],
        sent
    );

    until("it is kept", async || {
        ok(&deck, &["webhook", "list"]).await[0]["position"] == sent["position"]
    })
    .await;
    assert_eq!(
        each(&ok(&deck, &["webhook", "log", "ci"]).await, "/status"),
        [204, 204, 204, 429, 302]
    );
    ok(&deck, &["log", "rebuild"]).await;
    ok(&deck, &["webhook", "redeliver", "CI", "--after", "0"]).await;
    assert_eq!(endpoint.titles(10).await, "aaabbc0abc");
}

#[tokio::test]
async fn an_endpoint_that_is_gone_is_paused_and_misses_nothing() {
    let deck = Deck::new().with("HOOK", SECRET).started().await;
    let endpoint = Endpoint::start(&[410, 204, 204]).await;
    endpoint
        .register(&deck, "ci", &["--type", "issue.created"])
        .await;
    create(&deck, "a").await;
    state_becomes(&deck, "PAUSED").await;
    create(&deck, "b").await;
    ok(&deck, &["webhook", "resume", "ci"]).await;
    assert_eq!(endpoint.titles(3).await, "aab");

    endpoint.1.lock().unwrap().statuses.extend([400; 20]);
    create(&deck, "cd").await;
    state_becomes(&deck, "FAILING").await;
    let stuck = ok(&deck, &["webhook", "log", "ci", "-n", "1"]).await[0].take();
    ok(&deck, &["webhook", "pause", "ci"]).await;
    ok(
        &deck,
        &[
            "webhook",
            "redeliver",
            "ci",
            "--after",
            text(&stuck["position"]),
        ],
    )
    .await;
    *endpoint.1.lock().unwrap() = Script::default();
    ok(&deck, &["webhook", "resume", "ci"]).await;
    assert_eq!(endpoint.titles(1).await, "d");

    assert_eq!(
        ok(&deck, &["webhook", "remove", "ci"]).await["state"],
        "REMOVED"
    );
    let flight = ok(&deck, &["create", "F"]).await;
    let other = Endpoint::start(&[]).await;
    other
        .register(&deck, "ci", &["--flight", id(&flight), "--after", "0"])
        .await;
    create(&deck, "e").await;
    ok(&deck, &["edit", id(&flight), "--title", "G"]).await;
    assert_eq!(
        (
            other.titles(2).await,
            endpoint.1.lock().unwrap().heard.len()
        ),
        ("FG".into(), 1)
    );
}

#[tokio::test]
async fn a_webhook_that_could_not_work_is_refused_and_only_an_admin_has_any() {
    let deck = Deck::new()
        .with("HOOK", SECRET)
        .with("SHORT", "whsec_c2hvcnQ=")
        .started()
        .await;
    let endpoint = Endpoint::start(&[]).await;
    let good = json!({ "name": "ci", "url": endpoint.0, "secret": "env:HOOK" });
    for (field, value, named) in [
        ("name", json!("a b"), "valid name"),
        ("url", json!("example"), "cannot be read"),
        ("url", json!("file:///tmp/hook"), "not `http`"),
        (
            "url",
            json!(endpoint.0.replace("//", "//me:hunter2@")),
            "a password",
        ),
        ("secret", json!(SECRET), "by reference"),
        ("secret", json!("env:SHORT"), "24 to 64 bytes"),
        ("secret", json!("env:UNSET"), "start the server with UNSET"),
        (
            "types",
            json!(["issue.*", "worktree.landd"]),
            "did you mean `worktree.landed`",
        ),
        ("after", json!("999"), "past the head"),
    ] {
        let mut input = good.clone();
        input[field] = value;
        let said = deck
            .api()
            .try_mutate("registerWebhook", input)
            .await
            .to_string();
        assert!(
            said.contains(named) && !said.contains(SECRET) && !said.contains("hunter2"),
            "{said}"
        );
    }
    let operator = deck.api().with_token(text(
        &ok(&deck, &["token", "create", "op", "--scope", "operate"]).await["secret"],
    ));
    assert_eq!(
        operator.refused("registerWebhook", good.clone()).await["code"],
        "FORBIDDEN"
    );
    endpoint.register(&deck, "ci", &[]).await;
    assert_eq!(
        deck.api().refused("registerWebhook", good).await["code"],
        "ALREADY_EXISTS"
    );
    assert_eq!(
        operator
            .refused("pauseWebhook", json!({ "webhook": "ci" }))
            .await["code"],
        "FORBIDDEN"
    );
    assert_eq!(
        operator.refusal("{ webhooks { url } }", json!({})).await["code"],
        "FORBIDDEN"
    );
    assert!(
        !json!(deck.api().events().await)
            .to_string()
            .contains(&SECRET[6..])
    );
}

#[tokio::test]
async fn the_manuals_receiver_verifies_what_the_manuals_commands_send() {
    let node = component::node();
    let modules = component::node_modules();
    let block = |tag: &str| examples("webhooks.md", tag).remove(0);
    let deck = Deck::new().with("HOOK", SECRET).started().await;
    let commands = block("sh");
    let (make_secret, rest) = commands.split_once('\n').unwrap();
    deck.shell(make_secret, &[]).await;

    std::os::unix::fs::symlink(modules, deck.path("node_modules")).unwrap();
    std::fs::write(deck.path("receiver.mjs"), block("js")).unwrap();
    let mut receiver = tokio::process::Command::new(node);
    receiver
        .arg(deck.path("receiver.mjs"))
        .env_clear()
        .env("PORT", "0")
        .env("SECRET", deck.marked("home/hook.secret").await);
    let _receiver = receiver
        .stdout(std::fs::File::create(deck.path("printed")).unwrap())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let url = format!(
        "http://127.0.0.1:{}/",
        deck.marked("printed").await.rsplit(' ').next().unwrap()
    );

    ok(
        &deck,
        &[
            "webhook", "add", "forged", "--url", &url, "--secret", "env:HOOK", "--type", "issue.*",
        ],
    )
    .await;
    deck.shell(rest, &[("ENDPOINT", &url)]).await;
    create(&deck, "界").await;
    until("both are verified", async || {
        deck.marked("printed")
            .await
            .contains("issue.created Try the webhook\nissue.created 界")
    })
    .await;
    state_becomes(&deck, "FAILING").await;
    assert_eq!(
        ok(&deck, &["webhook", "log", "forged"]).await[0]["status"],
        401
    );
}
