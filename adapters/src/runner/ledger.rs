//! Notes the short commands that are under way, so that the next server can end those that a killed one left.
//!
//! A `git commit` that lived on would have no timeout, and would work in a folder that is being made again.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use rustix::process::Pid;

use super::process::{ProcessId, RunMark, Tree};

/// A process that is stuck in the kernel must not keep the server from starting.
const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Ledger(PathBuf);

/// Strikes its command from the ledger when dropped.
pub(crate) struct Entry(PathBuf);

impl Ledger {
    /// Blocks until every command in `folder` has ended, with all that it started. One server at a time may use it.
    pub fn take_over(folder: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        for file in fs::read_dir(folder)? {
            let entry = Entry(file?.path());
            if let Ok(leader) = fs::read_to_string(&entry.0)
                .unwrap_or_default()
                .parse::<ProcessId>()
                && leader.is_alive()?
            {
                tracing::info!(%leader, "ending a command that an earlier server left running");
                let tree = Tree {
                    group: Some(leader.pid()),
                    runner: leader,
                    mark: RunMark::random(),
                };
                tree.end(Some(Instant::now() + PATIENCE), || {})?;
            }
        }
        Ok(Self(folder.to_owned()))
    }

    /// `None` when the command has ended already, or cannot be noted. That is no reason to fail it.
    pub fn note(&self, leader: Pid) -> Option<Entry> {
        let id = ProcessId::of(leader).ok()??;
        let entry = Entry(self.0.join(leader.as_raw_nonzero().to_string()));
        fs::write(&entry.0, id.to_string()).ok().map(|()| entry)
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
