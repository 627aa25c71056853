//! `why`: from landed code to its prompt, its evidence, its cost and the people behind it.

use flightdeck_scripted_model::{ScriptedModel, Step, Usage};

use super::*;

#[tokio::test]
async fn a_landed_line_leads_to_all_that_let_it_in() {
    let usage = Usage {
        input: 1000,
        cache_read: 0,
        cache_write: 0,
        output: 100,
    };
    let write = Step::tool("bash", json!({ "command": "echo four >> README.md" }));
    let model = ScriptedModel::start([write.using(usage), Step::text("Done").using(usage)])
        .await
        .unwrap();
    let deck = Deck::new()
        .with("ANTHROPIC_BASE_URL", model.url())
        .with("ANTHROPIC_API_KEY", "dummy")
        .started()
        .await;
    let report = json!({ "schemaVersion": 1, "verdict": "pass", "summary": "It counts", "findings": [], "evidence": [] });
    file(
        &deck,
        "pass",
        format!("```packetbench-review-gate\n{report}\n```\n"),
    );
    let ann = token(&deck, "ann", &["--scope", "operate"]).await;
    let bob = token(&deck, "bob", &["--scope", "operate"]).await;
    let launch = json!({
        "prompt": "Count on\n# to four", "agents": ["anthropic:claude-sonnet-4-6"], "projectPath": deck.repo.path,
        "permissions": "MANUAL", "checks": ["grep four README.md"], "reviewers": ["cmd:cat $SANDBOX/pass"],
        "criteria": ["It counts"],
    });
    let launched = ann
        .mutate("launchFlight", launch, "flight { id } attempts { id }")
        .await;
    let attempt = text(&launched["attempts"][0]["id"]);
    let asking = deck
        .attempt_when(attempt, |it| it["permissionRequests"][0].is_object())
        .await;
    bob.mutate(
        "answerPermission",
        json!({ "id": asking["permissionRequests"][0]["id"], "answer": "ALLOW" }),
        "position",
    )
    .await;
    shown_when(&deck, attempt, |it| {
        it["review"]["state"] == "PASSED" && it["settled"] == true
    })
    .await;
    bob.mutate("acceptAttempt", json!({ "attemptId": attempt }), "position")
        .await;
    deck.settled(attempt).await;
    ok(&deck, &["land", attempt]).await;
    let commit = deck.repo.head();
    deck.repo.commit("by-hand", "1\n");
    deck.api()
        .mutate(
            "deleteFlight",
            json!({ "flightId": launched["flight"]["id"] }),
            "position",
        )
        .await;

    let why = ok(&deck, &["why", "README.md:4"]).await;
    for (pointer, expected) in [
        ("/commit", json!(commit)),
        ("/exact", json!(true)),
        (
            "/tree",
            json!(deck.repo.git(&["rev-parse", "HEAD~^{tree}"])),
        ),
        ("/landed/actor", json!("owner")),
        ("/work/0/prompts/0/actor", json!("ann")),
        ("/work/0/prompts/0/text", json!("Count on\n# to four")),
        ("/work/0/approvals/0/actor", json!("bob")),
        ("/work/0/accepted/actor", json!("bob")),
        ("/work/0/conversation/model", json!("claude-sonnet-4-6")),
        ("/work/0/conversation/costUsd", json!("0.009000")),
        ("/work/0/attempt/checks/state", json!("PASSED")),
        (
            "/work/0/attempt/review/reviewers/0/report/summary",
            json!("It counts"),
        ),
        ("/work/0/overrides", json!([])),
    ] {
        assert_eq!(
            why.pointer(pointer),
            Some(&expected),
            "{pointer} of {why:#}"
        );
    }
    for name in [&commit[..8], "HEAD~"] {
        assert_eq!(ok(&deck, &["why", name]).await, why);
    }
    let facts = [
        &*commit,
        "by ann",
        "by bob",
        "allow: bash",
        "grep four README.md",
        "It counts",
        "claude-sonnet-4-6",
    ];
    assert_mentions(&printed(&deck, &["why", "HEAD~"]).await, &facts);
    let markdown = printed(&deck, &["why", "HEAD~", "--markdown"]).await;
    assert_mentions(&markdown, &facts);
    assert_mentions(
        &markdown,
        &["## Attempt A-", "- **Accepted:** by bob", "      # to four"],
    );

    deck.repo.write("by-hand", "1\n2\n");
    for (what, says) in [
        ("HEAD", "did not land"),
        ("README.md:1", "did not land"),
        ("by-hand:2", "not committed"),
        ("nope", "no commit"),
    ] {
        assert_mentions(&refused(&deck, "NOT_FOUND", &["why", what]).await, &[says]);
    }
    assert_mentions(
        &deck.cli(&["why", "README.md:99"]).await.exits(1).stderr,
        &["README.md"],
    );
}

#[tokio::test]
async fn an_override_is_told_and_an_amended_commit_is_not_taken_for_the_proven_one() {
    let deck = Deck::start().await;
    let attempt = deck
        .cli(&[
            "--json",
            "run",
            "Go",
            "--agent",
            "cmd:touch new",
            "--check",
            "false",
        ])
        .await
        .json();
    let name = id(&attempt["attempts"][0]);
    ok(
        &deck,
        &["accept", name, "--override", "The check is broken"],
    )
    .await;
    ok(&deck, &["land", name, "--override", "It is urgent"]).await;
    assert_mentions(
        &printed(&deck, &["why", "HEAD"]).await,
        &["The check is broken", "It is urgent", "Checks: failed"],
    );

    let redaction = redact(&deck, "is urgent", &[]).await.exits(0).json()["position"].take();
    assert_eq!(
        ok(&deck, &["why", "HEAD"]).await["redactions"],
        json!([redaction])
    );

    let landed = deck.repo.head();
    deck.repo.write("new", "slipped in\n");
    deck.repo.git(&["commit", "-qa", "--amend", "--no-edit"]);
    let why = ok(&deck, &["why", "new:1"]).await;
    assert_eq!(
        (&why["exact"], &why["commit"]),
        (&json!(false), &json!(landed))
    );
    assert_mentions(&printed(&deck, &["why", "HEAD"]).await, &["Caution"]);
}

#[tokio::test]
async fn a_conversation_on_its_own_is_traced_and_a_redaction_of_it_is_told() {
    let deck = Deck::start().await;
    let chat = ok(
        &deck,
        &[
            "chat",
            "Use first-secret",
            "--agent",
            "cmd:echo one > new",
            "--worktree",
        ],
    )
    .await;
    ok(&deck, &["send", id(&chat), "Once more"]).await;
    ok(&deck, &["land", id(&chat)]).await;
    ok(&deck, &["issue", "create", "An unrelated second-secret"]).await;
    redact(&deck, "second-secret", &[]).await.exits(0);
    let why = ok(&deck, &["why", "new:1"]).await;
    assert_eq!(
        (&why["flight"], &why["exact"], &why["redactions"]),
        (&Value::Null, &json!(true), &json!([]))
    );
    assert_eq!(each(&why["work"], "/conversation/id"), [&chat["id"]]);
    assert_eq!(
        each(&why["work"][0]["prompts"], "/text"),
        ["Use first-secret", "Once more"]
    );

    let redaction = redact(&deck, "first-secret", &[]).await.exits(0).json()["position"].take();
    let told = format!("Redacted: by event {}", text(&redaction));
    assert_mentions(
        &printed(&deck, &["why", "HEAD"]).await,
        &[&told, "Use [redacted]"],
    );
}
