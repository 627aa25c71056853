//! The verbs on Flights, and what bad input gets.

use std::fs::{self, File};

use serde_json::{Value, json};

use super::{assert_mentions, json, refusal, text};
use crate::fixture::Deck;

fn titles(flights: &Value) -> Vec<&str> {
    flights
        .as_array()
        .unwrap()
        .iter()
        .map(|flight| text(&flight["title"]))
        .collect()
}

#[tokio::test]
async fn run_prints_the_flight_with_its_attempts_in_launch_order() {
    let deck = Deck::new();
    deck.repo.write("README.md", "not committed");
    let args = [
        "run",
        "- Fix it",
        "--agent",
        "cmd:exit 3",
        "--agent",
        "cmd:cat > told",
        "--priority",
        "high",
        "--json",
    ];
    let ran = deck.cli(&args).await.exits(0);
    assert_mentions(&ran.stderr, "warning: trunk has uncommitted changes");

    let flight = ran.json();
    for (field, value) in [
        ("title", "- Fix it"),
        ("status", "REVIEW"),
        ("priority", "HIGH"),
        ("costUsd", "0.000000"),
    ] {
        assert_eq!(flight[field], value);
    }
    let fields = [
        "status",
        "baseBranch",
        "failureCategory",
        "inputTokens",
        "outputTokens",
        "costUsd",
    ];
    let attempts = flight["attempts"].as_array().unwrap();
    assert_eq!(
        json!(
            attempts
                .iter()
                .map(|attempt| fields.map(|field| attempt.get(field).unwrap()))
                .collect::<Vec<_>>()
        ),
        json!([
            ["FAILED", "trunk", "UNKNOWN", "0", "0", null],
            ["REVIEWING", "trunk", null, "0", "0", null]
        ])
    );
    assert_eq!(
        fs::read_to_string(format!("{}/told", text(&attempts[1]["worktreePath"])))
            .unwrap()
            .trim(),
        "- Fix it"
    );
    assert_eq!(
        json(&deck, &["show", &text(&flight["shortId"]).to_lowercase()]).await["attempts"],
        flight["attempts"]
    );
}

#[tokio::test]
async fn run_exits_1_and_still_prints_the_flight_when_no_attempt_reaches_review() {
    let deck = Deck::new();
    let ran = deck
        .cli(&["run", "Fail", "--agent", "cmd:exit 1", "--json"])
        .await
        .exits(1);
    assert_eq!(ran.json()["status"], "FAILED");
    assert_mentions(&ran.stderr, "error: no attempt reached review");
}

#[tokio::test]
async fn a_launch_reads_stdin_and_hands_over_the_callers_environment() {
    let deck = Deck::start().await;
    fs::write(deck.path("prompt"), "From stdin\n\nwith detail").unwrap();
    let mut run = deck.command(&[
        "run",
        "-",
        "--json",
        "--agent",
        r#"cmd:echo "$ONLY_HERE" > "$SANDBOX/seen""#,
    ]);
    run.stdin(File::open(deck.path("prompt")).unwrap())
        .env("ONLY_HERE", "handed over");
    assert_eq!(
        Deck::run(run).await.exits(0).json()["objective"],
        "From stdin\n\nwith detail"
    );
    assert_eq!(deck.marked("seen").await, "handed over");
}

#[tokio::test]
async fn bad_input_gets_a_code_and_a_hint_and_makes_nothing() {
    let deck = Deck::new();
    for (args, code) in [
        (&["run", " ", "--agent", "cmd:true"][..], "INVALID_INPUT"),
        (&["run", "Do it", "--agent", "cluade"], "UNKNOWN_AGENT"),
        (&["run", "Do it", "--agent", "claude"], "NOT_INSTALLED"),
        (
            &["run", "Do it", "--agent", "cmd:true", "--repo", "../home"],
            "NOT_A_REPOSITORY",
        ),
        (
            &["run", "Do it", "--agent", "cmd:true", "--base", "nowhere"],
            "UNKNOWN_BRANCH",
        ),
        (&["create", ""], "INVALID_INPUT"),
        (&["show", "F-0000"], "NOT_FOUND"),
        (&["accept", "A-0000"], "NOT_FOUND"),
        (&["answer", "P-0000", "allow"], "NOT_FOUND"),
    ] {
        let error = refusal(&deck, args).await;
        assert_eq!(error["code"], code, "{args:?}");
        assert!(
            !text(&error["message"]).is_empty() && !text(&error["hint"]).is_empty(),
            "{error}"
        );
    }
    assert_eq!(json(&deck, &["list"]).await, json!([]));
    assert_eq!(deck.repo.branches(), ["trunk"]);

    let refused = deck.cli(&["show", "F-0000"]).await.exits(1);
    assert_eq!(refused.stdout, "");
    insta::assert_snapshot!(refused.stderr, @r"
    error: there is no Flight `F-0000`
    hint: `flightdeck list` shows them.
    ");
}

#[tokio::test]
async fn wrong_usage_exits_2_and_starts_no_server() {
    let deck = Deck::new();
    for args in [
        &["run", "Do it"][..],
        &["fly"],
        &["edit", "F-0000"],
        &["answer", "P-0000", "maybe"],
    ] {
        assert_eq!(deck.cli(args).await.exits(2).stdout, "");
        assert_eq!(
            deck.cli(&[args, &["--json"]].concat())
                .await
                .exits(2)
                .json()["error"]["code"],
            "INVALID_INPUT"
        );
    }
    assert!(!deck.path("data").exists());
}

#[tokio::test]
async fn an_id_of_the_wrong_kind_is_answered_with_the_right_one() {
    let deck = Deck::new();
    let flight = json(&deck, &["run", "Do it", "--agent", "cmd:true"]).await;
    let (flight, attempt) = (
        text(&flight["shortId"]),
        text(&flight["attempts"][0]["shortId"]),
    );
    assert_eq!(
        refusal(&deck, &["accept", flight]).await["hint"],
        format!("its attempt is {attempt}.")
    );
    assert_eq!(
        refusal(&deck, &["delete", attempt]).await["hint"],
        format!("its Flight is {flight}.")
    );
    assert_eq!(json(&deck, &["show", attempt]).await["shortId"], attempt);
}

#[tokio::test]
async fn a_draft_is_edited_then_launched_and_a_later_launch_is_judged_by_its_own_attempts() {
    let deck = Deck::new();
    let draft = json(&deck, &["create", "First wording"]).await;
    let id = text(&draft["shortId"]);
    assert_eq!(draft["status"], "DRAFT");
    assert_eq!(
        json(&deck, &["edit", id, "--objective", "Second wording"]).await["title"],
        "First wording"
    );
    assert_eq!(
        json(&deck, &["launch", id, "--agent", "cmd:grep Second"]).await["status"],
        "REVIEW"
    );

    let flight = deck
        .cli(&["launch", id, "--agent", "cmd:false", "--json"])
        .await
        .exits(1)
        .json();
    assert_eq!(flight["attempts"].as_array().unwrap().len(), 2);
    let shown = deck.cli(&["show", id]).await.exits(0).stdout;
    for part in [
        "Second wording",
        "objective edited",
        "failed: the command exited",
        "flightdeck accept A-",
    ] {
        assert_mentions(&shown, part);
    }
}

#[tokio::test]
async fn list_goes_through_every_page_and_puts_what_needs_a_person_first() {
    let deck = Deck::start().await;
    deck.cli(&["run", "Broken", "--agent", "cmd:false"])
        .await
        .exits(1);
    for number in 1..=105 {
        let input = json!({ "title": format!("Draft {number}"), "objective": "Later", "projectPath": deck.path("home") });
        deck.api().mutate("createFlight", input, "position").await;
    }
    assert_eq!(titles(&json(&deck, &["list"]).await).len(), 106);
    assert_eq!(
        titles(&json(&deck, &["list", "--limit", "2"]).await),
        ["Draft 105", "Draft 104"]
    );
    for filter in [
        ["--search", "broken"],
        ["--status", "failed"],
        ["--group", "attention"],
        ["--repo", "."],
    ] {
        assert_eq!(
            titles(&json(&deck, &["list", filter[0], filter[1]]).await),
            ["Broken"]
        );
    }
    let listed = deck.cli(&["list"]).await.exits(0).stdout;
    assert_eq!(
        listed
            .lines()
            .filter(|line| line.ends_with(')'))
            .collect::<Vec<_>>(),
        ["Attention (1)", "Drafting (105)"]
    );
}

#[tokio::test]
async fn delete_shows_what_would_be_lost_needs_a_yes_and_keeps_the_work() {
    let deck = Deck::new();
    let flight = json(
        &deck,
        &[
            "run",
            "Do it",
            "--agent",
            "cmd:echo kept > work; truncate -s 70M debug.log",
        ],
    )
    .await;
    let id = text(&flight["shortId"]);
    let attempt = text(&flight["attempts"][0]["shortId"]);
    let preview = deck.cli(&["delete", id, "--dry-run"]).await.exits(0).stdout;
    assert_mentions(
        &preview,
        "1 uncommitted file will be kept in a snapshot: work",
    );
    assert_mentions(
        &preview,
        "1 ignored file will be lost, as too large to keep: debug.log",
    );
    assert_mentions(
        text(&refusal(&deck, &["delete", id]).await["hint"]),
        "--yes",
    );
    assert_eq!(deck.repo.worktrees(), 2);

    assert_eq!(json(&deck, &["delete", id, "--yes"]).await["deleted"], true);
    assert_eq!(
        (deck.repo.worktrees(), json(&deck, &["list"]).await),
        (1, json!([]))
    );
    json(&deck, &["restore", attempt, "--to", "../back"]).await;
    assert_eq!(
        fs::read_to_string(deck.path("back/work")).unwrap(),
        "kept\n"
    );
}

#[tokio::test]
async fn a_moved_project_keeps_its_flights_and_the_log_stays_whole() {
    let deck = Deck::new();
    json(&deck, &["create", "Before the move"]).await;
    fs::rename(&deck.repo.path, deck.path("moved")).unwrap();
    fs::create_dir(&deck.repo.path).unwrap();
    json(&deck, &["project", "move", ".", "../moved"]).await;
    assert_eq!(
        json(&deck, &["project", "list"]).await[0]["folders"][0]["path"],
        json!(deck.path("moved"))
    );

    let rebuilt = json(&deck, &["log", "rebuild"]).await;
    assert_eq!(
        json(&deck, &["log", "verify"]).await["position"],
        rebuilt["position"]
    );
    assert_eq!(
        titles(&json(&deck, &["list", "--repo", "../moved"]).await),
        ["Before the move"]
    );
}

#[tokio::test]
async fn text_is_read_as_it_was_saved_from_stdin_and_from_a_path_with_a_tilde() {
    let deck = Deck::start().await;
    let utf16 = |text: &str| {
        Vec::from_iter(
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes),
        )
    };
    fs::write(deck.path("home/prompt"), utf16("Mend the café\r\nsoon\r\n")).unwrap();
    let mut create = deck.command(&["--json", "create", "-"]);
    create.stdin(File::open(deck.path("home/prompt")).unwrap());
    let created = Deck::run(create).await.exits(0).stdout;
    assert_mentions(&created, r#""Mend the café""#);

    let flight = json(&deck, &["list"]).await[0].take();
    let apply = ["plan", "apply", text(&flight["id"]), "--file=~/plan.json"];
    let plan = r#"{"milestones": [{"key": "m", "title": "M", "description": "All", "tasks": [
        {"key": "a", "title": "Naïve", "description": "Do it", "type": "implementation", "role": "builder",
         "ownedPaths": [], "dependsOn": []}]}]}"#;
    fs::write(
        deck.path("home/plan.json"),
        utf16(&plan.replace("dependsOn", "depends_on")),
    )
    .unwrap();
    assert_mentions(
        &refusal(&deck, &apply).await.to_string(),
        "did you mean `dependsOn`?",
    );
    fs::write(deck.path("home/plan.json"), utf16(plan)).unwrap();
    assert_mentions(&json(&deck, &apply).await.to_string(), "Naïve");
}
