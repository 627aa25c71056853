//! Planning first, and applying and editing plans.

use super::*;

fn block(plan: &Value) -> String {
    format!(
        "Here it is.\r\n\r\n```PacketBench-Flight-Plan\r\n{}\r\n```\r\nShall I change it?",
        format!("{plan:#}").replace("]\n", "],\n")
    )
}

async fn keys(deck: &Deck, flight: &str) -> Value {
    json!(each(
        &ok(deck, &["plan", "show", flight]).await["plan"]["tasks"],
        "/key"
    ))
}

#[tokio::test]
async fn a_planner_reads_a_copy_and_its_newest_block_is_applied() {
    let deck = Deck::start().await;
    let mut second = plan(&[("a", &[], "rm -rf ."), ("b", &["a"], "true")]);
    second["title"] = "The thing, in two".into();
    for (name, plan) in [("first", plan(&[("a", &[], "true")])), ("second", second)] {
        std::fs::write(deck.path(name), block(&plan)).unwrap();
    }
    let flight = ok(&deck, &["create", "Build the thing"]).await;
    refused(&deck, "ILLEGAL_TRANSITION", &["plan", "apply", id(&flight)]).await;
    let planner = "cmd:touch litter; case $(cat) in *'Build the thing'*) cat $SANDBOX/first;; Split) cat $SANDBOX/second;; *) echo Yes;; esac";
    let planning = ok(&deck, &["plan", "start", id(&flight), "--agent", planner]).await;
    assert!(planning["status"] == "PLANNING" && !deck.repo.has("litter"));
    for message in ["Split", "Is that all?"] {
        ok(&deck, &["send", text(&planning["plannerId"]), message]).await;
    }

    let applied = ok(&deck, &["plan", "apply", id(&flight)]).await;
    assert_eq!(
        (&applied["status"], &applied["title"]),
        (&json!("READY"), &json!("The thing, in two"))
    );
    assert_eq!(
        each(&applied["plan"]["tasks"], "/state"),
        ["READY", "BLOCKED"]
    );
    assert_eq!(
        each(&applied["plan"]["flaws"], "/kind"),
        ["MISSING_ASSIGNMENT"; 2],
        "a planner must not choose what runs"
    );
    until("its copy is gone", async || deck.repo.worktrees() == 1).await;

    let whole = ok(&deck, &["launch", id(&flight), "--agent", "cmd:cat > told"]).await;
    assert_mentions(
        &folder(&whole["attempts"][0]).read("told"),
        &["Build the thing", "Write the file b"],
    );
    refused(&deck, "ILLEGAL_TRANSITION", &["cooperate", id(&flight)]).await;
}

#[tokio::test]
async fn an_unreadable_plan_gets_one_request_for_repair_and_then_a_clear_error() {
    let deck = Deck::start().await;
    let flight = planned(&deck, &plan(&[("old", &[], "true")])).await;
    std::fs::write(deck.path("good"), block(&plan(&[("new", &[], "true")]))).unwrap();
    let broken =
        r#"cat $SANDBOX/good; printf '\n```packetbench-flight-plan\n{"milestones": [\n```\n'"#;

    ok(
        &deck,
        &[
            "plan",
            "start",
            &flight,
            "--agent",
            &format!("cmd:echo turn >> $SANDBOX/turns; {broken}"),
        ],
    )
    .await;
    for _ in 0..2 {
        assert_mentions(
            &refused(&deck, "INVALID_PLAN", &["plan", "apply", &flight]).await,
            &["after a request for repair: it is not JSON"],
        );
    }
    assert_eq!(
        (deck.marked("turns").await, keys(&deck, &flight).await),
        ("turn\nturn".into(), json!(["old"]))
    );

    let mends = format!(
        "cmd:if grep -q 'Your plan cannot be read' -; then cat $SANDBOX/good; else {broken}; fi"
    );
    ok(&deck, &["plan", "start", &flight, "--agent", &mends]).await;
    ok(&deck, &["plan", "apply", &flight]).await;
    assert_eq!(keys(&deck, &flight).await, json!(["new"]));
}

#[tokio::test]
async fn a_plan_that_could_never_finish_is_refused_by_name_and_the_old_one_stays() {
    let deck = Deck::start().await;
    let flight = planned(&deck, &plan(&[("a", &[], "true"), ("b", &["a"], "true")])).await;
    for (file, named) in [
        (
            plan(&[("x", &["y"], "true"), ("y", &["x"], "true")]).to_string(),
            "cycle: x -> y -> x",
        ),
        (
            plan(&[("x", &["nowhere"], "true")]).to_string(),
            "`x` depends on `nowhere`",
        ),
        (
            plan(&[("x", &[], "true"), ("x", &[], "true")]).to_string(),
            "two tasks have the key `x`",
        ),
        ("{\"milestones\": []}".into(), "1 to 12 milestones"),
        (String::new(), "it is empty"),
    ] {
        std::fs::write(deck.path("bad"), file).unwrap();
        assert_mentions(
            &refused(
                &deck,
                "INVALID_PLAN",
                &["plan", "apply", &flight, "--file", "../bad"],
            )
            .await,
            &[named],
        );
    }
    assert_mentions(
        &refused(
            &deck,
            "INVALID_PLAN",
            &["task", "set", &flight, "a", "--after", "b"],
        )
        .await,
        &["a -> b -> a"],
    );
    assert_mentions(
        &refused(&deck, "INVALID_PLAN", &["task", "remove", &flight, "a"]).await,
        &["`b` depends on `a`"],
    );
    refused(
        &deck,
        "NOT_FOUND",
        &["task", "set", &flight, "typo", "--owns", "x"],
    )
    .await;
    refused(
        &deck,
        "UNKNOWN_AGENT",
        &["task", "assign", &flight, "a", "--agent", "nobody"],
    )
    .await;
    assert_eq!(keys(&deck, &flight).await, json!(["a", "b"]));
}

#[tokio::test]
async fn tasks_are_added_changed_assigned_and_removed() {
    let deck = Deck::start().await;
    let flight = planned(&deck, &plan(&[("a", &[], "true"), ("b", &["a"], "true")])).await;
    let added = ok(
        &deck,
        &[
            "task", "set", &flight, "c", "--title", "Look", "--role", "scout", "--owns", "./a/",
        ],
    )
    .await;
    assert_eq!(
        each(&added["plan"]["flaws"], "/kind"),
        ["MISSING_ASSIGNMENT", "OWNERSHIP_CONFLICT"]
    );
    ok(&deck, &["cooperate", &flight]).await;
    assert_mentions(
        &refused(&deck, "INVALID_PLAN", &["task", "launch", &flight]).await,
        &["`c` has no agent", "both own `a`"],
    );

    ok(&deck, &["task", "set", &flight, "c", "--after", "a"]).await;
    ok(&deck, &["task", "set", &flight, "b", "--after", ""]).await;
    let plan = ok(&deck, &["task", "assign", &flight, "--agent", "cmd:ls"]).await["plan"].take();
    assert_eq!(
        (json!(each(&plan["tasks"], "/agent")), &plan["flaws"]),
        (json!(["cmd:true", "cmd:true", "cmd:ls"]), &json!([]))
    );
    assert_eq!(
        each(&plan["tasks"], "/state"),
        ["READY", "READY", "BLOCKED"]
    );
    ok(&deck, &["task", "remove", &flight, "b"]).await;
    assert_eq!(keys(&deck, &flight).await, json!(["a", "c"]));
}
