//! What each CLI needs of the machine, which is all that it gets in the sandbox.

use std::path::{Path, PathBuf};

use flightdeck_domain::agent::{AcpDialect, DriverChoice};
use flightdeck_domain::boxed;
use serde_json::Value;

use super::Start;
use super::users::{folder_of, settings_in};
use crate::guard::Sandbox;
use crate::host::{Host, HostError};
use crate::mcp::McpTransport;

const ANTHROPIC: &[&str] = &[
    "api.anthropic.com",
    "claude.ai",
    "console.anthropic.com",
    "platform.claude.com",
];
const OPENAI: &[&str] = &["api.openai.com", "auth.openai.com", "chatgpt.com"];
const GOOGLE: &[&str] = &[
    "aiplatform.googleapis.com",
    "cloudcode-pa.googleapis.com",
    "generativelanguage.googleapis.com",
    "oauth2.googleapis.com",
];
const OPENCODE: &[&str] = &[
    "api.githubcopilot.com",
    "models.dev",
    "opencode.ai",
    "openrouter.ai",
];

/// In a CLI's own folder, these would run or instruct the user's later sessions. A folder's name ends in a slash.
const CLAUDES: &str = "settings.json settings.local.json CLAUDE.md agents/ commands/ hooks/ output-styles/ plugins/ rules/ skills/";
const CODEXS: &str =
    "config.toml hooks.json AGENTS.md AGENTS.override.md .env plugins/ prompts/ rules/ skills/";
const GEMINIS: &str =
    "settings.json trustedFolders.json GEMINI.md .env commands/ extensions/ flightdeck/ policies/";
/// These hold the transcripts, memories and shell scripts of all of Claude Code's sessions.
const CLAUDES_SHARED: &str = "file-history paste-cache projects session-env shell-snapshots";
/// Claude Code shortens a longer name of a project's folder, in a way of its own.
const LONGEST_PROJECT: usize = 200;
/// It must be able to write beside these, so the folder itself is not shown.
const OPENCODES: &str =
    "opencode.json opencode.jsonc AGENTS.md agents/ commands/ node_modules/ plugins/ skills/";

/// The sandbox for an agent, and the names of the variables that hold its own keys.
#[boxed]
pub async fn footprint(
    host: &dyn Host,
    driver: &DriverChoice,
    start: &Start,
) -> Result<(Sandbox, Vec<String>), HostError> {
    let folder = |variable, usual| folder_of(&start.environment, variable, usual);
    let within = |state: &PathBuf, names: &str| {
        Vec::from_iter(names.split(' ').map(|name| state.join(name)))
    };
    let mut private = Vec::new();
    let (state, mut settings, hosts, prefixes): (_, _, _, &[&str]) = match driver {
        DriverChoice::ClaudeCode { .. } => {
            let state = folder("CLAUDE_CONFIG_DIR", ".claude");
            let settings = [
                within(&state, CLAUDES),
                vec![folder("CLAUDE_CONFIG_DIR", "").join(".claude.json")],
            ]
            .concat();
            let project = start
                .folder
                .to_string_lossy()
                .replace(|it: char| !it.is_ascii_alphanumeric(), "-");
            let own = Some(state.join("projects").join(&project))
                .filter(|_| project.len() <= LONGEST_PROJECT);
            private = within(&state, CLAUDES_SHARED);
            private.retain(|it| own.is_some() || !it.ends_with("projects"));
            (
                [state].into_iter().chain(own).collect(),
                settings,
                ANTHROPIC.to_vec(),
                &["ANTHROPIC_", "CLAUDE_"],
            )
        }
        DriverChoice::Codex { .. } => {
            let state = folder("CODEX_HOME", ".codex");
            private = within(&state, "memories shell_snapshots");
            (
                vec![state.clone()],
                within(&state, CODEXS),
                OPENAI.to_vec(),
                &["CODEX_", "OPENAI_"],
            )
        }
        DriverChoice::Acp {
            dialect: AcpDialect::Gemini,
            ..
        }
        | DriverChoice::Antigravity { .. } => {
            let state = folder("GEMINI_CLI_HOME", "").join(".gemini");
            (
                vec![state.clone()],
                within(&state, GEMINIS),
                GOOGLE.to_vec(),
                &["GEMINI_", "GOOGLE_"],
            )
        }
        DriverChoice::Acp {
            dialect: AcpDialect::OpenCode,
            ..
        } => {
            let homes = [
                ("XDG_DATA_HOME", ".local/share"),
                ("XDG_STATE_HOME", ".local/state"),
                ("XDG_CACHE_HOME", ".cache"),
            ];
            let state = homes
                .map(|(variable, usual)| folder(variable, usual).join("opencode"))
                .into();
            let settings = within(
                &folder("XDG_CONFIG_HOME", ".config").join("opencode"),
                OPENCODES,
            );
            let prefixes = &[
                "ANTHROPIC_",
                "GEMINI_",
                "GOOGLE_GENERATIVE_",
                "OPENAI_",
                "OPENCODE_",
                "OPENROUTER_",
            ];
            (
                state,
                settings,
                [ANTHROPIC, OPENAI, GOOGLE, OPENCODE].concat(),
                prefixes,
            )
        }
        _ => (Vec::new(), Vec::new(), Vec::new(), &[]),
    };

    if let Some(own) = state.first() {
        settings.extend(named_in(host, own, &settings).await);
    }

    // The first file of settings, and its variables, may name another endpoint and the variable with its key.
    let mut said = Vec::new();
    if let Some(file) = settings.first() {
        gather(&settings_in(host, file).await?, &mut said);
    }
    let is_own = |name: &str| prefixes.iter().any(|prefix| name.starts_with(prefix));
    for (_, value) in start.environment.iter().filter(|(name, _)| is_own(name)) {
        gather(
            &serde_json::from_str(value).unwrap_or_else(|_| value.into()),
            &mut said,
        );
    }
    let names = start.environment.iter().map(|(name, _)| name);
    let keys = names.filter(|name| {
        is_own(name)
            || said
                .iter()
                .any(|it| it == name || *it == format!("{{env:{name}}}"))
    });
    let keys = keys.map(Into::into).collect();

    let servers = start
        .mcp
        .iter()
        .filter_map(|server| match &server.transport {
            McpTransport::Http { url, .. } => Some(url),
            McpTransport::Stdio { .. } => None,
        });
    let named = said
        .iter()
        .chain(servers)
        .filter_map(|url| Sandbox::address_of(url));
    Ok((
        Sandbox {
            state,
            private,
            settings,
            hosts: hosts.into_iter().map(Into::into).chain(named).collect(),
        },
        keys,
    ))
}

/// What the settings name in a CLI's folder, as they do the script of a hook or of a status line.
async fn named_in(host: &dyn Host, folder: &Path, settings: &[PathBuf]) -> Vec<PathBuf> {
    let mut said = String::new();
    for file in settings.iter().filter(|it| it.parent() == Some(folder)) {
        if file
            .extension()
            .is_some_and(|it| it == "json" || it == "toml")
        {
            said +=
                &String::from_utf8_lossy(&host.read(file).await.ok().flatten().unwrap_or_default());
        }
    }
    let top = Path::new(folder.file_name().unwrap_or_default());
    let is_named = |entry: &PathBuf| said.contains(&*top.join(entry).to_string_lossy());
    host.list(folder)
        .await
        .unwrap_or_default()
        .into_iter()
        .filter(is_named)
        .map(|entry| folder.join(entry))
        .collect()
}

fn gather(value: &Value, texts: &mut Vec<String>) {
    match value {
        Value::String(text) => texts.push(text.clone()),
        Value::Object(fields) => fields
            .iter()
            .filter(|(name, _)| *name != "$schema")
            .for_each(|(_, it)| gather(it, texts)),
        _ => {}
    }
}
