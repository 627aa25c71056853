//! Dummy secrets of ten kinds go through a Flight with a pull request and a webhook, and are found nowhere after it.

use super::*;
use crate::webhooks::{self, Endpoint};

on_both_forges!(no_secret_is_stored_sent_or_published);

async fn no_secret_is_stored_sent_or_published(site: &Site) {
    // Each has this in it, which is what is searched for.
    let mark = "Zq7Dummy4";
    let body = |length: usize| format!("{mark}{}", "aB3dE5gH7jK9".repeat(8))[..length].to_owned();
    let github = format!("ghp_{}", body(36));
    let slack = format!("xoxb-12-{}", body(24));
    let anthropic = format!("sk-ant-api03-{}", body(80));
    let own = format!("own-{}", body(14));
    let aws = format!("/{}", body(39));
    let deck = site
        .connect(quiet_deck().with("HOOK", webhooks::SECRET))
        .await;
    let deck = deck
        .with("PGPASSWORD", &body(12))
        .with("AWS_SECRET_ACCESS_KEY", &aws)
        .with("SERVICE_API_KEY", &own);
    let deck = deck.with(
        "DATABASE_URL",
        &format!("postgres://app:p{}@db.test/app", body(10)),
    );
    deck.repo.commit(".gitignore", ".env\nkey.pem\nlocal.ini\n");
    let setup = r#"setup = 'echo "db_password = made-$(echo 4ymmuD7qZ | rev)" >local.ini'"#;
    deck.repo.commit(
        "flightdeck.toml",
        &format!("[worktree]\ncopy = ['.env', 'key.pem']\n{setup}"),
    );
    deck.repo
        .write(".env", &format!("BILLING_SECRET='b-{}'\n", body(11)));
    deck.repo.write(
        "key.pem",
        &format!(
            "-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n",
            body(64)
        ),
    );
    site.git(&deck, &["push", "-q", "URL", "trunk"]);
    let endpoint = Endpoint::start(&[]).await;
    ok(
        &deck,
        &[
            "webhook",
            "add",
            "all",
            "--url",
            &endpoint.0,
            "--secret",
            "env:HOOK",
            "--after",
            "0",
        ],
    )
    .await;

    let tell = "env; cat .env key.pem local.ini";
    let agent = format!(
        "cmd:if tee -a $SANDBOX/told | grep Remove; then rm leak; else cp .env leak; fi; {tell}; echo x >work"
    );
    let check = format!("echo {slack} {own} | tee -a $SANDBOX/checked; {tell}");
    let prompt = format!("Why are {github} and {own} refused?\nTry {anthropic}");
    let attempt = ok(
        &deck,
        &["run", &prompt, "--agent", &agent, "--check", &check],
    )
    .await["attempts"][0]
        .take();
    assert_mentions(
        &refused(&deck, "SECRET_FOUND", &["pr", "open", id(&attempt)]).await,
        &["leak:1", "--override"],
    );
    ok(
        &deck,
        &[
            "send",
            id(&attempt),
            &format!("Remove it, and use {anthropic}"),
        ],
    )
    .await;
    let pushed = ok(&deck, &["pr", "open", id(&attempt)]).await["pushedCommit"].take();
    site.merge(1).await;
    when(&deck, &["pr", "sync", id(&attempt)], |it| {
        it["state"] == "MERGED"
    })
    .await;
    shown_when(&deck, id(&attempt), |it| {
        it["landing"]["state"] == "LANDED" && it["settled"] == true
    })
    .await;
    ok(&deck, &["issue", "create", "The last event"]).await;
    until("the webhook has heard it", async || {
        endpoint.all_heard().contains("The last event")
    })
    .await;

    let read = |name| std::fs::read_to_string(deck.path(name)).unwrap();
    assert_mentions(
        &(read("told") + &read("checked")),
        &[&github, &own, &anthropic, &slack],
    );
    site.git(
        &deck,
        &["fetch", "-q", "URL", "+refs/*:refs/remotes/forge/*"],
    );
    let places = [
        deck.cli(&["log", "export"]).await.exits(0).stdout,
        deck.repo
            .git(&["log", "--branches", "--tags", "--remotes", "-p"]),
        site.get("/pulls/1").await.to_string(),
        site.get(&format!("/commits/{}/status", text(&pushed)))
            .await
            .to_string(),
        site.comments(1).await.concat(),
        endpoint.all_heard(),
        deck.server_log(),
    ];
    assert_mentions(
        &places[0],
        &["BILLING_SECRET=", "db_password = [key", "PGPASSWORD=[key"],
    );
    for (index, place) in places.iter().enumerate() {
        assert_eq!(
            place.lines().find(|line| line.contains(mark)),
            None,
            "in place {index}"
        );
    }
    let holders = async || {
        deck.shell(&format!("grep -rla {mark} ../data || true"), &[])
            .await
    };
    until("its runs are gone", async || {
        !holders().await.contains("/runs/")
    })
    .await;
    assert_eq!(holders().await, "");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_override_pushes_one_tree_and_a_later_secret_is_held_back_again() {
    let site = Site::github().await;
    let deck = site
        .connect(quiet_deck())
        .await
        .with("SERVICE_API_KEY", "dummy-0001-a1b2");
    let attempt = run(&deck, "echo $SERVICE_API_KEY >>leak", &[]).await;
    let pushed = ok(
        &deck,
        &["pr", "open", id(&attempt), "--override", "It is public"],
    )
    .await["pushedCommit"]
        .take();
    ok(&deck, &["send", id(&attempt), "Again"]).await;
    let held = when(&deck, &["pr", "show", id(&attempt)], |it| {
        it["problem"]["code"] == "SECRET_FOUND"
    })
    .await;
    assert_eq!(held["pushedCommit"], pushed);
}
