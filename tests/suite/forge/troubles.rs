//! What goes wrong on a forge shows on the mirror, loses no edit, and heals where it can.

use super::*;

on_both_forges!(
    an_outage_and_a_revoked_token_heal,
    a_deleted_issue_waits_for_a_person,
    a_renamed_repository_is_followed
);

async fn state_becomes(deck: &Deck, flight: &str, state: &str) -> Value {
    when(deck, &["mirror", "show", flight], |mirror| {
        mirror["state"] == state
    })
    .await
}

/// Gives the bot a token that works, and the way to revoke it.
async fn revocable_token(site: &Site, deck: &Deck) -> impl AsyncFnOnce() {
    let name = site.repository.replace('/', "-");
    let password = site.is_gitea().then(|| crate::component::gitea("PASSWORD"));
    if site.is_gitea() {
        let request = site.request(
            "POST",
            "~/users/bot/tokens",
            &json!({ "name": name, "scopes": ["write:issue", "write:repository"] }),
        );
        let made: Value = request
            .basic_auth("bot", password.as_ref())
            .send()
            .await
            .unwrap()
            .json()
            .await
            .unwrap();
        std::fs::write(deck.path("token"), text(&made["sha1"])).unwrap();
    }
    async move || match site.is_gitea() {
        true => {
            let request = site.request(
                "DELETE",
                &format!("~/users/bot/tokens/{name}"),
                &Value::Null,
            );
            request
                .basic_auth("bot", password)
                .send()
                .await
                .unwrap()
                .error_for_status()
                .unwrap();
        }
        false => site.order(json!({ "revoke": "bot" })).await,
    }
}

async fn an_outage_and_a_revoked_token_heal(site: &Site) {
    let tap = Tap::to(&site.root).await;
    let deck = site.connect_through(eager_deck(), &tap.url).await;
    let flight = planned(&deck, "Ship it", 1).await;
    let revoke = revocable_token(site, &deck).await;
    ok(&deck, &["task", "set", &flight, "t1", "--label", "new"]).await;
    ok(&deck, &["mirror", "start", &flight]).await;

    tap.with(|it| it.is_down = true);
    ok(
        &deck,
        &["task", "set", &flight, "t1", "--title", "While it was down"],
    )
    .await;
    assert_eq!(
        state_becomes(&deck, &flight, "FAILING").await["problem"]["code"],
        "FORGE_UNAVAILABLE"
    );
    let head = deck.api().head().await;
    assert_eq!(
        exits(&deck, 1, &["mirror", "sync", &flight]).await["issues"][0]["state"],
        "PENDING"
    );
    assert_eq!(
        (deck.api().head().await, ok(&deck, &["attention"]).await),
        (head, json!([]))
    );
    tap.with(|it| it.is_down = false);
    state_becomes(&deck, &flight, "IN_SYNC").await;
    assert_eq!(site.issue(1).await["title"], "While it was down");

    let revoked = std::fs::read_to_string(deck.path("token")).unwrap();
    revoke().await;
    ok(
        &deck,
        &[
            "task",
            "set",
            &flight,
            "t1",
            "--title",
            "While it was revoked",
        ],
    )
    .await;
    assert_eq!(
        state_becomes(&deck, &flight, "FAILING").await["problem"]["code"],
        "FORGE_DENIED"
    );
    assert_mentions(
        &refused(&deck, "FORGE_DENIED", &["forge", "check", "home"]).await,
        &["does not accept the token"],
    );
    assert_eq!(each(&ok(&deck, &["attention"]).await, "/kind"), ["MIRROR"]);
    std::fs::write(deck.path("token"), site.token(Owner)).unwrap();
    state_becomes(&deck, &flight, "IN_SYNC").await;
    assert_eq!(site.issue(1).await["title"], "While it was revoked");
    assert!(
        !(json!(deck.api().events().await).to_string() + &deck.server_log())
            .contains(revoked.trim())
    );
}

async fn a_deleted_issue_waits_for_a_person(site: &Site) {
    let deck = site.connect(quiet_deck()).await;
    let flight = planned(&deck, "Ship it", 2).await;
    ok(&deck, &["mirror", "start", &flight]).await;
    refused(
        &deck,
        "ILLEGAL_TRANSITION",
        &["mirror", "recreate", &flight],
    )
    .await;
    site.delete_issue(1).await;
    for key in ["t1", "t2"] {
        ok(
            &deck,
            &["task", "set", &flight, key, "--title", "Edited since"],
        )
        .await;
    }
    let mirror = exits(&deck, 1, &["mirror", "sync", &flight]).await;
    assert_eq!(
        (
            text(&mirror["state"]),
            json!(each(&mirror["issues"], "/state"))
        ),
        ("DEGRADED", json!(["DELETED", "IN_SYNC"]))
    );
    assert_mentions(
        text(&mirror["issues"][0]["problem"]["hint"]),
        &[&format!("mirror recreate {flight}")],
    );
    assert_eq!(site.all("issues").await.len(), 1);
    assert_eq!(
        each(
            &ok(&deck, &["mirror", "recreate", &flight]).await["issues"],
            "/number"
        ),
        [3, 2]
    );
    assert_eq!(site.issue(3).await["title"], "Edited since");

    ok(&deck, &["delete", &flight, "--yes"]).await;
    assert_eq!(
        deck.api()
            .events()
            .await
            .iter()
            .filter(|event| event["type"] == "mirror.stopped")
            .count(),
        1
    );
    assert_eq!(
        each(&json!(site.all("issues").await), "/state"),
        ["open", "open"]
    );
}

async fn a_renamed_repository_is_followed(site: &Site) {
    let deck = site.connect(quiet_deck()).await;
    let flight = planned(&deck, "Ship it", 1).await;
    let name = format!("n{:016x}", rand::random::<u64>());
    ok(&deck, &["mirror", "start", &flight]).await;
    site.call(Owner, "PATCH", "", json!({ "name": name })).await;
    ok(
        &deck,
        &[
            "task",
            "set",
            &flight,
            "t1",
            "--title",
            "After the rename",
            "--label",
            "new",
        ],
    )
    .await;
    ok(
        &deck,
        &["task", "set", &flight, "t2", "--title", "Made after it"],
    )
    .await;
    let mirror = ok(&deck, &["mirror", "sync", &flight]).await;
    assert_eq!(
        each(&mirror["issues"], "/title"),
        ["After the rename", "Made after it"]
    );
    assert_mentions(text(&mirror["issues"][0]["url"]), &[&name]);
    let attempt = run(&deck, "touch new", &[]).await;
    assert_mentions(
        text(&ok(&deck, &["pr", "open", id(&attempt)]).await["url"]),
        &[&name],
    );
}
