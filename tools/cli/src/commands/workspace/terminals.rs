//! `terminal`: programs in pseudo-terminals that outlive the server.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Whereabouts;
use crate::arguments::{Globals, text_or_stdin};
use crate::client::Client;
use crate::commands::host::bytes_of;
use crate::commands::printing::{found, here, report, report_list};
use crate::failure::Outcome;
use crate::terminal::{self, TerminalSafe, paint};

const FIELDS: &str = "id shortId host { name } folder program state exitCode statusLine createdAt";

#[derive(clap::Subcommand)]
pub enum Terminal {
    /// List the terminals
    List,
    /// Start one, and return at once. `flightdeck attach` shows it
    Open {
        #[command(flatten)]
        at: Whereabouts,
        /// Its program and that one's arguments. Default: a shell
        #[arg(last = true)]
        command: Vec<String>,
    },
    /// Type a line into one, and press Enter
    Write {
        #[command(flatten)]
        target: One,
        /// `-` reads it from stdin
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// Leave out the Enter
        #[arg(long, short = 'n')]
        no_enter: bool,
    },
    /// Type a message of an inbox into one, as one line and with no Enter
    Send {
        #[command(flatten)]
        target: One,
        /// Such as M-7K2Q
        message: String,
    },
    /// Set its size
    Resize {
        #[command(flatten)]
        target: One,
        /// 1 to 1,000
        columns: u32,
        /// 1 to 1,000
        rows: u32,
    },
    /// Print all that one has shown, without its escape sequences
    Transcript {
        #[command(flatten)]
        target: One,
        /// With them, as it was
        #[arg(long)]
        raw: bool,
    },
    /// End one, with all that it started. Its transcript stays
    Kill(One),
    /// End one, and drop its transcript
    Remove(One),
}

#[derive(clap::Args)]
pub struct One {
    /// A terminal's id, such as S-7K2Q
    terminal: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Shown {
    short_id: String,
    status_line: TerminalSafe,
}

pub(super) fn line(it: &Shown) -> String {
    format!("{}  {}", paint::strong(&it.short_id), it.status_line.on_one_line())
}

pub(super) async fn open(globals: &Globals, client: &Client, at: Whereabouts, command: &[String]) -> Outcome<Value> {
    let folder = if at.host.is_none() && at.beside.is_none() { at.folder.or(Some(here(globals)?)) } else { at.folder };
    let input = json!({
        "host": at.host, "folder": folder, "beside": at.beside, "program": command.first(), "args": command.get(1..),
        "environment": client.environment(),
    });
    Ok(client.mutate_for("openTerminal", input, &format!("terminal {{ {FIELDS} }}")).await?)
}

/// Up to 1 MiB from `offset` on, and where the next part starts.
pub(super) async fn part(client: &Client, id: &str, offset: Value) -> Outcome<(Vec<u8>, Value)> {
    let query =
        "query($id: ID!, $offset: BigInt) { terminal(id: $id) { transcript(offset: $offset) { base64 nextOffset } } }";
    let mut terminal =
        found(client.query(query, json!({ "id": id, "offset": offset })).await?, "terminal", id, "terminal list")?;
    Ok((bytes_of(&terminal["transcript"])?, terminal["transcript"]["nextOffset"].take()))
}

async fn transcript(globals: &Globals, client: &Client, id: &str, is_raw: bool) -> Outcome {
    let (mut whole, mut offset) = (Vec::new(), Value::Null);
    while let (bytes, next) = part(client, id, offset).await?
        && !bytes.is_empty()
    {
        whole.extend(bytes);
        offset = next;
    }
    if is_raw && !globals.json {
        return terminal::print_exactly(&whole);
    }
    let text = String::from_utf8_lossy(&whole);
    let text = if is_raw { text.into() } else { flightdeck_adapters::host::without_colour(&text).replace('\r', "") };
    globals.report(&json!({ "text": text }), || TerminalSafe::from(&*text).to_string())
}

impl Terminal {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let (mutation, target, mut input) = match self {
            Self::List => {
                let all = client.query(&format!("{{ terminals {{ {FIELDS} }} }}"), json!({})).await?;
                let each = |all: &[Shown]| Vec::from_iter(all.iter().map(line)).join("\n");
                return report_list(globals, all, each, "No terminals. `flightdeck attach` starts one.");
            }
            Self::Open { at, command } => return report(globals, &open(globals, &client, at, &command).await?, line),
            Self::Transcript { target, raw } => return transcript(globals, &client, &target.terminal, raw).await,
            Self::Write { target, text, no_enter } => {
                ("writeTerminal", target, json!({ "text": text_or_stdin(text)? + if no_enter { "" } else { "\r" } }))
            }
            Self::Send { target, message } => ("writeTerminal", target, json!({ "messageId": message })),
            Self::Resize { target, columns, rows } => {
                ("resizeTerminal", target, json!({ "columns": columns, "rows": rows }))
            }
            Self::Kill(target) => ("killTerminal", target, json!({})),
            Self::Remove(target) => ("killTerminal", target, json!({ "remove": true })),
        };
        input["terminalId"] = json!(target.terminal);
        let changed: Value = client.mutate_for(mutation, input, &format!("terminal {{ {FIELDS} }}")).await?;
        globals.report(&changed, String::new)
    }
}
