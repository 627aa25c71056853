//! The dashboard's views of a forge.

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_conflict_a_pull_request_and_the_connections_in_a_browser() {
    let site = Site::gitea().await;
    let deck = site.connect(quiet_deck()).await;
    let flight = planned(&deck, "Ship it", 1).await;
    ok(&deck, &["mirror", "start", &flight]).await;
    ok(&deck, &["mirror", "stop", &flight]).await;
    site.edit(1, json!({ "title": "Older there" })).await;
    next_second().await;
    ok(
        &deck,
        &["task", "set", &flight, "t1", "--title", "Newer here"],
    )
    .await;
    ok(&deck, &["mirror", "start", &flight]).await;
    crate::dashboard::browse(&deck, "forge").await;
}
