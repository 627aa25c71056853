//! What the user has set for a CLI that it would miss in a worktree, or that Flightdeck's own settings would override.
//!
//! A file that the repository tracks is not the user's word, and grants nothing here.

use std::path::{Path, PathBuf};

use flightdeck_domain::agent::{AcpDialect, DriverChoice};
use flightdeck_domain::rule::{Allowance, Part};
use flightdeck_domain::{Text, boxed, saved};
use serde_json::{Map, Value};

use super::Start;
use super::fields::{items, text};
use crate::git::Repo;
use crate::host::{Environment, Exec, Host, HostError};

const MANAGED_MCP: [&str; 2] = [
    "/etc/claude-code/managed-mcp.json",
    "/Library/Application Support/ClaudeCode/managed-mcp.json",
];

/// The user's own rules and settings for one CLI.
#[derive(Clone, Default)]
pub struct UsersSettings {
    /// Claude Code's `permissions` and `sandbox` for the project, or OpenCode's patterns for commands.
    pub(super) native: Map<String, Value>,
    /// Claude Code then refuses to be given MCP servers.
    pub has_managed_mcp: bool,
    /// By itself, Codex would run commands in its sandbox unasked in this project.
    pub(super) relies_on_sandbox: bool,
    /// Gemini's and OpenCode's. A CLI asks about a whole line, of which they may cover only some parts.
    allowed: Vec<Allowance>,
    /// Codex's, which only it can read.
    rule_files: Vec<PathBuf>,
}

/// As JSON, also if it is TOML. One that is missing or broken is null: the CLI itself tells of that.
pub(super) async fn settings_in(host: &dyn Host, path: &Path) -> Result<Value, HostError> {
    let text = host
        .read(path)
        .await
        .ok()
        .flatten()
        .and_then(|bytes| saved::decode(&bytes).ok())
        .unwrap_or_default();
    Ok(match path.extension().is_some_and(|it| it == "toml") {
        true => toml::from_str(&text).unwrap_or_default(),
        false => serde_json_lenient::from_str(&text).unwrap_or_default(),
    })
}

/// The folder that `variable` names, or else `usual` in the home folder.
pub(super) fn folder_of(environment: &Environment, variable: &str, usual: &str) -> PathBuf {
    environment.get(variable).map_or_else(
        || Path::new(environment.get("HOME").unwrap_or("/")).join(usual),
        Into::into,
    )
}

impl UsersSettings {
    /// `host` and `environment` are the agent's. The `checkout` may be on another host.
    #[boxed]
    pub async fn read(
        host: &dyn Host,
        driver: &DriverChoice,
        environment: &Environment,
        checkout: &Repo,
    ) -> Result<Self, HostError> {
        let mut found = Self::default();
        match driver {
            DriverChoice::ClaudeCode { .. } => {
                found.has_managed_mcp = host
                    .stat_all(&MANAGED_MCP.map(PathBuf::from))
                    .await?
                    .iter()
                    .any(Option::is_some);
                for file in checkout
                    .untracked(&[".claude/settings.json", ".claude/settings.local.json"])
                    .await
                {
                    let mut settings = settings_in(checkout.host(), &file).await?;
                    settings.as_object_mut().iter_mut().for_each(|it| {
                        it.retain(|key, _| ["permissions", "sandbox"].contains(&&**key))
                    });
                    found.add(settings);
                }
            }
            DriverChoice::Codex { .. } => {
                let home = folder_of(environment, "CODEX_HOME", ".codex");
                let config = settings_in(host, &home.join("config.toml")).await?;
                let is_trusted = config["projects"][&*checkout.source().to_string_lossy()]["trust_level"]
                    == "trusted";
                found.relies_on_sandbox = config["sandbox_mode"] != "read-only"
                    && config["approval_policy"]
                        .as_str()
                        .map_or(is_trusted, |policy| policy != "untrusted");
                let names = host.list(&home.join("rules")).await.unwrap_or_default();
                found.rule_files = names
                    .iter()
                    .map(|name| home.join("rules").join(name))
                    .collect();
                found
                    .rule_files
                    .extend(checkout.untracked(&[".codex/rules"]).await);
                found
                    .rule_files
                    .retain(|file| file.extension().is_some_and(|it| it == "rules"));
            }
            DriverChoice::Acp {
                dialect: AcpDialect::OpenCode,
                ..
            } => {
                let names = ["opencode.json", "opencode.jsonc"];
                let folder = folder_of(environment, "XDG_CONFIG_HOME", ".config");
                let global = names.map(|name| (host, folder.join("opencode").join(name)));
                let local = checkout
                    .untracked(&names)
                    .await
                    .into_iter()
                    .map(|file| (checkout.host(), file));
                for (host, file) in Vec::from_iter(global.into_iter().chain(local)) {
                    found.add(settings_in(host, &file).await?["permission"]["bash"].clone());
                }
                // The last pattern that matches wins, so only those after the last that holds back are certain.
                let certain = found
                    .native
                    .iter()
                    .rev()
                    .take_while(|(_, verdict)| *verdict == "allow");
                found.allowed = certain
                    .filter_map(|(pattern, _)| opencodes_rule(pattern))
                    .collect();
            }
            DriverChoice::Acp {
                dialect: AcpDialect::Gemini,
                ..
            } => {
                let global = (
                    host,
                    folder_of(environment, "GEMINI_CLI_HOME", "").join(".gemini/settings.json"),
                );
                let local = checkout
                    .untracked(&[".gemini/settings.json"])
                    .await
                    .into_iter()
                    .map(|file| (checkout.host(), file));
                for (host, file) in Vec::from_iter([global].into_iter().chain(local)) {
                    found.allowed.extend(
                        items(&settings_in(host, &file).await?["tools"]["allowed"])
                            .filter_map(geminis_rule),
                    );
                }
            }
            _ => {}
        }
        Ok(found)
    }

    fn add(&mut self, settings: Value) {
        let mut all = Value::Object(std::mem::take(&mut self.native));
        super::fields::merge(
            &mut all,
            Some(settings)
                .filter(Value::is_object)
                .unwrap_or_else(|| Map::new().into()),
        );
        self.native = all.as_object().cloned().unwrap_or_default();
    }
}

fn geminis_rule(entry: &Value) -> Option<Allowance> {
    rule_of(
        text(entry)
            .strip_prefix("run_shell_command(")?
            .strip_suffix(')')?,
        false,
    )
}

fn opencodes_rule(pattern: &str) -> Option<Allowance> {
    rule_of(pattern.trim_end_matches('*'), !pattern.ends_with('*'))
}

fn rule_of(line: &str, is_exact: bool) -> Option<Allowance> {
    let words = Vec::from_iter(shlex::split(line)?.into_iter().map(Text::short));
    (!words.is_empty()).then_some(Allowance::Command { words, is_exact })
}

impl Start {
    /// Whether one of the user's rules for this CLI allows `part`, though the CLI has asked.
    #[boxed]
    pub async fn is_allowed_by_user(&self, host: &dyn Host, part: &Part) -> bool {
        self.users.allowed.iter().any(|rule| rule.covers(part))
            || self.codexs_decision(host, part).await == "allow"
    }

    /// Whether one of them holds a part of `line` back, so that a person must see it although it only looks.
    #[boxed]
    pub async fn is_held_by_user(&self, host: &dyn Host, line: &str) -> bool {
        for part in crate::shell::parts(line).unwrap_or_default() {
            if matches!(
                self.codexs_decision(host, &part).await.as_str(),
                Some("prompt" | "forbidden")
            ) {
                return true;
            }
        }
        false
    }

    /// Null where no rule of Codex's applies.
    async fn codexs_decision(&self, host: &dyn Host, part: &Part) -> Value {
        let rule_files = &self.users.rule_files;
        if rule_files.is_empty() {
            return Value::Null;
        }
        let mut check = Exec::new(&self.program, "/", self.environment.clone());
        check.args.extend(["execpolicy", "check"].map(Into::into));
        check.args.extend(
            rule_files
                .iter()
                .flat_map(|file| ["--rules".into(), file.into()]),
        );
        check.args.extend(
            ["--"]
                .into_iter()
                .chain(part.words.iter().map(Text::inline))
                .map(Into::into),
        );
        let said = host
            .exec(check)
            .await
            .map(|output| output.stdout)
            .unwrap_or_default();
        serde_json::from_slice::<Value>(&said).unwrap_or_default()["decision"].clone()
    }
}
