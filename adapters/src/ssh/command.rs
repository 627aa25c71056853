//! Runs one line of shell in a session.
//!
//! The line goes over stdin, and not in the command that the login shell parses. So it does not matter which shell
//! that is, no secret shows in the host's list of processes, and there is no limit on its length.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use flightdeck_domain::{Code, Problem, headline};
use russh::ChannelMsg;
use tokio::time::{Instant, timeout_at};

use super::Session;
use crate::host::{Environment, HostError, Output};

/// What follows the line on stdin is its input. One that was cut short has no newline, and is not run.
const BOOTSTRAP: &str = r#"exec sh -c 'IFS= read -r fd_line && eval "$fd_line"'"#;
/// A login script may print too. What is ours comes after this, and after a word that says how it went.
const MARKER: &[u8] = b"\nflightdeck:";
const STDERR_TAIL: usize = 64 * 1024;
/// How long to read on after the exit, when something left in the background holds the pipes open.
const DRAIN: Duration = Duration::from_secs(1);

/// Shell code with no newline in it. Whatever varies goes in through [`Self::word`], and so stays text.
#[derive(Clone)]
pub(crate) struct ShellLine(Vec<u8>);

impl Default for ShellLine {
    fn default() -> Self {
        Self(br#"fd_n=$(printf '\nx'); fd_n=${fd_n%x};"#.into())
    }
}

impl ShellLine {
    pub fn then(mut self, code: &'static str) -> Self {
        self.0.push(b' ');
        self.0.extend(
            code.bytes()
                .map(|byte| if byte == b'\n' { b' ' } else { byte }),
        );
        self
    }

    pub fn word(mut self, text: impl AsRef<OsStr>) -> Self {
        self.0.extend(b" '");
        for byte in text.as_ref().as_bytes() {
            match byte {
                b'\'' => self.0.extend(br"'\''"),
                b'\n' => self.0.extend(br#"'"$fd_n"'"#),
                byte => self.0.push(*byte),
            }
        }
        self.0.push(b'\'');
        self
    }

    pub fn words<T: AsRef<OsStr>>(self, all: impl IntoIterator<Item = T>) -> Self {
        all.into_iter().fold(self, Self::word)
    }

    pub fn set(self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        let mut line = self.then(name);
        line.0.push(b'=');
        line.0.extend(&Self(Vec::new()).word(value).0[1..]);
        line.then(";")
    }

    /// A shell can pass on only those whose names could be its own variables'.
    pub fn exporting(self, environment: &Environment) -> Self {
        let is_plain = |name: &str| {
            name.bytes()
                .all(|it| it.is_ascii_alphanumeric() || it == b'_')
                && !name.starts_with(char::is_numeric)
        };
        let plain = environment.iter().filter(|(name, _)| is_plain(name));
        plain.fold(self, |line, (name, value)| {
            line.then("export")
                .word(format!("{name}={value}"))
                .then(";")
        })
    }

    /// As the command of a session that has a terminal, and so no stdin to spare.
    pub fn as_command(&self) -> Vec<u8> {
        let mut command = b"exec sh -c '".to_vec();
        self.0.iter().for_each(|byte| {
            if *byte == b'\'' {
                command.extend(br"'\''")
            } else {
                command.push(*byte)
            }
        });
        command.push(b'\'');
        command
    }
}

pub(super) struct Window {
    pub skip: u64,
    pub limit: usize,
    pub deadline: Instant,
}

pub(super) struct Ran {
    /// The word after the marker. It is empty if there was none.
    pub verdict: String,
    pub output: Output,
    pub is_late: bool,
}

impl Ran {
    /// What a function of ours printed, if it went well.
    pub fn into_stdout(self, host: &str) -> Result<Vec<u8>, HostError> {
        match &*self.verdict {
            _ if self.is_late => Err(HostError::unreachable(host, "it does not answer")),
            "fenced" => Err(HostError::succeeded()),
            "ok" if self.output.code == Some(0) => Ok(self.output.stdout),
            _ => {
                let said = String::from_utf8_lossy(&self.output.stderr);
                let said = headline(said.lines().last().unwrap_or("it gave no reason"), 400);
                let hint =
                    "check the path's permissions and the free disk space there, then try again.";
                Err(HostError::Reported(Problem::new(
                    Code::HostFailed,
                    format!("on {host}: {said}"),
                    hint,
                )))
            }
        }
    }
}

impl Session {
    pub(super) async fn run(&self, line: &ShellLine, input: &[u8]) -> Result<Vec<u8>, HostError> {
        let whole = Window {
            skip: 0,
            limit: usize::MAX,
            deadline: Instant::now() + Duration::from_secs(300),
        };
        self.exchange(line, input, whole)
            .await?
            .into_stdout(&self.name)
    }

    pub(super) async fn exchange(
        &self,
        line: &ShellLine,
        input: &[u8],
        mut window: Window,
    ) -> Result<Ran, HostError> {
        if line.0.contains(&0) {
            return Err(HostError::Reported(Problem::invalid(
                "a path or an argument holds a NUL byte",
                "take it out.",
            )));
        }
        let (mut reader, writer) = self.channel().await?.split();
        let writer = Closing(std::sync::Arc::new(writer));
        writer
            .0
            .exec(false, BOOTSTRAP)
            .await
            .map_err(|_| self.cut())?;
        let output = Output {
            code: None,
            stdout: Vec::new(),
            stderr: Vec::new(),
            truncated: false,
        };
        let mut ran = Ran {
            verdict: String::new(),
            output,
            is_late: false,
        };
        let mut head = Vec::new();
        let mut has_ended = false;
        let feed = async {
            // A program may exit without reading its input.
            let _ = writer
                .0
                .data(&[&line.0[..], b"\n", input].concat()[..])
                .await;
            let _ = writer.0.eof().await;
            std::future::pending::<()>().await;
        };
        let read = async {
            while !ran.output.truncated {
                match timeout_at(window.deadline, reader.wait()).await {
                    Ok(Some(ChannelMsg::Data { data })) if ran.verdict.is_empty() => {
                        head.extend(&*data);
                        let rest = memchr::memmem::find(&head, MARKER)
                            .map(|at| &head[at + MARKER.len()..]);
                        if let Some((verdict, rest)) =
                            rest.and_then(|it| it.split_at_checked(memchr::memchr(b'\n', it)?))
                        {
                            ran.verdict = String::from_utf8_lossy(verdict).into();
                            window.keep(&rest[1..], &mut ran.output);
                        }
                    }
                    Ok(Some(ChannelMsg::Data { data })) => window.keep(&data, &mut ran.output),
                    Ok(Some(ChannelMsg::ExtendedData { data, .. })) => {
                        ran.output.stderr.extend(&*data);
                        ran.output
                            .stderr
                            .drain(..ran.output.stderr.len().saturating_sub(STDERR_TAIL));
                    }
                    Ok(Some(ChannelMsg::ExitStatus { exit_status })) => {
                        ran.output.code = Some(exit_status as i32);
                        has_ended = true;
                    }
                    Ok(Some(ChannelMsg::ExitSignal { .. })) => has_ended = true,
                    Ok(Some(ChannelMsg::Close)) => return true,
                    Ok(Some(_)) => {}
                    // Output may still have been on its way.
                    Ok(None) => return has_ended && !self.is_closed(),
                    Err(_) => {
                        ran.is_late = !has_ended;
                        return true;
                    }
                }
                if has_ended {
                    window.deadline =
                        Instant::now() + DRAIN * if ran.verdict.is_empty() { 30 } else { 5 };
                }
            }
            true
        };
        let is_whole = tokio::select! { is_whole = read => is_whole, () = feed => false };
        if is_whole { Ok(ran) } else { Err(self.cut()) }
    }
}

impl Window {
    fn keep(&mut self, bytes: &[u8], output: &mut Output) {
        let skipped = self.skip.min(bytes.len() as u64);
        self.skip -= skipped;
        output.stdout.extend(&bytes[skipped as usize..]);
        output.truncated = output.stdout.len() > self.limit;
        output.stdout.truncate(self.limit);
    }
}

/// A session that is left open counts against the host's limit.
struct Closing(std::sync::Arc<russh::ChannelWriteHalf<russh::client::Msg>>);

impl Drop for Closing {
    fn drop(&mut self) {
        let writer = self.0.clone();
        tokio::runtime::Handle::try_current()
            .map(|runtime| runtime.spawn(async move { writer.close().await }))
            .ok();
    }
}
