//! Gives this process mounts of its own, while it keeps its user, its process id and its network.
//!
//! Even root gets a user namespace, since that is what closes `/proc/<pid>/root` of every process outside it.

use std::fs;
use std::io::{self, Write};
use std::process::{Child, Command, Stdio};

use nix::sched::{CloneFlags, unshare};
use rustix::process::{getegid, geteuid};
use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};

/// `more` names further namespaces, for a sandbox.
pub(super) fn enter(more: CloneFlags) -> io::Result<()> {
    let user = geteuid();
    let group = getegid();
    let mapper = if user.is_root() {
        Some(start_mapper()?)
    } else {
        None
    };
    unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS | more).map_err(refused)?;
    if let Some(mut mapper) = mapper {
        mapper
            .stdin
            .take()
            .map_or(Ok(()), |mut signal| signal.write_all(b"\n"))?;
        if mapper.wait()?.success() {
            return Ok(());
        }
    }
    fs::write("/proc/self/setgroups", "deny").map_err(refused)?;
    fs::write("/proc/self/uid_map", format!("{0} {0} 1", user.as_raw())).map_err(refused)?;
    fs::write("/proc/self/gid_map", format!("{0} {0} 1", group.as_raw())).map_err(refused)
}

/// Takes away the right to undo the mounts. Any other user loses it by starting a program, and root would keep it.
pub(super) fn lock() -> io::Result<()> {
    Ok(remove_capability_from_bounding_set(
        CapabilitySet::SYS_ADMIN,
    )?)
}

/// Root works with every user's files, so all ids must stay what they are. Only a process outside may write that map.
fn start_mapper() -> io::Result<Child> {
    let script = r#"read -r _ && printf %s "$1" >"/proc/$PPID/uid_map" && printf %s "$2" >"/proc/$PPID/gid_map""#;
    let mut mapper = Command::new("/bin/sh");
    mapper
        .args([
            "-c",
            script,
            "sh",
            &identity("uid_map")?,
            &identity("gid_map")?,
        ])
        .env_clear();
    mapper
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
}

/// A map of each id that exists here to itself.
fn identity(map: &str) -> io::Result<String> {
    let range = |line: &str| {
        let mut numbers = line.split_whitespace();
        let first = numbers.next()?;
        Some(format!("{first} {first} {}\n", numbers.nth(1)?))
    };
    Ok(fs::read_to_string(format!("/proc/self/{map}"))?
        .lines()
        .filter_map(range)
        .collect())
}

fn refused(error: impl Into<io::Error>) -> io::Error {
    io::Error::other(format!(
        "the system refuses a user namespace ({})",
        error.into()
    ))
}
