//! The command line, as a person or a script uses it: the real program, with a real server behind it.

mod attempts;
mod conversations;
mod demo;
mod flights;
mod following;
mod manual;
mod output;
mod relay;
mod server;
mod settings;
mod setup;
#[cfg(target_os = "linux")]
pub mod terminal;

use std::fs::{self, File};
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::fixture::{Deck, Ran, until};

/// An agent that says when it has started, and then works until the test lets it finish.
const HELD: &str = r#"cmd:echo $$ > "$SANDBOX/started"; echo before
    until [ -e "$SANDBOX/go" ]; do sleep 0.05; done; echo after; echo done > result"#;

/// What a command that succeeds prints with `--json`.
async fn json(deck: &Deck, args: &[&str]) -> Value {
    deck.cli(&[&["--json"], args].concat())
        .await
        .exits(0)
        .json()
}

/// The error of a command that is refused.
async fn refusal(deck: &Deck, args: &[&str]) -> Value {
    deck.cli(&[&["--json"], args].concat())
        .await
        .exits(1)
        .json()["error"]
        .take()
}

#[track_caller]
fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is not a string"))
}

#[track_caller]
fn assert_mentions(whole: &str, part: &str) {
    assert!(whole.contains(part), "`{part}` is not in:\n{whole}");
}

/// Runs one script to review, and gives its attempt's short id.
async fn reviewed(deck: &Deck, script: &str) -> String {
    let flight = json(
        deck,
        &["run", "Do the task", "--agent", &format!("cmd:{script}")],
    )
    .await;
    text(&flight["attempts"][0]["shortId"]).to_owned()
}

/// A command that runs while the test goes on.
struct Started<'a> {
    deck: &'a Deck,
    child: Child,
}

impl<'a> Started<'a> {
    fn new(deck: &'a Deck, args: &[&str]) -> Self {
        let file = |name| File::create(deck.path(name)).unwrap();
        Self {
            deck,
            child: deck
                .command(args)
                .stdout(file("stdout"))
                .stderr(file("stderr"))
                .spawn()
                .unwrap(),
        }
    }

    fn written(&self, stream: &str) -> String {
        fs::read_to_string(self.deck.path(stream)).unwrap()
    }

    async fn writes(&self, stream: &str, part: &str) {
        until(part, async || self.written(stream).contains(part)).await;
    }

    fn interrupt(&self) {
        kill_process(Pid::from_child(&self.child), Signal::INT).unwrap();
    }

    async fn end(mut self) -> Ran {
        until("the command ends", async || {
            self.child.try_wait().unwrap().is_some()
        })
        .await;
        let code = self.child.wait().unwrap().code().unwrap_or(-1);
        Ran {
            code,
            stdout: self.written("stdout"),
            stderr: self.written("stderr"),
        }
    }
}

impl Drop for Started<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn server_pid(deck: &Deck) -> String {
    deck.server_json().unwrap()["pid"].to_string()
}

/// `kill -9` of a server that a command started.
async fn kill_server(deck: &Deck) {
    let pid = server_pid(deck);
    kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap(), Signal::KILL).unwrap();
    until("the server is gone", async || {
        !crate::fixture::is_running(&pid)
    })
    .await;
}

fn configure(deck: &Deck, file: &str) {
    fs::create_dir_all(deck.path("data")).unwrap();
    fs::write(deck.path("data/config.toml"), file).unwrap();
}
