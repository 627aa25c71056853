//! One ranking over memory and history.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::*;
use crate::log::{sql, store};

on_both_databases!(history_is_found_as_it_now_stands_and_a_redaction_reaches_the_index);

async fn history_is_found_as_it_now_stands_and_a_redaction_reaches_the_index(database: Database) {
    let (deck, model) = with_model(Deck::new().on(&database)).await;
    model.extend([Step::text("An osprey was seen"), Step::text("Done")]);
    let flight = ok(&deck, &["run", "Count each osprey", "--agent", AGENT]).await;
    ok(&deck, &["send", attempt(&flight), "And the osprey chicks"]).await;
    ok(
        &deck,
        &[
            "inbox",
            "post",
            "--flight",
            id(&flight),
            "--to",
            "user",
            "Osprey nest",
        ],
    )
    .await;
    let issue = ok(&deck, &["issue", "create", "Ring the osprey"]).await;
    ok(
        &deck,
        &[
            "issue",
            "comment",
            text(&issue["ticket"]),
            "Osprey rings are ordered",
        ],
    )
    .await;
    let manual = json!({ "project": deck.repo.path, "text": "Osprey \u{0} zq7leakedword9" });
    deck.api().mutate("remember", manual, "position").await;
    ok(&deck, &["pattern", "add", "--global", "Ospreys migrate"]).await;
    ok(&deck, &["note", "add", "Ospreys", "Birds"]).await;
    ok(
        &deck,
        &[
            "memory",
            "add",
            "Osprey elsewhere",
            "--repo",
            &other_project(&deck),
        ],
    )
    .await;

    let kinds = async |flags: &[&str]| {
        let hits = ok(&deck, &[&["memory", "search", "ospreys"], flags].concat()).await;
        let mut kinds = Vec::from_iter(each(&hits, "/kind").into_iter().map(text));
        kinds.sort();
        kinds.join(" ")
    };
    assert_eq!(
        kinds(&[]).await,
        "FLIGHT ISSUE ISSUE MANUAL MESSAGE NOTE PATTERN PROMPT REPLY"
    );
    assert_eq!(kinds(&["--global"]).await, "PATTERN");
    assert_eq!(
        kinds(&["--everywhere", "--kind", "manual", "--kind", "note"]).await,
        "MANUAL MANUAL NOTE"
    );
    assert_eq!(
        ok(&deck, &["memory", "search", "chicks"]).await[0]["name"],
        attempt(&flight)
    );
    for words in ["%", "the", "' OR 1=1 --", "\"(*", "_____"] {
        assert_eq!(found(&deck, words, &[]).await, [""; 0], "{words}");
    }
    refused(&deck, "INVALID_INPUT", &["memory", "search", " "]).await;

    ok(
        &deck,
        &[
            "edit",
            id(&flight),
            "--title",
            "Count each kestrel",
            "--objective",
            "Count",
        ],
    )
    .await;
    assert_eq!(
        (
            kinds(&["--kind", "flight"]).await,
            found(&deck, "kestrel", &[]).await
        ),
        ("".into(), vec!["Count each kestrel".into()])
    );
    ok(&deck, &["delete", id(&flight), "--yes"]).await;
    assert_eq!(found(&deck, "kestrel", &[]).await, [""; 0]);
    assert_rebuilt_equals_live(&deck).await;

    let store = store(&deck, &database).await;
    sql(&store, "DELETE FROM view_terms WHERE term = 'chick'".into()).await;
    assert_mentions(
        &exits(&deck, 1, &["log", "rebuild", "--check"])
            .await
            .to_string(),
        &["in 1 row", "view_terms"],
    );
    store.close().await;
    assert_eq!(found(&deck, "zq7leakedword9", &[]).await.len(), 1);
    deck.api()
        .mutate(
            "redact",
            json!({ "secret": "zq7leakedword9", "reason": "It leaked" }),
            "position",
        )
        .await;
    assert_eq!(
        (
            found(&deck, "zq7leak", &[]).await.len(),
            found(&deck, "chicks", &[]).await.len()
        ),
        (0, 1)
    );
    for file in std::fs::read_dir(deck.path("data"))
        .unwrap()
        .filter_map(|entry| std::fs::read(entry.unwrap().path()).ok())
    {
        assert!(!String::from_utf8_lossy(&file).contains("zq7leak"));
    }
}

const WORDS: [&str; 16] = [
    "cache",
    "caches",
    "cachepot",
    "Café",
    "cafeteria",
    "数据库",
    "数据",
    "ошибка",
    "ошибки",
    "parseConfig",
    "config",
    "zebra",
    "Zürich",
    "a1b2",
    "the",
    "straße",
];

/// Each hit's text and score for each search, read a few at a time.
async fn rankings(database: &Database) -> Vec<Value> {
    let deck = Deck::new().on(database).started().await;
    let mut random = StdRng::seed_from_u64(1);
    let mut words = |most| {
        Vec::from_iter(
            (0..random.random_range(1..=most)).map(|_| *WORDS.choose(&mut random).unwrap()),
        )
        .join(" ")
    };
    for number in 0..60 {
        deck.api()
            .mutate(
                "remember",
                json!({ "text": format!("{} #{number}", words(12)) }),
                "position",
            )
            .await;
    }
    let query = "query($words: String!, $after: String) { searchMemory(words: $words, first: 25, after: $after) {
        nodes { excerpt score } pageInfo { hasNextPage endCursor } } }";
    let mut rankings = Vec::new();
    for _ in 0..20 {
        rankings.push(json!(
            deck.api()
                .all(query, json!({ "words": words(3) }), "/searchMemory")
                .await
        ));
    }
    rankings
}

#[tokio::test(flavor = "multi_thread")]
async fn both_databases_give_the_same_hits_with_the_same_scores() {
    let postgres = Database::postgres().await;
    let (on_sqlite, on_postgres) = tokio::join!(rankings(&Database::Sqlite), rankings(&postgres));
    assert_eq!(on_sqlite, on_postgres);
    assert!(
        on_sqlite
            .iter()
            .any(|hits| hits.as_array().unwrap().len() > 25)
    );
    for hits in &on_sqlite {
        assert!(
            each(hits, "/score").is_sorted_by(|a, b| a.as_f64() >= b.as_f64()),
            "{hits}"
        );
    }
}

#[tokio::test]
async fn a_rare_word_outranks_a_common_one_and_a_note_ranks_among_the_rest() {
    let deck = Deck::start().await;
    for text in [
        "Deploy one",
        "Deploy two",
        "Deploy three",
        "Rollback only",
        "Deploy rollback",
    ] {
        ok(&deck, &["memory", "add", text]).await;
    }
    ok(
        &deck,
        &[
            "note",
            "add",
            "Runbook",
            &format!("{} rollback", "steps ".repeat(40)),
        ],
    )
    .await;
    let best = ["Deploy rollback", "Rollback only", "Deploy three"];
    assert_eq!(
        found(&deck, "deploy rollback", &["--limit", "3"]).await,
        best
    );
    assert_eq!(
        found(&deck, "rollback", &[]).await,
        ["Deploy rollback", "Rollback only", "Runbook"]
    );
    assert_eq!(found(&deck, "runbook rollback", &[]).await[0], "Runbook");
}
