//! Runs one short command on this machine, in bounded time and memory.

use std::fs::File;
use std::io::ErrorKind;
use std::process::Stdio;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use process_wrap::tokio::{CommandWrap, ProcessSession};
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio::sync::RwLock;
use tokio::time::timeout;

use super::{Exec, HostError, Output};
use crate::runner::{Entry, Ledger};

const STDERR_TAIL: usize = 64 * 1024;
/// How long a program has between SIGTERM and SIGKILL. git uses it to remove its locks.
const GRACE: Duration = Duration::from_secs(2);
/// How long to read on after the exit, when something left in the background holds the pipes open.
const DRAIN: Duration = Duration::from_secs(1);

/// What one host's commands share.
#[derive(Default)]
pub(super) struct Commands {
    pub ledger: Option<Ledger>,
    /// Read-locked by each dropped command until it has ended.
    dying: Arc<RwLock<()>>,
}

impl Commands {
    pub async fn outwait_dropped(&self) {
        // Polled, since a writer in the queue would keep the next dropped command from taking its lock. After the
        // grace, whatever was dropped before has been killed.
        let deadline = Instant::now() + GRACE * 2;
        while self.dying.try_write().is_err() && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

pub(super) async fn exec(exec: Exec, commands: &Commands) -> Result<Output, HostError> {
    // Given a path, the standard library starts a program without copying the server's memory map first.
    let found = which::which_in(&exec.program, exec.environment.get("PATH"), &exec.cwd);
    let mut command = Command::new(found.unwrap_or_else(|_| exec.program.clone().into()));
    command
        .arg0(&exec.program)
        .args(&exec.args)
        .current_dir(&exec.cwd)
        .env_clear()
        .envs(exec.environment.iter());
    command.stdin(if exec.stdin.is_empty() {
        Stdio::null()
    } else {
        Stdio::piped()
    });
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = in_own_group(command)
        .spawn()
        .map_err(|error| match error.kind() {
            ErrorKind::NotFound if exec.cwd.is_dir() => HostError::NotInstalled {
                program: exec.program.clone(),
            },
            _ => HostError::io("run a program in", &exec.cwd)(error),
        })?;
    let mut group = Group::led_by(child.id());
    group.entry = commands
        .ledger
        .as_ref()
        .zip(group.leader)
        .and_then(|(ledger, leader)| ledger.note(leader));
    group.dying = commands.dying.clone();
    let stdin = child.stdin().take();
    let stdout = child.stdout().take();
    let stderr = child.stderr().take();
    let child = child.inner_mut();

    let mut output = Output {
        code: None,
        stdout: Vec::new(),
        stderr: Vec::new(),
        truncated: false,
    };
    let ended = timeout(exec.timeout, async {
        let feed = async {
            if let Some(mut stdin) = stdin {
                // A program may exit without reading its input, and its exit code says whether that is a fault.
                let _ = stdin.write_all(&exec.stdin).await;
            }
            Ok(())
        };
        let window = read_window(stdout, exec.stdout_skip, exec.stdout_limit, &mut output.stdout);
        let pipes = async { tokio::try_join!(feed, window, read_tail(stderr, &mut output.stderr)) };
        tokio::pin!(pipes);
        tokio::select! {
            read = &mut pipes => match read {
                Ok(_) => (Some(child.wait().await), false),
                Err(Full) => (None, true),
            },
            status = child.wait() => (Some(status), matches!(timeout(DRAIN, pipes).await, Ok(Err(Full)))),
        }
    })
    .await;

    let timed_out = ended.is_err();
    let (status, truncated) = ended.unwrap_or((None, false));
    output.truncated = truncated;
    output.code = status
        .transpose()
        .map_err(HostError::io("wait for a program in", &exec.cwd))?
        .and_then(|s| s.code());
    if output.code.is_none() {
        group.signal(Signal::TERM);
        let _ = timeout(GRACE, child.wait()).await;
        group.signal(Signal::KILL);
        let _ = timeout(GRACE, child.wait()).await;
    }
    group.leader = None;
    if timed_out {
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        return Err(HostError::Overran {
            program: exec.program,
            after: exec.timeout,
            stderr,
        });
    }
    Ok(output)
}

/// No prompt may reach the server's terminal. A session of its own sees to that, but takes a `fork`, which a server that
/// has no terminal can do without.
fn in_own_group(mut command: Command) -> CommandWrap {
    static HAS_TERMINAL: LazyLock<bool> = LazyLock::new(|| File::open("/dev/tty").is_ok());
    if !*HAS_TERMINAL {
        command.process_group(0);
        return command.into();
    }
    let mut command = CommandWrap::from(command);
    command.wrap(ProcessSession);
    command
}

/// The program wrote more than the caller asked for.
struct Full;

async fn read_window(
    pipe: Option<impl AsyncRead + Unpin>,
    skip: u64,
    limit: usize,
    kept: &mut Vec<u8>,
) -> Result<(), Full> {
    let Some(mut pipe) = pipe else { return Ok(()) };
    let _ = tokio::io::copy(&mut (&mut pipe).take(skip), &mut tokio::io::sink()).await;
    let mut pipe = pipe.take((limit as u64).saturating_add(1));
    while matches!(pipe.read_buf(kept).await, Ok(1..)) {}
    if kept.len() > limit {
        kept.truncate(limit);
        return Err(Full);
    }
    Ok(())
}

async fn read_tail(pipe: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) -> Result<(), Full> {
    let Some(mut pipe) = pipe else { return Ok(()) };
    while matches!(pipe.read_buf(kept).await, Ok(1..)) {
        kept.drain(..kept.len().saturating_sub(STDERR_TAIL));
    }
    Ok(())
}

/// A process group that is ended when dropped.
pub(crate) struct Group {
    leader: Option<Pid>,
    entry: Option<Entry>,
    dying: Arc<RwLock<()>>,
}

impl Group {
    pub(crate) fn led_by(pid: Option<u32>) -> Self {
        Self {
            leader: pid.and_then(|id| Pid::from_raw(id.try_into().ok()?)),
            entry: None,
            dying: Arc::default(),
        }
    }

    fn signal(&self, signal: Signal) {
        if let Some(leader) = self.leader {
            let _ = kill_process_group(leader, signal);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let Some(leader) = self.leader else { return };
        self.signal(Signal::TERM);
        let until_gone = (self.entry.take(), self.dying.clone().try_read_owned());
        // A thread, since the runtime may be what is being dropped.
        let _ = std::thread::Builder::new().spawn(move || {
            let deadline = Instant::now() + GRACE;
            while test_kill_process_group(leader).is_ok() {
                if Instant::now() > deadline {
                    let _ = kill_process_group(leader, Signal::KILL);
                    break;
                }
                std::thread::sleep(Duration::from_millis(20));
            }
            drop(until_gone);
        });
    }
}
