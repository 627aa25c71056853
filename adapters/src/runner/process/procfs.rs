//! The process table on Linux, read from /proc.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::sync::OnceLock;

use rustix::io::Errno;
use rustix::process::{self, Pid, PidfdFlags, Resource, Rlimit, Signal};

use super::{Process, ProcessId, RunMark, parse_pid};

/// Makes this process the parent of every orphan among its descendants. Says whether the system can do that.
pub fn adopt_orphans() -> bool {
    process::set_child_subreaper(Some(process::getpid())).is_ok()
}

/// Linux no longer enforces the limit on file locks, but still hands it down and shows it. So it carries the mark into
/// processes that clear their environment. Where a hard limit forbids that, the variable alone has to do.
pub(super) fn mark_own_limits(mark: RunMark) {
    let _ = process::setrlimit(
        Resource::Locks,
        Rlimit {
            current: Some(mark.0),
            ..process::getrlimit(Resource::Locks)
        },
    );
}

pub(super) fn mark_in_own_limits() -> Option<RunMark> {
    process::getrlimit(Resource::Locks).current.map(RunMark)
}

pub(super) fn identify(pid: Pid) -> io::Result<Option<ProcessId>> {
    Ok(describe(pid)?.map(|process| process.id))
}

pub(super) fn table(mark: RunMark) -> io::Result<Vec<Process>> {
    let mut table = Vec::new();
    for entry in fs::read_dir("/proc")? {
        let Some(pid) = entry?.file_name().to_str().and_then(parse_pid) else {
            continue;
        };
        if let Some(process) = describe(pid)? {
            table.push(Process {
                marked: bears(pid, mark)?,
                ..process
            });
        }
    }
    Ok(table)
}

/// Keeps pointing at one process even if its pid is used again. Old kernels have only the pid.
pub(super) struct Handle(Result<OwnedFd, Pid>);

impl Handle {
    pub fn open(pid: Pid) -> Self {
        Self(process::pidfd_open(pid, PidfdFlags::empty()).map_err(|_| pid))
    }

    pub fn signal(self, signal: Signal) -> Result<(), Errno> {
        match self.0 {
            Ok(descriptor) => process::pidfd_send_signal(descriptor, signal),
            Err(pid) => process::kill_process(pid, signal),
        }
    }
}

fn describe(pid: Pid) -> io::Result<Option<Process>> {
    Ok(parse_stat(pid, &read(pid, "stat")?, boot()?))
}

fn parse_stat(pid: Pid, stat: &str, boot: &str) -> Option<Process> {
    // The program's name comes first, in brackets, and may itself hold brackets and spaces.
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let field = |number: usize| fields.get(number - 3).copied();
    // A process whose first thread has exited shows as a zombie while its other threads work on.
    let is_dead = matches!(field(3)?, "Z" | "X") && matches!(field(20)?, "0" | "1");
    let id = ProcessId {
        pid,
        start: format!("{boot}:{}", field(22)?),
    };
    (!is_dead).then_some(Process {
        id,
        parent: parse_pid(field(4)?),
        group: parse_pid(field(5)?),
        marked: false,
    })
}

fn bears(pid: Pid, mark: RunMark) -> io::Result<bool> {
    let limits = read(pid, "limits")?;
    let locks = limits.lines().find_map(|line| {
        line.strip_prefix("Max file locks")?
            .split_whitespace()
            .next()
    });
    // Reading another process's environment can block on its memory, so it is done only where limits cannot be marked.
    let can_mark_limits = locks.is_some() && process::getrlimit(Resource::Locks).maximum.is_none();
    if can_mark_limits {
        return Ok(locks == Some(&mark.to_string()));
    }
    let assignment = mark.assignment();
    Ok(read(pid, "environ")?
        .split('\0')
        .any(|variable| variable == assignment))
}

/// Empty when the process is gone or hidden from us. Any other error must not pass for its death.
fn read(pid: Pid, file: &str) -> io::Result<String> {
    match fs::read(format!("/proc/{}/{file}", pid.as_raw_nonzero())) {
        Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::NotFound | ErrorKind::PermissionDenied
            ) =>
        {
            Ok(String::new())
        }
        Err(error) if Errno::from_io_error(&error) == Some(Errno::SRCH) => Ok(String::new()),
        Err(error) => Err(error),
    }
}

/// Start times count from the boot, so they tell processes apart only within one.
fn boot() -> io::Result<&'static str> {
    static BOOT: OnceLock<String> = OnceLock::new();
    if let Some(boot) = BOOT.get() {
        return Ok(boot);
    }
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
    Ok(BOOT.get_or_init(|| boot.trim().to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(name: &str, state: &str, threads: u32) -> Option<Process> {
        let stat =
            format!("7 ({name}) {state} 5 6 6 0 -1 0 0 0 0 0 0 0 0 0 20 0 {threads} 0 4242 0 0");
        parse_stat(parse_pid("7").unwrap(), &stat, "boot")
    }

    #[test]
    fn a_name_cannot_pass_for_the_fields_after_it() {
        let process = parse("a) Z 1 (b", "S", 1).unwrap();
        assert_eq!(
            (process.id.to_string().as_str(), process.parent),
            ("7 boot:4242", parse_pid("5"))
        );
    }

    #[test]
    fn a_zombie_is_gone_unless_it_still_has_threads() {
        assert_eq!(
            (parse("a", "Z", 1).is_some(), parse("a", "Z", 2).is_some()),
            (false, true)
        );
    }
}

#[cfg(test)]
mod mangled {
    use flightdeck_mangling::{mangled, seeded};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_name_of_a_program_moves_the_fields(name in mangled(&["a) Z 1 (b"])) {
            let stat = format!("7 ({name}) S 3 4 4 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 555 0");
            let process = parse_stat(Pid::from_raw(7).unwrap(), &stat, "boot").unwrap();
            prop_assert_eq!((process.id.start.as_str(), process.parent), ("boot:555", Pid::from_raw(3)));
        }
    }
}
