//! The power goes at seeded moments of mixed work, and only what was flushed is left.

use std::collections::BTreeMap;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use rustix::process::{Pid, Signal, kill_process};

use super::disk::Disk;
use super::*;

const AGENT: &str = "me=$FLIGHTDECK_ATTEMPT_ID; for n in 1 2 3; do yes $me | head -n 500 >$me-$n; done; echo $me >notes.log";
const AT_ONCE: usize = 3;

/// The newest ones, among which are all that are open.
async fn attempts(deck: &Deck) -> Vec<Value> {
    let query = "{ flights(first: 12) { nodes { attempts {
        id status rejected settled acceptedTree landing { state commit } snapshot { commit files }
    } } } }";
    each(
        &deck.api().query(query, json!({})).await["flights"]["nodes"],
        "/attempts/0",
    )
    .into_iter()
    .cloned()
    .collect()
}

/// Launches, closes and lands for ever, and notes what it is told of each attempt.
async fn work(deck: &Deck, told: &mut BTreeMap<String, Value>) {
    loop {
        let mut open = 0;
        for attempt in attempts(deck).await {
            let id = text(&attempt["id"]);
            told.insert(id.into(), attempt.clone());
            let next = match text(&attempt["status"]) {
                _ if attempt["settled"] == false => None,
                "REVIEWING" if id.ends_with(['0', '1', '2', '3', '4', '5', '6', '7']) => {
                    Some("rejectAttempt")
                }
                "REVIEWING" => Some("acceptAttempt"),
                "COMPLETED" if attempt["landing"]["state"] != "LANDED" => Some("landAttempt"),
                "INTERRUPTED" | "FAILED" if attempt["rejected"] == false => Some("cancelAttempt"),
                _ => continue,
            };
            open += 1;
            if let Some(mutation) = next {
                deck.api()
                    .try_mutate(mutation, json!({ "attemptId": id }))
                    .await;
            }
        }
        if open < AT_ONCE {
            deck.launch_script(AGENT).await;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// Ends the runners, agents and git commands that this test's server started, as a power cut would.
fn kill_descendants(deck: &Deck) {
    let mark = format!("SANDBOX={}\0", deck.environment["SANDBOX"]);
    for entry in std::fs::read_dir("/proc").unwrap().flatten() {
        let is_ours = std::fs::read(entry.path().join("environ"))
            .is_ok_and(|it| String::from_utf8_lossy(&it).contains(&mark));
        if let Some(pid) = entry
            .file_name()
            .to_string_lossy()
            .parse()
            .ok()
            .and_then(Pid::from_raw)
            .filter(|_| is_ours)
        {
            let _ = kill_process(pid, Signal::KILL);
        }
    }
}

async fn assert_whole(deck: &Deck, told: &Value) {
    let id = text(&told["id"]);
    let now = deck.attempt(id).await;
    assert!(
        now.is_object() && (told["status"] != "COMPLETED" || now["status"] == "COMPLETED"),
        "{told:#} became {now:#}"
    );
    assert!(
        told["landing"]["state"] != "LANDED"
            || now["landing"]["commit"] == told["landing"]["commit"],
        "{now:#}"
    );
    assert!(now["landing"]["state"] != "FAILED", "{now:#}");
    let content = format!("{id}\n").repeat(500);
    if let Some(commit) = now["landing"]["commit"].as_str() {
        deck.repo
            .git(&["merge-base", "--is-ancestor", commit, "trunk"]);
        assert!(
            deck.repo.read(&format!("{id}-3")) == content,
            "{id} is not whole in the checkout"
        );
    }
    if now["snapshot"].is_object() {
        let back = restored(deck, id).await;
        if told["snapshot"]["files"] == 3 {
            assert!(
                back.read(&format!("{id}-3")) == content && back.read("notes.log").trim() == id,
                "{id} is not whole"
            );
        }
        std::fs::remove_dir_all(back.path).unwrap();
    }
}

async fn cut_the_power(times: usize) {
    let mut deck = Deck::new();
    let disk = Disk::on_image(&deck);
    deck.repo = Repository::new(disk.0.join("repo"));
    disk.hold_data_folder();
    deck.serve().await;
    disk.flush();
    let seed = std::env::var("FLIGHTDECK_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = StdRng::seed_from_u64(seed);
    let mut all = BTreeMap::new();
    for cut in 0..times {
        let mut told = BTreeMap::new();
        let life = Duration::from_millis(random.random_range(0..4000));
        tokio::time::timeout(life, work(&deck, &mut told))
            .await
            .unwrap_err();
        disk.cut_power();
        deck.kill();
        kill_descendants(&deck);
        disk.power_on();

        println!("cut {cut}, after {life:?}");
        deck.repo.git(&["fsck", "--no-dangling"]);
        deck.serve().await;
        let is_at_rest = |attempt: &Value| attempt["settled"] == true;
        until("all is at rest", async || {
            attempts(&deck).await.iter().all(is_at_rest)
        })
        .await;
        assert_eq!(
            (
                deck.repo
                    .git(&["--no-optional-locks", "status", "--porcelain"]),
                deck.repo.has(".git/index.lock")
            ),
            ("".into(), false)
        );
        for (id, attempt) in told {
            if all
                .insert(id, attempt.clone())
                .is_none_or(|earlier| earlier != attempt)
            {
                assert_whole(&deck, &attempt).await;
            }
        }
    }
    for attempt in all.values() {
        assert_whole(&deck, attempt).await;
    }
    ok(&deck, &["log", "verify"]).await;
    println!(
        "{times} cuts, {} attempts, {} landings",
        all.len(),
        deck.repo.commits() - 1
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn what_the_log_calls_saved_outlives_a_few() {
    cut_the_power(6).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "long"]
async fn what_the_log_calls_saved_outlives_two_hundred() {
    cut_the_power(200).await;
}
