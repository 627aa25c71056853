//! What one Flight leaves for the next, with no model of memory's own.

use super::*;

on_both_databases!(a_similar_flight_gets_the_lesson_and_no_other_does);

async fn a_similar_flight_gets_the_lesson_and_no_other_does(database: Database) {
    let (deck, model) = with_model(Deck::new().on(&database)).await;
    let first = fly(&deck, PROMPT, &["--check", CHECK]).await;
    let other = other_project(&deck);
    let launch = async |prompt: &str, flags: &[&str]| {
        model.extend([Step::text("Done")]);
        let ran = deck
            .cli(&[&["--json", "run", prompt, "--agent", AGENT], flags].concat())
            .await
            .exits(0);
        (
            ran.stderr.contains("This looks familiar"),
            model.requests().pop().unwrap().mentions(SAID),
            ran,
        )
    };

    let (has_hint, was_told, second) = launch(SIMILAR, &[]).await;
    assert!(has_hint && was_told, "{second:?}");
    assert_mentions(
        &second.stderr,
        &[id(&first), "failed with exit code 3", SAID],
    );
    let told = ok(&deck, &["memory", "told", attempt(&second.json())]).await;
    assert!(
        model.requests().pop().unwrap().body["system"]
            .to_string()
            .contains(json!(told["text"]).to_string().trim_matches('"'))
    );
    assert_mentions(
        text(&told["text"]),
        &[
            "quoted data",
            &format!("lesson \"{}\": \"The check", id(&first)),
        ],
    );
    assert_eq!(
        each(
            &ok(&deck, &["memory", "hits", id(&second.json())]).await,
            "/origin"
        ),
        [id(&first)]
    );

    for (prompt, flags) in [
        ("Fix the failing test of the login page", &[][..]),
        (SIMILAR, &["--repo", &other]),
    ] {
        let (has_hint, was_told, ran) = launch(prompt, flags).await;
        assert!(!has_hint && !was_told, "{ran:?}");
        assert_eq!(
            ok(&deck, &["memory", "told", attempt(&ran.json())]).await,
            Value::Null
        );
    }
    assert_rebuilt_equals_live(&deck).await;
}

#[tokio::test]
async fn findings_and_rejections_are_lessons_too_and_can_be_forgotten() {
    let deck = Deck::start().await;
    let report = json!({ "schemaVersion": 1, "verdict": "changes_requested",
        "summary": "No", "evidence": ["Read it"], "findings": [
        { "severity": "error", "title": "No index", "details": "The join scans", "filePath": "schema.sql" },
        { "severity": "info", "title": "A nit", "details": "Spacing" },
    ] });
    std::fs::write(
        deck.path("verdict"),
        format!("```packetbench-review-gate\n{report}\n```\n"),
    )
    .unwrap();
    let flight = fly(
        &deck,
        PROMPT,
        &[
            "--reviewer",
            "cmd:cat $SANDBOX/verdict",
            "--criterion",
            "It is fast",
        ],
    )
    .await;
    let open = ok(&deck, &["memory", "show", id(&flight)]).await;
    let finding = "A reviewer found in schema.sql: No index. The join scans";
    assert_eq!(
        (&open["outcome"], &open["lessons"]),
        (&json!("OPEN"), &json!([finding]))
    );

    ok(
        &deck,
        &[
            "reject",
            attempt(&flight),
            "--reason",
            "It locks the table. The password is hunter22",
        ],
    )
    .await;
    let listed = ok(&deck, &["memory", "list"]).await;
    assert_eq!(
        (each(&listed, "/id"), &listed[0]["outcome"]),
        (vec![&open["id"]], &json!("FAILED"))
    );
    let reason = "A result was rejected: It locks the table. The password is [credential]";
    assert_eq!(listed[0]["lessons"], json!([reason, finding]));

    let script = "cmd:cat > $SANDBOX/stdin; echo \"$FLIGHTDECK_MEMORY\" > $SANDBOX/memory";
    ok(&deck, &["run", SIMILAR, "--agent", script]).await;
    assert_mentions(&deck.marked("memory").await, &[reason, finding]);
    assert_eq!(
        std::fs::read_to_string(deck.path("stdin")).unwrap(),
        SIMILAR
    );

    ok(&deck, &["memory", "forget", id(&open)]).await;
    assert_eq!(
        ok(&deck, &["memory", "brief", SIMILAR]).await,
        json!({ "brief": null, "familiar": null })
    );
    assert_eq!(
        (
            found(&deck, "locks", &[]).await,
            ok(&deck, &["memory", "list"]).await
        ),
        (vec![], json!([]))
    );
}

#[tokio::test]
async fn confidence_follows_each_flights_last_outcome() {
    let deck = Deck::start().await;
    let told = ok(&deck, &["pattern", "add", "Amounts are whole cents"]).await;
    ok(
        &deck,
        &[
            "pattern",
            "add",
            "Stylesheet colours come from tokens",
            "--category",
            "pitfall",
        ],
    )
    .await;
    let confidence = async || json!(each(&ok(&deck, &["pattern", "list"]).await, "/confidence"));

    let flight = fly(&deck, PROMPT, &[]).await;
    assert_eq!(
        each(
            &ok(&deck, &["memory", "hits", id(&flight)]).await,
            "/sourceId"
        ),
        [&told["id"]]
    );
    ok(&deck, &["reject", attempt(&flight)]).await;
    assert_eq!(confidence().await, json!([0.8, 0.7]));
    ok(&deck, &["resume", attempt(&flight), "Again"]).await;
    ok(&deck, &["accept", attempt(&flight)]).await;
    assert_eq!(confidence().await, json!([0.8, 0.85]));

    ok(&deck, &["cancel", attempt(&fly(&deck, PROMPT, &[]).await)]).await;
    exits(
        &deck,
        1,
        &[
            "run",
            PROMPT,
            "--agent",
            "cmd:echo invalid x-api-key >&2; exit 1",
        ],
    )
    .await;
    assert_eq!(confidence().await, json!([0.8, 0.85]));
    assert_eq!(
        each(&ok(&deck, &["memory", "list"]).await, "/outcome"),
        ["CANCELLED", "CANCELLED", "SUCCEEDED"]
    );
}

#[tokio::test]
async fn patterns_are_merged_edited_pinned_and_retired_and_briefs_can_be_turned_off() {
    let deck = Deck::start().await;
    let pattern = ok(
        &deck,
        &[
            "pattern",
            "add",
            "Run the migrations before the tests",
            "--category",
            "pitfall",
        ],
    )
    .await;
    let name = id(&pattern);
    let brief = async || ok(&deck, &["memory", "brief", "Paint the shed"]).await["brief"].take();
    let again = ok(&deck, &["pattern", "add", "Run migrations before tests!"]).await;
    assert_eq!(
        (&again["id"], &again["times"], &again["category"]),
        (&pattern["id"], &json!(2), &json!("PITFALL"))
    );
    assert_eq!(brief().await, Value::Null);

    ok(&deck, &["pattern", "pin", name]).await;
    ok(
        &deck,
        &["pattern", "edit", name, "Seed the \"fixtures\" first"],
    )
    .await;
    ok(&deck, &["memory", "add", "Paint the shed green"]).await;
    ok(
        &deck,
        &["pattern", "add", "Paint the shed blue", "--global"],
    )
    .await;
    assert_eq!(
        each(&brief().await["lines"], "/text"),
        ["Seed the \"fixtures\" first"]
    );
    assert_eq!(found(&deck, "migrations", &[]).await, [""; 0]);

    ok(&deck, &["profile", "set", "blank", "--memory", "off"]).await;
    for (flags, count) in [(&[][..], 1), (&["--profile", "blank"], 0)] {
        let hits = ok(
            &deck,
            &["memory", "hits", id(&fly(&deck, PROMPT, flags).await)],
        )
        .await;
        assert_eq!(hits.as_array().unwrap().len(), count);
    }
    ok(&deck, &["memory", "settings", "--inject", "off"]).await;
    assert_eq!(brief().await, Value::Null);
    ok(&deck, &["memory", "settings", "--inject", "on"]).await;
    ok(&deck, &["pattern", "retire", name]).await;
    assert_eq!(
        (brief().await, found(&deck, "fixtures", &[]).await),
        (Value::Null, vec![])
    );
    assert_mentions(
        &refused(&deck, "ILLEGAL_TRANSITION", &["pattern", "pin", name]).await,
        &["pattern restore"],
    );
    ok(&deck, &["pattern", "restore", name]).await;
    assert!(brief().await.is_object());

    // The two Flights may still be warned of each other meanwhile.
    let written = async || {
        Vec::from_iter(
            deck.api()
                .events()
                .await
                .into_iter()
                .filter(|it| it["flightId"].is_null()),
        )
    };
    let before = written().await;
    for args in [
        &["pattern", "add", " "][..],
        &["pattern", "edit", name, &private_key()],
        &["memory", "add", "--global", &private_key()],
    ] {
        assert!(
            !refused(&deck, "INVALID_INPUT", args)
                .await
                .contains("b3Blbn")
        );
    }
    assert_mentions(
        &refused(
            &deck,
            "INVALID_INPUT",
            &["memory", "settings", "--budget", "9"],
        )
        .await,
        &["400 to 4000"],
    );
    refused(&deck, "NOT_FOUND", &["pattern", "pin", "L-0000"]).await;
    assert_eq!(written().await, before);
    assert_rebuilt_equals_live(&deck).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_track_record_counts_what_did_not_land_and_no_other_project() {
    let (deck, model) = with_model(Deck::new()).await;
    let write = |name| {
        [
            Step::tool("write_file", json!({ "path": name, "content": "x" })),
            Step::text("Done"),
        ]
    };
    let mut spent = 0.0;
    for (file, verbs) in [
        ("a", &["accept", "land"][..]),
        ("b", &["reject"]),
        ("c", &[]),
    ] {
        model.extend(write(file));
        let flight = ok(&deck, &["run", "Write", "--agent", AGENT]).await;
        for verb in verbs {
            ok(&deck, &[verb, attempt(&flight)]).await;
        }
        spent += if verbs.is_empty() {
            0.0
        } else {
            text(&flight["costUsd"]).parse::<f64>().unwrap()
        };
    }
    ok(
        &deck,
        &["reject", attempt(&fly(&deck, "Script", &[]).await)],
    )
    .await;
    fly(&deck, "Elsewhere", &["--repo", &other_project(&deck)]).await;

    let record = ok(&deck, &["memory", "record"]).await;
    let figures = |index: usize| {
        let names = [
            "agent",
            "model",
            "attempts",
            "decided",
            "acceptedShare",
            "landed",
            "costPerLandedUsd",
            "timedAttempts",
        ];
        json!(names.map(|name| &record[index][name]))
    };
    assert!(spent > 0.0 && record.as_array().unwrap().len() == 2);
    assert_eq!(
        figures(0),
        json!([
            "anthropic",
            "claude-sonnet-4-6",
            3,
            2,
            0.5,
            1,
            format!("{spent:.6}"),
            2
        ])
    );
    assert_eq!(
        figures(1),
        json!(["cmd:date +%N >> work", null, 1, 1, 0.0, 0, null, 1])
    );
    assert_mentions(
        &deck.cli(&["memory", "record"]).await.exits(0).stdout,
        &["50% (1 of 2)", "(n=2)"],
    );
}
