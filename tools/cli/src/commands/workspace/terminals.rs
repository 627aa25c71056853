//! `terminal`: programs in pseudo-terminals that outlive the server.

use cynic::QueryFragment;
use serde::Serialize;
use serde_json::json;

use super::Whereabouts;
use crate::arguments::{Globals, text_or_stdin};
use crate::client::{BigInt, Client, Id, Mutation, Timestamp, VariableInput, mutations, query};
use crate::commands::host::bytes_of;
use crate::commands::printing::{found, here, report, report_list};
use crate::failure::Outcome;
use crate::reply::HostName;
use crate::reply::enums::TerminalState;
use crate::schema;
use crate::terminal::{self, TerminalSafe, paint};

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

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "Terminal")]
#[serde(rename_all = "camelCase")]
pub(super) struct Shown {
    id: String,
    pub short_id: String,
    host: HostName,
    folder: TerminalSafe,
    program: TerminalSafe,
    state: TerminalState,
    exit_code: Option<i32>,
    status_line: TerminalSafe,
    created_at: Timestamp,
}

#[derive(QueryFragment)]
pub(super) struct TerminalOutput {
    pub base64: String,
    pub next_offset: String,
}

query!(TerminalsQuery {} => terminals: Vec<Shown>);
query! {
    TranscriptQuery { id: Id, offset: Option<BigInt> } =>
    terminal(id: $id) on "Terminal" { transcript(offset: $offset): Option<TerminalOutput> }
}
mutations! {
    #[derive(cynic::InputObject)]
    open_terminal(OpenTerminalInput {
        host: Option<String>, folder: Option<String>, beside: Option<String>, program: Option<String>,
        args: Option<Vec<String>>, environment: Option<Vec<VariableInput>>,
    }),
    write_terminal(WriteTerminalInput { terminal_id: String, text: Option<String>, message_id: Option<String> }),
    resize_terminal(ResizeTerminalInput { terminal_id: String, columns: u32, rows: u32 }),
    kill_terminal(KillTerminalInput { terminal_id: String, remove: Option<bool> })
        -> "TerminalPayload" { terminal: Shown };
}

pub(super) fn line(short_id: &str, status_line: &TerminalSafe) -> String {
    format!("{}  {}", paint::strong(short_id), status_line.on_one_line())
}

pub(super) async fn open(
    globals: &Globals,
    client: &Client,
    at: Whereabouts,
    command: &[String],
) -> Outcome<Shown> {
    let folder = if at.host.is_none() && at.beside.is_none() {
        at.folder.or(Some(here(globals)?))
    } else {
        at.folder
    };
    let input = OpenTerminalInput {
        host: at.host,
        folder,
        beside: at.beside,
        program: command.first().cloned(),
        args: command.get(1..).map(Vec::from),
        environment: client.environment(),
    };
    Ok(client.mutate(input).await?)
}

/// Up to 1 MiB from `offset` on, and where the next part starts.
pub(super) async fn part(
    client: &Client,
    id: &str,
    offset: Option<String>,
) -> Outcome<(Vec<u8>, String)> {
    let query = TranscriptQuery {
        id: id.into(),
        offset: offset.map(BigInt),
    };
    let part = found(client.query(query).await?, "terminal", id, "terminal list")?;
    Ok((bytes_of(&part.base64)?, part.next_offset))
}

async fn transcript(globals: &Globals, client: &Client, id: &str, is_raw: bool) -> Outcome {
    let mut whole = Vec::new();
    let mut offset = None;
    while let (bytes, next) = part(client, id, offset).await?
        && !bytes.is_empty()
    {
        whole.extend(bytes);
        offset = Some(next);
    }
    if is_raw && !globals.json {
        return terminal::print_exactly(&whole);
    }
    let text = String::from_utf8_lossy(&whole);
    let text = if is_raw {
        text.into()
    } else {
        flightdeck_adapters::host::without_colour(&text).replace('\r', "")
    };
    globals.report(&json!({ "text": text }), || {
        TerminalSafe::from(&*text).to_string()
    })
}

impl Terminal {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let shown = |it: &Shown| line(&it.short_id, &it.status_line);
        let mutation: Mutation<_> = match self {
            Self::List => {
                let all = client.query(TerminalsQuery {}).await?;
                let each = |all: &[Shown]| Vec::from_iter(all.iter().map(shown)).join("\n");
                return report_list(
                    globals,
                    all,
                    each,
                    "No terminals. `flightdeck attach` starts one.",
                );
            }
            Self::Open { at, command } => {
                return report(globals, &open(globals, &client, at, &command).await?, shown);
            }
            Self::Transcript { target, raw } => {
                return transcript(globals, &client, &target.terminal, raw).await;
            }
            Self::Write {
                target,
                text,
                no_enter,
            } => {
                let text = text_or_stdin(text)? + if no_enter { "" } else { "\r" };
                WriteTerminalInput {
                    terminal_id: target.terminal,
                    text: Some(text),
                    message_id: None,
                }
                .into()
            }
            Self::Send { target, message } => WriteTerminalInput {
                terminal_id: target.terminal,
                text: None,
                message_id: Some(message),
            }
            .into(),
            Self::Resize {
                target,
                columns,
                rows,
            } => ResizeTerminalInput {
                terminal_id: target.terminal,
                columns,
                rows,
            }
            .into(),
            Self::Kill(target) => KillTerminalInput {
                terminal_id: target.terminal,
                remove: None,
            }
            .into(),
            Self::Remove(target) => KillTerminalInput {
                terminal_id: target.terminal,
                remove: Some(true),
            }
            .into(),
        };
        globals.report(&client.mutate(mutation).await?, String::new)
    }
}
