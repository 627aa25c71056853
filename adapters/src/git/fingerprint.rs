//! Fingerprints, which show whether a path has changed without storing what it holds.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::command::{fields_and_path, folders_of, records, under};
use super::layout::scratch_name;
use super::scan::Scan;
use super::snapshot::Nested;
use super::{GitError, Repo};
use crate::host::FileKind;

/// The fingerprint of a path where nothing is.
pub(super) const ABSENT: &str = "absent";

type Fingerprints = BTreeMap<PathBuf, String>;

impl Repo {
    /// A nested repository has one for all of it. A plain folder has none, nor has a path beyond a file or a symlink.
    pub(super) async fn fingerprints(
        &self,
        top: &Scan,
        nested: &Nested,
        paths: &BTreeSet<PathBuf>,
    ) -> Result<Fingerprints, GitError> {
        let mut prints = self.file_prints(top, paths).await?;
        for repository in top.linked.intersection(paths) {
            let mut digest = Sha256::new();
            for (path, (scan, history)) in nested {
                if path.starts_with(repository) {
                    let changed: BTreeSet<_> = scan.changed.keys().cloned().collect();
                    let files = self.file_prints(scan, &changed).await?;
                    digest.update(format!("{path:?} {history:?} {files:?}"));
                    digest.update(scan.git(self).words("ls-files -z --stage").bytes().await?);
                }
            }
            prints.insert(repository.clone(), hex::encode(digest.finalize()));
        }
        Ok(prints)
    }

    async fn file_prints(
        &self,
        scan: &Scan,
        paths: &BTreeSet<PathBuf>,
    ) -> Result<Fingerprints, GitError> {
        let all: BTreeSet<&Path> = paths
            .iter()
            .flat_map(|path| folders_of(path).chain([&**path]))
            .collect();
        let found = self
            .host
            .stat_all(&under(&scan.checkout.path, &all))
            .await?;
        let kinds: BTreeMap<_, _> = all
            .into_iter()
            .zip(found)
            .filter_map(|(path, info)| Some((path, info?.kind)))
            .collect();
        let mut prints = Fingerprints::new();
        let mut files = Vec::new();
        for path in paths {
            match kinds.get(&**path) {
                _ if folders_of(path).any(|folder| {
                    kinds
                        .get(folder)
                        .is_some_and(|kind| *kind != FileKind::Folder)
                }) => {}
                None => drop(prints.insert(path.clone(), ABSENT.into())),
                Some(FileKind::File | FileKind::Symlink) => files.push(path),
                Some(FileKind::Folder | FileKind::Other) => {}
            }
        }
        if !files.is_empty() {
            let git = scan.git(self).index(&scan.scratch.join(scratch_name()));
            git.clone()
                .words("update-index --add --remove --info-only -z --stdin")
                .records(files)
                .run()
                .await?;
            let listing = git.words("ls-files -z --stage").bytes().await?;
            for (fields, path) in records(&listing).filter_map(fields_and_path) {
                if let [mode, object, _] = fields[..] {
                    prints.insert(path, format!("{mode} {object}"));
                }
            }
        }
        Ok(prints)
    }
}
