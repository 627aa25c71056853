//! Endpoints that refuse, break off, talk nonsense or repeat the key.

use std::convert::Infallible;
use std::iter::repeat_n;
use std::time::{Duration, Instant};

use axum::response::sse::{Event, Sse};
use flightdeck_scripted_model::{Fault, Step};
use futures::{StreamExt, stream};
use serde_json::json;

use super::{ANTHROPIC, KEY, OPENAI, Rig, assert_hold, bash, done, folder, launch};
use crate::fixture::Deck;

#[tokio::test(flavor = "multi_thread")]
async fn a_passing_fault_is_retried_and_leaves_nothing_behind() {
    let rig = Rig::on(Deck::new()).await;
    for agent in [ANTHROPIC, OPENAI] {
        let steps = [
            bash("touch half").with_fault(Fault::Cut),
            Step::text("Garbled").with_fault(Fault::Garbled),
            done().with_fault(Fault::Novel),
        ];
        let attempt = rig.run(agent, steps).await;
        assert_hold(
            &rig.texts(&attempt, "NOTICE").await,
            &["cut short", "malformed frame"],
        );
        assert_eq!(rig.texts(&attempt, "AGENT_MESSAGE").await, ["Done"]);
        assert!(attempt["status"] == "REVIEWING" && !folder(&attempt).has("half"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stream_that_is_always_cut_is_a_server_error() {
    let rig = Rig::on(Deck::new().with("FLIGHTDECK_STALL_TIMEOUT_SECONDS", "4")).await;
    let attempt = rig
        .run(OPENAI, repeat_n(done().with_fault(Fault::Cut), 10))
        .await;
    assert_eq!(attempt["failureCategory"], "SERVER_ERROR");
}

#[tokio::test(flavor = "multi_thread")]
async fn retries_obey_retry_after_and_are_bounded() {
    let rig = Rig::on(Deck::new()).await;
    let limited = |seconds| Step::error(429, "Slow down.").retry_after(seconds);
    let attempt = rig.launch(ANTHROPIC, "AUTO", [limited(2), done()]).await;
    let began = Instant::now();
    let attempt = rig.deck.settled(&attempt).await;
    assert!(attempt["status"] == "REVIEWING" && began.elapsed() > Duration::from_secs(1));
    assert_hold(
        &rig.texts(&attempt, "NOTICE").await,
        &["again in 2.0 seconds"],
    );

    assert_eq!(
        rig.run(OPENAI, repeat_n(limited(0), 5)).await["failureCategory"],
        "RATE_LIMIT"
    );
    assert_eq!(
        rig.run(OPENAI, [Step::error(402, "Pay up.").retry_after(0)])
            .await["failureCategory"],
        "BILLING"
    );
    assert_eq!(
        rig.run(ANTHROPIC, [limited(3600)]).await["failureCategory"],
        "RATE_LIMIT"
    );
    assert_eq!(rig.model.requests().len(), 2 + 5 + 1 + 1);

    let events = rig.deck.api().events().await;
    let quota = events
        .iter()
        .rfind(|event| event["type"] == "conversation.quota_reported")
        .unwrap();
    let resets: chrono::DateTime<chrono::Utc> =
        quota["data"]["resetsAt"].as_str().unwrap().parse().unwrap();
    assert!(
        (55..=60).contains(&(resets - chrono::Utc::now()).num_minutes()),
        "{quota}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn broken_arguments_are_told_to_the_model_and_end_the_turn_if_they_go_on() {
    let rig = Rig::on(Deck::new()).await;
    let broken = bash("touch never").with_fault(Fault::BrokenArguments);
    for agent in [ANTHROPIC, OPENAI] {
        let misfits = Step::tool("bash", json!({ "line": "ls" })).and_tool("teleport", json!({}));
        let attempt = rig.run(agent, [broken.clone(), misfits, done()]).await;
        let told = [
            "!not a JSON object",
            "!missing field `command`",
            "!`teleport` is not available",
        ];
        assert_hold(&rig.texts(&attempt, "TOOL_RESULT").await, &told);
        assert!(attempt["status"] == "REVIEWING" && !folder(&attempt).has("never"));

        let attempt = rig.run(agent, repeat_n(broken.clone(), 3)).await;
        assert!(
            attempt["failure"]["message"]
                .as_str()
                .unwrap()
                .contains("broken 3 times"),
            "{attempt:#}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_key_reaches_the_endpoint_and_nothing_else() {
    let rig = Rig::on(Deck::new().with("FLIGHTDECK_LOG", "trace")).await;
    std::fs::write(rig.deck.path("key"), KEY).unwrap();
    for agent in [ANTHROPIC, OPENAI] {
        let steps = [
            Step::error(500, format!("Lost {KEY}")).retry_after(0),
            Step::text(format!("Yours is {KEY}")).thinking(format!("They sent {KEY}")).and_tool(
                "bash",
                json!({ "command": "echo ${ANTHROPIC_API_KEY-no}${OPENAI_API_KEY-ne}; cat $SANDBOX/key" }),
            ),
            Step::error(401, format!("Incorrect API key provided: {KEY}")),
        ];
        let attempt = rig.run(agent, steps).await;
        assert_eq!(attempt["failureCategory"], "AUTH");
        assert_eq!(rig.texts(&attempt, "TOOL_RESULT").await, ["none\n[key]"]);
        assert_eq!(
            rig.model.requests().pop().unwrap().key.as_deref(),
            Some(KEY)
        );
        assert!(!format!("{attempt}{}", rig.last_body()).contains(KEY));
    }
    assert!(
        !format!(
            "{:?}{}",
            rig.deck.api().events().await,
            rig.deck.server_log()
        )
        .contains(KEY)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn another_providers_key_is_kept_out_of_a_tools_result() {
    const OTHER: &str = "sk-other-0123456789";
    let rig = Rig::on(Deck::new().with("MINIMAX_API_KEY", OTHER)).await;
    std::fs::write(rig.deck.path("other"), OTHER).unwrap();
    let attempt = rig
        .run(ANTHROPIC, [bash("cat $SANDBOX/other"), done()])
        .await;
    assert_eq!(rig.texts(&attempt, "TOOL_RESULT").await, ["[key]"]);
    assert!(!format!("{:?}{}", rig.deck.api().events().await, rig.last_body()).contains(OTHER));
}

#[tokio::test(flavor = "multi_thread")]
async fn text_is_shown_live_and_pings_alone_end_in_a_timeout() {
    let reply = async || {
        let opening = json!({ "type": "content_block_delta", "delta": { "type": "text_delta", "text": "Thus far" } });
        let pings = stream::repeat(()).then(async |()| {
            tokio::time::sleep(Duration::from_millis(100)).await;
            json!({ "type": "ping" })
        });
        let frames = stream::iter([opening]).chain(pings);
        Sse::new(frames.map(|frame| Ok::<_, Infallible>(Event::default().data(frame.to_string()))))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let routes = axum::Router::new().route("/v1/messages", axum::routing::post(reply));
    let endpoint = tokio::spawn(axum::serve(listener, routes).into_future());
    let deck = Deck::new()
        .with("ANTHROPIC_BASE_URL", &url)
        .with("ANTHROPIC_API_KEY", KEY);
    let deck = deck
        .with("FLIGHTDECK_STALL_TIMEOUT_SECONDS", "4")
        .started()
        .await;

    let attempt = launch(&deck, ANTHROPIC, "ASK", "Go").await;
    let query = "subscription($id: ID!) { deltas(conversationId: $id) { text } }";
    let mut deltas = deck.api().subscribe(query, json!({ "id": attempt })).await;
    assert_eq!(deltas.next().await["text"], "Thus far");
    assert_eq!(deltas.next().await["text"], "");
    assert_eq!(deck.settled(&attempt).await["failureCategory"], "TIMEOUT");
    endpoint.abort();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refusal_fails_the_turn_and_missing_counts_are_noted() {
    let anthropic = json!({ "type": "message_delta", "delta": { "stop_reason": "refusal" } });
    let chat =
        json!({ "choices": [{ "delta": { "content": "I" }, "finish_reason": "content_filter" }] });
    let reply =
        |frame: serde_json::Value| axum::routing::post(async move || format!("data: {frame}\n\n"));
    let routes = axum::Router::new()
        .route("/v1/messages", reply(anthropic))
        .route("/chat/completions", reply(chat));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let endpoint = tokio::spawn(axum::serve(listener, routes).into_future());
    let deck = Deck::new()
        .with("ANTHROPIC_BASE_URL", &url)
        .with("ANTHROPIC_API_KEY", KEY);
    let deck = deck
        .with("OPENAI_BASE_URL", &url)
        .with("OPENAI_API_KEY", KEY)
        .started()
        .await;

    for agent in [ANTHROPIC, OPENAI] {
        let id = launch(&deck, agent, "ASK", "Go").await;
        let attempt = deck.settled(&id).await;
        assert!(
            attempt["failure"].to_string().contains("the model refused"),
            "{attempt:#}"
        );
        assert!(format!("{:?}", deck.transcript(&id).await).contains("gave no token counts"));
        let query = "query($id: ID!) { conversation(id: $id) { tokensArePartial } }";
        assert_eq!(
            deck.api().query(query, json!({ "id": id })).await["conversation"]["tokensArePartial"],
            true
        );
    }
    endpoint.abort();
}
