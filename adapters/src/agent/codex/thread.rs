//! The request that starts, resumes or forks a Codex thread, and holds it to a conduct. It goes by stdin, so the
//! secrets of MCP servers are in no argument and no file.

use flightdeck_domain::conversation::{Permissions, Tool};
use serde_json::{Map, Value, json};

use crate::agent::Start;
use crate::mcp::{McpServer, McpTransport, OwnServer};

/// Whether Codex is told to ask about every command and edit. The conversation lets routine edits through.
pub(super) fn always_asks(Start { conduct, users, .. }: &Start) -> bool {
    let is_left_to_sandbox = conduct.permissions == Permissions::Ask && users.relies_on_sandbox;
    !conduct.is_read_only() && !conduct.never_asks() && !is_left_to_sandbox
}

/// The method and its parameters.
pub(super) fn opening(start: &Start) -> (&'static str, Value) {
    let (sandbox, policy) = match &start.conduct {
        conduct if conduct.is_read_only() => ("read-only", "never"),
        // Its own sandbox would cut it off from the gate of ours.
        conduct if conduct.permissions == Permissions::Sandbox => {
            ("danger-full-access", "on-request")
        }
        _ if always_asks(start) => ("workspace-write", "untrusted"),
        // It asks only to leave its sandbox. Under `auto` that is granted, and so is on record.
        _ => ("workspace-write", "on-request"),
    };
    let mut params = json!({
        "model": start.model,
        "sandbox": sandbox,
        "approvalPolicy": policy,
        "approvalsReviewer": "user",
        "developerInstructions": start.instructions,
        "config": config(start),
    });
    // A new thread works in the process's folder. Were it given a `cwd`, Codex would mark the repository as trusted
    // in the user's settings, and run the MCP servers and command rules in its `.codex` folder.
    let Some(session) = &start.session else {
        return ("thread/start", params);
    };
    params["threadId"] = json!(session);
    params["cwd"] = json!(start.folder.to_string_lossy());
    params["excludeTurns"] = json!(true);
    (
        if start.fork {
            "thread/fork"
        } else {
            "thread/resume"
        },
        params,
    )
}

fn config(start: &Start) -> Value {
    let git_folders = Vec::from_iter(
        start
            .git_folders
            .iter()
            .map(|folder| folder.to_string_lossy()),
    );
    let servers = Map::from_iter(
        start
            .servers()
            .iter()
            .map(|server| (server.name.clone(), mcp_server(server, start))),
    );
    let mut config = json!({
        "sandbox_workspace_write.writable_roots": git_folders,
        "mcp_servers": servers,
        // A goal starts turns that nobody asked for.
        "features.goals": false,
        // A sub-agent works on after the turn has ended and been snapshotted. Older models go by the second switch.
        "agents.enabled": false,
        "features.multi_agent": false,
    });
    if let Some(effort) = start.conduct.effort {
        config["model_reasoning_effort"] = json!(effort.to_string());
    }
    if !start.conduct.allows(Tool::WebFetch) {
        config["web_search"] = json!("disabled");
    }
    config
}

fn mcp_server(server: &McpServer, start: &Start) -> Value {
    let mut entry = match &server.transport {
        McpTransport::Stdio {
            command,
            args,
            variables,
        } => json!({"command": command, "args": args, "env": variables}),
        McpTransport::Http { url, headers } => {
            json!({"url": url, "http_headers": Value::from_iter(headers.iter().cloned())})
        }
    };
    if start.conduct.never_asks() || server.name == OwnServer::NAME {
        entry["default_tools_approval_mode"] = json!("approve");
    }
    entry
}
