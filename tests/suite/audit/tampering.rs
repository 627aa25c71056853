//! Changes to an export and to the database, and where each is caught.

use flightdeck_adapters::checkpoint::Signer;
use flightdeck_adapters::data_folder::DataFolder;
use flightdeck_adapters::store::{EventFilter, Store, read_events};
use flightdeck_domain::Position;
use flightdeck_domain::log::{Envelope, LogAuditEvent, Recorded, RedactionReceipt, digest};

use super::*;

on_both_databases!(
    a_recomputed_or_shortened_log_fails_its_checkpoints,
    a_changed_log_is_never_signed
);

/// Gives the position of each draft's event.
pub async fn drafts(deck: &Deck, titles: &[&str]) -> Vec<usize> {
    let mut positions = Vec::new();
    for title in titles {
        let input = json!({ "title": title, "objective": format!("{title} {}", long_text()), "projectPath": "/p" });
        positions
            .push(position(&deck.api().mutate("createFlight", input, "position").await) as usize);
    }
    positions
}

/// Makes every hash follow from its record again, as far as the last line's own.
fn recompute(lines: &mut [String]) {
    let mut previous = String::new();
    for line in lines {
        let old: Value = serde_json::from_str(line).unwrap();
        let Some((record, _)) = line.split_once(r#","previous":"#) else {
            return *line = line.replace(text(&old["hash"]), &previous);
        };
        if previous.is_empty() {
            previous = text(&old["previous"]).into();
        }
        let hash = digest(&[&previous, record.strip_prefix(r#"{"record":"#).unwrap()]);
        *line = line
            .replace(text(&old["previous"]), &previous)
            .replace(text(&old["hash"]), &hash);
        previous = hash;
    }
}

/// Changes to an export, mostly to the draft `Beta` at `at`. Each is what was done, the result, the line that is then
/// refused, and what Flightdeck says of it.
pub fn changes(export: &str, at: usize) -> Vec<(&'static str, String, usize, String)> {
    let good = Vec::from_iter(export.lines().map(str::to_owned));
    let last = good.len();
    let changed = |change: &dyn Fn(&mut Vec<String>)| {
        let mut lines = good.clone();
        change(&mut lines);
        assert_ne!(lines, good);
        lines.join("\n")
    };
    let replace = |from: &str, to: &str| {
        changed(&|lines| lines[at - 1] = lines[at - 1].replacen(from, to, 1))
    };
    let forged = changed(&|lines| {
        lines[at - 1] = lines[at - 1].replacen("owner", "other", 1);
        recompute(lines);
    });
    let event = format!("event {at}");
    [
        ("an edited record", replace("owner", "other"), at, &*event),
        (
            "an edited text",
            replace(r#""Beta""#, r#""Zeta""#),
            at,
            &event,
        ),
        (
            "an edited long text",
            replace("its end", "its END"),
            at,
            &event,
        ),
        (
            "a text that claims a past redaction",
            replace(r#""Beta""#, r#""Zeta","redactedBy":1"#),
            at,
            &event,
        ),
        (
            "a removed event",
            changed(&|lines| drop(lines.remove(at - 1))),
            at,
            &event,
        ),
        (
            "a repeated event",
            changed(&|lines| lines.insert(at - 1, lines[at - 2].clone())),
            at,
            &event,
        ),
        (
            "swapped events",
            changed(&|lines| lines.swap(at - 1, at)),
            at,
            &event,
        ),
        (
            "a lost beginning",
            changed(&|lines| drop(lines.remove(0))),
            1,
            "event 1",
        ),
        (
            "a cut between lines",
            changed(&|lines| lines.truncate(at)) + "\n",
            at + 1,
            "cut",
        ),
        (
            "a cut within a line",
            good[..at - 1].join("\n") + "\n" + &good[at - 1][..100],
            at,
            "no line of an export",
        ),
        (
            "a removed last event",
            changed(&|lines| drop(lines.remove(last - 2))),
            last - 1,
            "ends at",
        ),
        (
            "a line after the last",
            changed(&|lines| lines.push(lines[0].clone())),
            last + 1,
            "follows the last",
        ),
        ("a recomputed chain", forged, last, "not as it was signed"),
        ("an empty file", String::new(), 1, "cut"),
    ]
    .map(|(what, lines, line, says)| (what, lines, line, says.to_owned()))
    .into()
}

/// The draft `Beta` gets other words, and names a later event, which is no redaction, as their source.
pub fn unvouched(export: &str, at: usize) -> String {
    export.replacen(
        r#""Beta""#,
        &format!(r#""Zeta","redactedBy":{}"#, at + 1),
        1,
    )
}

#[tokio::test]
async fn a_changed_export_is_refused_at_its_line_and_nothing_is_imported() {
    let deck = Deck::start().await;
    let empty = Deck::new();
    let at = drafts(&deck, &["Alpha", "Beta", "Gamma", "Delta"]).await[1];
    let good = export(&deck).await;
    let event = format!("event {at}");
    for (what, lines, line, says) in changes(&good, at) {
        let path = file(&deck, "log.jsonl", lines);
        let line = format!("line {line}:");
        for command in [
            &["log", "verify", "--file", &path][..],
            &["log", "import", &path],
        ] {
            let told = refused(&empty, "LOG_UNREADABLE", command).await;
            assert!(
                told.contains(&line) && told.contains(&says),
                "{what}: {told}"
            );
        }
    }

    let unvouched = file(&deck, "log.jsonl", unvouched(&good, at));
    assert_mentions(
        &refused(&empty, "LOG_UNREADABLE", &["log", "import", &unvouched]).await,
        &[&event, "vouches"],
    );
    assert!(!empty.path("data/flightdeck.db").exists() && !empty.path("data/texts").exists());
}

#[tokio::test]
async fn an_export_reads_the_same_with_a_byte_order_mark_and_crlf() {
    let deck = Deck::start().await;
    drafts(&deck, &["Alpha"]).await;
    let lines = export(&deck).await;
    let end = ok(&deck, &["log", "checkpoint"]).await;
    let key = text(&end["publicKey"]);
    let other_key = "ab".repeat(32);
    for lines in [
        lines.clone(),
        format!("\u{feff}{}\r\n", lines.replace('\n', "\r\n")),
        lines.trim_end().into(),
    ] {
        let copy = Deck::new();
        let path = file(&copy, "log.jsonl", lines);
        assert_eq!(
            ok(&copy, &["log", "verify", "--file", &path, "--key", key]).await["hash"],
            end["hash"]
        );
        refused(
            &copy,
            "LOG_UNREADABLE",
            &["log", "verify", "--file", &path, "--key", &other_key],
        )
        .await;
        assert!(
            !copy.path("data").exists(),
            "verifying a file needs no server"
        );
        ok(&copy, &["log", "import", &path]).await;
        assert_eq!(
            copy.started().await.api().events().await,
            deck.api().events().await
        );
    }
}

#[tokio::test]
async fn the_manuals_commands_verify_a_log_with_a_read_token() {
    let deck = Deck::start().await;
    let reader = token(&deck, "auditor", &[]).await;
    let end = ok(&deck, &["log", "checkpoint"]).await;
    let variables = [
        ("FLIGHTDECK_TOKEN", &*reader.token),
        ("PUBLIC_KEY", text(&end["publicKey"])),
    ];
    let said = deck
        .shell(&examples("verifying.md", "sh").concat(), &variables)
        .await;
    assert_eq!(said.matches(text(&end["hash"])).count(), 2, "{said}");
}

/// As whoever can write to the database would, so that the chain is whole in itself.
async fn recompute_in(store: &Store) {
    let events = read_events(
        &mut store.read().await.unwrap(),
        &EventFilter::default(),
        1000,
    )
    .await
    .unwrap();
    let mut hash = store.head().await.unwrap().log.to_string();
    for stored in &events {
        hash = digest(&[&hash, &stored.record]);
        sql(
            store,
            format!(
                "UPDATE events SET hash = '{hash}' WHERE position = {}",
                stored.position
            ),
        )
        .await;
    }
    sql(
        store,
        format!(
            "UPDATE log_head SET hash = '{hash}', position = {}",
            events.len()
        ),
    )
    .await;
}

async fn a_recomputed_or_shortened_log_fails_its_checkpoints(database: Database) {
    let mut deck = Deck::new().on(&database).started().await;
    let store = store(&deck, &database).await;
    let mut signed = String::new();
    let mut at = Vec::new();
    for titles in [["A", "B"], ["C", "D"], ["E", "F"]] {
        at.extend(drafts(&deck, &titles).await);
        signed += &printed(&deck, &["log", "checkpoint"]).await;
    }
    let kept = file(&deck, "checkpoints", &signed);
    let assert_caught = async |deck: &Deck, position: usize, says: &str| {
        let told = refused(
            deck,
            "LOG_UNREADABLE",
            &["log", "verify", "--checkpoint", &kept],
        )
        .await;
        assert_mentions(&told, &[&format!("at event {position}:"), says]);
    };
    ok(&deck, &["log", "verify", "--checkpoint", &kept]).await;
    let moved = file(
        &deck,
        "moved",
        signed.replace(&format!(r#""{}""#, at[5]), &format!(r#""{}""#, at[4])),
    );
    let told = refused(
        &deck,
        "LOG_UNREADABLE",
        &["log", "verify", "--checkpoint", &moved],
    )
    .await;
    assert_mentions(&told, &["not as it was signed"]);

    let swap = async || {
        for (from, to) in [(at[2], 0), (at[3], at[2]), (0, at[3])] {
            sql(
                &store,
                format!("UPDATE events SET position = {to} WHERE position = {from}"),
            )
            .await;
        }
    };
    swap().await;
    assert_caught(&deck, at[2], "its hash").await;
    swap().await;

    // A server that stops in good order signs the head for itself.
    rustix::process::kill_process(pid(&deck), rustix::process::Signal::TERM).unwrap();
    until("it has stopped", async || {
        !crate::fixture::is_running(&deck.server_pid().to_string())
    })
    .await;
    deck.kill();
    deck.serve_as(deck.command(&["serve", "--read-only"])).await;
    sql(
        &store,
        format!("DELETE FROM events WHERE position >= {}", at[4]),
    )
    .await;
    assert_caught(&deck, at[4], "ends at").await;
    recompute_in(&store).await;
    assert_mentions(
        &refused(&deck, "LOG_UNREADABLE", &["log", "verify"]).await,
        &[&format!("at event {}:", at[4])],
    );
    fs::remove_dir_all(deck.path("data/checkpoints")).unwrap();
    ok(&deck, &["log", "verify"]).await;
    assert_caught(&deck, at[4], "it is missing").await;

    sql(
        &store,
        format!(
            "UPDATE events SET record = REPLACE(record, 'owner', 'other') WHERE position = {}",
            at[2]
        ),
    )
    .await;
    recompute_in(&store).await;
    ok(&deck, &["log", "verify"]).await;
    assert_caught(&deck, at[2], "recomputed").await;
    let path = file(&deck, "log.jsonl", export(&deck).await);
    let told = refused(
        &deck,
        "LOG_UNREADABLE",
        &["log", "verify", "--file", &path, "--checkpoint", &kept],
    )
    .await;
    assert_mentions(&told, &[&format!("at event {}:", at[2]), "recomputed"]);
}

async fn a_changed_log_is_never_signed(database: Database) {
    let mut deck = Deck::new().on(&database).started().await;
    let at = drafts(&deck, &["Alpha", "Beta"]).await[0];
    ok(&deck, &["stop"]).await;
    deck.crash_and_restart().await;
    let store = store(&deck, &database).await;
    let log = server(&deck).await["logId"].take();
    let kept = || {
        fs::read_to_string(deck.path(&format!("data/checkpoints/{}.jsonl", text(&log)))).unwrap()
    };
    let before = kept();
    let last = drafts(&deck, &["Gamma"]).await[0];

    sql(
        &store,
        format!(
            "UPDATE events SET record = REPLACE(record, 'owner', 'other') WHERE position = {at}"
        ),
    )
    .await;
    let folder = deck.path("backup");
    for command in [
        &["log", "checkpoint"][..],
        &["log", "backup", folder.to_str().unwrap()],
    ] {
        assert_mentions(
            &refused(&deck, "LOG_UNREADABLE", command).await,
            &["cannot sign", &format!("event {at}:")],
        );
    }
    assert!(!folder.join("log.jsonl").exists());
    let evidence = deck.cli(&["log", "export"]).await.exits(1).stdout;
    assert!(
        evidence.lines().count() == last && !evidence.contains("signature"),
        "every event, and no last line"
    );

    recompute_in(&store).await;
    assert_mentions(
        &refused(&deck, "LOG_UNREADABLE", &["log", "checkpoint"]).await,
        &["recomputed"],
    );
    ok(&deck, &["stop"]).await;
    assert_mentions(
        &deck.server_log(),
        &["no last checkpoint was kept", "altered"],
    );
    assert_eq!(kept(), before);
}

/// As whoever can write to the database, but has no key of the server's, would give the title at `at` other words.
pub async fn forge_redaction(deck: &Deck, at: usize) {
    let store = store(deck, &Database::Sqlite).await;
    let mut transaction = store.begin().await.unwrap();
    let head = transaction.head().clone();
    let filter = EventFilter::at(Position(at as i64));
    let position = head.position.next();
    let mut target = read_events(transaction.connection(), &filter, 1)
        .await
        .unwrap()
        .remove(0);
    let fields = target
        .redact(
            vec![("title".into(), "Other words".into())],
            position,
            rand::random,
        )
        .unwrap();
    transaction.rewrite_content(&target).await.unwrap();

    let forger = Signer::open(
        &DataFolder::create(&deck.path("forger")).unwrap(),
        &head.log,
    )
    .unwrap();
    let public_key = forger.public_key();
    let signature = forger.signature(&RedactionReceipt::statement(&head.hash, &fields));
    let event = LogAuditEvent::Redacted {
        reason: "Routine".into(),
        fields,
        public_key,
        signature,
    }
    .into();
    let stream = head.log.to_string();
    let type_name = "log.redacted".into();
    let envelope = Envelope {
        position,
        stream,
        type_name,
        at: head.at,
        flight: None,
        ..target.read().unwrap().envelope
    };
    let recorded = Recorded { envelope, event };
    transaction
        .append(&[(
            &recorded.envelope,
            &recorded.seal(&head.hash, rand::random).unwrap(),
        )])
        .await
        .unwrap();
    transaction.commit().await.unwrap();
}

#[tokio::test]
async fn a_forged_redaction_fails_the_key_and_is_pointed_out_without_one() {
    let deck = Deck::start().await;
    let at = drafts(&deck, &["Alpha", "Beta"]).await[0];
    let signed = ok(&deck, &["log", "checkpoint"]).await;
    forge_redaction(&deck, at).await;

    let path = file(&deck, "log.jsonl", export(&deck).await);
    let key = text(&signed["publicKey"]);
    for verify in [&["log", "verify"][..], &["log", "verify", "--file", &path]] {
        let told = refused(&deck, "LOG_UNREADABLE", &[verify, &["--key", key]].concat()).await;
        assert_mentions(
            &told,
            &[&format!("at event {at}:"), "redaction", "another key"],
        );
        let told = printed(&deck, verify).await;
        assert_mentions(
            &told,
            &[
                "by owner",
                &format!("1 event ({at}): Routine"),
                "Caution: another key",
            ],
        );
    }
}
