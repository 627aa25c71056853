//! Finds a data folder's server, and starts one in the background if none runs.

use std::fs::{self, File, TryLockError};
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant};

use flightdeck_adapters::data_folder::DataFolder;
use flightdeck_domain::Code;
use serde::Deserialize;
use tokio::process::{Child, Command};

use super::presence::open_private;
use super::{Announcement, Presence};
use crate::failure::{Refusal, cannot};
use crate::terminal;

pub const POLL: Duration = Duration::from_millis(15);
/// A start may include rebuilding the views of a long log.
const LONGEST_START: Duration = Duration::from_secs(300);
const QUIET_WAIT: Duration = Duration::from_secs(5);
const LARGEST_LOG: u64 = 16 * 1024 * 1024;

pub fn log_file(data_dir: &Path) -> PathBuf {
    data_dir.join("server.log")
}

pub async fn find_or_start(data_dir: &Path) -> Result<Announcement, Refusal> {
    find_or_start_with(data_dir, &|_| ()).await
}

/// Starts a server that has none of the user's settings, on a free port, and that stops by itself after `life`.
pub async fn start_for_a_while(data_dir: &Path, life: Duration) -> Result<Announcement, Refusal> {
    let set_apart = |server: &mut Command| {
        for (name, _) in std::env::vars_os()
            .filter(|(name, _)| name.as_encoded_bytes().starts_with(b"FLIGHTDECK_"))
        {
            server.env_remove(name);
        }
        server
            .env("FLIGHTDECK_LISTEN", "127.0.0.1:0")
            .arg(format!("--stop-after={}", life.as_secs()));
    };
    find_or_start_with(data_dir, &set_apart).await
}

async fn find_or_start_with(
    data_dir: &Path,
    adjust: &impl Fn(&mut Command),
) -> Result<Announcement, Refusal> {
    let began = Instant::now();
    let mut has_told = false;
    let mut start: Option<Start> = None;
    while began.elapsed() < LONGEST_START {
        match (Presence::of(data_dir)?, &mut start) {
            (Presence::Ready(announcement), _) => return Ok(announcement),
            (Presence::InTransit, _) => {}
            (_, Some(start)) => start.check(data_dir)?,
            (_, None) => start = Start::unless_under_way(data_dir, adjust)?,
        }
        if !has_told && began.elapsed() > QUIET_WAIT {
            terminal::note(format!(
                "Waiting for the server. Its log is {}",
                log_file(data_dir).display()
            ));
            has_told = true;
        }
        tokio::time::sleep(POLL).await;
    }
    let message = format!(
        "the server was not ready after {} seconds",
        LONGEST_START.as_secs()
    );
    let hint = format!(
        "look at {}. `flightdeck stop` ends it.",
        log_file(data_dir).display()
    );
    Err(Refusal::new(Code::ServerUnavailable, message, hint))
}

/// A server that this command has started, and that is not ready yet.
struct Start {
    child: Child,
    /// Its stdout. A file, because a pipe would tie it to this command.
    said: File,
    _turn: File,
}

impl Start {
    /// Commands that race take turns, so only one of them starts a server and the rest find it.
    fn unless_under_way(
        data_dir: &Path,
        adjust: &impl Fn(&mut Command),
    ) -> Result<Option<Self>, Refusal> {
        DataFolder::create(data_dir)?;
        let turn = open_private(&data_dir.join("start.lock"))?;
        match turn.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked
                .map_err(Into::into)
                .map_err(cannot(format!("lock {}", data_dir.display())))?,
        }
        if matches!(
            Presence::of(data_dir)?,
            Presence::Ready(_) | Presence::InTransit
        ) {
            return Ok(None);
        }
        let log = open_log(data_dir)?;
        let program = super::program()?;
        let spawn = || {
            let said = tempfile::tempfile_in(data_dir)?;
            let mut command = Command::new(program);
            command
                .args(["serve", "--background", "--json", "--data-dir"])
                .arg(data_dir);
            adjust(&mut command);
            let child = command
                .stdin(Stdio::null())
                .stdout(said.try_clone()?)
                .stderr(log)
                .spawn()?;
            Ok(Self {
                child,
                said,
                _turn: turn,
            })
        };
        Ok(Some(spawn().map_err(cannot("start the server"))?))
    }

    fn check(&mut self, data_dir: &Path) -> Result<(), Refusal> {
        match self
            .child
            .try_wait()
            .map_err(cannot("wait for the server"))?
        {
            Some(status) => Err(self.cause(status, data_dir)),
            None => Ok(()),
        }
    }

    fn cause(&mut self, status: ExitStatus, data_dir: &Path) -> Refusal {
        #[derive(Deserialize)]
        struct Said {
            error: Refusal,
        }
        let said = self
            .said
            .rewind()
            .ok()
            .and_then(|()| serde_json::from_reader(&self.said).ok());
        let cause = said.map(|said: Said| said.error).unwrap_or_else(|| {
            let hint = format!("look at {}.", log_file(data_dir).display());
            Refusal::new(
                Code::ServerUnavailable,
                format!("it ended with {status}"),
                hint,
            )
        });
        Refusal {
            message: format!("cannot start the server: {}", cause.message.raw())
                .as_str()
                .into(),
            ..cause
        }
    }
}

/// A log that has grown large is set aside, in place of the one before it.
fn open_log(data_dir: &Path) -> Result<File, Refusal> {
    let path = log_file(data_dir);
    if fs::metadata(&path).is_ok_and(|log| log.len() > LARGEST_LOG) {
        fs::rename(&path, path.with_extension("log.1"))
            .map_err(cannot(format!("move {}", path.display())))?;
    }
    Ok(open_private(&path)?)
}

/// Cuts this process loose from the terminal and the pipes of the command that started it.
///
/// It closes every descriptor past stderr, so it must be called before this process has opened any of its own.
pub fn detach() {
    // It fails only for a group's leader, which a process that we started is not.
    let _ = rustix::process::setsid();
    let names = fs::read_dir("/dev/fd")
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name());
    let descriptors: Vec<i32> = names
        .filter_map(|name| name.to_str()?.parse().ok())
        .collect();
    for descriptor in descriptors.into_iter().filter(|descriptor| *descriptor > 2) {
        // One of them was the listing's own, and is closed already.
        let _ = nix::unistd::close(descriptor);
    }
}
