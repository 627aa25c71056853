//! This machine's files. Everything here blocks.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::{FileInfo, FileKind};

/// A copy is made under this name, then renamed. The name is fixed so that a repeat cleans up after a crash.
const PARTIAL_COPY: &str = ".flightdeck-partial-copy";

/// Turns "nothing is there" into `None`.
pub(super) fn present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        result => result.map(Some),
    }
}

pub(super) fn stat(path: &Path) -> io::Result<Option<FileInfo>> {
    Ok(present(fs::symlink_metadata(path))?.map(|metadata| {
        let kind = match metadata.file_type() {
            kind if kind.is_file() => FileKind::File,
            kind if kind.is_dir() => FileKind::Folder,
            kind if kind.is_symlink() => FileKind::Symlink,
            _ => FileKind::Other,
        };
        FileInfo {
            kind,
            bytes: metadata.len(),
        }
    }))
}

pub(super) fn read(path: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
    // Opening a named pipe would wait for ever.
    if !present(fs::metadata(path))?.is_some_and(|metadata| metadata.is_file()) {
        return Ok(None);
    }
    let Some(file) = present(File::open(path))? else {
        return Ok(None);
    };
    let mut bytes = Vec::new();
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

pub(super) fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = present(fs::read_dir(folder))?.into_iter().flatten();
    let mut names = entries
        .map(|entry| Ok(entry?.file_name().into()))
        .collect::<io::Result<Vec<PathBuf>>>()?;
    names.sort();
    Ok(names)
}

/// Returns false, having changed nothing, when something is there and `replace` is not set.
pub(super) fn write(path: &Path, bytes: &[u8], replace: bool) -> io::Result<bool> {
    let folder = make_parent(path)?;
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    file.write_all(bytes)?;
    // A lock that a power cut had emptied could not be told from somebody else's.
    if !replace && path.extension().is_some_and(|it| it == "lock") {
        file.as_file().sync_data()?;
    }
    // An edited script must still be executable, and an edited secret still private.
    if let Some(old) = present(fs::symlink_metadata(path))?.filter(fs::Metadata::is_file) {
        file.as_file().set_permissions(old.permissions())?;
    }
    match if replace {
        file.persist(path)
    } else {
        file.persist_noclobber(path)
    } {
        Err(refused) if refused.error.kind() == ErrorKind::AlreadyExists => Ok(false),
        result => Ok(result.map(|_| true)?),
    }
}

fn make_parent(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    Ok(folder)
}

pub(crate) fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let Some(source) = present(fs::symlink_metadata(from))? else {
        return Ok(());
    };
    let there = stat(to)?.map(|info| info.kind);
    if source.is_dir() && matches!(there, None | Some(FileKind::Folder)) {
        fs::create_dir_all(to)?;
        // Others gain no access that the original denies them, and we keep the right to fill it.
        if there.is_none() {
            fs::set_permissions(
                to,
                Permissions::from_mode(source.permissions().mode() | 0o700),
            )?;
        }
        return list(from)?
            .iter()
            .try_for_each(|name| copy(&from.join(name), &to.join(name)));
    }
    if there.is_none() && source.is_symlink() {
        make_parent(to)?;
        symlink(fs::read_link(from)?, to)?;
    } else if there.is_none() && source.is_file() {
        let partial = make_parent(to)?.join(PARTIAL_COPY);
        present(fs::remove_file(&partial))?;
        fs::copy(from, &partial)?;
        File::open(&partial)?.set_modified(source.modified()?)?;
        fs::rename(&partial, to)?;
    }
    Ok(())
}

pub(super) fn remove(path: &Path) -> io::Result<()> {
    let removed = match stat(path)? {
        None => return Ok(()),
        Some(FileInfo {
            kind: FileKind::Folder,
            ..
        }) => fs::remove_dir_all(path).or_else(|_| {
            unlock(path)?;
            fs::remove_dir_all(path)
        }),
        Some(_) => fs::remove_file(path),
    };
    present(removed).map(drop)
}

/// Makes every folder under `path` writable. Module caches, for one, are left read-only.
fn unlock(path: &Path) -> io::Result<()> {
    if stat(path)?.is_some_and(|info| info.kind == FileKind::Folder) {
        fs::set_permissions(path, Permissions::from_mode(0o700))?;
        list(path)?
            .iter()
            .try_for_each(|name| unlock(&path.join(name)))?;
    }
    Ok(())
}

pub(super) fn remove_if_empty(folder: &Path) -> io::Result<()> {
    match fs::remove_dir(folder) {
        Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Ok(()),
        result => present(result).map(drop),
    }
}
