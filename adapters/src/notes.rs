//! The folder of a project's notes. Anyone who can commit may have filled it, so no symlink in it is followed.

use std::path::{Path, PathBuf};

use flightdeck_domain::memory::note::{FOLDER, Flaw, LARGEST, MOST_NOTES, Note, Warning};
use flightdeck_domain::{Code, Problem, boxed};

use crate::host::{FileKind, Host, HostError, resolve_inside};

/// Of any kind, so that a folder that was put there by mistake is not walked to its end.
const MOST_ENTRIES: usize = 20_000;

/// A project's notes on its host.
pub struct NoteFolder<'a> {
    host: &'a dyn Host,
    root: &'a Path,
}

fn is_markdown(path: &Path) -> bool {
    path.extension()
        .is_some_and(|it| it.eq_ignore_ascii_case("md") || it.eq_ignore_ascii_case("markdown"))
}

fn unreadable(path: &str, error: &HostError) -> Warning {
    let cause =
        std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string);
    Warning::new(path, Flaw::Unreadable, format!("cannot be read: {cause}"))
}

impl<'a> NoteFolder<'a> {
    /// `root` is that of the project's main checkout.
    pub fn of(host: &'a dyn Host, root: &'a str) -> Self {
        Self {
            host,
            root: Path::new(root),
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.join(FOLDER).join(name)
    }

    async fn leads_outside(&self) -> Result<bool, HostError> {
        Ok(resolve_inside(self.host, self.root, Path::new(FOLDER))
            .await?
            .is_none())
    }

    /// Each Markdown file with its bytes, in the order of their paths, and a warning for each that cannot be had.
    /// It makes no folder.
    #[boxed]
    pub async fn read(&self) -> (Vec<(String, Vec<u8>)>, Vec<Warning>) {
        let mut warnings = Vec::new();
        let names = self.list(&mut warnings).await;
        let paths = Vec::from_iter(names.iter().map(|name| self.path(name)));
        let limit = LARGEST as u64 + 1;
        let mut together = self
            .host
            .read_all(&paths, limit)
            .await
            .ok()
            .map(Vec::into_iter);
        let mut files = Vec::new();
        for (name, path) in names.into_iter().zip(paths) {
            // One file that cannot be read fails the whole call, so each is then read by itself.
            let read = match &mut together {
                Some(all) => Ok(all.next().flatten()),
                None => self
                    .host
                    .read_all(&[path], limit)
                    .await
                    .map(|mut one| one.pop().flatten()),
            };
            match read {
                Ok(bytes) => files.extend(bytes.map(|bytes| (name, bytes))),
                Err(error) => warnings.push(unreadable(&name, &error)),
            }
        }
        (files, warnings)
    }

    async fn list(&self, warnings: &mut Vec<Warning>) -> Vec<String> {
        let mut folders = vec![String::new()];
        let mut names = Vec::new();
        let mut seen = 0;
        while let Some(folder) = folders.pop().filter(|_| seen < MOST_ENTRIES) {
            let entries = self.entries(&folder).await.unwrap_or_else(|error| {
                warnings.push(unreadable(&folder, &error));
                Vec::new()
            });
            if seen == 0 && !entries.is_empty() && self.leads_outside().await.unwrap_or(true) {
                warnings.push(Warning::new(
                    "",
                    Flaw::Symlink,
                    "is left out: a symlink leads it out of the project",
                ));
                break;
            }
            seen += entries.len();
            for (name, kind) in entries {
                let path = format!("{folder}{}", name.to_string_lossy());
                match kind {
                    FileKind::Symlink => warnings.push(Warning::new(
                        &path,
                        Flaw::Symlink,
                        "is left out: it is a symlink",
                    )),
                    FileKind::File if !is_markdown(&name) => {}
                    _ if name.to_str().is_none() => {
                        warnings.push(Warning::new(
                            &path,
                            Flaw::Unreadable,
                            "is left out: its name is not UTF-8",
                        ));
                    }
                    FileKind::Folder => folders.push(path + "/"),
                    FileKind::File => names.push(path),
                    FileKind::Other => {}
                }
            }
        }
        names.sort();
        if names.len() > MOST_NOTES || seen >= MOST_ENTRIES {
            let cause = format!("holds too much, so only its first {MOST_NOTES} notes are read");
            warnings.push(Warning::new("", Flaw::CountLimit, cause));
        }
        names.truncate(MOST_NOTES);
        names
    }

    /// Names that start with a dot are editors' and git's own.
    async fn entries(&self, folder: &str) -> Result<Vec<(PathBuf, FileKind)>, HostError> {
        let mut names = self.host.list(&self.path(folder)).await?;
        names.retain(|name| !name.to_string_lossy().starts_with('.'));
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let found = self
            .host
            .stat_all(&Vec::from_iter(
                names.iter().map(|name| self.path(folder).join(name)),
            ))
            .await?;
        Ok(names
            .into_iter()
            .zip(found)
            .filter_map(|(name, info)| Some((name, info?.kind)))
            .collect())
    }

    /// The only thing that makes the folder. `count` is how many notes it holds.
    #[boxed]
    pub async fn create(&self, name: &str, text: &str, count: usize) -> Result<(), Problem> {
        if count >= MOST_NOTES {
            return Err(Problem::invalid(
                format!("{FOLDER} holds {MOST_NOTES} notes already"),
                "delete or join some.",
            ));
        }
        if self.leads_outside().await? {
            let message = format!("{FOLDER} is not a folder inside {}", self.root.display());
            return Err(Problem::invalid(
                message,
                "check that the project is there, and remove any symlink on the way.",
            ));
        }
        match self
            .host
            .write_new(&self.path(name), text.as_bytes())
            .await?
        {
            true => Ok(()),
            false => Err(Problem::new(
                Code::AlreadyExists,
                format!("{FOLDER}/{name} exists already"),
                "try again.",
            )),
        }
    }

    /// The file is looked at once more, since an editor takes no lock of ours.
    #[boxed]
    pub async fn replace(&self, note: &Note, text: &str) -> Result<(), Problem> {
        let path = self.path(&note.path);
        let revision = Note::revision_of(&self.host.read(&path).await?.unwrap_or_default());
        note.require_revision(&note.revision, &revision)?;
        Ok(self.host.write(&path, text.as_bytes()).await?)
    }
}
