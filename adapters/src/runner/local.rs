//! The server's side of the runs on this machine.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use flightdeck_domain::{RunId, boxed};
use rustix::process::Signal;
use tokio::process::{Child, Command};

use super::folder::{RunFolder, if_present};
use super::process::{RunMark, Tree};
use super::{RunInput, RunSpec, RunState, RunStatus, Runs, Spool};
use crate::host::{HostError, OwnProgram};

/// How long a runner may take to claim its folder or to obey a stop.
const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(5);

/// A folder that is being made or deleted lies inside one of these, so that a run is always either whole or absent.
const SCRATCH_PREFIX: &str = ".scratch-";
const SCRATCH_LIFE: Duration = Duration::from_secs(3600);

/// The runs on this machine, each in a folder of its own.
pub struct LocalRuns {
    folder: PathBuf,
    runner: OwnProgram,
}

impl LocalRuns {
    /// Keeps each run in a folder under `folder`, served by `flightdeck_program runner FOLDER`.
    pub fn new(folder: PathBuf, flightdeck_program: PathBuf) -> Self {
        let absolute = |path: PathBuf| std::path::absolute(&path).unwrap_or(path);
        Self {
            folder: absolute(folder),
            runner: OwnProgram::at(absolute(flightdeck_program)),
        }
    }

    /// The run whose processes bear `mark`.
    #[boxed]
    pub async fn marked(&self, mark: RunMark) -> Result<Option<RunId>, HostError> {
        for run in self.list().await? {
            if self
                .visit("read", &run, |folder| Ok(folder.mark().ok()))
                .await?
                .flatten()
                == Some(mark)
            {
                return Ok(Some(run));
            }
        }
        Ok(None)
    }

    fn path(&self, run: &RunId) -> Result<PathBuf, HostError> {
        check_run_name(run)?;
        Ok(self.folder.join(run.as_str()))
    }

    /// Does `work` on the run's folder, off the async threads. `None` when the run has no folder.
    async fn visit<T: Send + 'static>(
        &self,
        action: &'static str,
        run: &RunId,
        work: impl FnOnce(RunFolder) -> io::Result<T> + Send + 'static,
    ) -> Result<Option<T>, HostError> {
        blocking(action, self.path(run)?, |path| {
            RunFolder::open(path)?.map(work).transpose()
        })
        .await
    }

    fn spawn_runner(&self, path: &Path, log: &Path, spec: &RunSpec) -> Result<Child, HostError> {
        let log = File::options()
            .create(true)
            .append(true)
            .open(log)
            .map_err(HostError::io("write", log))?;
        let program = self.runner.to_run();
        let mut command = Command::new(&program);
        command
            .arg("runner")
            .arg(path)
            .current_dir("/")
            .env_clear()
            .envs(spec.environment.iter());
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(log);
        command
            .spawn()
            .map_err(HostError::io("start a runner from", &program))
    }
}

#[async_trait]
impl Runs for LocalRuns {
    async fn start(&self, run: &RunId, spec: &RunSpec) -> Result<(), HostError> {
        let path = self.path(run)?;
        let order = spec.clone();
        let folder = blocking("create", path.clone(), move |path| {
            open_or_create(path, &order)
        })
        .await?;
        let is_claimed = || {
            folder
                .runner()
                .map(|runner| runner.is_some())
                .map_err(HostError::io("read", &path))
        };
        if is_claimed()? {
            return Ok(());
        }
        let mut runner = self.spawn_runner(&path, &folder.log(), spec)?;
        // Waiting for it is what keeps it from becoming a zombie.
        let exited = tokio::spawn(async move { runner.wait().await });
        let deadline = Instant::now() + PATIENCE;
        loop {
            let is_too_late = exited.is_finished() || Instant::now() > deadline;
            if is_claimed()? {
                return Ok(());
            }
            if is_too_late {
                let log = fs::read_to_string(folder.log()).unwrap_or_default();
                let reason = log.lines().last().unwrap_or("it gave no reason");
                let failure = io::Error::other(format!("the runner did not take it up: {reason}"));
                return Err(HostError::io("start the run in", &path)(failure));
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    async fn status(&self, run: &RunId) -> Result<RunStatus, HostError> {
        let status = self.visit("read", run, |folder| {
            Ok(RunStatus {
                state: folder.state()?,
                stdout_bytes: folder.spool_size(Spool::Stdout)?,
                stderr_bytes: folder.spool_size(Spool::Stderr)?,
            })
        });
        Ok(status.await?.unwrap_or(RunStatus {
            state: RunState::Absent,
            stdout_bytes: 0,
            stderr_bytes: 0,
        }))
    }

    async fn send(&self, run: &RunId, number: u64, input: &RunInput) -> Result<(), HostError> {
        let input = input.clone();
        blocking("send an input to", self.path(run)?, move |path| {
            let folder = RunFolder::open(path)?
                .ok_or_else(|| io::Error::other("the run has not been started"))?;
            folder.queue_input(number, &input)?;
            wake(&folder)
        })
        .await
    }

    async fn append(&self, run: &RunId, mut number: u64, bytes: &[u8]) -> Result<u64, HostError> {
        let input = RunInput {
            bytes: bytes.into(),
            last: false,
        };
        blocking("send an input to", self.path(run)?, move |path| {
            let folder = RunFolder::open(path)?
                .ok_or_else(|| io::Error::other("the run has not been started"))?;
            while !folder.queue_input(number, &input)? {
                number += 1;
            }
            wake(&folder).map(|()| number)
        })
        .await
    }

    async fn read(
        &self,
        run: &RunId,
        spool: Spool,
        offset: u64,
        limit: usize,
    ) -> Result<Vec<u8>, HostError> {
        Ok(self
            .visit("read", run, move |folder| {
                folder.read_spool(spool, offset, limit)
            })
            .await?
            .unwrap_or_default())
    }

    async fn stop(&self, run: &RunId) -> Result<(), HostError> {
        self.visit("stop the run in", run, |folder| stop(&folder))
            .await
            .map(drop)
    }

    async fn discard(&self, run: &RunId) -> Result<(), HostError> {
        self.stop(run).await?;
        blocking("delete", self.path(run)?, |path| {
            if path.exists() {
                let scratch = scratch_beside(path)?;
                if_present(fs::rename(path, scratch.path().join("run")))?;
                scratch.close()?;
            }
            Ok(())
        })
        .await
    }

    async fn list(&self) -> Result<Vec<RunId>, HostError> {
        blocking("list", self.folder.clone(), |folder| {
            let mut runs = Vec::new();
            for entry in if_present(fs::read_dir(folder))?.into_iter().flatten() {
                let entry = entry?;
                match entry.file_name().to_str() {
                    Some(name) if is_run_name(name) && entry.path().is_dir() => {
                        runs.push(RunId::from(name))
                    }
                    Some(name) if name.starts_with(SCRATCH_PREFIX) => sweep(&entry.path()),
                    _ => {}
                }
            }
            runs.sort();
            Ok(runs)
        })
        .await
    }
}

async fn blocking<T: Send + 'static>(
    action: &'static str,
    path: PathBuf,
    work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Result<T, HostError> {
    let explain = HostError::io(action, &path);
    tokio::task::spawn_blocking(move || work(&path))
        .await
        .map_err(io::Error::other)
        .flatten()
        .map_err(explain)
}

pub(crate) fn check_run_name(run: &RunId) -> Result<(), HostError> {
    let refusal = || {
        io::Error::new(
            ErrorKind::InvalidInput,
            format!("{:?} is not a run's id", run.as_str()),
        )
    };
    if is_run_name(run.as_str()) {
        Ok(())
    } else {
        Err(HostError::io("find a run in", Path::new("runs"))(refusal()))
    }
}

fn is_run_name(name: &str) -> bool {
    !name.is_empty()
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

fn scratch_beside(path: &Path) -> io::Result<tempfile::TempDir> {
    let runs = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(runs)?;
    tempfile::Builder::new()
        .prefix(SCRATCH_PREFIX)
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(runs)
}

/// Removes scratch that a killed server left behind. What cannot be removed now is tried again at the next listing.
fn sweep(scratch: &Path) {
    let age = fs::metadata(scratch)
        .and_then(|folder| folder.modified())
        .ok()
        .and_then(|time| time.elapsed().ok());
    if age.is_some_and(|age| age > SCRATCH_LIFE) {
        let _ = fs::remove_dir_all(scratch);
    }
}

fn open_or_create(path: &Path, spec: &RunSpec) -> io::Result<RunFolder> {
    if let Some(folder) = RunFolder::open(path)? {
        return Ok(folder);
    }
    let draft = scratch_beside(path)?;
    RunFolder::draft(draft.path(), spec)?;
    // Of two callers at once, one loses the rename and uses the other's folder.
    let renamed = fs::rename(draft.path(), path);
    RunFolder::open(path)?
        .ok_or_else(|| renamed.err().unwrap_or_else(|| ErrorKind::NotFound.into()))
}

/// Makes the runner look at its folder now. SIGCONT also revives a runner that was suspended.
fn wake(folder: &RunFolder) -> io::Result<()> {
    folder
        .runner()?
        .map_or(Ok(()), |runner| runner.signal(Signal::CONT).map(drop))
}

fn stop(folder: &RunFolder) -> io::Result<()> {
    if matches!(folder.state()?, RunState::Ended(_)) {
        return Ok(());
    }
    if_present(folder.request_stop())?;
    wake(folder)?;
    let deadline = Instant::now() + PATIENCE;
    while folder.state()? == RunState::Running && Instant::now() < deadline {
        thread::sleep(PAUSE);
    }
    let (RunState::Running | RunState::Lost, Some(runner)) = (folder.state()?, folder.runner()?)
    else {
        return Ok(());
    };
    if (Tree {
        runner,
        mark: folder.mark()?,
        group: None,
    })
    .end(Some(Instant::now() + PATIENCE), || {})?
    {
        return Ok(());
    }
    Err(io::Error::new(
        ErrorKind::TimedOut,
        "some of its processes are still there after SIGKILL",
    ))
}
