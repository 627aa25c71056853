//! Source synchronisation between the project's folder and one on another host.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Instant;

use serde_json::{Value, json};

use super::{Kind, Machine, on_every_host, until_reached};
use crate::fixture::{Deck, Repository, until};
use crate::spoken::{assert_mentions, each, exits, id, ok, refused};

on_every_host!(edits_cross_in_both_ways_and_a_conflict_keeps_both_sides);

/// A paused one, so that the test decides when a round runs.
async fn add(deck: &Deck, far: &Machine, scopes: &[&str]) -> (String, Repository) {
    let there = Repository::at(far.folder.join("copy"));
    let mut args = vec!["sync", "add", &far.name, there.path.to_str().unwrap()];
    args.extend(scopes.iter().flat_map(|scope| ["--scope", scope]));
    let sync = id(&ok(deck, &args).await).to_owned();
    ok(deck, &["sync", "pause", &sync]).await;
    (sync, there)
}

async fn edits_cross_in_both_ways_and_a_conflict_keeps_both_sides(kind: Kind) {
    let (deck, far) = Machine::with_deck(kind).await;
    let home = &deck.repo;
    let odd = format!("src/{}", super::AWKWARD);
    let kept_out = [
        "src/.env",
        "src/server.pem",
        "src/node_modules/a",
        "src/target/a",
        "src/ignored.log",
        "outside",
    ];
    for name in [
        "src/ours",
        "src/theirs",
        "src/both",
        "src/gone",
        "src/torn",
        &odd,
    ]
    .into_iter()
    .chain(kept_out)
    {
        home.write(name, "base\r\n");
    }
    home.write_script("src/tool", "true");
    std::os::unix::fs::symlink("../outside", home.path.join("src/link")).unwrap();
    let (sync, away) = add(&deck, &far, &["src"]).await;
    assert!(
        away.read(&odd) == "base\r\n"
            && !kept_out
                .iter()
                .chain(&["src/link"])
                .any(|name| away.has(name))
    );
    assert!(
        std::process::Command::new(away.path.join("src/tool"))
            .status()
            .unwrap()
            .success()
    );

    [
        ("src/ours", "new"),
        ("src/both", "home"),
        ("src/torn", "edited"),
    ]
    .iter()
    .for_each(|(name, text)| home.write(name, text));
    [("src/theirs", "new"), ("src/both", "away")]
        .iter()
        .for_each(|(name, text)| away.write(name, text));
    ["src/gone", "src/torn"]
        .iter()
        .for_each(|name| fs::remove_file(away.path.join(name)).unwrap());
    fs::set_permissions(
        home.path.join("src/theirs"),
        PermissionsExt::from_mode(0o600),
    )
    .unwrap();
    let round = exits(&deck, 1, &["sync", "now", &sync]).await;
    assert_eq!(
        round["conflicts"],
        json!([{ "path": "src/both", "deleted": null }, { "path": "src/torn", "deleted": "AWAY" }])
    );
    assert_eq!(
        (&round["leftOut"], home.has("src/gone")),
        (&json!(["src/link"]), false)
    );
    let texts = [
        away.read("src/ours"),
        home.read("src/theirs"),
        home.read("src/both"),
        away.read("src/both"),
    ];
    assert_eq!(texts, ["new", "new", "home", "away"]);
    assert_eq!(
        fs::metadata(home.path.join("src/theirs"))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    let store = Repository::at(deck.path(&format!(
        "data/guests/syncs/{}/home",
        round["id"].as_str().unwrap()
    )));
    let lists = fs::read_dir(store.path.join("replaced")).unwrap();
    let listed = String::from_iter(lists.map(|it| fs::read_to_string(it.unwrap().path()).unwrap()));
    let deleted = listed
        .lines()
        .find_map(|line| line.strip_suffix("\tsrc/gone"))
        .unwrap();
    assert_eq!(store.git(&["cat-file", "blob", deleted]), "base");
    assert_eq!(
        deck.cli(&["sync", "show", &sync, "src/both", "--side", "away"])
            .await
            .exits(0)
            .stdout,
        "away"
    );

    ok(
        &deck,
        &["sync", "resolve", &sync, "src/both", "--keep", "away"],
    )
    .await;
    assert_eq!(
        ok(
            &deck,
            &["sync", "resolve", &sync, "src/torn", "--keep", "home"]
        )
        .await["conflicts"],
        json!([])
    );
    assert_eq!(
        [home.read("src/both"), away.read("src/torn")],
        ["away", "edited"]
    );
    refused(
        &deck,
        "ILLEGAL_TRANSITION",
        &["sync", "resolve", &sync, "src/ours", "--keep", "home"],
    )
    .await;
    assert_eq!(
        (
            home.commits(),
            &*home.git(&["diff", "--cached", "--name-only"])
        ),
        (1, "")
    );
    ok(&deck, &["sync", "remove", &sync]).await;
    assert!(away.has("src/both") && ok(&deck, &["sync", "list"]).await == json!([]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_side_that_is_offline_missing_empty_or_unreadable_deletes_nothing() {
    let (deck, far) = Machine::with_deck(Kind::Ssh).await;
    deck.repo.write("src/a", "a");
    let (sync, away) = add(&deck, &far, &["."]).await;
    let stops = async |why: &str| {
        assert_mentions(
            &exits(&deck, 1, &["sync", "now", &sync]).await["problem"].to_string(),
            &[why],
        );
        assert!(deck.repo.has("src/a") && deck.repo.has("README.md"));
    };
    far.link.cut();
    stops("far").await;
    far.link.restore();
    until_reached(&deck, "far", true).await;
    let mode =
        |mode| fs::set_permissions(away.path.join("src"), PermissionsExt::from_mode(mode)).unwrap();
    mode(0o000);
    stops("cannot be read whole").await;
    mode(0o755);
    let aside = far.folder.join("aside");
    fs::rename(&away.path, &aside).unwrap();
    stops("is not there").await;
    fs::create_dir(&away.path).unwrap();
    away.write(".git/config", "");
    stops("is empty").await;
    fs::remove_dir_all(&away.path).unwrap();
    fs::rename(&aside, &away.path).unwrap();
    assert_eq!(ok(&deck, &["sync", "now", &sync]).await["files"], 3);

    for (folder, scope) in [
        (away.path.join("src"), "."),
        (far.folder.join("other"), "../up"),
    ] {
        exits(
            &deck,
            1,
            &[
                "sync",
                "add",
                "far",
                folder.to_str().unwrap(),
                "--scope",
                scope,
            ],
        )
        .await;
    }
    assert_eq!(
        ok(&deck, &["sync", "list"]).await.as_array().unwrap().len(),
        1
    );
}

fn files_of(folder: &Path) -> BTreeMap<String, String> {
    let within = |folder| {
        fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path())
    };
    let named = |file: std::path::PathBuf| {
        (
            file.strip_prefix(folder).unwrap().to_str().unwrap().into(),
            fs::read_to_string(&file).unwrap(),
        )
    };
    within(folder.join("src"))
        .flat_map(within)
        .map(named)
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn twelve_thousand_files_with_edits_on_both_sides_lose_no_version() {
    let (mut deck, far) = Machine::with_deck(Kind::Worker).await;
    let home = deck.repo.clone();
    let name = |number: usize| format!("src/{}/{number}", number / 100);
    (0..12_000).for_each(|number| home.write(&name(number), &format!("base {number}")));
    let began = Instant::now();
    let (sync, away) = add(&deck, &far, &["src"]).await;
    println!("the first round took {:.1?}", began.elapsed());
    let mut ours = files_of(&home.path);
    assert!(ours.len() == 12_000 && ours == files_of(&away.path));

    let mut theirs = ours.clone();
    let mut conflicts = Vec::new();
    for number in 0..12_300 {
        let path = name(number);
        let text = |side: &str| Some(format!("{side} {number}"));
        // What each side does to it, where `Some(None)` deletes it.
        let (at_home, at_away) = match (number % 240, number % 4) {
            (0, _) => (Some(text("home")), Some(text("away"))),
            (1, _) if number < 12_000 => (Some(None), Some(text("away"))),
            (2, _) => (Some(text("same")), Some(text("same"))),
            (3..=9, _) if number < 12_000 => (None, Some(None)),
            (_, 0) => (Some(text("home")), None),
            (_, 1) => (None, Some(text("away"))),
            _ => continue,
        };
        conflicts.extend(
            (at_home.is_some() && at_away.is_some() && at_home != at_away).then(|| json!(path)),
        );
        for (side, expected, own, other) in [
            (&home, &mut ours, &at_home, &at_away),
            (&away, &mut theirs, &at_away, &at_home),
        ] {
            match own {
                Some(Some(text)) => side.write(&path, text),
                Some(None) => fs::remove_file(side.path.join(&path)).unwrap(),
                None => {}
            }
            match own.clone().or(other.clone()).flatten() {
                Some(text) => expected.insert(path.clone(), text),
                None => expected.remove(&path),
            };
        }
    }
    // The server is killed once the first files have moved, and the link is cut after that.
    deck.api()
        .mutate("runSync", json!({ "syncId": sync }), "position")
        .await;
    until("it is under way", async || !home.has(&name(3))).await;
    far.restart_server(&mut deck).await;
    until_reached(&deck, "far", true).await;
    far.link.cut();
    until_reached(&deck, "far", false).await;
    far.link.restore();
    until_reached(&deck, "far", true).await;

    let round: Value = exits(&deck, 1, &["sync", "now", &sync]).await;
    conflicts.sort_by_key(Value::to_string);
    assert_eq!(
        (&round["problem"], json!(each(&round["conflicts"], "/path"))),
        (&Value::Null, json!(conflicts))
    );
    assert!(
        conflicts.len() == 102 && files_of(&home.path) == ours && files_of(&away.path) == theirs
    );
    let began = Instant::now();
    exits(&deck, 1, &["sync", "now", &sync]).await;
    println!("a round with nothing to do took {:.1?}", began.elapsed());
}

#[tokio::test(flavor = "multi_thread")]
async fn the_projects_ignore_rules_hold_out_of_scope_and_a_choice_while_paused_changes_one_file() {
    let (deck, far) = Machine::with_deck(Kind::Worker).await;
    let home = &deck.repo;
    ["src/both", "src/gone"]
        .iter()
        .for_each(|name| home.write(name, "base"));
    let (sync, away) = add(&deck, &far, &["src"]).await;
    home.write("src/both", "home");
    ["src/both", "src/ignored.log"]
        .iter()
        .for_each(|name| away.write(name, "away"));
    exits(&deck, 1, &["sync", "now", &sync]).await;
    assert!(!home.has("src/ignored.log"));

    fs::remove_file(away.path.join("src/gone")).unwrap();
    ok(
        &deck,
        &["sync", "resolve", &sync, "src/both", "--keep", "away"],
    )
    .await;
    assert_eq!(
        (&*home.read("src/both"), home.has("src/gone")),
        ("away", true)
    );
    ok(&deck, &["sync", "now", &sync]).await;
    assert!(!home.has("src/gone"));
}
