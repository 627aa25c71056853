//! Calls between roles, which these make with the command line under their own tokens.

use chrono::{TimeDelta, Utc};
use serde_json::json;

use super::{
    add, all, answer_to, ask, assert_replays, send, set_clock, team_of, until_quiet, with_clock,
};
use crate::fixture::{Database, Deck, Repository, on_both_databases, until};
use crate::spoken::{assert_mentions, each, exits, ok, refused, text};

async fn until_state(deck: &Deck, call: &str, state: &str) {
    until(state, async || {
        ok(deck, &["team", "show", call]).await["state"] == state
    })
    .await;
}

async fn answers_come_back_to_the_caller_together_with_no_manager_between(database: Database) {
    let deck = team_of(Deck::new().on(&database), &["dev", "quick", "slow"]).await;
    add(&deck, "lead", &["--template", "manager"]).await;
    let line = "fd team call -r quick --kind consult '$ echo yes'; fd team call -r slow '$ pass go; exit 3'; \
                fd team expect --note 'Weigh both'";
    let call = send(&deck, "dev", line).await;
    until_state(&deck, &call, "WAITING").await;
    assert_eq!(ask(&deck, "dev", "echo free").await["reply"], "free");
    deck.mark("go");

    assert_mentions(
        &answer_to(&deck, &call).await,
        &[
            "You noted: Weigh both",
            "quick answered",
            "yes",
            "slow failed",
        ],
    );
    let call = ok(&deck, &["team", "show", &call]).await;
    assert_eq!(
        (&call["turns"], each(&call["calls"], "/state")),
        (&json!([1, 3]), vec![&json!("SUCCEEDED"), &json!("FAILED")])
    );
    assert_eq!(
        ok(&deck, &["team", "calls", "--role", "lead"]).await,
        json!([])
    );
    assert_replays(&deck).await;
}

on_both_databases!(answers_come_back_to_the_caller_together_with_no_manager_between);

#[tokio::test(flavor = "multi_thread")]
async fn roles_that_keep_calling_each_other_are_stopped_and_a_person_is_told() {
    for (kind, calls, why) in [("consult", 2, "circle"), ("transfer", 9, "8 times")] {
        let deck = Deck::start().await;
        for (name, other) in [("ping", "pong"), ("pong", "ping")] {
            let again = format!("\"$FLIGHTDECK_PROGRAM\" team call -r {other} --kind {kind} Again");
            let agent =
                format!("cmd:grep -q 'Team · answers' || {{ {again} || {again}; }} >&2; echo Done");
            ok(&deck, &["role", "add", name, "--agent", &agent]).await;
        }
        send(&deck, "ping", "").await;
        until_quiet(&deck).await;
        assert_eq!(
            each(&all(&deck, "calls", "state").await, "/state"),
            vec!["SUCCEEDED"; calls]
        );
        let attention = deck.cli(&["attention"]).await.exits(0).stdout;
        assert_eq!(attention.matches("was stopped").count(), 1, "{attention}");
        let blocker = ok(&deck, &["team", "chat", "--search", "was stopped"]).await[0].take();
        assert!(
            text(&blocker["text"]).contains(why) && blocker["needsPerson"] == true,
            "{blocker}"
        );
        ok(
            &deck,
            &[
                "team",
                "post",
                "Leave it",
                "--quote",
                text(&blocker["shortId"]),
            ],
        )
        .await;
        assert!(
            !deck
                .cli(&["attention"])
                .await
                .stdout
                .contains("was stopped")
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_timeout_runs_from_the_callees_start_tells_once_and_cancels_nothing() {
    let deck = team_of(with_clock(Deck::new()), &["dev", "qa"]).await;
    let start = Utc::now();
    let at = |minutes| set_clock(&deck, &(start + TimeDelta::minutes(minutes)).to_rfc3339());
    send(&deck, "qa", "pass first").await;
    let call = send(
        &deck,
        "dev",
        "fd team call -r qa --timeout 120 '$ pass second; echo late'",
    )
    .await;
    until_state(&deck, &call, "WAITING").await;
    let inner = async || all(&deck, "calls", "overdue startedAt").await[2].take();

    at(5);
    deck.mark("first");
    until("it has started", async || {
        inner().await["startedAt"].is_string()
    })
    .await;
    // A call that ends has every deadline looked at.
    ask(&deck, "dev", "echo meanwhile").await;
    assert_eq!(inner().await["overdue"], false);
    at(8);
    ask(&deck, "dev", "echo meanwhile").await;
    let told = async || ok(&deck, &["team", "chat", "--search", "outlasted"]).await;
    until("its caller is told", async || told().await != json!([])).await;
    deck.mark("second");
    assert_mentions(&answer_to(&deck, &call).await, &["qa answered", "late"]);
    assert_eq!(told().await.as_array().unwrap().len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn cancelling_a_call_ends_those_that_it_waits_for_and_the_queues_go_on() {
    let deck = team_of(Deck::new(), &["dev", "qa"]).await;
    let call = send(
        &deck,
        "dev",
        "fd team call -r qa '$ echo $$ > $SANDBOX/pid; sleep 300'",
    )
    .await;
    let pid = deck.marked("pid").await;
    let next = send(&deck, "qa", "echo next").await;
    ok(&deck, &["team", "cancel", &call]).await;
    assert_eq!(answer_to(&deck, &next).await, "next");
    assert!(!crate::fixture::is_running(&pid));
    assert_eq!(
        each(&all(&deck, "calls", "state").await, "/state"),
        ["CANCELLED", "CANCELLED", "SUCCEEDED"]
    );
    exits(&deck, 1, &["team", "wait", &call]).await;
    refused(&deck, "ILLEGAL_TRANSITION", &["team", "cancel", &call]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_roles_token_stays_in_its_project_and_has_no_authority() {
    let deck = team_of(Deck::new(), &["dev", "qa"]).await;
    let other = Repository::new(deck.path("other"));
    let elsewhere = async |args: &[&str]| {
        let mut command = deck.command(&[&["--json"], args].concat());
        command.current_dir(&other.path);
        Deck::run(command).await.exits(0).json()
    };
    elsewhere(&["role", "add", "stranger", "--agent", "cmd:echo x > x"]).await;
    let foreign = elsewhere(&["ask", "stranger", "Secret"]).await;
    let own = ask(&deck, "dev", "echo x > x").await["answer"]["delivery"].take();
    let users = send(&deck, "qa", "pass never").await;

    for (code, line) in [
        ("FORBIDDEN", format!("delivery adopt {}", own["shortId"])),
        ("FORBIDDEN", "role add more --agent cmd:true".into()),
        ("FORBIDDEN", "role set dev --permissions auto".into()),
        ("FORBIDDEN", "role propose Why --role more=cmd:true".into()),
        ("FORBIDDEN", "peer start Hello --agent cmd:true".into()),
        ("FORBIDDEN", "reminder add Hello --every 5m".into()),
        ("FORBIDDEN", "peer history qa".into()),
        ("FORBIDDEN", format!("team cancel {users}")),
        (
            "FORBIDDEN",
            format!("--repo {} team chat", other.path.display()),
        ),
        ("NOT_FOUND", "team call -r stranger Hello".into()),
        ("NOT_FOUND", format!("team show {}", foreign["shortId"])),
        (
            "NOT_FOUND",
            format!("delivery show {}", foreign["answer"]["delivery"]["shortId"]),
        ),
    ] {
        let reply = ask(&deck, "dev", &format!("fd --json {line}; true")).await["reply"].take();
        assert!(
            text(&reply).contains(&format!("\"{code}\"")),
            "{line}: {reply}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_caller_that_fails_ends_its_calls_and_one_that_is_disabled_says_so() {
    let deck = team_of(Deck::new(), &["dev", "qa"]).await;
    let failed = exits(
        &deck,
        1,
        &["ask", "dev", "$ fd team call -r qa '$ pass never'; exit 3"],
    )
    .await;
    assert_eq!(each(&failed["calls"], "/state"), ["CANCELLED"]);
    for said in [failed.to_string(), deck.cli(&["attention"]).await.stdout] {
        assert!(
            said.contains("ask the role again") && !said.contains("flightdeck resume"),
            "{said}"
        );
    }

    let call = send(&deck, "dev", "fd team call -r qa '$ pass go'").await;
    until_state(&deck, &call, "WAITING").await;
    ok(&deck, &["role", "disable", "dev"]).await;
    deck.mark("go");
    until_state(&deck, &call, "QUEUED").await;
    assert_mentions(
        &deck.cli(&["team", "show", &call]).await.stdout,
        &["role enable dev"],
    );
}
