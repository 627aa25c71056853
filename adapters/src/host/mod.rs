//! Hosts: where processes and git run. No caller asks which kind of host it has.

mod environment;

use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use flightdeck_domain::{Code, Explain};

pub use self::environment::Environment;
use crate::runner::Runs;

#[async_trait]
pub trait Host: Send + Sync {
    /// The environment that the host gives to every program, before any from a caller is laid over it.
    fn environment(&self) -> &Environment;

    /// Long work goes here, so that it outlives the server.
    fn runs(&self) -> &dyn Runs;

    /// Runs a short command to its end. When it times out, or the future is dropped, its process tree is ended.
    async fn exec(&self, command: Exec) -> Result<Output, HostError>;

    /// Where `program`, a name or a path, would be found with `environment`'s PATH.
    async fn find_program(&self, program: &str, environment: &Environment) -> Result<Option<PathBuf>, HostError>;

    /// Describes `path` itself, not what a symlink points to. `None` when nothing is there.
    async fn stat(&self, path: &Path) -> Result<Option<FileInfo>, HostError>;
}

#[derive(Clone, Debug)]
pub struct Exec {
    pub program: String,
    pub args: Vec<std::ffi::OsString>,
    pub cwd: PathBuf,
    /// The whole environment: nothing else is inherited.
    pub environment: Environment,
    pub stdin: Vec<u8>,
    pub timeout: Duration,
}

#[derive(Clone, Debug)]
pub struct Output {
    /// `None` when a signal ended the program.
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileInfo {
    pub kind: FileKind,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    File,
    Folder,
    Symlink,
    Other,
}

#[derive(Debug, thiserror::Error)]
pub enum HostError {
    #[error("`{program}` is not installed, or is not on PATH")]
    NotInstalled { program: String },
    #[error("`{program}` did not finish within {} seconds", after.as_secs())]
    TimedOut { program: String, after: Duration },
    #[error("cannot {action} {}: {source}", path.display())]
    Io { action: &'static str, path: PathBuf, source: std::io::Error },
}

impl HostError {
    /// For `map_err`: says what was being done, and to what.
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(std::io::Error) -> Self + use<> {
        let path = path.to_owned();
        move |source| Self::Io { action, path, source }
    }
}

impl Explain for HostError {
    fn code(&self) -> Code {
        match self {
            Self::NotInstalled { .. } => Code::NotInstalled,
            Self::TimedOut { .. } | Self::Io { .. } => Code::HostFailed,
        }
    }

    fn hint(&self) -> String {
        match self {
            Self::NotInstalled { program } => format!("install `{program}`, then try again."),
            Self::TimedOut { .. } => "check the host's load and disk, then try again.".into(),
            Self::Io { .. } => "check the path's permissions and the free disk space, then try again.".into(),
        }
    }
}
