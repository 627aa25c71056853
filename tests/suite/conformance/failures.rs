//! A model that refuses, fails or hangs ends the turn with the right category, in bounded time.

use flightdeck_scripted_model::Hold;
use serde_json::json;

use super::bench::{Bench, say};
use super::for_every_agent;
use super::rigs::{Fault, Rig};
use crate::fixture::Deck;

for_every_agent!(
    a_refused_key_is_auth,
    an_empty_account_is_billing,
    too_many_requests_is_a_rate_limit,
    a_failing_provider_is_a_server_error,
    too_long_a_prompt_is_a_context_overflow,
    a_model_that_hangs_is_a_timeout_and_the_work_so_far_is_saved,
);

async fn impatient<R: Rig>() -> Bench {
    let deck = Deck::new().with(
        "FLIGHTDECK_STALL_TIMEOUT_SECONDS",
        &R::PATIENCE_SECONDS.to_string(),
    );
    Bench::launch_on::<R>(deck, json!({})).await
}

/// The model gives the same error every time.
async fn fails_as<R: Rig>(fault: Fault, category: &str) {
    let bench = impatient::<R>().await;
    bench.go(std::iter::repeat_n(R::error(fault), 1000));
    let failed = bench.ends("FAILED").await;
    assert_eq!(failed["failureCategory"], category, "{failed:#}");
    assert!(!bench.model.requests().is_empty());
}

async fn a_refused_key_is_auth<R: Rig>() {
    fails_as::<R>(Fault::BadKey, "AUTH").await;
}

async fn an_empty_account_is_billing<R: Rig>() {
    fails_as::<R>(Fault::NoCredit, "BILLING").await;
}

async fn too_many_requests_is_a_rate_limit<R: Rig>() {
    fails_as::<R>(Fault::TooManyRequests, "RATE_LIMIT").await;
}

async fn a_failing_provider_is_a_server_error<R: Rig>() {
    fails_as::<R>(Fault::ServerDown, "SERVER_ERROR").await;
}

async fn too_long_a_prompt_is_a_context_overflow<R: Rig>() {
    fails_as::<R>(Fault::TooLong, "CONTEXT_OVERFLOW").await;
}

async fn a_model_that_hangs_is_a_timeout_and_the_work_so_far_is_saved<R: Rig>() {
    let bench = impatient::<R>().await;
    let never = Hold::default();
    bench.go([bench.write::<R>("so-far", "work")]
        .into_iter()
        .chain(std::iter::repeat_n(say("Never").held_by(&never), 20)));
    let failed = bench.ends("FAILED").await;
    assert_eq!(
        (&failed["failureCategory"], &failed["snapshot"]["files"]),
        (&json!("TIMEOUT"), &json!(1)),
        "{failed:#}"
    );
}
