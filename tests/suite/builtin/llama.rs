//! The loop against a real `llama-server`. It tests the wire formats, not the model's judgement.

use serde_json::json;

use super::{KEY, launch};
use crate::fixture::Deck;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a llama-server, with its root URL in FLIGHTDECK_TEST_LLAMA_URL"]
async fn a_real_server_is_understood_on_both_protocols() {
    let Ok(url) = std::env::var("FLIGHTDECK_TEST_LLAMA_URL") else {
        return;
    };
    let deck = Deck::new()
        .with("ANTHROPIC_BASE_URL", &url)
        .with("OPENAI_BASE_URL", &format!("{url}/v1"));
    let deck = deck
        .with("ANTHROPIC_API_KEY", KEY)
        .with("OPENAI_API_KEY", KEY)
        .started()
        .await;
    for agent in ["openai:local", "anthropic:local"] {
        let id = launch(&deck, agent, "PLAN", "Say hello.").await;
        // A small model may call tools for ever, so one whole reply is enough.
        let is_answered =
            |it: &serde_json::Value| it["settled"] == true || it["outputTokens"] != "0";
        let attempt = deck.attempt_when(&id, is_answered).await;
        assert!(
            attempt["failure"].is_null() && attempt["inputTokens"] != "0",
            "{attempt:#}"
        );
        let entries = deck.transcript(&id).await;
        assert!(
            entries
                .iter()
                .any(|it| it["kind"] == "AGENT_MESSAGE" || it["kind"] == "TOOL_CALL"),
            "{entries:#?}"
        );
        deck.api()
            .try_mutate("cancelAttempt", json!({ "attemptId": id }))
            .await;
    }
}
