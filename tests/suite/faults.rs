//! Runs other tests of this suite again, while each step of each reconciler fails before it is recorded and after.
//! They must pass as they are.

use std::collections::BTreeSet;

use crate::component;
use crate::fixture::{Deck, FAULT_LEDGER};

/// Between them, they give every reconciler work.
const SCENARIOS: &[&str] = &[
    "attempts::landing_the_winner_can_close_the_others_and_the_timeline_tells_of_it",
    "attempts::the_queue_serves_higher_priority_first_and_a_queued_attempt_can_be_cancelled",
    "access::the_callers_environment_reaches_a_queued_attempt_after_a_restart_and_is_never_stored_in_the_clear",
    "costs::a_rate_limited_attempt_is_handed_over_once",
    "crashes::a_run_that_no_intent_names_is_discarded",
    "crashes::setup_and_teardown_outlive_a_kill_and_run_once",
    "forge::mirror::a_new_connection_merges_from_what_the_old_one_agreed::github",
    "forge::rule::only_a_permitted_user_launches_and_the_issue_hears_back::github",
    "git_cases::keeping::a_worktree_removed_by_hand_fails_its_attempt_with_the_reason",
    "hosts::away::a_host_that_stays_away_fails_its_own_attempts_and_they_go_on_once_it_is_back",
    "hosts::sync::edits_cross_in_both_ways_and_a_conflict_keeps_both_sides::worker",
    "hosts::terminals::a_terminal_is_typed_into_resized_and_watched_and_outlives_the_server::local",
    "memory::curator::patterns_are_distilled_from_summaries_and_merged_when_they_repeat",
    "proof::compare::attempts_of_different_flights_are_warned_of_each_other_until_one_is_closed",
    "proof::gate::all_reviewers_must_pass_and_a_retry_asks_only_those_who_did_not",
    "proof::inbox::an_agents_message_reaches_another_that_is_at_work_or_once_that_starts",
    "proof::supervision::a_pass_is_accepted_and_never_landed",
    "proof::supervision::a_stuck_flight_and_a_silent_agent_are_each_escalated_once",
    "team::calls::answers_come_back_to_the_caller_together_with_no_manager_between::sqlite",
    "team::reminders::times_that_were_missed_fire_once_and_a_busy_role_gets_no_pile::sqlite",
    "webhooks::the_manuals_receiver_verifies_what_the_manuals_commands_send",
];

#[tokio::test(flavor = "multi_thread")]
async fn every_reconciler_gets_over_a_failure_on_either_side_of_each_step() {
    let _ = component::node();
    let deck = Deck::start().await;
    let mut again = tokio::process::Command::new(std::env::current_exe().unwrap());
    again
        .args(["--exact", "--test-threads=3"])
        .args(SCENARIOS)
        .env(FAULT_LEDGER, deck.path("ledger"))
        .kill_on_drop(true);
    let report = String::from_utf8(again.output().await.unwrap().stdout).unwrap();
    assert!(
        report.contains(&format!("test result: ok. {} passed", SCENARIOS.len())),
        "{report}"
    );

    let api = deck.api();
    let metrics = api
        .http
        .get(format!("{}/metrics", api.url))
        .bearer_auth(&api.token)
        .send()
        .await
        .unwrap();
    let metrics = metrics.text().await.unwrap();
    let ledger = std::fs::read_to_string(deck.path("ledger")).unwrap();
    let all = BTreeSet::from_iter(
        metrics
            .split("reconciler=\"")
            .skip(1)
            .map(|rest| rest.split_once('"').unwrap().0),
    );
    let failed = BTreeSet::from_iter(ledger.lines());
    let has_failed = |name, side| {
        failed
            .iter()
            .any(|it| it.starts_with(&format!("{name}\t")) && it.ends_with(side))
    };
    let spared = Vec::from_iter(
        all.iter()
            .filter(|name| !has_failed(**name, "before") || !has_failed(**name, "after")),
    );
    assert!(
        all.contains("landing") && spared.is_empty(),
        "no scenario has work for {spared:?}"
    );
    println!(
        "{} reconcilers failed {} times, at {} edges",
        all.len(),
        ledger.lines().count(),
        failed.len()
    );
}
