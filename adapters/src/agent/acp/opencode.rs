//! How OpenCode is started. By itself it runs commands unasked, and its plan mode leaves the shell open.

use flightdeck_domain::conversation::Tool;
use serde_json::{Map, Value, json};

use crate::agent::Start;
use crate::agent::fields::merge;
use crate::host::Environment;
use crate::mcp::OwnServer;

/// Settings in this variable outrank the user's files and the repository's.
pub(super) const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";
const PASSWORD: &str = "OPENCODE_SERVER_PASSWORD";
/// A repository's settings can name MCP servers and plugins, which would run without the user's trust.
const IGNORE_REPOSITORY: &str = "OPENCODE_DISABLE_PROJECT_CONFIG";

/// OpenCode answers a command that it does not know with the session's cost, and neither calls a model nor stores it.
pub(super) const IDLE_COMMAND: &str = "/flightdeck-cost";

/// The last rule that matches wins, and an agent's rules come last. So ours are those of an agent of our own.
const AGENT: &str = "flightdeck";

pub(super) fn variables(start: &Start) -> Environment {
    let mut config = Value::Object(users_config(start).unwrap_or_default());
    merge(&mut config, settings(start));
    // Beside the protocol it serves an HTTP API, through which any user of the machine could run commands.
    let password = hex::encode(rand::random::<[u8; 24]>());
    let ignores_repository = start.environment.get(IGNORE_REPOSITORY).unwrap_or("true");
    let variables = Environment::default().with(IGNORE_REPOSITORY, ignores_repository);
    variables
        .with(CONFIG, config.to_string())
        .with(PASSWORD, password)
}

/// `None` if it cannot be read, and so cannot be added to.
pub(super) fn users_config(start: &Start) -> Option<Map<String, Value>> {
    let config = start
        .environment
        .get(CONFIG)
        .filter(|config| !config.trim().is_empty());
    serde_json::from_str(config.unwrap_or("{}")).ok()
}

fn settings(start: &Start) -> Value {
    let mut settings = json!({
        "default_agent": AGENT,
        "agent": {
            AGENT: {"mode": "primary", "disable": false, "permission": rules(start)},
            // The call that makes up a title is missing from the cost that OpenCode reports.
            "title": {"disable": true},
        },
        // It does not look for these when it ignores the repository's settings.
        "instructions": (["AGENTS.md", "CLAUDE.md"].map(|name| start.folder.join(name).display().to_string())),
        // Otherwise a denial ends the turn.
        "experimental": {"continue_loop_on_deny": true},
    });
    if let Some(model) = &start.model {
        settings["model"] = model.as_str().into();
    }
    if start.conduct.never_asks() {
        // For sub-agents, whose requests would never be answered.
        settings["permission"] = json!({"external_directory": "allow", "doom_loop": "allow"});
    }
    settings
}

fn rules(start: &Start) -> Value {
    let conduct = &start.conduct;
    if conduct.is_read_only() {
        let rule = |tool| {
            if conduct.allows(tool) {
                "allow"
            } else {
                "deny"
            }
        };
        return json!({
            "*": "deny",
            "read": {"*": rule(Tool::ReadFile), "*.env": "deny", "*.env.*": "deny"},
            "glob": rule(Tool::ListDirectory),
            "grep": rule(Tool::Grep),
            "webfetch": rule(Tool::WebFetch),
            format!("{}_*", OwnServer::NAME): "allow",
        });
    }
    if conduct.never_asks() {
        // What the user's own rules deny stays denied, and Flightdeck allows whatever they would ask about.
        return json!({});
    }
    // A sub-agent's requests for permission never reach the client, so its turn would hang.
    let mut rules = json!({"edit": "ask", "bash": {"*": "ask"}, "webfetch": "ask", "task": "deny"});
    merge(&mut rules["bash"], start.users.native.clone().into());
    for server in &start.mcp {
        let is_kept = |letter: char| letter.is_ascii_alphanumeric() || letter == '-';
        rules[format!("{}_*", server.name.replace(|letter| !is_kept(letter), "_"))] = "ask".into();
    }
    rules
}
