//! The dashboard, in Chromium against the real server. Each test here sets the stage for one of Playwright's specs.

mod api;
mod building;
mod journey;

use std::time::Duration;

use serde_json::json;

use crate::component;
use crate::conformance::bench::{Bench, say};
use crate::conformance::rigs::Rig;
use crate::conformance::rigs::anthropic::Agent as Api;
use crate::fixture::{Deck, PROGRAM, workspace};

/// Playwright has a shorter one for each of a spec's tests, and says more when it passes.
const LONGEST_SPEC: Duration = Duration::from_secs(1200);

/// Runs `api/dashboard/web/tests/NAME.spec.js`. It gets the deck's environment, and so drives its command line too.
pub async fn browse(deck: &Deck, name: &str) {
    let node = component::node();
    let chromium = component::chromium();
    let mut playwright = tokio::process::Command::new(node);
    playwright.args([
        "node_modules/@playwright/test/cli.js",
        "test",
        &format!("{name}.spec.js"),
    ]);
    playwright
        .current_dir(workspace().join("api/dashboard/web"))
        .env_clear()
        .envs(&deck.environment);
    playwright
        .env("FLIGHTDECK_TEST_CHROMIUM", chromium)
        .env("PROGRAM", PROGRAM)
        .env("REPO", &deck.repo.path);
    playwright.env(
        "RESULTS",
        format!("{}/browser/{name}", env!("CARGO_TARGET_TMPDIR")),
    );
    playwright.envs(std::env::vars().filter(|(name, _)| name == "FLIGHTDECK_TEST_SCREENSHOTS"));
    let ran = tokio::time::timeout(LONGEST_SPEC, playwright.kill_on_drop(true).output())
        .await
        .unwrap()
        .unwrap();
    println!(
        "{}{}",
        String::from_utf8_lossy(&ran.stdout),
        String::from_utf8_lossy(&ran.stderr)
    );
    assert!(ran.status.success(), "{name}.spec.js failed");
}

#[tokio::test]
async fn tabs_follow_the_log_across_a_restart() {
    browse(&Deck::start().await, "following").await;
}

#[tokio::test]
async fn it_stays_responsive_at_scale() {
    browse(&Deck::start().await, "scale").await;
}

#[tokio::test]
async fn hostile_text_settings_keys_and_phones() {
    browse(&Deck::start().await, "surroundings").await;
}

#[tokio::test]
async fn lessons_patterns_and_notes() {
    browse(&Deck::start().await, "memory").await;
}

#[tokio::test]
async fn the_team_its_chat_and_its_calls() {
    browse(
        &Deck::new()
            .with("OBEDIENT", crate::team::OBEDIENT)
            .started()
            .await,
        "team",
    )
    .await;
}

#[tokio::test]
async fn refusals_and_newer_results_lose_nothing_that_was_typed() {
    browse(&Deck::start().await, "mishaps").await;
}

#[tokio::test]
async fn plans_rework_conversations_and_the_board() {
    let deck = Deck::start().await;
    deck.repo.commit(".gitignore", "target/\n");
    let task = |key: &str, title: &str, after: &[&str]| {
        json!({
            "key": key, "title": title, "description": title, "type": "implementation",
            "ownedPaths": [key], "dependsOn": after,
        })
    };
    let parts = [
        task("store", "Store accounts", &[]),
        task("mail", "Send a welcome mail", &[]),
    ];
    let pages = [task("form", "Sign-in form", &["store", "mail"])];
    let plan = json!({ "milestones": [
        { "key": "parts", "title": "Foundations", "description": "Accounts exist", "tasks": parts },
        { "key": "pages", "title": "Pages", "description": "People can sign in", "tasks": pages },
    ] });
    std::fs::write(
        deck.path("plan.md"),
        format!("```packetbench-flight-plan\n{plan}\n```\n"),
    )
    .unwrap();
    let root = deck.path("repo").to_string_lossy().into_owned();
    let sessions = deck
        .path("home/.claude/projects")
        .join(root.replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
    let begun = json!({
        "type": "user", "cwd": root, "sessionId": "s1", "timestamp": "2026-01-01T00:00:00Z",
        "message": { "content": "Why does it hang?" },
    });
    std::fs::create_dir_all(&sessions).unwrap();
    std::fs::write(sessions.join("s1.jsonl"), format!("{begun}\n")).unwrap();
    browse(&deck, "work").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn rules_and_the_test_of_an_agent() {
    let (deck, model) = Bench::serve::<Api>(Deck::new()).await;
    model.extend([
        Api::shell("git tag mine"),
        say("Tagged"),
        Api::write("answer.txt", "cormorant"),
        say("Done"),
    ]);
    browse(&deck, "rules").await;
}
