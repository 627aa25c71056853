//! Roles: their settings, their folders and their queues.

use flightdeck_scripted_model::{ScriptedModel, Step, Usage};
use serde_json::json;

use super::{add, all, answer_to, ask, read, send, team_of, until_quiet};
use crate::conformance::rigs::{Rig, anthropic, openai};
use crate::fixture::{Deck, Repository, until};
use crate::spoken::{assert_mentions, each, exits, ok, refused, text};

#[tokio::test(flavor = "multi_thread")]
async fn a_queue_is_seen_and_reordered_and_a_change_reaches_only_what_is_queued() {
    let deck = team_of(Deck::new(), &["dev"]).await;
    let running = send(
        &deck,
        "dev",
        "echo > $SANDBOX/started; pass go; echo old > kept; echo old",
    )
    .await;
    deck.marked("started").await;
    let second = send(&deck, "dev", "2").await;
    let third = send(&deck, "dev", "3").await;
    let role = ok(&deck, &["role", "reorder", "dev", &third]).await;
    assert_eq!(each(&role["queue"], "/shortId"), [&third, &second]);
    assert_eq!(
        (
            &role["currentCall"]["shortId"],
            &role["availability"]["state"]
        ),
        (&json!(running), &json!("BUSY"))
    );
    refused(
        &deck,
        "ILLEGAL_TRANSITION",
        &["role", "reorder", "dev", &running],
    )
    .await;
    refused(&deck, "ILLEGAL_TRANSITION", &["role", "remove", "dev"]).await;

    ok(
        &deck,
        &[
            "role",
            "set",
            "dev",
            "--agent",
            "cmd:tail -n 1 >> kept; cat kept",
        ],
    )
    .await;
    deck.mark("go");
    assert_eq!(answer_to(&deck, &running).await, "old");
    assert_eq!(
        answer_to(&deck, &second).await.replace('\n', ""),
        "old$ 3$ 2"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn each_role_has_its_own_worktree_unless_it_shares_and_may_be_in_another_repository() {
    let deck = team_of(Deck::new(), &["one", "two"]).await;
    let api = Repository::new(deck.path("api"));
    api.commit("only-here", "api");
    ok(
        &deck,
        &[
            "team",
            "repository",
            "add",
            "api",
            api.path.to_str().unwrap(),
        ],
    )
    .await;
    add(&deck, "backend", &["--repository", "api"]).await;
    add(&deck, "sharer", &["--shared"]).await;

    ask(&deck, "one", "echo mine > file").await;
    assert_eq!(
        ask(&deck, "two", "test -e file || echo none").await["reply"],
        "none"
    );
    assert_eq!(
        ask(&deck, "sharer", "echo ours > file; pwd").await["reply"],
        json!(deck.repo.path)
    );
    let reply = ask(
        &deck,
        "backend",
        "fd team call -r one '$ cat file' >&2; cat only-here > copy",
    )
    .await["reply"]
        .take();
    assert_mentions(text(&reply), &["mine"]);
    assert_eq!(
        (deck.repo.read("file"), api.has("copy")),
        ("ours\n".into(), false)
    );
    refused(
        &deck,
        "ILLEGAL_TRANSITION",
        &["team", "repository", "remove", "api"],
    )
    .await;

    // One with no work follows the base, and one with work keeps it until it is reset.
    deck.repo.commit("later", "later");
    assert_eq!(ask(&deck, "two", "cat later").await["reply"], "later");
    assert_eq!(
        ask(&deck, "one", "ls file later 2>&-; true").await["reply"],
        "file"
    );
    ok(&deck, &["role", "reset", "one"]).await;
    assert_eq!(
        ask(&deck, "one", "ls later; git diff --quiet").await["reply"].as_str(),
        Some("later")
    );

    for name in ["one", "two", "backend", "sharer"] {
        ok(&deck, &["role", "remove", name]).await;
    }
    until("the worktrees are gone", async || {
        deck.repo.worktrees() + api.worktrees() == 2
    })
    .await;
    let kept = all(&deck, "deliveries", "commit").await;
    assert_eq!(
        deck.repo
            .git(&["show", &format!("{}:file", text(&kept[0]["commit"]))]),
        "mine"
    );
    assert_eq!(
        api.git(&["show", &format!("{}:copy", text(&kept[1]["commit"]))]),
        "api"
    );
    assert_eq!(
        ok(&deck, &["team", "repository", "remove", "api"]).await,
        json!([])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_role_that_could_not_work_is_refused_when_it_is_added() {
    let deck = Deck::start().await;
    add(&deck, "lead", &["--template", "manager"]).await;
    for (name, flags, why) in [
        ("LEAD", &[][..], "lead"),
        ("boss", &["--template", "manager"], "manager"),
        ("a b", &[], "no name for a role"),
        ("dev", &["--base", "nowhere"], "nowhere"),
        ("dev", &["--repository", "nowhere"], "nowhere"),
        ("dev", &["--profile", "nobody"], "nobody"),
        ("dev", &["--effort", "high"], "effort"),
    ] {
        let refusal = exits(
            &deck,
            1,
            &[&["role", "add", name, "--agent", "cmd:true"], flags].concat(),
        )
        .await;
        assert_mentions(&refusal.to_string(), &[why]);
    }
    assert_eq!(each(&ok(&deck, &["role", "list"]).await, "/name"), ["lead"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_managers_proposal_adds_no_role_until_the_user_confirms_it() {
    let deck = Deck::start().await;
    add(&deck, "lead", &["--template", "manager"]).await;
    let propose =
        "fd role propose 'We need hands' --role 'dev/developer=cmd:echo built' --role qa=cmd:true";
    let names = async || json!(each(&ok(&deck, &["role", "list"]).await, "/name"));
    ask(&deck, "lead", propose).await;
    assert_mentions(&deck.cli(&["attention"]).await.stdout, &["We need hands"]);
    assert_mentions(
        &deck.cli(&["role", "confirm"]).await.exits(1).stderr,
        &["cmd:echo built", "--yes"],
    );
    ok(&deck, &["role", "decline"]).await;
    assert_eq!(names().await, json!(["lead"]));

    ask(&deck, "lead", propose).await;
    ok(&deck, &["role", "confirm", "--yes"]).await;
    assert_eq!(names().await, json!(["lead", "dev", "qa"]));
    assert_eq!(ask(&deck, "dev", "").await["reply"], "built");
    assert!(
        !deck
            .cli(&["attention"])
            .await
            .stdout
            .contains("We need hands")
    );
    refused(&deck, "NOT_FOUND", &["role", "confirm", "--yes"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_roles_conversation_goes_on_across_agents_and_its_cost_meets_the_caps() {
    let costly = Usage {
        input: 1_000_000,
        cache_read: 0,
        cache_write: 0,
        output: 0,
    };
    let model = ScriptedModel::start([Step::text("Noted"), Step::text("Kittiwake").using(costly)])
        .await
        .unwrap();
    let mut deck = Deck::new();
    anthropic::Agent::set_up(&mut deck, model.url());
    openai::Agent::set_up(&mut deck, model.url());
    deck.serve().await;
    let flags = [
        "--agent",
        "openai:gpt-5.2",
        "--effort",
        "high",
        "--instructions",
        "Speak in verse",
    ];
    ok(&deck, &[&["role", "add", "poet"][..], &flags].concat()).await;
    ok(&deck, &["ask", "poet", "Remember the kittiwake"]).await;
    ok(
        &deck,
        &[
            "role",
            "set",
            "poet",
            "--agent",
            "anthropic:haiku",
            "--reset",
            "effort",
        ],
    )
    .await;
    ok(&deck, &["ask", "poet", "Which bird?"]).await;

    let [first, second] = &model.requests()[..] else {
        panic!()
    };
    assert!(
        first.mentions("Speak in verse") && first.body["reasoning"]["effort"] == "high",
        "{}",
        first.body
    );
    assert!(
        second.mentions("Remember the kittiwake") && second.model.starts_with("claude-haiku"),
        "{}",
        second.body
    );
    let role = read(
        &deck,
        "role(name: \"poet\") { costUsd conversation { shortId } }",
    )
    .await["role"]
        .take();
    assert!(text(&role["costUsd"]).parse::<f64>().unwrap() > 0.01);
    let conversation = text(&role["conversation"]["shortId"]);
    assert_mentions(
        &exits(&deck, 1, &["send", conversation, "Behind its queue"])
            .await
            .to_string(),
        &["role"],
    );

    ok(&deck, &["cap", "set", "daily", "0.01"]).await;
    assert_eq!(
        exits(&deck, 1, &["ask", "poet", "More"]).await["error"]["code"],
        "CAP_REACHED"
    );
    until_quiet(&deck).await;
    assert_eq!(model.requests().len(), 2);
    assert_mentions(&deck.cli(&["attention"]).await.stdout, &["cap"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_agent_that_cannot_be_held_read_only_reviews_only_in_a_worktree_of_its_own() {
    let deck = Deck::start().await;
    ok(
        &deck,
        &[
            "agent",
            "set",
            "plain",
            "--kind",
            "acp",
            "--program",
            "/bin/false",
        ],
    )
    .await;
    let add = [
        "role",
        "add",
        "qa",
        "--agent",
        "plain",
        "--template",
        "reviewer",
    ];
    for flags in [&["--shared"][..], &["--profile", "reviewer"]] {
        assert_mentions(
            &refused(&deck, "UNSUPPORTED", &[&add, flags].concat()).await,
            &["be kept read-only"],
        );
    }
    assert_eq!(ok(&deck, &add).await["template"], "REVIEWER");
}
