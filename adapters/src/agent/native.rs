//! Finds the sessions that an agent's own CLI has kept for a folder, by reading its files. No agent is run.

use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use flightdeck_domain::agent::DriverChoice;
use flightdeck_domain::{boxed, headline};
use serde_json::Value;

use super::fields::{content, items, text};
use crate::host::{Environment, Host, HostError};

/// The first message comes after the agent's instructions, and within this many bytes.
const OPENING: u64 = 256 * 1024;
/// Codex files sessions by date alone, so each must be opened to learn its folder.
const MOST_FILES: usize = 2000;
const FILES_AT_ONCE: usize = 32;
/// Claude Code cuts the name of a project's folder here, and adds a hash.
const LONGEST_NAME: usize = 200;

/// A session that was begun in an agent's own CLI.
#[derive(Debug, PartialEq, Eq)]
pub struct NativeSession {
    pub id: String,
    /// The opening of its first message.
    pub title: String,
    pub started_at: DateTime<Utc>,
}

/// A CLI whose session files can be read.
#[derive(Clone, Copy)]
pub enum SessionStore {
    ClaudeCode,
    Codex,
}

impl SessionStore {
    /// `None` for an agent whose sessions we cannot read.
    pub fn of(driver: &DriverChoice) -> Option<Self> {
        match driver {
            DriverChoice::ClaudeCode { .. } => Some(Self::ClaudeCode),
            DriverChoice::Codex { .. } => Some(Self::Codex),
            _ => None,
        }
    }

    /// `environment` is the agent's. A file that is not what we expect is passed over.
    #[boxed]
    pub async fn sessions(
        self,
        host: &dyn Host,
        environment: &Environment,
        folder: &Path,
    ) -> Result<Vec<NativeSession>, HostError> {
        let Some(folder) = host.canonicalize(folder).await? else {
            return Ok(Vec::new());
        };
        let mut sessions = Vec::new();
        for files in self
            .files(host, environment, &folder.to_string_lossy())
            .await?
            .chunks(FILES_AT_ONCE)
        {
            for opening in host.read_all(files, OPENING).await?.into_iter().flatten() {
                let records = opening
                    .split(|byte| *byte == b'\n')
                    .filter_map(|line| serde_json::from_slice(line).ok());
                sessions.extend(match self {
                    Self::ClaudeCode => claude_session(records, &folder),
                    Self::Codex => codex_session(records, &folder),
                });
            }
        }
        Ok(sessions)
    }

    async fn files(
        self,
        host: &dyn Host,
        environment: &Environment,
        folder: &str,
    ) -> Result<Vec<PathBuf>, HostError> {
        // `depth` counts the folders between the store and a session's file.
        let (variable, usual, store, depth) = match self {
            Self::ClaudeCode => ("CLAUDE_CONFIG_DIR", ".claude", "projects", 1),
            Self::Codex => ("CODEX_HOME", ".codex", "sessions", 3),
        };
        let path = |name| {
            environment
                .get(name)
                .map(PathBuf::from)
                .filter(|path| path.is_absolute())
        };
        let home = path(variable).or_else(|| Some(path("HOME")?.join(usual)));
        let project = project_name(folder);
        let may_hold = |name: &str| match self {
            Self::ClaudeCode => name.get(..LONGEST_NAME).unwrap_or(name) == project,
            Self::Codex => name.bytes().all(|byte| byte.is_ascii_digit()),
        };
        let mut folders = Vec::from_iter(home.map(|home| (home.join(store), depth)));
        let mut files = Vec::new();
        // Names are listed in order, so the stack gives the latest day first.
        while let Some((folder, depth)) = folders.pop().filter(|_| files.len() < MOST_FILES) {
            for name in host.list(&folder).await? {
                if depth > 0 && may_hold(&name.to_string_lossy()) {
                    folders.push((folder.join(name), depth - 1));
                } else if depth == 0
                    && name
                        .extension()
                        .is_some_and(|extension| extension == "jsonl")
                {
                    files.push(folder.join(name));
                }
            }
        }
        Ok(files)
    }
}

fn project_name(folder: &str) -> String {
    let plain = |unit: u16| {
        u8::try_from(unit)
            .ok()
            .filter(u8::is_ascii_alphanumeric)
            .map_or('-', char::from)
    };
    folder
        .encode_utf16()
        .take(LONGEST_NAME)
        .map(plain)
        .collect()
}

/// Folders such as `a-b` and `a/b` share a name, so the record's own folder decides.
fn claude_session(
    mut records: impl Iterator<Item = Value>,
    folder: &Path,
) -> Option<NativeSession> {
    let first = records.find(|record| record["type"] == "user" && record["isMeta"] != true)?;
    let is_wanted = Path::new(text(&first["cwd"])) == folder && first["isSidechain"] != true;
    session(
        &first["sessionId"],
        &content(&first["message"]["content"]),
        &first["timestamp"],
    )
    .filter(|_| is_wanted)
}

fn codex_session(mut records: impl Iterator<Item = Value>, folder: &Path) -> Option<NativeSession> {
    let head = records.next()?;
    let head = &head["payload"];
    if Path::new(text(&head["cwd"])) != folder || head["source"].get("subagent").is_some() {
        return None;
    }
    let message = records.find_map(|record| match &record["payload"] {
        // The form that older CLIs write.
        event if event["type"] == "user_message" => Some(text(&event["message"]).to_owned()),
        event if event["item"]["type"] == "UserMessage" => items(&event["item"]["content"])
            .find_map(|part| part["text"].as_str())
            .map(Into::into),
        _ => None,
    });
    session(
        &head["id"],
        &message.unwrap_or_default(),
        &head["timestamp"],
    )
}

fn session(id: &Value, message: &str, time: &Value) -> Option<NativeSession> {
    Some(NativeSession {
        id: id.as_str()?.into(),
        title: headline(message, 120),
        started_at: text(time).parse().ok()?,
    })
}

#[cfg(test)]
mod mangled {
    use flightdeck_mangling::{mangled_frames, seeded};
    use proptest::prelude::*;

    use super::*;

    const RECORDS: &str = r#"
        {"type": "user", "cwd": "/a", "sessionId": "s", "timestamp": "2026-01-01T00:00:00Z", "message": {"content": "Hi"}}
        {"payload": {"id": "s", "cwd": "/a", "timestamp": "2026-01-01T00:00:00Z", "source": "cli"}}
        {"payload": {"type": "user_message", "message": "Hi"}}
    "#;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_record_gives_a_session_of_another_folder(records in mangled_frames(RECORDS)) {
            let read = |folder: &str| {
                claude_session(records.iter().cloned(), folder.as_ref()).or(codex_session(records.iter().cloned(), folder.as_ref()))
            };
            let _ = read("/a");
            prop_assert!(read("/b").is_none());
        }
    }
}
