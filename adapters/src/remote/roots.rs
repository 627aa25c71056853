//! Keeps the requests to a worker to the folders that it was given. It bounds what a server asks for, and not what a program does.

use std::path::{Component, Path, PathBuf};

use flightdeck_domain::{Code, Problem};

use super::{Bytes, HostRequest};
use crate::host::HostError;

/// Each is canonical.
pub(super) struct Roots(pub Vec<PathBuf>);

impl Roots {
    /// Whether it leads inside, through its symlinks. It need not exist.
    fn holds(&self, path: &Path) -> bool {
        let found = path
            .ancestors()
            .find_map(|part| Some((part.canonicalize().ok()?, path.strip_prefix(part).ok()?)));
        found
            .filter(|_| path.is_absolute())
            .is_some_and(|(real, rest)| {
                rest.components()
                    .all(|part| matches!(part, Component::Normal(_)))
                    && self.0.iter().any(|root| real.starts_with(root))
            })
    }

    /// For what acts on a symlink itself, wherever that points.
    fn holds_entry(&self, path: &Path) -> bool {
        let is_in_folder = path
            .file_name()
            .and(path.parent())
            .is_some_and(|folder| self.holds(folder));
        is_in_folder || self.0.iter().any(|root| root == path)
    }

    /// Git looks for a repository in every folder above its own. What lies outside is said not to be there.
    pub fn admit(&self, order: &mut HostRequest) -> Result<(), HostError> {
        let mut followed = Vec::<PathBuf>::new();
        let mut entries = Vec::<PathBuf>::new();
        let own = |bytes: &Bytes| bytes.path().to_owned();
        match order {
            HostRequest::Stat(paths) | HostRequest::ReadLinks(paths) => paths
                .iter_mut()
                .filter(|it| !self.holds_entry(it.path()))
                .for_each(|it| it.0.clear()),
            HostRequest::Exec(exec) => followed.push(exec.cwd.clone()),
            HostRequest::Start(_, spec) => followed.push(spec.cwd.clone()),
            HostRequest::Read(paths, _) => followed.extend(paths.iter().map(own)),
            HostRequest::Canonicalize(path)
            | HostRequest::List(path)
            | HostRequest::CreateFolder(path) => followed.push(own(path)),
            HostRequest::Write(path, _) | HostRequest::WriteNew(path, _) => entries.push(own(path)),
            HostRequest::Rename { from, to } => entries.extend([own(from), own(to)]),
            HostRequest::Remove(paths) | HostRequest::RemoveEmpty(paths) => {
                entries.extend(paths.iter().map(own))
            }
            HostRequest::Copy { from, to, names } => {
                entries.extend(
                    names
                        .iter()
                        .flat_map(|name| [&*from, &*to].map(|side| side.path().join(name.path()))),
                );
            }
            HostRequest::Contact
            | HostRequest::Surroundings
            | HostRequest::OutwaitDropped
            | HostRequest::FindProgram(_)
            | HostRequest::Status(_)
            | HostRequest::Send { .. }
            | HostRequest::Append { .. }
            | HostRequest::ReadSpool { .. }
            | HostRequest::Stop(_)
            | HostRequest::Discard(_)
            | HostRequest::ListRuns
            | HostRequest::Unfinished { .. } => {}
        }
        let outside = followed
            .iter()
            .find(|it| !self.holds(it))
            .or(entries.iter().find(|it| !self.holds_entry(it)));
        outside.map_or(Ok(()), |path| {
            let roots =
                Vec::from_iter(self.0.iter().map(|root| root.display().to_string())).join(", ");
            let message = format!("{} is outside the worker's roots", path.display());
            let hint = format!("keep to {roots}, or start the worker with another `--root`.");
            Err(HostError::Reported(Problem::new(
                Code::Forbidden,
                message,
                hint,
            )))
        })
    }
}
