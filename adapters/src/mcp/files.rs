//! Finds the definitions in the files that Claude Code keeps them in. None of these files is ever written.

use std::path::{Path, PathBuf};

use flightdeck_domain::boxed;
use flightdeck_domain::mcp::McpScope;
use serde_json::Value;

use super::{Definition, plain_name};
use crate::host::Host;

pub const PROJECT_FILE: &str = ".mcp.json";
/// `~/.claude.json` also holds a history, and can grow large.
const LARGEST_FILE: u64 = 64 << 20;
const MOST_IN_A_LIST: usize = 100;

/// The MCP servers that were found, and what could not be read.
#[derive(Default)]
pub struct Definitions {
    /// From the lowest precedence to the highest.
    pub found: Vec<Definition>,
    /// What could not be read. They quote no value.
    pub warnings: Vec<String>,
}

impl Definitions {
    /// `root` is the user's own checkout. An attempt's copy would let its agent choose what runs.
    #[boxed]
    pub async fn read(host: &dyn Host, home: Option<&Path>, root: &Path) -> Self {
        let mut all = Self::default();
        if let Some(home) = home.filter(|home| home.is_absolute()) {
            for file in [
                home.join(".claude/settings.json"),
                home.join(".claude.json"),
            ] {
                if let Some(settings) = all.load(host, &file).await {
                    all.add_users(&settings, &file, root);
                }
            }
        }
        let file = root.join(PROJECT_FILE);
        if let Some(settings) = all.load(host, &file).await {
            all.add_projects(&settings, &file);
        }
        all
    }

    async fn load(&mut self, host: &dyn Host, file: &Path) -> Option<Value> {
        match host.read_all(&[file.to_owned()], LARGEST_FILE).await {
            Ok(mut read) => self.parse(&read.pop()??, file),
            Err(error) => {
                self.warnings
                    .push(format!("{error}. Its MCP servers are left out"));
                None
            }
        }
    }

    pub(super) fn parse(&mut self, bytes: &[u8], file: &Path) -> Option<Value> {
        let text = flightdeck_domain::saved::decode(bytes);
        if text.as_ref().is_ok_and(|text| text.trim().is_empty()) {
            return None;
        }
        let fault = match text.map(|text| serde_json::from_str::<Value>(&text)) {
            Ok(Ok(settings)) if settings.is_object() => return Some(settings),
            Ok(Ok(_)) => "does not hold a JSON object".to_owned(),
            // An error of syntax names its line and column, and quotes nothing.
            Ok(Err(error)) => format!("is not valid JSON: {error}"),
            Err(fault) => format!("cannot be read at {fault}"),
        };
        self.warnings.push(format!(
            "{} {fault}. Its MCP servers are left out until that is corrected",
            file.display()
        ));
        None
    }

    pub(super) fn add_users(&mut self, settings: &Value, file: &Path, root: &Path) {
        let here = &settings["projects"][&*root.to_string_lossy()];
        self.add(&settings["mcpServers"], McpScope::Global, file);
        self.add(&here["mcpServers"], McpScope::Local, file);
        for name in here["disabledMcpServers"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
        {
            let named = self
                .found
                .iter_mut()
                .filter(|definition| definition.name() == plain_name(name));
            named.for_each(|definition| definition.entry.disabled = true);
        }
    }

    pub(super) fn add_projects(&mut self, settings: &Value, file: &Path) {
        if settings.get("mcpServers").is_none()
            && settings.as_object().is_some_and(|keys| !keys.is_empty())
        {
            self.warnings.push(format!(
                "{} has no `mcpServers` object. Put its servers in one",
                file.display()
            ));
        }
        self.add(&settings["mcpServers"], McpScope::Project, file);
    }

    fn add(&mut self, servers: &Value, scope: McpScope, file: &Path) {
        let shown = file.display();
        let Some(servers) = servers
            .as_object()
            .filter(|servers| servers.len() <= MOST_IN_A_LIST)
        else {
            if !servers.is_null() {
                let shape = format!("an object with at most {MOST_IN_A_LIST} servers by name");
                self.warnings.push(format!(
                    "`mcpServers` in {shown} is left out: it must be {shape}"
                ));
            }
            return;
        };
        let first = self.found.len();
        for (name, written) in servers {
            let plain = plain_name(name);
            let read = match self.found[first..]
                .iter()
                .any(|other| other.name() == plain)
            {
                true => Err("another server's name differs from it only in punctuation".into()),
                false => Definition::read(name, written, scope, PathBuf::from(file)),
            };
            match read {
                Ok(definition) => self.found.push(definition),
                Err(why) => self.warnings.push(format!(
                    "the MCP server `{plain}` in {shown} is left out: {why}"
                )),
            }
        }
    }
}
