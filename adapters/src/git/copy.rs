//! Copies the files that git does not carry, such as `.env`, into a worktree.

use std::collections::{BTreeSet, HashSet};
use std::path::{Component, Path, PathBuf};

use super::command::{folders_of, under};
use super::error::shown;
use super::layout::tidy;
use super::{GitError, Repo};
use crate::host::FileKind;

impl Repo {
    /// Copies the untracked or ignored files and folders that `patterns` match, and returns them; a folder that is
    /// copied whole is one entry. A pattern is a path or a glob, relative to the checkout. Nothing is overwritten,
    /// and a repeat returns the same list.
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
        let patterns = patterns.iter().map(|pattern| inside(pattern)).collect::<Result<Vec<_>, _>>()?;
        let globs = patterns.iter().flat_map(|glob| [format!(":(glob){glob}"), format!(":(glob){glob}/**")]);
        let mut others = self.git_at(&from).words("ls-files -z --others --").args(globs);
        // Worktrees, and the folder that holds ours, may lie inside the checkout.
        let mut off_limits: Vec<_> = self.registered().await?.into_iter().map(|worktree| worktree.path).collect();
        off_limits.extend(target.path.parent().map(Path::to_owned));
        let off_limits: Vec<_> = off_limits.iter().filter_map(|path| path.strip_prefix(&from).ok()).collect();
        let off_limits: Vec<_> = off_limits.into_iter().filter(|path| path.file_name().is_some()).collect();
        others = others.args(off_limits.iter().map(|path| format!(":(exclude,literal){}", path.display())));
        let mut matched = others.listed().await?;
        matched.retain(|name| !off_limits.iter().any(|path| name.starts_with(path)));

        let tracked = self.git_in(&target).words("ls-files -z").listed().await?;
        let deleted = self.git_in(&target).words("ls-files -z --deleted").listed().await?;
        // A copied file that the agent committed is tracked yet absent when its worktree is made again.
        let files: HashSet<&Path> = tracked.iter().filter(|name| !deleted.contains(name)).map(|n| &**n).collect();
        let folders: HashSet<&Path> = files.iter().flat_map(|name| folders_of(name)).collect();
        matched.retain(|name| !folders.contains(&**name) && !name.ancestors().any(|part| files.contains(part)));

        let names = self.without_git_folders(&from, &matched).await?;
        self.host.copy(&from, &target.path, &names).await?;
        let entries = matched.iter().map(|name| {
            let whole = folders_of(name).filter(|folder| !folders.contains(folder) && named(&patterns, folder));
            shown(&tidy(whole.last().unwrap_or(name)))
        });
        Ok(entries.collect::<BTreeSet<_>>().into_iter().collect())
    }

    /// git lists a nested repository as one folder. This puts its contents, less `.git`, in its place.
    async fn without_git_folders(&self, from: &Path, matched: &[PathBuf]) -> Result<Vec<PathBuf>, GitError> {
        let mut names = Vec::new();
        for (name, info) in matched.iter().zip(self.host.stat_all(&under(from, matched)).await?) {
            if info.is_some_and(|info| info.kind == FileKind::Folder) {
                let contents = self.host.list(&from.join(name)).await?;
                names.extend(under(name, contents.iter().filter(|entry| *entry != Path::new(".git"))));
            } else {
                names.push(name.clone());
            }
        }
        Ok(names)
    }
}

fn inside(pattern: &str) -> Result<String, GitError> {
    let tidied = tidy(Path::new(pattern));
    match tidied.components().next() {
        Some(Component::Normal(_)) => Ok(shown(&tidied)),
        _ => Err(GitError::PatternOutside(pattern.to_owned())),
    }
}

/// Whether a pattern matches `folder` itself, not merely some files in it.
fn named(patterns: &[String], folder: &Path) -> bool {
    let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
    let matches = |pattern: &str| glob::Pattern::new(pattern).is_ok_and(|glob| glob.matches_path_with(folder, options));
    patterns.iter().any(|pattern| Path::new(pattern) == folder || matches(pattern))
}
