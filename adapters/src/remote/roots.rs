//! Keeps a worker's orders to the folders that it was given. It bounds what a server asks for, and not what a program does.

use std::path::{Component, Path, PathBuf};

use flightdeck_domain::{Code, Problem};

use super::{Bytes, Order};
use crate::host::HostError;

/// Each is canonical.
pub(super) struct Roots(pub Vec<PathBuf>);

impl Roots {
    /// Whether it leads inside, through its symlinks. It need not exist.
    fn holds(&self, path: &Path) -> bool {
        let found = path.ancestors().find_map(|part| Some((part.canonicalize().ok()?, path.strip_prefix(part).ok()?)));
        found.filter(|_| path.is_absolute()).is_some_and(|(real, rest)| {
            rest.components().all(|part| matches!(part, Component::Normal(_)))
                && self.0.iter().any(|root| real.starts_with(root))
        })
    }

    /// For what acts on a symlink itself, wherever that points.
    fn holds_entry(&self, path: &Path) -> bool {
        let is_in_folder = path.file_name().and(path.parent()).is_some_and(|folder| self.holds(folder));
        is_in_folder || self.0.iter().any(|root| root == path)
    }

    /// Git looks for a repository in every folder above its own. What lies outside is said not to be there.
    pub fn admit(&self, order: &mut Order) -> Result<(), HostError> {
        let (mut followed, mut entries) = (Vec::<PathBuf>::new(), Vec::<PathBuf>::new());
        let own = |bytes: &Bytes| bytes.path().to_owned();
        match order {
            Order::Stat(paths) | Order::ReadLinks(paths) => {
                paths.iter_mut().filter(|it| !self.holds_entry(it.path())).for_each(|it| it.0.clear())
            }
            Order::Exec(exec) => followed.push(exec.cwd.clone()),
            Order::Start(_, spec) => followed.push(spec.cwd.clone()),
            Order::Read(paths, _) => followed.extend(paths.iter().map(own)),
            Order::Canonicalize(path) | Order::List(path) | Order::CreateFolder(path) => followed.push(own(path)),
            Order::Write(path, _) | Order::WriteNew(path, _) => entries.push(own(path)),
            Order::Rename { from, to } => entries.extend([own(from), own(to)]),
            Order::Remove(paths) | Order::RemoveEmpty(paths) => entries.extend(paths.iter().map(own)),
            Order::Copy { from, to, names } => {
                entries.extend(names.iter().flat_map(|name| [&*from, &*to].map(|side| side.path().join(name.path()))));
            }
            Order::Contact
            | Order::Surroundings
            | Order::OutwaitDropped
            | Order::FindProgram(_)
            | Order::Status(_)
            | Order::Send { .. }
            | Order::Append { .. }
            | Order::ReadSpool { .. }
            | Order::Stop(_)
            | Order::Discard(_)
            | Order::ListRuns
            | Order::Unfinished { .. } => {}
        }
        let outside = followed.iter().find(|it| !self.holds(it)).or(entries.iter().find(|it| !self.holds_entry(it)));
        outside.map_or(Ok(()), |path| {
            let roots = Vec::from_iter(self.0.iter().map(|root| root.display().to_string())).join(", ");
            let message = format!("{} is outside the worker's roots", path.display());
            let hint = format!("keep to {roots}, or start the worker with another `--root`.");
            Err(HostError::Reported(Problem::new(Code::Forbidden, message, hint)))
        })
    }
}
