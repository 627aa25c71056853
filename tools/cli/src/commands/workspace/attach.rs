//! `attach`: this terminal, joined to one of Flightdeck's.

use std::io::{Read, Write};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use cynic::QueryFragment;
use flightdeck_domain::{Code, Problem};
use rustix::termios::{self, OptionalActions, Termios};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use super::terminals::TerminalOutput;
use super::{Whereabouts, terminals};
use crate::arguments::Globals;
use crate::client::{BigInt, Client, Id, Mutation, mutations, query, subscription};
use crate::commands::host::bytes_of;
use crate::commands::printing::found;
use crate::failure::{Failure, Outcome, cannot};
use crate::reply::enums::TerminalState;
use crate::schema;
use crate::terminal::{self, TerminalSafe};

/// Ctrl-]
const DETACH: u8 = 0x1d;
const LOOK: Duration = Duration::from_millis(400);
/// Leaves the alternate screen, shows the cursor, and turns off the mouse, bracketed paste and any colour.
const RESET: &str =
    "\x1b[?1047l\x1b[?25h\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?2004l\x1b[0m\r\n";

#[derive(clap::Args)]
pub struct Attach {
    /// A terminal, such as S-7K2Q, or an attempt or a conversation in whose worktree to start one. Default: a new one here
    id: Option<String>,
    /// The machine of a new one
    #[arg(long, value_name = "NAME", conflicts_with = "id")]
    host: Option<String>,
    /// The program of a new one, and its arguments. Default: a shell
    #[arg(last = true)]
    command: Vec<String>,
}

#[derive(QueryFragment)]
#[cynic(graphql_type = "Terminal")]
struct Status {
    state: TerminalState,
    exit_code: Option<i32>,
    status_line: TerminalSafe,
}

query!(StatusQuery { id: Id } => terminal(id: $id): Option<Status>);
subscription! {
    OutputSubscription { id: Id, offset: Option<BigInt> } =>
    terminal_output(id: $id, offset: $offset): TerminalOutput
}
mutations! {
    #[derive(cynic::InputObject)]
    write_terminal(WriteTerminalInput { terminal_id: String, base64: String }),
    resize_terminal(ResizeTerminalInput { terminal_id: String, columns: u16, rows: u16 })
        -> "TerminalPayload" { position: String };
}

/// Every key goes to the other side, until this is dropped.
struct Raw(Termios);

impl Raw {
    fn enter() -> Option<Self> {
        let before = termios::tcgetattr(std::io::stdin()).ok()?;
        let mut raw = before.clone();
        raw.make_raw();
        termios::tcsetattr(std::io::stdin(), OptionalActions::Now, &raw)
            .ok()
            .map(|()| Self(before))
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        let _ = show(RESET.as_bytes());
        let _ = termios::tcsetattr(std::io::stdin(), OptionalActions::Now, &self.0);
    }
}

/// As it is: this is the one place where another program is meant to drive the terminal.
fn show(bytes: &[u8]) -> Outcome {
    let mut screen = std::io::stdout().lock();
    screen
        .write_all(bytes)
        .and_then(|()| screen.flush())
        .map_err(|_| Failure::PipeClosed)
}

impl Attach {
    pub async fn run(self, globals: &Globals) -> Outcome {
        if globals.json {
            return Err(
                Problem::invalid("`attach` has no JSON", "use `flightdeck terminal`.").into(),
            );
        }
        let client = globals.connect().await?;
        let is_terminal = |id: &&String| {
            ["s-", "trm_"]
                .iter()
                .any(|start| id.to_lowercase().starts_with(start))
        };
        let id = match self.id.as_ref().filter(is_terminal) {
            Some(id) => id.clone(),
            None => {
                let at = Whereabouts {
                    host: self.host,
                    folder: None,
                    beside: self.id,
                };
                terminals::open(globals, &client, at, &self.command)
                    .await?
                    .short_id
            }
        };
        terminal::note(format!(
            "{id}  {}. Ctrl-] detaches.",
            look_at(&client, &id).await?.status_line.on_one_line()
        ));
        let raw = Raw::enter();
        let ended = tokio::select! {
            ended = watch(&client, &id) => Some(ended?),
            detached = type_into(&client, &id) => detached.map(|()| None)?,
        };
        drop(raw);
        let Some(ended) = ended else {
            terminal::note(format!(
                "Detached, and it goes on. `flightdeck attach {id}` returns to it."
            ));
            return Ok(());
        };
        terminal::note(format!("{id}  {}", ended.status_line.on_one_line()));
        if ended.exit_code == Some(0) {
            Ok(())
        } else {
            Err(Failure::Reported)
        }
    }
}

async fn look_at(client: &Client, id: &str) -> Outcome<Status> {
    Ok(found(
        client.query(StatusQuery { id: id.into() }).await?,
        "terminal",
        id,
        "terminal list",
    )?)
}

/// Shows it until it has ended, and gives it then.
async fn watch(client: &Client, id: &str) -> Outcome<Status> {
    let start = OutputSubscription {
        id: id.into(),
        offset: None,
    };
    let mut output = client.subscribe(start, |last, from| {
        from.offset = Some(BigInt(last.next_offset.clone()))
    });
    let mut offset = None;
    loop {
        if let Ok(part) = tokio::time::timeout(LOOK, output.next()).await {
            let part = part?;
            show(&bytes_of(&part.base64)?)?;
            offset = Some(part.next_offset);
        } else if let terminal = look_at(client, id).await?
            && terminal.state == TerminalState::Ended
        {
            return show(&terminals::part(client, id, offset).await?.0).map(|()| terminal);
        }
    }
}

/// Returns when the user detaches. A token that only reads can still do that.
async fn type_into(client: &Client, id: &str) -> Outcome {
    let (typed, mut keys) = mpsc::channel(256);
    std::thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = std::io::stdin().read(&mut buffer)
            && typed.blocking_send(buffer[..length].to_vec()).is_ok()
        {}
    });
    let mut resized = signal(SignalKind::window_change()).map_err(cannot("listen for signals"))?;
    let send = async |mutation: Mutation<String>| match client.mutate(mutation).await {
        Err(refusal)
            if ![
                Code::Forbidden,
                Code::IllegalTransition,
                Code::HostUnreachable,
            ]
            .into_iter()
            .any(|code| refusal.is(code)) =>
        {
            Err(refusal)
        }
        _ => Ok(()),
    };
    let resize = async || match termios::tcgetwinsize(std::io::stdout()) {
        Ok(size) if size.ws_col > 0 && size.ws_row > 0 => {
            let input = ResizeTerminalInput {
                terminal_id: id.into(),
                columns: size.ws_col.min(1000),
                rows: size.ws_row.min(1000),
            };
            send(input.into()).await
        }
        _ => Ok(()),
    };
    resize().await?;
    loop {
        let mut parts = Vec::new();
        tokio::select! {
            _ = resized.recv() => resize().await?,
            1.. = keys.recv_many(&mut parts, 64) => {
                let bytes = parts.concat();
                let before = bytes.split(|byte| *byte == DETACH).next().unwrap_or_default();
                if !before.is_empty() {
                    let base64 = BASE64_STANDARD.encode(before);
                    send(WriteTerminalInput { terminal_id: id.into(), base64 }.into()).await?;
                }
                if before.len() < bytes.len() {
                    return Ok(());
                }
            }
        }
    }
}
