//! Reading definitions. Connections are tested against a real server, in the integration suite.

use std::path::Path;

use flightdeck_domain::mcp::McpScope;
use serde_json::{Value, json};

use super::*;

fn project(bytes: impl AsRef<[u8]>) -> Definitions {
    let mut all = Definitions::default();
    let file = Path::new("/repo/.mcp.json");
    if let Some(settings) = all.parse(bytes.as_ref(), file) {
        all.add_projects(&settings, file);
    }
    all
}

fn one(server: Value) -> Definitions {
    project(json!({ "mcpServers": { "docs": server } }).to_string())
}

fn digest(server: Value) -> String {
    one(server).found.remove(0).entry.grant.digest
}

#[test]
fn the_digest_follows_what_runs_and_not_how_it_is_written() {
    let plain = digest(json!({ "command": "a", "args": ["1"], "env": { "X": "1", "Y": "2" } }));
    let same = json!({ "env": { "Y": 2, "X": "1" }, "type": "stdio", "args": [1], "command": "a", "disabled": true });
    assert_eq!(digest(same), plain);
    for other in [
        json!({ "command": "b", "args": ["1"], "env": { "X": "1", "Y": "2" } }),
        json!({ "command": "a", "args": ["1", ""], "env": { "X": "1", "Y": "2" } }),
        json!({ "command": "a", "args": ["1"], "env": { "X": "1", "Y": "3" } }),
    ] {
        assert_ne!(digest(other), plain);
    }
    assert_ne!(
        digest(json!({ "url": "u", "headers": { "A": "1" } })),
        digest(json!({ "url": "u" }))
    );
}

#[test]
fn variables_are_filled_in_once() {
    let environment = Environment::default().with("A", "${B}").with("EMPTY", "");
    let expanded = |text: &str| {
        let McpTransport::Http { url, .. } = one(json!({ "url": text })).found[0]
            .expand(&environment)?
            .transport
        else {
            panic!("not HTTP")
        };
        Ok(url)
    };
    for (text, expected) in [
        ("x${A}y${A:-no}", "x${B}y${B}"),
        ("${B:-http://b}/${EMPTY:-c}${EMPTY}${B:-}", "http://b/c"),
        ("$A ${input:key} ${} ${A", "$A ${input:key} ${} ${A"),
    ] {
        assert_eq!(expanded(text), Ok(expected.to_owned()));
    }
    assert_eq!(expanded("${B}"), Err(McpError::Unset("B".into())));
    let stdio = one(json!({ "command": "${C}", "args": ["${B:-x}"], "env": { "K": "${A}" } }));
    assert_eq!(Vec::from_iter(stdio.found[0].variables()), ["A", "B", "C"]);
}

#[test]
fn a_bad_entry_is_left_out_alone_and_its_values_are_not_quoted() {
    for (bad, cause) in [
        (json!("hush"), "must be an object"),
        (json!({ "args": ["hush"] }), "needs a `command`"),
        (json!({ "command": "a", "args": "hush" }), "`args`"),
        (json!({ "command": "a", "env": ["K=hush"] }), "`env`"),
        (json!({ "command": "a", "disabled": "hush" }), "`disabled`"),
        (json!({ "type": "hush" }), "`type`"),
        (json!({ "type": "sse", "url": "hush" }), "`sse`"),
    ] {
        let read = project(
            json!({ "mcpServers": { "bad": bad, "good one": { "command": "a" } } }).to_string(),
        );
        assert_eq!(
            read.found.iter().map(Definition::name).collect::<Vec<_>>(),
            ["good_one"]
        );
        assert!(
            read.warnings[0].contains(cause) && !read.warnings[0].contains("hush"),
            "{:?}",
            read.warnings
        );
    }
}

#[test]
fn a_file_that_does_not_parse_names_its_line() {
    let read = project("{\n  \"mcpServers\": {\n    \"a\": hush\n  }\n}");
    assert!(
        read.warnings[0].contains("/repo/.mcp.json") && read.warnings[0].contains("line 3"),
        "{:?}",
        read.warnings
    );
    assert!(project(r#"{"servers": {}}"#).warnings[0].contains("no `mcpServers`"));
    assert!(project(" \n").warnings.is_empty());
}

#[test]
fn files_saved_on_windows_read_the_same() {
    let text = "\u{feff}{\r\n\"mcpServers\": {\"docs\": {\"command\": \"é\"}}}\r\n";
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    for bytes in [
        text.as_bytes().to_vec(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        assert_eq!(
            project(bytes).found[0].entry.grant.digest,
            digest(json!({ "command": "é" }))
        );
    }
}

#[test]
fn a_users_settings_for_one_project_apply_to_it_alone() {
    let server = json!({ "command": "a" });
    let settings = json!({ "mcpServers": { "all": server }, "projects": {
        "/repo": { "mcpServers": { "here": server }, "disabledMcpServers": ["all"] },
        "/other": { "mcpServers": { "there": server } },
    } });
    let mut all = Definitions::default();
    all.add_users(
        &settings,
        Path::new("/home/.claude.json"),
        Path::new("/repo"),
    );
    let found: Vec<_> = all
        .found
        .iter()
        .map(|it| (it.name(), it.entry.scope, it.entry.disabled))
        .collect();
    assert_eq!(
        found,
        [
            ("all", McpScope::Global, true),
            ("here", McpScope::Local, false)
        ]
    );
}
