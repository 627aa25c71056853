//! The process table where there is no /proc, as on macOS, read from `ps`.

#![cfg_attr(
    target_os = "linux",
    allow(dead_code, reason = "built on Linux only so that its tests run there")
)]

use std::io;
use std::process::{Command, Stdio};

use rustix::io::Errno;
use rustix::process::{Pid, Signal};

use super::{Process, ProcessId, RunMark, parse_pid};

/// Orphans go to the system's first process here, so only their process group or their mark gives them away.
pub fn adopt_orphans() -> bool {
    false
}

pub(super) fn identify(pid: Pid) -> io::Result<Option<ProcessId>> {
    Ok(list(&["-p", &pid.as_raw_nonzero().to_string()], None)?
        .pop()
        .map(|process| process.id))
}

pub(super) fn table(mark: RunMark) -> io::Result<Vec<Process>> {
    let with_environment = if cfg!(target_os = "macos") {
        "-axwwE"
    } else {
        "axwwe"
    };
    list(&[with_environment], Some(mark))
}

pub(super) struct Handle(Pid);

impl Handle {
    pub fn open(pid: Pid) -> Self {
        Self(pid)
    }

    pub fn signal(self, signal: Signal) -> Result<(), Errno> {
        rustix::process::kill_process(self.0, signal)
    }
}

fn list(selection: &[&str], mark: Option<RunMark>) -> io::Result<Vec<Process>> {
    let ps = Command::new("/bin/ps")
        .args(selection)
        .args(
            ["pid=", "ppid=", "pgid=", "state=", "lstart=", "command="]
                .into_iter()
                .flat_map(|column| ["-o", column]),
        )
        .env_clear()
        .envs([("LC_ALL", "C"), ("TZ", "UTC")])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let own = Pid::from_child(&ps);
    let output = ps.wait_with_output()?;
    // It exits with 1, and says nothing, when no process matches.
    let matched_nothing = output.status.code() == Some(1) && output.stderr.is_empty();
    if !output.status.success() && !matched_nothing {
        return Err(io::Error::other(format!(
            "ps failed: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        )));
    }
    let rows = String::from_utf8_lossy(&output.stdout);
    Ok(rows
        .lines()
        .filter_map(|row| parse_row(row, mark))
        .filter(|process| process.id.pid != own)
        .collect())
}

fn parse_row(row: &str, mark: Option<RunMark>) -> Option<Process> {
    let mut words = row.split_whitespace();
    let pid = words.next()?;
    let parent = words.next()?;
    let group = words.next()?;
    let state = words.next()?;
    let id = ProcessId {
        pid: parse_pid(pid)?,
        start: words.by_ref().take(5).collect::<Vec<_>>().join("-"),
    };
    let marked = mark
        .map(RunMark::assignment)
        .is_some_and(|assignment| words.any(|word| word == assignment));
    (!state.starts_with('Z')).then_some(Process {
        id,
        parent: parse_pid(parent),
        group: parse_pid(group),
        marked,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_gives_the_start_and_the_mark_and_a_zombie_gives_nothing() {
        let row = "  412     1   409 S    Mon Mar  2 09:15:07 2026 sleep 60 HOME=/a FLIGHTDECK_RUN_MARK=77";
        let process = parse_row(row, Some(RunMark(77))).unwrap();
        assert_eq!(process.id.to_string(), "412 Mon-Mar-2-09:15:07-2026");
        assert_eq!(
            (process.parent, process.group, process.marked),
            (parse_pid("1"), parse_pid("409"), true)
        );
        assert!(!parse_row(row, Some(RunMark(7))).unwrap().marked);
        assert_eq!(parse_row(&row.replace(" S ", " Z+ "), None), None);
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
        fn no_row_is_marked_without_the_mark(row in mangled(&["7 3 4 S Mon Jan 5 10:00:00 2026 sh A=1"])) {
            prop_assert!(parse_row(&row, Some(RunMark::random())).is_none_or(|process| !process.marked));
        }
    }
}
