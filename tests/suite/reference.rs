//! The reference pages and the schema are generated from the code. These tests keep them current.

use std::fmt::Write;

use flightdeck_domain::agent::{AgentSettings, Capability, NamedAgent};
use flightdeck_domain::{Code, Event, Text};
use strum::{EnumMessage, IntoEnumIterator};

use crate::fixture::{assert_current, assert_holds};

#[test]
fn the_schema_file_is_current() {
    assert_current(
        "api/server/schema.graphql",
        &flightdeck_server::graphql::sdl(),
    );
}

#[test]
fn the_page_of_events_is_current() {
    let mut page = String::from(
        "# Events\n\nEvery type of event in the log. [The log](log.md) describes their envelope and how to read them.\n\
         A reader should pass over types and fields that it does not know. This page is generated from the code.\n\n\
         | Type | Version | Meaning |\n|---|---|---|\n",
    );
    for event in Event::types() {
        writeln!(
            page,
            "| `{}` | {} | {} |",
            event.name, event.version, event.description
        )
        .unwrap();
    }
    assert_current("docs/events.md", &page);
}

#[test]
fn the_page_of_error_codes_is_current() {
    let mut page = String::from(
        "# Error codes\n\nEvery refusal and failure has a code, a cause and a hint. Match on the code: the wording may \
         change.\nGraphQL gives it as `extensions.code` or `Problem.code`, and `--json` as `error.code`.\n\
         This page is generated from the code.\n\n| Code | Meaning |\n|---|---|\n",
    );
    for code in Code::iter() {
        writeln!(
            page,
            "| `{code}` | {} |",
            code.get_documentation().unwrap().trim()
        )
        .unwrap();
    }
    assert_current("docs/errors.md", &page);
}

#[test]
fn the_table_of_capabilities_is_current() {
    let names = [
        "claude",
        "codex",
        "opencode",
        "gemini",
        "acp",
        "agy",
        "anthropic",
    ];
    let drivers = names.map(|name| {
        NamedAgent::new(name, AgentSettings::default())
            .unwrap()
            .driver(Text::default())
    });
    let mut table = format!(
        "| | `{}` |\n|---|{}\n",
        names.join("` | `"),
        "---|".repeat(names.len())
    );
    for capability in Capability::iter() {
        let (meaning, _) = capability
            .get_documentation()
            .unwrap()
            .trim()
            .split_once('.')
            .unwrap();
        let marks = drivers
            .each_ref()
            .map(|driver| if driver.can(capability) { "yes" } else { "no" });
        writeln!(table, "| {meaning} | {} |", marks.join(" | ")).unwrap();
    }
    assert_holds("docs/agents.md", &table);
}
