//! Hosts: where processes and git run. No caller asks which kind of host it has.

mod environment;
mod files;
mod inside;
mod local;
mod own_program;
mod process;
mod surroundings;
#[cfg(test)]
pub(crate) mod tests;
mod variable_input;

use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use flightdeck_domain::{Code, Explain, Problem};
use serde::{Deserialize, Serialize};

pub use self::environment::Environment;
pub(crate) use self::files::copy as copy_tree;
pub use self::inside::resolve_inside;
pub use self::local::{LocalHost, machine_name, platform};
pub(crate) use self::own_program::OwnProgram;
pub(crate) use self::process::Group;
pub use self::surroundings::Surroundings;
use crate::runner::Runs;

/// Each call is one round trip to a remote host, so those that may concern many files take them all at once.
#[async_trait]
pub trait Host: Send + Sync {
    /// The environment that the host gives to every program, before any from a caller is laid over it.
    fn environment(&self) -> &Environment;

    /// What to give a program that is run for a caller.
    fn environment_for(&self, caller: &Environment) -> Environment {
        self.environment().clone().for_caller(caller)
    }

    async fn contact(&self) -> Result<Contact, HostError>;

    async fn surroundings(&self) -> Result<Surroundings, HostError>;

    /// Long work goes here, so that it outlives the server.
    fn runs(&self) -> &dyn Runs;

    /// Runs a short command to its end, with no terminal. When it times out, or the future is dropped, its process
    /// group gets SIGTERM and then SIGKILL.
    async fn exec(&self, command: Exec) -> Result<Output, HostError>;

    /// Returns once the commands whose futures were dropped before this call have ended.
    async fn outwait_dropped(&self);

    /// Where `program`, a name or a path, would be found with `environment`'s PATH.
    async fn find_program(
        &self,
        program: &str,
        environment: &Environment,
    ) -> Result<Option<PathBuf>, HostError>;

    /// Where this process can open `path` directly, if it can.
    fn local_path(&self, path: &Path) -> Option<PathBuf>;

    /// The absolute path with every symlink resolved. `None` when nothing is there.
    async fn canonicalize(&self, path: &Path) -> Result<Option<PathBuf>, HostError>;

    /// Describes each path itself, not what a symlink points to. `None` when nothing is there.
    async fn stat_all(&self, paths: &[PathBuf]) -> Result<Vec<Option<FileInfo>>, HostError>;

    /// The first `limit` bytes of each file. `None` for whatever is not a file.
    async fn read_all(
        &self,
        paths: &[PathBuf],
        limit: u64,
    ) -> Result<Vec<Option<Vec<u8>>>, HostError>;

    /// What each symlink says. `None` for whatever is not a symlink.
    async fn read_links(&self, paths: &[PathBuf]) -> Result<Vec<Option<PathBuf>>, HostError>;

    /// The names in `folder`, sorted. A missing folder has none.
    async fn list(&self, folder: &Path) -> Result<Vec<PathBuf>, HostError>;

    /// Creates or replaces a file in one step, making its folder if need be.
    async fn write(&self, path: &Path, bytes: &[u8]) -> Result<(), HostError>;

    /// Like [`Host::write`], but returns false and changes nothing when something is there.
    async fn write_new(&self, path: &Path, bytes: &[u8]) -> Result<bool, HostError>;

    /// Makes a folder and its parents, unless they exist.
    async fn create_folder(&self, path: &Path) -> Result<(), HostError>;

    /// Copies the files, symlinks and folders at the relative paths `names` from one folder to another. Files keep
    /// their mode and time, and appear whole. What is missing in `from`, or already in `to`, is passed over.
    async fn copy(&self, from: &Path, to: &Path, names: &[PathBuf]) -> Result<(), HostError>;

    /// Moves a file over a file, or a folder over an empty folder, in one step.
    async fn rename(&self, from: &Path, to: &Path) -> Result<(), HostError>;

    /// Removes whatever is at each path, in order, read-only folders included. Symlinks are not followed.
    async fn remove_all(&self, paths: &[PathBuf]) -> Result<(), HostError>;

    /// Removes, in order, those of `folders` that are empty.
    async fn remove_empty_folders(&self, folders: &[PathBuf]) -> Result<(), HostError>;

    async fn stat(&self, path: &Path) -> Result<Option<FileInfo>, HostError> {
        Ok(self.stat_all(&[path.to_owned()]).await?.pop().flatten())
    }

    /// A small file: up to 16 MiB of it.
    async fn read(&self, path: &Path) -> Result<Option<Vec<u8>>, HostError> {
        Ok(self
            .read_all(&[path.to_owned()], 16 << 20)
            .await?
            .pop()
            .flatten())
    }

    async fn remove(&self, path: &Path) -> Result<(), HostError> {
        self.remove_all(&[path.to_owned()]).await
    }
}

/// How a program on a host reaches the server.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Contact {
    pub url: String,
    /// The `flightdeck` program there.
    pub program: String,
}

/// A short command, with its input and its limits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exec {
    pub program: String,
    pub args: Vec<std::ffi::OsString>,
    pub cwd: PathBuf,
    /// The whole environment: nothing else is inherited.
    pub environment: Environment,
    #[serde(with = "serde_bytes")]
    pub stdin: Vec<u8>,
    pub timeout: Duration,
    /// How many bytes of stdout to pass over before keeping any.
    pub stdout_skip: u64,
    /// How many bytes of stdout to keep. A program that writes more is ended.
    pub stdout_limit: usize,
}

impl Exec {
    /// A command with no arguments or input, which may take a minute and print 1 MiB.
    pub fn new(
        program: impl Into<String>,
        cwd: impl Into<PathBuf>,
        environment: Environment,
    ) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            cwd: cwd.into(),
            environment,
            stdin: Vec::new(),
            timeout: Duration::from_secs(60),
            stdout_skip: 0,
            stdout_limit: 1 << 20,
        }
    }
}

/// How an [`Exec`] ended, and what it printed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Output {
    /// `None` when a signal ended the program.
    pub code: Option<i32>,
    #[serde(with = "serde_bytes")]
    pub stdout: Vec<u8>,
    /// The last 64 KiB.
    #[serde(with = "serde_bytes")]
    pub stderr: Vec<u8>,
    /// The program wrote past [`Exec::stdout_limit`].
    pub truncated: bool,
}

/// What a program printed, without the escape sequences that it meant for a terminal.
pub fn without_colour(printed: &str) -> String {
    console::strip_ansi_codes(printed).into_owned()
}

/// The kind and the size of what is at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileInfo {
    pub kind: FileKind,
    pub bytes: u64,
}

/// What something in a folder is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, async_graphql::Enum)]
#[graphql(name = "EntryType")]
pub enum FileKind {
    /// A plain file.
    File,
    /// A folder.
    Folder,
    /// A symlink, whatever it leads to.
    Symlink,
    /// Such as a socket.
    Other,
}

#[derive(Debug, thiserror::Error)]
pub enum HostError {
    #[error("`{program}` is not installed, or is not on PATH")]
    NotInstalled { program: String },
    #[error("`{program}` did not finish within {} seconds", after.as_secs())]
    TimedOut { program: String, after: Duration },
    /// [`Host::exec`] ended a command at its timeout. `stderr` may say what it was waiting for.
    #[error("`{program}` was stopped after {} seconds", after.as_secs())]
    Overran {
        program: String,
        after: Duration,
        stderr: String,
    },
    #[error("cannot {action} {}: {source}", path.display())]
    Io {
        action: &'static str,
        path: PathBuf,
        source: std::io::Error,
    },
    /// By another machine, or about the way to it.
    #[error("{0}")]
    Reported(Problem),
}

impl HostError {
    pub fn unreachable(host: &str, why: impl std::fmt::Display) -> Self {
        let hint = "`flightdeck host list` shows which can be reached. Its work is kept, and goes on once it is back.";
        Self::Reported(Problem::new(
            Code::HostUnreachable,
            format!("cannot reach host {host}: {why}"),
            hint,
        ))
    }

    /// A host's refusal of a leader that has been succeeded. To that one, the host is out of reach from now on.
    pub fn succeeded() -> Self {
        Self::Reported(Problem::new(
            Code::HostUnreachable,
            "another server leads now",
            "it takes the work over.",
        ))
    }

    pub(crate) fn garbled() -> Self {
        let hint = "check that it has a POSIX shell, or that its worker is of this version.";
        Self::Reported(Problem::new(
            Code::HostFailed,
            "the host's answer makes no sense",
            hint,
        ))
    }

    /// For `map_err`: says what was being done, and to what.
    pub(crate) fn io(
        action: &'static str,
        path: &Path,
    ) -> impl FnOnce(std::io::Error) -> Self + use<> {
        let path = path.to_owned();
        move |source| Self::Io {
            action,
            path,
            source,
        }
    }
}

impl Explain for HostError {
    fn code(&self) -> Code {
        match self {
            Self::Reported(problem) => problem.code,
            Self::NotInstalled { .. } => Code::NotInstalled,
            Self::TimedOut { .. } | Self::Overran { .. } | Self::Io { .. } => Code::HostFailed,
        }
    }

    fn hint(&self) -> String {
        match self {
            Self::Reported(problem) => problem.hint.inline().into(),
            Self::NotInstalled { program } => format!("install `{program}`, then try again."),
            Self::TimedOut { .. } | Self::Overran { .. } => {
                "check the host's load and disk, then try again.".into()
            }
            Self::Io { .. } => {
                "check the path's permissions and the free disk space, then try again.".into()
            }
        }
    }
}
