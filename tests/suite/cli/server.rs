//! Running the server, finding it, starting it in the background, and stopping it.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use futures::future::join_all;
use serde_json::json;

use super::{Started, assert_mentions, configure, json, kill_server, refusal, server_pid, text};
use crate::fixture::{Deck, PROGRAM, is_running, until};

fn mode(deck: &Deck, name: &str) -> u32 {
    fs::metadata(deck.path(name)).unwrap().permissions().mode() & 0o777
}

#[tokio::test]
async fn a_server_announces_itself_privately_and_withdraws_on_a_signal() {
    let deck = Deck::new();
    let server = Started::new(&deck, &["serve", "--json"]);
    server.writes("stdout", "}").await;
    let announced = deck.server_json().unwrap();
    assert_eq!(
        announced.as_object().unwrap().keys().collect::<Vec<_>>(),
        ["url", "token", "pid"]
    );
    assert_eq!(mode(&deck, "data/server.json"), 0o600);

    server.interrupt();
    let ended = server.end().await.exits(0);
    assert_eq!(
        ended.json(),
        json!({ "url": announced["url"], "pid": announced["pid"] })
    );
    assert!(!ended.stderr.contains(text(&announced["token"])));
    assert_eq!(deck.server_json(), None);
}

#[tokio::test]
async fn a_second_server_is_refused_and_leaves_the_first_alone() {
    let deck = Deck::start().await;
    let before = deck.server_json();
    let error = refusal(&deck, &["serve"]).await;
    assert_eq!(error["code"], "ALREADY_EXISTS");
    assert_mentions(
        text(&error["message"]),
        &format!("pid {}", deck.server_pid()),
    );
    assert_eq!(deck.server_json(), before);
}

#[tokio::test]
async fn commands_that_race_start_one_server() {
    let deck = Deck::new();
    join_all((0..8).map(|_| json(&deck, &["create", "A draft"]))).await;
    assert_eq!(json(&deck, &["list"]).await.as_array().unwrap().len(), 8);
    let log = fs::read_to_string(deck.path("data/server.log")).unwrap();
    assert_eq!(
        (log.matches(" ready ").count(), log.matches("error").count()),
        (1, 0),
        "{log}"
    );
}

#[tokio::test]
async fn a_background_server_keeps_none_of_the_callers_pipes() {
    let deck = Deck::new();
    let mut shell = Command::new("sh");
    shell
        .args(["-c", r#""$0" list --json 7>&1"#, PROGRAM])
        .env_clear()
        .envs(&deck.environment);
    // Reading to the end of the pipe returns only once nobody holds it.
    assert_eq!(Deck::run(shell).await.exits(0).json(), json!([]));
    let pid = rustix::process::Pid::from_raw(server_pid(&deck).parse().unwrap());
    assert_eq!(rustix::process::getsid(pid).ok(), pid);
}

#[tokio::test]
async fn after_a_kill_the_next_server_has_the_same_database_until_the_file_names_another() {
    let deck = Deck::new();
    let server = Started::new(
        &deck,
        &["serve", "--database-url", "sqlite:../elsewhere.db"],
    );
    until("the server is ready", async || deck.server_json().is_some()).await;
    let flight = json(&deck, &["create", "Kept elsewhere"]).await;
    drop(server);

    assert_eq!(json(&deck, &["list"]).await[0]["id"], flight["id"]);
    kill_server(&deck).await;
    assert_eq!(json(&deck, &["list"]).await[0]["id"], flight["id"]);
    assert!(deck.path("elsewhere.db").exists());
    assert_eq!(mode(&deck, "data/last-database.json"), 0o600);

    json(&deck, &["stop"]).await;
    configure(&deck, "database_url = 'sqlite:other.db'");
    assert_eq!(json(&deck, &["list"]).await, json!([]));
    assert!(deck.path("data/other.db").exists());
}

#[tokio::test]
async fn a_busy_port_is_refused_in_the_foreground_and_passed_over_in_the_background() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let deck = Deck::new().with("FLIGHTDECK_LISTEN", &address);
    assert_mentions(
        text(&refusal(&deck, &["serve"]).await["message"]),
        &format!("cannot listen on {address}"),
    );
    assert_eq!(json(&deck, &["list"]).await, json!([]));
    assert_ne!(
        deck.server_json().unwrap()["url"],
        format!("http://{address}")
    );
}

#[tokio::test]
async fn a_server_that_cannot_start_says_why() {
    let deck = Deck::new().with("FLIGHTDECK_DATABASE_URL", "sqlite:no/such/folder.db");
    let error = refusal(&deck, &["list"]).await;
    assert_eq!(error["code"], "STORE_UNAVAILABLE");
    assert_mentions(text(&error["message"]), "cannot start the server");
    assert_mentions(text(&error["message"]), "no/such/folder.db");
}

#[tokio::test]
async fn a_named_server_is_used_without_a_proxy_or_certificates_and_never_started() {
    let mut host = Deck::start().await;
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let guest = Deck::new()
        .with(
            "FLIGHTDECK_URL",
            &format!("{}/graphql", host.api().url.trim_end_matches("/graphql")),
        )
        .with(
            "http_proxy",
            &format!("http://{}", proxy.local_addr().unwrap()),
        )
        .with("SSL_CERT_FILE", "/dev/null")
        .with("SSL_CERT_DIR", "/dev/null");
    assert_eq!(refusal(&guest, &["list"]).await["code"], "UNAUTHENTICATED");
    let guest = guest.with("FLIGHTDECK_TOKEN", "wrong");
    assert_eq!(refusal(&guest, &["list"]).await["code"], "UNAUTHENTICATED");
    let guest = guest.with("FLIGHTDECK_TOKEN", &host.api().token);
    assert_eq!(json(&guest, &["list"]).await, json!([]));
    assert_eq!(refusal(&guest, &["stop"]).await["code"], "INVALID_INPUT");

    host.kill();
    assert_eq!(
        refusal(&guest, &["list"]).await["code"],
        "SERVER_UNAVAILABLE"
    );
    assert!(!guest.path("data").exists());
}

#[tokio::test]
async fn stop_ends_the_server_and_never_signals_a_pid_that_it_only_read() {
    let deck = Deck::new();
    assert_eq!(json(&deck, &["stop"]).await, json!({ "stopped": false }));
    json(&deck, &["list"]).await;
    let mut announced = deck.server_json().unwrap();
    let pid = server_pid(&deck);
    assert_eq!(json(&deck, &["stop"]).await, json!({ "stopped": true }));
    assert_eq!(deck.server_json(), None);
    until("the server is gone", async || !is_running(&pid)).await;

    let mut bystander = tokio::process::Command::new("sleep")
        .arg("120")
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    announced["pid"] = json!(bystander.id());
    fs::write(deck.path("data/server.json"), announced.to_string()).unwrap();
    assert_eq!(json(&deck, &["stop"]).await, json!({ "stopped": false }));
    assert_eq!(bystander.try_wait().unwrap(), None);
}

#[tokio::test]
async fn a_token_does_what_its_scope_allows_until_it_is_revoked() {
    let deck = Deck::new();
    let secret = deck
        .cli(&["token", "create", "viewer"])
        .await
        .exits(0)
        .stdout;
    let as_viewer = async |args: &[&str]| {
        let mut command = deck.command(&[args, &["--json"]].concat());
        command.env("FLIGHTDECK_TOKEN", &secret);
        Deck::run(command).await
    };
    let attempt = super::reviewed(&deck, "echo new > file").await;
    assert_eq!(
        as_viewer(&["diff", &attempt]).await.exits(0).json()["diff"]["fileCount"],
        1
    );
    assert_eq!(
        as_viewer(&["accept", &attempt]).await.exits(1).json()["error"]["code"],
        "FORBIDDEN"
    );

    assert_eq!(
        json(&deck, &["token", "revoke", "viewer"]).await["revoked"],
        true
    );
    assert_eq!(
        as_viewer(&["list"]).await.exits(1).json()["error"]["code"],
        "UNAUTHENTICATED"
    );
    assert_mentions(
        &deck.cli(&["token", "list"]).await.exits(0).stdout,
        "viewer  read   revoked",
    );
}
