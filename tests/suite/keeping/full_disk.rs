//! The disk fills at each step of a snapshot and of a landing. With room again, each finishes or is undone by itself.

use super::disk::Disk;
use super::*;

/// The repository and the worktrees lie on the disk.
async fn on_a_small_disk() -> (Deck, Disk) {
    let mut deck = Deck::new();
    let disk = Disk::in_memory(&deck);
    deck.repo = Repository::new(disk.0.join("repo"));
    (0..6).for_each(|number| deck.repo.commit(&format!("f{number}"), "base\n"));
    (
        deck.with(
            "FLIGHTDECK_WORKTREES_DIR",
            disk.0.join("worktrees").to_str().unwrap(),
        )
        .started()
        .await,
        disk,
    )
}

/// Rewrites six files, each over several pages, so that it can be cut short.
fn rewrite(round: u64) -> (String, String) {
    let content = String::from_iter((round..round + 2000).map(|line| format!("{line}\n")));
    (
        format!(
            "for n in 0 1 2 3 4 5; do seq {round} {} >f$n; done; echo {round} >new-{round}",
            round + 1999
        ),
        content,
    )
}

/// Gives room back once the attempt has settled or is held up. True if it had needed no more.
async fn ride_out(deck: &Deck, disk: &Disk, attempt: &str, is_done: fn(&Value) -> bool) -> bool {
    let seen = shown_when(deck, attempt, |it| {
        it["settled"] == true || it["waitsFor"].to_string().contains("mended")
    })
    .await;
    disk.make_room();
    is_done(&seen)
}

async fn fill_during_snapshots(step: usize) {
    let (deck, disk) = on_a_small_disk().await;
    for pages in (0..).step_by(step) {
        let (script, content) = rewrite(pages);
        let wait = format!(
            "echo >$SANDBOX/wrote-{pages}; until [ -e $SANDBOX/go-{pages} ]; do sleep 0.02; done"
        );
        let attempt = deck.launch_script(&format!("{script}; {wait}")).await;
        deck.marked(&format!("wrote-{pages}")).await;
        disk.fill(pages);
        deck.mark(&format!("go-{pages}"));
        let had_room = ride_out(&deck, &disk, &attempt, |it| it["settled"] == true).await;
        let saved = deck.settled(&attempt).await;
        assert_eq!(
            json!([
                saved["status"],
                saved["snapshot"]["files"],
                saved["warning"]
            ]),
            json!(["REVIEWING", 7, null]),
            "{pages}"
        );
        deck.act("rejectAttempt", &attempt).await;
        assert_eq!(restored(&deck, &attempt).await.read("f5"), content);
        deck.repo.git(&["fsck", "--no-dangling"]);
        if had_room {
            assert!(pages > 0, "a full disk stopped nothing");
            return println!(
                "a snapshot was held up with each of {} amounts of room",
                pages as usize / step
            );
        }
    }
}

async fn fill_during_landings(step: usize) {
    let (deck, disk) = on_a_small_disk().await;
    for pages in (0..).step_by(step) {
        let (script, content) = rewrite(pages);
        let attempt = deck.reviewed(&script).await;
        deck.act("acceptAttempt", &attempt).await;
        let commits = deck.repo.commits();
        let before = deck.repo.read("f5");
        disk.fill(pages);
        deck.api()
            .mutate("landAttempt", json!({ "attemptId": attempt }), "position")
            .await;
        let had_room = ride_out(&deck, &disk, &attempt, |it| {
            it["landing"]["state"] == "LANDED"
        })
        .await;
        let outcome = deck.settled(&attempt).await["landing"].take();
        assert_eq!(
            (
                deck.repo.git(&["status", "--porcelain"]),
                deck.repo.has(".git/index.lock")
            ),
            ("".into(), false),
            "{pages}: {outcome:#}"
        );
        if outcome["state"] != "LANDED" {
            assert_eq!(
                (deck.repo.commits(), deck.repo.read("f5")),
                (commits, before),
                "{pages}: {outcome:#}"
            );
            ok(&deck, &["land", &attempt]).await;
        }
        assert_eq!(
            (deck.repo.commits(), deck.repo.read("f5")),
            (commits + 1, content),
            "{pages}"
        );
        deck.repo.git(&["fsck", "--no-dangling"]);
        if had_room {
            assert!(pages > 0, "a full disk stopped nothing");
            return println!(
                "a landing was stopped with each of {} amounts of room",
                pages as usize / step
            );
        }
    }
}

#[tokio::test]
async fn a_snapshot_waits_for_room() {
    fill_during_snapshots(5).await;
}

#[tokio::test]
async fn a_landing_finishes_or_is_undone() {
    fill_during_landings(5).await;
}

#[tokio::test]
#[ignore = "long"]
async fn the_disk_fills_at_every_page() {
    fill_during_snapshots(1).await;
    fill_during_landings(1).await;
}

#[tokio::test]
async fn an_agent_that_prints_to_a_full_data_disk_loses_nothing() {
    let deck = Deck::new();
    let disk = Disk::in_memory(&deck);
    disk.hold_data_folder();
    let deck = deck.started().await;
    let attempt = deck
        .launch_script(&format!(
            "echo >$SANDBOX/began; {UNTIL_GO}; seq 9000; echo >$SANDBOX/printed"
        ))
        .await;
    deck.marked("began").await;
    disk.fill(0);
    deck.mark("go");
    deck.marked("printed").await;
    let refusal = deck
        .cli(&[
            "issue",
            "create",
            "Meanwhile",
            "--description",
            &"x".repeat(100_000),
        ])
        .await
        .exits(1)
        .stderr;
    assert!(
        refusal.contains("No space left") || refusal.contains("disk is full"),
        "{refusal}"
    );
    disk.make_room();
    assert_eq!(deck.settled(&attempt).await["status"], "REVIEWING");
    assert_eq!(deck.stdout(&attempt).await.lines().count(), 9000);
}
