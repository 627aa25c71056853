//! Reminders, on a clock that the test sets.

use serde_json::{Value, json};

use super::{all, assert_replays, read, set_clock, team_of, until_quiet, with_clock};
use crate::fixture::{Database, Deck, on_both_databases, until};
use crate::spoken::{assert_mentions, each, exits, id, ok, refused, text};

async fn next_of(deck: &Deck) -> Value {
    read(deck, "reminders { nextAt }").await["reminders"][0]["nextAt"].take()
}

/// Moves the clock to when the next reminder is due, and waits for that. It gives the time, to the minute.
async fn pass_next(deck: &Deck) -> String {
    let due = next_of(deck).await;
    set_clock(deck, text(&due));
    until("it has been dealt with", async || {
        next_of(deck).await != due
    })
    .await;
    text(&due)[..16].to_owned()
}

async fn posts(deck: &Deck) -> usize {
    each(&all(deck, "chat", "authorKind").await, "/authorKind")
        .into_iter()
        .filter(|kind| *kind == "PLATFORM")
        .count()
}

/// New York's clocks skip 02:00 to 03:00 on 14 March 2027, and have 01:00 to 02:00 twice on 7 November.
#[tokio::test(flavor = "multi_thread")]
async fn a_daily_reminder_keeps_its_local_time_across_both_changes_of_the_clocks() {
    let mut deck = with_clock(Deck::new()).started().await;
    let mut fired = 0;
    for (from, time, expected) in [
        (
            "2027-03-12T20:00:00Z",
            "09:00",
            ["2027-03-13T14:00", "2027-03-14T13:00"],
        ),
        (
            "2027-03-12T20:00:00Z",
            "02:30",
            ["2027-03-13T07:30", "2027-03-15T06:30"],
        ),
        (
            "2027-11-05T20:00:00Z",
            "09:00",
            ["2027-11-06T13:00", "2027-11-07T14:00"],
        ),
        (
            "2027-11-06T20:00:00Z",
            "01:30",
            ["2027-11-07T05:30", "2027-11-08T06:30"],
        ),
    ] {
        set_clock(&deck, from);
        let reminder = ok(
            &deck,
            &[
                "reminder",
                "add",
                "Stand up",
                "--daily",
                time,
                "--zone",
                "america/new_york",
            ],
        )
        .await;
        let first = pass_next(&deck).await;
        deck.crash_and_restart().await;
        assert_eq!([first, pass_next(&deck).await], expected);
        fired += 2;
        assert_eq!(posts(&deck).await, fired);
        ok(&deck, &["reminder", "remove", id(&reminder)]).await;
    }
}

async fn times_that_were_missed_fire_once_and_a_busy_role_gets_no_pile(database: Database) {
    let mut deck = team_of(with_clock(Deck::new().on(&database)), &["dev"]).await;
    set_clock(&deck, "2027-01-01T00:00:00Z");
    let reminder = ok(
        &deck,
        &[
            "reminder",
            "add",
            "$ pass go; echo ok",
            "--every",
            "10m",
            "--role",
            "dev",
        ],
    )
    .await;
    deck.kill();
    set_clock(&deck, "2027-01-01T00:35:00Z");
    deck.serve().await;
    until("it has fired", async || posts(&deck).await > 0).await;
    assert_eq!(pass_next(&deck).await, "2027-01-01T00:40");
    deck.mark("go");
    until_quiet(&deck).await;
    assert_eq!(
        all(&deck, "calls", "kind answer { text }").await,
        json!([{ "kind": "REMINDER", "answer": { "text": "ok" } }])
    );

    ok(&deck, &["reminder", "pause", id(&reminder)]).await;
    ok(
        &deck,
        &[
            "reminder",
            "add",
            "Weekly",
            "--weekly",
            "Monday",
            "08:00",
            "--zone",
            "Asia/Tokyo",
        ],
    )
    .await;
    ok(
        &deck,
        &["reminder", "add", "Once", "--at", "2027-01-02T12:00:00Z"],
    )
    .await;
    assert_eq!(
        [pass_next(&deck).await, pass_next(&deck).await],
        ["2027-01-02T12:00", "2027-01-03T23:00"]
    );
    assert_eq!(posts(&deck).await, 3);
    assert!(
        text(&ok(&deck, &["reminder", "resume", id(&reminder)]).await["nextAt"])
            .starts_with("2027-01-03T23:10")
    );
    assert_eq!(
        each(&ok(&deck, &["reminder", "list"]).await, "/times"),
        [1, 1]
    );
    assert_replays(&deck).await;
}

on_both_databases!(times_that_were_missed_fire_once_and_a_busy_role_gets_no_pile);

#[tokio::test(flavor = "multi_thread")]
async fn a_schedule_that_cannot_be_kept_is_refused_with_its_cause() {
    let deck = Deck::start().await;
    for (flags, why) in [
        (
            &["--daily", "09:00", "--zone", "Europe/Berln"][..],
            "Europe/Berlin",
        ),
        (&["--daily", "25:00", "--zone", "UTC"], "25:00"),
        (&["--every", "1m"], "5 minutes"),
        (&["--at", "2020-01-01T00:00:00Z"], "has passed"),
    ] {
        assert_mentions(
            &refused(
                &deck,
                "INVALID_INPUT",
                &[&["reminder", "add", "Hi"], flags].concat(),
            )
            .await,
            &[why],
        );
    }
    exits(&deck, 2, &["reminder", "add", "Hi"]).await;
    assert_eq!(ok(&deck, &["reminder", "list"]).await, json!([]));
}
