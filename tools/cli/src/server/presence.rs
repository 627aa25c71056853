//! Whether a server owns a data folder, and how to reach it.
//!
//! The owner holds a POSIX record lock on `server.lock`. Unlike `flock`, such a lock is not passed to a child, can be
//! looked at without being taken, and names its holder. So a pid in `server.json` is never trusted by itself.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use flightdeck_adapters::data_folder::write_private;
use flightdeck_domain::{Code, Problem};
use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;
use rustix::process::{Flock, FlockType, Pid, fcntl_getlk};
use serde::{Deserialize, Serialize};

use crate::failure::cannot;

const LOCK: &str = "server.lock";
const ANNOUNCEMENT: &str = "server.json";

/// What `server.json` holds.
#[derive(Clone, Serialize, Deserialize)]
pub struct Announcement {
    pub url: String,
    pub token: String,
    pub pid: u32,
}

impl Announcement {
    fn read(data_dir: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(data_dir.join(ANNOUNCEMENT)).ok()?).ok()
    }

    pub fn withdraw(data_dir: &Path) {
        // It may be gone already, and one that stays behind is known to be stale by the lock.
        let _ = fs::remove_file(data_dir.join(ANNOUNCEMENT));
    }
}

pub enum Presence {
    Ready(Announcement),
    /// A server holds the folder, and is starting or stopping.
    InTransit,
    /// The last server ended without clearing up.
    Killed,
    Stopped,
}

impl Presence {
    pub fn of(data_dir: &Path) -> Result<Self, Problem> {
        let before = Holder::of(data_dir)?;
        let announcement = Announcement::read(data_dir);
        Ok(match (Holder::of(data_dir)?, announcement) {
            (after, _) if after != before => Self::InTransit,
            (Some(holder), Some(announcement)) if holder.may_be(announcement.pid) => {
                Self::Ready(announcement)
            }
            (Some(_), _) => Self::InTransit,
            (None, Some(_)) => Self::Killed,
            (None, None) => Self::Stopped,
        })
    }
}

/// The process that holds a data folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Holder {
    /// `None` when it runs where our pids mean nothing, as in another container.
    pub pid: Option<Pid>,
}

impl Holder {
    /// The holder itself must not ask: closing any handle on the file would release its lock.
    pub fn of(data_dir: &Path) -> Result<Option<Self>, Problem> {
        let path = data_dir.join(LOCK);
        let look = || match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            file => Ok::<_, io::Error>(fcntl_getlk(file?, &Flock::from(FlockType::WriteLock))?),
        };
        let lock = look().map_err(cannot(format!("read {}", path.display())))?;
        Ok(lock.map(|lock| Self { pid: lock.pid }))
    }

    fn may_be(self, pid: u32) -> bool {
        self.pid
            .is_none_or(|own| u32::try_from(own.as_raw_pid()) == Ok(pid))
    }
}

/// This process's hold on a data folder.
pub struct Tenancy {
    data_dir: PathBuf,
    _lock: File,
}

impl Tenancy {
    pub fn take(data_dir: &Path) -> Result<Self, Problem> {
        let path = data_dir.join(LOCK);
        let lock = open_private(&path)?;
        match fcntl_lock(&lock, FlockOperation::NonBlockingLockExclusive) {
            Err(Errno::AGAIN | Errno::ACCESS) => return Err(taken(data_dir)),
            locked => locked
                .map_err(io::Error::from)
                .map_err(cannot(format!("lock {}", path.display())))?,
        }
        Announcement::withdraw(data_dir);
        Ok(Self {
            data_dir: data_dir.to_owned(),
            _lock: lock,
        })
    }

    pub fn announce(&self, announcement: &Announcement) -> Result<(), Problem> {
        let text = format!("{:#}\n", serde_json::json!(announcement));
        Ok(write_private(
            &self.data_dir.join(ANNOUNCEMENT),
            text.as_bytes(),
        )?)
    }

    pub fn withdraw(&self) {
        Announcement::withdraw(&self.data_dir);
    }
}

fn taken(data_dir: &Path) -> Problem {
    let other = Announcement::read(data_dir)
        .map(|it| format!(" (pid {}, at {})", it.pid, it.url))
        .unwrap_or_default();
    Problem::new(
        Code::AlreadyExists,
        format!(
            "a server is already running on the data folder {}{other}",
            data_dir.display()
        ),
        "use that one, end it with `flightdeck stop`, or give this one another `--data-dir`.",
    )
}

/// Opens a file to add to, making it for its owner alone if need be.
pub(super) fn open_private(path: &Path) -> Result<File, Problem> {
    let opened = File::options()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(path);
    opened.map_err(cannot(format!("open {}", path.display())))
}
