//! How Gemini CLI is started. By itself it runs the commands that it thinks safe unasked, and its plan mode can be left.

use std::path::{Path, PathBuf};

use flightdeck_domain::conversation::{AgentPolicy, Permissions, Tool};

use crate::agent::Start;
use crate::host::Environment;

const READING_TOOLS: [(&str, Tool); 5] = [
    ("read_file", Tool::ReadFile),
    ("list_directory", Tool::ListDirectory),
    ("glob", Tool::ListDirectory),
    ("grep_search", Tool::Grep),
    ("web_fetch", Tool::WebFetch),
];

/// Only a rule with a pattern holds for the commands that it thinks safe. To name a server as allowed also lets its
/// tools run unasked. In plan mode it could not do its work.
const ASKING: &str = r#"[[rule]]
toolName = ["run_shell_command", "write_file", "replace"]
argsPattern = "."
decision = "ask_user"
priority = 1

# A server that is allowed by name would otherwise have all its tools approved.
[[rule]]
toolName = "*"
mcpName = "*"
decision = "ask_user"
priority = 1

[[rule]]
toolName = "*"
mcpName = "flightdeck"
decision = "allow"
priority = 2

[[rule]]
toolName = "enter_plan_mode"
decision = "deny"
priority = 1
"#;

pub(super) fn args(start: &Start) -> Vec<String> {
    let is_auto = start.conduct.never_asks();
    // Each value is joined to its flag, so that one which starts with a dash stays a value.
    let mut args = vec![format!(
        "--approval-mode={}",
        if is_auto { "yolo" } else { "default" }
    )];
    args.extend(start.model.as_ref().map(|model| format!("--model={model}")));
    args.extend(policy(start).map(|(path, _)| format!("--admin-policy={}", path.display())));
    // This keeps out the servers that the repository names. An empty list would allow them all.
    let nobodys = format!("none-{:x}", rand::random::<u64>());
    let servers = start
        .servers()
        .into_iter()
        .map(|server| server.name)
        .chain([nobodys]);
    args.extend(servers.map(|name| format!("--allowed-mcp-server-names={name}")));
    args
}

/// Each is only a default, for a variable that the user has not set.
pub(super) fn variables(start: &Start) -> Environment {
    // It has never seen a new worktree, and in a folder that it does not trust it has no MCP and no GEMINI.md. But in
    // one that it trusts it runs the repository's hooks, which could write.
    let trusts = !start.conduct.is_read_only();
    // Without the relaunch it is one process, not two.
    let defaults = [
        ("GEMINI_CLI_TRUST_WORKSPACE", trusts),
        ("GEMINI_CLI_NO_RELAUNCH", true),
    ];
    let unset = defaults
        .into_iter()
        .filter(|(name, _)| start.environment.get(name).is_none());
    unset.fold(Environment::default(), |variables, (name, value)| {
        variables.with(name, value.to_string())
    })
}

/// It takes rules only from a file. That is named after its content, so that conversations can share it.
pub(super) fn policy(start: &Start) -> Option<(PathBuf, String)> {
    let home = start
        .environment
        .get("GEMINI_CLI_HOME")
        .or(start.environment.get("HOME"))?;
    let (name, rules) = match start.conduct.permissions {
        _ if start.conduct.is_read_only() => read_only(&start.conduct),
        Permissions::Auto | Permissions::Sandbox => return None,
        _ => ("ask".into(), ASKING.into()),
    };
    Some((
        Path::new(home).join(format!(".gemini/flightdeck/{name}.toml")),
        rules,
    ))
}

fn read_only(conduct: &AgentPolicy) -> (String, String) {
    let rule = |tool, decision, priority| {
        format!(
            "[[rule]]\ntoolName = \"{tool}\"\ndecision = \"{decision}\"\npriority = {priority}\n\n"
        )
    };
    let allowed = READING_TOOLS
        .into_iter()
        .filter(|(_, tool)| conduct.allows(*tool));
    let start = ("only".to_owned(), rule("*", "deny", 1));
    allowed.fold(start, |(name, rules), (tool, _)| {
        (format!("{name}-{tool}"), rules + &rule(tool, "allow", 2))
    })
}
