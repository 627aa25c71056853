//! What a token cannot do, and how it ends.

use super::*;

#[tokio::test]
async fn a_read_token_can_run_no_mutation() {
    let deck = Deck::start().await;
    assert_no_mutation_runs(&token(&deck, "auditor", &[]).await, "FORBIDDEN", &[]).await;
}

#[tokio::test]
async fn expiry_and_revocation_end_open_subscriptions() {
    let deck = Deck::start().await;
    refused(
        &deck,
        "INVALID_INPUT",
        &["token", "create", "late", "--expires", "2001-01-01"],
    )
    .await;
    let revoked = token(&deck, "revoked", &[]).await;
    let brief = token(&deck, "brief", &["--expires", "4s"]).await;
    let mut subscriptions = Vec::new();
    for api in [&brief, &revoked] {
        let mut events = api
            .subscribe(
                r#"subscription { events(after: "0") { content } }"#,
                json!({}),
            )
            .await;
        events.next().await;
        subscriptions.push(events);
    }
    ok(&deck, &["token", "revoke", "revoked"]).await;
    let status = async || {
        brief
            .request("{ viewer { name } }", json!({}))
            .send()
            .await
            .unwrap()
            .status()
    };
    until("the token has expired", async || status().await == 401).await;

    for mut events in subscriptions {
        let mut last = Value::Null;
        while let Some(reply) = events.reply().await {
            last = reply;
        }
        assert_eq!(last["errors"][0]["extensions"]["code"], "UNAUTHENTICATED");
    }
    assert_mentions(&printed(&deck, &["token", "list"]).await, &["expired"]);
}
