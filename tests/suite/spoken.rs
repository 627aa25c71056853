//! What commands print with `--json`, and ways to read it.

use serde_json::Value;

use crate::fixture::{Deck, until};

/// What a command that exits with `code` prints with `--json`.
pub async fn exits(deck: &Deck, code: i32, args: &[&str]) -> Value {
    deck.cli(&[&["--json"], args].concat())
        .await
        .exits(code)
        .json()
}

pub async fn ok(deck: &Deck, args: &[&str]) -> Value {
    exits(deck, 0, args).await
}

/// Checks that a command is refused with `code`, and gives the message and the hint.
pub async fn refused(deck: &Deck, code: &str, args: &[&str]) -> String {
    let error = exits(deck, 1, args).await["error"].take();
    assert_eq!(error["code"], code, "{error:#}");
    format!("{}\n{}", text(&error["message"]), text(&error["hint"]))
}

/// Runs one script until it has settled, and gives its attempt.
pub async fn run(deck: &Deck, script: &str, flags: &[&str]) -> Value {
    ok(
        deck,
        &[
            &["run", "Do the task", "--agent", &format!("cmd:{script}")],
            flags,
        ]
        .concat(),
    )
    .await["attempts"][0]
        .take()
}

/// What `show` prints, once `holds` is true of it.
pub async fn shown_when(deck: &Deck, id: &str, holds: impl Fn(&Value) -> bool) -> Value {
    let mut shown = Value::Null;
    until(id, async || {
        shown = ok(deck, &["show", id]).await;
        holds(&shown)
    })
    .await;
    shown
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is not a string"))
}

#[track_caller]
pub fn id(value: &Value) -> &str {
    text(&value["shortId"])
}

/// One field of each item of a list.
#[track_caller]
pub fn each<'a>(list: &'a Value, pointer: &str) -> Vec<&'a Value> {
    list.as_array()
        .unwrap_or_else(|| panic!("{list} is no list"))
        .iter()
        .map(|it| it.pointer(pointer).unwrap())
        .collect()
}

#[track_caller]
pub fn assert_mentions(whole: &str, parts: &[&str]) {
    for part in parts {
        assert!(whole.contains(part), "`{part}` is not in:\n{whole}");
    }
}
