//! MCP servers: the client, the definitions and trust, against a real server. Agents' use of them is in `conformance`.

mod client;
mod commands;
mod server;

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::fixture::Deck;

pub const SERVER: &str = env!("CARGO_BIN_EXE_mcp-test-server");
/// A dummy, but one that a search would find.
pub const SECRET: &str = "hush-7d41c9e2";

/// What the server's `greet` answers when it was given the secret.
pub fn greeting(name: &str, label: &str) -> String {
    format!(
        "Hello {name}, from {label} with {}",
        SECRET.chars().rev().collect::<String>()
    )
}

/// The definition of a stdio server that tells [`starts`] of itself.
pub fn stdio(deck: &Deck, label: &str) -> Value {
    json!({ "command": SERVER, "args": ["stdio", deck.path("starts"), label], "env": { "WORD": SECRET } })
}

/// The label and the pid of each stdio server that has started.
pub fn starts(deck: &Deck) -> Vec<(String, String)> {
    let starts = fs::read_to_string(deck.path("starts")).unwrap_or_default();
    starts
        .lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(label, pid)| (label.into(), pid.into()))
        .collect()
}

pub fn has_started(deck: &Deck, label: &str) -> bool {
    starts(deck).iter().any(|(started, _)| started == label)
}

/// `file` is a path in the sandbox, such as `repo/.mcp.json`.
pub fn define(deck: &Deck, file: &str, servers: Value) {
    fs::create_dir_all(deck.path(file).parent().unwrap()).unwrap();
    fs::write(
        deck.path(file),
        format!("{:#}\n", json!({ "mcpServers": servers })),
    )
    .unwrap();
}

/// `more` is whatever else the test was told.
pub async fn assert_secret_is_kept(deck: &Deck, more: &str) {
    for (place, text) in [
        ("the log", &json!(deck.api().events().await).to_string()),
        ("the server's logging", &deck.server_log()),
        ("a reply or a program's arguments", &more.to_owned()),
    ] {
        assert!(!text.contains(SECRET), "the secret is in {place}");
    }
}

/// The server over HTTP, until it is dropped.
pub struct Remote {
    pub url: String,
    _process: Child,
}

impl Remote {
    pub async fn start() -> Self {
        let mut command = Command::new(SERVER);
        command
            .arg("http")
            .env_clear()
            .env("WORD", SECRET)
            .stdout(Stdio::piped())
            .kill_on_drop(true);
        let mut process = command.spawn().unwrap();
        let url = BufReader::new(process.stdout.take().unwrap())
            .lines()
            .next_line()
            .await
            .unwrap()
            .unwrap();
        Self {
            url,
            _process: process,
        }
    }

    /// Its definition, which takes the secret from `$MCP_WORD`.
    pub fn definition(&self) -> Value {
        json!({ "type": "http", "url": self.url, "headers": { "Authorization": "Bearer ${MCP_WORD}" } })
    }
}
