//! A whole piece of work by a team of the vendors' own programs. Each role has a scripted model of its own.

use flightdeck_scripted_model::{Hold, ScriptedModel, Step};
use serde_json::{Value, json};

use super::{all, assert_replays, read, until_quiet};
use crate::conformance::rigs::{Rig, claude, codex, opencode};
use crate::fixture::{Deck, Repository, until};
use crate::spoken::{assert_mentions, each, ok, text};

type Claude = claude::Agent;
type Codex = codex::Agent;
type OpenCode = opencode::Agent;

struct Member {
    name: &'static str,
    model: ScriptedModel,
    steps: usize,
}

async fn hire<R: Rig>(
    deck: &mut Deck,
    name: &'static str,
    flags: &[&str],
    steps: Vec<Step>,
) -> Member {
    let member = Member {
        name,
        steps: steps.len(),
        model: ScriptedModel::start(steps).await.unwrap(),
    };
    let settings = R::set_up(deck, member.model.url());
    deck.api()
        .mutate("configureAgent", settings, "position")
        .await;
    let agent = R::agent();
    ok(
        deck,
        &[&["role", "add", name, "--agent", &agent], flags].concat(),
    )
    .await;
    member
}

fn tool<R: Rig>(name: &str, input: Value) -> Step {
    Step::tool(R::mcp_tool("flightdeck", name), input)
}

fn call<R: Rig>(roles: &[&str], kind: &str, text: &str) -> Step {
    tool::<R>(
        "call_role",
        json!({ "roles": roles, "kind": kind, "text": text }),
    )
}

/// How often work has changed hands: once when a call is made, and once when it ends.
async fn handovers(deck: &Deck) -> usize {
    let calls = all(deck, "calls", "settled").await;
    each(&calls, "/settled")
        .into_iter()
        .map(|settled| if settled == true { 2 } else { 1 })
        .sum()
}

async fn folder_of(deck: &Deck, role: &str) -> Repository {
    let team = read(
        deck,
        &format!("role(name: \"{role}\") {{ conversation {{ folder }} }}"),
    )
    .await;
    Repository::at(text(&team["role"]["conversation"]["folder"]))
}

async fn plan_implement_review_revise_test_and_report(kills: bool) {
    let mut deck = Deck::start().await;
    let address = deck.api().url.trim_start_matches("http://").to_owned();
    deck.environment.insert("FLIGHTDECK_LISTEN".into(), address);
    let trunk = deck.repo.head();

    // Each hold lets the work change hands once more. A model that is scripted cannot try a tool again.
    let holds: [Hold; 12] = std::array::from_fn(|_| Hold::default());
    let auto = ["--permissions", "auto"];
    let wait = || Step::text("I wait.");
    let lead = vec![
        tool::<Claude>(
            "record_task",
            json!({ "title": "A greeting", "steps": ["Test it"] }),
        )
        .held_by(&holds[0]),
        call::<Claude>(&["planner"], "DIRECT", "Plan a greeting"),
        wait(),
        call::<Claude>(&["developer"], "DIRECT", "Follow the plan").held_by(&holds[2]),
        wait(),
        tool::<Claude>(
            "record_task",
            json!({ "task": "PKT-001", "check": [1], "status": "IN_REVIEW" }),
        )
        .held_by(&holds[11]),
        Step::text("Report: it is reviewed twice and tested."),
    ];
    let developer = vec![
        Codex::shell("echo helo > greeting").held_by(&holds[3]),
        call::<Codex>(&["first", "second"], "HANDOFF", "Review the greeting"),
        wait(),
        Codex::shell("echo hello > greeting").held_by(&holds[6]),
        call::<Codex>(&["tester"], "HANDOFF", "Test the greeting"),
        wait(),
        Step::text("Revised and tested.").held_by(&holds[10]),
    ];
    let second = vec![
        tool::<Claude>("read_chat", json!({})).held_by(&holds[5]),
        Step::text("It lacks a letter."),
    ];
    let tester = vec![
        Claude::shell("grep -c hello greeting > report.txt").held_by(&holds[7]),
        tool::<Claude>(
            "deliver",
            json!({ "summary": "Tested", "commit": "HEAD", "artifacts": ["report.txt"] }),
        ),
        Step::text("It passes."),
    ];
    let planner = Step::text("One file, named greeting.");
    let first = Step::text("It is misspelt.");
    let members = [
        hire::<Claude>(&mut deck, "lead", &["-t", "manager"], lead).await,
        hire::<Claude>(
            &mut deck,
            "planner",
            &["-t", "planner", "--effort", "high"],
            vec![planner.held_by(&holds[1])],
        )
        .await,
        hire::<Codex>(
            &mut deck,
            "developer",
            &["-t", "developer", "--effort", "low", auto[0], auto[1]],
            developer,
        )
        .await,
        hire::<OpenCode>(
            &mut deck,
            "first",
            &["-t", "reviewer"],
            vec![first.held_by(&holds[4])],
        )
        .await,
        hire::<Claude>(&mut deck, "second", &["-t", "reviewer"], second).await,
        hire::<Claude>(
            &mut deck,
            "tester",
            &["-t", "tester", auto[0], auto[1]],
            tester,
        )
        .await,
    ];

    ok(
        &deck,
        &["team", "post", "Add a greeting, and merge nothing"],
    )
    .await;
    let mut reviewed = Vec::new();
    for (hold, reached) in [
        (0, 2),
        (1, 3),
        (2, 4),
        (3, 6),
        (4, 7),
        (5, 8),
        (6, 9),
        (7, 10),
        (10, 11),
        (11, 12),
    ] {
        if kills {
            deck.crash_and_restart().await;
        }
        if let 4 | 5 = hold {
            let reviewer = &members[hold - 1];
            reviewer.model.wait_for_requests(1).await;
            let folder = folder_of(&deck, reviewer.name).await;
            reviewed.push((
                folder.head(),
                folder.read("greeting"),
                folder.git(&["status", "--porcelain"]),
            ));
        }
        holds[hold].release();
        until(
            &format!("work has changed hands {reached} times"),
            async || handovers(&deck).await >= reached,
        )
        .await;
    }
    until_quiet(&deck).await;

    let calls = all(
        &deck,
        "calls",
        "state asker role { name } turns answer { text } delivery { commit }",
    )
    .await;
    let table = Vec::from_iter(calls.as_array().unwrap().iter().map(|it| {
        format!(
            "{} {} {} {}",
            text(&it["role"]["name"]),
            text(&it["state"]),
            it["turns"],
            text(&it["answer"]["text"])
        )
    }));
    assert_eq!(
        table,
        [
            "lead SUCCEEDED [1,2,3] Report: it is reviewed twice and tested.",
            "planner SUCCEEDED [1] One file, named greeting.",
            "developer SUCCEEDED [1,2,3] Revised and tested.",
            "first SUCCEEDED [1] It is misspelt.",
            "second SUCCEEDED [1] It lacks a letter.",
            "tester SUCCEEDED [1] It passes.",
        ]
    );
    for Member { name, model, steps } in &members {
        assert_eq!(
            model.requests().len(),
            *steps,
            "the requests to the model of {name}"
        );
    }
    let last = |member: usize| members[member].model.requests().pop().unwrap();
    assert!(last(0).mentions("One file, named greeting.") && !last(0).mentions("It is misspelt."));
    assert!(last(2).mentions("It is misspelt.") && last(2).mentions("It lacks a letter."));
    assert!(
        last(4).mentions("Add a greeting, and merge nothing")
            && !last(4).mentions("It is misspelt.")
    );
    assert_eq!(last(2).body["reasoning"]["effort"], "low");

    let handed = (
        text(&calls[3]["delivery"]["commit"]).to_owned(),
        "helo\n".to_owned(),
        String::new(),
    );
    assert_eq!(reviewed, [handed.clone(), handed]);
    assert_eq!(
        deck.repo.git(&[
            "show",
            &format!("{}:greeting", text(&calls[5]["delivery"]["commit"]))
        ]),
        "hello"
    );
    let deliveries = all(&deck, "deliveries", "shortId summary").await;
    let tested = deliveries
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["summary"] == "Tested")
        .unwrap();
    let report = deck
        .cli(&[
            "delivery",
            "download",
            text(&tested["shortId"]),
            "report.txt",
            "--to",
            "-",
        ])
        .await;
    assert_eq!(report.exits(0).stdout, "1\n");
    assert_mentions(
        &deck.cli(&["team", "task", "list"]).await.stdout,
        &["PKT-001", "in review", "lead"],
    );
    assert_eq!(
        (deck.repo.head(), deck.repo.has("greeting")),
        (trunk, false)
    );
    assert_replays(&deck).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_team_plans_implements_reviews_revises_tests_and_reports() {
    plan_implement_review_revise_test_and_report(false).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_kill_at_each_handoff_loses_no_turn_and_runs_none_twice() {
    plan_implement_review_revise_test_and_report(true).await;
}
