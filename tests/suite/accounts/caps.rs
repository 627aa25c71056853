//! Every paid call counts towards a cap.

use flightdeck_scripted_model::{Fault, Hold};

use super::*;

const MILLION: Usage = Usage {
    input: 1_000_000,
    cache_read: 0,
    cache_write: 0,
    output: 0,
};

async fn is_estimate(deck: &Deck, attempt: &Value) -> bool {
    ok(deck, &["show", id(attempt)]).await["costIsEstimate"] == true
}

mod a_call_that_is_cut_reaches_the_cap {
    super::for_every_agent!(@ a_call_that_is_cut_reaches_the_cap: anthropic claude);
}

async fn a_call_that_is_cut_reaches_the_cap<R: Rig>() {
    let (deck, model) = Bench::serve::<R>(Deck::new()).await;
    ok(&deck, &["cap", "set", "daily", "0.30"]).await;
    let bench = Bench::launch_with::<R>(deck, model, json!({})).await;
    let cut = Step::text("Half").using(MILLION).with_fault(Fault::Cut);
    // A CLI calls again by itself, so the test holds that call back until the cap has had its say.
    let later = if R::NAME == "claude" {
        cut.clone().held_by(&Hold::default())
    } else {
        cut.clone()
    };
    bench.go([cut].into_iter().chain(vec![later; 4]));
    let stopped = bench.ends("FAILED").await;
    assert_eq!(
        (&stopped["failure"]["code"], &stopped["inputTokens"]),
        (&json!("CAP_REACHED"), &json!("1000000"))
    );
    assert!(bench.model.requests().len() == 1 || R::NAME == "claude");
}

mod a_call_that_reports_nothing_is_estimated {
    super::for_every_agent!(@ a_call_that_reports_nothing_is_estimated: codex openai responses);
}

async fn a_call_that_reports_nothing_is_estimated<R: Rig>() {
    let bench = Bench::launch::<R>("ASK").await;
    bench.go([
        say("Half").with_fault(Fault::Cut),
        say("Never").held_by(&Hold::default()),
    ]);
    bench.model.wait_for_requests(2).await;
    let cost = |attempt: &Value| text(&attempt["costUsd"]).parse::<f64>().unwrap();
    let once = bench
        .deck
        .attempt_when(&bench.attempt, |it| it["costUsd"].is_string())
        .await;
    bench
        .mutate("interruptConversation", json!({}), "position")
        .await;
    let twice = bench.ends("INTERRUPTED").await;
    assert!(
        cost(&once) > 0.0 && cost(&twice) > cost(&once) * 1.9,
        "{once:#} {twice:#}"
    );
    assert!(twice["inputTokens"] == "0" && is_estimate(&bench.deck, &twice).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_a_restart_lost_is_estimated() {
    let (mut deck, model) = serve([say("Lost").held_by(&Hold::default()), say("Done")]).await;
    let attempt = deck.launch("Go", &["anthropic"]).await.remove(0);
    model.wait_for_requests(1).await;
    deck.crash_and_restart().await;
    assert!(is_estimate(&deck, &deck.settled(&attempt).await).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn codexs_default_model_has_no_price_and_is_held_all_the_same() {
    let (deck, model) = Bench::serve::<rigs::codex::Agent>(Deck::new()).await;
    ok(&deck, &["cap", "set", "daily", "5"]).await;
    model.extend([
        rigs::codex::Agent::shell("ls").using(MILLION),
        say("Never").held_by(&Hold::default()),
    ]);
    let ran = deck
        .cli(&["run", "Go", "--agent", "codex", "--json"])
        .await
        .exits(1);
    assert_mentions(
        &ran.stderr,
        &["`codex` chooses its own model", "flightdeck price set"],
    );
    let stopped = &ran.json()["attempts"][0];
    assert!(
        stopped["failure"]["code"] == "CAP_REACHED" && stopped["costIsEstimate"] == true,
        "{stopped:#}"
    );
    assert_mentions(
        &told(&deck, stopped).await,
        &["`gpt-6.3-astra` has no price"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn claudes_calls_are_counted_as_they_come_and_add_up_to_its_own_figure() {
    let bench = Bench::launch::<rigs::claude::Agent>("ASK").await;
    let hold = Hold::default();
    bench.go([
        rigs::claude::Agent::shell("ls"),
        Step::text("Done").held_by(&hold),
    ]);
    bench
        .deck
        .attempt_when(&bench.attempt, |it| it["inputTokens"] == "100")
        .await;
    hold.release();
    let done = bench.ends("REVIEWING").await;
    assert_eq!(
        json!([done["inputTokens"], done["outputTokens"], done["costUsd"]]),
        json!(["200", "20", "0.001200"])
    );
    assert!(!is_estimate(&bench.deck, &done).await);
}
