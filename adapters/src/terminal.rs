//! A program in a pseudo-terminal, as an ordinary run.
//!
//! The runner starts `flightdeck pty`, which holds the terminal. Its stdout is the screen's bytes, so the run's spool is
//! the transcript. Its stdin is lines: `keys BASE64`, or `size COLUMNS ROWS`.

use std::io::{self, BufRead, Write};
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use portable_pty::{CommandBuilder, PtySize};
use russh::ChannelMsg;
use serde::{Deserialize, Serialize};

use crate::runner::process::RunMark;
use crate::ssh::{Destination, Session};

pub const TERM: &str = "xterm-256color";
const FIRST_SIZE: (u16, u16) = (80, 24);
/// How long to read on after the exit, when something left in the background holds the terminal open.
const DRAIN: Duration = Duration::from_secs(1);

type Failure = Box<dyn std::error::Error>;

/// One input to a terminal.
pub enum Frame {
    Keys(Vec<u8>),
    Size(u16, u16),
}

impl Frame {
    pub fn encode(&self) -> String {
        match self {
            Self::Keys(bytes) => format!("keys {}\n", BASE64_STANDARD.encode(bytes)),
            Self::Size(columns, rows) => format!("size {columns} {rows}\n"),
        }
    }

    fn decode(line: &str) -> Option<Self> {
        match Vec::from_iter(line.split(' '))[..] {
            ["keys", bytes] => BASE64_STANDARD.decode(bytes).ok().map(Self::Keys),
            ["size", columns, rows] => Some(Self::Size(columns.parse().ok()?, rows.parse().ok()?)),
            _ => None,
        }
    }
}

fn frames() -> impl Iterator<Item = Frame> {
    io::stdin()
        .lock()
        .lines()
        .map_while(Result::ok)
        .filter_map(|line| Frame::decode(&line))
}

/// Only sshd can give a terminal to a host that has just a shell. So the run is on the server, and signs in by itself.
#[derive(Serialize, Deserialize)]
pub struct OverSsh {
    pub destination: Destination,
    /// Flightdeck's own folder there.
    pub home: String,
    pub folder: String,
}

impl OverSsh {
    /// It holds the JSON of this, which may have a password.
    pub const VARIABLE: &'static str = "FLIGHTDECK_TERMINAL_OVER_SSH";
}

/// What `flightdeck pty PROGRAM ARGUMENTS…` does. It exits as the program does.
pub fn main(command: &[std::ffi::OsString]) -> ExitCode {
    let ended = match std::env::var(OverSsh::VARIABLE) {
        Ok(json) => over_ssh(&json, command),
        Err(_) => here(command),
    };
    ended
        .map(|code| ExitCode::from(code.min(255) as u8))
        .unwrap_or_else(|error| {
            print!("flightdeck: {error}\r\n");
            ExitCode::from(127)
        })
}

fn show(bytes: &[u8]) -> io::Result<()> {
    let mut screen = io::stdout().lock();
    screen.write_all(bytes).and_then(|()| screen.flush())
}

fn here(command: &[std::ffi::OsString]) -> Result<u32, Failure> {
    let size = |(cols, rows)| PtySize {
        cols,
        rows,
        ..PtySize::default()
    };
    let pair = portable_pty::native_pty_system().openpty(size(FIRST_SIZE))?;
    let mut program = CommandBuilder::from_argv(command.into());
    program.cwd(std::env::current_dir()?);
    program.env("TERM", TERM);
    let mut child = pair.slave.spawn_command(program)?;
    drop(pair.slave);
    let mut screen = pair.master.try_clone_reader()?;
    let mut keyboard = pair.master.take_writer()?;
    let master = pair.master;
    std::thread::spawn(move || {
        for frame in frames() {
            match frame {
                Frame::Keys(bytes) => _ = keyboard.write_all(&bytes),
                Frame::Size(columns, rows) => _ = master.resize(size((columns, rows))),
            }
        }
    });
    let (reading, drained) = mpsc::channel::<()>();
    std::thread::spawn(move || {
        let mut buffer = [0; 16 * 1024];
        while screen
            .read(&mut buffer)
            .is_ok_and(|length| length > 0 && show(&buffer[..length]).is_ok())
        {}
        drop(reading);
    });
    let code = child.wait()?.exit_code();
    let _ = drained.recv_timeout(DRAIN);
    Ok(code)
}

fn over_ssh(json: &str, command: &[std::ffi::OsString]) -> Result<u32, Failure> {
    let OverSsh {
        destination,
        home,
        folder,
    } = serde_json::from_str(json)?;
    let (typed, mut typing) = tokio::sync::mpsc::channel(64);
    std::thread::spawn(move || {
        frames()
            .try_for_each(|frame| typed.blocking_send(frame))
            .ok()
    });
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(async {
            let session = Session::open(&destination, None).await?;
            let line = session
                .load_scripts(&home)
                .await?
                .then("cd --")
                .word(folder)
                .then("&& fd_terminal");
            let line = line.word(RunMark::random().to_string());
            let (mut screen, keyboard) = session.channel().await?.split();
            keyboard
                .request_pty(
                    false,
                    TERM,
                    FIRST_SIZE.0.into(),
                    FIRST_SIZE.1.into(),
                    0,
                    0,
                    &[],
                )
                .await?;
            keyboard
                .exec(false, line.words(command).as_command())
                .await?;
            tokio::spawn(async move {
                while let Some(frame) = typing.recv().await {
                    let _ = match frame {
                        Frame::Keys(bytes) => keyboard.data(&bytes[..]).await,
                        Frame::Size(columns, rows) => {
                            keyboard
                                .window_change(columns.into(), rows.into(), 0, 0)
                                .await
                        }
                    };
                }
            });
            let mut code = None;
            while let Some(message) = screen.wait().await {
                match message {
                    ChannelMsg::Data { data } => show(&data)?,
                    ChannelMsg::ExitStatus { exit_status } => code = Some(exit_status),
                    ChannelMsg::ExitSignal { .. } => code = Some(1),
                    _ => {}
                }
            }
            Ok(code.ok_or_else(|| session.cut())?)
        })
}

#[cfg(test)]
mod mangled {
    use flightdeck_mangling::{mangled, seeded};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_frame_that_is_read_is_written_as_it_reads(line in mangled(&["keys bHMK", "size 80 24"])) {
            if let Some(written) = Frame::decode(&line).map(|frame| frame.encode()) {
                prop_assert_eq!(Frame::decode(written.trim_end_matches('\n')).map(|frame| frame.encode()), Some(written));
            }
        }
    }
}
