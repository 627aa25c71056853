//! Flightdeck's own program, which runners and the guard are started from.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// Where this process was started from, before any upgrade.
static STARTED_FROM: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::env::current_exe().ok());

pub(crate) struct OwnProgram {
    path: PathBuf,
    is_this_process: bool,
}

impl OwnProgram {
    pub fn at(path: PathBuf) -> Self {
        Self {
            is_this_process: STARTED_FROM.as_ref() == Some(&path),
            path,
        }
    }

    /// While an upgrade replaces the file, it may be missing or half written. Linux still has the image that we run.
    pub fn to_run(&self) -> PathBuf {
        let image = PathBuf::from(format!("/proc/{}/exe", std::process::id()));
        let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        let is_replaced = self.is_this_process
            && identity(&image).is_some_and(|own| identity(&self.path) != Some(own));
        if is_replaced {
            image
        } else {
            self.path.clone()
        }
    }
}
