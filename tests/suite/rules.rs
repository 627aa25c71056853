//! What goes ahead under `ask`: looking around, the user's own rules for a CLI, and Flightdeck's rules.

use flightdeck_scripted_model::Step;
use serde_json::{Value, json};

use crate::conformance::bench::{Bench, say};
use crate::conformance::for_every_agent;
use crate::conformance::rigs::{Rig, anthropic, codex};
use crate::fixture::{Deck, Repository};
use crate::spoken::*;

const TEST: &str = "sh test.sh";
const COMMIT: &str = "git add -A && git commit -q -m \"$(cat <<'EOF'\nAnswer it\nEOF\n)\"";

/// Five look-ups, an edit, two test runs, a diff and a commit. It allows each request, and gives their commands.
pub async fn do_the_job<R: Rig>(
    deck: Deck,
    model: flightdeck_scripted_model::ScriptedModel,
    permissions: &str,
) -> (Bench, Vec<Value>) {
    deck.repo.commit("test.sh", "grep -q 42 answer.txt\n");
    let bench = Bench::launch_with::<R>(
        deck,
        model,
        json!({ "permissions": permissions, "checks": [TEST] }),
    )
    .await;
    let looks = [
        "ls -la",
        "cat README.md",
        "grep -rn two . --include='*.md' | head -5",
        "git log --oneline -3",
        "find . -name '*.sh'",
    ];
    let after = [TEST, "sh test.sh 2>&1 | tail -3", "git diff", COMMIT];
    bench.go([
        &looks.map(R::shell)[..],
        &[bench.write::<R>("answer.txt", "42")],
        &after.map(R::shell),
        &[say("Done")],
    ]
    .concat());
    let mut asked = Vec::new();
    let is_still = |it: &Value| it["settled"] == true || it["permissionRequests"][0].is_object();
    while bench.deck.attempt_when(&bench.attempt, is_still).await["settled"] == false {
        let request = bench.request().await;
        bench.answer(&request, "ALLOW").await;
        asked.push(request["summary"].clone());
    }
    let transcript = bench.deck.transcript(&bench.attempt).await;
    assert_eq!(
        bench.folder.git(&["log", "-1", "--format=%s"]),
        "Answer it",
        "{transcript:#?}"
    );
    assert_eq!(
        ok(&bench.deck, &["show", &bench.attempt]).await["checks"]["state"],
        "PASSED"
    );
    (bench, asked)
}

mod a_small_job_asks_for_its_tests_once_and_for_its_commit {
    super::for_every_agent!(@ a_small_job_asks_for_its_tests_once_and_for_its_commit: anthropic claude codex gemini opencode);
}

async fn a_small_job_asks_for_its_tests_once_and_for_its_commit<R: Rig>() {
    let (deck, model) = Bench::serve::<R>(Deck::new()).await;
    let asked = do_the_job::<R>(deck, model, "ASK").await.1;
    assert!(
        asked.len() == 2
            && text(&asked[0]).contains(TEST)
            && text(&asked[1]).contains("git commit"),
        "{asked:?}"
    );
}

mod with_the_users_own_rules_it_asks_for_nothing {
    super::for_every_agent!(@ with_the_users_own_rules_it_asks_for_nothing: claude codex gemini opencode);
}

/// The rule for the tests is in the project, untracked, and those for git are in the home folder.
async fn with_the_users_own_rules_it_asks_for_nothing<R: Rig>() {
    let (deck, model) = Bench::serve::<R>(Deck::new()).await;
    let allow = |folder: &Repository,
                 [claude, codex, gemini, opencode]: [&str; 4],
                 prefixes: &[&str]| {
        let each =
            |form: fn(&str) -> String| Vec::from_iter(prefixes.iter().map(|prefix| form(prefix)));
        let add = |name: &str, key: &str, value: Value| {
            let mut settings = if folder.has(name) {
                serde_json::from_str(&folder.read(name)).unwrap()
            } else {
                json!({})
            };
            settings[key] = value;
            folder.write(name, &settings.to_string());
        };
        add(
            claude,
            "permissions",
            json!({ "allow": each(|it| format!("Bash({it}:*)")) }),
        );
        add(
            gemini,
            "tools",
            json!({ "allowed": each(|it| format!("run_shell_command({it})")) }),
        );
        add(
            opencode,
            "permission",
            json!({ "bash": Value::from_iter(each(|it| format!("{it}*")).into_iter().map(|it| (it, "allow"))) }),
        );
        folder.write(
            codex,
            &each(|it| {
                format!(
                    "prefix_rule(pattern={:?}, decision='allow')\n",
                    Vec::from_iter(it.split(' '))
                )
            })
            .concat(),
        );
    };
    allow(
        &deck.repo,
        [
            ".claude/settings.local.json",
            ".codex/rules/mine.rules",
            ".gemini/settings.json",
            "opencode.json",
        ],
        &[TEST],
    );
    let at_home = [
        ".claude/settings.json",
        ".codex/rules/default.rules",
        ".gemini/settings.json",
        ".config/opencode/opencode.json",
    ];
    allow(
        &Repository::at(deck.path("home")),
        at_home,
        &["git add", "git commit"],
    );
    deck.repo.write(
        ".git/info/exclude",
        ".claude\n.codex\n.gemini\nopencode.json\n",
    );
    assert_eq!(
        do_the_job::<R>(deck, model, "ASK").await.1,
        [Value::Null; 0]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn in_a_project_that_codex_trusts_its_own_sandbox_stands_in_for_asking() {
    let (deck, model) = Bench::serve::<codex::Agent>(Deck::new()).await;
    let home = Repository::at(deck.path("home"));
    let trust = format!("[projects.{:?}]\ntrust_level = 'trusted'\n", deck.repo.path);
    home.write(
        ".codex/config.toml",
        &(home.read(".codex/config.toml") + &trust),
    );
    assert_eq!(
        do_the_job::<codex::Agent>(deck, model, "ASK").await.1,
        [Value::Null; 0]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn one_answer_settles_every_rival_and_its_rule_holds_as_far_as_was_said_until_it_is_removed()
{
    let (deck, model) = Bench::serve::<anthropic::Agent>(Deck::new()).await;
    let asks = async |steps: &[Step], agents: usize| {
        model.extend(steps.iter().cloned());
        let attempts = deck.launch("Go", &vec!["anthropic"; agents]).await;
        let is_still =
            |it: &Value| it["settled"] == true || it["permissionRequests"][0].is_object();
        let mut states = Vec::new();
        for attempt in &attempts {
            states.push(deck.attempt_when(attempt, is_still).await["settled"] == false);
        }
        (attempts, states)
    };
    let tag = anthropic::Agent::shell("ls && git tag -f mine");
    let done = say("Done");
    let (rivals, states) = asks(&[tag.clone(), tag.clone(), done.clone(), done.clone()], 2).await;
    assert_eq!(states, [true, true]);
    refused(
        &deck,
        "INVALID_INPUT",
        &["answer", &rivals[0], "always", "--prefix", "git push"],
    )
    .await;
    ok(&deck, &["answer", &rivals[0], "always", "--for", "flight"]).await;
    for rival in &rivals {
        assert_eq!(deck.settled(rival).await["status"], "REVIEWING");
    }

    let (other, states) = asks(&[tag.clone(), done.clone()], 1).await;
    assert_eq!(states, [true], "another Flight is asked");
    ok(&deck, &["answer", &other[0], "always", "--for", "project"]).await;
    deck.settled(&other[0]).await;
    assert_eq!(asks(&[tag.clone(), done], 1).await.1, [false]);
    for more in [
        "git tag -f a; touch b",
        "git tag $(touch b)",
        "git tag > b",
        "git tags",
    ] {
        assert_eq!(
            asks(&[anthropic::Agent::shell(more)], 1).await.1,
            [true],
            "{more}"
        );
        deck.act(
            "cancelAttempt",
            text(&ok(&deck, &["attention"]).await[0]["subject"]),
        )
        .await;
    }

    let rules = ok(&deck, &["rule", "list"]).await;
    assert_eq!(
        json!([each(&rules, "/allows"), each(&rules, "/scope")]),
        json!([["git tag …", "git tag …"], ["PROJECT", "FLIGHT"]])
    );
    ok(&deck, &["rule", "remove", text(&rules[0]["id"])]).await;
    let (last, states) = asks(&[tag, say("Done")], 1).await;
    assert_eq!(states, [true]);
    refused(&deck, "INVALID_INPUT", &["rule", "add", "git tag && rm"]).await;
    ok(&deck, &["rule", "add", "git tag"]).await;
    assert_eq!(deck.settled(&last[0]).await["status"], "REVIEWING");
    deck.cli(&["log", "rebuild", "--check"]).await.exits(0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_look_asks_if_a_rule_of_codexs_holds_it_back() {
    let (deck, model) = Bench::serve::<codex::Agent>(Deck::new()).await;
    deck.repo.write(".git/info/exclude", ".codex\n");
    deck.repo.write(
        ".codex/rules/mine.rules",
        "prefix_rule(pattern=['git', 'log'], decision='prompt')\n",
    );
    let bench = Bench::launch_with::<codex::Agent>(deck, model, json!({})).await;
    bench.go(["ls", "git log -1"].map(codex::Agent::shell));
    assert_eq!(bench.request().await["summary"], "git log -1");
}
