//! A retry is known by a digest of its input as JSON. These are the forms that format 1 digested, so a request that
//! began before an upgrade must have the same after it.

use async_graphql::{InputType, Value};
use flightdeck_core::attempt::{AcceptAttemptInput, AddCommentInput};
use flightdeck_core::conversation::NewConversation;
use flightdeck_core::flight::{CreateFlightInput, EditFlightInput, ForkAttemptInput};
use flightdeck_core::flight::{FlightLaunch, LaunchChecks, LaunchOptions};
use flightdeck_core::host::InstallWorkerInput;
use flightdeck_core::plan::StartPlanningInput;
use flightdeck_integrations::forge::{ImportIssuesInput, SetForgeRuleInput};
use flightdeck_integrations::pull::request_form;
use flightdeck_memory::{ChangePatternInput, RememberInput};
use flightdeck_team::DeliverInput;
use flightdeck_workspace::sync::StartSyncInput;
use serde::Serialize;
use serde_json::json;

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

/// Gives `T` every field that any of the inputs below requires, and no other but those that are never digested.
#[track_caller]
fn assert_form<T: InputType + Serialize>(fields: &str) {
    let input = json!({
        "attemptId": "A", "flightId": "F", "patternId": "P", "projectPath": "/r", "summary": "s", "objective": "o",
        "label": "l", "users": [], "agents": [], "name": "n", "roots": [], "path": "p", "line": 1, "folder": "/f",
        "scopes": [], "title": "t", "text": "x", "agent": "a", "host": "h", "forge": "g",
        "idempotencyKey": "key", "environment": [{ "name": "TOKEN", "value": "dummy" }],
    });
    let input = T::parse(Value::from_json(input).ok()).ok().unwrap();
    assert_eq!(digested(input), format!("{{{fields}}}"));
}

#[test]
fn an_input_that_is_a_use_cases_own_keeps_its_form() {
    assert_form::<AcceptAttemptInput>(r#""expected_tree":null,"override_reason":null"#);
    assert_form::<AddCommentInput>(
        r#""path":"p","line":1,"in_base":false,"text":"x","expected_tree":null"#,
    );
    assert_form::<ChangePatternInput>(r#""text":"x","category":null,"pinned":null,"retired":null"#);
    assert_form::<CreateFlightInput>(
        r#""title":"t","objective":"o","project_path":"/r","priority":null"#,
    );
    assert_form::<DeliverInput>(
        r#""project":null,"role":null,"commit":null,"summary":"s","artifacts":[]"#,
    );
    assert_form::<EditFlightInput>(r#""flight":"F","title":"t","objective":"o","priority":null"#);
    assert_form::<ForkAttemptInput>(r#""turn":null,"text":"x","agent":"a","host":"h""#);
    assert_form::<ImportIssuesInput>(
        r#""project_path":"/r","forge":"g","numbers":[],"labels":[],"closed_too":false"#,
    );
    assert_form::<InstallWorkerInput>(
        r#""host":"h","name":"n","roots":[],"capacity":null,"url":null"#,
    );
    assert_form::<RememberInput>(r#""project":null,"text":"x","title":"t","tags":[]"#);
    assert_form::<SetForgeRuleInput>(
        r#""label":"l","users":[],"project_path":"/r","agents":[],"checks":[],"profile":null,"permissions":null,"publishes":false"#,
    );
    assert_form::<StartPlanningInput>(r#""agent":"a","text":"x","base_branch":null"#);
    assert_form::<StartSyncInput>(r#""project":"/r","host":"h","folder":"/f","scopes":[]"#);
}

#[test]
fn a_pull_request_keeps_its_form_unless_it_has_an_override() {
    assert_eq!(digested(request_form("A-1", None, None)), r#"["A-1",null]"#);
    assert_eq!(
        digested(request_form("A-1", None, Some("why"))),
        r#"["A-1",null,"why"]"#
    );
}
