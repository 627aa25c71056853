//! A data folder of format 1 opens whole, with the worktree that it had open.

use std::fs::{self, File};

use super::*;
use crate::fixture::workspace;

/// Its log names folders by their full paths.
const SITE: &str = "/tmp/flightdeck-format-1";

#[tokio::test]
async fn a_data_folder_of_format_1_opens_and_its_open_attempt_takes_a_turn_and_lands() {
    let turn = File::create(format!("{SITE}.lock")).unwrap();
    turn.lock().unwrap();
    let _ = fs::remove_dir_all(SITE);
    let mut deck = Deck::new().with("FLIGHTDECK_DATA_DIR", &format!("{SITE}/data"));
    let archive = workspace()
        .join("tests/released/format-1/site.tar.gz")
        .display()
        .to_string();
    let unpack = format!(
        r#"mkdir {SITE}; tar -xzf "$ARCHIVE" -C {SITE} --no-same-owner; ln -s {SITE}/data ../data"#
    );
    deck.shell(&unpack, &[("ARCHIVE", &archive)]).await;
    deck.repo = Repository::at(format!("{SITE}/repo"));
    deck.serve().await;

    let flights = ok(&deck, &["list"]).await;
    let attempt = async |title: &str| {
        let flight = flights
            .as_array()
            .unwrap()
            .iter()
            .find(|flight| flight["title"] == title)
            .unwrap();
        ok(&deck, &["show", id(flight)]).await["attempts"][0].take()
    };
    let landed = attempt("Landed").await;
    let accepted = attempt("Accepted").await;
    let open = attempt("Open").await;
    assert_eq!(landed["landing"]["commit"], deck.repo.head());
    assert_eq!(
        json!([accepted["status"], open["status"], open["checks"]["state"]]),
        json!(["COMPLETED", "REVIEWING", "PASSED"])
    );

    let script =
        "git status --short; git log -1 --format=%s; cat ignored.log .env; git config user.name Bot
        touch ../../stray 2>/dev/null; echo new > new";
    assert_eq!(
        ok(&deck, &["send", id(&open), script]).await["checks"]["state"],
        "PASSED"
    );
    assert_mentions(
        &deck.stdout(id(&open)).await,
        &["A  staged\n?? by-setup\n?? untracked\nWork\nd\nMODE=test\n"],
    );
    ok(&deck, &["accept", id(&open)]).await;
    ok(&deck, &["land", id(&open)]).await;
    assert_eq!(
        deck.repo
            .git(&["show", "--name-only", "--format=%an", "HEAD"]),
        "Test\n\ncommitted\nnew\nstaged\nuntracked"
    );
    ok(&deck, &["land", id(&accepted)]).await;
    assert!(deck.repo.has("accepted") && !deck.repo.has("stray") && !folder(&open).path.exists());
    assert_eq!(
        (deck.repo.worktrees(), deck.repo.branches()),
        (1, vec!["trunk".into()])
    );
    ok(&deck, &["log", "verify"]).await;
    ok(&deck, &["log", "rebuild", "--check"]).await;
    drop(deck);
    fs::remove_dir_all(SITE).unwrap();
}
