//! Tells whether a path stays inside a folder, wherever its symlinks lead.

use std::path::{Component, Path, PathBuf};

use flightdeck_domain::boxed;

use super::{Host, HostError};

/// Where `path` really is, relative to `folder`, or `None` if that is outside. It need not exist yet.
#[boxed]
pub async fn resolve_inside(
    host: &dyn Host,
    folder: &Path,
    path: &Path,
) -> Result<Option<PathBuf>, HostError> {
    let (whole, Some(folder)) = (folder.join(path), host.canonicalize(folder).await?) else {
        return Ok(None);
    };
    for existing in whole.ancestors() {
        if let Some(real) = host.canonicalize(existing).await? {
            let missing = whole.strip_prefix(existing).unwrap_or(&whole);
            let goes_straight_down = missing
                .components()
                .all(|part| matches!(part, Component::Normal(_)));
            let real = real
                .components()
                .chain(missing.components())
                .collect::<PathBuf>();
            return Ok(real
                .strip_prefix(&folder)
                .ok()
                .filter(|_| goes_straight_down)
                .map(Path::to_owned));
        }
        // A symlink to something that is not there yet would be followed by a write.
        if host.stat(existing).await?.is_some() {
            break;
        }
    }
    Ok(None)
}
