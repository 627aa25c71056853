//! Copies the files that git does not carry, such as `.env`, into a worktree.

use std::collections::{BTreeSet, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::command::{folders_of, path, records, under};
use super::error::shown;
use super::layout::{Checkout, tidy};
use super::{GitError, Repo};
use crate::host::FileKind;

/// A file in a worktree's git folder that names every file that was copied in. There may be very many.
const COPIES: &str = "flightdeck-copies";

impl Repo {
    /// Copies the untracked or ignored files that `patterns` match, and returns every file that was ever copied to
    /// this worktree. A pattern is a path or a glob, relative to the checkout. A file that is there already is neither
    /// overwritten nor taken for a copy.
    pub async fn copy_files(
        &self,
        from_checkout: &Path,
        to: &Path,
        patterns: &[String],
    ) -> Result<Vec<String>, GitError> {
        if patterns.is_empty() {
            return Ok(Vec::new());
        }
        let target = self.open(to).await?;
        let from = self.real_path(from_checkout).await?;
        let mut matched = self.matching(&from, patterns, target.path.parent()).await?;

        let tracked = self.git_in(&target).words("ls-files -z").listed().await?;
        let deleted = self.git_in(&target).words("ls-files -z --deleted").listed().await?;
        // A copied file that the agent committed is tracked yet absent when its worktree is made again.
        let files: HashSet<&Path> = tracked.iter().filter(|name| !deleted.contains(name)).map(|n| &**n).collect();
        let folders: HashSet<&Path> = files.iter().flat_map(|name| folders_of(name)).collect();
        matched.retain(|name| !folders.contains(&**name) && !name.ancestors().any(|part| files.contains(part)));

        let names = self.files_within(&from, matched).await?;
        let there = self.host.stat_all(&under(&target.path, &names)).await?;
        let missing: Vec<_> =
            names.into_iter().zip(there).filter_map(|(name, info)| info.is_none().then_some(name)).collect();
        let mut copies = self.copies(&target).await?;
        copies.extend(missing.iter().cloned());
        // Noted first, so that no crash leaves a copy that would pass for the agent's work.
        self.note_copies(&target, &copies).await?;
        self.host.copy(&from, &target.path, &missing).await?;
        Ok(copies.iter().map(|name| shown(name)).collect())
    }

    /// The untracked or ignored paths in `from` that `patterns` match.
    pub(super) async fn matching(
        &self,
        from: &Path,
        patterns: &[String],
        ours: Option<&Path>,
    ) -> Result<Vec<PathBuf>, GitError> {
        let patterns = patterns.iter().map(|pattern| inside(pattern)).collect::<Result<Vec<_>, _>>()?;
        let globs = patterns.iter().flat_map(|glob| [format!(":(glob){glob}"), format!(":(glob){glob}/**")]);
        let mut others = self.git_at(from).words("ls-files -z --others --").args(globs);
        // Worktrees, and the folder that holds ours, may lie inside the checkout.
        let mut off_limits: Vec<_> = self.registered().await?.into_iter().map(|worktree| worktree.path).collect();
        off_limits.extend(ours.map(Path::to_owned));
        let off_limits: Vec<_> = off_limits.iter().filter_map(|path| path.strip_prefix(from).ok()).collect();
        let off_limits: Vec<_> = off_limits.into_iter().filter(|path| path.file_name().is_some()).collect();
        others = others.args(off_limits.iter().map(|path| format!(":(exclude,literal){}", path.display())));
        let mut matched = others.listed().await?;
        matched.retain(|name| !off_limits.iter().any(|path| name.starts_with(path)));
        Ok(matched)
    }

    pub(super) async fn copies(&self, worktree: &Checkout) -> Result<BTreeSet<PathBuf>, GitError> {
        let list = self.host.read_all(&under(&worktree.git_dir, [COPIES]), u64::MAX).await?.pop().flatten();
        Ok(records(&list.unwrap_or_default()).map(path).collect())
    }

    pub(super) async fn note_copies(&self, worktree: &Checkout, copies: &BTreeSet<PathBuf>) -> Result<(), GitError> {
        let names: Vec<_> = copies.iter().map(|name| name.as_os_str().as_bytes()).collect();
        Ok(self.host.write(&worktree.git_dir.join(COPIES), &names.join(&0)).await?)
    }

    /// git lists a nested repository as one folder. This puts its files, less `.git`, in its place.
    pub(super) async fn files_within(&self, from: &Path, mut names: Vec<PathBuf>) -> Result<Vec<PathBuf>, GitError> {
        let mut files = Vec::new();
        while !names.is_empty() {
            let found = self.host.stat_all(&under(from, &names)).await?;
            for (name, info) in std::mem::take(&mut names).into_iter().zip(found) {
                if info.is_some_and(|info| info.kind == FileKind::Folder) {
                    let contents = self.host.list(&from.join(&name)).await?;
                    names.extend(under(&name, contents.iter().filter(|entry| *entry != Path::new(".git"))));
                } else {
                    files.push(name);
                }
            }
        }
        Ok(files)
    }
}

fn inside(pattern: &str) -> Result<String, GitError> {
    let tidied = tidy(Path::new(pattern));
    match tidied.components().next() {
        Some(Component::Normal(_)) => Ok(shown(&tidied)),
        _ => Err(GitError::PatternOutside(pattern.to_owned())),
    }
}
