//! The runner process: claims a folder, starts its program, and sees the program's whole tree to its end.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Instant;

use rustix::io::Errno;
use rustix::process::{Pid, WaitOptions};
use signal_hook::consts::{SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::folder::{RunFolder, StartRequest};
use super::pipes::{self, Overflow, Spooler};
use super::process::{self, ProcessId, RunMark, Tree};
use super::{Exit, POLL, Spool};

/// What `flightdeck runner FOLDER` does. Its exit code is about the runner: the program's is in the folder.
pub fn main(folder: &Path) -> ExitCode {
    match run(folder) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!(
                "error: cannot serve the run in {}: {error}",
                folder.display()
            );
            ExitCode::FAILURE
        }
    }
}

fn run(path: &Path) -> io::Result<()> {
    // Before the claim, so that a signal to the server's group can only hit a runner that has started nothing.
    // It fails only for a group's leader, which a runner is when a person starts it from a shell.
    let _ = rustix::process::setsid();
    let signals = listen_for_signals()?;
    let adopts_orphans = process::adopt_orphans();
    let folder = RunFolder::open(&std::path::absolute(path)?)?
        .ok_or_else(|| io::Error::other("it holds no run"))?;
    let order = folder.order()?;
    let mark = folder.mark()?;
    let runner = ProcessId::own()?;
    if !folder.claim(&runner)? {
        return Ok(());
    }
    // A server asks for a stop and then looks for a claim, so one of the two always sees the other.
    if folder.should_stop() {
        return folder.record_exit(&Exit::Stopped);
    }
    let spools = [
        File::create(folder.spool(Spool::Stdout))?,
        File::create(folder.spool(Spool::Stderr))?,
    ];
    let child = match start(&order, mark) {
        Ok(child) => child,
        Err(exit) => return folder.record_exit(&exit),
    };
    let program = Pid::from_child(&child);
    let deadline = order
        .timeout
        .and_then(|timeout| Instant::now().checked_add(timeout));
    let watched = watch(&folder, child, spools, &signals, deadline);

    let is_known_to_be_alone = adopts_orphans && !reap(program).children_left;
    if !is_known_to_be_alone {
        let tree = Tree {
            runner,
            mark,
            group: (!adopts_orphans).then_some(program),
        };
        tree.end(None, || _ = reap(program))?;
    }
    let (mut exit, spoolers) = watched?;
    for finished in spoolers.map(Spooler::finish) {
        match finished {
            Err(error) if error.get_ref().is_some_and(|cause| cause.is::<Overflow>()) => {
                exit = Exit::Overflowed
            }
            finished => finished?,
        }
    }
    if std::env::var_os(super::FLUSHES).is_some() {
        flush(&order.cwd);
    }
    super::pipes::once_there_is_room(|| folder.record_exit(&exit))
}

/// A folder that has gone holds nothing to lose.
fn flush(_folder: &Path) {
    #[cfg(target_os = "linux")]
    let _ = File::open(_folder).map(rustix::fs::syncfs);
    #[cfg(not(target_os = "linux"))]
    rustix::fs::sync();
}

fn listen_for_signals() -> io::Result<Receiver<i32>> {
    let mut signals = Signals::new([SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGTERM])?;
    let (sender, receiver) = mpsc::sync_channel(0);
    thread::Builder::new()
        .spawn(move || signals.forever().try_for_each(|signal| sender.send(signal)))?;
    Ok(receiver)
}

fn start(order: &StartRequest, mark: RunMark) -> Result<Child, Exit> {
    // Starting would fail with the same error as for a missing program.
    if !order.cwd.is_dir() {
        let reason = format!("the folder {} does not exist", order.cwd.display());
        return Err(Exit::NotStarted {
            reason,
            missing: false,
        });
    }
    let mut command = Command::new(&order.program);
    // In a group of its own, a script's `kill 0` does not reach the runner.
    command
        .args(&order.args)
        .current_dir(&order.cwd)
        .process_group(0);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    mark.pass_to(&mut command);
    command.spawn().map_err(|error| Exit::NotStarted {
        reason: format!("cannot run `{}`: {error}", order.program.display()),
        missing: error.kind() == ErrorKind::NotFound,
    })
}

/// Serves the program's pipes until there is a reason to end its tree.
fn watch(
    folder: &RunFolder,
    mut child: Child,
    [stdout_spool, stderr_spool]: [File; 2],
    signals: &Receiver<i32>,
    deadline: Option<Instant>,
) -> io::Result<(Exit, [Spooler; 2])> {
    let (Some(stdin), Some(stdout), Some(stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(io::Error::other("the program has no pipes"));
    };
    let spoolers = [
        Spooler::start(stdout, stdout_spool)?,
        Spooler::start(stderr, stderr_spool)?,
    ];
    let feeder = pipes::feed(folder.clone(), stdin)?;
    let exit = loop {
        let time_left = deadline.map_or(POLL, |deadline| {
            deadline.saturating_duration_since(Instant::now())
        });
        let signal = signals.recv_timeout(time_left.min(POLL)).ok();
        let exit = reap(Pid::from_child(&child)).exit;
        // A spooler's failure closes the pipe, which may be what ended the program. `finish` reports it.
        match (exit, signal) {
            (Some(exit), _) => break exit,
            (_, Some(SIGHUP | SIGINT | SIGTERM)) => break Exit::Stopped,
            _ if folder.should_stop() || spoolers.iter().any(Spooler::has_failed) => {
                break Exit::Stopped;
            }
            _ if time_left.is_zero() => break Exit::TimedOut,
            (_, Some(SIGCONT)) => feeder.unpark(),
            _ => {}
        }
    };
    Ok((exit, spoolers))
}

struct Reaped {
    /// The program's, if it was among them.
    exit: Option<Exit>,
    children_left: bool,
}

/// Collects every child that has ended, adopted ones included.
fn reap(program: Pid) -> Reaped {
    let mut exit = None;
    loop {
        match rustix::process::wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) if pid == program => {
                exit = status
                    .exit_status()
                    .map(Exit::Code)
                    .or(status.terminating_signal().map(Exit::Signal));
            }
            Ok(Some(_)) | Err(Errno::INTR) => {}
            ended => {
                return Reaped {
                    exit,
                    children_left: !matches!(ended, Err(Errno::CHILD)),
                };
            }
        }
    }
}
