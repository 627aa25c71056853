//! The examples of the guide for integrators, in order, on a real Gitea.

use super::*;
use crate::fixture::examples;

#[tokio::test(flavor = "multi_thread")]
async fn the_guides_examples_work() {
    let site = Site::gitea().await;
    let deck = quiet_deck().started().await;
    site.host(&deck, &site.root).await;
    site.open_issue(Visitor, json!({ "title": "Reported by a user" }))
        .await;
    let api = format!("{}/api/v1/repos/{}", site.root, site.repository);
    let server = &deck.api().url;
    let variables = [
        ("TOKEN", site.token(Owner)),
        ("REPOSITORY_API", &api),
        ("SERVER", server),
        ("AGENT", "cmd:touch new"),
        ("ME", "owner"),
    ];
    let printed = deck
        .shell(&examples("integrating.md", "sh").concat(), &variables)
        .await;
    assert_mentions(
        &printed,
        &[
            "The token reaches",
            "[GH-1] Reported by a user",
            "in sync",
            "pull request #3  draft",
            "\"OPEN\"",
        ],
    );
    assert_eq!(as_task(&site.issue(2).await)["labels"], json!(["docs"]));

    // The webhook that it made is the only way for this to be noticed.
    site.label(Owner, 1, &["flightdeck"]).await;
    until("the rule has reported", async || {
        site.comments(1).await.len() == 2
    })
    .await;
}
