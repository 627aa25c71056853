//! `diff` and `logs` at size, and what reaches a pipe.

use std::fs;
use std::process::Stdio;

use serde_json::Value;

use super::{assert_mentions, json, reviewed, text};
use crate::fixture::Deck;

fn joined<'a>(items: impl IntoIterator<Item = &'a Value>, field: &str) -> String {
    items.into_iter().map(|item| text(&item[field])).collect()
}

#[tokio::test]
async fn a_piped_diff_of_many_pages_and_parts_gives_git_apply_the_same_tree() {
    let deck = Deck::new();
    let script = r#"mkdir many; for n in $(seq 120); do echo $n > many/$n; done; seq -f '%g 界' 200000 > long
        printf 'a\r\n\033[31mb' > 'odd name'; printf '\0\1' > binary; mv README.md moved.md; chmod +x many/1"#;
    let attempt = reviewed(&deck, script).await;
    let patch = deck.cli(&["diff", &attempt]).await.exits(0).stdout;
    fs::write(deck.path("patch"), &patch).unwrap();
    deck.repo.git(&["apply", "--index", "../patch"]);

    let printed = json(&deck, &["diff", &attempt]).await;
    assert_eq!(printed["diff"]["tree"], deck.repo.git(&["write-tree"]));
    assert_eq!(printed["shortId"], attempt);
    assert!(
        patch[patch.find("diff --git").unwrap()..]
            == joined(printed["diff"]["files"].as_array().unwrap(), "patch")
    );
}

#[tokio::test]
async fn a_diff_shows_edits_made_by_hand_and_can_be_narrowed() {
    let deck = Deck::new();
    let attempt = reviewed(
        &deck,
        "mkdir src; echo 1 > src/a; echo 2 > src2; rm README.md",
    )
    .await;
    fs::write(
        format!(
            "{}/src/b",
            text(&json(&deck, &["show", &attempt]).await["worktreePath"])
        ),
        "by hand\n",
    )
    .unwrap();
    let summary = deck
        .cli(&["diff", &attempt, "--stat"])
        .await
        .exits(0)
        .stdout;
    insta::assert_snapshot!(summary.lines().skip(2).map(str::trim).collect::<Vec<_>>().join("\n"), @r"
    D  README.md  +0 -3
    A  src/a  +1 -0
    A  src/b  +1 -0
    A  src2  +1 -0
    ");
    let narrowed = json(&deck, &["diff", &attempt, "./src/", "--stat"]).await;
    assert_eq!(
        joined(narrowed["diff"]["files"].as_array().unwrap(), "path"),
        "src/asrc/b"
    );
    assert_mentions(
        &deck
            .cli(&["diff", &attempt, "elsewhere"])
            .await
            .exits(0)
            .stderr,
        "no changed file",
    );
}

#[tokio::test]
async fn logs_give_long_output_whole() {
    let deck = Deck::new();
    let attempt = reviewed(&deck, "seq -f '%g 界' 300000").await;
    let written: String = (1..=300_000)
        .map(|number| format!("{number} 界\n"))
        .collect();
    let logs = deck.cli(&["logs", &attempt]).await.exits(0).stdout;
    assert!(logs == format!("[owner] Do the task\n[stdout]\n{written}[turn end] turn 1 ended\n"));
    let printed = json(&deck, &["logs", &attempt]).await;
    assert!(
        joined(
            printed["transcript"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|it| it["kind"] == "STDOUT"),
            "text"
        ) == written
    );
}

#[tokio::test]
async fn a_closed_pipe_ends_a_command_quietly() {
    let deck = Deck::new();
    let attempt = reviewed(&deck, "seq 100000 | tee long").await;
    for args in [
        &["logs", &attempt][..],
        &["diff", &attempt],
        &["diff", &attempt, "--json"],
        &["completions", "bash"],
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ended = deck
            .command(args)
            .stdout(writer)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        assert_eq!(
            (
                ended.status.code(),
                &*String::from_utf8_lossy(&ended.stderr)
            ),
            (Some(0), ""),
            "{args:?}"
        );
    }
}

#[tokio::test]
async fn nothing_that_an_agent_writes_reaches_the_screen_as_a_control_character() {
    let deck = Deck::new();
    let script = r#"cmd:evil=$(printf '\033]0;title\007\033[2J\302\2332J\r'); echo "$evil" > "$evil"
        echo "$evil"; echo "$evil" >&2; false"#;
    let flight = deck
        .cli(&["run", "Title \x1b[2J", "--agent", script, "--json"])
        .await
        .exits(1)
        .json();
    let (flight, attempt) = (
        text(&flight["shortId"]),
        text(&flight["attempts"][0]["shortId"]),
    );
    for args in [
        &["list"][..],
        &["show", flight],
        &["show", attempt],
        &["watch", flight],
        &["logs", attempt],
        &["logs", attempt, "--json"],
        &["diff", attempt, "--stat"],
        &["delete", flight, "--dry-run"],
        &["resume", attempt],
    ] {
        let ran = deck.cli(args).await;
        let shown = ran.stdout + &ran.stderr;
        assert!(
            !shown.is_empty() && !shown.contains(|c: char| c.is_control() && c != '\n'),
            "{args:?}: {shown:?}"
        );
    }
}
