//! Adding, choosing and removing connections, while no forge answers.

use super::*;

const NOWHERE: &str = "http://127.0.0.1:1";

#[tokio::test]
async fn a_connection_is_worked_out_from_origin_and_chosen_by_it() {
    let deck = quiet_deck()
        .with("TOKEN", "token-1234567890")
        .started()
        .await;
    let flight = planned(&deck, "Ship it", 1).await;
    let add = ["forge", "add", "home", "--token", "env:TOKEN"];
    assert_mentions(
        &refused(&deck, "INVALID_INPUT", &add).await,
        &["no `origin`", "--kind"],
    );
    assert_mentions(
        &refused(&deck, "NOT_FOUND", &["mirror", "start", &flight]).await,
        &["no `origin`", "--forge"],
    );
    deck.repo.git(&[
        "remote",
        "add",
        "origin",
        "http://me:hunter2@127.0.0.1:1/o/r.git",
    ]);
    let said = refused(&deck, "NOT_FOUND", &["mirror", "start", &flight]).await;
    assert!(
        said.contains("127.0.0.1/o/r") && !said.contains("hunter2"),
        "{said}"
    );
    ok(
        &deck,
        &[
            "forge",
            "add",
            "other",
            "--kind",
            "github",
            "--url",
            NOWHERE,
            "--repository",
            "o/s",
            "--token",
            "env:TOKEN",
        ],
    )
    .await;
    let home = ok(&deck, &[&add[..], &["--kind", "forgejo"]].concat()).await;
    assert_eq!(
        json!([home["kind"], home["url"], home["repository"]]),
        json!(["GITEA", format!("{NOWHERE}/api/v1"), "o/r"])
    );
    refused(
        &deck,
        "ALREADY_EXISTS",
        &[&add[..], &["--kind", "gitea"]].concat(),
    )
    .await;
    let said = refused(
        &deck,
        "INVALID_INPUT",
        &["forge", "edit", "home", "--token", "ghp_hunter2"],
    )
    .await;
    assert!(
        said.contains("by reference") && !said.contains("hunter2"),
        "{said}"
    );

    let mirror = exits(&deck, 1, &["mirror", "start", &flight]).await;
    assert_eq!(
        json!([mirror["forgeId"], mirror["problem"]["code"]]),
        json!([home["id"], "FORGE_UNAVAILABLE"])
    );
    assert_mentions(
        &refused(
            &deck,
            "ILLEGAL_TRANSITION",
            &["mirror", "start", &flight, "--forge", "other"],
        )
        .await,
        &["mirror stop"],
    );
    let operator = deck.api().with_token(text(
        &ok(&deck, &["token", "create", "op", "--scope", "operate"]).await["secret"],
    ));
    let rule = json!({ "forge": "home", "label": "go", "users": ["a"], "agents": ["cmd:true"], "projectPath": deck.repo.path });
    for (mutation, input) in [
        ("addForge", json!({ "name": "n", "token": "env:T" })),
        ("editForge", json!({ "forge": "home" })),
        ("setForgeRule", rule),
    ] {
        assert_eq!(operator.refused(mutation, input).await["code"], "FORBIDDEN");
    }

    ok(&deck, &["pr", "auto", &flight, "on"]).await;
    ok(&deck, &["forge", "remove", "home"]).await;
    let after = ok(&deck, &["show", &flight]).await;
    assert_eq!(
        json!([after["mirror"]["state"], after["publishesTo"]]),
        json!(["STOPPED", null])
    );
    assert!(
        !json!(deck.api().events().await)
            .to_string()
            .contains("hunter2")
    );
}

#[tokio::test]
async fn a_callers_token_is_kept_for_the_server_and_from_agents() {
    let site = Site::gitea().await;
    let mut deck = quiet_deck().started().await;
    site.host(&deck, &site.root).await;
    let added = deck
        .cli(&[
            "forge", "add", "home", "--kind", "gitea", "--token", "env:MINE",
        ])
        .await
        .exits(0);
    assert_mentions(&added.stderr, &["`env:MINE` holds no secret"]);
    refused(&deck, "CREDENTIAL_MISSING", &["forge", "check", "home"]).await;
    for name in ["MINE", "A_COPY"] {
        deck.environment.insert(name.into(), site.token(Bot).into());
    }
    ok(&deck, &["forge", "edit", "home", "--token", "env:MINE"]).await;
    run(
        &deck,
        "env > $SANDBOX/agent",
        &["--check", "env > $SANDBOX/check"],
    )
    .await;
    for name in ["agent", "check"] {
        let seen = deck.marked(name).await;
        assert!(
            seen.contains("SANDBOX=") && !seen.contains(site.token(Bot)),
            "{name}"
        );
    }
    deck.environment.retain(|_, value| value != site.token(Bot));
    deck.crash_and_restart().await;
    assert_eq!(
        ok(&deck, &["forge", "check", "home"]).await["mayPush"],
        true
    );
    let pasted = ok(
        &deck,
        &[
            "issue",
            "create",
            "Pasted",
            "--description",
            site.token(Bot),
        ],
    )
    .await;
    assert_eq!(pasted["description"], "[key]");
}
