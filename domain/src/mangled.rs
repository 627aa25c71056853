//! Feeds each of our parsers text that is nearly right.

use flightdeck_mangling::{mangled, seeded};
use proptest::prelude::*;

use crate::forge::marker::{self, Marker};
use crate::issue::{Mention, Ticket};
use crate::{
    Credential, agent, cost, forge, log, memory, message, plan, review, search, team, workspace,
    worktree,
};

const PLAN: &str = r#"Here:
```packetbench-flight-plan
{"milestones": [{"key": "m", "title": "M", "description": "D", "tasks": [
  {"key": "a", "title": "A", "description": "D", "type": "implementation", "ownedPaths": ["src/a"]},
  {"key": "b", "title": "B", "description": "D", "type": "implementation", "ownedPaths": ["b/**"], "dependsOn": ["a"]}]}]}
```"#;
const VERDICT: &str = r#"```packetbench-review-gate
{"schemaVersion": 1, "verdict": "blocked", "summary": "No", "evidence": ["a"],
 "findings": [{"severity": "error", "title": "T", "details": "D", "filePath": "a.rs", "line": 12}]}
```"#;
const RECIPE: &str =
    "[worktree]\ncopy = [\".env\", \"conf/*\"]\nsetup = ['npm ci']\nteardown = 'true'\n";
const ANSWER: &str =
    r#"{"summary": "S", "lessons": ["L"], "patterns": [{"text": "T", "confidence": 0.7}]}"#;
const MARKED: &str = "Text\n\n<!-- packetbench:flight=flt_1;task=a%20b -->";
const LINES: [&str; 12] = [
    "git@example.test:owner/name.git",
    "https://user:word@example.test:3000/under/owner/name/",
    "env:NAME",
    "file:/a b/c",
    "claude:opus",
    "cmd:echo 'a'",
    "provider:anthropic",
    "Fixes #12, closes PKT-3",
    "@dev and `@qa`, mail a@b.test",
    "task:a",
    "\"exact words\" prefi* 部署 camelCase",
    "token=ghp_0123456789abcdefghij0123456789abcdef pg://app:hunter22@db",
];

#[test]
fn a_key_that_was_meant_as_another_is_refused_and_a_strange_one_is_not() {
    for typed in ["depends_on", "DependsOn", "dependOn"] {
        let refusal = plan::Proposal::in_file(&PLAN.replace("dependsOn", typed))
            .unwrap_err()
            .to_string();
        assert!(
            refusal.contains(&format!("`{typed}` is no key; did you mean `dependsOn`?")),
            "{refusal}"
        );
    }
    assert!(
        plan::Proposal::in_file(&PLAN.replace("milestones", "Milestones"))
            .unwrap_err()
            .to_string()
            .contains("mean")
    );
    assert!(plan::Proposal::in_file(&PLAN.replace("src/a", "~/a")).is_err());
    assert!(
        plan::Proposal::in_file(
            &PLAN.replace(r#""type""#, r#""estimate": 3, "keywords": [], "type""#)
        )
        .is_ok()
    );
}

#[test]
fn the_samples_are_right_before_they_are_mangled() {
    assert!(plan::Proposal::in_file(PLAN).is_ok() && review::Report::read(VERDICT).is_ok());
    assert!(worktree::Recipe::parse(RECIPE.as_bytes()).is_ok() && Marker::read(MARKED).is_some());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_planner_cannot_choose_an_agent(text in mangled(&[PLAN]).prop_map(|it| it.replace(r#""type""#, r#""agent": "cmd:x", "type""#))) {
        let _ = plan::Proposal::in_file(&text);
        if let Some(Ok(proposal)) = plan::Proposal::in_reply(&text) {
            prop_assert!(proposal.plan.tasks.iter().all(|task| task.agent.is_none()));
        }
    }

    #[test]
    fn a_damaged_verdict_is_never_a_pass(text in mangled(&[VERDICT])) {
        prop_assert!(!review::Report::read(&text).is_ok_and(|it| it.effective_verdict() == review::ReviewVerdict::Pass));
    }

    #[test]
    fn a_recipe_reads_the_same_in_utf16(text in mangled(&[RECIPE]).prop_filter("a mark is added", |it| !it.contains(['\0', '\u{feff}']))) {
        let wide = Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes));
        prop_assert_eq!(worktree::Recipe::parse(&wide).ok(), worktree::Recipe::parse(text.as_bytes()).ok());
    }

    #[test]
    fn a_marker_is_found_on_any_text_and_in_none_that_was_made_inert(text in mangled(&[MARKED]), task in mangled(&["a key"])) {
        let own = Marker { flight: "flt_2".into(), task: Some(task) };
        prop_assert_eq!(Marker::read(&own.put_on(&text)), Some(own));
        prop_assert_eq!(Marker::read(&marker::terminal_safe(&text, 1000)), None);
    }

    #[test]
    fn a_curator_never_gives_a_confidence_over_the_whole(text in mangled(&[ANSWER])) {
        use memory::curator::{Answer, Topic};
        if let Ok(Answer::Patterns(all)) = Answer::read(&Topic::Global { position: Default::default() }, &text) {
            prop_assert!(all.iter().all(|proposal| proposal.confidence <= 100));
        }
    }

    #[test]
    fn no_scope_of_a_sync_leads_out_of_its_folder(text in mangled(&["src/a/./b/"])) {
        for scope in crate::sync::check_scopes(&[text]).unwrap_or_default() {
            prop_assert!(scope.split('/').all(|part| !matches!(part, "" | "." | "..")));
        }
    }

    #[test]
    fn no_line_trips_a_reader_of_lines(text in mangled(&LINES)) {
        let _ = (forge::Remote::read(&text), text.parse::<Credential>(), agent::AgentSpec::parse(&text));
        let _ = (cost::CapScope::parse(&text), Ticket::typed(&text), message::typed_recipient(&text), log::ExportLine::read(&text));
        let _ = (search::Query::typed(&text).map(|query| query.excerpt(&text)), crate::secret::guesses::masked(&text));
        let _ = (forge::Address::new(None, Some(&text), Some(&text), None), crate::ShortId::typed::<crate::FlightId>(&text));
        prop_assert!(team::mentions(&text).iter().all(|name| text.contains(&["@", name].concat())));
        prop_assert!(Mention::fixed_by(&Mention::disarm(&text)).is_empty());
        prop_assert!(!workspace::as_typed(&text).contains(char::is_control));
    }
}
