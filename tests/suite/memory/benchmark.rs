//! Search over 100,000 entries, through the API. It prints its times, and asserts only that the hits are right.

use std::time::{Duration, Instant};

use futures::StreamExt;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::*;
use crate::log::{sql, store};

const ENTRIES: usize = 100_000;
const VOCABULARY: f64 = 50_000.0;
const WORDS_IN_AN_ENTRY: usize = 30;
const IN_A_REQUEST: usize = 25;
const RUNS: usize = 21;

/// All are of one length and end in a digit, so that none is stemmed, or begins another.
fn word(rank: usize) -> String {
    format!("w{rank:05}")
}

/// By Zipf's law, as in real text: the word of rank 1 is in most entries.
fn entry(random: &mut StdRng) -> String {
    Vec::from_iter((0..WORDS_IN_AN_ENTRY).map(|_| word(VOCABULARY.powf(random.random()) as usize)))
        .join(" ")
}

async fn times(mut run: impl AsyncFnMut()) -> String {
    let mut times = Vec::new();
    for _ in 0..RUNS {
        let began = Instant::now();
        run().await;
        times.push(began.elapsed());
    }
    times.sort();
    let milliseconds = |time: Duration| time.as_secs_f64() * 1000.0;
    format!(
        "median {:.1} ms, slowest {:.1} ms",
        milliseconds(times[RUNS / 2]),
        milliseconds(times[RUNS - 1])
    )
}

async fn measure(name: &str, database: Database) {
    let mut deck = Deck::new().on(&database);
    let mut random = StdRng::seed_from_u64(1);
    let program =
        std::env::var("FLIGHTDECK_TEST_PROGRAM").unwrap_or(crate::fixture::PROGRAM.into());
    let mut serve = std::process::Command::new(program);
    serve.arg("serve").env_clear().envs(&deck.environment);
    deck.serve_as(serve).await;

    let entries = Vec::from_iter((0..ENTRIES).map(|_| entry(&mut random)));
    let began = Instant::now();
    let write = async |entries: &[String]| {
        let one = |(n, text)| {
            format!(
                "m{n}: remember(input: {{ project: $project, title: \"Entry\", text: \"{text}\" }}) {{ position }}"
            )
        };
        let fields = String::from_iter(entries.iter().enumerate().map(one));
        deck.api()
            .query(
                &format!("mutation($project: String) {{ {fields} }}"),
                json!({ "project": deck.repo.path }),
            )
            .await;
    };
    futures::stream::iter(entries.chunks(IN_A_REQUEST))
        .for_each_concurrent(64, write)
        .await;
    println!(
        "{name}: {ENTRIES} entries written in {:.0?}",
        began.elapsed()
    );

    let query = "query($words: String!, $project: String) { searchMemory(words: $words, filter: { project: $project }, first: 20) { nodes { excerpt } } }";
    let searches = [
        word(20_000),
        word(100),
        word(1),
        [1, 100, 20_000].map(word).join(" "),
        "w001".into(),
        "absent".into(),
    ];
    for words in searches {
        let matches = |text: &str| words.split(' ').any(|word| text.contains(word));
        let matching = entries.iter().filter(|entry| matches(entry)).count();
        let search = async || {
            let found = deck
                .api()
                .query(query, json!({ "words": words, "project": deck.repo.path }))
                .await;
            let hits = each(&found["searchMemory"]["nodes"], "/excerpt");
            assert!(
                hits.len() == matching.min(20) && hits.iter().all(|hit| matches(text(hit))),
                "{words}: {hits:?}"
            );
        };
        println!(
            "{name}: `{words}`, in {matching} entries: {}",
            times(search).await
        );
    }
    let store = store(&deck, &database).await;
    let scan = format!(
        "SELECT COUNT(*) FROM view_documents WHERE doc LIKE '%{}%'",
        word(20_000)
    );
    println!(
        "{name}: a bare scan for one word: {}",
        times(async || sql(&store, scan.clone()).await).await
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "a benchmark"]
async fn search_over_100_000_entries() {
    measure("SQLite", Database::Sqlite).await;
    let postgres = Database::postgres().await;
    measure("PostgreSQL", postgres).await;
}
