//! A retry is known by a digest of its input as JSON. These are the forms that format 1 digested, so a request that
//! began before an upgrade must have the same after it.

use flightdeck_core::conversation::NewConversation;
use flightdeck_core::flight::{FlightLaunch, LaunchChecks, LaunchOptions};
use serde::Serialize;

const OPTIONS: &str =
    r#"{"agents":["claude"],"base_branch":null,"host":null,"profile":null,"permissions":null}"#;

fn options() -> LaunchOptions {
    LaunchOptions {
        agents: vec!["claude".into()],
        base_branch: None,
        host: None,
        profile: None,
        permissions: None,
        environment: Default::default(),
    }
}

fn digested(input: impl Serialize) -> String {
    serde_json::to_string(&input).unwrap()
}

#[test]
fn a_launch_keeps_its_form() {
    let launch = FlightLaunch {
        prompt: "Fix".into(),
        project_path: "/repo".into(),
        title: None,
        priority: None,
        launch_options: options(),
        launch_checks: LaunchChecks::default(),
    };
    let checks = r#"{"checks":[],"gate":{"reviewers":[],"criteria":[]},"supervision":null,"publish":null,"forge":null}"#;
    let start = r#""prompt":"Fix","project_path":"/repo","title":null,"priority":null"#;
    assert_eq!(
        digested(launch),
        format!(r#"{{{start},"crew":{OPTIONS},"oversight":{checks}}}"#)
    );
}

#[test]
fn a_conversation_keeps_its_form() {
    let new = NewConversation {
        text: "Why?".into(),
        title: None,
        project_path: "/repo".into(),
        worktree: false,
        flight: None,
        session: None,
        launch_options: options(),
    };
    let start = r#""text":"Why?","title":null,"project_path":"/repo","worktree":false,"flight":null,"session":null"#;
    assert_eq!(digested(new), format!(r#"{{{start},"crew":{OPTIONS}}}"#));
}
