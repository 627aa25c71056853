//! `kill -9`, at the moments that matter.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::fixture::{Database, Deck, is_running, on_both_databases, until};

on_both_databases!(
    a_transcript_has_no_gap_and_no_repeat_across_kills,
    a_message_sent_just_before_a_kill_is_delivered_once
);

async fn a_transcript_has_no_gap_and_no_repeat_across_kills(database: Database) {
    let mut deck = Deck::new().on(&database).started().await;
    let script = "echo once >> $SANDBOX/starts; i=0; until [ -e $SANDBOX/stop ]; do i=$((i + 1)); echo \"line $i é\"; sleep 0.01; done; \
                  echo $i > $SANDBOX/count";
    let attempt = deck.launch_script(script).await;
    for _ in 0..4 {
        let seen = deck.stdout(&attempt).await.len();
        until("more is recorded", async || {
            deck.stdout(&attempt).await.len() > seen
        })
        .await;
        deck.crash_and_restart().await;
    }
    deck.kill();
    deck.mark("stop");
    let count: usize = deck.marked("count").await.parse().unwrap();

    deck.serve().await;
    assert_eq!(deck.settled(&attempt).await["status"], "REVIEWING");
    assert_eq!(
        deck.stdout(&attempt).await,
        (1..=count)
            .map(|line| format!("line {line} é\n"))
            .collect::<String>()
    );
    assert_eq!(deck.marked("starts").await, "once");
}

async fn a_message_sent_just_before_a_kill_is_delivered_once(database: Database) {
    let mut deck = Deck::new().on(&database).started().await;
    let attempt = deck
        .launch_script("cat | tee -a $SANDBOX/heard; echo")
        .await;
    let mut expected = String::from("Do the task\n");
    // The delays spread the kills over the steps between the reply and the end of the turn.
    for delay in [0, 0, 2, 5, 10, 20, 40, 80] {
        deck.api()
            .mutate(
                "sendMessage",
                json!({ "attemptId": attempt, "text": format!("after {delay}") }),
                "turn",
            )
            .await;
        tokio::time::sleep(std::time::Duration::from_millis(delay)).await;
        deck.crash_and_restart().await;
        assert_eq!(deck.settled(&attempt).await["status"], "REVIEWING");
        expected.push_str(&format!("after {delay}\n"));
    }
    assert_eq!(deck.stdout(&attempt).await, expected);
    assert_eq!(
        std::fs::read_to_string(deck.path("heard")).unwrap(),
        expected.replace('\n', "")
    );
}

#[tokio::test]
async fn when_the_runner_is_gone_too_the_attempt_is_interrupted_and_can_be_resumed() {
    let mut deck = Deck::start().await;
    let script = "cat; echo turn >> work; test -e $SANDBOX/pids || { echo $PPID $$ > $SANDBOX/pids; sleep 600; }";
    let attempt = deck.launch_script(script).await;
    let pids = deck.marked("pids").await;
    let (runner, agent) = pids.split_once(' ').unwrap();
    deck.kill();
    kill_process(
        Pid::from_raw(runner.parse().unwrap()).unwrap(),
        Signal::KILL,
    )
    .unwrap();

    deck.serve().await;
    let interrupted = deck.settled(&attempt).await;
    assert_eq!(
        (&interrupted["status"], &interrupted["snapshot"]["files"]),
        (&json!("INTERRUPTED"), &json!(1))
    );
    assert!(!is_running(agent));
    let flight = deck
        .api()
        .query("{ flights { nodes { status group } } }", json!({}))
        .await;
    assert_eq!(
        flight["flights"]["nodes"],
        json!([{ "status": "PAUSED", "group": "ATTENTION" }])
    );

    assert_eq!(
        deck.act("resumeAttempt", &attempt).await["status"],
        "REVIEWING"
    );
    assert_eq!(deck.stdout(&attempt).await, "Do the taskDo the task");
}

#[tokio::test]
async fn setup_and_teardown_outlive_a_kill_and_run_once() {
    let mut deck = Deck::start().await;
    let step = |name: &str| {
        format!(
            "{name} = 'echo ran >> $SANDBOX/{name}; until [ -e $SANDBOX/end-{name} ]; do sleep 0.05; done'"
        )
    };
    deck.repo.commit(
        "flightdeck.toml",
        &format!("[worktree]\n{}\n{}\n", step("setup"), step("teardown")),
    );
    let attempt = deck.launch_script("echo work > work").await;
    for (name, status) in [("setup", "REVIEWING"), ("teardown", "CANCELLED")] {
        if name == "teardown" {
            deck.api()
                .mutate("cancelAttempt", json!({ "attemptId": attempt }), "position")
                .await;
        }
        deck.marked(name).await;
        deck.crash_and_restart().await;
        deck.mark(&format!("end-{name}"));
        let settled = deck.settled(&attempt).await;
        assert_eq!(
            (&settled["status"], &settled["warning"]),
            (&json!(status), &Value::Null)
        );
        assert_eq!(deck.marked(name).await, "ran");
    }
    assert_eq!(deck.repo.worktrees(), 1);
}

#[tokio::test]
async fn a_run_that_no_intent_names_is_discarded() {
    let mut deck = Deck::start().await;
    deck.reviewed("true").await;
    deck.kill();
    let stray = deck.run_folders()[0].join("run_01mb20zcprt78wbynyfp4ysnqy");
    std::fs::create_dir(&stray).unwrap();
    deck.serve().await;
    until("it is gone", async || !stray.exists()).await;
}

/// Makes git's hook `name` kill the server, the first time that `condition` holds.
fn kill_from_hook(deck: &Deck, name: &str, condition: &str) {
    let body = format!(
        "if {condition} && mkdir $SANDBOX/struck 2>/dev/null; then kill -9 {}; fi; exit 0",
        deck.server_pid()
    );
    deck.repo.write_script(&format!(".git/hooks/{name}"), &body);
}

async fn restart_once_struck(deck: &mut Deck) {
    until("the hook has killed the server", async || {
        !is_running(&deck.server_pid().to_string())
    })
    .await;
    deck.crash_and_restart().await;
}

#[tokio::test]
async fn a_kill_during_the_checkout_leaves_one_whole_worktree() {
    let mut deck = Deck::start().await;
    kill_from_hook(&deck, "post-checkout", "true");
    let launch = json!({ "prompt": "Go", "agents": ["cmd:cat README.md"], "projectPath": deck.repo.path, "idempotencyKey": "k" });
    let query = "mutation($input: LaunchFlightInput!) { launchFlight(input: $input) { position } }";
    // The reply may not get out before the kill, which is what the key is for.
    let _ = deck
        .api()
        .request(query, json!({ "input": launch }))
        .send()
        .await;
    restart_once_struck(&mut deck).await;

    let attempt = deck
        .api()
        .mutate("launchFlight", launch, "attempts { id }")
        .await["attempts"][0]["id"]
        .take();
    let settled = deck.settled(attempt.as_str().unwrap()).await;
    assert_eq!(
        (&settled["status"], &settled["snapshot"]["files"]),
        (&json!("REVIEWING"), &json!(0)),
        "{settled:#}"
    );
    assert_eq!(deck.repo.worktrees(), 2);
}

#[tokio::test]
async fn a_kill_at_each_step_of_a_landing_lands_it_once() {
    let on_trunk = |state: &str| format!("[ $1 = {state} ] && grep -q refs/heads/trunk");
    for (hook, condition) in [
        ("pre-commit", "true".to_owned()),
        ("post-commit", "true".to_owned()),
        ("reference-transaction", on_trunk("prepared")),
        ("reference-transaction", on_trunk("committed")),
    ] {
        let mut deck = Deck::start().await;
        let attempt = deck
            .reviewed("echo new > new.txt; echo changed > README.md")
            .await;
        deck.act("acceptAttempt", &attempt).await;
        kill_from_hook(&deck, hook, &condition);
        let query = "mutation($id: ID!) { landAttempt(input: { attemptId: $id }) { position } }";
        let _ = deck
            .api()
            .request(query, json!({ "id": attempt }))
            .send()
            .await;
        restart_once_struck(&mut deck).await;

        let landing = deck.settled(&attempt).await["landing"].take();
        assert_eq!(
            landing["commit"],
            deck.repo.head(),
            "{hook} {condition}: {landing:#}"
        );
        let state = (
            deck.repo.commits(),
            deck.repo.worktrees(),
            deck.repo.git(&["status", "--porcelain"]),
        );
        assert_eq!(
            (state, deck.repo.read("new.txt")),
            ((2, 1, String::new()), "new\n".into()),
            "{hook} {condition}"
        );
    }
}
