//! The runner: a small process that owns one program's pipes, records its exit, and outlives the server.

mod folder;
mod ledger;
mod local;
mod pace;
mod pipes;
pub(crate) mod process;
pub mod shell;
mod supervisor;

use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use flightdeck_domain::RunId;
use serde::{Deserialize, Serialize};

pub(crate) use self::ledger::{Entry, Ledger};
pub use self::local::LocalRuns;
pub(crate) use self::local::check_run_name;
pub use self::pace::Pace;
pub use self::process::RunMark;
pub use self::supervisor::main;
use crate::host::{Environment, HostError};

/// How often a runner looks at its folder unasked, in case a server was killed between writing there and waking it.
const POLL: Duration = Duration::from_secs(1);

/// The runs on one host. Every call but `append` may be repeated, also by a server that has restarted in between.
#[async_trait]
pub trait Runs: Send + Sync {
    /// Starts the run unless it was started before. Afterwards its status is never [`RunState::Absent`].
    async fn start(&self, run: &RunId, spec: &RunSpec) -> Result<(), HostError>;

    async fn status(&self, run: &RunId) -> Result<RunStatus, HostError>;

    /// Queues input `number`, counted from 1. Inputs reach stdin in order, and a repeated number is dropped.
    async fn send(&self, run: &RunId, number: u64, input: &RunInput) -> Result<(), HostError>;

    /// Queues `bytes` under the first free number from `from` on, and gives that. A repeat queues them again.
    async fn append(&self, run: &RunId, from: u64, bytes: &[u8]) -> Result<u64, HostError>;

    /// Up to `limit` bytes of what the program wrote, from `offset` on.
    async fn read(
        &self,
        run: &RunId,
        spool: Spool,
        offset: u64,
        limit: usize,
    ) -> Result<Vec<u8>, HostError>;

    /// Ends the whole process tree, even if the runner itself is gone, and returns once none of it is left.
    async fn stop(&self, run: &RunId) -> Result<(), HostError>;

    /// Stops the run if need be, and deletes its folder.
    async fn discard(&self, run: &RunId) -> Result<(), HostError>;

    /// Every run that has a folder.
    async fn list(&self) -> Result<Vec<RunId>, HostError>;
}

/// With this variable set, the program's folder is flushed before its exit is published. Otherwise a power cut could
/// keep the news of a success, and lose the files.
pub const FLUSHES: &str = "FLIGHTDECK_FLUSH";
pub const LARGEST_SPOOL: u64 = 1 << 30;
/// Completes a sentence about the program.
pub const OVERFLOWED: &str = "was ended for printing more than 1 GiB";

/// A program to start under a runner.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunSpec {
    pub program: String,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    /// The whole environment. It is never written to disk.
    pub environment: Environment,
    /// The runner itself enforces this, so it holds while no server runs.
    pub timeout: Option<Duration>,
}

/// A piece of a run's standard input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunInput {
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// Close stdin after these bytes.
    pub last: bool,
}

/// One of the two files in which a runner keeps its program's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Spool {
    Stdout,
    Stderr,
}

/// The sizes are read after the state, so once the run is over they are final.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunStatus {
    pub state: RunState,
    pub stdout_bytes: u64,
    pub stderr_bytes: u64,
}

/// How far a run has come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RunState {
    /// The program was never started, so starting it repeats nothing.
    Absent,
    Running,
    /// The program and everything that it started have ended.
    Ended(Exit),
    /// The runner is gone and left no exit. Some of the tree may live on until [`Runs::stop`].
    Lost,
}

/// How a run's program ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// Ended by [`Runs::stop`], or by a signal to the runner.
    Stopped,
    TimedOut,
    /// It wrote more to a spool than [`LARGEST_SPOOL`].
    Overflowed,
    /// The program could not be started. `missing` says that it does not exist.
    NotStarted {
        reason: String,
        missing: bool,
    },
}
