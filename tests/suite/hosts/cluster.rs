//! Several servers on one PostgreSQL.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{AWKWARD, Relay, Worker, ends, launch, of_host, open_folder, until_reached};
use crate::component;
use crate::fixture::{Api, Database, Deck, mutation, unprivileged, until};
use crate::runner::rig::pid;
use crate::spoken::{assert_mentions, id, ok, text};

/// Another server of the first one's deployment, with a data folder of its own.
pub fn beside(first: &Deck) -> Deck {
    let mut deck = Deck::new();
    for name in [
        "DATABASE_URL",
        "SHARED_DIR",
        "LEASE_SECONDS",
        "FORGE_POLL_SECONDS",
    ]
    .map(|it| format!("FLIGHTDECK_{it}"))
    {
        deck.environment.extend(
            first
                .environment
                .get(&name)
                .map(|value| (name.clone(), value.clone())),
        );
    }
    deck.repo = first.repo.clone();
    deck
}

pub fn first_on(database: &Database) -> Deck {
    let deck = Deck::new()
        .on(database)
        .with("FLIGHTDECK_LEASE_SECONDS", "3");
    let shared = deck.path("shared");
    deck.with("FLIGHTDECK_SHARED_DIR", shared.to_str().unwrap())
}

pub fn signal(deck: &Deck, signal: Signal) {
    kill_process(pid(&deck.server_pid().to_string()), signal).unwrap();
}

pub async fn until_it_leads(deck: &Deck) {
    let query = r#"{ host(name: "local") { leads } }"#;
    until("it leads", async || {
        deck.api().reply(query, json!({})).await["data"]["host"]["leads"] == true
    })
    .await;
}

/// A PostgreSQL server of the test's own, since it is to be restarted.
struct Postgres {
    programs: PathBuf,
    port: u16,
    folder: TempDir,
}

impl Postgres {
    fn start() -> Self {
        let port = std::net::TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        let server = Self {
            programs: component::postgres_programs(),
            port,
            folder: open_folder(),
        };
        assert!(server.run(
            "initdb",
            &[
                "--username=postgres",
                "--auth=trust",
                "--encoding=UTF8",
                "--no-sync"
            ]
        ));
        server.restart();
        server
    }

    fn run(&self, program: &str, args: &[&str]) -> bool {
        let mut command = unprivileged(self.programs.join(program));
        command.envs(
            std::env::var("FLIGHTDECK_TEST_POSTGRES_LIBRARIES").map(|it| ("LD_LIBRARY_PATH", it)),
        );
        command
            .current_dir(&self.folder)
            .arg("--pgdata=data")
            .args(args)
            .output()
            .unwrap()
            .status
            .success()
    }

    /// As after a crash: it has to replay its own log.
    fn restart(&self) {
        self.run("pg_ctl", &["stop", "--mode=immediate"]);
        let options = format!(
            "-p {} -h 127.0.0.1 -k '' -c jit=off -c fsync=off",
            self.port
        );
        assert!(self.run("pg_ctl", &["start", "--log=log", "-o", &options]));
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.run("pg_ctl", &["stop", "--mode=immediate"]);
    }
}

/// What a client behind a load balancer does: it asks each server in turn, under one idempotency key.
struct Client {
    servers: [Api; 2],
    is_done: AtomicBool,
    acknowledged: Mutex<Vec<(String, u64)>>,
}

impl Client {
    async fn ask(&self, first: usize, query: &str, variables: Value) -> Value {
        for turn in first..first + 400 {
            let request = self.servers[turn % 2]
                .request(query, variables.clone())
                .timeout(Duration::from_secs(5));
            let reply: Value = async { request.send().await?.json().await }
                .await
                .unwrap_or_default();
            match reply["errors"][0]["extensions"]["code"].as_str() {
                None if reply["data"].is_object() => {
                    return reply["data"]
                        .as_object()
                        .unwrap()
                        .values()
                        .next()
                        .unwrap()
                        .clone();
                }
                None | Some("STORE_UNAVAILABLE" | "HOST_UNREACHABLE") => {
                    tokio::time::sleep(Duration::from_millis(200)).await
                }
                Some(_) => panic!("{query}: {reply:#}"),
            }
        }
        panic!("no server has answered {query}");
    }

    async fn write(&self, first: usize, name: &str, mut input: Value, selection: &str) -> Value {
        input["idempotencyKey"] = json!(format!("{:x}", rand::random::<u64>()));
        let reply = self
            .ask(
                first,
                &mutation(name, &format!("position {selection}")),
                json!({ "input": input }),
            )
            .await;
        self.acknowledged
            .lock()
            .unwrap()
            .push((name.into(), text(&reply["position"]).parse().unwrap()));
        reply
    }

    async fn settled(&self, first: usize, attempt: &Value) -> Value {
        let query = "query($id: ID!) { attempt(id: $id) { settled status failure { message } landing { state problem { message } } } }";
        let mut seen = Value::Null;
        until("the attempt settles", async || {
            tokio::time::sleep(Duration::from_millis(100)).await;
            seen = self.ask(first, query, json!({ "id": attempt })).await;
            seen["settled"] == true
        })
        .await;
        seen
    }

    /// Launches and lands until the test is done, and gives the names of the files that it has landed.
    async fn fly(&self, lane: usize, project: &std::path::Path, landed: &Mutex<Vec<String>>) {
        for number in (0..).take_while(|_| !self.is_done.load(Relaxed)) {
            let name = format!("f{lane}-{number}");
            let host = ["east", "west"][lane % 2];
            let first = lane + number;
            let agent = format!(r#"cmd:echo {name} >> "$SANDBOX/starts"; echo {name} >> {name}"#);
            let input =
                json!({ "prompt": name, "agents": [agent], "projectPath": project, "host": host });
            let attempt = self
                .write(first, "launchFlight", input, "attempts { id }")
                .await["attempts"][0]["id"]
                .take();
            let mut seen = self.settled(first + 1, &attempt).await;
            assert_eq!(seen["status"], "REVIEWING", "{seen:#}");
            for step in ["acceptAttempt", "landAttempt"] {
                self.write(first, step, json!({ "attemptId": attempt }), "")
                    .await;
                seen = self.settled(first, &attempt).await;
            }
            assert_eq!(seen["landing"]["state"], "LANDED", "{seen:#}");
            landed.lock().unwrap().push(name);
        }
    }

    /// Follows the log, and resumes on the other server whenever one is silent.
    async fn follow(&self, seen: &Mutex<Vec<u64>>) {
        for server in self.servers.iter().cycle() {
            let after = json!({ "after": seen.lock().unwrap().last().unwrap_or(&0).to_string() });
            let request = server.request(
                "subscription($after: Position) { events(after: $after) { position } }",
                after,
            );
            let patience = Duration::from_secs(2);
            let Ok(Ok(reply)) = tokio::time::timeout(
                patience,
                request.header("accept", "text/event-stream").send(),
            )
            .await
            else {
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            let mut events = eventsource_stream::Eventsource::eventsource(reply.bytes_stream());
            while let Ok(Some(Ok(event))) =
                tokio::time::timeout(patience, futures::StreamExt::next(&mut events)).await
            {
                let data = serde_json::from_str::<Value>(&event.data).unwrap_or_default();
                seen.lock().unwrap().extend(
                    data["data"]["events"]["position"]
                        .as_str()
                        .map(|it| it.parse::<u64>().unwrap()),
                );
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn two_servers_and_two_workers_lose_and_repeat_nothing_through_a_kill_a_freeze_and_a_restart_of_the_database()
 {
    let postgres = Postgres::start();
    let mut one = first_on(&Database::Postgres {
        url: format!("postgres://postgres@127.0.0.1:{}/postgres", postgres.port),
    });
    one.serve().await;
    let two = beside(&one).started().await;
    let doors = [
        Relay::to(&one.api().url).await,
        Relay::to(&two.api().url).await,
    ];
    let urls = [doors[0].url(), doors[1].url()];
    let east = Worker::join(&one, "east", &["--url", &urls[0], "--url", &urls[1]]).await;
    let west = Worker::join(&one, "west", &["--url", &urls[1], "--url", &urls[0]]).await;
    // The project is on a worker, so that no server's absence keeps anything from landing.
    let project = crate::fixture::Repository::new(east.root.join("project"));
    let token = ok(&one, &["token", "create", "load", "--scope", "operate"]).await["secret"].take();
    let client = Client {
        servers: urls.map(|url| Api::new(&url, text(&token))),
        is_done: false.into(),
        acknowledged: Mutex::default(),
    };
    // Only the worker finds it by this path, which starts from its own working folder.
    let there = format!("/proc/self/cwd/../{AWKWARD}/project");
    client
        .write(
            0,
            "createWorkspace",
            json!({ "name": "Desk", "projectPath": there, "host": "east" }),
            "",
        )
        .await;

    let landed = Mutex::<Vec<String>>::default();
    let seen = Mutex::<Vec<u64>>::default();
    let progress = async || {
        let before = landed.lock().unwrap().len();
        until("more has landed", async || {
            landed.lock().unwrap().len() >= before + 3
        })
        .await;
    };
    let troubles = async {
        until_it_leads(&one).await;
        progress().await;
        one.kill();
        until_it_leads(&two).await;
        progress().await;
        one.serve().await;
        doors[0].lead_to(&one.api().url);
        signal(&two, Signal::STOP);
        until_it_leads(&one).await;
        progress().await;
        signal(&two, Signal::CONT);
        progress().await;
        tokio::task::block_in_place(|| postgres.restart());
        progress().await;
        client.is_done.store(true, Relaxed);
    };
    let load = async {
        tokio::join!(
            troubles,
            futures::future::join_all((0..3).map(|lane| client.fly(lane, &project.path, &landed)))
        );
        let head = two.api().head().await as u64;
        until("the subscriber has caught up", async || {
            seen.lock().unwrap().last() >= Some(&head)
        })
        .await;
    };
    tokio::select! { () = load => {}, () = client.follow(&seen) => {} }

    let mut landed = landed.into_inner().unwrap();
    let seen = seen.into_inner().unwrap();
    let events = two.api().events().await;
    assert!(
        seen.iter().copied().eq(1..=seen.len() as u64),
        "the subscriber saw a gap or a repeat"
    );
    let acknowledged = client.acknowledged.into_inner().unwrap();
    let counts = events
        .iter()
        .fold(BTreeMap::<_, usize>::new(), |mut counts, event| {
            *counts.entry(text(&event["type"])).or_default() += 1;
            counts
        });
    assert!(
        acknowledged
            .iter()
            .all(|(_, position)| *position as usize <= events.len())
    );
    assert_eq!(
        (counts["flight.created"], acknowledged.len()),
        (landed.len(), landed.len() * 3 + 1),
        "{counts:?}"
    );
    assert_eq!(counts["project.registered"], 1);
    let starts = [&east, &west]
        .map(|it| std::fs::read_to_string(it.root.join("starts")).unwrap())
        .concat();
    let mut starts = Vec::from_iter(starts.lines());
    starts.sort_unstable();
    landed.sort();
    assert_eq!(
        (starts, project.commits()),
        (
            Vec::from_iter(landed.iter().map(|it| &**it)),
            landed.len() + 1
        )
    );
    assert!(
        landed
            .iter()
            .all(|name| project.read(name) == format!("{name}\n"))
    );
    assert_eq!(project.git(&["status", "--porcelain"]), "");
    assert_mentions(&two.server_log(), &["another server leads now"]);
    assert!(
        BTreeSet::from_iter(
            east.log()
                .lines()
                .filter(|line| line.contains("has joined"))
        )
        .len()
            == 2
    );
    two.cli(&["log", "verify"]).await.exits(0);
    one.cli(&["log", "rebuild", "--check"]).await.exits(0);
    println!(
        "{} landings, {} writes, {} events",
        landed.len(),
        acknowledged.len(),
        events.len()
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_that_does_not_lead_serves_live_output_diffs_and_terminals_of_any_host() {
    let database = Database::postgres().await;
    let one = first_on(&database).started().await;
    let two = beside(&one).started().await;
    let stranger = Deck::new().on(&database).cli(&["serve"]).await.exits(1);
    assert_mentions(&stranger.stderr, &["another shared folder", "shared_dir"]);
    let worker = Worker::join(&one, "far", &["--url", &two.api().url]).await;
    until_reached(&two, "far", true).await;
    assert_eq!(of_host(&two, "local", "leads").await["leads"], false);

    // Its output is long enough to be kept outside the log.
    let script = r#"echo first; until [ -e "$SANDBOX/go" ]; do sleep 0.05; done; seq 30000; echo new > made"#;
    let attempts = [
        launch(&one, "local", &[script]).await.remove(0),
        launch(&two, "far", &[script]).await.remove(0),
    ];
    for attempt in &attempts {
        let follow = "subscription($id: ID!) { transcript(conversationId: $id) { text } }";
        let mut live = two.api().subscribe(follow, json!({ "id": attempt })).await;
        live.until(|update| update.to_string().contains("first\\n"))
            .await;
    }
    one.mark("go");
    std::fs::write(worker.root.join("go"), "").unwrap();
    for attempt in &attempts {
        ends(&two, attempt, "REVIEWING").await;
        assert!(two.stdout(attempt).await.ends_with("\n30000\n"));
        assert_mentions(
            &two.cli(&["diff", attempt]).await.exits(0).stdout,
            &["+new"],
        );
        let terminal = ok(&one, &["terminal", "open", "--beside", attempt, "--", "sh"]).await;
        ok(&two, &["terminal", "write", id(&terminal), "cat made made"]).await;
        until("it is shown", async || {
            two.cli(&["terminal", "transcript", id(&terminal)])
                .await
                .stdout
                .contains("new\nnew")
        })
        .await;
    }
    one.cli(&["stop"]).await.exits(0);
    until_it_leads(&two).await;
}
