//! Tells which processes belong to a run, and ends them without ever hitting a stranger that took over a pid.

#[cfg(target_os = "linux")]
mod procfs;
#[cfg(any(not(target_os = "linux"), test))]
mod ps;

use std::collections::HashSet;
use std::process::Command;
use std::str::FromStr;
use std::time::{Duration, Instant};
use std::{fmt, io, thread};

use flightdeck_domain::Backoff;
use rustix::io::Errno;
use rustix::process::{Pid, Signal};

#[cfg(target_os = "linux")]
use self::procfs as system;
#[cfg(not(target_os = "linux"))]
use self::ps as system;
pub(super) use self::system::adopt_orphans;

/// How long a process has between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
const PAUSES: Backoff = Backoff {
    first: Duration::from_millis(2),
    longest: Duration::from_millis(100),
};

/// One process for all time: a pid is used again, but not with the same start.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ProcessId {
    pid: Pid,
    start: String,
}

impl ProcessId {
    pub fn own() -> io::Result<Self> {
        system::identify(rustix::process::getpid())?
            .ok_or_else(|| io::Error::other("cannot see the process table"))
    }

    /// `None` when no such process is alive.
    pub fn of(pid: Pid) -> io::Result<Option<Self>> {
        system::identify(pid)
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// A zombie is not alive.
    pub fn is_alive(&self) -> io::Result<bool> {
        Ok(system::identify(self.pid)?.as_ref() == Some(self))
    }

    /// Does nothing when the process is gone. Returns false when it belongs to a user whom we may not signal.
    pub fn signal(&self, signal: Signal) -> io::Result<bool> {
        let handle = system::Handle::open(self.pid);
        if !self.is_alive()? {
            return Ok(true);
        }
        match handle.signal(signal) {
            Ok(()) | Err(Errno::SRCH) => Ok(true),
            Err(Errno::PERM) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }
}

impl fmt::Display for ProcessId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.pid.as_raw_nonzero(), self.start)
    }
}

impl FromStr for ProcessId {
    type Err = ();

    fn from_str(line: &str) -> Result<Self, ()> {
        let (pid, start) = line.split_once(' ').ok_or(())?;
        Ok(Self {
            pid: parse_pid(pid).ok_or(())?,
            start: start.into(),
        })
    }
}

fn parse_pid(text: &str) -> Option<Pid> {
    text.parse()
        .ok()
        .filter(|pid| *pid > 0)
        .and_then(Pid::from_raw)
}

/// A random number that every process of a run inherits, by which it can be found when the runner is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunMark(u64);

impl RunMark {
    const VARIABLE: &str = "FLIGHTDECK_RUN_MARK";

    /// Too large to be a limit that anyone set on purpose, and small enough for a shell's arithmetic.
    pub fn random() -> Self {
        Self(rand::random_range(1 << 61..1 << 62))
    }

    /// For the runner only, since it may mark this process too.
    pub fn pass_to(self, program: &mut Command) {
        program.env(Self::VARIABLE, self.to_string());
        #[cfg(target_os = "linux")]
        procfs::mark_own_limits(self);
    }

    /// That of the run which this process is part of, if any. It outlives a cleared environment where limits carry it.
    pub fn own() -> Option<Self> {
        #[cfg(target_os = "linux")]
        if let Some(mark) = procfs::mark_in_own_limits() {
            return Some(mark);
        }
        std::env::var(Self::VARIABLE).ok()?.parse().ok()
    }

    fn assignment(self) -> String {
        format!("{}={self}", Self::VARIABLE)
    }
}

impl fmt::Display for RunMark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for RunMark {
    type Err = std::num::ParseIntError;

    fn from_str(line: &str) -> Result<Self, Self::Err> {
        line.parse().map(Self)
    }
}

/// A row of the process table.
#[derive(Debug, PartialEq)]
struct Process {
    id: ProcessId,
    parent: Option<Pid>,
    group: Option<Pid>,
    marked: bool,
}

/// The processes of one run: the runner's descendants, whatever bears the mark, and their descendants.
pub(super) struct Tree {
    pub runner: ProcessId,
    pub mark: RunMark,
    /// The program's process group, where orphans cannot be adopted.
    pub group: Option<Pid>,
}

impl Tree {
    /// Sends SIGTERM, and SIGKILL after a grace, until no member is left that we may signal or `deadline` has passed.
    /// Says whether none is left. The caller itself is spared. `reap` is called before each look.
    pub fn end(&self, deadline: Option<Instant>, mut reap: impl FnMut()) -> io::Result<bool> {
        let began = Instant::now();
        let mut warned = HashSet::new();
        let mut out_of_reach = HashSet::new();
        let mut looks = 0;
        let mut empty_looks = 0;
        // The table is not read at one instant, so a process that forks and exits can slip through a single look.
        while empty_looks < 2 {
            if deadline.is_some_and(|deadline| Instant::now() > deadline) {
                return Ok(false);
            }
            reap();
            let mut members = self.members(system::table(self.mark)?);
            members.retain(|member| {
                member.id.pid != rustix::process::getpid() && !out_of_reach.contains(&member.id)
            });
            empty_looks = if members.is_empty() {
                empty_looks + 1
            } else {
                0
            };
            let first_look = warned.is_empty();
            for Process { id, parent, .. } in &members {
                // What a member starts while it cleans up is left alone for as long as that member lives.
                let is_due =
                    || first_look || !members.iter().any(|other| Some(other.id.pid) == *parent);
                let reached = if began.elapsed() >= GRACE {
                    id.signal(Signal::KILL)?
                } else if is_due() && warned.insert(id.clone()) {
                    id.signal(Signal::TERM)? && id.signal(Signal::CONT)?
                } else {
                    true
                };
                if !reached {
                    out_of_reach.insert(id.clone());
                }
            }
            thread::sleep(PAUSES.after(looks));
            looks += 1;
        }
        Ok(true)
    }

    fn members(&self, table: Vec<Process>) -> Vec<Process> {
        let is_root = |process: &Process| {
            process.marked
                || process.id == self.runner
                || (self.group.is_some() && process.group == self.group)
        };
        let (mut members, mut others): (Vec<_>, Vec<_>) = table.into_iter().partition(is_root);
        let mut next = 0;
        while let Some(parent) = members.get(next).map(|member| member.id.pid) {
            members.extend(others.extract_if(.., |process| process.parent == Some(parent)));
            next += 1;
        }
        members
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
        fn no_damaged_record_names_a_group_of_processes(line in mangled(&["1234 boot:567"])) {
            if let Ok(id) = line.parse::<ProcessId>() {
                prop_assert!(id.pid.as_raw_nonzero().get() > 0 && id.to_string().parse() == Ok(id));
            }
        }
    }
}
