//! Several hosts in one Flight or team, and hosts that go away.

use serde_json::json;

use super::{Kind, Machine, Worker, ends, launch, of_host, until_reached};
use crate::fixture::{Deck, is_running, until};
use crate::spoken::{assert_mentions, id, ok, refused, text};
use crate::team::OBEDIENT;

#[tokio::test(flavor = "multi_thread")]
async fn one_flight_runs_on_every_kind_of_host_through_cut_links_and_a_remote_attempt_lands() {
    let deck = Deck::start().await;
    let mut hosts = Vec::new();
    for (kind, name) in [
        (Kind::Local, "local"),
        (Kind::Ssh, "box"),
        (Kind::Worker, "mule"),
    ] {
        let host = Machine::add(&deck, kind, name).await;
        hosts.push(host);
    }
    let script = |it: &Machine| {
        let cut = it.awaiting("cut");
        let during = it.word("during");
        let back = it.awaiting("back");
        let name = &it.name;
        format!(
            "seq 1000; {cut}; seq 1001 20000; echo >> {during}; {back}; seq 20001 21000; echo {name} > {name}"
        )
    };
    let scripts = Vec::from_iter(hosts.iter().map(script));
    let attempts = launch(
        &deck,
        "local,box,mule",
        &Vec::from_iter(scripts.iter().map(|it| &**it)),
    )
    .await;
    for (host, attempt) in hosts.iter().zip(&attempts) {
        until("its output arrives", async || {
            deck.stdout(attempt).await.ends_with("\n1000\n")
        })
        .await;
        host.link.cut();
        until_reached(&deck, &host.name, host.name == "local").await;
        host.mark("cut");
        host.marked("during").await;
    }
    assert_eq!(deck.attempt(&attempts[1]).await["status"], "RUNNING");
    // The links also fail while what was spooled is read, and while the work is brought home.
    for round in 1..=8 {
        hosts
            .iter()
            .filter(|_| round == 4)
            .for_each(|host| host.mark("back"));
        hosts.iter().for_each(|host| host.link.cut());
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        hosts.iter().for_each(|host| host.link.restore());
        tokio::time::sleep(std::time::Duration::from_millis(150 * round)).await;
    }

    let whole = String::from_iter((1..=21000).map(|number| format!("{number}\n")));
    for (host, attempt) in hosts.iter().zip(&attempts) {
        assert_eq!(
            ends(&deck, attempt, "REVIEWING").await["snapshot"]["files"],
            1
        );
        assert!(
            deck.stdout(attempt).await == whole,
            "the transcript on {} is not whole",
            host.name
        );
        assert_eq!(
            std::fs::read_to_string(host.folder.join("during")).unwrap(),
            "\n"
        );
    }
    for attempt in &attempts[1..] {
        ok(&deck, &["accept", attempt]).await;
        ok(&deck, &["land", attempt]).await;
    }
    assert_eq!(
        (
            &*deck.repo.read("box"),
            &*deck.repo.read("mule"),
            deck.repo.commits()
        ),
        ("box\n", "mule\n", 3)
    );
    deck.cli(&["log", "rebuild", "--check"]).await.exits(0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_host_that_stays_away_fails_its_own_attempts_and_they_go_on_once_it_is_back() {
    let deck = Deck::new()
        .with("FLIGHTDECK_HOST_TIMEOUT_SECONDS", "2")
        .started()
        .await;
    let far = Machine::add(&deck, Kind::Worker, "far").await;
    let script = format!(
        "[ -e kept ] || {{ echo work > kept; echo $$ > {}; exec sleep 300; }}",
        far.word("pid")
    );
    let begun = launch(&deck, "far", &[&script]).await.remove(0);
    let pid = far.marked("pid").await;
    far.link.cut();

    let attempts = launch(&deck, "far,local", &["touch new", "touch new"]).await;
    ends(&deck, &attempts[1], "REVIEWING").await;
    for attempt in [&attempts[0], &begun] {
        let failure = ends(&deck, attempt, "FAILED").await["failure"].take();
        assert_eq!(failure["code"], "HOST_UNREACHABLE");
        assert_mentions(&failure.to_string(), &["far", "flightdeck resume"]);
    }
    assert_mentions(
        &deck.cli(&["host", "list"]).await.exits(0).stdout,
        &["away", "not connected"],
    );
    assert_mentions(
        &refused(&deck, "ILLEGAL_TRANSITION", &["host", "remove", "far"]).await,
        &["--force"],
    );

    far.link.restore();
    until("what was given up on is ended", async || !is_running(&pid)).await;
    for attempt in [&attempts[0], &begun] {
        ok(&deck, &["resume", attempt]).await;
        assert_eq!(
            ends(&deck, attempt, "REVIEWING").await["snapshot"]["files"],
            1
        );
    }
    assert_mentions(&deck.cli(&["diff", &begun]).await.stdout, &["+work"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn any_goes_by_room_and_a_full_worker_has_a_queue() {
    let deck = Deck::new()
        .with("FLIGHTDECK_MAX_RUNNING_TURNS", "1")
        .started()
        .await;
    let small = Worker::join(
        &deck,
        "small",
        &["--url", &deck.api().url, "--capacity", "2"],
    )
    .await;
    let mut gone = Worker::join(&deck, "gone", &["--url", &deck.api().url]).await;
    gone.kill();
    until_reached(&deck, "gone", false).await;
    let wait = r#"until [ -e "$SANDBOX/go" ]; do sleep 0.05; done"#;
    let mut attempts = launch(&deck, "any", &[wait; 3]).await;
    attempts.extend(launch(&deck, "small", &[wait]).await);
    for (name, running, waiting) in [("small", 2, 1), ("local", 1, 0), ("gone", 0, 0)] {
        let load = json!({ "runningTurns": running, "waitingTurns": waiting });
        until(name, async || {
            of_host(&deck, name, "runningTurns waitingTurns").await == load
        })
        .await;
    }
    deck.mark("go");
    std::fs::write(small.root.join("go"), "").unwrap();
    for attempt in &attempts {
        ends(&deck, attempt, "REVIEWING").await;
    }
    let unknown = refused(
        &deck,
        "NOT_FOUND",
        &["run", "Work", "--agent", "cmd:true", "--host", "smal"],
    )
    .await;
    assert_mentions(&unknown, &["small"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_role_on_one_worker_hands_a_commit_to_a_role_on_another_and_gets_the_answer() {
    let deck = Deck::start().await;
    let mut workers = Vec::new();
    for (role, host) in [("dev", "east"), ("qa", "west")] {
        workers.push(Worker::join(&deck, host, &["--url", &deck.api().url]).await);
        ok(
            &deck,
            &["role", "add", role, "--agent", OBEDIENT, "--host", host],
        )
        .await;
    }
    let line = "$ echo one > work; fd team call -r qa --kind handoff '$ git rev-parse HEAD; cat work; pwd; echo seen > notes'";
    let answer = ok(&deck, &["ask", "dev", line]).await["answer"]["text"].take();
    let handoff = ok(&deck, &["team", "calls", "--role", "qa"]).await[0].take();
    assert_mentions(
        text(&answer),
        &[&format!(
            "{}\none\n{}",
            text(&handoff["delivery"]["commit"]),
            workers[1].root.display()
        )],
    );
    assert_eq!(deck.repo.git(&["remote"]), "");

    let adopted = ok(
        &deck,
        &[
            "delivery",
            "adopt",
            id(&handoff["answer"]["delivery"]),
            "--check",
            "grep seen notes",
        ],
    )
    .await;
    let attempt = id(&adopted["attempts"][0]);
    ok(&deck, &["accept", attempt]).await;
    ok(&deck, &["land", attempt]).await;
    assert_eq!(
        (&*deck.repo.read("work"), &*deck.repo.read("notes")),
        ("one\n", "seen\n")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_result_on_a_lost_host_is_forked_accepted_and_landed_and_removing_the_host_ends_the_rest()
{
    let (deck, far) = Machine::with_deck(Kind::Worker).await;
    let attempts = launch(&deck, "far", &["echo turn >> work"; 2]).await;
    for attempt in &attempts {
        ends(&deck, attempt, "REVIEWING").await;
    }
    let terminal = ok(&deck, &["terminal", "open", "--host", "far"]).await;
    far.link.cut();
    until_reached(&deck, "far", false).await;
    assert_eq!(
        ok(&deck, &["fork", &attempts[0], "Again", "--host", "local"]).await["status"],
        "REVIEWING"
    );
    assert_mentions(
        &deck.cli(&["accept", &attempts[0]]).await.exits(0).stderr,
        &["far is away"],
    );
    ok(&deck, &["land", &attempts[0]]).await;
    assert_eq!(deck.repo.read("work"), "turn\n");
    ok(&deck, &["terminal", "kill", id(&terminal)]).await;

    ok(&deck, &["host", "remove", "far", "--force"]).await;
    ok(&deck, &["reject", &attempts[1]]).await;
    for attempt in &attempts {
        assert_mentions(
            &deck.settled(attempt).await["warning"].to_string(),
            &["left on far"],
        );
    }
    until("it has ended", async || {
        ok(&deck, &["terminal", "list"]).await[0]["state"] == "ENDED"
    })
    .await;
    assert_eq!(
        ok(
            &deck,
            &["reassign", &attempts[1], "--agent", "cmd:touch new"]
        )
        .await["status"],
        "REVIEWING"
    );

    let near = Machine::add(&deck, Kind::Worker, "near").await;
    launch(
        &deck,
        "near",
        &[&format!("echo $$ > {}; exec sleep 300", near.word("pid"))],
    )
    .await;
    let pid = near.marked("pid").await;
    ok(&deck, &["host", "remove", "near", "--force"]).await;
    assert!(!is_running(&pid));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_role_that_is_moved_takes_its_work_along() {
    let (deck, _far) = Machine::with_deck(Kind::Worker).await;
    ok(&deck, &["role", "add", "dev", "--agent", OBEDIENT]).await;
    for (host, all) in [("local", "x"), ("far", "xx"), ("local", "xxx")] {
        ok(&deck, &["role", "set", "dev", "--host", host]).await;
        assert_eq!(
            ok(&deck, &["ask", "dev", "$ printf x >> work; cat work"]).await["answer"]["text"],
            all
        );
    }
}
