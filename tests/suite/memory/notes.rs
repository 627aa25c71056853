//! Project notes, as Flightdeck and as editors write them.

use super::*;

const FOLDER: &str = ".agents/memory";

fn save(deck: &Deck, name: &str, bytes: impl AsRef<[u8]>) {
    let path = deck.repo.path.join(FOLDER).join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, bytes).unwrap();
}

#[tokio::test]
async fn a_note_is_written_against_its_revision_and_only_a_write_makes_the_folder() {
    let deck = Deck::start().await;
    ok(&deck, &["accept", attempt(&fly(&deck, PROMPT, &[]).await)]).await;
    for args in [
        &["note", "list"][..],
        &["memory", "search", "anything"],
        &["memory", "add", "Words"],
    ] {
        ok(&deck, args).await;
    }
    let refusal = refused(
        &deck,
        "INVALID_INPUT",
        &["note", "add", "Keys", &format!("One\n{}", private_key())],
    )
    .await;
    assert_mentions(&refusal, &["line 2", "private key"]);
    refused(
        &deck,
        "INVALID_INPUT",
        &["note", "add", "Token", &format!("Use {}", deck.api().token)],
    )
    .await;
    refused(
        &deck,
        "INVALID_INPUT",
        &["note", "add", "Lost", "Text", "--repo", "/no/such/folder"],
    )
    .await;
    assert!(!deck.repo.has(".agents"));

    let note = ok(
        &deck,
        &[
            "note",
            "add",
            "Invoice totals: cents",
            "See [[Rounding]].",
            "--tag",
            "money",
        ],
    )
    .await;
    let name = text(&note["id"]);
    let path = format!("{FOLDER}/{}", text(&note["path"]));
    assert_eq!(
        path,
        format!("{FOLDER}/invoice-totals-cents-{}.md", &name[..8])
    );
    assert!(deck.repo.read(&path).starts_with(&format!(
        "---\nschemaVersion: 1\nid: {name}\ntitle: 'Invoice totals: cents'\n"
    )));
    assert_eq!(
        (
            deck.repo.git(&["status", "--porcelain"]),
            &note["brokenLinks"]
        ),
        ("?? .agents/".into(), &json!(["Rounding"]))
    );
    assert_eq!(
        each(
            &ok(&deck, &["memory", "brief", SIMILAR]).await["brief"]["lines"],
            "/origin"
        ),
        [&note["path"]]
    );

    save(&deck, "guides/rounding.md", "# Rounding\n\nHalf to even.\n");
    assert_eq!(
        each(
            &ok(&deck, &["note", "show", "rounding"]).await["backlinks"],
            "/id"
        ),
        [name]
    );
    deck.repo
        .write(&path, &deck.repo.read(&path).replace("See", "Walrus, see"));
    assert_eq!(found(&deck, "walrus", &[]).await, ["Invoice totals: cents"]);
    let stale = [
        "note",
        "edit",
        name,
        "Mine",
        "--revision",
        text(&note["revision"]),
    ];
    assert_mentions(&refused(&deck, "OVERTAKEN", &stale).await, &[&path]);
    assert!(deck.repo.read(&path).contains("Walrus"));

    let fresh = ok(&deck, &["note", "show", &path]).await;
    ok(
        &deck,
        &[
            "note",
            "archive",
            name,
            "--revision",
            text(&fresh["revision"]),
        ],
    )
    .await;
    assert_eq!(
        (
            found(&deck, "walrus", &[]).await,
            each(&ok(&deck, &["note", "list"]).await, "/title").len()
        ),
        (vec![], 1)
    );
    let restored = ok(&deck, &["note", "restore", name]).await;
    assert_eq!(
        (&restored["createdAt"], &restored["tags"]),
        (&note["createdAt"], &json!(["money"]))
    );
    assert_eq!(
        found(&deck, "walrus", &["--repo", &other_project(&deck)]).await,
        [""; 0]
    );
}

#[tokio::test]
async fn of_writers_that_race_one_wins_and_a_repeat_makes_no_second_note() {
    let deck = Deck::start().await;
    let new = json!({ "project": deck.repo.path, "title": "Once", "body": "0", "idempotencyKey": "once" });
    let create = || {
        deck.api()
            .mutate("createNote", new.clone(), "position note { id revision }")
    };
    let (first, again) = tokio::join!(create(), create());
    assert_eq!(
        (
            &first,
            each(&ok(&deck, &["note", "list"]).await, "/id").len()
        ),
        (&again, 1)
    );

    let update = |n: u8| {
        let input = json!({ "project": deck.repo.path, "noteId": "Once", "expectedRevision": first["note"]["revision"], "body": n.to_string() });
        deck.api().try_mutate("updateNote", input)
    };
    let replies = futures::future::join_all((1..=6).map(update)).await;
    let losers = replies
        .iter()
        .filter(|reply| reply["errors"][0]["extensions"]["code"] == "OVERTAKEN");
    let winner = replies
        .iter()
        .position(|reply| reply["errors"].is_null())
        .unwrap()
        + 1;
    assert_eq!(
        (
            losers.count(),
            &ok(&deck, &["note", "show", "Once"]).await["body"]
        ),
        (5, &json!(winner.to_string()))
    );
}

#[tokio::test]
async fn notes_are_found_however_they_were_saved_and_a_broken_one_hides_no_other() {
    let deck = Deck::start().await;
    let note = |title: &str, keys: &str| {
        format!("---\n{keys}title: {title}\n---\nCafé 先迁移数据库 heron\n")
    };
    let utf16 = Vec::from_iter(
        format!("\u{feff}{}", note("utf16", ""))
            .encode_utf16()
            .flat_map(u16::to_le_bytes),
    );
    save(
        &deck,
        "bom.md",
        format!("\u{feff}{}", note("bom", "schemaVersion: 1\n")),
    );
    save(
        &deck,
        "crlf.MD",
        note("crlf", "id: same\n").replace('\n', "\r\n"),
    );
    save(
        &deck,
        "dated.md",
        note("dated", "updatedAt: 2026-01-05\ntags: a, b\nid: same\n"),
    );
    save(&deck, "sub/plain.md", "Cafe\u{301} 先迁移数据库 heron");
    save(&deck, "utf16.md", utf16);
    let broken = [
        ("a-open.md", &b"---\ntitle: heron"[..], "no closing"),
        ("a-latin.md", b"heron caf\xe9", "not UTF-8"),
        ("a-none.md", b"", "empty"),
    ];
    broken
        .iter()
        .for_each(|(name, bytes, _)| save(&deck, name, bytes));
    std::fs::write(deck.path("outside.md"), "heron").unwrap();
    std::os::unix::fs::symlink(
        deck.path("outside.md"),
        deck.repo.path.join(FOLDER).join("a-link.md"),
    )
    .unwrap();

    for words in ["herons", "CAFE", "数据库"] {
        let mut titles = found(&deck, words, &[]).await;
        titles.sort();
        assert_eq!(
            titles,
            ["bom", "crlf", "dated", "plain", "utf16"],
            "{words}"
        );
    }
    let warned = deck
        .cli(&["memory", "search", "heron"])
        .await
        .exits(0)
        .stderr;
    let causes = broken.map(|(name, _, cause)| (name, cause));
    for (name, cause) in causes
        .into_iter()
        .chain([("a-link.md", "symlink"), ("dated.md", "another note's id")])
    {
        assert!(
            warned
                .lines()
                .any(|line| line.contains(&format!("{FOLDER}/{name}")) && line.contains(cause)),
            "{warned}"
        );
    }
    assert_mentions(
        &refused(&deck, "INVALID_INPUT", &["note", "archive", "a-open.md"]).await,
        &["no closing"],
    );
    std::fs::remove_file(deck.repo.path.join(FOLDER).join("crlf.MD")).unwrap();
    assert_eq!(ok(&deck, &["note", "show", "dated"]).await["id"], "same");
}

#[tokio::test]
async fn a_folder_that_leads_out_of_the_project_is_neither_read_nor_written() {
    let deck = Deck::start().await;
    Repository::at(deck.path("private")).write("memory/diary.md", "heron");
    std::os::unix::fs::symlink(deck.path("private"), deck.repo.path.join(".agents")).unwrap();
    let searched = deck
        .cli(&["--json", "memory", "search", "heron"])
        .await
        .exits(0);
    assert!(
        searched.json() == json!([]) && searched.stderr.contains("symlink"),
        "{searched:?}"
    );
    refused(&deck, "INVALID_INPUT", &["note", "add", "Title", "Text"]).await;
    assert_eq!(
        std::fs::read_dir(deck.path("private/memory"))
            .unwrap()
            .count(),
        1
    );
}
