//! `kill -9` at random moments, while several users launch, send, land, cancel and write issues.

use std::collections::HashSet;
use std::fs;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use flightdeck_adapters::runner::{LocalRuns, Runs};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::fixture::{
    Api, DEADLINE, Database, Deck, PROGRAM, command_lines, mutation, on_both_databases, until,
};
use crate::spoken::{ok, text};

/// Three launch Flights. The last writes issues, so that a kill often finds a write under way.
const USERS: usize = 4;
/// Each turn notes what it was told, outside the worktree and in it.
const AGENT: &str =
    "cmd:told=$(cat); echo \"$told\" >> $SANDBOX/told; echo \"$told\" | tee \"$told\"";

on_both_databases!(twenty_kills_lose_nothing_and_repeat_nothing);

async fn twenty_kills_lose_nothing_and_repeat_nothing(database: Database) {
    storm(&database, 20).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: it kills the server 1,000 times"]
async fn nor_do_a_thousand() {
    storm(&Database::Sqlite, 1000).await;
}

/// All that the server said it had done.
#[derive(Default)]
struct Promises {
    /// Each mutation with its input, and the position that it was answered with.
    answers: Vec<(&'static str, Value, Value)>,
    told: Vec<String>,
    landed: Vec<String>,
    flights: usize,
    issues: usize,
    /// The attempts that have taken long. The kills wait for them, since a slow machine may need a longer life for a step.
    overdue: HashSet<String>,
}

struct User<'a> {
    /// The server of the moment, and whether the storm is over.
    server: watch::Receiver<(Api, bool)>,
    project: &'a Value,
    promises: &'a Mutex<Promises>,
}

impl User<'_> {
    /// Asks again until a server answers.
    async fn ask(&self, query: &str, variables: Value) -> Value {
        let mut reply = None;
        until("a server answers", async || {
            let request = self.server.borrow().0.request(query, variables.clone());
            reply = async {
                request
                    .timeout(DEADLINE)
                    .send()
                    .await
                    .ok()?
                    .json::<Value>()
                    .await
                    .ok()
            }
            .await;
            reply.is_some()
        })
        .await;
        let mut reply = reply.unwrap();
        assert_eq!(reply["errors"], Value::Null, "{query} {variables}");
        reply["data"].take()
    }

    async fn change(&self, name: &'static str, mut input: Value, selection: &str) -> Value {
        input["idempotencyKey"] = format!("{:x}", rand::random::<u64>()).into();
        let reply = self
            .ask(
                &mutation(name, &format!("position {selection}")),
                json!({ "input": input }),
            )
            .await;
        self.promises
            .lock()
            .unwrap()
            .answers
            .push((name, input, reply[name]["position"].clone()));
        reply[name].clone()
    }

    async fn settled(&self, attempt: &Value, status: &str) -> Value {
        let query = "query($id: ID!) { attempt(id: $id) { settled status warning { message } failure { message }
            checks { state } landing { commit problem { code message } } } }";
        let mut seen = Value::Null;
        let began = Instant::now();
        until(&format!("{attempt} is {status}"), async || {
            if began.elapsed() > Duration::from_secs(8) {
                self.promises
                    .lock()
                    .unwrap()
                    .overdue
                    .insert(attempt.to_string());
            }
            tokio::time::sleep(Duration::from_millis(40)).await;
            seen = self.ask(query, json!({ "id": attempt })).await["attempt"].take();
            seen["settled"] == true
        })
        .await;
        self.promises
            .lock()
            .unwrap()
            .overdue
            .remove(&attempt.to_string());
        assert_eq!(
            (text(&seen["status"]), &seen["warning"]),
            (status, &Value::Null),
            "{attempt}: {seen:#}"
        );
        seen
    }

    /// `fate` is 0 to cancel it, 1 to reject it, and else to land it.
    async fn fly(&self, name: &str, fate: usize) {
        let agent = if fate == 0 {
            "cmd:exec tail -F $SANDBOX/data/never"
        } else {
            AGENT
        };
        let launch = json!({ "prompt": name, "agents": [agent], "projectPath": self.project, "checks": [format!("test -s {name}")] });
        let attempt =
            self.change("launchFlight", launch, "attempts { id }").await["attempts"][0]["id"]
                .take();
        let it = json!({ "attemptId": attempt });
        self.promises.lock().unwrap().flights += 1;
        if fate == 0 {
            tokio::time::sleep(Duration::from_millis(
                name.bytes().map(u64::from).sum::<u64>() * 37 % 300,
            ))
            .await;
            self.change("cancelAttempt", it, "").await;
            return drop(self.settled(&attempt, "CANCELLED").await);
        }
        let more = format!("{name}-more");
        self.promises
            .lock()
            .unwrap()
            .told
            .extend([name.to_owned(), more.clone()]);
        self.settled(&attempt, "REVIEWING").await;
        self.change(
            "sendMessage",
            json!({ "attemptId": attempt, "text": more }),
            "",
        )
        .await;
        assert_eq!(
            self.settled(&attempt, "REVIEWING").await["checks"]["state"],
            "PASSED"
        );
        if fate == 1 {
            self.change("rejectAttempt", it, "").await;
            return drop(self.settled(&attempt, "FAILED").await);
        }
        self.change("acceptAttempt", it.clone(), "").await;
        self.change("landAttempt", it, "").await;
        let landing = self.settled(&attempt, "COMPLETED").await["landing"].take();
        assert!(landing["commit"].is_string(), "{attempt}: {landing:#}");
        self.promises
            .lock()
            .unwrap()
            .landed
            .push(text(&landing["commit"]).to_owned());
    }

    async fn work(self, number: usize, mut random: StdRng) {
        for (round, name) in (0..).map(|round| (round, format!("work-{number}-{round}"))) {
            if self.server.borrow().1 {
                return;
            }
            if number + 1 < USERS {
                self.fly(
                    &name,
                    if round == 0 {
                        number
                    } else {
                        random.random_range(0..4)
                    },
                )
                .await;
                continue;
            }
            tokio::time::sleep(Duration::from_millis(random.random_range(0..100))).await;
            let made = self
                .change(
                    "createIssue",
                    json!({ "title": name, "projectPath": self.project }),
                    "issue { id }",
                )
                .await;
            self.promises.lock().unwrap().issues += 1;
            self.change(
                "commentOnIssue",
                json!({ "issueId": made["issue"]["id"], "body": name }),
                "",
            )
            .await;
        }
    }
}

fn sorted(lines: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    let mut lines = Vec::from_iter(lines.into_iter().map(Into::into));
    lines.sort();
    lines
}

async fn storm(database: &Database, kills: usize) {
    let seed = std::env::var("FLIGHTDECK_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut deck = Deck::new()
        .on(database)
        .with("FLIGHTDECK_LOG", "warn")
        .started()
        .await;
    let mut random = StdRng::seed_from_u64(seed);
    let project = json!(deck.repo.path);
    let promises = Mutex::<Promises>::default();
    let first = deck.repo.head();
    let (announce, server) = watch::channel((deck.api().clone(), false));
    let users = Vec::from_iter((0..USERS).map(|number| {
        User {
            server: server.clone(),
            project: &project,
            promises: &promises,
        }
        .work(number, StdRng::from_rng(&mut random))
    }));
    let killer = async {
        for kill in 1..=kills {
            tokio::time::sleep(Duration::from_millis(random.random_range(0..1500))).await;
            until("nothing is overdue", async || {
                promises.lock().unwrap().overdue.is_empty()
            })
            .await;
            deck.crash_and_restart().await;
            announce.send_replace((deck.api().clone(), kill == kills));
        }
    };
    tokio::join!(futures::future::join_all(users), killer);

    // A repeat gets the first answer only if that write is in the log.
    let Promises {
        answers,
        told,
        landed,
        flights,
        issues,
        ..
    } = promises.into_inner().unwrap();
    for (name, input, position) in &answers {
        assert_eq!(
            deck.api().mutate(name, input.clone(), "position").await["position"],
            *position,
            "{name} {input}"
        );
    }
    for (list, count) in [("flights", flights), ("issues", issues)] {
        let query = format!(
            "query($after: String) {{ {list}(after: $after) {{ pageInfo {{ hasNextPage endCursor }} nodes {{ id }} }} }}"
        );
        assert_eq!(
            deck.api()
                .all(&query, json!({}), &format!("/{list}"))
                .await
                .len(),
            count,
            "{list}"
        );
    }
    assert!(
        !landed.is_empty(),
        "the load was too light to show anything"
    );
    assert_eq!(
        sorted(fs::read_to_string(deck.path("told")).unwrap().lines()),
        sorted(told)
    );
    assert_eq!(
        sorted(
            deck.repo
                .git(&["rev-list", &format!("{first}..trunk")])
                .lines()
        ),
        sorted(landed.clone())
    );
    assert_eq!(
        (
            deck.repo.worktrees(),
            deck.repo.git(&["status", "--porcelain"])
        ),
        (1, String::new())
    );
    let sandbox = deck.path("data").display().to_string();
    until("no process is left", async || {
        !command_lines().contains(&sandbox)
    })
    .await;
    ok(&deck, &["log", "verify"]).await;
    ok(&deck, &["log", "rebuild", "--check"]).await;
    // A folder that was half made or half deleted at a kill is no run, and is swept only after an hour.
    let runs = LocalRuns::new(deck.run_folders().remove(0), PROGRAM.into());
    deck.crash_and_restart().await;
    until("no run is left", async || {
        runs.list().await.unwrap().is_empty()
    })
    .await;
    let writes = answers.len();
    let events = deck.api().head().await;
    println!(
        "seed {seed}: {kills} kills, {writes} writes, {flights} Flights, {} landings, {events} events",
        landed.len()
    );
}
