//! The data folder: where each thing lies in it, and how its files are written.

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use flightdeck_domain::LogId;

use crate::host::HostError;

const STICKY: u32 = 0o1000;
const SHARED: [&str; 7] = [
    "rescued",
    "texts",
    "environments",
    "checkpoints",
    "agents.key",
    "environments.key",
    "checkpoint.key",
];

/// A server's own folder, and the one that it shares, which may be the same.
#[derive(Clone, Debug)]
pub struct DataFolder(PathBuf, PathBuf);

impl DataFolder {
    /// Makes the folder if need be, and keeps it for its owner alone.
    pub fn create(root: &Path) -> Result<Self, HostError> {
        create_private(root)?;
        let close = || match fs::metadata(root)?.permissions().mode() {
            mode if mode & 0o077 == 0 => Ok(()),
            mode if mode & STICKY != 0 => {
                Err(std::io::Error::other("it is a folder that all users share"))
            }
            mode => fs::set_permissions(root, fs::Permissions::from_mode(mode & 0o700)),
        };
        close().map_err(HostError::io("keep other users out of", root))?;
        root.canonicalize()
            .map(|root| Self(root.clone(), root))
            .map_err(HostError::io("open", root))
    }

    /// Keeps what every server of a deployment needs in `shared`, if that is given.
    pub fn sharing(self, shared: Option<&Path>) -> Result<Self, HostError> {
        Ok(Self(
            self.0,
            shared
                .map(Self::create)
                .transpose()?
                .map_or(self.1, |shared| shared.0),
        ))
    }

    fn path(&self, name: &str) -> PathBuf {
        if SHARED.contains(&name) {
            &self.1
        } else {
            &self.0
        }
        .join(name)
    }

    /// Where projects that live on other hosts have their replicas.
    pub fn guests(&self) -> PathBuf {
        self.path("guests")
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    /// Its own folder, and the shared one.
    pub fn folders(&self) -> [PathBuf; 2] {
        [self.0.clone(), self.1.clone()]
    }

    pub fn database(&self) -> PathBuf {
        self.0.join("flightdeck.db")
    }

    /// Where a backup has a repository for each project, with its unlanded snapshots. A restore keeps those there.
    pub fn rescued(&self) -> PathBuf {
        self.path("rescued")
    }

    pub fn texts(&self) -> PathBuf {
        self.path("texts")
    }

    /// Each log has its own, so that a server on another database never takes these runs for strays.
    pub fn runs(&self, log: &LogId) -> PathBuf {
        self.0.join("runs").join(log.as_str())
    }

    /// Where memory's curator works. It stays empty.
    pub fn studies(&self) -> PathBuf {
        self.0.join("studies")
    }

    pub fn commands(&self) -> PathBuf {
        self.0.join("commands")
    }

    /// Each log has its own, as with [`Self::runs`].
    pub fn environments(&self, log: &LogId) -> PathBuf {
        self.path("environments").join(log.as_str())
    }

    pub fn checkpoints(&self, log: &LogId) -> PathBuf {
        self.path("checkpoints").join(format!("{log}.jsonl"))
    }

    /// Copies what a deployment keeps beside its log, other than its long texts and its runs.
    pub fn copy_keepsakes(&self, to: &Self) -> Result<(), HostError> {
        let names = [
            "host-id",
            "owner.token",
            "agents.key",
            "environments.key",
            "checkpoint.key",
            "environments",
            "checkpoints",
        ];
        for path in names
            .iter()
            .flat_map(|name| crate::scrub::files_under(&self.path(name)))
        {
            match (
                fs::read(&path),
                path.strip_prefix(&self.1).or(path.strip_prefix(&self.0)),
            ) {
                (Err(error), _) if error.kind() != ErrorKind::NotFound => {
                    return Err(HostError::io("read", &path)(error));
                }
                (Ok(bytes), Ok(name)) => write_private(&to.0.join(name), &bytes)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Copies a backup's snapshots.
    pub fn copy_rescued(&self, to: &Self) -> Result<(), HostError> {
        crate::host::copy_tree(&self.rescued(), &to.rescued())
            .map_err(HostError::io("copy", &self.rescued()))
    }

    /// The one line in the file `name`. The first call writes what `make` gives.
    pub fn remembered(
        &self,
        name: &str,
        make: impl FnOnce() -> String,
    ) -> Result<String, HostError> {
        let path = self.path(name);
        match fs::read_to_string(&path) {
            Ok(line) if !line.trim().is_empty() => Ok(line.trim().to_owned()),
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(HostError::io("read", &path)(error))
            }
            _ => {
                let line = make();
                write_private(&path, format!("{line}\n").as_bytes())?;
                Ok(line)
            }
        }
    }
}

fn create_private(folder: &Path) -> Result<(), HostError> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)
        .map_err(HostError::io("create", folder))
}

/// Writes a file that only its owner can read. It appears whole or not at all, and survives a power cut.
pub fn write_private(path: &Path, bytes: &[u8]) -> Result<(), HostError> {
    let folder = path.parent().unwrap_or(Path::new("."));
    create_private(folder)?;
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        File::open(folder)?.sync_all()
    };
    write().map_err(HostError::io("write", path))
}

/// Runs file work off the async threads.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, HostError> + Send + 'static,
) -> Result<T, HostError> {
    let joined = tokio::task::spawn_blocking(work).await;
    joined.map_err(|error| {
        HostError::io("finish work in", Path::new("the data folder"))(error.into())
    })?
}
