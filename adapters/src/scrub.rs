//! Takes secrets out of the files of the data folder.

use std::fs::{self, File};
use std::io::{ErrorKind, Result};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use flightdeck_domain::boxed;
use flightdeck_domain::log::Scrubber;

use crate::data_folder::{DataFolder, blocking};
use crate::host::HostError;

const WINDOW: usize = 4 << 20;
const FILLER: u8 = b'*';

/// Every plain file at or under `path`.
pub(crate) fn files_under(path: &Path) -> Vec<PathBuf> {
    match fs::symlink_metadata(path) {
        Ok(it) if it.is_dir() => fs::read_dir(path)
            .into_iter()
            .flatten()
            .flatten()
            .flat_map(|it| files_under(&it.path()))
            .collect(),
        Ok(it) if it.is_file() => vec![path.to_owned()],
        _ => Vec::new(),
    }
}

/// Whether the file holds the secret. Filler is of the same length, so that no offset into a spool moves.
fn search(path: &Path, scrubber: &Scrubber, fills: bool) -> Result<bool> {
    let file = match File::options().read(true).write(fills).open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        file => file?,
    };
    let size = file.metadata()?.len();
    let overlap = scrubber.forms().first().map_or(0, String::len);
    let mut found = false;
    for start in (0..size).step_by(WINDOW) {
        let mut window = vec![0; (WINDOW + overlap).min((size - start) as usize)];
        file.read_exact_at(&mut window, start)?;
        for form in scrubber.forms() {
            for at in memchr::memmem::find_iter(&window, form) {
                found = true;
                if fills {
                    file.write_all_at(&vec![FILLER; form.len()], start + at as u64)?;
                }
            }
        }
    }
    if found && fills {
        file.sync_all().map(|()| true)
    } else {
        Ok(found)
    }
}

impl DataFolder {
    /// Fills the secret in in the runners' folders and the server's own log, and removes the long texts that hold it.
    /// No event may name those any more, so one that was kept after `began` is spared. With no `began`, it only looks.
    /// Gives how many files held it.
    #[boxed]
    pub async fn scrub(
        &self,
        scrubber: Scrubber,
        began: Option<SystemTime>,
    ) -> std::result::Result<usize, HostError> {
        let folder = self.clone();
        blocking(move || {
            let mut count = 0;
            for path in ["runs", "commands", "server.log"]
                .iter()
                .flat_map(|name| files_under(&folder.root().join(name)))
            {
                count += usize::from(
                    search(&path, &scrubber, began.is_some())
                        .map_err(HostError::io("scrub", &path))?,
                );
            }
            for path in files_under(&folder.texts()) {
                if search(&path, &scrubber, false).map_err(HostError::io("read", &path))? {
                    count += 1;
                    if fs::metadata(&path)
                        .and_then(|it| it.modified())
                        .is_ok_and(|kept| Some(kept) < began)
                    {
                        fs::remove_file(&path).map_err(HostError::io("remove", &path))?;
                    }
                }
            }
            Ok(count)
        })
        .await
    }
}
