//! The settings of one server's machine. Whatever the API edits is events instead.

use std::path::PathBuf;
use std::time::Duration;

use flightdeck_adapters::store::DatabaseUrl;

/// How one server is set up.
#[derive(Clone, Debug)]
pub struct Settings {
    pub data_dir: PathBuf,
    /// `None` is SQLite in the data folder.
    pub database_url: Option<DatabaseUrl>,
    /// `None` is the data folder.
    pub shared_dir: Option<PathBuf>,
    /// Where the other servers reach this one. `None` is `url`.
    pub peer_url: Option<String>,
    pub terminal_programs: Vec<String>,
    /// Where agents reach this server.
    pub url: String,
    /// The `flightdeck` program, which is also the runner.
    pub program: PathBuf,
    /// `None` is `worktrees` in the data folder.
    pub worktrees_dir: Option<PathBuf>,
    /// Whether programs run under the guard, on the hosts that have one.
    pub guard: bool,
    /// Whether nothing is to be appended or acted on.
    pub read_only: bool,
    pub limits: Limits,
}

/// How much one server takes on, and how long it waits.
#[derive(Clone, Debug)]
pub struct Limits {
    /// How many commands may share one commit.
    pub largest_batch: usize,
    pub max_running_turns: usize,
    pub max_running_setups: usize,
    pub max_running_checks: usize,
    pub first_port: u16,
    pub ports_per_attempt: u16,
    /// How much new data one snapshot may take.
    pub snapshot_limit_bytes: u64,
    /// How long an agent's process is kept between turns.
    pub idle_timeout: Duration,
    /// How long an agent may go without progress before its turn fails.
    pub stall_timeout: Duration,
    /// How long an agent may be silent before a person is told.
    pub silence: Duration,
    /// How long a landing's commit, with its hooks and signing, may take.
    pub commit_timeout: Duration,
    /// How long a host may be away before the work on it fails.
    pub host_timeout: Duration,
    /// How long a server may be silent before another takes over.
    pub lease: Duration,
    /// How often a forge is asked for changes, when no webhook says that there are any.
    pub forge_poll: Duration,
    /// The hosts that the built-in loop may fetch from although their addresses are not public.
    pub web_fetch_private_hosts: Vec<String>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            largest_batch: 256,
            max_running_turns: 8,
            max_running_setups: 4,
            max_running_checks: 4,
            first_port: 20_000,
            ports_per_attempt: 10,
            snapshot_limit_bytes: 512 * 1024 * 1024,
            idle_timeout: Duration::from_secs(300),
            stall_timeout: Duration::from_secs(600),
            silence: Duration::from_secs(900),
            commit_timeout: Duration::from_secs(120),
            host_timeout: Duration::from_secs(600),
            lease: Duration::from_secs(10),
            forge_poll: Duration::from_secs(60),
            web_fetch_private_hosts: Vec::new(),
        }
    }
}
