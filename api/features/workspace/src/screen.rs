//! What is typed into a terminal, and what it shows. Neither goes through the log.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flightdeck_adapters::runner::{Pace, Spool};
use flightdeck_adapters::terminal::Frame;
use flightdeck_core::Core;
use flightdeck_core::text::whole_text;
use flightdeck_domain::token::Scope;
use flightdeck_domain::workspace::{Terminal, as_typed};
use flightdeck_domain::{Code, Problem, Text, boxed};
use flightdeck_kernel::mutex::lock;
use flightdeck_kernel::reconcile::is_transient;
use flightdeck_kernel::{Actor, Caller, Result};
use flightdeck_projections::Shared;
use futures::{Stream, stream};
use tokio::sync::Notify;

use crate::Context;
use crate::attending::run_of;
use crate::terminals::terminal_row;

const SCROLLBACK: u64 = 256 * 1024;
const PART: usize = 64 * 1024;
/// More than the longest secret.
const CONTEXT: usize = 8 * 1024;
const STARTING: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(crate) struct TerminalInputs(Mutex<HashMap<String, Arc<Keyboard>>>);

#[derive(Default)]
struct Keyboard {
    /// The number of the last input, and its idempotency key.
    last: tokio::sync::Mutex<(u64, Option<String>)>,
    /// An echo is due, so its viewers look at once.
    typed: Notify,
}

impl TerminalInputs {
    fn of(&self, terminal: &Shared<Terminal>) -> Arc<Keyboard> {
        let mut all = lock(&self.0);
        if terminal.has_ended {
            all.remove(&terminal.id).unwrap_or_default()
        } else {
            all.entry(terminal.id.clone()).or_default().clone()
        }
    }
}

/// What is sent to a terminal.
pub enum Input {
    Keys(Vec<u8>),
    Size(u32, u32),
    /// The body of a message of an inbox.
    Message(Text),
}

/// A stretch of a terminal's output, and where the next begins.
pub struct Shown {
    pub bytes: Vec<u8>,
    /// Where the next part starts.
    pub next_offset: u64,
}

/// An input with the same `key` as the one before it is a repeat, and is dropped.
#[boxed]
pub async fn type_into(
    context: &Context,
    caller: &Caller,
    typed: &str,
    input: Input,
    key: Option<String>,
) -> Result<Shared<Terminal>> {
    caller.actor.grant.require(Scope::Operate)?;
    let frame = match input {
        Input::Keys(bytes) if bytes.len() <= 1 << 20 => Frame::Keys(bytes),
        Input::Keys(_) => {
            return Err(Problem::invalid(
                "one write takes up to 1 MiB",
                "send it in parts.",
            ));
        }
        Input::Size(columns @ 1..=1000, rows @ 1..=1000) => {
            Frame::Size(columns as u16, rows as u16)
        }
        Input::Size(..) => {
            return Err(Problem::invalid(
                "a terminal has 1 to 1,000 columns and rows",
                "give a size within that.",
            ));
        }
        Input::Message(body) => {
            Frame::Keys(as_typed(&whole_text(&context.core.texts, &body).await?).into())
        }
    };
    let started = async {
        loop {
            let mut watch = context.core.log.watch();
            let row = terminal_row(&context.core.log, typed).await?;
            if row.has_started || row.has_ended {
                return Result::Ok(row);
            }
            watch.until_change_in(&[&row.id]).await;
        }
    };
    let late = |_| {
        Problem::new(
            Code::HostUnreachable,
            "the terminal has not started",
            "see `flightdeck host list`.",
        )
    };
    let row = tokio::time::timeout(STARTING, started)
        .await
        .map_err(late)??;
    if row.has_ended {
        return Err(Problem::new(
            Code::IllegalTransition,
            format!("{} has ended", row.terms.short_id),
            "open another terminal.",
        ));
    }
    let keyboard = context.terminal_inputs.of(&row);
    let mut last = keyboard.last.lock().await;
    if key.is_none() || key != last.1 {
        let machine = context.core.hosts.get(&row.terms.carrier);
        *last = (
            machine
                .runs()
                .append(&run_of(&row), last.0 + 1, frame.encode().as_bytes())
                .await?,
            key,
        );
    }
    keyboard.typed.notify_waiters();
    Ok(row)
}

/// Whoever cannot type into it is shown whole lines only, with their secrets filled in.
#[boxed]
pub async fn terminal_part(
    core: &Core,
    actor: &Actor,
    terminal: &Shared<Terminal>,
    offset: u64,
    limit: usize,
) -> Result<Shown> {
    let machine = core.hosts.get(&terminal.terms.carrier);
    let run = run_of(terminal);
    let mut bytes = Vec::new();
    if terminal.removed {
        return Ok(Shown {
            next_offset: offset,
            bytes,
        });
    }
    if actor.grant.require(Scope::Operate).is_ok() {
        bytes = machine
            .runs()
            .read(&run, Spool::Stdout, offset, limit)
            .await?;
    } else {
        // The reader chooses the offset, which may lie inside a secret.
        let before = offset.min(CONTEXT as u64) as usize;
        bytes = machine
            .runs()
            .read(
                &run,
                Spool::Stdout,
                offset - before as u64,
                before + limit + CONTEXT,
            )
            .await?;
        core.log.known.now().fill(&mut bytes);
        let whole_lines = bytes
            .iter()
            .rposition(|byte| *byte == b'\n')
            .map_or(0, |at| at + 1);
        let safe = if terminal.has_ended {
            bytes.len()
        } else {
            whole_lines.max(bytes.len().saturating_sub(CONTEXT))
        };
        bytes = bytes
            .get(before..safe.min(before + limit))
            .unwrap_or_default()
            .to_vec();
    }
    Ok(Shown {
        next_offset: offset + bytes.len() as u64,
        bytes,
    })
}

/// From `offset` on, or with none from the start of its scrollback. It waits out a host's absence, and ends with the terminal.
pub fn follow_terminal(
    context: &Context,
    actor: Actor,
    terminal: Shared<Terminal>,
    offset: Option<u64>,
) -> impl Stream<Item = Result<Shown>> + use<> {
    stream::try_unfold(
        (context.clone(), actor, terminal, offset),
        |(context, actor, mut row, offset)| async move {
            let keyboard = context.terminal_inputs.of(&row);
            let mut pace = Pace::default();
            loop {
                let typed = keyboard.typed.notified();
                match next_part(&context.core, &actor, &row, offset).await {
                    Ok(shown) if !shown.bytes.is_empty() => {
                        let next = Some(shown.next_offset);
                        return Ok(Some((shown, (context, actor, row, next))));
                    }
                    Ok(_) if row.has_ended => return Ok(None),
                    Err(problem) if !is_transient(&problem) => return Err(problem),
                    _ => {}
                }
                tokio::select! { () = typed => pace = Pace::default(), () = pace.rest() => {} }
                row = context
                    .core
                    .log
                    .row::<Terminal>(&row.id())
                    .await
                    .unwrap_or(row);
            }
        },
    )
}

async fn next_part(
    core: &Core,
    actor: &Actor,
    terminal: &Shared<Terminal>,
    offset: Option<u64>,
) -> Result<Shown> {
    let machine = core.hosts.get(&terminal.terms.carrier);
    let offset = match offset {
        Some(offset) => offset,
        None => machine
            .runs()
            .status(&run_of(terminal))
            .await?
            .stdout_bytes
            .saturating_sub(SCROLLBACK),
    };
    terminal_part(core, actor, terminal, offset, PART).await
}
