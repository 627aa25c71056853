//! How each tool is described to a model, and how its arguments are read.

use flightdeck_domain::conversation::Tool;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Told, ToolError};
use crate::model::ToolSpec;

pub const ALL: [Tool; 8] = {
    use Tool::*;
    [
        ReadFile,
        ListDirectory,
        Grep,
        WriteFile,
        EditFile,
        Bash,
        WebFetch,
        SpawnSubagent,
    ]
};

/// A call whose arguments fit its tool.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    ReadFile {
        path: String,
        offset: Option<usize>,
        limit: Option<usize>,
    },
    ListDirectory {
        path: Option<String>,
    },
    Grep {
        pattern: String,
        path: Option<String>,
        include: Option<String>,
    },
    WriteFile {
        path: String,
        content: String,
    },
    EditFile {
        path: String,
        old_string: String,
        new_string: String,
        replace_all: Option<bool>,
    },
    Bash {
        command: String,
        timeout: Option<u64>,
    },
    WebFetch {
        url: String,
    },
    SpawnSubagent {
        task: String,
    },
}

impl Action {
    pub fn read(tool: Tool, input: Map<String, Value>) -> Told<Self> {
        serde_json::from_value(json!({ tool.to_string(): input }))
            .map_err(|error| ToolError(format!("The arguments do not fit {tool}: {error}.")))
    }

    /// What a person needs to know of the call: its command, or its path.
    pub fn summary(&self) -> &str {
        match self {
            Self::ReadFile { path, .. }
            | Self::WriteFile { path, .. }
            | Self::EditFile { path, .. } => path,
            Self::ListDirectory { path } => path.as_deref().unwrap_or("."),
            Self::Grep { pattern, .. } => pattern,
            Self::Bash { command, .. } => command,
            Self::WebFetch { url } => url,
            Self::SpawnSubagent { task } => task,
        }
    }
}

/// A name, which ends in `?` if it may be left out, then a JSON type and a description.
type Parameter = (&'static str, &'static str, &'static str);

const PATH: Parameter = (
    "path",
    "string",
    "Relative to the working folder, and inside it.",
);

pub fn spec(tool: Tool) -> ToolSpec {
    let (description, parameters): (&str, &[Parameter]) = match tool {
        Tool::ReadFile => (
            "Read a text file. A long one comes in parts.",
            &[
                PATH,
                ("offset?", "integer", "The first line, from 1."),
                ("limit?", "integer", "How many lines."),
            ],
        ),
        Tool::ListDirectory => (
            "List a folder. Folders end in `/`, and symlinks in `@`.",
            &[PATH],
        ),
        Tool::Grep => (
            "Search the files that git does not ignore. Gives path:line:text for each match.",
            &[
                ("pattern", "string", "A POSIX extended regular expression."),
                (
                    "path?",
                    "string",
                    "A file or folder to search. The default is the working folder.",
                ),
                (
                    "include?",
                    "string",
                    "A glob for file names, such as `*.rs`.",
                ),
            ],
        ),
        Tool::WriteFile => (
            "Create a file, with its folders, or replace all of one.",
            &[PATH, ("content", "string", "The whole of the file.")],
        ),
        Tool::EditFile => (
            "Replace exact text in a file. Read the file first.",
            &[
                PATH,
                (
                    "old_string",
                    "string",
                    "The text to replace, with enough around it to occur only once.",
                ),
                ("new_string", "string", "What to put in its place."),
                ("replace_all?", "boolean", "Replace every occurrence."),
            ],
        ),
        Tool::Bash => (
            "Run a command in a new shell in the working folder, with no input. Whatever it starts ends with it.",
            &[
                ("command", "string", "The command."),
                (
                    "timeout?",
                    "integer",
                    "In seconds: 120 by default, 3600 at most.",
                ),
            ],
        ),
        Tool::WebFetch => (
            "Fetch a public web page as text.",
            &[("url", "string", "An http or https URL.")],
        ),
        Tool::SpawnSubagent => (
            "Have another agent read and search the working folder, and report back. It can change nothing.",
            &[(
                "task",
                "string",
                "What to find out. The agent sees nothing of this conversation.",
            )],
        ),
    };
    let describe = |(name, kind, about): &Parameter| {
        (
            name.trim_end_matches('?').to_owned(),
            json!({"type": kind, "description": about}),
        )
    };
    let properties: Map<_, _> = parameters.iter().map(describe).collect();
    let required: Vec<_> = parameters
        .iter()
        .map(|(name, ..)| name)
        .filter(|name| !name.ends_with('?'))
        .collect();
    let schema = json!({"type": "object", "properties": properties, "required": required});
    ToolSpec {
        name: tool.to_string(),
        description: description.into(),
        schema,
    }
}
