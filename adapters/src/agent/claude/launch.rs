//! The arguments that start Claude Code and hold it to a conduct.

use flightdeck_domain::conversation::{Permissions, Tool};
use serde_json::{Map, Value, json};

use crate::agent::fields::merge;
use crate::agent::{Invocation, Start};
use crate::host::Environment;
use crate::mcp::{McpServer, McpTransport, OwnServer};

const PROTOCOL: [&str; 6] = [
    "--print",
    "--verbose",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--include-partial-messages",
    "--permission-prompt-tool=stdio",
];

/// Tools that work on after the turn, schedule turns that nobody asked for, change the permission mode, or leave the worktree.
const WITHHELD_TOOLS: [&str; 5] = [
    "Workflow",
    "CronCreate",
    "ScheduleWakeup",
    "EnterPlanMode",
    "EnterWorktree",
];

const COMMAND_TOOLS: &[&str] = &["Bash", "Monitor", "PowerShell"];
const WEB_TOOLS: &[&str] = &["WebFetch", "WebSearch"];
const EDIT_TOOLS: &[&str] = &["Edit", "NotebookEdit", "Write"];

const TOOLS: [(Tool, &[&str]); 8] = [
    (Tool::ReadFile, &["Read"]),
    (Tool::ListDirectory, &["Glob"]),
    (Tool::Grep, &["Grep"]),
    (Tool::WriteFile, &["Write"]),
    (Tool::EditFile, &["Edit", "NotebookEdit"]),
    (Tool::Bash, COMMAND_TOOLS),
    (Tool::WebFetch, WEB_TOOLS),
    (Tool::SpawnSubagent, &["Agent"]),
];

pub(super) fn invocation(start: &Start) -> Invocation {
    let conduct = &start.conduct;
    let names = |allowed: bool| {
        let tools = TOOLS
            .iter()
            .filter(move |(tool, _)| conduct.allows(*tool) == allowed);
        tools.flat_map(|(_, names)| names.iter().copied())
    };
    let mut args = Vec::from(PROTOCOL.map(String::from));
    // Each value is joined to its flag, so that one which starts with a dash stays a value.
    args.push(format!(
        "--disallowedTools={}",
        Vec::from_iter(names(false).chain(WITHHELD_TOOLS)).join(",")
    ));
    if conduct.tools.is_some() || conduct.is_read_only() {
        args.push(format!(
            "--tools={}",
            Vec::from_iter(names(true).chain(["AskUserQuestion"])).join(",")
        ));
    }
    // `acceptEdits` also lets commands such as `rm` through.
    let asks = !conduct.never_asks() && !conduct.is_read_only();
    args.push(format!(
        "--permission-mode={}",
        if asks { "default" } else { "acceptEdits" }
    ));
    args.push(format!("--settings={}", settings(start)));
    args.extend(start.model.as_ref().map(|model| format!("--model={model}")));
    args.extend(conduct.effort.map(|effort| format!("--effort={effort}")));
    args.extend(
        start
            .session
            .as_ref()
            .map(|session| format!("--resume={session}")),
    );
    args.extend(start.fork.then(|| "--fork-session".into()));
    let (servers, variables) = mcp_config(&start.servers());
    if !start.users.has_managed_mcp {
        // Without a terminal, the CLI would run the servers in a repository's `.mcp.json` unasked.
        args.extend([
            "--strict-mcp-config".into(),
            format!("--mcp-config={servers}"),
        ]);
    }
    args.extend(start.args.clone());
    Invocation {
        program: start.program.clone(),
        args,
        variables,
    }
}

/// Rules on top of the user's own. An `ask` rule outranks what any settings would let through.
fn settings(
    Start {
        conduct,
        mcp,
        users,
        ..
    }: &Start,
) -> Value {
    let servers = Vec::from_iter(mcp.iter().map(|server| format!("mcp__{}", server.name)));
    let servers = Vec::from_iter(servers.iter().map(String::as_str));
    let (allow, ask) = match conduct.permissions {
        // The conversation refuses whatever asks.
        _ if conduct.is_read_only() => (WEB_TOOLS.to_vec(), servers),
        // Not `bypassPermissions`, which the CLI refuses to root.
        Permissions::Auto | Permissions::Sandbox => (
            [COMMAND_TOOLS, EDIT_TOOLS, WEB_TOOLS, &["Read"], &servers].concat(),
            vec![],
        ),
        Permissions::Manual => (vec![], EDIT_TOOLS.to_vec()),
        Permissions::Ask | Permissions::Plan => (vec!["Edit(./**)"], vec![]),
    };
    let own = format!("mcp__{}", OwnServer::NAME);
    let mut settings = Value::Object(users.native.clone());
    let ours = json!({
        "permissions": {"allow": ([allow, vec![&own]].concat()), "ask": ask},
        "env": {
            // A background task works on after its turn has ended and been snapshotted, and then starts a turn by itself.
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
            // A request does not say where its command would run.
            "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": if conduct.never_asks() { "0" } else { "1" },
        },
    });
    merge(&mut settings, ours);
    if conduct.permissions == Permissions::Sandbox {
        // Its own cannot be set up inside ours.
        merge(
            &mut settings,
            json!({"sandbox": {"enabled": false}, "env": {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}}),
        );
    }
    // A hook is a command, and the repository may define one.
    if conduct.is_read_only() {
        settings["disableAllHooks"] = true.into();
    }
    settings
}

/// Any value may hold a secret, so each is a reference to a variable, which the CLI expands.
fn mcp_config(servers: &[McpServer]) -> (Value, Environment) {
    let mut variables = Vec::new();
    let mut refer = |value: &str| {
        let name = format!("FLIGHTDECK_MCP_{}", variables.len());
        variables.push((name.clone(), value.to_owned()));
        format!("${{{name}}}")
    };
    let mut config = Map::new();
    for server in servers {
        let entry = match &server.transport {
            McpTransport::Stdio {
                command,
                args,
                variables,
            } => json!({
                "command": refer(command),
                "args": Value::from_iter(args.iter().map(|arg| refer(arg))),
                "env": Value::from_iter(variables.iter().map(|(name, value)| (name, refer(value)))),
            }),
            McpTransport::Http { url, headers } => json!({
                "type": "http",
                "url": refer(url),
                "headers": Value::from_iter(headers.iter().map(|(name, value)| (name, refer(value)))),
            }),
        };
        config.insert(server.name.clone(), entry);
    }
    let variables = variables
        .into_iter()
        .fold(Environment::default(), |all, (name, value)| {
            all.with(name, value)
        });
    (json!({"mcpServers": config}), variables)
}
